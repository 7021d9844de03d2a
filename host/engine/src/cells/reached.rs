//! Follows one step's calls, to tell which cells they reach.

use std::collections::{BTreeSet, HashMap};

use agentuity::command::{Call, Op, Reply};

use super::{DELETED, IN_USE, State, TWICE, UNUSED, WITH_FILES, name, options};

#[derive(Default)]
pub struct Cells {
    pub reached: BTreeSet<String>,
    /// By id. One that is not here is idle, or unused.
    sandboxes: HashMap<String, State>,
    snapshots: HashMap<String, &'static str>,
    /// Each call's command, and its sandbox or snapshot.
    under_way: Vec<(Op, String)>,
    names: BTreeSet<String>,
}

fn target(call: &Call) -> String {
    call.get("sandbox")
        .or(call.get("snapshot"))
        .unwrap_or_default()
        .to_owned()
}

impl Cells {
    /// Gives the state of the call's sandbox.
    pub fn begin(&mut self, call: &Call) -> Option<State> {
        let key = (call.op, target(call));
        let state = call
            .get("sandbox")
            .map(|id| match self.sandboxes.get(id).copied() {
                None | Some(State::Idle) if self.under_way.contains(&(Op::Exec, id.to_owned())) => {
                    State::Running
                }
                state => state.unwrap_or(State::Idle),
            });
        if call.invalid.is_none() {
            let is_reuse = call
                .op
                .spec()
                .creates
                .and(call.get("name"))
                .is_some_and(|it| !self.names.insert(it.to_owned()));
            let others = (call
                .get("snapshot")
                .map(|id| self.snapshots.get(id).copied().unwrap_or(UNUSED))
                .into_iter())
            .chain(self.under_way.contains(&key).then_some(TWICE))
            .chain(call.has_files_for_the_api().then_some(WITH_FILES))
            .chain(is_reuse.then_some(super::NAME_REUSED));
            let aspects = options::reached_by(call)
                .chain(others.map(String::from))
                .chain(state.map(|it| it.to_string()));
            self.reached
                .extend(aspects.map(|aspect| name(call.op, aspect)));
        }
        if call.op == Op::Pause && !matches!(state, Some(State::Paused | State::Ended)) {
            self.sandboxes.insert(key.1.clone(), State::Stopping);
        }
        self.under_way.push(key);
        state
    }

    pub fn end(&mut self, call: &Call, reply: &Reply) {
        let key = (call.op, target(call));
        if let Some(place) = self.under_way.iter().position(|it| *it == key) {
            self.under_way.remove(place);
        }
        if let (Some(id), true) = (call.get("snapshot"), reply.is_success()) {
            match call.op {
                Op::SnapshotDelete => _ = self.snapshots.insert(id.to_owned(), DELETED),
                Op::Create => _ = self.snapshots.insert(id.to_owned(), IN_USE),
                _ => {}
            }
        }
        let made = reply.made(call.op).map(|(_, id)| id);
        let (id, state) = match (call.op, made, call.get("sandbox")) {
            (Op::Create, Some(id), _) => (id, State::Creating),
            (Op::Run, Some(id), _) => (id, State::Ended),
            (_, _, Some(id)) => (
                id,
                after(
                    self.sandboxes.get(id).copied().unwrap_or(State::Idle),
                    call.op,
                    reply,
                ),
            ),
            _ => return,
        };
        self.sandboxes.insert(id.to_owned(), state);
    }
}

fn after(state: State, op: Op, reply: &Reply) -> State {
    match (state, op, reply.is_success()) {
        (State::Ended, ..) | (_, Op::Delete, true) => State::Ended,
        (_, Op::Get, true) => match reply.status() {
            Some("idle" | "running") => State::Idle,
            Some("paused" | "suspended") => State::Paused,
            Some("terminated" | "deleted" | "failed") => State::Ended,
            _ => state,
        },
        (State::Stopping, Op::Pause, false) => State::Idle,
        (State::Stopping | State::Paused, Op::Resume, true) => State::Resuming,
        (State::Paused, Op::Exec | Op::JobCreate, true)
        | (State::Creating | State::Resuming, ..) => State::Idle,
        _ => state,
    }
}
