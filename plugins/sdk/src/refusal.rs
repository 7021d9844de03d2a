//! An error reply that the action asked for, and whether its message is clear.

use serde_json::Value;

use crate::{Failure, Fields, Judgement, Kind, advice, check};

/// Words that an HTTP reason or a catch-all message is made of. Alone, they tell nothing.
const EMPTY_WORDS: &str = include_str!("empty-words.txt");

/// The error that a command answered with. See [`Call::attempt`](crate::Call::attempt).
#[derive(Clone, PartialEq)]
pub struct Refusal {
    error: Fields,
    process_status: Option<i32>,
    stderr: String,
    created_name: Option<String>,
}

impl Refusal {
    pub(crate) fn new(
        error: Fields,
        process_status: Option<i32>,
        stderr: String,
        created_name: Option<String>,
    ) -> Self {
        Refusal {
            error,
            process_status,
            stderr,
            created_name,
        }
    }

    /// The command that was refused, such as `fs ls`.
    pub fn command(&self) -> &str {
        self.error.command()
    }

    /// The message as it was printed.
    pub fn message(&self) -> String {
        self.error.get("message")
    }

    /// The HTTP status, where the CLI tells it.
    pub fn status(&self) -> Option<u64> {
        self.error.get("status")
    }

    /// The error's type, such as `SandboxBusyError`.
    pub fn tag(&self) -> Option<String> {
        self.error.get("tag")
    }

    /// Whether it came as a JSON error rather than as text.
    pub fn is_json(&self) -> bool {
        self.error.get::<Option<bool>>("structured") == Some(true)
    }

    /// The exit status of the CLI process.
    pub fn process_status(&self) -> Option<i32> {
        self.process_status
    }

    /// All that the CLI printed on standard error.
    pub fn stderr(&self) -> &str {
        &self.stderr
    }

    /// The name that the host gave to what was to be created. The step may give it to a later create.
    pub fn created_name(&self) -> Option<&str> {
        self.created_name.as_deref()
    }

    /// Whether the service answered with a 5xx. That is never right, and the host fails the check when it ends.
    pub fn is_server_error(&self) -> bool {
        self.status().is_some_and(|status| status >= 500)
    }

    /// Whether the service said that there is no such thing.
    pub fn is_not_found(&self) -> bool {
        matches!(self.status(), Some(404 | 410))
            || self.tag().as_deref() == Some("SandboxNotFoundError")
    }

    /// Whether the service said that the sandbox is busy or in the wrong state.
    pub fn is_conflict(&self) -> bool {
        self.status() == Some(409) || self.tag().as_deref() == Some("SandboxBusyError")
    }

    /// Fails the step if the message says no more than an HTTP reason would. If it says more but
    /// does not name `culprit`, suggests that it should. An empty `culprit` asks for no name.
    pub fn must_explain(&self, culprit: &str) {
        let (command, message) = (self.command(), self.message());
        let reason = reason(&message);
        let named = !culprit.is_empty() && reason.contains(culprit);
        let label = format!("an error of `{command}` does not say what went wrong");
        let expected = "a message that says what went wrong, and with what";
        check::that(
            Failure::composed(Kind::VagueError, label).judged(
                self.is_server_error()
                    .then(|| Judgement::no_server_error().of(&self.error)),
            ),
            named || tells_something(&reason),
            expected,
            &message,
        );
        if !message.contains(culprit) {
            let label = format!("an error of `{command}` should name what is at fault");
            advice::suggest(
                &label,
                &message,
                format_args!("Name `{culprit}` in the message."),
            );
        }
    }
}

impl std::fmt::Debug for Refusal {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.error.fmt(f)
    }
}

/// The service's own message. For a download, the CLI prints the JSON body inside its own text.
fn reason(message: &str) -> String {
    let body = |(start, _)| serde_json::from_str::<Value>(&message[start..]).ok();
    let body = message
        .match_indices('{')
        .find_map(body)
        .unwrap_or_default();
    body["message"].as_str().unwrap_or(message).to_owned()
}

fn tells_something(reason: &str) -> bool {
    let mut words = reason
        .split(|c: char| !c.is_alphabetic())
        .filter(|word| !word.is_empty());
    words.any(|word| {
        !EMPTY_WORDS
            .split_whitespace()
            .any(|empty| empty.eq_ignore_ascii_case(word))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_http_reason_or_a_catch_all_tells_nothing() {
        let wrapped = r#"Failed to read file: 404 {"success":false,"message":"Not Found"}"#;
        for message in [
            "",
            "404 Not Found",
            "internal error",
            "Something went wrong.",
            wrapped,
        ] {
            assert!(!tells_something(&reason(message)), "{message}");
        }
    }

    #[test]
    fn a_cause_or_a_subject_tells_something() {
        for message in ["directory not empty", "file not found", "sandbox is busy"] {
            assert!(tells_something(&reason(message)), "{message}");
        }
    }
}
