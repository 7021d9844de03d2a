//! The properties that the bundled actions assert.
//!
//! A label is a finding's fingerprint. Each property lives here once, under one label, so that one
//! fault of the service makes one task whichever action meets it. Each accepts every behaviour that
//! a correct service might have.

pub mod change;
pub mod command;
pub mod errors;
pub mod executions;
pub mod heartbeat;
pub mod jobs;
pub mod lifecycle;
pub mod listing;
mod mirror;
pub mod saved;
pub mod selection;

pub use mirror::{Format, Mirror};
