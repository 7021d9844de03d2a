//! Derives the mutants from the requests and replies that pass through a healthy service.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

use super::mutants::{ANY, PREFIX, STATES};
use crate::call::{Call, Op, Reply};
use crate::error::Result;

/// Their keys are the user's own data, and no fields.
const MAPS: [&str; 3] = ["env", "metadata", "event"];
const MAX_DEPTH: usize = 2;

#[derive(Default)]
pub struct Survey(BTreeMap<Op, Route>);

#[derive(Default)]
struct Route {
    /// By state, the statuses that it answered with.
    statuses: BTreeMap<&'static str, BTreeSet<u16>>,
    request: BTreeSet<String>,
    reply: BTreeSet<String>,
}

impl Survey {
    pub fn add(&mut self, call: &Call, state: &'static str, reply: &Result<Reply>) {
        use Op::*;
        // These serve fuzz-host itself, and no check. The input of `run` is passed on before a fault could strike.
        if matches!(
            call.op,
            Regions
                | Orgs
                | User
                | CreateTask
                | GetTask
                | ListTasks
                | UpdateTask
                | DeleteTask
                | WriteInput
                | Unknown
        ) {
            return;
        }
        let route = self.0.entry(call.op).or_default();
        route
            .statuses
            .entry(state)
            .or_default()
            .insert(reply.as_ref().map_or_else(|it| it.status, |_| 200));
        route.request.extend(call.query.keys().cloned());
        add_fields(&call.json, "", &mut route.request);
        if let Ok(Reply::Json(json)) = reply {
            [json, &json["data"]]
                .into_iter()
                .for_each(|it| add_fields(it, "", &mut route.reply));
            route
                .reply
                .retain(|it| it != "success" && it.split('.').next() != Some("data"));
        }
    }

    /// It leaves out those that could change no answer that was seen.
    pub fn mutants(&self) -> Vec<String> {
        let mut all = Vec::new();
        for (op, route) in &self.0 {
            let mut add =
                |state: &str, how: &str| all.push(format!("{PREFIX}{op:?}:{state}:{how}"));
            let has_states = route.statuses.keys().any(|it| *it != ANY);
            for state in if has_states { &STATES[..] } else { &[ANY] } {
                let seen = route.statuses.get(state).cloned().unwrap_or_default();
                add(state, "500");
                if seen != BTreeSet::from([404]) {
                    add(state, "404");
                }
                if is_write(*op) && !seen.is_empty() {
                    add(state, "nothing");
                }
                if seen.contains(&200) {
                    add(state, if is_write(*op) { "twice" } else { "past" });
                }
            }
            route
                .request
                .iter()
                .for_each(|field| add(ANY, &format!("ignore:{field}")));
            for field in &route.reply {
                ["drop", "alter"]
                    .into_iter()
                    .for_each(|how| add(ANY, &format!("{how}:{field}")));
            }
        }
        all
    }
}

fn is_write(op: Op) -> bool {
    use Op::*;
    matches!(
        op,
        Create
            | Delete
            | Pause
            | Resume
            | SetEnv
            | Exec
            | CreateJob
            | StopJob
            | WriteFiles
            | Mkdir
            | Rm
            | Rmdir
            | Upload
            | CreateCheckpoint
            | Restore
            | DeleteCheckpoint
            | CreateSnapshot
            | TagSnapshot
            | DeleteSnapshot
            | StartBuild
            | UploadBuild
            | FinishBuild
            | CreateInput
    )
}

fn add_fields(value: &Value, above: &str, fields: &mut BTreeSet<String>) {
    match value {
        Value::Array(items) => items.iter().for_each(|it| add_fields(it, above, fields)),
        Value::Object(object) => {
            for (key, value) in object.iter().filter(|(_, value)| !value.is_null()) {
                fields.insert(format!("{above}{key}"));
                if above.matches('.').count() + 1 < MAX_DEPTH && !MAPS.contains(&key.as_str()) {
                    add_fields(value, &format!("{above}{key}."), fields);
                }
            }
        }
        _ => {}
    }
}
