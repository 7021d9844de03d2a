//! Failures, in the forms and with the exit codes that the CLI gives them.

use std::borrow::Cow;

use serde_json::{Value, json};

use super::json::{compact, compact_or_null, pretty};
use crate::command::{Call, Ending, Reply};
use crate::driver::archive::Unusable;
use crate::driver::output;

/// The CLI's exit code for a value that it refuses.
const VALIDATION_EXIT: i32 = 10;
const NOT_FOUND_EXIT: i32 = 12;

#[derive(Debug)]
pub(in crate::driver) enum CliError {
    Json(Box<JsonError>),
    Text { line: String, exit_code: i32 },
    Unusable(Unusable),
}

#[derive(Debug, Default)]
pub(in crate::driver) struct JsonError {
    code: &'static str,
    pub message: String,
    pub tag: Option<Cow<'static, str>>,
    pub status: Option<u16>,
    pub session_id: Option<String>,
    /// Where a reply broke its schema. The CLI does not say.
    pub issue: Option<String>,
}

impl CliError {
    pub const TOO_LARGE: CliError = CliError::Unusable(Unusable::TooLarge);

    pub fn coded(code: &'static str, message: impl Into<String>) -> Self {
        CliError::Json(Box::new(JsonError {
            code,
            message: message.into(),
            ..JsonError::default()
        }))
    }

    /// An exception of the CLI's own that it has no class for.
    pub fn internal(message: impl Into<String>) -> Self {
        CliError::coded("INTERNAL_ERROR", message)
    }

    pub fn tagged(tag: &'static str, message: impl Into<String>) -> Self {
        CliError::coded("API_ERROR", message).with(|error| error.tag = Some(tag.into()))
    }

    pub fn validation(message: String) -> Self {
        CliError::coded("VALIDATION_FAILED", message)
    }

    /// What the CLI's logger prints before it exits.
    pub fn logged(message: impl AsRef<str>) -> Self {
        CliError::Text {
            line: format!("[ERROR] {}", message.as_ref()),
            exit_code: 1,
        }
    }

    /// What the CLI's terminal layer prints before it exits.
    pub fn shown(message: impl AsRef<str>) -> Self {
        CliError::Text {
            line: format!("✗ {}", message.as_ref()),
            exit_code: 1,
        }
    }

    pub fn invalid_argument(message: &str) -> Self {
        CliError::Text {
            line: format!("✗ {message}"),
            exit_code: VALIDATION_EXIT,
        }
    }

    pub fn unknown_region(region: &str) -> Self {
        let line = format!("[ERROR] error: Invalid region '{}'", region.escape_debug());
        CliError::Text {
            line,
            exit_code: NOT_FOUND_EXIT,
        }
    }

    /// Changes a JSON error, and leaves any other failure as it is.
    pub fn with(mut self, change: impl FnOnce(&mut JsonError)) -> Self {
        if let CliError::Json(error) = &mut self {
            change(error);
        }
        self
    }

    pub fn status(&self) -> Option<u16> {
        match self {
            CliError::Json(error) => error.status,
            _ => None,
        }
    }

    pub fn into_reply(self, call: &Call) -> Reply {
        let (exit_code, stderr) = match self {
            CliError::Text { line, exit_code } => (exit_code, line + "\n"),
            CliError::Json(error) if error.code == "VALIDATION_FAILED" => {
                (VALIDATION_EXIT, pretty(&error.document()))
            }
            CliError::Json(error) => (1, pretty(&error.document())),
            CliError::Unusable(unusable) => {
                let mut reply = Reply::silent(Ending::Exited(0));
                unusable.fail(&mut reply);
                return reply;
            }
        };
        output::read(call, Ending::Exited(exit_code), "", &stderr)
    }
}

impl From<Unusable> for CliError {
    fn from(unusable: Unusable) -> Self {
        CliError::Unusable(unusable)
    }
}

impl JsonError {
    fn document(&self) -> Value {
        // This number is a field of the error, and not the exit status of the process.
        let exit_code = match self.code {
            "INTERNAL_ERROR" => 1,
            "API_ERROR" => 14,
            "PAYMENT_REQUIRED" => 19,
            _ => VALIDATION_EXIT,
        };
        let details = compact_or_null(json!({
            "tag": self.tag, "status": self.status, "sessionId": self.session_id, "issue": self.issue,
        }));
        json!({ "error": compact(json!({
            "code": self.code, "message": self.message, "exitCode": exit_code, "details": details,
        })) })
    }
}
