//! Declares a bundled action, with the weight that its role gives it.
//!
//! A default run has ten actions, and finds the most bugs when they are the broad ones. The others
//! keep a small weight, so that a campaign still reaches them.

use fuzz_host_sdk::{Action, Step, Tier};

const NARROW_WEIGHT: u16 = 2;
const BROAD_WEIGHT: u16 = 1000;

/// One of the 42 checks of the original checklist.
pub const fn core(id: &'static str, description: &'static str, run: fn(&Step)) -> Action {
    narrow(id, description, run).tier(Tier::Core)
}

/// Packs many hard inputs into few commands.
pub const fn broad(id: &'static str, description: &'static str, run: fn(&Step)) -> Action {
    Action::new(id, description, run).weight(BROAD_WEIGHT)
}

/// Tests one thing in depth.
pub const fn narrow(id: &'static str, description: &'static str, run: fn(&Step)) -> Action {
    Action::new(id, description, run).weight(NARROW_WEIGHT)
}

/// Waits a minute or more, and so runs only when asked for.
pub const fn slow(id: &'static str, description: &'static str, run: fn(&Step)) -> Action {
    narrow(id, description, run).tier(Tier::Slow)
}
