//! One sandbox or snapshot of an inventory: whether it came to exist, and what it was made from.

use std::time::Instant;

use agentuity::command::{Call, Ending, Reply, Resource, Trouble};
use tokio::sync::OwnedSemaphorePermit;
use tokio_util::task::AbortOnDropHandle;

pub struct Held {
    pub resource: Resource,
    pub name: String,
    pub source: Source,
    pub region: String,
    pub creation: Creation,
    /// If its create was retried: when a twin from the first try is sure to be listed.
    pub twin_listed_by: Option<Instant>,
    pub since: Instant,
    /// The call, which goes on if its caller stops waiting, so that its id is not lost.
    pub task: Option<AbortOnDropHandle<()>>,
    pub _slot: Option<OwnedSemaphorePermit>,
}

/// What a resource was made from.
#[derive(Clone)]
pub enum Source {
    Nothing,
    /// The id or the name.
    Sandbox(String),
    /// A snapshot goes by several names, so it is not told which.
    SomeSnapshot,
    Unknown,
}

#[derive(Clone, PartialEq)]
pub enum Creation {
    Unanswered,
    /// An error that leaves open whether it happened, such as a 5xx.
    Doubtful,
    Refused,
    Made(String),
}

/// Of resources that are given oldest first, the names of those that no newer one may need, newest first.
pub fn unneeded(held: &[&Held]) -> Vec<String> {
    let is_needed = |index: usize| {
        held[index + 1..]
            .iter()
            .any(|newer| newer.may_need(held[index]))
    };
    (0..held.len())
        .rev()
        .filter(|index| !is_needed(*index))
        .map(|index| held[index].name.clone())
        .collect()
}

impl Source {
    pub fn of(call: &Call) -> Self {
        match (call.get("sandbox"), call.get("snapshot")) {
            (Some(sandbox), _) => Source::Sandbox(sandbox.to_owned()),
            (None, Some(_)) => Source::SomeSnapshot,
            (None, None) => Source::Nothing,
        }
    }
}

impl Held {
    fn may_need(&self, older: &Held) -> bool {
        match &self.source {
            Source::Nothing => false,
            Source::Sandbox(it) => {
                older.name == *it || matches!(&older.creation, Creation::Made(id) if id == it)
            }
            Source::SomeSnapshot => older.resource == Resource::Snapshot,
            Source::Unknown => older.resource != self.resource,
        }
    }
    pub fn is_live_sandbox(&self) -> bool {
        self.resource == Resource::Sandbox && matches!(self.creation, Creation::Made(_))
    }
}

impl Creation {
    pub fn of(call: &Call, reply: &Reply) -> Self {
        use Trouble::{CutOff, Machine, SdkCrashed, Unreachable};
        let client_error = reply.http_status().is_some_and(|status| status < 500);
        match reply.made(call.op) {
            Some((_, id)) => Creation::Made(id.to_owned()),
            None if !matches!(reply.ending, Ending::Exited(_)) => Creation::Unanswered,
            // The CLI can fail on its own files after the service has acted.
            None if matches!(
                reply.trouble,
                Some(CutOff | Machine | SdkCrashed | Unreachable)
            ) =>
            {
                Creation::Doubtful
            }
            None if client_error || reply.trouble.is_some() => Creation::Refused,
            None => Creation::Doubtful,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn held(resource: Resource, name: &str, source: Source) -> Held {
        Held {
            resource,
            name: name.to_owned(),
            source,
            region: String::new(),
            creation: Creation::Made(format!("id-of-{name}")),
            twin_listed_by: None,
            since: Instant::now(),
            task: None,
            _slot: None,
        }
    }

    #[test]
    fn only_what_a_newer_resource_was_made_from_has_to_wait() {
        use Resource::{Sandbox, Snapshot};
        let all = [
            held(Sandbox, "original", Source::Nothing),
            held(Sandbox, "bystander", Source::Nothing),
            held(Snapshot, "saved", Source::Sandbox("id-of-original".into())),
            held(Sandbox, "copy", Source::SomeSnapshot),
            held(Snapshot, "of-a-script", Source::Unknown),
        ];
        let of = |indices: &[usize]| unneeded(&Vec::from_iter(indices.iter().map(|it| &all[*it])));
        assert_eq!(of(&[0, 1, 2, 3]), ["copy", "bystander"]);
        assert_eq!(of(&[0, 2]), ["saved"]);
        assert_eq!(of(&[0, 1, 4]), ["of-a-script"]);
    }
}
