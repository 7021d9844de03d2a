//! Planted faults. Each is one entry in a table, with hooks that wrap the healthy service.

mod checkpoints;
mod commands;
mod enhancements;
mod errors;
mod files;
mod helpers;
mod host_paths;
mod jobs;
mod lifecycle;
mod listings;
mod mutants;
mod options;
mod output;
mod snapshots;
mod survey;
mod variables;

use std::collections::HashMap;
use std::io::Read;
use std::sync::Arc;
use std::time::Duration;

use futures::StreamExt;
use parking_lot::Mutex;
use serde::Serialize;
use serde_json::Value;
use strum::{EnumIter, IntoStaticStr};

use self::mutants::Mutant;
use self::survey::Survey;
use super::api;
use super::call::{Call, Op, Reply};
use super::error::Result;
use super::support::{blocking, unknown_name};

/// All but the last two are kinds of bug that have been reported in sandbox services.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, EnumIter, IntoStaticStr)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Kind {
    Hang,
    LifecycleWedge,
    OutputTruncation,
    ByteCorruption,
    FailureOnValidInput,
    ErrorShape,
    Leak,
    SnapshotFidelity,
    StaleListing,
    Concurrency,
    ExitCode,
    LostStateAfterResume,
    PathEncoding,
    ArgEnvMangling,
    EarlyReturn,
    OptionIgnored,
    ReadinessRace,
    ScopeResolution,
    SilentFailure,
    TimeoutNotEnforced,
    TimerLifecycle,
    DuplicateEffect,
    Paging,
    /// Exercises fuzz-host's own handling of set-up, teardown, filing or a bad environment.
    HostPath,
    /// Correct, but could be better.
    Enhancement,
}

/// What a fault does in place of letting a request through.
enum Detour {
    Answer(Result<Reply>),
    Delay(Duration),
    /// Serves the request, lets its command end, and serves it again.
    Twice,
}

/// May change the request, or answer it.
type Before = fn(&mut Call, &Memory) -> Option<Detour>;
/// May change the `data` of a successful reply, or the service's state.
type Data = fn(&Call, &mut Value) -> Option<()>;
/// May replace the whole reply.
type After = fn(&Call, &Result<Reply>, &Memory) -> Option<Result<Reply>>;
/// May change the bytes of a download or an output stream.
type Content = fn(&Call, &mut Vec<u8>) -> Option<()>;

/// Each returns an `Option`, so that `?` can leave it when the fault does not apply.
#[derive(Clone, Copy)]
enum Hook {
    Before(Before),
    Data(Data),
    After(After),
    Content(Content),
}

/// A fault that can be planted.
#[derive(Serialize)]
pub struct Fault {
    pub name: &'static str,
    pub kind: Kind,
    pub description: &'static str,
    /// Whether it takes a long wait to see it.
    pub slow: bool,
    /// Each hook, and the operations that it is for. An empty list means all.
    #[serde(skip)]
    hooks: [Option<(&'static [Op], Hook)>; 2],
}

impl Fault {
    const fn new(name: &'static str, kind: Kind, description: &'static str) -> Self {
        Self {
            name,
            kind,
            description,
            slow: false,
            hooks: [None; 2],
        }
    }

    const fn slow(self) -> Self {
        Self { slow: true, ..self }
    }

    const fn before(self, ops: &'static [Op], hook: Before) -> Self {
        self.with(ops, Hook::Before(hook))
    }

    const fn data(self, ops: &'static [Op], hook: Data) -> Self {
        self.with(ops, Hook::Data(hook))
    }

    const fn after(self, ops: &'static [Op], hook: After) -> Self {
        self.with(ops, Hook::After(hook))
    }

    const fn content(self, ops: &'static [Op], hook: Content) -> Self {
        self.with(ops, Hook::Content(hook))
    }

    const fn with(mut self, ops: &'static [Op], hook: Hook) -> Self {
        assert!(self.hooks[1].is_none(), "a fault has at most two hooks");
        self.hooks = [Some((ops, hook)), self.hooks[0]];
        self
    }

    /// Whether this is a bug that fuzz-host should find, and so belongs in the detection matrix.
    pub fn is_service_bug(&self) -> bool {
        !matches!(self.kind, Kind::HostPath | Kind::Enhancement)
    }
}

/// Every fault that `--fault` takes.
pub fn faults() -> impl Iterator<Item = &'static Fault> {
    let tables = [
        commands::FAULTS,
        jobs::FAULTS,
        variables::FAULTS,
        output::FAULTS,
        errors::FAULTS,
        listings::FAULTS,
        files::FAULTS,
        lifecycle::FAULTS,
        checkpoints::FAULTS,
        snapshots::FAULTS,
        options::FAULTS,
        host_paths::FAULTS,
        enhancements::FAULTS,
    ];
    tables.into_iter().flatten()
}

/// Whether `--fault` takes this name.
pub fn check_name(name: &str) -> std::result::Result<(), String> {
    match name.starts_with(mutants::PREFIX) {
        true => name.parse::<Mutant>().map(drop),
        false => find(name).map(drop),
    }
}

fn find(name: &str) -> std::result::Result<&'static Fault, String> {
    faults()
        .find(|fault| fault.name == name)
        .ok_or_else(|| unknown_name("fault", name, faults().map(|fault| fault.name)))
}

/// What one planted fault remembers between requests.
#[derive(Default)]
struct Memory {
    notes: Mutex<HashMap<String, Value>>,
    count: Mutex<u64>,
}

impl Memory {
    /// Notes are forgotten beyond this many, so that memory does not grow in a campaign.
    const MOST_NOTES: usize = 10_000;

    /// Keeps a value under a key, and says whether the key is new.
    fn note(&self, key: &str, value: Value) -> bool {
        let mut notes = self.notes.lock();
        if notes.len() == Self::MOST_NOTES {
            notes.clear();
        }
        notes.insert(key.to_owned(), value).is_none()
    }

    /// Keeps only a key, and says whether it is new.
    fn mark(&self, key: &str) -> bool {
        self.note(key, Value::Null)
    }

    fn recall(&self, key: &str) -> Option<Value> {
        self.notes.lock().get(key).cloned()
    }

    /// Counts from 1.
    fn next(&self) -> u64 {
        let mut count = self.count.lock();
        *count += 1;
        *count
    }
}

/// The faults that are switched on.
#[derive(Default)]
pub struct Planted {
    faults: Mutex<Vec<(&'static Fault, Arc<Memory>)>>,
    mutant: Mutex<Option<Arc<Mutant>>>,
    survey: Mutex<Option<Survey>>,
}

impl Planted {
    /// Switches on exactly these, each with a fresh memory.
    pub fn set(&self, names: &[String]) -> std::result::Result<(), String> {
        if let Some(name) = names.iter().find(|it| it.starts_with(mutants::PREFIX)) {
            if names.len() > 1 {
                return Err("a mutant is planted alone".to_owned());
            }
            let mutant = Some(Arc::new(name.parse()?));
            (*self.faults.lock(), *self.mutant.lock()) = (Vec::new(), mutant);
            return Ok(());
        }
        let mut planted = Vec::<(&Fault, _)>::new();
        for name in names {
            if !planted.iter().any(|(fault, _)| fault.name == name) {
                planted.push((find(name)?, Arc::default()));
            }
        }
        (*self.faults.lock(), *self.mutant.lock()) = (planted, None);
        Ok(())
    }

    pub fn names(&self) -> Vec<&'static str> {
        self.faults
            .lock()
            .iter()
            .map(|(fault, _)| fault.name)
            .collect()
    }

    pub fn start_survey(&self) {
        *self.survey.lock() = Some(Survey::default());
    }

    /// The names of the mutants of all that has been served since the survey started.
    pub fn mutants(&self) -> Vec<String> {
        self.survey
            .lock()
            .iter()
            .flat_map(Survey::mutants)
            .collect()
    }

    /// Answers a call as the healthy service would, but for the planted faults.
    pub async fn answer(&self, mut call: Call) -> Result<Reply> {
        let mutant = self.mutant.lock().clone();
        if let Some(mutant) = mutant {
            return mutant.answer(call).await;
        }
        let hooks = self.hooks(call.op);
        if hooks.is_empty() {
            let (state, reply) = (mutants::state_of(&call), api::answer(&call).await);
            self.survey
                .lock()
                .iter_mut()
                .for_each(|it| it.add(&call, state, &reply));
            return reply;
        }
        // Hooks may block on a sandbox's files, so they run on a thread of their own.
        let (call, hooks, detours) = blocking(move || {
            let detours: Vec<_> = hooks
                .iter()
                .filter_map(|(hook, memory)| match hook {
                    Hook::Before(before) => before(&mut call, memory),
                    _ => None,
                })
                .collect();
            (call, hooks, detours)
        })
        .await;
        let mut early = None;
        for detour in detours {
            match detour {
                Detour::Answer(reply) => early = early.or(Some(reply)),
                Detour::Delay(delay) => tokio::time::sleep(delay).await,
                Detour::Twice => serve_and_discard(&call).await,
            }
        }
        let mut reply = match early {
            Some(reply) => reply,
            None => api::answer(&call).await,
        };
        if hooks.iter().any(|it| matches!(it.0, Hook::Content(_))) {
            reply = match reply {
                Ok(reply) => Ok(buffered(reply).await),
                error => error,
            };
        }
        blocking(move || {
            hooks.iter().fold(reply, |reply, (hook, memory)| {
                rewrite(*hook, &call, reply, memory)
            })
        })
        .await
    }

    fn hooks(&self, op: Op) -> Vec<(Hook, Arc<Memory>)> {
        let planted = self.faults.lock();
        let all = planted.iter().flat_map(|(fault, memory)| {
            fault.hooks.iter().flatten().map(move |hook| (hook, memory))
        });
        all.filter(|((ops, _), _)| ops.is_empty() || ops.contains(&op))
            .map(|((_, hook), memory)| (*hook, memory.clone()))
            .collect()
    }
}

fn rewrite(hook: Hook, call: &Call, mut reply: Result<Reply>, memory: &Memory) -> Result<Reply> {
    match (hook, &mut reply) {
        (Hook::After(after), _) => return after(call, &reply, memory).unwrap_or(reply),
        (Hook::Data(edit), Ok(Reply::Json(json))) => {
            edit(call, json.get_mut("data").unwrap_or(&mut Value::Null))
        }
        (Hook::Content(edit), Ok(Reply::Bytes(bytes))) => edit(call, bytes),
        _ => None,
    };
    reply
}

/// Serves a request, waits for the execution that it starts, and drops the reply.
async fn serve_and_discard(call: &Call) {
    if let Ok(Reply::Json(reply)) = api::answer(call).await
        && let Some(id) = reply["data"]["executionId"].as_str()
        && let Some(execution) = call.service.process(id)
    {
        execution.ended().await;
    }
}

/// Reads a file or stream to its end.
async fn buffered(reply: Reply) -> Reply {
    match reply {
        Reply::Stream(stream) => Reply::Bytes(stream.follow().collect::<Vec<_>>().await.concat()),
        Reply::File(mut file) => {
            blocking(move || {
                let mut bytes = Vec::new();
                // Only faults come here, so a failed read may as well give a short file.
                let _ = file.read_to_end(&mut bytes);
                Reply::Bytes(bytes)
            })
            .await
        }
        other => other,
    }
}

#[cfg(test)]
mod tests {
    use itertools::Itertools;
    use strum::IntoEnumIterator;

    use super::*;

    #[test]
    fn every_kind_has_at_least_two_faults() {
        let counts = faults().counts_by(|fault| fault.kind as u8);
        assert!(Kind::iter().all(|kind| counts.get(&(kind as u8)) >= Some(&2)));
    }

    #[test]
    fn no_two_faults_share_a_name() {
        assert!(faults().map(|fault| fault.name).all_unique());
    }
}
