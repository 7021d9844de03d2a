//! Carries out plans: set-up, steps, teardown, the probe and triage.
//!
//! A [`Job`] is one invocation of fuzz-host, with one run or many. `phases` takes a run from start
//! to end. Its `lane` gets sandboxes from `sandboxes`. `checks` has `step` start each action as
//! often as its checks need, and the commands pass through `calls`. What is found goes to
//! `findings` and `triage`.

mod attempt;
mod bug;
mod calls;
mod campaign;
mod checks;
mod exchange;
mod fetch_url;
mod findings;
mod inventory;
mod job;
mod lane;
mod offer;
mod phases;
mod probe;
mod reach;
mod replay;
mod sandboxes;
mod script;
mod step;
#[cfg(test)]
mod tests;
mod triage;
mod trial;

pub use attempt::Attempt;
pub use campaign::{Campaign, Shard};
pub use fetch_url::FetchUrl;
pub use findings::FindingLog;
pub use inventory::Provisioning;
pub use job::{Job, Options};
pub use offer::{Runtimes, Wanted, check_offer};
pub use replay::Replay;
pub use step::StepRunner;
