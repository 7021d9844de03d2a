//! A failure together with the evidence for it.

use std::sync::LazyLock;

use regex::Regex;

use crate::command::{Call, Op, Reply, quote};
use crate::finding::{Fingerprint, mask};
use crate::judge;
use crate::record::CommandRecord;
use crate::secrets::excerpt;
use crate::service::Service;
use crate::step::{Failure, FailureKind};

/// How much of a command's output, and of an expected or actual value, is kept.
pub const MAX_OUTPUT_CHARS: usize = 2000;

/// A longer command line is cut, and can then no longer be pasted. Its case still replays.
const MAX_LINE_CHARS: usize = 16_000;

#[derive(Clone, Debug)]
pub struct Fault {
    pub fingerprint: Fingerprint,
    pub failure: Failure,
    /// The call that shows it, if any was made.
    pub evidence: Option<Exchange>,
    pub commands: Vec<CommandRecord>,
    /// The status, if the service answers every command with it.
    pub outage: Option<u16>,
}

/// What is kept of a call and its reply.
#[derive(Clone, Debug)]
pub struct Exchange {
    pub sandbox: Option<String>,
    pub server_error: Option<u16>,
    pub record: CommandRecord,
    masked_error: String,
}

impl Fault {
    /// `scope` is the plugin whose assertion failed, and empty for the host and bundled actions.
    pub fn new(
        scope: &str,
        failure: Failure,
        evidence: Option<Exchange>,
        commands: Vec<CommandRecord>,
    ) -> Self {
        let (command, error) = evidence
            .as_ref()
            .map_or(("", ""), |it| (&it.record.name, &it.masked_error));
        let fingerprint = Fingerprint::new(scope, &failure.label, command, error);
        Fault {
            fingerprint,
            failure,
            evidence,
            commands,
            outage: None,
        }
    }

    /// A host rule that one call broke, outside any step.
    pub fn of_call(service: &Service, failure: Failure, call: &Call, reply: &Reply) -> Self {
        let exchange = Exchange::new(service, call, reply, 0);
        let commands = vec![exchange.record.clone()];
        Fault::new("", failure, Some(exchange), commands)
    }

    pub fn server_error(&self) -> Option<u16> {
        self.evidence.as_ref()?.server_error
    }

    /// Makes it the one finding of an outage, whichever action or command met that.
    #[must_use]
    pub fn into_outage(mut self, status: u16, region: &str) -> Self {
        self.failure.label = format!("the service answers {status} to many commands in {region}");
        self.failure.kind = FailureKind::Crash;
        self.fingerprint = Fingerprint::new("", &self.failure.label, "", "");
        self.outage = Some(status);
        self
    }
}

impl Exchange {
    pub fn new(service: &Service, call: &Call, reply: &Reply, start_ms: u64) -> Self {
        static SESSION: LazyLock<Regex> =
            LazyLock::new(|| Regex::new("sess_[0-9A-Za-z]{4,64}").expect("valid"));
        let output = excerpt(&output_of(reply), MAX_OUTPUT_CHARS);
        let session_id = reply
            .error
            .as_ref()
            .and_then(|error| error.session_id.clone());
        let values = call.values.iter().map(|(_, value)| value.as_str());
        Exchange {
            sandbox: call.get("sandbox").map(str::to_owned),
            server_error: judge::server_error(reply),
            masked_error: reply.error.as_ref().map_or_else(String::new, |error| {
                mask(&excerpt(&error.message, MAX_OUTPUT_CHARS), values)
            }),
            record: CommandRecord {
                name: call.op.to_string(),
                lines: call
                    .shell_lines_for(service.cli_version())
                    .iter()
                    .map(|line| recordable(line))
                    .collect(),
                start_ms,
                duration_ms: reply.duration.as_millis() as u64,
                exit_code: reply.exit_code(),
                session_id: session_id
                    .or_else(|| SESSION.find(&output).map(|found| found.as_str().to_owned())),
                made: id_field(call.op).and_then(|field| {
                    Some((
                        field.to_owned(),
                        reply.text(&format!("/{field}"))?.to_owned(),
                    ))
                }),
                output,
            },
        }
    }
}

/// A shell line, cut and masked. If that breaks its quoting, the reader's own shell would run what
/// is meant for the sandbox, so it becomes a line that does nothing.
fn recordable(line: &str) -> String {
    let kept = excerpt(line, MAX_LINE_CHARS);
    let quoting = |line: &str| line.replace(|c| !matches!(c, '\'' | '"' | '\\'), "");
    if kept.ends_with('…') || quoting(&kept) != quoting(line) {
        format!(
            ": 'Cut or masked, so only a replay can run it:' {}",
            quote(&kept)
        )
    } else {
        kept
    }
}

/// The field of the reply that names what the command made.
pub fn id_field(op: Op) -> Option<&'static str> {
    match op {
        Op::Create | Op::Run => Some("sandboxId"),
        Op::SnapshotCreate => Some("snapshotId"),
        Op::CheckpointCreate => Some("checkpointId"),
        Op::JobCreate => Some("jobId"),
        Op::Exec => Some("executionId"),
        _ => None,
    }
}

/// Errors first, since the end may be cut off.
fn output_of(reply: &Reply) -> std::borrow::Cow<'_, str> {
    match (reply.stderr.trim(), reply.stdout.trim()) {
        ("", only) | (only, "") => only.into(),
        (stderr, stdout) => format!("{stderr}\n{stdout}").into(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_line_that_is_cut_or_masked_leaves_the_next_lines_quotes_alone() {
        for value in [
            "x ".repeat(MAX_LINE_CHARS),
            "-----BEGIN PRIVATE KEY----- abc".to_owned(),
            "db://user:pass'word@host".to_owned(),
        ] {
            let first = recordable(&format!("true {}", quote(&value)));
            let script = format!("{first}\ntrue 'a; echo escaped; b'\necho end");
            let shell = std::process::Command::new("bash")
                .args(["-c", &script])
                .output();
            assert_eq!(shell.unwrap().stdout, b"end\n", "{first:.80}");
        }
        assert_eq!(
            recordable("env 'API_KEY=hunter2hunter2 b'"),
            "env 'API_KEY=[redacted] b'"
        );
    }
}
