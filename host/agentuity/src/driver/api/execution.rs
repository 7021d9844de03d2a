//! Commands that run something in a sandbox: `exec`, `run` and jobs.

use std::future::pending;
use std::sync::LazyLock;
use std::time::Duration;

use futures::TryFutureExt;
use futures::future::try_join;
use regex::Regex;
use reqwest::Method;
use serde_json::{Value, json};
use tokio::time::{sleep, timeout};
use url::Url;

use super::error::CliError;
use super::files::initial_file;
use super::http::Allowance;
use super::json::{compact, pick, pick_each, text};
use super::request::Api;
use super::streams::{Output, QUIET_STREAM_WAIT, Reading};
use super::{Exchange, Success, replies, settings};
use crate::driver::output::{BUSY_MESSAGE, NOT_FOUND_MESSAGE};

const LONG_POLL: &str = "5m";
/// Keeps a service that answers long polls at once from being asked in a tight loop.
const POLL_PAUSE: Duration = Duration::from_millis(50);

/// Go's syntax for a duration, which the CLI checks for `exec` alone.
static DURATION: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"^(?:0|(?:[0-9]+(?:\.[0-9]+)?(?:ns|us|µs|μs|ms|s|m|h))+)$").expect("it is valid")
});

impl Exchange<'_> {
    pub(super) async fn exec(&self) -> Result<Success, CliError> {
        self.unless_aborted(self.exec_to_its_end()).await
    }

    /// Gives up on `work` when the call's `abort-after` has passed.
    async fn unless_aborted<T>(
        &self,
        work: impl Future<Output = Result<T, CliError>>,
    ) -> Result<T, CliError> {
        let Some(patience) = self.call.wait("abort-after") else {
            return work.await;
        };
        let ended = timeout(patience.saturating_sub(self.started.elapsed()), work).await;
        ended.unwrap_or_else(|_| Err(CliError::tagged("AbortError", "The operation was aborted.")))
    }

    fn reading<'a>(&'a self, allowance: &'a Allowance) -> Reading<'a> {
        Reading {
            http: &self.driver.http,
            retries: &self.retries,
            allowance,
            stall: self.call.wait("read-after").unwrap_or_default(),
        }
    }

    async fn exec_to_its_end(&self) -> Result<Success, CliError> {
        let time_limit = self.given("timeout");
        if let Some(invalid) = time_limit.filter(|text| !DURATION.is_match(text)) {
            return Err(CliError::invalid_argument(&format!(
                "Invalid timeout format '{invalid}': expected duration like '5s', '1m', '1h', '300ms'"
            )));
        }
        let api = self.sandbox_api().await?;
        let body = json!({ "command": self.argv(), "timeout": time_limit, "files": settings::files(self.call, initial_file), "stream": { "timestamps": false } });
        let started = self.start_execution(&api, &compact(body)).await?;
        let streams = &started["data"];

        let allowance = Allowance::new(self.driver.options.max_output_bytes);
        let mut output = Output::default();
        let reading = self.reading(&allowance);
        // One poll, as the CLI makes. Asking again would hide a service that gives up early.
        let ending = poll_execution(&api, text(&streams["executionId"]), LONG_POLL);
        let ended = reading
            .until_quiet_after(ending, streams, &mut output)
            .await?;

        let mut result = pick(&ended, "executionId status exitCode durationMs");
        output.put_into(&mut result, streams);
        result["outputTruncated"] = ended["outputTruncated"].clone();
        result["autoResumed"] = started["autoResumed"].clone();
        Ok(Success::of_exec(result))
    }

    pub(super) async fn start_execution(
        &self,
        api: &Api<'_>,
        body: &Value,
    ) -> Result<Value, CliError> {
        let request = api
            .post(&["sandbox", self.value("sandbox"), "execute"])
            .json(body);
        request.whole(&replies::STARTED).await.map_err(|failure| {
            failure.with(|error| {
                let (tag, message) = match error.status {
                    Some(404) => ("SandboxNotFoundError", NOT_FOUND_MESSAGE),
                    Some(409) => ("SandboxBusyError", BUSY_MESSAGE),
                    _ => return,
                };
                (error.tag, error.message) = (Some(tag.into()), message.to_owned());
            })
        })
    }

    pub(super) async fn run(&self) -> Result<Success, CliError> {
        let api = self.named_region_api().await?;
        let input = self.open_input().await?;
        let stream =
            json!({ "timestamps": false, "stdin": input.as_ref().map_or("ignore", |(_, id)| id) });
        let created = self.create_with(&api, stream).await?;
        let sandbox = text(&created["sandboxId"]);

        let allowance = Allowance::new(self.driver.options.max_output_bytes);
        let mut output = Output::default();
        let reading = self.reading(&allowance);
        let reading = reading.both(&created, &mut output);
        let ending = self.unless_aborted(try_join(await_exit_code(&api, &created), reading));
        let ended = tokio::select! {
            ended = ending => ended,
            failure = self.feed(input.as_ref()) => Err(failure),
        };
        let exit_code = match ended {
            Ok((exit_code, ())) => exit_code,
            Err(failure) => {
                // The first failure is the one to report, and the host's clean-up checks anyway.
                let _ = api
                    .delete(&["sandbox", sandbox])
                    .whole(&replies::NOTHING)
                    .await;
                return Err(failure);
            }
        };
        let result = json!({
            "sandboxId": sandbox,
            "exitCode": exit_code,
            "durationMs": self.elapsed_ms(),
            "output": output.texts().concat(),
        });
        Ok(Success::exiting_with(exit_code, result))
    }

    /// The stream service and a new stream's id, if the call has input. The key goes to that host for no other call.
    async fn open_input(&self) -> Result<Option<(Api<'_>, String)>, CliError> {
        if self
            .call
            .get("stdin")
            .or(self.call.get("stdin-after"))
            .is_none()
        {
            return Ok(None);
        }
        let region = &self.call.region;
        let url = self
            .driver
            .environment
            .stream_url(region)
            .ok_or_else(|| CliError::unknown_region(region))?;
        let api = self.api(url, &self.call.org);
        let request = api.post(&[]).json(&json!({ "name": "sandbox-stdin" }));
        let made: Value =
            serde_json::from_slice(&request.raw("Failed to create stdin stream").await?)
                .unwrap_or_default();
        let id = made["id"]
            .as_str()
            .ok_or_else(|| CliError::internal("The stdin stream has no id"))?;
        Ok(Some((api, id.to_owned())))
    }

    /// Returns only if it fails: the command's end is what ends `run`.
    async fn feed(&self, input: Option<&(Api<'_>, String)>) -> CliError {
        if let Some((api, id)) = input {
            sleep(self.call.wait("stdin-after").unwrap_or_default()).await;
            let request = api
                .request(Method::PUT, &[id])
                .bytes(self.value("stdin").into());
            if let Err(failure) = request.raw("Failed to write to stdin stream").await {
                return failure;
            }
        }
        pending().await
    }

    fn argv(&self) -> Vec<&str> {
        self.call.all("argv").collect()
    }

    pub(super) async fn execution_get(&self) -> Result<Value, CliError> {
        let api = self.default_region_api()?;
        api.get(&["sandbox", "execution", self.value("execution")])
            .data(&replies::EXECUTION)
            .await
    }

    pub(super) async fn execution_list(&self) -> Result<Value, CliError> {
        let api = self.sandbox_api().await?;
        let request = api.get(&["sandbox", "sandboxes", self.value("sandbox"), "executions"]);
        let listed = request
            .query("limit", self.given("limit"))
            .data(&replies::EXECUTIONS)
            .await?;
        let members =
            "executionId sandboxId status exitCode durationMs startedAt completedAt error";
        Ok(json!({ "executions": pick_each(&listed["executions"], members) }))
    }

    /// The path of the call's job, or of its sandbox's jobs.
    fn job_path(&self) -> Vec<&str> {
        let jobs = ["sandbox", "sandboxes", self.value("sandbox"), "jobs"];
        jobs.into_iter().chain(self.call.get("job")).collect()
    }

    pub(super) async fn job_create(&self) -> Result<Value, CliError> {
        let api = self.sandbox_api().await?;
        api.post(&self.job_path())
            .json(&json!({ "command": self.argv() }))
            .data(&replies::JOB)
            .await
    }

    pub(super) async fn job_get(&self) -> Result<Value, CliError> {
        self.sandbox_api()
            .await?
            .get(&self.job_path())
            .data(&replies::JOB)
            .await
    }

    pub(super) async fn job_list(&self) -> Result<Value, CliError> {
        let (api, limit) = (
            self.sandbox_api().await?,
            self.given("limit").unwrap_or("20"),
        );
        api.get(&self.job_path())
            .query("limit", limit)
            .data(&replies::JOBS)
            .await
    }

    pub(super) async fn job_destroy(&self) -> Result<Value, CliError> {
        let (api, force) = (
            self.sandbox_api().await?,
            self.call.has("force").then_some("true"),
        );
        api.delete(&self.job_path())
            .query("force", force)
            .data(&replies::JOB)
            .await
    }

    pub(super) async fn job_logs(&self) -> Result<Success, CliError> {
        let job = self.job_get().await?;
        let stream = if self.call.has("stderr") {
            "stderr"
        } else {
            "stdout"
        };
        let mut success = Success::from(pick(&job, "jobId sandboxId status"));
        let Some(url) = job[format!("{stream}StreamUrl")]
            .as_str()
            .filter(|url| !url.is_empty())
        else {
            return Ok(success);
        };
        let follows = self.call.has("follow").then_some(("follow", "true"));
        let url = Url::parse_with_params(url, follows).map_or(url.to_owned(), |it| {
            it.as_str().trim_end_matches('?').to_owned()
        });
        let max_bytes = self.driver.options.max_output_bytes;
        let log = Allowance::new(max_bytes)
            .read(self.driver.http.open_stream(&url, &self.retries).await?)
            .await?;
        let timestamp = format!("{:.3}", jiff::Timestamp::now());
        for message in String::from_utf8_lossy(&log).split_terminator('\n') {
            let line = json!({ "timestamp": timestamp, "stream": stream, "message": message });
            success.log_lines.push_str(&format!("{line}\n"));
            if success.log_lines.len() as u64 > max_bytes {
                return Err(CliError::TOO_LARGE);
            }
        }
        success.json["bytesRead"] = log.len().into();
        Ok(success)
    }
}

/// The execution's final record. It asks again when a long poll runs out.
pub(super) async fn await_execution(api: &Api<'_>, execution: &str) -> Result<Value, CliError> {
    loop {
        let record = poll_execution(api, execution, LONG_POLL).await?;
        if !matches!(text(&record["status"]), "queued" | "running") {
            return Ok(record);
        }
        sleep(POLL_PAUSE).await;
    }
}

async fn poll_execution(api: &Api<'_>, execution: &str, wait: &str) -> Result<Value, CliError> {
    api.get(&["sandbox", "execution", execution])
        .query("wait", wait)
        .data(&replies::EXECUTION)
        .await
}

/// The record of a one-shot sandbox once it has an exit code or has ended.
async fn await_sandbox_end(api: &Api<'_>, sandbox: &str) -> Result<Value, CliError> {
    loop {
        let request = api
            .get(&["sandbox", "status", sandbox])
            .query("waitForStatus", "terminated,failed");
        let record = request
            .query("waitMs", "300000")
            .data(&replies::SANDBOX_PROGRESS)
            .await?;
        if record.get("exitCode").is_some()
            || matches!(text(&record["status"]), "terminated" | "failed")
        {
            return Ok(record);
        }
        sleep(POLL_PAUSE).await;
    }
}

/// The exit code of a one-shot sandbox. Either its execution or the sandbox can end first, and
/// either can end without a code, in which case the other may have it.
async fn await_exit_code(api: &Api<'_>, created: &Value) -> Result<i64, CliError> {
    let sandbox = text(&created["sandboxId"]);
    let mut records = Vec::new();
    match created["executionId"].as_str() {
        None => records.push(await_sandbox_end(api, sandbox).await?),
        Some(execution) => tokio::select! {
            ended = await_execution(api, execution) => {
                records.push(ended?);
                if records[0].get("exitCode").is_none() {
                    let late = timeout(QUIET_STREAM_WAIT, await_sandbox_end(api, sandbox)).await;
                    records.extend(late.ok().and_then(Result::ok));
                }
            }
            ended = await_sandbox_end(api, sandbox).or_else(|_| pending::<Result<Value, CliError>>()) => {
                records.push(ended?);
                if records[0].get("exitCode").is_none() {
                    records.extend(poll_execution(api, execution, "250ms").await.ok());
                }
            }
        },
    }
    let has_failed =
        |record: &Value| matches!(text(&record["status"]), "failed" | "timeout" | "cancelled");
    let exit_code = records
        .iter()
        .find_map(|record| record["exitCode"].as_i64());
    Ok(exit_code.unwrap_or(records.iter().any(has_failed).into()))
}
