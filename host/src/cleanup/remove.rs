//! Deletes one resource. It believes a second look, never the delete's own reply.

use std::time::{Duration, Instant};

use super::{Presence, look};
use crate::command::{Call, Op, Reply, Resource};
use crate::service::{CallError, Service, ms};

/// How long each of the attempts waits for an accepted delete to show.
const SETTLE: [Duration; 3] = [ms(2000), ms(4000), ms(9000)];

/// A sandbox that says it is stopping is given longer.
const MAX_STOPPING: Duration = ms(90_000);

pub struct Removal {
    /// Why it may still exist, unless it was seen to be gone.
    pub remains: Option<String>,
    /// A delete that the service refused, or accepted and never carried out.
    pub failed_delete: Option<(Call, Reply)>,
}

pub async fn remove(service: &Service, resource: Resource, id: &str) -> Removal {
    let delete = match resource {
        Resource::Sandbox => service.prepare(Op::Delete).with("sandbox", id),
        Resource::Snapshot => service.prepare(Op::SnapshotDelete).with("snapshot", id),
    };
    let mut presence = look(service, resource, id).await;
    let mut removal = Removal {
        remains: None,
        failed_delete: None,
    };
    if presence == Presence::Gone {
        return removal;
    }
    for (attempt, settle) in SETTLE.into_iter().enumerate() {
        if presence == Presence::Asleep {
            // If this fails, the delete is still worth trying.
            service
                .send(&service.prepare(Op::Resume).with("sandbox", id))
                .await;
        }
        let reply = service.send(&delete).await;
        let accepted = reply.error.is_none() && reply.json.is_some();
        presence = await_end(
            service,
            resource,
            id,
            if accepted { settle } else { settle / 8 },
        )
        .await;
        if presence.has_ended() {
            removal.remains = None;
            break;
        }
        removal.remains = Some(match &presence {
            _ if !accepted => CallError::new(&delete, &reply).message,
            Presence::Unknown(why) => format!("its delete could not be checked: {why}"),
            _ => "it is still there after a delete that reported success".to_owned(),
        });
        if reply.trouble.is_some() || presence == Presence::Stopping {
            break;
        }
        // A 409 says "not now", so it is a fault only if it lasts.
        let refused = !accepted && reply.error.as_ref().and_then(|error| error.status) != Some(409);
        let lasting = attempt + 1 == SETTLE.len() && !matches!(presence, Presence::Unknown(_));
        if refused || lasting {
            removal.failed_delete.get_or_insert((delete.clone(), reply));
        }
    }
    removal
}

async fn await_end(service: &Service, resource: Resource, id: &str, settle: Duration) -> Presence {
    let (start, mut pause) = (Instant::now(), ms(25));
    loop {
        let presence = look(service, resource, id).await;
        let patience = if presence == Presence::Stopping {
            MAX_STOPPING
        } else {
            settle
        };
        if presence.has_ended() || start.elapsed() >= patience {
            return presence;
        }
        tokio::time::sleep(pause).await;
        pause = (pause * 2).min(ms(1000));
    }
}
