//! What a new sandbox is to be. The API and the SDK take it in the same shape.

use serde_json::{Value, json};

use super::error::CliError;
use super::json::{compact, compact_or_null};
use crate::command::{Call, Entry, Op};

/// For `create` and `run`. `file` gives the form of one of the files that it starts with.
pub(in crate::driver) fn of(call: &Call, file: fn(&Entry) -> Value) -> Result<Value, CliError> {
    let given = |name| call.get(name).filter(|value| !value.is_empty());
    let parse = |text| serde_json::from_str(text).ok().filter(Value::is_object);
    let invalid = || {
        CliError::tagged(
            "InvalidMetadataError",
            "Metadata must be a valid JSON object",
        )
    };
    let metadata: Option<Value> = given("metadata")
        .map(|text| parse(text).ok_or_else(invalid))
        .transpose()?;
    let port = given("port").and_then(|it| it.parse::<u16>().ok());
    let mut settings = json!({
        "runtime": given("runtime"),
        "name": given("name"),
        "description": given("description"),
        "snapshot": given("snapshot"),
        "resources": compact_or_null(["memory", "cpu", "disk"].into_iter().map(|name| (name, given(name))).collect()),
        "env": compact_or_null(call.assignments("env").into()),
        "network": (call.has("network") || port.is_some()).then(|| compact(json!({ "enabled": true, "port": port }))),
        "timeout": compact_or_null(json!({
            "idle": given("idle-timeout"), "paused": given("paused-timeout"), "execution": given("timeout"),
        })),
        "dependencies": call.get("dependency").map(|_| Vec::from_iter(call.all("dependency"))),
        "metadata": metadata,
    });
    if call.op == Op::Run {
        let argv = Vec::from_iter(call.all("argv"));
        settings["command"] =
            compact(json!({ "exec": argv, "mode": "oneshot", "files": files(call, file) }));
    } else {
        settings["files"] = files(call, file).into();
    }
    Ok(compact(settings))
}

pub(in crate::driver) fn files(call: &Call, file: fn(&Entry) -> Value) -> Option<Vec<Value>> {
    (!call.entries.is_empty()).then(|| call.entries.iter().map(file).collect())
}
