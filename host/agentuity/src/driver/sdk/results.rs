//! What the SDK returned or threw, in the form in which the CLI would print it.

use base64::Engine;
use base64::engine::general_purpose::STANDARD as BASE64;
use serde_json::{Value, json};

use super::process::{Answer, Thrown};
use crate::command::{Call, Op, local};
use crate::driver::api::error::CliError;
use crate::driver::api::json::{compact, items, pick, text};
use crate::driver::api::{Output, Success};

pub(super) fn of(call: &Call, mut answer: Answer) -> Result<Success, CliError> {
    if let Some(thrown) = answer.error {
        return Err(error(thrown));
    }
    let sink = |name: &str| {
        answer
            .sinks
            .get(name)
            .and_then(|it| BASE64.decode(it).ok())
            .unwrap_or_default()
    };
    let (sandbox, path, mut value) = (call.get("sandbox"), call.get("path"), answer.value.take());
    let json = match call.op {
        Op::Exec => {
            // The SDK pipes a combined stream to both.
            let is_combined = value["stdoutStreamUrl"] == value["stderrStreamUrl"];
            let output = Output {
                stdout: sink("stdout"),
                stderr: if is_combined {
                    Vec::new()
                } else {
                    sink("stderr")
                },
            };
            let mut result = pick(&value, "executionId status exitCode durationMs");
            output.put_into(&mut result, &value);
            return Ok(Success::of_exec(result));
        }
        Op::Run => {
            let mut result = pick(&value, "sandboxId exitCode durationMs");
            result["output"] = format!(
                "{}{}",
                text(&value["stdout"]),
                String::from_utf8_lossy(&sink("stderr"))
            )
            .into();
            return Ok(Success::exiting_with(
                value["exitCode"].as_i64().unwrap_or_default(),
                result,
            ));
        }
        Op::FsCpOut => {
            let file = call.downloaded_file(sink("file"));
            let result = transfer(
                &call.remote(),
                local::DOWNLOADED_FILE,
                file.content.len(),
                json!(1),
            );
            return Ok(Success {
                entries: vec![file],
                ..result.into()
            });
        }
        Op::FsCpIn => transfer(
            local::FILE,
            &call.remote(),
            call.entries.iter().map(|it| it.content.len()).sum(),
            value,
        ),
        Op::Create => json!({ "sandboxId": value["id"], "status": value["status"] }),
        Op::List => {
            let listed = |it: &Value| {
                json!({
                    "id": it["sandboxId"], "name": it["name"], "description": it["description"], "status": it["status"],
                    "createdAt": it["createdAt"], "region": it["region"], "orgId": it["org"]["id"],
                })
            };
            json!({ "sandboxes": Value::from_iter(items(&value["sandboxes"]).iter().map(listed)), "total": value["total"] })
        }
        Op::Delete
        | Op::Pause
        | Op::Resume
        | Op::CheckpointRestore
        | Op::CheckpointDelete
        | Op::SnapshotDelete => compact(json!({
            "success": true, "sandboxId": sandbox, "checkpointId": call.get("checkpoint"),
            "snapshotId": call.get("snapshot"), "terminatesAt": value["terminatesAt"],
        })),
        Op::Env => json!({ "success": true, "env": value }),
        Op::FsLs => json!({ "total": items(&value).len(), "files": value }),
        Op::FsMkdir | Op::FsRm | Op::FsRmdir => {
            compact(json!({ "success": true, "path": path, "found": value["found"] }))
        }
        Op::CheckpointCreate => {
            (value["success"], value["checkpointId"]) = (true.into(), value["id"].take());
            compact(value)
        }
        Op::CheckpointList => json!({ "total": items(&value).len(), "checkpoints": value }),
        // The CLI prints these as the SDK gives them.
        _ => value,
    };
    Ok(json.into())
}

fn transfer(source: &str, destination: &str, bytes: usize, files: Value) -> Value {
    json!({ "source": source, "destination": destination, "bytesTransferred": bytes, "filesTransferred": files })
}

fn error(
    Thrown {
        tag,
        message,
        status,
        session_id,
    }: Thrown,
) -> CliError {
    CliError::coded("API_ERROR", message).with(|error| {
        (error.tag, error.status, error.session_id) = (Some(tag.into()), status, session_id);
    })
}
