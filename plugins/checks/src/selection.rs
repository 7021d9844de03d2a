//! Declares a bundled action. All have one weight, so every check is about as likely to be drawn.

use fuzz_host_sdk::{Action, Check, Tier};

/// The source of the core actions' claims.
pub const CHECKLIST: &str = "the `sandbox-test` checklist";

/// One of the 42 actions of the checklist.
pub const fn core(id: &'static str, description: &'static str, checks: &'static [Check]) -> Action {
    standard(id, description, checks).tier(Tier::Core)
}

pub const fn standard(
    id: &'static str,
    description: &'static str,
    checks: &'static [Check],
) -> Action {
    Action::of_checks(id, description, checks)
}

/// Waits a minute or more, and so runs only when asked for.
pub const fn slow(id: &'static str, description: &'static str, checks: &'static [Check]) -> Action {
    standard(id, description, checks).tier(Tier::Slow)
}
