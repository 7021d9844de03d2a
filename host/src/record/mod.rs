//! The record: versioned events, appended as they happen, and the state that they add up to.
//!
//! Every report, filing and replay is made from a [`Record`], so they cannot disagree.

mod event;
mod prune;
#[cfg(test)]
pub(crate) mod samples;
mod state;
mod store;

pub use event::{
    CommandRecord, Event, FORMAT_VERSION, Header, JobKind, Leftover, LocalSetup, Probe,
    RegionSweep, Status, StepRecord, StepResult, Sweep, is_loopback,
};
pub use prune::prune;
pub use state::{ActionTotals, Entry, Record, RunBrief, RunDetail, Step, Tally};
pub use store::{FILE_NAME, Observer, Recorder};
