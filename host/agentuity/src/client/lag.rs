//! Waits for the main API to learn of a new sandbox.
//!
//! A sandbox is created in its region, but a client asks the main API where it lives. For a moment
//! that answers "not found", which must pass neither for a bug nor for a sandbox that is gone.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use super::{Client, Presence, ms};
use crate::DriverKind;
use crate::command::{Call, Kind, Op, Reply, Route};

/// How far behind the main API and the listings may be. Three times the most that is known.
pub const MAX_LAG: Duration = Duration::from_secs(6);

const LOOK_AGAIN: Duration = ms(300);

/// By id: when each was created, and the drivers that have found it since.
#[derive(Default)]
pub(super) struct NewSandboxes(Mutex<HashMap<String, (Instant, Vec<DriverKind>)>>);

impl Client {
    /// A look-up comes before the command acts, so a call that it failed can be sent again.
    pub(super) async fn send_despite_lag(&self, call: &Call) -> Reply {
        // Asked first, since a call that overlaps this one may find the sandbox meanwhile.
        let may_be_unknown = call
            .get("sandbox")
            .is_some_and(|id| self.may_be_unknown(id));
        let mut is_new = call.get("sandbox").is_some_and(|id| self.is_new(id));
        let mut reply = self.send_patiently(call).await;
        self.note_if_new(call, &reply);
        let route = call.op.spec().route;
        let Some(id) = call
            .get("sandbox")
            .filter(|_| matches!(route, Route::Sandbox | Route::SandboxInOrg))
        else {
            return reply;
        };
        if call.get("profile").is_some() {
            // Each such call looks the sandbox up anew, and teaches the driver nothing.
            while reply.says_not_found() && is_new {
                tokio::time::sleep(LOOK_AGAIN).await;
                is_new = self.is_new(id);
                reply = self.send_patiently(call).await;
            }
            return reply;
        }
        if reply.says_not_found() && may_be_unknown {
            // The command itself may say "not found" too, of a path for instance.
            let get = self.prepare(Op::Get).with("sandbox", id);
            while self.may_be_unknown(id) && self.send_patiently(&get).await.says_not_found() {
                tokio::time::sleep(LOOK_AGAIN).await;
            }
            reply = self.send_patiently(call).await;
        }
        if let Some((_, finders)) = self.shared.new_sandboxes.0.lock().get_mut(id)
            && reply.trouble.is_none()
            && route == Route::Sandbox
        {
            finders.push(self.capabilities().kind);
        }
        reply
    }

    fn note_if_new(&self, call: &Call, reply: &Reply) {
        let Some((Kind::SandboxId, id)) = reply.made(call.op) else {
            return;
        };
        let driver = self.capabilities();
        // A driver remembers where a sandbox is if that is ready at once.
        let remembers = reply.status().map(Presence::of_status) == Some(Presence::Ready)
            && !driver.quirks.looks_up_every_time();
        let mut all = self.shared.new_sandboxes.0.lock();
        all.retain(|_, (created, _)| created.elapsed() < MAX_LAG);
        all.insert(
            id.to_owned(),
            (
                Instant::now(),
                Vec::from_iter(remembers.then_some(driver.kind)),
            ),
        );
    }

    fn is_new(&self, id: &str) -> bool {
        let all = self.shared.new_sandboxes.0.lock();
        all.get(id)
            .is_some_and(|(created, _)| created.elapsed() < MAX_LAG)
    }

    fn may_be_unknown(&self, id: &str) -> bool {
        self.shared
            .new_sandboxes
            .0
            .lock()
            .get(id)
            .is_some_and(|(created, finders)| {
                created.elapsed() < MAX_LAG && !finders.contains(&self.capabilities().kind)
            })
    }
}
