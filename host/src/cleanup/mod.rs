//! Deletes sandboxes and snapshots, and checks that they are gone.

mod look;
mod remove;
mod sweep;

pub use look::{Listed, Presence, listing, look};
pub use remove::{Removal, remove};
pub use sweep::{Sweeper, Swept};

/// The name of everything that fuzz-host creates starts with this.
pub const NAME_PREFIX: &str = "fuzz-test-";
