//! What is kept of a call and its reply.

use std::sync::LazyLock;

use agentuity::Client;
use agentuity::command::{Call, Op, Reply, is_id};
use regex::Regex;
use text::secrets::excerpt;

use super::cause;
use crate::finding::{Fingerprint, mask};
use crate::judge;
use crate::record::CommandRecord;

/// How much of a command's output, and of an expected or actual value, is kept.
pub const MAX_OUTPUT_CHARS: usize = 2000;

#[derive(Clone, Debug)]
pub struct Exchange {
    pub op: Op,
    pub sandbox: Option<String>,
    pub status: Option<u16>,
    pub server_error: Option<u16>,
    pub record: CommandRecord,
    /// The error as a fingerprint takes it.
    pub masked_error: String,
    /// Its causes, if its wording is the bug and if its failing is.
    pub bad_wording: Option<Fingerprint>,
    pub failed_as: Option<Fingerprint>,
    /// The call, if it got a 5xx as its sandbox's first after a change of state, and that change.
    pub came_early: Option<(Call, Op)>,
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
        Exchange {
            op: call.op,
            status: reply.http_status(),
            sandbox: call.get("sandbox").map(str::to_owned),
            server_error: judge::server_error(reply),
            masked_error: reply.error.as_ref().map_or_else(String::new, |error| {
                mask(&excerpt(&error.message, MAX_OUTPUT_CHARS), values)
            }),
            bad_wording: cause::of_wording(call, reply),
            failed_as: cause::of_failed_call(call, reply),
            came_early: None,
            record: CommandRecord {
                name: call.op.to_string(),
                lines: call.shell_lines_for(&client.capabilities().quirks),
                start_ms,
                duration_ms: reply.duration.as_millis() as u64,
                exit_code: reply.exit_code(),
                session_id: session_id.map(String::from),
                made: reply
                    .made(call.op)
                    .filter(|(_, id)| is_id(id))
                    .and_then(|(kind, id)| Some((kind.id_field()?.to_owned(), id.to_owned()))),
                output,
                check: None,
                set_up: None,
                is_incidental: false,
                state: None,
            },
        }
    }
}

/// Errors first, since the end may be cut off.
fn output_of(reply: &Reply) -> std::borrow::Cow<'_, str> {
    match (reply.stderr.trim(), reply.stdout.trim()) {
        ("", only) | (only, "") => only.into(),
        (stderr, stdout) => format!("{stderr}\n{stdout}").into(),
    }
}
