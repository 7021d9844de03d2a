//! Carries out plans: set-up, steps, triage, teardown and the probe.
//!
//! A [`Job`] holds what all runs of one invocation share. A `Bench` does things to sandboxes and
//! says what it saw, and the phases above it decide what that means and what is recorded.

mod bench;
mod campaign;
mod fault;
mod inventory;
mod job;
mod phases;
mod port;
mod rehearsal;
mod replay;
mod script;
mod sighting;
mod triage;
mod trial;

pub use campaign::{Campaign, Shard};
pub use job::{Job, Options, Parts};
pub use phases::execute;
pub use rehearsal::{Rehearsal, rehearse};
pub use replay::{Replay, replay};
