//! Reads a command's output from the streams that the service names. They need no key.

use std::future::ready;
use std::pin::pin;
use std::time::Duration;

use futures::future::try_join;
use serde_json::Value;
use tokio::time::timeout;

use super::error::CliError;
use super::http::{Allowance, Http};
use super::retry::Retries;
use crate::driver::{Environment, StartError};

/// How long silent streams are waited on once the command has ended. A child of the command can
/// keep them open for ever.
pub(super) const QUIET_STREAM_WAIT: Duration = Duration::from_secs(5);

#[derive(Default)]
pub(in crate::driver) struct Output {
    pub stdout: Vec<u8>,
    pub stderr: Vec<u8>,
}

impl Output {
    pub fn texts(&self) -> [String; 2] {
        [&self.stdout, &self.stderr].map(|bytes| String::from_utf8_lossy(bytes).into_owned())
    }

    /// Fills in the fields in which `exec` prints the streams that `source` names.
    pub fn put_into(&self, result: &mut Value, source: &Value) {
        let [stdout, stderr] = self.texts();
        let are_apart = source["stdoutStreamUrl"] != source["stderrStreamUrl"];
        for (name, text) in [("stdout", &stdout), ("stderr", &stderr)] {
            if are_apart && source.get(format!("{name}StreamUrl")).is_some() {
                result[name] = text.as_str().into();
            }
        }
        result["output"] = (stdout + &stderr).into();
    }
}

pub(super) struct Reading<'a> {
    pub http: &'a Http,
    pub retries: &'a Retries,
    pub allowance: &'a Allowance,
    /// How long an open stream is left unread.
    pub stall: Duration,
}

impl Reading<'_> {
    /// Reads the streams that `source` names to their ends. A combined one goes to stdout.
    pub async fn both(&self, source: &Value, output: &mut Output) -> Result<(), CliError> {
        let stdout_url = source["stdoutStreamUrl"].as_str();
        let stderr_url = source["stderrStreamUrl"]
            .as_str()
            .filter(|&url| Some(url) != stdout_url);
        let stdout = self.one(stdout_url, &mut output.stdout);
        try_join(stdout, self.one(stderr_url, &mut output.stderr))
            .await
            .map(drop)
    }

    /// As [`Reading::both`], but once `ending` is there, only for as long as more comes.
    pub async fn until_quiet_after<T>(
        &self,
        ending: impl Future<Output = Result<T, CliError>>,
        source: &Value,
        output: &mut Output,
    ) -> Result<T, CliError> {
        let (mut reading, mut ending) = (pin!(self.both(source, output)), pin!(ending));
        let ended = tokio::select! {
            read = &mut reading => {
                read?;
                return ending.await;
            }
            ended = &mut ending => ended?,
        };
        loop {
            let before = (self.allowance.bytes_left(), self.retries.count());
            match timeout(QUIET_STREAM_WAIT + self.stall, &mut reading).await {
                Ok(read) => return read.map(|()| ended),
                Err(_) if (self.allowance.bytes_left(), self.retries.count()) == before => {
                    return Ok(ended);
                }
                Err(_) => {}
            }
        }
    }

    async fn one(&self, url: Option<&str>, into: &mut Vec<u8>) -> Result<(), CliError> {
        let Some(url) = url.filter(|url| !url.is_empty()) else {
            return Ok(());
        };
        let response = self.http.open_stream(url, self.retries).await?;
        if !self.stall.is_zero() {
            tokio::time::sleep(self.stall).await;
        }
        self.allowance.read_into(response, into).await
    }
}

/// Reads output for the CLI, whose login may be out of reach.
pub(in crate::driver) struct StreamReader(Http);

impl StreamReader {
    pub fn new(environment: &Environment) -> Result<Self, StartError> {
        Http::new("", !environment.is_local()).map(StreamReader)
    }

    /// `result` of an `exec` that has ended, with all that the streams of its `execution` hold.
    pub async fn complete(
        &self,
        mut result: Value,
        execution: &Value,
        max_bytes: u64,
        deadline: Duration,
    ) -> Option<Value> {
        execution.get("stdoutStreamUrl")?;
        let (retries, allowance) = (&Retries::within(deadline), &Allowance::new(max_bytes));
        let (reading, mut output) = (
            Reading {
                http: &self.0,
                retries,
                allowance,
                stall: Duration::ZERO,
            },
            Output::default(),
        );
        timeout(
            deadline,
            reading.until_quiet_after(ready(Ok(())), execution, &mut output),
        )
        .await
        .ok()?
        .ok()?;
        output.put_into(&mut result, execution);
        Some(result)
    }
}
