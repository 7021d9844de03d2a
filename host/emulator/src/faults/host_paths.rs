//! Faults that exercise fuzz-host's own set-up, teardown and filing, and bad environments.

use serde_json::json;

use super::Kind::HostPath;
use super::helpers::*;
use super::{Detour, Fault};
use crate::call::Op::*;
use crate::call::{Call, Reply};
use crate::error::ApiError;
use crate::sandbox::Status;

/// The id of the execution that `probe-succeeds` makes up.
const FAKE_EXECUTION: &str = "exe_00000000000000000000000000000000";

#[rustfmt::skip]
pub const FAULTS: &[Fault] = &[
    Fault::new("create-500", HostPath, "Creating a sandbox answers 500")
        .before(&[Create], |_, _| crash_if(true)),
    Fault::new("create-reply-lost", HostPath, "The first sandbox is created but answered with 502, so a retry makes a twin")
        .after(&[Create], |_, reply, memory| (reply.is_ok() && memory.next() == 1).then(|| Err(ApiError::new(502, "bad gateway")))),
    Fault::new("create-answers-500-late", HostPath, "A sandbox is created, and then answered with 500")
        .after(&[Create], |_, reply, _| reply.is_ok().then(server_error)),
    Fault::new("exec-reply-lost", HostPath, "The first exec is started but answered with 502, so a retry runs it again")
        .after(&[Exec], |_, reply, memory| (reply.is_ok() && memory.next() == 1).then(|| Err(ApiError::new(502, "bad gateway")))),
    Fault::new("first-resume-502", HostPath, "The first resume of each sandbox answers 502, and works when it is sent again")
        .before(&[Resume], |call, memory| when(memory.mark(&call.sandbox_id)).and_then(|()| refuse(502, "bad gateway"))),
    Fault::new("outage", HostPath, "Every call on a live sandbox but get, list and delete answers 500")
        .before(ALL, |call, _| crash_if(!matches!(call.op, Lookup | Get | GetStatus | Delete) && !status(call)?.has_ended())),
    Fault::new("delete-fails", HostPath, "Deleting a sandbox answers 500")
        .before(&[Delete], |_, _| crash_if(true)),
    Fault::new("delete-ignored", HostPath, "Deleting a sandbox reports success and leaves it")
        .before(&[Delete], |_, _| pretend_if(true)),
    Fault::new("probe-succeeds", HostPath, "An exec on a deleted sandbox succeeds")
        .before(&[Exec], |call, _| status(call)?.has_ended().then(|| fake_execution(call)))
        .before(&[GetExecution], |call, _| (call.item == FAKE_EXECUTION).then(|| fake_execution(call))),
    Fault::new("probe-500", HostPath, "An exec on a deleted sandbox answers 500")
        .before(&[Exec], |call, _| crash_if(status(call)?.has_ended())),
    Fault::new("task-create-fails", HostPath, "Creating a task answers 500")
        .before(&[CreateTask], |_, _| crash_if(true)),
    Fault::new("task-reply-lost", HostPath, "A task is stored but answered with 500, once for each title")
        .after(&[CreateTask], |call, reply, memory| (reply.is_ok() && memory.mark(call.json["title"].as_str()?)).then(server_error)),
    Fault::new("rate-limit", HostPath, "The last 3 of every 40 requests answer 429")
        .before(ALL, |call, memory| {
            when(!OUTPUT.contains(&call.op) && (memory.next() - 1) % 40 >= 37)?;
            refuse(429, "rate limit exceeded: too many requests, try again in a second")
        }),
    Fault::new("quota", HostPath, "Creating a third live sandbox answers 402")
        .before(&[Create], |call, _| {
            when(call.service.registry().live().count() >= 2)?;
            refuse(402, "quota exceeded: this organization may have 2 live sandboxes")
        }),
    Fault::new("unauthorized", HostPath, "Every request answers 401")
        .before(ALL, |_, _| refuse(401, "unauthorized: the API key has expired")),
    Fault::new("gateway-404", HostPath, "Every request answers 404")
        .before(ALL, |_, _| refuse(404, "no route matches the request")),
    Fault::new("deleted-by-other", HostPath, "The first sandbox to run an exec is deleted by someone else when that ends")
        .after(&[Exec], |call, reply, memory| {
            when(reply.is_ok() && memory.next() == 1)?;
            let sandbox = call.sandbox().ok()?;
            tokio::spawn(async move {
                sandbox.wait_for(|status| status != Status::Running).await;
                sandbox.end().await;
            });
            None
        }),
    Fault::new("echoes-key", HostPath, "An exec answers 500 with a message that quotes the Authorization header")
        .before(&[Exec], |call, _| {
            when(!status(call)?.has_ended())?;
            refuse(500, format!("upstream request failed (Authorization: {})", call.authorization))
        }),
];

fn fake_execution(call: &Call) -> Detour {
    let execution = json!({"executionId": FAKE_EXECUTION, "sandboxId": call.sandbox_id, "status": "completed", "exitCode": 0, "durationMs": 1});
    Detour::Answer(Ok(Reply::data(execution)))
}
