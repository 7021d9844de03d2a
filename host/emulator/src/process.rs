//! One execution or job: what was asked, its output, and how it ended.

use jiff::Timestamp;
use tokio::sync::watch;

use super::behaviour::{Behaviour, Behaviours};
use super::limits::TRUNCATED_LINES;
use super::stream::{LineOptions, Stream};
use super::support::new_id;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Role {
    Exec,
    Job,
    /// The command of `sandbox run`. When it ends, so does its sandbox.
    Oneshot,
}

/// What a running process should be doing.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Order {
    Run,
    Freeze,
    Terminate,
    Kill,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum End {
    Exited(i32),
    TimedOut,
    /// Its job was destroyed, or its sandbox ended.
    Stopped,
    /// Killed for passing the limit that the message names.
    OverLimit(String),
    NotStarted(String),
}

/// Which output the client wants, and how.
#[derive(Clone, Copy, Default)]
pub struct Capture {
    pub ignore_stdout: bool,
    pub ignore_stderr: bool,
    pub timestamps: bool,
}

pub struct Process {
    pub id: String,
    pub role: Role,
    pub sandbox_id: String,
    pub command: Vec<String>,
    pub started_at: Timestamp,
    pub behaviours: Behaviours,
    pub capture: Capture,
    pub stdout: Stream,
    /// The same stream as `stdout` where they are combined.
    pub stderr: Stream,
    pub orders: watch::Sender<Order>,
    outcome: watch::Sender<Option<(End, Timestamp)>>,
}

impl Process {
    pub fn new(
        role: Role,
        sandbox_id: &str,
        command: Vec<String>,
        capture: Capture,
        behaviours: Behaviours,
    ) -> Self {
        // Only an execution's reply has a field to say that output was cut, so only that is cut.
        let truncates = role == Role::Exec && behaviours.has(Behaviour::TruncatesOutput);
        let options = LineOptions {
            timestamps: capture.timestamps,
            max_lines: truncates.then_some(TRUNCATED_LINES),
        };
        let stdout = Stream::new(options);
        Self {
            id: new_id(if role == Role::Job { "job" } else { "exe" }, 32),
            role,
            sandbox_id: sandbox_id.to_owned(),
            command,
            started_at: Timestamp::now(),
            behaviours,
            capture,
            stderr: if behaviours.has(Behaviour::CombinedStreams) {
                stdout.clone()
            } else {
                Stream::new(options)
            },
            stdout,
            orders: watch::Sender::new(Order::Run),
            outcome: watch::Sender::new(None),
        }
    }

    /// How and when it ended.
    pub fn outcome(&self) -> Option<(End, Timestamp)> {
        self.outcome.borrow().clone()
    }

    pub fn is_running(&self) -> bool {
        self.outcome.borrow().is_none()
    }

    pub async fn ended(&self) {
        // This fails only if the sender is dropped, and `self` holds it.
        let _ = self.outcome.subscribe().wait_for(Option::is_some).await;
    }

    /// Sets how it ended, unless that is already set. The streams close only afterwards, so that a
    /// client that has read all the output finds the exit code.
    pub fn finish(&self, end: End) {
        self.outcome.send_modify(|outcome| {
            outcome.get_or_insert((end, Timestamp::now()));
        });
        self.stdout.close();
        self.stderr.close();
    }

    /// Gives an order. Once the process is told to terminate or be killed, only `Kill` counts.
    pub fn order(&self, order: Order) {
        self.orders.send_modify(|current| {
            if order == Order::Kill || matches!(current, Order::Run | Order::Freeze) {
                *current = order;
            }
        });
    }

    /// The exit code as the service reports it.
    pub fn exit_code(&self) -> Option<i32> {
        match self.outcome()?.0 {
            End::Exited(code) => Some(code),
            End::OverLimit(_) => Some(128 + 9),
            End::TimedOut if self.behaviours.has(Behaviour::TimeoutExitCode) => Some(124),
            End::TimedOut | End::Stopped | End::NotStarted(_) => None,
        }
    }

    pub fn output_bytes(&self) -> usize {
        self.stdout.size() + self.stderr.size()
    }

    pub fn discard_output(&self) {
        self.stdout.discard();
        self.stderr.discard();
    }
}
