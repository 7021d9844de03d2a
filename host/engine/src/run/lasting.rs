//! The sandboxes of a step that have no reason to end.
//!
//! A sandbox that is gone refuses every call, so a check that expects a refusal would pass there.

use std::collections::BTreeMap;

use agentuity::client::Presence;
use agentuity::command::{Call, Kind, Op, Reply};

use crate::step::Request;

/// By id.
pub struct Lasting(BTreeMap<String, Sandbox>);

struct Sandbox {
    /// `None` for the step's own.
    name: Option<String>,
    /// One that never was may rightly have ended, as when its packages do not exist.
    was_ready: bool,
}

/// Whether it asks for a sandbox that ends by itself, sooner than the host would have it.
pub fn sets_a_timer(request: &Request) -> bool {
    let is_a_timer = |name: &str| matches!(name, "idle-timeout" | "paused-timeout");
    request.values.iter().any(|(name, _)| is_a_timer(name))
}

impl Lasting {
    pub fn new(own: &str) -> Self {
        let sandbox = Sandbox {
            name: None,
            was_ready: true,
        };
        Lasting([(own.to_owned(), sandbox)].into())
    }

    pub fn begin(&mut self, call: &Call) {
        let spec = call.op.spec();
        let deleted = (call.get("sandbox"))
            .filter(|_| spec.deletes == Some(Kind::SandboxId) && call.invalid.is_none());
        // The host deletes an earlier bearer of a new thing's name.
        let new_name = spec.creates.and(call.get("name"));
        self.0.retain(|id, it| {
            Some(id.as_str()) != deleted && (new_name.is_none() || it.name.as_deref() != new_name)
        });
    }

    pub fn end(&mut self, call: &Call, reply: &Reply, has_a_timer: bool) {
        let was_ready = reply.status().map(Presence::of_status) == Some(Presence::Ready);
        match (call.op, reply.made(call.op), call.get("sandbox")) {
            (Op::Create, Some((_, id)), _) if !has_a_timer => {
                let name = call.get("name").map(String::from);
                self.0.insert(id.to_owned(), Sandbox { name, was_ready });
            }
            (Op::Get, _, Some(id)) if let Some(sandbox) = self.0.get_mut(id) => {
                sandbox.was_ready |= was_ready;
            }
            _ => {}
        }
    }

    pub fn has(&self, id: &str) -> bool {
        self.0.get(id).is_some_and(|it| it.was_ready)
    }
}
