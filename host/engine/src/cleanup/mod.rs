//! Deletes sandboxes and snapshots, and checks that they are gone.

mod remove;
mod sweep;

pub(crate) use remove::remove;
pub use sweep::{Sweeper, Swept};

/// The name of everything that fuzz-host creates starts with this.
pub const NAME_PREFIX: &str = "fuzz-test-";
