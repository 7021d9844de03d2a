//! What a call came back with, in the same shape from either driver.

use std::fmt;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{Entry, Kind, Op};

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
    /// The answers after which a request of this call was sent again.
    pub retries: Vec<Retry>,
    /// The whole command was started again, after a try that may have changed something.
    pub was_started_again: bool,
    /// Whether the CLI stopped reading output that was still to come. `json` has all of it.
    pub was_cut_short: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Retry {
    pub status: u16,
    /// Whether the request changes something.
    pub is_write: bool,
}

impl Retry {
    /// A gateway gives these while the service behind it restarts, or when it loses the reply.
    pub fn is_gateway_error(self) -> bool {
        matches!(self.status, 502 | 503)
    }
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
            retries: Vec::new(),
            was_started_again: false,
            was_cut_short: false,
        }
    }

    pub fn exit_code(&self) -> Option<i32> {
        match self.ending {
            Ending::Exited(code) => Some(code),
            _ => None,
        }
    }

    /// Whether the call gave a document and no error.
    pub fn is_success(&self) -> bool {
        self.json.is_some() && self.error.is_none()
    }

    pub fn met_gateway_error(&self) -> bool {
        self.retries.iter().any(|it| it.is_gateway_error())
    }

    /// Whether a request that was sent again may have been carried out the first time too.
    pub fn may_have_acted_twice(&self) -> bool {
        self.was_started_again
            || self
                .retries
                .iter()
                .any(|it| it.is_write && it.is_gateway_error())
    }

    pub fn met_rate_limit(&self) -> bool {
        self.trouble == Some(Trouble::RateLimit) || self.retries.iter().any(|it| it.status == 429)
    }

    pub fn says_not_found(&self) -> bool {
        self.trouble.is_none() && self.error.as_ref().is_some_and(ReplyError::says_not_found)
    }

    /// The HTTP status of the error, if there is one.
    pub fn http_status(&self) -> Option<u16> {
        self.error.as_ref()?.status
    }

    pub fn session_id(&self) -> Option<&str> {
        self.error.as_ref()?.session_id.as_deref()
    }

    /// The status of the sandbox, execution or job that the reply is about.
    pub fn status(&self) -> Option<&str> {
        self.text("/status")
    }

    /// What the command printed inside the sandbox.
    pub fn output(&self) -> &str {
        self.text("/output").unwrap_or_default()
    }

    /// The id of what a call of `op` made, with its kind.
    pub fn made(&self, op: Op) -> Option<(Kind, &str)> {
        let kind = op.spec().makes?;
        // A build that is `unchanged` names a snapshot that was there before.
        let json = self.json.as_ref().filter(|it| it["unchanged"] != true)?;
        Some((
            kind,
            json[kind.id_field()?]
                .as_str()
                .filter(|id| !id.is_empty())?,
        ))
    }

    /// The ids in a listing of what one sandbox holds, each with the sandbox that the service
    /// names for it.
    pub fn listed(&self, op: Op) -> impl Iterator<Item = (Kind, &str, Option<&str>)> {
        let list = op.spec().lists.zip(self.json.as_ref());
        list.into_iter().flat_map(|((kind, key), json)| {
            let items = json[key].as_array().into_iter().flatten();
            items.filter_map(move |item| {
                Some((
                    kind,
                    item[kind.id_field()?].as_str()?,
                    item["sandboxId"].as_str(),
                ))
            })
        })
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

impl ReplyError {
    /// The service's own words. For a transfer, the CLI prints the reply's JSON body inside its own text.
    pub fn reason(&self) -> String {
        let body = |start: usize| serde_json::from_str::<Value>(&self.message[start..]).ok();
        let body = self.message.rfind("{\"").and_then(body);
        let inner = body.as_ref().and_then(|it| it["message"].as_str());
        inner.unwrap_or(&self.message).to_owned()
    }

    pub fn says_not_found(&self) -> bool {
        match self.status {
            Some(status) => matches!(status, 404 | 410),
            None => self.message.to_ascii_lowercase().contains("not found"),
        }
    }
}

impl fmt::Display for ReplyError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.status {
            Some(status) => write!(f, "HTTP {status}: {}", self.message),
            None => f.write_str(&self.message),
        }
    }
}

/// A failure of the login, the network or this machine, which is no bug of the service.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Trouble {
    /// No login, or one that the service refuses (401, or 403 for the key or the org).
    Login,
    Unreachable,
    /// The connection broke during the reply, or a gateway dropped a request that the CLI does not
    /// repeat. The call may or may not have been carried out.
    CutOff,
    /// The process of the SDK died. The call may or may not have been carried out.
    SdkCrashed,
    /// 429.
    RateLimit,
    /// 402.
    Quota,
    UnknownRegion,
    /// The CLI does not know a command or option of the table, in a call that was meant to be valid,
    /// or the service refuses a CLI this old.
    Unsupported,
    /// This machine failed: the CLI would not start or was killed, or files could not be staged.
    Machine,
    /// The job's deadline came.
    OutOfTime,
}
