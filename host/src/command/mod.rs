//! The `agentuity` commands that fuzz-host can run: the table, a call and its reply.

mod argv;
mod call;
mod files;
mod invalid;
mod reply;
mod shell;
mod spec;
pub mod table;
#[cfg(test)]
mod tests;

pub use call::Call;
pub(crate) use files::{Download, Format, Upload, local};
pub use files::{Entry, EntryKind};
pub(crate) use invalid::BOGUS;
pub use invalid::Invalid;
pub use reply::{Ending, Reply, ReplyError, Trouble};
pub(crate) use shell::quote;
pub use spec::{Access, Grant, Kind, Param, Place, Release, Resource, Route, Spec};
pub use table::Op;
