//! What a call came back with, in the same shape from either driver.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::Entry;

#[derive(Clone, Debug)]
pub struct Reply {
    pub ending: Ending,
    /// The document on stdout. For `exec` and `run` it is there whatever the command's exit code.
    pub json: Option<Value>,
    /// Why the call failed. A reply with neither this nor `json` said nothing usable at all.
    pub error: Option<ReplyError>,
    /// Set when the failure is the environment's, and so says nothing about the service.
    pub trouble: Option<Trouble>,
    pub stdout: String,
    pub stderr: String,
    /// What was downloaded. A plain `fs cp out` gives one file.
    pub entries: Vec<Entry>,
    pub duration: Duration,
}

impl Reply {
    /// A call that ended without printing anything.
    pub fn silent(ending: Ending) -> Self {
        Reply {
            ending,
            json: None,
            error: None,
            trouble: None,
            stdout: String::new(),
            stderr: String::new(),
            entries: Vec::new(),
            duration: Duration::ZERO,
        }
    }

    pub fn exit_code(&self) -> Option<i32> {
        match self.ending {
            Ending::Exited(code) => Some(code),
            _ => None,
        }
    }

    /// The string at a JSON pointer, such as `/task/id`.
    pub fn text(&self, pointer: &str) -> Option<&str> {
        self.json.as_ref()?.pointer(pointer)?.as_str()
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ending {
    Exited(i32),
    /// The CLI died of a signal that the driver did not send.
    Signalled(i32),
    /// The driver cut the call off at its deadline.
    Deadline,
    /// The driver cut the call off because its output or download passed the limit.
    TooLarge,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct ReplyError {
    pub message: String,
    /// Whether it came as a JSON error rather than as text.
    pub structured: bool,
    pub code: Option<String>,
    pub tag: Option<String>,
    /// The HTTP status that the service answered with.
    pub status: Option<u16>,
    pub session_id: Option<String>,
}

/// A failure that is never filed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Trouble {
    /// No login, or one that the service refuses (401, or 403 for the org).
    Login,
    Unreachable,
    /// 429.
    RateLimit,
    /// 402.
    Quota,
    UnknownRegion,
    /// The CLI does not know a command or option of the table, in a call that was not spoilt,
    /// or the service refuses a CLI this old.
    Unsupported,
    /// This machine failed: the CLI would not start or was killed, or files could not be staged.
    Machine,
}
