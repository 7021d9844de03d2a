//! The `agentuity` commands that fuzz-host can run: the table, a call and its reply.

mod call;
mod reply;
pub mod table;

pub use call::{Call, Entry, EntryKind, Invalid};
pub use reply::{Ending, Reply, ReplyError, Trouble};
pub use table::{Access, Grant, Kind, Op, Param, Place, Resource, Spec};
