//! The log that the CLI keeps of each of its runs. It tells what `--json` hides: which requests
//! were sent again, and whether output was cut off.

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
            _ => {}
        }
    }
    logged
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn retries_and_a_cut_are_read_from_the_starts_of_messages() {
        let messages = [
            "sending GET to http://h/cli/sandbox/sbx_1",
            "Got 503 sending to http://h/cli/sandbox/sbx_1, service unavailable for 0s, retrying",
            "sending POST to http://h/sandbox/sbx_1/execute",
            "Got 502 sending to http://h/sandbox/sbx_1/execute, service unavailable for 0s",
            "  Response: Got 502 sending to http://h/x, [exec] stream grace period",
        ];
        let log = |messages: &[&str]| -> String {
            messages
                .iter()
                .map(|it| format!("{}\n", serde_json::json!({ "message": it })))
                .collect()
        };
        let retries =
            [(503, false), (502, true)].map(|(status, is_write)| Retry { status, is_write });
        assert_eq!(
            parse(log(&messages).as_bytes()),
            Logged {
                retries: retries.into(),
                stopped_reading: false
            }
        );
        assert!(
            parse(log(&["[exec] stream grace period (500ms) expired"]).as_bytes()).stopped_reading
        );
    }
}
