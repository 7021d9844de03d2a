//! The log that the CLI keeps of each of its runs. It tells what `--json` hides: which requests
//! were sent again, and whether a stream was cut off or never reached.

use std::collections::HashMap;
use std::ffi::OsStr;
use std::fs::{DirBuilder, File};
use std::io::{BufRead, BufReader, Read};
use std::os::unix::fs::DirBuilderExt;
use std::path::Path;

use serde::Deserialize;
use tempfile::TempDir;

use crate::command::Retry;

/// Names the folder that the CLI logs to.
pub(super) const VARIABLE: &str = "AGENTUITY_INTERNAL_SESSION_ID";

/// Each CLI removes the folders whose name starts with an earlier period of this length.
const PERIOD_SECONDS: i64 = 300;

const MAX_BYTES: u64 = 8 << 20;

/// The folder of one call's log, which is removed with it.
pub(super) struct SessionLog(TempDir);

#[derive(Debug, Default, PartialEq)]
pub(super) struct Logged {
    pub retries: Vec<Retry>,
    pub stopped_reading: bool,
    /// The CLI takes a stream that it cannot reach for an empty one, and does not try again.
    pub lost_output: bool,
    pub lost_input: bool,
}

impl SessionLog {
    /// `None` in a home that cannot be written to, where the CLI keeps no log either.
    pub fn new(home: &Path) -> Option<Self> {
        let logs = home.join(".config/agentuity/logs");
        DirBuilder::new()
            .recursive(true)
            .mode(0o700)
            .create(&logs)
            .ok()?;
        let next_period = jiff::Timestamp::now().as_second() / PERIOD_SECONDS + 1;
        let folder = TempDir::with_prefix_in(format!("{next_period}-fuzz-host-"), logs).ok()?;
        // Without this file the CLI prints a warning among its JSON.
        std::fs::write(folder.path().join("session.json"), "{}").ok()?;
        Some(SessionLog(folder))
    }

    pub fn id(&self) -> &OsStr {
        self.0.path().file_name().unwrap_or_default()
    }

    pub fn read(&self) -> Logged {
        let file = File::open(self.0.path().join("logs.jsonl"));
        file.map(|file| parse(BufReader::new(file.take(MAX_BYTES))))
            .unwrap_or_default()
    }
}

/// Only the start of a message counts, since its end may quote what a plugin chose.
fn parse(log: impl BufRead) -> Logged {
    #[derive(Deserialize)]
    struct Line {
        message: String,
    }
    let (mut logged, mut is_write) = (Logged::default(), HashMap::new());
    let mut was_refused = false;
    let lines = log.lines().map_while(Result::ok);
    for Line { message } in lines.filter_map(|line| serde_json::from_str(&line).ok()) {
        match message.split(' ').collect::<Vec<_>>()[..] {
            ["sending", method, "to", url, ..] => {
                is_write.insert(url.to_owned(), method != "GET");
            }
            ["Got", status, "sending", "to", url, ..] => {
                let is_write = is_write.get(url.trim_end_matches(',')) != Some(&false);
                logged
                    .retries
                    .extend(status.parse().ok().map(|status| Retry { status, is_write }));
            }
            ["[exec]", "stream", "grace", "period", ..] => logged.stopped_reading = true,
            ["stream", "response", "status:", status] | [_, "response", status, "in", ..] => {
                let status = status.trim_start_matches("status=");
                logged.lost_output |= logged.count_if_in_passing(status);
                was_refused |= !status.starts_with('2');
            }
            // The service's own refusal is logged as an error too, and is left to be judged.
            ["stream", "error:", ..] | [_, "error", "after", ..] => {
                logged.lost_output |= !was_refused
            }
            ["stdin", "stream", "PUT", "failed:", status] => {
                logged.lost_input |= logged.count_if_in_passing(status)
            }
            ["stdin", "stream", "error:", ..] => logged.lost_input = true,
            _ => {}
        }
    }
    logged
}

impl Logged {
    /// Whether the CLI would have sent any request but a stream's again. Its check is repeated
    /// instead, so it counts as a retry.
    fn count_if_in_passing(&mut self, status: &str) -> bool {
        let status = status
            .parse()
            .ok()
            .filter(|it| matches!(it, 429 | 502 | 503));
        let is_write = false;
        self.retries
            .extend(status.map(|status| Retry { status, is_write }));
        status.is_some()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn log(messages: &[&str]) -> String {
        let line = |it| format!("{}\n", serde_json::json!({ "message": it }));
        messages.iter().map(line).collect()
    }

    #[test]
    fn a_stream_is_lost_if_it_is_not_reached_and_not_if_the_service_refuses_it() {
        let lost = |messages: &[&str]| {
            let logged = parse(log(messages).as_bytes());
            [logged.lost_output, logged.lost_input]
        };
        let (opened, broke) = (
            "[stdout] response status=200 in 3ms",
            "[stdout] error after 9ms: x",
        );
        assert_eq!(lost(&[opened]), [false; 2]);
        assert_eq!(lost(&[opened, broke]), [true, false]);
        assert_eq!(
            lost(&["[stdout] response status=500 in 3ms", broke]),
            [false; 2]
        );
        assert_eq!(lost(&["stream response status: 503"]), [true, false]);
        assert_eq!(lost(&["stdin stream PUT failed: 502"]), [false, true]);
        assert_eq!(lost(&["stdin stream PUT failed: 404"]), [false; 2]);
    }

    #[test]
    fn retries_and_a_cut_are_read_from_the_starts_of_messages() {
        let messages = [
            "sending GET to http://h/cli/sandbox/sbx_1",
            "Got 503 sending to http://h/cli/sandbox/sbx_1, service unavailable for 0s, retrying",
            "sending POST to http://h/sandbox/sbx_1/execute",
            "Got 502 sending to http://h/sandbox/sbx_1/execute, service unavailable for 0s",
            "  Response: Got 502 sending to http://h/x, [exec] stream grace period",
        ];
        let retries =
            [(503, false), (502, true)].map(|(status, is_write)| Retry { status, is_write });
        assert_eq!(
            parse(log(&messages).as_bytes()),
            Logged {
                retries: retries.into(),
                ..Logged::default()
            }
        );
        assert!(
            parse(log(&["[exec] stream grace period (500ms) expired"]).as_bytes()).stopped_reading
        );
    }
}
