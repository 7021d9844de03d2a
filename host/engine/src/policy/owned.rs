//! The ids that a step may name.
//!
//! An id is learnt only from the reply that created it, or from a listing of one of the step's
//! sandboxes. It stays owned after a delete, so that an action can look at what is left.

use agentuity::command::{Kind, Op, Reply, is_id};

use super::{Reason, quoted, require};

#[derive(Debug)]
pub(super) struct OwnedIds(Vec<(Kind, String)>);

impl OwnedIds {
    pub fn new(sandbox_id: &str) -> Self {
        OwnedIds(vec![(Kind::SandboxId, sandbox_id.to_owned())])
    }

    pub fn vet(&self, kind: Kind, value: &str) -> Result<(), Reason> {
        if let Some(field) = kind.id_prefix().and(kind.id_field()) {
            require!(
                self.has(kind, value),
                "the {} {} is not this step's; use an id from the reply that created it",
                field.trim_end_matches("Id"),
                quoted(value)
            );
        }
        Ok(())
    }

    pub fn learn(&mut self, op: Op, reply: &Reply) {
        let made = reply.made(op).map(|(kind, id)| (kind, id, None));
        for (kind, id, sandbox) in made.into_iter().chain(reply.listed(op)) {
            if is_id(id)
                && id.starts_with(|c: char| c.is_ascii_alphanumeric())
                && sandbox.is_none_or(|sandbox| self.has(Kind::SandboxId, sandbox))
                && !self.has(kind, id)
            {
                self.0.push((kind, id.to_owned()));
            }
        }
    }

    fn has(&self, kind: Kind, id: &str) -> bool {
        self.0.iter().any(|owned| owned.0 == kind && owned.1 == id)
    }
}
