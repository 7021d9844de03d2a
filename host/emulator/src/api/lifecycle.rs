//! Pausing, resuming and deleting a sandbox, and setting its variables.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::json;

use super::is_plain;
use crate::behaviour::{Behaviour, Behaviours};
use crate::call::{Call, Reply, without_nulls};
use crate::error::{ApiError, Result};
use crate::limits::{ARGUMENT_BYTES, ENV_BYTES};
use crate::sandbox::{Sandbox, State, Status};

pub async fn pause(call: &Call) -> Result<Reply> {
    let sandbox = call.sandbox()?;
    let terminates_at = sandbox
        .act(|state| {
            match state.status() {
                Status::Running => return Err(sandbox.busy()),
                Status::Idle => sandbox.pause(state),
                _ => repeat(&sandbox, "paused")?,
            }
            Ok(sandbox.terminates_at(state))
        })
        .await?;
    Ok(Reply::Json(without_nulls(json!({
        "success": true,
        "sandboxId": sandbox.id,
        "status": sandbox.asleep_status(),
        "terminatesAt": terminates_at,
    }))))
}

pub async fn resume(call: &Call) -> Result<Reply> {
    let sandbox = call.sandbox()?;
    let resume = |state: &mut State| {
        if !state.status().is_asleep() {
            return repeat(&sandbox, "running");
        }
        state.resume();
        Ok(())
    };
    sandbox.act(resume).await?;
    Ok(Reply::done())
}

/// Answers a request for the status that the sandbox already has.
fn repeat(sandbox: &Sandbox, already: &str) -> Result<()> {
    if sandbox.has(Behaviour::RepeatsRefused) {
        let message = format!("sandbox {} is already {already}", sandbox.id);
        return Err(ApiError::conflict(message));
    }
    Ok(())
}

pub async fn delete(call: &Call) -> Result<Reply> {
    let sandbox = call.sandbox()?;
    let status = sandbox.status();
    if status.has_ended()
        && (sandbox.has(Behaviour::RepeatsRefused) || sandbox.has(Behaviour::ForgetsDeleted))
    {
        return Err(sandbox.gone());
    }
    if status.is_asleep() && sandbox.has(Behaviour::PausedRefusesDelete) {
        return Err(sandbox.asleep());
    }
    sandbox.end().await;
    Ok(Reply::done())
}

/// Decides what a file or env call does to a paused sandbox. By default it is served, and the
/// sandbox stays paused.
pub fn wake_or_refuse(sandbox: &Sandbox, state: &mut State) -> Result<()> {
    if state.status().is_asleep() {
        if sandbox.has(Behaviour::PausedRefusesCalls) {
            return Err(sandbox.asleep());
        }
        if sandbox.has(Behaviour::PausedWakesOnCalls) {
            state.resume();
        }
    }
    Ok(())
}

pub async fn set_env(call: &Call) -> Result<Reply> {
    #[derive(Deserialize)]
    struct Request {
        env: BTreeMap<String, Option<String>>,
    }
    let sandbox = call.sandbox()?;
    let changes = call.body::<Request>()?.env;
    let mut env = sandbox
        .act(|state| {
            wake_or_refuse(&sandbox, state)?;
            let mut env = state.env.clone();
            for (name, value) in &changes {
                match value {
                    Some(value) => env.insert(name.clone(), value.clone()),
                    None => env.remove(name),
                };
            }
            check_env(&env, sandbox.spec.behaviours)?;
            state.env.clone_from(&env);
            Ok(env)
        })
        .await?;
    if sandbox.has(Behaviour::EnvReturnsChanges) {
        env.retain(|name, _| changes.contains_key(name));
    }
    Ok(Reply::data(json!({"env": env})))
}

/// Refuses variables that no command could be started with.
pub fn check_env(env: &BTreeMap<String, String>, behaviours: Behaviours) -> Result<()> {
    let mut total = 0;
    for (name, value) in env {
        let is_portable =
            is_plain(name, "_") && !name.starts_with(|first: char| first.is_ascii_digit());
        let bytes = name.len() + 1 + value.len();
        total += bytes;
        let problem = if name.is_empty() || name.contains(['=', '\0']) {
            "its name is empty, or holds `=` or a NUL".to_owned()
        } else if behaviours.has(Behaviour::StrictEnvNames) && !is_portable {
            "its name must be letters, digits and `_`, and not start with a digit".to_owned()
        } else if value.contains('\0') {
            "its value holds a NUL".to_owned()
        } else if bytes > ARGUMENT_BYTES || total > ENV_BYTES {
            format!("one variable may take {ARGUMENT_BYTES} bytes, and all together {ENV_BYTES}")
        } else {
            continue;
        };
        return Err(ApiError::invalid(format!(
            "invalid environment variable {name}: {problem}"
        )));
    }
    Ok(())
}
