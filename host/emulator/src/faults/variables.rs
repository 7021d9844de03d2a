//! Faults in a sandbox's environment variables.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::Kind::*;
use super::helpers::*;
use super::{Detour, Fault};
use crate::call::Call;
use crate::call::Op::*;
use crate::disk::HOME;

#[rustfmt::skip]
pub const FAULTS: &[Fault] = &[
    Fault::new("env-cut-at-space", ArgEnvMangling, "A variable's value ends at its first space")
        .before(&[SetEnv, Create], |call, _| edit_env_values(call, |value| value.split(' ').next().unwrap_or(value).into())),
    Fault::new("env-cut-at-newline", ArgEnvMangling, "A variable's value ends at its first newline")
        .before(&[SetEnv, Create], |call, _| edit_env_values(call, |value| value.split('\n').next().unwrap_or(value).into())),
    Fault::new("env-dollars-expanded", ArgEnvMangling, "`$NAME` in a variable's value is expanded, to nothing for any name but HOME")
        .before(&[SetEnv, Create], |call, _| edit_env_values(call, expanded)),
    Fault::new("empty-value-deletes-variable", ArgEnvMangling, "Setting a variable to the empty string with `env` leaves it unset")
        .before(&[SetEnv], |call, _| {
            call.json.get_mut("env")?.as_object_mut()?.values_mut().filter(|it| **it == "").for_each(|it| *it = Value::Null);
            None
        }),

    Fault::new("env-lost-on-resume", LostStateAfterResume, "Variables are gone after a pause and resume")
        .data(&[Pause], |call, _| change(call, |state| state.env.clear())),
    Fault::new("create-env-reapplied-on-resume", LostStateAfterResume, "Variables given at creation, and since changed or deleted, have their first values again after a pause and resume")
        .after(&[Create], |call, reply, memory| {
            memory.note(data_of(reply)?["sandboxId"].as_str()?, call.json.get("env")?.clone());
            None
        })
        .after(&[Pause], |call, reply, memory| {
            when(reply.is_ok())?;
            let first: BTreeMap<String, String> = serde_json::from_value(memory.recall(&call.sandbox_id)?).ok()?;
            change(call, |state| state.env.extend(first));
            None
        }),

    Fault::new("create-env-ignored", OptionIgnored, "Variables given at creation are not set")
        .before(&[Create], |call, _| pass(take(&mut call.json, "env"))),
    Fault::new("env-delete-ignored", OptionIgnored, "Deleting a variable leaves it set")
        .before(&[SetEnv], |call, _| {
            call.json.get_mut("env")?.as_object_mut()?.retain(|_, value| !value.is_null());
            None
        }),

    Fault::new("deleting-unset-variable-500", FailureOnValidInput, "Deleting a variable that is not set answers 500")
        .before(&[SetEnv], |call, _| {
            let sandbox = call.sandbox().ok()?;
            let state = sandbox.state();
            let mut changes = call.json["env"].as_object()?.iter();
            crash_if(!state.status().has_ended() && changes.any(|(name, value)| value.is_null() && !state.env.contains_key(name)))
        }),
];

fn edit_env_values(call: &mut Call, edit: impl Fn(&str) -> String) -> Option<Detour> {
    for value in call.json.get_mut("env")?.as_object_mut()?.values_mut() {
        if let Some(text) = value.as_str() {
            *value = json!(edit(text));
        }
    }
    None
}

/// Expands `$NAME` as a process would whose only variable is `HOME`.
fn expanded(value: &str) -> String {
    let mut parts = value.split('$');
    let mut text = parts.next().unwrap_or_default().to_owned();
    for part in parts {
        let rest = part.trim_start_matches(|it: char| it.is_ascii_alphanumeric() || it == '_');
        text += match &part[..part.len() - rest.len()] {
            "" => "$",
            "HOME" => HOME,
            _ => "",
        };
        text += rest;
    }
    text
}
