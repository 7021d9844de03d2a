//! Asks which sandboxes and snapshots exist.

use jiff::Timestamp;
use serde_json::Value;

use super::{CallError, Client};
use crate::command::{Call, Op, Reply, Resource};

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Presence {
    /// Not found, terminated or deleted.
    Gone,
    /// It ended by itself, in the status `failed`.
    Failed,
    Starting,
    Ready,
    Asleep,
    Stopping,
    /// The service gave no usable answer, for this reason.
    Unknown(String),
}

/// An entry of a listing.
#[derive(Clone, Debug)]
pub struct Listed {
    pub resource: Resource,
    pub id: String,
    pub name: String,
    pub region: Option<String>,
    pub created: Option<Timestamp>,
}

/// Narrows a listing. The service may ignore it, so it only saves time.
#[derive(Clone, Copy)]
pub enum Filter<'a> {
    All,
    SandboxNamed(&'a str),
    SnapshotsOf(&'a str),
}

impl Presence {
    pub fn of_status(status: &str) -> Self {
        match status {
            "terminated" | "deleted" => Presence::Gone,
            "failed" => Presence::Failed,
            "creating" => Presence::Starting,
            "idle" | "running" => Presence::Ready,
            "paused" | "suspended" => Presence::Asleep,
            "stopping" => Presence::Stopping,
            other => Presence::Unknown(format!("its status is `{}`", text::line(other))),
        }
    }

    /// `call` is that of [`Client::get`].
    pub fn of_reply(call: &Call, reply: &Reply) -> Self {
        match (&reply.error, reply.status()) {
            _ if reply.says_not_found() => Presence::Gone,
            (None, Some(status)) => Presence::of_status(status),
            (None, None) if reply.text("/snapshotId").is_some() => Presence::Ready,
            _ => Presence::Unknown(CallError::new(call, reply).message),
        }
    }

    pub fn has_ended(&self) -> bool {
        matches!(self, Presence::Gone | Presence::Failed)
    }
}

impl Client {
    pub async fn get(&self, resource: Resource, id: &str) -> (Call, Reply) {
        let call = match resource {
            Resource::Sandbox => self.prepare(Op::Get).with("sandbox", id),
            Resource::Snapshot => self.prepare(Op::SnapshotGet).with("snapshot", id),
        };
        let reply = self.send(&call).await;
        (call, reply)
    }

    pub async fn presence(&self, resource: Resource, id: &str) -> Presence {
        let (call, reply) = self.get(resource, id).await;
        Presence::of_reply(&call, &reply)
    }

    /// All of the org's resources of a kind that have not ended.
    pub async fn listing(
        &self,
        resource: Resource,
        filter: Filter<'_>,
    ) -> Result<Vec<Listed>, CallError> {
        let (op, key, id) = match resource {
            Resource::Sandbox => (Op::List, "sandboxes", "id"),
            Resource::Snapshot => (Op::SnapshotList, "snapshots", "snapshotId"),
        };
        // Oldest first, so that what others create meanwhile does not shift the pages.
        let call = self
            .prepare(op)
            .with("sort", "created")
            .with("direction", "asc");
        let call = match filter {
            Filter::All => call,
            Filter::SandboxNamed(name) => call.with("name", name),
            Filter::SnapshotsOf(sandbox) => call.with("sandbox", sandbox),
        };

        let ours = |item: &&Value| {
            item["orgId"].as_str().is_none_or(|org| org == self.org()) && item["public"] != true
        };
        let alive = |item: &&Value| {
            !item["status"]
                .as_str()
                .is_some_and(|status| Presence::of_status(status).has_ended())
        };
        let items = self.list_all(&call, key, id).await?;
        let listed = items.iter().filter(ours).filter(alive).filter_map(|item| {
            Some(Listed {
                resource,
                id: item[id].as_str()?.to_owned(),
                name: item["name"].as_str()?.to_owned(),
                region: item["region"].as_str().map(str::to_owned),
                created: item["createdAt"]
                    .as_str()
                    .and_then(|time| time.parse().ok()),
            })
        });
        Ok(listed.collect())
    }
}

impl Resource {
    /// The call that deletes the one with this id.
    pub fn delete(self, id: &str, org: &str, region: &str) -> Call {
        match self {
            Resource::Sandbox => Call::new(Op::Delete, org, region).with("sandbox", id),
            Resource::Snapshot => Call::new(Op::SnapshotDelete, org, region).with("snapshot", id),
        }
    }
}
