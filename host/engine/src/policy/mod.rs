//! Decides which of a plugin's requests become calls. It is pure: no files, clock or network.
//!
//! A plugin may touch its own sandbox and what it created, and nothing else. Nothing confines the
//! CLI itself, so `values` and `uploads` refuse whatever the CLI would read as more than data, and
//! `spending` bounds what a call may cost. The drivers do the rest, by writing each option as
//! `--name=value` and each positional after `--`.

mod owned;
mod spending;
#[cfg(test)]
mod tests;
mod uploads;
mod values;

use std::collections::BTreeSet;

use agentuity::command::{Access, BOGUS, Call, Grant, Invalid, Kind, Op, Param, Reply, Resource};
use itertools::Itertools;
use strum::IntoEnumIterator;

use self::owned::OwnedIds;
use crate::limits::Limits;
use crate::step::Request;

/// Keeps a refusal readable when it quotes a long value.
const MAX_QUOTED_CHARS: usize = 80;

/// Lets a step try every runtime in turn.
const REPLACEMENTS: usize = 5;

/// What one step is given.
#[derive(Clone, Debug)]
pub struct Terms {
    pub sandbox_id: String,
    pub org: String,
    pub region: String,
    pub runtimes: Vec<String>,
    pub grants: BTreeSet<Grant>,
    pub limits: Limits,
    /// All that the step creates is named `{name_stem}-{n}`.
    pub name_stem: String,
}

/// Why a request was refused.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("was denied {command}: {reason}")]
pub struct Denied {
    command: String,
    reason: Reason,
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
enum Reason {
    #[error(
        "{what} needs the `{grant}` grant, which the action must declare and the configuration must give"
    )]
    Grant { what: String, grant: Grant },
    #[error("{0}")]
    Rule(String),
}

/// Returns `Reason::Rule` with this message unless the condition holds.
macro_rules! require {
    ($holds:expr, $($message:tt)+) => {
        let holds: bool = $holds;
        if !holds {
            return Err($crate::policy::Reason::Rule(format!($($message)+)));
        }
    };
}
use require;

/// A plugin's text, short and with nothing invisible in it.
fn quoted(text: &str) -> String {
    let shown = text
        .chars()
        .take(MAX_QUOTED_CHARS)
        .collect::<String>()
        .escape_debug()
        .to_string();
    let cut = text.chars().nth(MAX_QUOTED_CHARS).map_or("", |_| "…");
    format!("`{shown}{cut}`")
}

/// The policy for one step, and what the step has come to own.
#[derive(Debug)]
pub struct Scope {
    terms: Terms,
    owned: OwnedIds,
    /// The name of each create, in order.
    created: Vec<(Resource, String)>,
    /// The ids that it has deleted again.
    deleted: BTreeSet<(Resource, String)>,
    /// One entry for each create that the service has turned down with a 4xx.
    refused: Vec<Resource>,
}

impl Scope {
    pub fn new(terms: Terms) -> Self {
        Scope {
            owned: OwnedIds::new(&terms.sandbox_id),
            created: Vec::new(),
            deleted: BTreeSet::new(),
            refused: Vec::new(),
            terms,
        }
    }

    pub fn admit(&mut self, request: Request) -> Result<Call, Denied> {
        let command = quoted(&request.command);
        self.vet(request)
            .map_err(|reason| Denied { command, reason })
    }

    /// Learns the ids that an admitted call has made the step's own.
    pub fn observe(&mut self, call: &Call, reply: &Reply) {
        self.owned.learn(call.op, reply);
        self.deleted
            .extend(ended_by(call, reply).map(|(resource, id)| (resource, id.to_owned())));
        let is_refused = reply
            .http_status()
            .is_some_and(|it| (400..500).contains(&it))
            && !reply.may_have_acted_twice();
        self.refused
            .extend(call.op.spec().creates.filter(|_| is_refused));
    }

    fn vet(&mut self, request: Request) -> Result<Call, Reason> {
        let op: Op = request
            .command
            .parse()
            .map_err(|_| Reason::Rule("it is not in the command table".into()))?;
        self.allow("it", op.spec().access)?;

        let mut call = Call::new(op, &self.terms.org, &self.terms.region);
        call.invalid = request
            .invalid
            .map(|form| invalid_form(op, &form))
            .transpose()?;
        let bogus_id = Invalid::UnknownId
            .target(op)
            .filter(|_| call.invalid == Some(Invalid::UnknownId));
        for (name, value) in request.values {
            let param = self.param(op, &name)?;
            require!(
                param.repeats || call.get(param.name).is_none(),
                "`{name}` takes one value"
            );
            if bogus_id.is_none_or(|bogus| bogus.name != param.name) {
                self.vet_value(op, param, &value)?;
                call.values.push((param.name, value));
            }
        }
        if let Some(param) = bogus_id {
            call.values.push((param.name, BOGUS.to_owned()));
        }
        self.fill_in(&mut call)?;
        values::vet_total(&call)?;
        self.vet_target(&call)?;

        call.entries = request.entries;
        uploads::vet(&mut call, &self.terms.limits)?;
        spending::bound(&mut call, &self.terms.limits)?;
        if let Some(resource) = op.spec().creates {
            self.name_new(resource, &mut call)?;
        }
        Ok(call)
    }

    fn allow(&self, what: &str, access: Access) -> Result<(), Reason> {
        match access {
            Access::With(grant) if !self.terms.grants.contains(&grant) => Err(Reason::Grant {
                what: what.to_owned(),
                grant,
            }),
            Access::HostOnly => Err(Reason::Rule(format!("{what} is for the host alone"))),
            Access::Anyone | Access::With(_) => Ok(()),
        }
    }

    fn param(&self, op: Op, name: &str) -> Result<&'static Param, Reason> {
        let param = op.spec().param(name).ok_or_else(|| {
            let open = op
                .spec()
                .params
                .iter()
                .filter(|param| param.access != Access::HostOnly);
            let names = open.map(|param| param.name).join(", ");
            Reason::Rule(format!(
                "it has no parameter {} (it has: {names})",
                quoted(name)
            ))
        })?;
        self.allow(&quoted(name), param.access)?;
        Ok(param)
    }

    /// A service could take a name for another's, so none stands in for an id where that could do harm.
    fn is_own_name(&self, op: Op, kind: Kind, value: &str) -> bool {
        let spec = op.spec();
        let (resource, name) = match kind {
            Kind::OwnName => (spec.creates, value),
            Kind::SandboxId if op == Op::Get => (Some(Resource::Sandbox), value),
            Kind::SnapshotId if spec.creates.is_some() => (
                Some(Resource::Snapshot),
                value.split(':').next().unwrap_or(value),
            ),
            _ => return false,
        };
        self.created
            .iter()
            .any(|it| Some(it.0) == resource && it.1 == name)
    }

    fn vet_value(&self, op: Op, param: &Param, value: &str) -> Result<(), Reason> {
        if !self.is_own_name(op, param.kind, value) {
            require!(
                param.kind != Kind::OwnName,
                "the name {} is not this step's; leave it out, or use one that the host gave it",
                quoted(value)
            );
            self.owned.vet(param.kind, value)?;
        }
        require!(
            param.name != "runtime" || self.terms.runtimes.iter().any(|runtime| runtime == value),
            "the runtime {} is none of {}",
            quoted(value),
            self.terms.runtimes.join(", ")
        );
        values::vet(param, value)
    }

    /// Supplies the step's sandbox where one is required, and checks that nothing else is missing.
    fn fill_in(&self, call: &mut Call) -> Result<(), Reason> {
        for param in call.op.spec().params.iter().filter(|param| param.required) {
            if call.get(param.name).is_some() {
                continue;
            }
            if param.kind == Kind::SandboxId {
                call.values
                    .insert(0, (param.name, self.terms.sandbox_id.clone()));
            } else {
                require!(
                    call.invalid == Some(Invalid::MissingArgument),
                    "`{}` is missing",
                    param.name
                );
            }
        }
        Ok(())
    }

    /// The rules that turn on a whole command rather than on one value.
    fn vet_target(&self, call: &Call) -> Result<(), Reason> {
        let spec = call.op.spec();
        require!(
            spec.deletes != Some(Kind::SandboxId)
                || call.invalid == Some(Invalid::MissingArgument)
                || call.get("sandbox") != Some(&self.terms.sandbox_id),
            "the step's own sandbox is the host's to delete; create another to delete"
        );
        for param in spec
            .params
            .iter()
            .filter(|param| call.get(param.name).is_none())
        {
            self.allow(
                &format!("without `{}` it", param.name),
                param.access_without,
            )?;
        }
        Ok(())
    }

    /// A create that fails keeps its place unless it was plainly refused, since it may still have happened.
    fn name_new(&mut self, resource: Resource, call: &mut Call) -> Result<(), Reason> {
        let (key, cap) = match resource {
            Resource::Sandbox => ("sandboxes", self.terms.limits.sandboxes),
            Resource::Snapshot => ("snapshots", self.terms.limits.snapshots),
        };
        let made = self.created.iter().filter(|it| it.0 == resource).count();
        let deleted = self.deleted.iter().filter(|it| it.0 == resource).count();
        let freed = deleted + self.refused.iter().filter(|it| **it == resource).count();
        require!(
            made < cap.saturating_add(freed.min(cap.saturating_mul(REPLACEMENTS))),
            "a step may create {cap} {key} (`limits.{key}`), and {REPLACEMENTS} times as many in place of those that it has deleted"
        );
        if call.get("name").is_none() {
            call.values.push((
                "name",
                format!("{}-{}", self.terms.name_stem, self.created.len() + 1),
            ));
        }
        self.created
            .push((resource, call.get("name").unwrap_or_default().to_owned()));
        Ok(())
    }
}

/// What the call has deleted. The sandbox of a `run` ends with its command.
pub fn ended_by<'a>(call: &'a Call, reply: &'a Reply) -> Option<(Resource, &'a str)> {
    let spec = call.op.spec();
    match spec.deletes {
        _ if !reply.is_success() || call.invalid.is_some() => None,
        Some(Kind::SandboxId) => Some((Resource::Sandbox, call.get("sandbox")?)),
        Some(Kind::SnapshotId) => Some((Resource::Snapshot, call.get("snapshot")?)),
        _ if spec.runs_command => Some((spec.creates?, reply.made(call.op)?.1)),
        _ => None,
    }
}

/// A form that does not apply is refused, since the call would otherwise be sent as a valid one.
fn invalid_form(op: Op, form: &str) -> Result<Invalid, Reason> {
    let invalid: Invalid = form.parse().map_err(|_| {
        Reason::Rule(format!(
            "the invalid form {} is none of {}",
            quoted(form),
            Invalid::iter().join(", ")
        ))
    })?;
    require!(
        invalid.applies_to(op),
        "it has nothing that `{invalid}` could spoil"
    );
    Ok(invalid)
}
