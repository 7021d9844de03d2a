//! Executions, jobs, and the streams that carry their input and output.

use std::collections::VecDeque;
use std::pin::pin;
use std::sync::Arc;

use bytes::Bytes;
use futures::StreamExt;
use serde::Deserialize;
use serde_json::{Value, json};

use super::files::{self, NewFile};
use super::listing::known_sandbox;
use super::paging::Page;
use crate::behaviour::Behaviour;
use crate::call::{Call, Reply, duration, without_nulls};
use crate::error::{ApiError, Result};
use crate::limits::{ARGUMENT_BYTES, COMMAND_TIME, LONG_POLL, PENDING_INPUTS, RUNNING_JOBS};
use crate::process::{Capture, End, Order, Process, Role};
use crate::sandbox::{State, Status};
use crate::stream::Stream;
use crate::support::{new_id, stamp};

/// What the client sends in place of a stream's id when it does not want that stream.
const IGNORE: &str = "ignore";

#[derive(Deserialize, Default)]
pub struct Streams {
    stdin: Option<String>,
    stdout: Option<String>,
    stderr: Option<String>,
    timestamps: Option<bool>,
}

impl Streams {
    pub fn capture(&self) -> Capture {
        Capture {
            ignore_stdout: self.stdout.as_deref() == Some(IGNORE),
            ignore_stderr: self.stderr.as_deref() == Some(IGNORE),
            timestamps: self.timestamps == Some(true),
        }
    }

    pub fn input(&self, call: &Call) -> Result<Option<Stream>> {
        let id = self.stdin.as_deref().filter(|id| *id != IGNORE);
        id.map(|id| input(call, id)).transpose()
    }
}

#[derive(Deserialize)]
struct Request {
    command: Vec<String>,
    timeout: Option<String>,
    #[serde(default)]
    files: Vec<NewFile>,
    #[serde(default, alias = "streams")]
    stream: Streams,
}

pub async fn exec(call: &Call) -> Result<Reply> {
    let (process, resumed) = start(call, Role::Exec).await?;
    let [stdout, stderr] = stream_urls(call, &process);
    let data = json!({"executionId": process.id, "status": "running", "stdoutStreamUrl": stdout, "stderrStreamUrl": stderr});
    let reply = json!({"success": true, "data": without_nulls(data), "autoResumed": resumed.then_some(true)});
    Ok(Reply::Json(without_nulls(reply)))
}

pub async fn create_job(call: &Call) -> Result<Reply> {
    let (process, _) = start(call, Role::Job).await?;
    Ok(Reply::data(job(call, &process)))
}

/// Starts a command, and says whether that woke the sandbox.
async fn start(call: &Call, role: Role) -> Result<(Arc<Process>, bool)> {
    let sandbox = call.sandbox()?;
    let request: Request = call.body()?;
    check_argv(&request.command)?;
    let timeout = duration("timeout", request.timeout.as_deref())?;
    let (id, behaviours) = (&sandbox.id, sandbox.spec.behaviours);
    let check_can_start = |state: &State| match role {
        Role::Job if state.jobs.iter().filter(|job| job.is_running()).count() >= RUNNING_JOBS => {
            let message = format!("sandbox {id} is already running {RUNNING_JOBS} jobs");
            Err(ApiError::conflict(message))
        }
        Role::Exec if state.status() == Status::Running => Err(sandbox.busy()),
        _ => Ok(()),
    };
    if !request.files.is_empty() {
        sandbox.act(|state| check_can_start(state)).await?;
        files::store(&sandbox, request.files, true).await?;
    }
    let capture = request.stream.capture();
    let process = Arc::new(Process::new(role, id, request.command, capture, behaviours));
    let resumed = sandbox
        .act(|state| {
            check_can_start(state)?;
            let was_asleep = state.status().is_asleep();
            if was_asleep {
                state.resume();
            }
            state.add(process.clone());
            Ok(was_asleep)
        })
        .await?;
    call.service.start(&sandbox, &process, timeout, None);
    Ok((process, resumed))
}

pub fn check_argv(argv: &[String]) -> Result<()> {
    if argv.first().is_none_or(String::is_empty) {
        return Err(ApiError::invalid(
            "the command is empty: it needs at least a program's name",
        ));
    }
    let is_invalid = |it: &String| it.contains('\0') || it.len() > ARGUMENT_BYTES;
    match argv.iter().position(is_invalid) {
        Some(index) => Err(ApiError::invalid(format!(
            "argument {index} of the command holds a NUL or is longer than {ARGUMENT_BYTES} bytes"
        ))),
        None => Ok(()),
    }
}

pub async fn get_execution(call: &Call) -> Result<Reply> {
    let is_visible = |process: &Arc<Process>| {
        let sandbox = call.service.sandbox(&process.sandbox_id);
        process.role != Role::Job && sandbox.is_some_and(|it| call.sees(&it.spec.org))
    };
    let process = call.process().filter(is_visible);
    let process = process.ok_or_else(|| ApiError::not_found("execution", &call.item))?;
    if let Some(longest_wait) = duration("wait", call.text("wait"))? {
        let _ = tokio::time::timeout(longest_wait.min(LONG_POLL), process.ended()).await;
    }
    Ok(Reply::data(execution(call, &process)))
}

pub fn list_executions(call: &Call) -> Result<Reply> {
    let executions = known_sandbox(call)?.state().executions.clone();
    let page = newest(call, &executions, execution)?;
    Ok(Reply::data(json!({"executions": page})))
}

pub fn list_jobs(call: &Call) -> Result<Reply> {
    let jobs = known_sandbox(call)?.state().jobs.clone();
    Ok(Reply::data(json!({"jobs": newest(call, &jobs, job)?})))
}

fn newest(
    call: &Call,
    history: &VecDeque<Arc<Process>>,
    view: fn(&Call, &Process) -> Value,
) -> Result<Value> {
    let page = Page::of(call)?.cut(history.iter().rev());
    Ok(page.map(|process| view(call, process)).collect())
}

pub fn get_job(call: &Call) -> Result<Reply> {
    let process = find_job(call)?;
    Ok(Reply::data(job(call, &process)))
}

pub async fn stop_job(call: &Call) -> Result<Reply> {
    let process = find_job(call)?;
    let force = call.parsed("force")? == Some(true);
    process.order(if force { Order::Kill } else { Order::Terminate });
    process.ended().await;
    Ok(Reply::data(job(call, &process)))
}

fn find_job(call: &Call) -> Result<Arc<Process>> {
    let sandbox = known_sandbox(call)?;
    let found = call
        .process()
        .filter(|it| it.role == Role::Job && it.sandbox_id == sandbox.id);
    found.ok_or_else(|| ApiError::not_found("job", &call.item))
}

pub fn execution(call: &Call, process: &Process) -> Value {
    let mut data = shared_fields(call, process);
    data["executionId"] = json!(process.id);
    if process.stdout.is_truncated() || process.stderr.is_truncated() {
        data["outputTruncated"] = json!(true);
    }
    data
}

fn job(call: &Call, process: &Process) -> Value {
    let mut data = shared_fields(call, process);
    data["jobId"] = json!(process.id);
    data
}

/// What executions and jobs have in common.
fn shared_fields(call: &Call, process: &Process) -> Value {
    let (end, completed_at) = process.outcome().unzip();
    let (status, error) = match &end {
        None => ("running", None),
        Some(End::Exited(1..)) if process.behaviours.has(Behaviour::FailedOnNonZero) => {
            ("failed", None)
        }
        Some(End::Exited(_)) => ("completed", None),
        Some(End::Stopped) => ("cancelled", None),
        Some(End::TimedOut) if process.role == Role::Job => {
            let most = humantime::format_duration(COMMAND_TIME);
            let error = format!("the job ran for longer than {most}");
            ("failed", Some(error))
        }
        Some(End::TimedOut) => {
            let error = "the command did not finish within its timeout";
            ("timeout", Some(error.to_owned()))
        }
        Some(End::OverLimit(cause) | End::NotStarted(cause)) => ("failed", Some(cause.clone())),
    };
    let [stdout, stderr] = stream_urls(call, process);
    without_nulls(json!({
        "sandboxId": process.sandbox_id,
        "command": process.command,
        "status": status,
        "exitCode": end.and_then(|_| process.exit_code()),
        "error": error,
        "durationMs": completed_at.map(|time| time.as_millisecond() - process.started_at.as_millisecond()),
        "startedAt": stamp(process.started_at),
        "completedAt": completed_at.map(stamp),
        "stdoutStreamUrl": stdout,
        "stderrStreamUrl": stderr,
    }))
}

/// The URLs of standard output and standard error, null for one that is ignored.
pub fn stream_urls(call: &Call, process: &Process) -> [Value; 2] {
    let url = |ignored: bool, name| {
        json!((!ignored).then(|| format!("{}/streams/{}/{name}", call.service.url, process.id)))
    };
    let combined = process.behaviours.has(Behaviour::CombinedStreams);
    let stderr = if combined { "stdout" } else { "stderr" };
    [
        url(process.capture.ignore_stdout, "stdout"),
        url(process.capture.ignore_stderr, stderr),
    ]
}

pub fn read_output(call: &Call) -> Result<Reply> {
    let missing = || ApiError::not_found("stream", &call.item);
    let process = call.process().ok_or_else(missing)?;
    Ok(Reply::Stream(call.stream(&process).clone()))
}

pub fn create_input(call: &Call) -> Reply {
    let id = new_id("stream", 32);
    let inputs = &mut call.service.registry().inputs;
    if inputs.len() == PENDING_INPUTS {
        inputs.pop_front();
    }
    inputs.push_back((id.clone(), Stream::default()));
    Reply::Json(json!({"id": id}))
}

/// Passes a request's body on as it arrives, since the client may keep its input open.
pub async fn write_input(call: &Call, body: impl futures::Stream<Item = Bytes>) -> Result<()> {
    /// Ends the input even if the client vanishes, which drops this function's future.
    struct Writing(Stream);
    impl Drop for Writing {
        fn drop(&mut self) {
            self.0.close();
        }
    }
    let writing = Writing(input(call, &call.item)?);
    let mut body = pin!(body);
    while let Some(chunk) = body.next().await {
        writing.0.write(&chunk);
        if writing.0.is_truncated() {
            let message = format!("stream {} is longer than the emulator keeps", call.item);
            return Err(ApiError::new(413, message));
        }
    }
    Ok(())
}

pub fn input(call: &Call, id: &str) -> Result<Stream> {
    let registry = call.service.registry();
    let found = registry.inputs.iter().find(|(known, _)| known == id);
    found
        .map(|(_, stream)| stream.clone())
        .ok_or_else(|| ApiError::not_found("stream", id))
}
