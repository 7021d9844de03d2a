//! Checkpoints: saved homes that belong to one sandbox.

use std::sync::Arc;

use jiff::Timestamp;
use serde::Deserialize;
use serde_json::{Value, json};

use super::is_plain;
use crate::behaviour::{Behaviour, Behaviours};
use crate::call::{Call, Reply};
use crate::error::{ApiError, Result};
use crate::limits::CHECKPOINTS;
use crate::sandbox::{Checkpoint, Event, Sandbox, State, Status};
use crate::support::{new_id, stamp};

pub async fn create(call: &Call) -> Result<Reply> {
    #[derive(Deserialize)]
    struct Request {
        name: String,
    }
    let sandbox = call.sandbox()?;
    let name = call.body::<Request>()?.name;
    if name.is_empty() || (sandbox.has(Behaviour::StrictCheckpointNames) && !is_plain(&name, "._-"))
    {
        return Err(ApiError::invalid(format!(
            "invalid checkpoint name {name:?}: use letters, digits, `.`, `_` and `-`"
        )));
    }
    let check_can_add = |state: &State| {
        if state.checkpoints.iter().any(|it| it.name == name) {
            return Err(ApiError::conflict(format!(
                "a checkpoint named {name} already exists"
            )));
        }
        if state.checkpoints.len() >= CHECKPOINTS {
            return Err(ApiError::invalid(format!(
                "cannot create checkpoint {name}: the sandbox already has {CHECKPOINTS}"
            )));
        }
        Ok(())
    };
    awake(&sandbox, |state| check_can_add(state)).await?;
    let image = sandbox.disk.run(|disk| disk.save()).await;
    let image = image.map_err(|error| ApiError::file("create checkpoint", &name, &error))?;
    awake(&sandbox, |state| {
        // Another request may have taken the name while the files were being saved.
        check_can_add(state)?;
        let checkpoint = Checkpoint {
            id: new_id("ckpt", 24),
            name: name.clone(),
            parent: std::mem::replace(&mut state.head, name.clone()),
            created_at: Timestamp::now(),
            env: state.env.clone(),
            image: Arc::new(image),
        };
        let reply = Reply::data(view(&checkpoint));
        state.checkpoints.push(checkpoint);
        state.record(Event::Checkpoint);
        Ok(reply)
    })
    .await
}

pub async fn list(call: &Call) -> Result<Reply> {
    let sandbox = call.sandbox()?;
    let views = |state: &mut State| Ok(state.checkpoints.iter().map(view).collect());
    let checkpoints: Value = awake(&sandbox, views).await?;
    Ok(Reply::data(json!({"checkpoints": checkpoints})))
}

pub async fn restore(call: &Call) -> Result<Reply> {
    let sandbox = call.sandbox()?;
    let checkpoint = awake(&sandbox, |state| match state.status() {
        Status::Running => Err(sandbox.busy()),
        _ => Ok(state.checkpoints[position(state, &call.item)?].clone()),
    })
    .await?;
    let (name, image, created_at) = (checkpoint.name, checkpoint.image, checkpoint.created_at);
    let restored = sandbox.disk.run(move |disk| disk.restore(&image)).await;
    restored.map_err(|error| ApiError::file("restore checkpoint", &name, &error))?;
    sandbox.update(|state| {
        if sandbox.has(Behaviour::RestoreResetsEnv) {
            state.env = checkpoint.env;
        }
        if sandbox.has(Behaviour::RestoreDropsLater) {
            state.checkpoints.retain(|it| it.created_at <= created_at);
        }
        state.head = name;
        state.record(Event::Restore);
    });
    Ok(Reply::done())
}

pub async fn delete(call: &Call) -> Result<Reply> {
    let sandbox = call.sandbox()?;
    awake(&sandbox, |state| {
        let removed = state.checkpoints.remove(position(state, &call.item)?);
        // What pointed to the removed checkpoint now points to its parent.
        let parents = state.checkpoints.iter_mut().map(|it| &mut it.parent);
        for name in parents.chain([&mut state.head]) {
            if *name == removed.name {
                name.clone_from(&removed.parent);
            }
        }
        Ok(deleted(sandbox.spec.behaviours))
    })
    .await
}

/// The reply to deleting a checkpoint or snapshot.
pub fn deleted(behaviours: Behaviours) -> Reply {
    if behaviours.has(Behaviour::Delete204) {
        Reply::NoContent
    } else {
        Reply::done()
    }
}

/// Changes the state of a sandbox, or refuses if it is paused.
async fn awake<T>(sandbox: &Sandbox, change: impl FnOnce(&mut State) -> Result<T>) -> Result<T> {
    let unless_paused = |state: &mut State| match state.status() {
        status if status.is_asleep() => Err(sandbox.asleep()),
        _ => change(state),
    };
    sandbox.act(unless_paused).await
}

fn position(state: &State, id_or_name: &str) -> Result<usize> {
    let mut all = state.checkpoints.iter();
    let found = all.position(|it| it.is_called(id_or_name));
    found.ok_or_else(|| ApiError::not_found("checkpoint", id_or_name))
}

fn view(checkpoint: &Checkpoint) -> Value {
    json!({"id": checkpoint.id, "name": checkpoint.name, "createdAt": stamp(checkpoint.created_at), "parent": checkpoint.parent})
}
