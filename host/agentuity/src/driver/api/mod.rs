//! The driver that sends the CLI's HTTP requests itself, and answers as CLI 2.0.21 would.
//!
//! A failure is rendered as the CLI prints it and read by the same parser, so the two drivers
//! cannot drift apart in what they call trouble.

mod build;
pub(super) mod error;
mod execution;
mod files;
mod http;
pub(super) mod json;
mod lifecycle;
mod ports;
pub(super) mod replies;
mod request;
mod retry;
mod routing;
mod saved;
pub(super) mod settings;
pub(super) mod shape;
mod streams;
mod tasks;
mod usage;

use std::time::Instant;

use async_trait::async_trait;
use error::CliError;
use http::Http;
pub use http::http_client;
use reqwest::Method;
use retry::Retries;
use routing::{Directory, Location};
use serde_json::Value;
pub(super) use streams::{Output, StreamReader};

use super::{Capabilities, Driver, Environment, Options, StartError, refusal, unsent};
use crate::command::{Call, Ending, Entry, Op, Reply, Trouble};

pub struct ApiDriver {
    environment: Environment,
    options: Options,
    http: Http,
    user_id: String,
    directory: Directory,
    capabilities: Capabilities,
}

impl ApiDriver {
    /// Sends nothing, and opens no connection.
    pub fn start(environment: Environment, options: Options) -> Result<Self, StartError> {
        environment.check_urls()?;
        let login = environment.login().ok_or(StartError::NoLogin)?;
        Ok(ApiDriver {
            http: Http::new(&login.key, !environment.is_local())?,
            user_id: login.user_id,
            directory: Directory::default(),
            capabilities: Capabilities::api(),
            environment,
            options,
        })
    }

    /// Spares the look-up of the call's sandbox, for a driver that takes it to be in the call's region and org.
    pub(super) fn assume_location(&self, call: &Call) {
        if let Some(sandbox) = call.get("sandbox") {
            self.directory.remember(sandbox, Location::of(call));
        }
    }

    pub(super) fn printed(&self, success: Success) -> Reply {
        let mut stdout = success.log_lines;
        stdout.push_str(&json::pretty(&success.json));
        if stdout.len() as u64 > self.options.max_output_bytes {
            return Reply::silent(Ending::TooLarge);
        }
        let ending = Ending::Exited(success.exit_code);
        Reply {
            json: Some(success.json),
            stdout,
            entries: success.entries,
            ..Reply::silent(ending)
        }
    }
}

#[async_trait]
impl Driver for ApiDriver {
    async fn call(&self, call: &Call) -> Reply {
        if let Some(reply) = refusal(call) {
            return reply;
        }
        if let Some(reason) = self.capabilities.objection(call) {
            return unsent(Trouble::Unsupported, reason);
        }
        let call = &*call.as_sent();
        let exchange = Exchange {
            driver: self,
            call,
            started: Instant::now(),
            retries: Retries::within(call.deadline),
        };
        let mut reply = match tokio::time::timeout(call.deadline, exchange.perform()).await {
            Ok(Ok(success)) => self.printed(success),
            Ok(Err(failure)) => failure.into_reply(call),
            Err(_) => Reply::silent(Ending::Deadline),
        };
        reply.duration = exchange.started.elapsed();
        reply.retries = exchange.retries.into_vec();
        if reply.ending == Ending::Deadline && reply.met_rate_limit() {
            reply.trouble = Some(Trouble::RateLimit);
        }
        reply
    }

    fn capabilities(&self) -> &Capabilities {
        &self.capabilities
    }
}

/// One call under way. Each group of commands adds its methods in a file of its own.
struct Exchange<'a> {
    driver: &'a ApiDriver,
    call: &'a Call,
    started: Instant,
    retries: Retries,
}

impl Exchange<'_> {
    async fn perform(&self) -> Result<Success, CliError> {
        usage::check(self.call)?;
        let json = match self.call.op {
            Op::Exec => return self.exec().await,
            Op::Run => return self.run().await,
            Op::JobLogs => return self.job_logs().await,
            Op::FsCpOut => return self.copy_out().await,
            Op::FsDownload => return self.download().await,
            Op::Create => self.create().await,
            Op::Get => self.get().await,
            Op::Fetch => self.fetch().await,
            Op::List => self.list().await,
            Op::Delete => self.delete().await,
            Op::Pause => self.pause().await,
            Op::Resume => self.resume().await,
            Op::Env => self.env().await,
            Op::Stats => self.stats().await,
            Op::Events => self.events().await,
            Op::RuntimeList => self.runtime_list().await,
            Op::RegionList => self.region_list().await,
            Op::Whoami => self.whoami().await,
            Op::ExecutionGet => self.execution_get().await,
            Op::ExecutionList => self.execution_list().await,
            Op::JobCreate => self.job_create().await,
            Op::JobGet => self.job_get().await,
            Op::JobList => self.job_list().await,
            Op::JobDestroy => self.job_destroy().await,
            Op::FsLs => self.ls().await,
            Op::FsMkdir => self.mkdir().await,
            Op::FsRm => self.remove("rm", None).await,
            Op::FsRmdir => self.remove("rmdir", Some(self.call.has("recursive"))).await,
            Op::FsCpIn => self.copy_in().await,
            Op::FsUpload => self.upload().await,
            Op::CheckpointCreate => self.checkpoint_create().await,
            Op::CheckpointList => self.checkpoint_list().await,
            Op::CheckpointRestore => self.checkpoint_use(Method::POST, &["restore"]).await,
            Op::CheckpointDelete => self.checkpoint_use(Method::DELETE, &[]).await,
            Op::SnapshotCreate => self.snapshot_create().await,
            Op::SnapshotBuild => self.snapshot_build().await,
            Op::SnapshotList => self.snapshot_list().await,
            Op::SnapshotGet => self.snapshot_get().await,
            Op::SnapshotTag => self.snapshot_tag().await,
            Op::SnapshotDelete => self.snapshot_delete().await,
            Op::TaskCreate => self.task_create().await,
            Op::TaskUpdate => self.task_update().await,
            Op::TaskGet => self.task_get().await,
            Op::TaskList => self.task_list().await,
        };
        json.map(Success::from)
    }

    /// A required parameter, which `usage::check` has found to be there.
    fn value(&self, name: &'static str) -> &str {
        self.call.get(name).unwrap_or_default()
    }

    /// An optional parameter that the CLI treats as absent when it is empty.
    fn given(&self, name: &'static str) -> Option<&str> {
        self.call.get(name).filter(|value| !value.is_empty())
    }

    fn elapsed_ms(&self) -> u64 {
        self.started
            .elapsed()
            .as_millis()
            .try_into()
            .unwrap_or(u64::MAX)
    }
}

/// What the CLI would print and leave behind when a command gets as far as a result.
#[derive(Default)]
pub(super) struct Success {
    pub json: Value,
    pub exit_code: i32,
    /// Printed before the result.
    pub log_lines: String,
    pub entries: Vec<Entry>,
}

impl Success {
    /// Of a command that ran. A process's exit status is the low byte of the code.
    pub fn exiting_with(exit_code: i64, json: Value) -> Self {
        Success {
            exit_code: (exit_code & 0xff) as i32,
            ..json.into()
        }
    }

    /// Of `exec`, from the members that it prints.
    pub fn of_exec(result: Value) -> Self {
        let has_failed = matches!(json::text(&result["status"]), "failed" | "timeout");
        Success::exiting_with(
            result["exitCode"].as_i64().unwrap_or(has_failed.into()),
            json::compact(result),
        )
    }
}

impl From<Value> for Success {
    fn from(json: Value) -> Self {
        Success {
            json,
            ..Success::default()
        }
    }
}
