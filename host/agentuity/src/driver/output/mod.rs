//! Reads what the CLI printed into a reply. Pure functions of the text.

mod error;
#[cfg(test)]
mod tests;
mod trouble;

use std::sync::LazyLock;

pub(super) use error::{BUSY_MESSAGE, NOT_FOUND_MESSAGE, UPLOAD_FAILURE};
use regex::Regex;
use serde_json::Value;
pub(super) use trouble::CUT_OFF;

use crate::command::{Call, Ending, Op, Prints, Reply, ReplyError};

/// Only sequences that start with ESC: JSON never holds that character raw, but it does hold the
/// one-character forms, as part of a command's output.
static ESCAPE: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"\x1b(?:\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b\n]*(?:\x07|\x1b\\))?")
        .expect("it is valid")
});

pub(super) fn read(call: &Call, ending: Ending, stdout: &str, stderr: &str) -> Reply {
    let (stdout, stderr) = (without_escapes(stdout), without_escapes(stderr));
    let mut json = match call.has("as-text") {
        true => as_text(call, ending, &stdout, &stderr),
        false => document(call.op, &stdout),
    };
    let error = if let Some(refusal) = json.take_if(|json| json["success"] == false) {
        let message = refusal["message"].as_str().unwrap_or("\"success\": false");
        Some(ReplyError {
            message: error::bounded(message),
            structured: true,
            ..ReplyError::default()
        })
    } else {
        let failed = matches!(ending, Ending::Exited(1..) | Ending::Signalled(_));
        // Beside a document, the exit status can be that of the command inside the sandbox.
        let ran = json.is_some() && (!failed || call.op.spec().runs_command);
        error::parse(call, &stderr, failed).filter(|_| !ran)
    };
    let mut reply = Reply {
        json,
        error,
        stdout,
        stderr,
        ..Reply::silent(ending)
    };
    trouble::classify(call, &mut reply);
    reply
}

/// Stands in for the document of a call without `--json`, if it got as far as a result.
fn as_text(call: &Call, ending: Ending, stdout: &str, stderr: &str) -> Option<Value> {
    let has_run = call.op.spec().runs_command && stderr.contains("failed with exit code");
    (ending == Ending::Exited(0) || has_run).then(|| serde_json::json!({ "text": stdout }))
}

fn without_escapes(text: &str) -> String {
    if text.contains('\x1b') {
        ESCAPE.replace_all(text, "").into_owned()
    } else {
        text.to_owned()
    }
}

/// The command's result, if all of stdout is what the command is meant to print.
fn document(op: Op, stdout: &str) -> Option<Value> {
    let mut values = serde_json::Deserializer::from_str(stdout).into_iter::<Value>();
    let first = values.next()?.ok()?;
    let prints = op.spec().prints;
    let value = match prints {
        Prints::Result => values.next().is_none().then_some(first)?,
        Prints::ResultTwice | Prints::LogThenResult => {
            values.try_fold(first, |_, next| next).ok()?
        }
    };
    let is_log_line = prints == Prints::LogThenResult && value.get("stream").is_some();
    ((value.is_object() || value.is_array()) && !is_log_line).then_some(value)
}
