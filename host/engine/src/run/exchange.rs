//! What is kept of a call and its reply.

use std::sync::LazyLock;

use agentuity::Client;
use agentuity::command::{Call, Reply, quote};
use regex::Regex;
use text::secrets::excerpt;

use crate::finding::mask;
use crate::judge;
use crate::record::CommandRecord;

/// How much of a command's output, and of an expected or actual value, is kept.
pub const MAX_OUTPUT_CHARS: usize = 2000;
/// A longer command line is cut, and can then no longer be pasted. Its case still replays.
const MAX_LINE_CHARS: usize = 16_000;

#[derive(Clone, Debug)]
pub struct Exchange {
    pub sandbox: Option<String>,
    pub server_error: Option<u16>,
    pub record: CommandRecord,
    /// The error as a fingerprint takes it.
    pub masked_error: String,
}

impl Exchange {
    pub fn new(client: &Client, call: &Call, reply: &Reply, start_ms: u64) -> Self {
        static SESSION: LazyLock<Regex> =
            LazyLock::new(|| Regex::new("sess_[0-9A-Za-z]{4,64}").expect("valid"));
        let output = excerpt(&output_of(reply), MAX_OUTPUT_CHARS);
        let session_id = reply
            .session_id()
            .or_else(|| Some(SESSION.find(&output)?.as_str()));
        let values = call.values.iter().map(|(_, value)| value.as_str());
        let lines = call.shell_lines_for(&client.capabilities().quirks);
        Exchange {
            sandbox: call.get("sandbox").map(str::to_owned),
            server_error: judge::server_error(reply),
            masked_error: reply.error.as_ref().map_or_else(String::new, |error| {
                mask(&excerpt(&error.message, MAX_OUTPUT_CHARS), values)
            }),
            record: CommandRecord {
                name: call.op.to_string(),
                lines: lines.iter().map(|line| recordable(line)).collect(),
                start_ms,
                duration_ms: reply.duration.as_millis() as u64,
                exit_code: reply.exit_code(),
                session_id: session_id.map(String::from),
                made: reply
                    .made(call.op)
                    .and_then(|(kind, id)| Some((kind.id_field()?.to_owned(), id.to_owned()))),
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
