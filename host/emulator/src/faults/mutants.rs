//! Mechanical faults: one route, in one state of its sandbox, goes wrong in one of a few fixed ways.
//!
//! A name is `mutant:ROUTE:STATE:HOW`, such as `mutant:Mkdir:paused:500` or `mutant:Get:any:drop:runtime.name`.

use std::str::FromStr;

use itertools::Itertools;
use serde_json::{Value, json};

use super::helpers::status;
use super::{Memory, buffered, serve_and_discard};
use crate::api;
use crate::call::{Call, Op, Reply};
use crate::error::{ApiError, Result};
use crate::sandbox::Status;

pub const PREFIX: &str = "mutant:";
pub const ANY: &str = "any";
pub const STATES: [&str; 6] = ["creating", "idle", "running", "stopping", "paused", "ended"];

pub struct Mutant {
    op: Op,
    state: String,
    how: How,
    memory: Memory,
}

/// A field is a path of keys, which passes through arrays.
enum How {
    Answer(u16),
    DoNothing,
    Twice,
    FromThePast,
    Ignore(Vec<String>),
    Drop(Vec<String>),
    Alter(Vec<String>),
}

impl FromStr for Mutant {
    type Err = String;

    fn from_str(name: &str) -> std::result::Result<Self, String> {
        let parse = || {
            let (op, state, how) = name.strip_prefix(PREFIX)?.splitn(3, ':').collect_tuple()?;
            let (how, field) = how.split_once(':').unwrap_or((how, ""));
            let field = field.split('.').map(String::from).collect();
            let how = match how {
                "500" => How::Answer(500),
                "404" => How::Answer(404),
                "nothing" => How::DoNothing,
                "twice" => How::Twice,
                "past" => How::FromThePast,
                "ignore" => How::Ignore(field),
                "drop" => How::Drop(field),
                "alter" => How::Alter(field),
                _ => return None,
            };
            (state == ANY || STATES.contains(&state)).then_some(Mutant {
                op: op.parse().ok()?,
                state: state.to_owned(),
                how,
                memory: Memory::default(),
            })
        };
        parse().ok_or_else(|| {
            format!("{name:?} is no mutant; write one such as mutant:Mkdir:paused:500")
        })
    }
}

/// `ANY` if the call is about no sandbox.
pub fn state_of(call: &Call) -> &'static str {
    match status(call) {
        None => ANY,
        Some(Status::Paused | Status::Suspended) => "paused",
        Some(Status::Terminated | Status::Failed) => "ended",
        Some(status) => status.into(),
    }
}

impl Mutant {
    pub async fn answer(&self, mut call: Call) -> Result<Reply> {
        let is_struck = self.state == ANY || self.state == state_of(&call);
        match &self.how {
            _ if call.op != self.op => {}
            How::FromThePast => return self.first_answer(&call, is_struck).await,
            _ if !is_struck => {}
            // Well worded, so that only the status gives it away.
            How::Answer(500) => {
                return Err(ApiError::new(500, "the storage backend is unavailable"));
            }
            How::Answer(_) => {
                return Err(ApiError::not_found(
                    "resource",
                    &format!("{}{}", call.sandbox_id, call.item),
                ));
            }
            How::DoNothing => return pretend(call).await,
            How::Twice => serve_and_discard(&call).await,
            How::Ignore(field) => {
                call.query.remove(&field[0]);
                edit(&mut call.json, field, &|_| None);
            }
            How::Drop(field) => return edited(&call, field, &|_| None).await,
            How::Alter(field) => return edited(&call, field, &|it| Some(altered(it))).await,
        }
        api::answer(&call).await
    }

    /// The first answer that the route gave about this thing.
    async fn first_answer(&self, call: &Call, is_struck: bool) -> Result<Reply> {
        let query = call
            .query
            .iter()
            .filter(|(name, _)| !name.starts_with("wait"))
            .sorted()
            .collect_vec();
        let key = format!("{} {} {query:?}", call.sandbox_id, call.item);
        match self.memory.recall(&key) {
            Some(bytes @ Value::Array(_)) if is_struck => {
                return Ok(Reply::Bytes(
                    serde_json::from_value(bytes).unwrap_or_default(),
                ));
            }
            Some(json) if is_struck => return Ok(Reply::Json(json)),
            Some(_) => return api::answer(call).await,
            None => {}
        }
        let reply = buffered(api::answer(call).await?).await;
        match &reply {
            Reply::Json(json) => self.memory.note(&key, json.clone()),
            Reply::Bytes(bytes) => self.memory.note(&key, json!(bytes)),
            _ => false,
        };
        Ok(reply)
    }
}

/// A success that has the right shape, as far as that can be had without doing the work.
async fn pretend(mut call: Call) -> Result<Reply> {
    let data = match call.op {
        Op::Pause => {
            return Ok(Reply::Json(
                json!({"success": true, "sandboxId": call.sandbox_id, "status": "paused"}),
            ));
        }
        Op::StopJob | Op::TagSnapshot => {
            call.op = if call.op == Op::StopJob {
                Op::GetJob
            } else {
                Op::GetSnapshot
            };
            return api::answer(&call).await;
        }
        Op::SetEnv => json!({"env": {}}),
        Op::Exec => json!({"executionId": "exe_0", "status": "completed"}),
        Op::CreateJob => {
            json!({"jobId": "job_0", "sandboxId": call.sandbox_id, "command": call.json["command"], "status": "running"})
        }
        Op::CreateCheckpoint => {
            json!({"id": "ckpt_0", "name": call.json["name"], "createdAt": "2026-01-01T00:00:00Z", "parent": ""})
        }
        Op::CreateSnapshot => {
            json!({"snapshotId": "snp_0", "name": call.json["name"], "tag": call.json["tag"], "sizeBytes": 1, "fileCount": 1, "createdAt": "2026-01-01T00:00:00Z"})
        }
        _ => return Ok(Reply::done()),
    };
    Ok(Reply::data(data))
}

type Change<'a> = &'a (dyn Fn(Value) -> Option<Value> + Sync);

async fn edited(call: &Call, field: &[String], change: Change<'_>) -> Result<Reply> {
    let mut reply = api::answer(call).await?;
    if let Reply::Json(json) = &mut reply {
        edit(json, field, change);
        json.get_mut("data")
            .into_iter()
            .for_each(|data| edit(data, field, change));
    }
    Ok(reply)
}

fn edit(value: &mut Value, field: &[String], change: Change) {
    match (value, field) {
        (Value::Array(items), _) => items.iter_mut().for_each(|it| edit(it, field, change)),
        (Value::Object(fields), [key]) => {
            if let Some(new) = fields.remove(key).and_then(change) {
                fields.insert(key.clone(), new);
            }
        }
        (Value::Object(fields), [key, rest @ ..]) => fields
            .get_mut(key)
            .into_iter()
            .for_each(|it| edit(it, rest, change)),
        _ => {}
    }
}

/// Another value of the same type.
fn altered(value: Value) -> Value {
    match value {
        Value::Bool(it) => json!(!it),
        Value::Number(it) => json!(it.as_i64().unwrap_or_default() + 100_000),
        Value::String(it) if it.parse::<jiff::Timestamp>().is_ok() => json!("2001-01-01T00:00:00Z"),
        Value::String(it) => json!(it + "0"),
        Value::Array(items) => items.into_iter().skip(1).collect(),
        Value::Object(_) => json!({}),
        Value::Null => Value::Null,
    }
}
