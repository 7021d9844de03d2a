//! Carries out plans: set-up, steps, teardown, the probe and triage.
//!
//! A [`Job`] is one invocation of fuzz-host, with one run or many. `phases` takes a run from start
//! to end. Each `lane` takes batches of checks from the `queue`, and sandboxes from `sandboxes`.
//! `checks` has `step` start each action as often as its checks need, and the commands pass through
//! `calls`. The `ledger` records the results. What is found goes to `findings` and `triage`.
//! After its runs, a job does `retest`.

mod attempt;
mod budget;
mod bug;
mod calls;
mod campaign;
mod cause;
mod checks;
mod deadline;
mod diagnosis;
mod exchange;
mod fetch_url;
mod findings;
mod held;
mod inventory;
mod job;
mod lane;
mod lasting;
mod ledger;
mod log;
mod minimal;
mod noise;
mod offer;
mod phases;
mod probe;
mod queue;
mod reach;
mod repeats;
mod replay;
mod resend;
mod retest;
mod sandboxes;
mod script;
mod second_look;
mod step;
#[cfg(test)]
mod tests;
mod tools;
mod triage;
mod trial;
mod waits;

pub use attempt::Attempt;
pub use campaign::{Campaign, Shard};
pub use deadline::{Deadline, NOT_REACHED, before};
pub use fetch_url::FetchUrl;
pub use findings::{FindingLog, Fixes};
pub use inventory::Provisioning;
pub use job::{Job, Options};
pub use minimal::Surroundings;
pub use noise::Points;
pub(crate) use noise::TOO_NOISY;
pub use offer::{Runtimes, Wanted, check_offer};
pub use replay::{CONTROLS, Replay};
pub use retest::{OpenBug, Retests};
pub use step::StepRunner;
