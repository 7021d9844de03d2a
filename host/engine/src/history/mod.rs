//! What all jobs together have shown: which bugs stand, what changed, and what was tested when.
//!
//! Each record is reduced to a [`Digest`], which is kept as a file and added to a SQLite database.
//! All states are worked out from the digests in the order of their times, so it does not matter in
//! which order they arrive, and the database can be rebuilt.

mod bugs;
mod cases;
mod changes;
mod database;
mod digest;
mod endings;
mod intake;
mod outages;
mod rows;
mod slowdowns;
mod status;
mod tell;
#[cfg(test)]
mod tests;

pub use bugs::{Bug, BugState};
pub use changes::{Change, ChangeKind};
pub use database::History;
pub use digest::{About, Digest, Scope};
pub use intake::{Intake, find_digests};
pub use status::{CheckHealth, CheckRow, Day, JobRow, Moment, Period, Status, Timing};
pub use tell::Webhook;
