//! Declares the named checks that an action is made of.

use crate::{Step, incidentally};

/// One property, which the host selects, draws for, judges, mutes and replays on its own.
///
/// ```
/// use fuzz_host_sdk::{Action, Check};
///
/// const ECHO: Check = Check::new("echo", "Text that is echoed comes back", |step| { /* … */ })
///     .promised_by("the help of `exec`");
///
/// // Its id is `output.echo`.
/// const ACTION: Action = Action::of_checks("output", "Prints text", &[ECHO]);
/// ```
#[derive(Clone, Copy, Debug)]
#[must_use]
pub struct Check {
    pub(crate) name: &'static str,
    claim: &'static str,
    source: Option<&'static str>,
    test: fn(&Step),
    is_incidental: bool,
}

impl Check {
    /// `name` is a letter, then up to 31 letters, digits, `-` or `_`. `claim` says what should hold.
    ///
    /// It must pass whichever of its action's other checks have run.
    pub const fn new(name: &'static str, claim: &'static str, run: fn(&Step)) -> Self {
        Check {
            name,
            claim,
            source: None,
            test: run,
            is_incidental: false,
        }
    }

    /// Says who promises that the claim holds. Without this the claim is only expected, and its
    /// failure is a bug of low priority.
    pub const fn promised_by(mut self, source: &'static str) -> Self {
        self.source = Some(source);
        self
    }

    /// Makes all its calls [`incidental`](crate::Call::incidental). For a check about what the service
    /// does with commands that other checks already send through the CLI.
    pub const fn incidental(mut self) -> Self {
        self.is_incidental = true;
        self
    }

    pub(crate) fn run(&self, step: &Step) {
        match self.is_incidental {
            true => incidentally(|| (self.test)(step)),
            false => (self.test)(step),
        }
    }

    pub(crate) fn attribute(&self) -> (String, String) {
        let Check {
            name,
            claim,
            source,
            ..
        } = self;
        let json = serde_json::json!({ "name": name, "claim": claim, "source": source });
        ("check".to_owned(), json.to_string())
    }
}
