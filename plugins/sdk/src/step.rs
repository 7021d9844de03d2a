//! What an action is given: its sandbox, and a folder and names that are its alone.

use std::any::Any;
use std::cell::{Cell, RefCell, RefMut};
use std::collections::BTreeMap;

use serde_json::Value;

use crate::{Sandbox, bindings};

thread_local! {
    /// What each set-up made. An instance runs one action once, so nothing here is ever freed.
    static SHARED: RefCell<BTreeMap<&'static str, &'static dyn Any>> = const { RefCell::new(BTreeMap::new()) };
}

/// One execution of one check.
///
/// Other checks may use the same sandbox before and after it. So keep files under
/// [`folder`](Step::folder), take names from [`name`](Step::name), and leave the sandbox running.
#[derive(Debug)]
pub struct Step {
    context: Value,
    folder: String,
    prefix: String,
    sandbox: Sandbox,
    folder_made: Cell<bool>,
}

impl Step {
    pub(crate) fn new(context: &str) -> Self {
        let context: Value = serde_json::from_str(context).expect("the host's context is JSON");
        let text = |key: &str| context[key].as_str().unwrap_or_default().to_owned();
        let sandbox = Sandbox::new(text("sandbox_id"), text("sandbox_name"), true);
        Step {
            folder: text("folder"),
            prefix: text("prefix"),
            context,
            sandbox,
            folder_made: Cell::new(false),
        }
    }

    /// The same sandbox, with another folder and other names.
    pub(crate) fn part(&self, suffix: &str) -> Self {
        Step {
            folder: format!("{}_{suffix}", self.text("folder")),
            prefix: format!("{}{suffix}_", self.text("prefix")),
            context: self.context.clone(),
            sandbox: self.sandbox.clone(),
            folder_made: Cell::new(false),
        }
    }

    /// What the set-up of this name has made. The first check that asks runs `make`, with a folder,
    /// names and draws of its own. If that fails, the later checks that ask are skipped, so assert
    /// as little as you can there.
    ///
    /// ```no_run
    /// # fn check(step: &fuzz_host_sdk::Step) {
    /// let second = step.shared("second", |_| fuzz_host_sdk::org::create().run());
    /// second.exec(["true"]).run();
    /// # }
    /// ```
    pub fn shared<T: 'static>(
        &self,
        name: &'static str,
        make: impl FnOnce(&'static Step) -> T,
    ) -> RefMut<'static, T> {
        bindings::check::begin_set_up(name);
        let made = SHARED
            .with_borrow(|made| made.get(name).copied())
            .unwrap_or_else(|| {
                let step = Box::leak(Box::new(self.part(&name.replace('-', "__"))));
                let made: &dyn Any = Box::leak(Box::new(RefCell::new(make(step))));
                SHARED.with_borrow_mut(|all| all.insert(name, made));
                made
            });
        bindings::check::end();
        let made: &RefCell<T> = made
            .downcast_ref()
            .expect("a set-up's name stands for one type");
        made.borrow_mut()
    }

    fn text(&self, key: &str) -> &str {
        self.context[key].as_str().unwrap_or_default()
    }

    /// The sandbox under test.
    pub fn sandbox(&self) -> &Sandbox {
        &self.sandbox
    }

    /// The absolute path of this step's folder. The first call makes it.
    pub fn folder(&self) -> &str {
        if !self.folder_made.replace(true) {
            self.sandbox
                .make_folder(self.folder_path())
                .switch("parents")
                .incidental()
                .run();
        }
        self.folder_path()
    }

    /// The same path, without making anything.
    pub fn folder_path(&self) -> &str {
        &self.folder
    }

    /// The absolute path of `relative` inside [`folder`](Step::folder).
    pub fn path(&self, relative: &str) -> String {
        format!("{}/{relative}", self.folder())
    }

    /// A name for a variable or a checkpoint that ends in `suffix` and that no other step uses.
    pub fn name(&self, suffix: &str) -> String {
        format!("{}{suffix}", self.prefix)
    }

    /// The sandbox's region, such as `usw`.
    pub fn region(&self) -> &str {
        self.text("region")
    }

    /// The sandbox's runtime, such as `bun:1`.
    pub fn runtime(&self) -> &str {
        self.text("runtime")
    }

    /// The runtimes that a new sandbox can have.
    pub fn runtimes(&self) -> Vec<&str> {
        let runtimes = self.context["runtimes"].as_array().into_iter().flatten();
        runtimes.filter_map(Value::as_str).collect()
    }

    /// Whether commands go through the real CLI rather than straight to the API.
    pub fn uses_cli(&self) -> bool {
        self.text("driver") == "cli"
    }

    /// Whether commands go through Agentuity's TypeScript SDK.
    pub fn uses_sdk(&self) -> bool {
        self.text("driver") == "sdk"
    }

    /// The CLI's version, such as `2.0.21`, if commands go through it.
    pub fn cli_version(&self) -> Option<&str> {
        self.context["cli_version"].as_str()
    }

    /// Whether the CLI in use has this quirk, such as `no-paused-timeout`. The WIT file lists them.
    pub fn cli_has_quirk(&self, name: &str) -> bool {
        let quirks = self.context["cli_quirks"].as_array();
        quirks.is_some_and(|quirks| quirks.iter().any(|quirk| quirk == name))
    }

    /// Whether the service is the emulator.
    pub fn is_local(&self) -> bool {
        self.context["local"] == true
    }

    /// A URL that the host could fetch. Needs [`Grant::Network`](crate::Grant::Network).
    pub fn fetch_url(&self) -> Option<&str> {
        self.context["fetch_url"].as_str()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_cli_has_only_the_quirks_that_the_host_names() {
        let step = Step::new(r#"{"cli_quirks": ["one"]}"#);
        assert!(step.cli_has_quirk("one") && !step.cli_has_quirk("two"));
        assert!(!Step::new("{}").cli_has_quirk("one"));
    }
}
