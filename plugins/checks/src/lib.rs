//! The properties that the bundled actions assert.
//!
//! A finding's fingerprint comes from its label. Each property is written here once, under one
//! label, so that one bug in the service makes one task whichever action meets it. Each accepts
//! every behaviour that a correct service might have.

pub mod builds;
pub mod change;
pub mod command;
pub mod errors;
pub mod executions;
pub mod fields;
pub mod heartbeat;
pub mod inputs;
pub mod jobs;
pub mod lifecycle;
pub mod listing;
mod model;
pub mod saved;
pub mod saving;
pub mod selection;

pub use model::{Format, Inventory, SandboxModel, SavedSnapshot, file_lost, file_not_in_snapshot};
