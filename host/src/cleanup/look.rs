//! Asks the service what exists.

use jiff::Timestamp;
use serde_json::Value;

use crate::command::{Op, ReplyError, Resource};
use crate::service::{CallError, Service};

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

impl Presence {
    pub fn of_status(status: &str) -> Self {
        match status {
            "terminated" | "deleted" => Presence::Gone,
            "failed" => Presence::Failed,
            "creating" => Presence::Starting,
            "idle" | "running" => Presence::Ready,
            "paused" | "suspended" => Presence::Asleep,
            "stopping" => Presence::Stopping,
            other => Presence::Unknown(format!("its status is `{}`", crate::text::line(other))),
        }
    }

    pub fn has_ended(&self) -> bool {
        matches!(self, Presence::Gone | Presence::Failed)
    }
}

pub async fn look(service: &Service, resource: Resource, id: &str) -> Presence {
    let call = match resource {
        Resource::Sandbox => service.prepare(Op::Get).with("sandbox", id),
        Resource::Snapshot => service.prepare(Op::SnapshotGet).with("snapshot", id),
    };
    let reply = service.send(&call).await;
    match (&reply.error, reply.text("/status")) {
        (Some(error), _) if reply.trouble.is_none() && says_not_found(error) => Presence::Gone,
        (None, Some(status)) => Presence::of_status(status),
        (None, None) if reply.text("/snapshotId").is_some() => Presence::Ready,
        _ => Presence::Unknown(CallError::new(&call, &reply).message),
    }
}

/// All of the org's resources of a kind that have not ended. `filter` narrows the request.
pub async fn listing(
    service: &Service,
    resource: Resource,
    filter: Option<(&'static str, &str)>,
) -> Result<Vec<Listed>, CallError> {
    let (op, key, id) = match resource {
        Resource::Sandbox => (Op::List, "sandboxes", "id"),
        Resource::Snapshot => (Op::SnapshotList, "snapshots", "snapshotId"),
    };
    // Oldest first, so that what others create meanwhile does not shift the pages.
    let mut call = service
        .prepare(op)
        .with("sort", "created")
        .with("direction", "asc");
    call.values
        .extend(filter.map(|(name, value)| (name, value.to_owned())));

    let ours = |item: &&Value| {
        item["orgId"]
            .as_str()
            .is_none_or(|org| org == service.org())
            && item["public"] != true
    };
    let alive = |item: &&Value| {
        !item["status"]
            .as_str()
            .is_some_and(|status| Presence::of_status(status).has_ended())
    };
    let items = service.list_all(&call, key, id).await?;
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

pub(super) fn says_not_found(error: &ReplyError) -> bool {
    match error.status {
        Some(status) => matches!(status, 404 | 410),
        None => error.message.to_ascii_lowercase().contains("not found"),
    }
}
