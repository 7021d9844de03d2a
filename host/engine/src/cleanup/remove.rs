//! Deletes one resource. It checks that it is gone, since a delete's own reply may be wrong.

use std::time::{Duration, Instant};

use agentuity::client::{Filter, Presence, ms};
use agentuity::command::{Call, Op, Reply, ReplyError, Resource, Trouble};
use agentuity::{CallError, Client};

use crate::judge::server_error;

/// How long each of the attempts waits for an accepted delete to show.
const SETTLE: [Duration; 3] = [ms(2000), ms(4000), ms(9000)];

/// A sandbox that says it is stopping is given longer.
const MAX_STOPPING: Duration = ms(90_000);

pub struct Removal {
    /// Why it may still exist, unless it was seen to be gone.
    pub remains: Option<String>,
    /// A delete that the service refused, or accepted and never carried out, or a delete or a resume that got a 5xx.
    pub failed_call: Option<(Call, Reply)>,
}

pub async fn remove(client: &Client, resource: Resource, name: &str, id: &str) -> Removal {
    let mut target = Target {
        client,
        resource,
        name,
        id,
        was_only_listed: false,
    };
    let delete = resource.delete(id, client.org(), client.region());
    let mut presence = target.look(false).await;
    let mut removal = Removal {
        remains: None,
        failed_call: None,
    };
    if presence == Presence::Gone {
        return removal;
    }
    for (attempt, settle) in SETTLE.into_iter().enumerate() {
        if resource == Resource::Sandbox
            && matches!(presence, Presence::Asleep | Presence::Unknown(_))
        {
            // If this fails, the delete is still worth trying.
            let resume = client.prepare(Op::Resume).with("sandbox", id);
            let reply = client.send(&resume).await;
            if presence == Presence::Asleep && server_error(&reply).is_some() {
                removal.failed_call.get_or_insert((resume, reply));
            }
        }
        let reply = client.send(&delete).await;
        let accepted = reply.is_success();
        // After a "not found" it is probably gone, and the listing needs time to show that.
        let is_awaited = accepted || reply.error.as_ref().is_some_and(ReplyError::says_not_found);
        let settle = match reply.trouble {
            Some(Trouble::OutOfTime) => Duration::ZERO,
            _ if is_awaited => settle,
            _ => settle / 8,
        };
        presence = target.await_end(accepted, settle).await;
        if presence.has_ended() {
            removal.remains = None;
            if server_error(&reply).is_some() {
                removal.failed_call.get_or_insert((delete, reply));
            }
            break;
        }
        removal.remains = Some(match &presence {
            _ if !accepted => CallError::new(&delete, &reply).message,
            Presence::Unknown(why) => format!("its delete could not be checked: {why}"),
            _ => "it is still there after a delete that reported success".to_owned(),
        });
        if reply.trouble == Some(Trouble::CutOff) {
            continue;
        }
        if reply.trouble.is_some() || presence == Presence::Stopping {
            break;
        }
        // A 409 says "not now", so it is a bug only if it lasts.
        let refused = !is_awaited && reply.http_status() != Some(409);
        let lasting = attempt + 1 == SETTLE.len() && !matches!(presence, Presence::Unknown(_));
        if refused || lasting {
            removal.failed_call.get_or_insert((delete.clone(), reply));
        }
    }
    removal
}

struct Target<'a> {
    client: &'a Client,
    resource: Resource,
    name: &'a str,
    id: &'a str,
    /// Whether `get` has failed to find it while it was listed.
    was_only_listed: bool,
}

impl Target<'_> {
    /// A broken `get` can say "not found" of something that exists.
    /// So the listing must agree, unless a delete was accepted and `get` has not been wrong before.
    async fn look(&mut self, delete_accepted: bool) -> Presence {
        let (get, reply) = self.client.get(self.resource, self.id).await;
        let presence = Presence::of_reply(&get, &reply);
        if presence != Presence::Gone || (delete_accepted && !self.was_only_listed) {
            return presence;
        }
        let filter = match self.resource {
            Resource::Sandbox => Filter::SandboxNamed(self.name),
            Resource::Snapshot => Filter::All,
        };
        match self.client.listing(self.resource, filter).await {
            Ok(listed) if listed.iter().all(|it| it.id != self.id) => Presence::Gone,
            Ok(_) => {
                self.was_only_listed = reply.says_not_found();
                Presence::Unknown("it is not found, yet it is listed".to_owned())
            }
            Err(error) => Presence::Unknown(error.message),
        }
    }

    async fn await_end(&mut self, delete_accepted: bool, settle: Duration) -> Presence {
        let (start, mut pause) = (Instant::now(), ms(25));
        loop {
            let presence = self.look(delete_accepted).await;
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
}
