//! The record: versioned events, appended as they happen, and the state that they add up to.
//!
//! Every report, filing and replay is made from a [`Record`], so they cannot disagree.

mod coverage;
mod epic;
mod event;
mod findings;
mod pack;
mod prune;
mod runs;
#[cfg(any(test, feature = "samples"))]
pub mod samples;
mod state;
mod store;
mod sweep;
mod usage;

pub use agentuity::DriverKind;
pub use agentuity::command::Resource;
pub use coverage::{ActionTotals, CheckTotals, Coverage, Tally};
pub use epic::Epic;
pub use event::{
    CheckRecord, CommandRecord, Event, FORMAT_VERSION, Header, JobKind, Leftover, LocalSetup,
    Probe, RegionSweep, Retest, ServiceKind, Status, StepRecord, StepResult, Sweep, is_loopback,
};
pub use findings::{Entry, Findings};
pub(crate) use pack::record_in;
pub use prune::prune;
pub use runs::{RunBrief, RunDetail, Runs, Step};
pub use state::Record;
pub use store::{Advance, Events, FILE_NAME, Observer, Recorder};
pub use usage::Usage;
