//! What passes between a running action and the rest of the host.

use std::sync::Arc;
use std::time::Duration;

pub use agentuity::command::Entry;
use async_trait::async_trait;
use serde::{Deserialize, Serialize};
use strum::{Display, EnumIter, EnumString};

/// The `context` argument of `run-action`. The WIT file describes each field.
#[derive(Clone, Debug, Serialize)]
pub struct Context {
    pub sandbox_id: String,
    pub sandbox_name: String,
    pub region: String,
    pub runtime: String,
    pub runtimes: Vec<String>,
    pub folder: String,
    pub prefix: String,
    pub driver: String,
    pub cli_version: Option<String>,
    pub cli_quirks: Vec<String>,
    pub local: bool,
    pub fetch_url: Option<String>,
}

/// A command as a plugin asked for it, before policy has seen it.
#[derive(Clone, Debug, Default)]
pub struct Request {
    pub command: String,
    pub values: Vec<(String, String)>,
    pub entries: Vec<Entry>,
    pub expect_failure: bool,
    pub invalid: Option<String>,
    /// Whether it only sets up or observes.
    pub is_incidental: bool,
    /// Whether it changes nothing, although it runs a command.
    pub only_observes: bool,
}

/// A reply as a plugin reads it. The WIT file describes each field.
#[derive(Clone, Debug)]
pub struct Answer {
    pub exit_code: Option<i32>,
    pub json: Option<String>,
    pub error: Option<String>,
    pub stdout: String,
    pub stderr: String,
    pub entries: Vec<Entry>,
    pub created_name: Option<String>,
    pub duration: Duration,
}

/// The only way in which a running action reaches the service.
#[async_trait]
pub trait CallHandler: Send + Sync {
    /// Vets, runs, records and judges a command. An `Err` ends the step with that verdict.
    /// Dropping the future is safe at any point.
    async fn call(self: Arc<Self>, request: Request) -> Result<Answer, Verdict>;
}

/// How a step ended.
#[derive(Clone, Debug, PartialEq)]
pub enum Verdict {
    Pass,
    Fail(Failure),
    Skip(String),
    /// The plugin trapped, passed a limit or was denied. Never filed.
    PluginError(String),
    /// The step could not be judged: a lost login, a rate limit, a vanished sandbox. Never filed.
    EnvironmentError(String),
}

/// A broken assertion or host rule.
#[derive(Clone, Debug, PartialEq)]
pub struct Failure {
    pub label: String,
    pub kind: FailureKind,
    pub expected: String,
    pub actual: String,
}

#[derive(
    Clone, Copy, Debug, PartialEq, Eq, Display, EnumIter, EnumString, Serialize, Deserialize,
)]
#[strum(serialize_all = "kebab-case")]
#[serde(rename_all = "kebab-case")]
pub enum FailureKind {
    Crash,
    CorruptData,
    InconsistentState,
    WrongExitCode,
    MalformedReply,
    SilentFailure,
    Unresponsive,
    UnexplainedTimeout,
    VagueError,
}

/// Correct behaviour that could be better.
#[derive(Clone, Debug, PartialEq)]
pub struct Suggestion {
    pub label: String,
    pub current: String,
    pub better: String,
}

/// All that a plugin produced in one step.
#[derive(Debug)]
pub struct Outcome {
    pub verdict: Verdict,
    /// How many assertions were made, whether or not they held.
    pub assertions: u32,
    pub suggestions: Vec<Suggestion>,
    pub notes: Vec<String>,
    /// What the plugin printed.
    pub log: String,
    pub source: crate::draw::Source,
}

impl Outcome {
    /// Of an action that was stopped from outside, and so handed nothing back.
    pub(crate) fn cut_off() -> Self {
        Outcome {
            verdict: Verdict::Skip(String::new()),
            assertions: 0,
            suggestions: Vec::new(),
            notes: Vec::new(),
            log: String::new(),
            source: crate::draw::Source::replaying(Default::default()),
        }
    }
}
