//! The ids that a step may name.
//!
//! An id is learnt only from the reply that created it, or from a listing of one of the step's
//! sandboxes. It stays known after a delete, so that an action can look at what is left.

use serde_json::Value;

use super::{Reason, quoted, require};
use crate::command::{Call, Kind, Op};

#[derive(Debug)]
pub(super) struct Known(Vec<(Kind, String)>);

/// What an id of this kind names, if it is one.
pub(super) fn noun(kind: Kind) -> Option<&'static str> {
    match kind {
        Kind::SandboxId => Some("sandbox"),
        Kind::SnapshotId => Some("snapshot"),
        Kind::ExecutionId => Some("execution"),
        Kind::JobId => Some("job"),
        _ => None,
    }
}

impl Known {
    pub fn new(sandbox_id: &str) -> Self {
        Known(vec![(Kind::SandboxId, sandbox_id.to_owned())])
    }

    pub fn vet(&self, kind: Kind, value: &str) -> Result<(), Reason> {
        if let Some(noun) = noun(kind) {
            require!(
                self.has(kind, value),
                "the {noun} {} is not this step's; use an id from the reply that created it",
                quoted(value)
            );
        }
        Ok(())
    }

    /// `snapshot list` teaches nothing, even of the step's own sandbox: a service that ignored
    /// the filter would hand the plugin other people's snapshots to delete.
    pub fn learn(&mut self, call: &Call, reply: &Value) {
        let (kind, field, list) = match call.op {
            Op::Create | Op::Run => (Kind::SandboxId, "sandboxId", None),
            Op::SnapshotCreate => (Kind::SnapshotId, "snapshotId", None),
            Op::Exec => (Kind::ExecutionId, "executionId", None),
            Op::ExecutionList => (Kind::ExecutionId, "executionId", Some("executions")),
            Op::JobCreate => (Kind::JobId, "jobId", None),
            Op::JobList => (Kind::JobId, "jobId", Some("jobs")),
            _ => return,
        };
        let items = match list {
            Some(list) => reply[list].as_array().map_or(&[][..], Vec::as_slice),
            None => std::slice::from_ref(reply),
        };
        for item in items {
            let owner = item["sandboxId"].as_str().filter(|_| list.is_some());
            if let Some(id) = item[field].as_str()
                && is_plain(id)
                && owner.is_none_or(|owner| self.has(Kind::SandboxId, owner))
                && !self.has(kind, id)
            {
                self.0.push((kind, id.to_owned()));
            }
        }
    }

    fn has(&self, kind: Kind, id: &str) -> bool {
        self.0.iter().any(|known| known.0 == kind && known.1 == id)
    }
}

/// The CLI puts ids into URL paths without encoding them.
fn is_plain(id: &str) -> bool {
    id.starts_with(|c: char| c.is_ascii_alphanumeric())
        && id
            .chars()
            .all(|c| c.is_ascii_alphanumeric() || c == '_' || c == '-')
}
