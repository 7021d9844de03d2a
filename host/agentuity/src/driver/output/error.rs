//! The forms in which the CLI prints an error on stderr.
//!
//! Messages quote paths and values that a plugin chose, and text from the service. So each fact
//! is taken only from a place that the CLI itself fills: the start of a message, or the end of
//! the output.

use serde_json::Value;

use crate::command::{Call, ReplyError};

/// The CLI drops the status of these two answers to `exec`, and prints its own words instead.
pub(in crate::driver) const NOT_FOUND_MESSAGE: &str = "Sandbox not found. If you just created this sandbox, it may still be initializing. The server should handle this automatically — if this persists, the sandbox may have been destroyed.";
pub(in crate::driver) const BUSY_MESSAGE: &str = "Sandbox is currently busy executing another command. Please wait for the current execution to complete before submitting a new one.";

/// A message goes into records and titles. The whole text stays in the reply's stderr.
const MAX_MESSAGE_CHARS: usize = 4000;
const MAX_SESSION_ID_BYTES: usize = 128;

const MARKS: [&str; 4] = ["[ERROR] error: ", "[ERROR] ", "✗ ", "error: "];
pub(super) const STREAM_FAILURE: &str = "Failed to fetch stream: ";
/// These requests are sent once, to other hosts than the API. Each message goes on with the status.
pub(in crate::driver) const UPLOAD_FAILURE: &str = "Upload failed: ";
pub(super) const UNREPEATED: [&str; 5] = [
    STREAM_FAILURE,
    UPLOAD_FAILURE,
    "Failed to create stdin stream: ",
    "Failed to write to stdin stream: ",
    "Failed to validate apt dependencies: HTTP ",
];

/// If the process `failed`, any text is an error. Otherwise only text marked as one is.
pub(super) fn parse(call: &Call, stderr: &str, failed: bool) -> Option<ReplyError> {
    let stderr = stderr.trim();
    let marked = from_first_mark(stderr);
    let mut error = match marked {
        // The only text that the CLI follows with a JSON error.
        Some(text) if text.starts_with(STREAM_FAILURE) => {
            from_json(text).unwrap_or_else(|| from_text(text))
        }
        Some(text) => from_text(text),
        None => from_json(stderr)
            .or_else(|| (failed && !stderr.is_empty()).then(|| from_text(stderr)))?,
    };
    error.status = error.status.or_else(|| implied_status(call, &error));
    error.message = bounded(&error.message);
    Some(error)
}

pub(super) fn bounded(message: &str) -> String {
    message.chars().take(MAX_MESSAGE_CHARS).collect()
}

fn from_first_mark(text: &str) -> Option<&str> {
    let later_lines = text
        .match_indices('\n')
        .map(|(index, _)| &text[index + 1..]);
    let mut lines = [text].into_iter().chain(later_lines);
    lines.find_map(|rest| MARKS.iter().find_map(|mark| rest.strip_prefix(mark)))
}

/// The JSON error is the last thing printed, and only its first line starts with a brace.
fn from_json(text: &str) -> Option<ReplyError> {
    let start = text.rfind("\n{").unwrap_or(0);
    let document: Value = serde_json::from_str(&text[start..]).ok()?;
    let error = &document["error"];
    let text = |value: &Value| value.as_str().map(String::from);
    Some(ReplyError {
        message: text(&error["message"])?,
        structured: true,
        code: text(&error["code"]),
        tag: text(&error["details"]["tag"]),
        ..from_details(&error["details"])
    })
}

fn from_details(details: &Value) -> ReplyError {
    let status = details["status"]
        .as_u64()
        .or(details["statusCode"].as_u64());
    let is_id = |id: &&str| {
        (1..=MAX_SESSION_ID_BYTES).contains(&id.len())
            && id
                .bytes()
                .all(|byte| byte.is_ascii_alphanumeric() || b"_-".contains(&byte))
    };
    ReplyError {
        status: status.and_then(|status| status.try_into().ok()),
        session_id: details["sessionId"]
            .as_str()
            .filter(is_id)
            .map(String::from),
        ..ReplyError::default()
    }
}

/// An exception is printed as `Tag: message`, a stack trace, and a last line of context.
fn from_text(text: &str) -> ReplyError {
    let is_tag = |word: &str| {
        word.bytes().all(|byte| byte.is_ascii_alphanumeric())
            && ["Error", "Exception", "ErrorResponse"]
                .iter()
                .any(|end| word.ends_with(end))
    };
    let Some((tag, rest)) = text.split_once(": ").filter(|(word, _)| is_tag(word)) else {
        return ReplyError {
            message: text.to_owned(),
            ..from_crash_dump(text)
        };
    };
    let (message, trace) = rest
        .rsplit_once("\n\n  stack trace:\n")
        .unwrap_or((rest, ""));
    let context = trace
        .rsplit_once("\n  context:\n")
        .map_or("", |(_, context)| context);
    let details = serde_json::from_str(&format!("{{{context}}}")).unwrap_or(Value::Null);
    let mut error = from_details(&details);
    error.session_id = error.session_id.or(from_crash_dump(rest).session_id);
    ReplyError {
        message: message.to_owned(),
        tag: Some(tag.to_owned()),
        ..error
    }
}

/// Bun prints the fields of an uncaught error one to a line, as `sessionId: "sess_…",`.
fn from_crash_dump(text: &str) -> ReplyError {
    let session_id = text.lines().rev().find_map(|line| {
        let value = line
            .trim()
            .strip_prefix("sessionId: ")?
            .trim_matches(['"', '\'', ',']);
        value.starts_with("sess_").then_some(value)
    });
    from_details(&serde_json::json!({ "sessionId": session_id }))
}

/// The status behind an error that the CLI prints without one.
fn implied_status(call: &Call, error: &ReplyError) -> Option<u16> {
    let message = error.message.as_str();
    let leading_status = |prefix: &str| {
        message
            .strip_prefix(prefix)?
            .split(' ')
            .next()?
            .parse()
            .ok()
    };
    match (error.tag.as_deref(), error.code.as_deref()) {
        (Some("PaymentRequiredError"), _) | (_, Some("PAYMENT_REQUIRED")) => Some(402),
        (Some("SandboxNotFoundError"), _) if message == NOT_FOUND_MESSAGE => Some(404),
        (Some("SandboxBusyError"), _) if message == BUSY_MESSAGE => Some(409),
        (Some("SandboxResponseError"), _) => {
            let path = call.get("path").unwrap_or_default();
            leading_status(&format!("Failed to read file \"{path}\": "))
                .or_else(|| leading_status("Failed to download archive: "))
                .or_else(|| leading_status("Failed to upload archive: "))
        }
        (None, None) if message.starts_with("Task not found: ") => Some(404),
        (None | Some("Error" | "AptValidationAPIError"), _) => {
            UNREPEATED.into_iter().find_map(leading_status)
        }
        _ => None,
    }
}
