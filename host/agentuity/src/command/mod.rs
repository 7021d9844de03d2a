//! The `agentuity` commands that fuzz-host can run: the table, a call and its reply.

mod argv;
mod build;
mod call;
mod invalid;
mod reply;
mod shell;
mod spec;
pub mod table;
#[cfg(test)]
mod tests;
mod transfer;

pub use call::{Call, is_id};
pub use invalid::{BOGUS, Invalid};
pub use reply::{Ending, Reply, ReplyError, Retry, Trouble};
pub use shell::quote;
pub use spec::{
    Access, Cost, Drivers, Grant, Kind, Param, Place, Prints, Resource, Route, Spec, Transfer,
};
pub use table::Op;
pub use transfer::local::DOWNLOADED_FILE;
pub(crate) use transfer::{Download, local};
pub use transfer::{Entry, EntryKind, Format, Upload};
