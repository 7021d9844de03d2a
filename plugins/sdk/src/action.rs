//! Declares actions, and exports them as a plugin.

use crate::{Check, Step, bindings};

/// One test, and what the host needs to know to select it.
///
/// ```
/// use fuzz_host_sdk::{Action, Grant, Step};
///
/// fn second_sandbox(step: &Step) { /* … */ }
///
/// const ACTION: Action = Action::new("second", "Creates a sandbox", second_sandbox)
///     .needs(&[Grant::Create])
///     .weight(50);
/// ```
#[derive(Clone, Copy, Debug)]
#[must_use]
pub struct Action {
    id: &'static str,
    description: &'static str,
    /// Absent if it has named checks.
    whole: Option<fn(&Step)>,
    checks: &'static [Check],
    grants: &'static [Grant],
    tier: Tier,
    weight: Option<u16>,
}

impl Action {
    /// An action that is one check, which counts as promised. `id` is a letter, then up to 31
    /// letters, digits, `-` or `_`.
    pub const fn new(id: &'static str, description: &'static str, run: fn(&Step)) -> Self {
        Action {
            whole: Some(run),
            ..Action::of_checks(id, description, &[])
        }
    }

    /// An action whose checks run in this order. One that fails does not stop the others.
    pub const fn of_checks(
        id: &'static str,
        description: &'static str,
        checks: &'static [Check],
    ) -> Self {
        Action {
            id,
            description,
            whole: None,
            checks,
            grants: &[],
            tier: Tier::Standard,
            weight: None,
        }
    }

    /// Declares what the action needs beyond its own sandbox. The user must grant it too.
    pub const fn needs(mut self, grants: &'static [Grant]) -> Self {
        self.grants = grants;
        self
    }

    /// Sets when the action is selected.
    pub const fn tier(mut self, tier: Tier) -> Self {
        self.tier = tier;
        self
    }

    /// How often it is selected, for each of its checks: 1 to 1000, and 10 by default.
    pub const fn weight(mut self, weight: u16) -> Self {
        self.weight = Some(weight);
        self
    }

    fn describe(&self, category: &str) -> bindings::Action {
        let mut attributes = vec![("tier".to_owned(), self.tier.name().to_owned())];
        attributes.extend(
            self.weight
                .map(|weight| ("weight".to_owned(), weight.to_string())),
        );
        attributes.extend(self.checks.iter().map(Check::attribute));
        bindings::Action {
            id: self.id.to_owned(),
            category: category.to_owned(),
            description: self.description.to_owned(),
            grants: self
                .grants
                .iter()
                .map(|grant| grant.name().to_owned())
                .collect(),
            attributes,
        }
    }
}

/// Something beyond its own sandbox that an action may need.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Grant {
    /// A sandbox that can reach the network.
    Network,
    /// Listings and statistics of the whole org.
    OrgRead,
    /// More sandboxes, and snapshots. The host deletes them.
    Create,
    /// Its findings become tasks.
    File,
    /// A sandbox with a port that the internet can reach, and the command `fetch`.
    Port,
}

impl Grant {
    fn name(self) -> &'static str {
        match self {
            Grant::Network => "network",
            Grant::OrgRead => "org-read",
            Grant::Create => "create",
            Grant::File => "file",
            Grant::Port => "port",
        }
    }
}

/// When an action is selected.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Tier {
    /// In any run, and by `--actions core`.
    Core,
    /// In any run. The default.
    Standard,
    /// Only when asked for, since it waits a minute or more.
    Slow,
}

impl Tier {
    fn name(self) -> &'static str {
        match self {
            Tier::Core => "core",
            Tier::Standard => "standard",
            Tier::Slow => "slow",
        }
    }
}

/// A plugin's actions by category, as `plugin!` lays them out.
#[derive(Debug)]
pub struct Catalogue(pub &'static [(&'static str, &'static [Action])]);

impl Catalogue {
    fn actions(&self) -> impl Iterator<Item = (&str, &Action)> {
        self.0
            .iter()
            .flat_map(|(category, actions)| actions.iter().map(|action| (*category, action)))
    }

    /// The `list-actions` export.
    pub fn list(&self) -> Vec<bindings::Action> {
        self.actions()
            .map(|(category, action)| action.describe(category))
            .collect()
    }

    /// The `run-action` export.
    pub fn run(&self, id: &str, context: &str) {
        let (_, action) = self
            .actions()
            .find(|(_, action)| action.id == id)
            .expect("the host runs only actions that the plugin listed");
        let step = Step::new(context);
        if let Some(run) = action.whole {
            return run(&step);
        }
        assert!(!action.checks.is_empty(), "{id} has no checks");
        for (check, number) in action.checks.iter().zip(1_u32..) {
            if bindings::check::begin(check.name) {
                check.run(&step.part(&format!("c{number}")));
                bindings::check::end();
            }
        }
    }
}

/// Exports actions, by category, as this crate's plugin. Use it once.
///
/// ```no_run
/// use fuzz_host_sdk::{Action, Step, plugin};
///
/// fn echo(step: &Step) { /* … */ }
/// fn deep_path(step: &Step) { /* … */ }
///
/// plugin! {
///     "Execution" => [Action::new("echo", "Echoes text", echo)],
///     "Files" => [Action::new("deep", "Writes far down", deep_path).weight(5)],
/// }
/// # fn main() {}
/// ```
#[macro_export]
macro_rules! plugin {
    ($($category:literal => [$($action:expr),* $(,)?]),+ $(,)?) => {
        #[doc(hidden)]
        pub struct FuzzHostPlugin;

        const _: () = {
            const CATALOGUE: $crate::Catalogue = $crate::Catalogue(&[$(($category, &[$($action),*])),+]);

            impl $crate::bindings::Guest for FuzzHostPlugin {
                fn list_actions() -> Vec<$crate::bindings::Action> {
                    CATALOGUE.list()
                }

                fn run_action(id: String, context: String) {
                    CATALOGUE.run(&id, &context);
                }
            }

            // Native linkers reject the names that a component exports.
            #[cfg(target_arch = "wasm32")]
            $crate::bindings::export!(FuzzHostPlugin with_types_in $crate::bindings);
        };
    };
}
