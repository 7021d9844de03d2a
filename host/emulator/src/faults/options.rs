//! Faults in what only some calls use: builds, packages, ports, input and following a log.

use std::time::Duration;

use futures::StreamExt;
use serde_json::json;

use super::Fault;
use super::Kind::*;
use super::helpers::*;
use crate::api;
use crate::call::Op::*;
use crate::sandbox::Status;

#[rustfmt::skip]
pub const FAULTS: &[Fault] = &[
    Fault::new("build-without-files-500", FailureOnValidInput, "Building a snapshot that has no files answers 500")
        .before(&[FinishBuild], |call, _| crash_if(call.json["fileCount"] == 0)),
    Fault::new("build-drops-variables", OptionIgnored, "A snapshot is built without its variables")
        .before(&[FinishBuild], |call, _| pass(take(&mut call.json, "env"))),
    Fault::new("build-drops-dependencies", OptionIgnored, "A snapshot is built without its packages")
        .before(&[FinishBuild], |call, _| pass(take(&mut call.json, "dependencies"))),
    Fault::new("build-drops-deep-files", SnapshotFidelity, "A sandbox from a built snapshot lacks what lies more than three folders down")
        .data(&[Create], |call, data| {
            when(api::resolve_snapshot(call, call.json["snapshot"].as_str()?).ok()?.sandbox_id.is_none())?;
            lose(&*sandbox_in(call, data)?, |entry| entry.path.iter().count() > 4)
        }),

    Fault::new("dependency-ignored", OptionIgnored, "A new sandbox does not get its packages")
        .before(&[Create], |call, _| pass(take(&mut call.json, "dependencies"))),
    Fault::new("port-off-by-one", OptionIgnored, "A sandbox's URL leads to the port below the one that was asked for")
        .before(&[Create], |call, _| {
            let port = call.json.pointer_mut("/network/port")?;
            *port = json!(port.as_u64()? - 1);
            None
        }),
    Fault::new("runtime-tool-dies", LifecycleWedge, "In the Node runtime, `node` exits with 1 at once")
        .before(&[Exec], |call, _| {
            when(call.sandbox().ok()?.spec.runtime.starts_with("node:") && call.json["command"][0] == "node")?;
            edit_argv(call, |_| vec!["false".to_owned()])
        }),

    Fault::new("stdin-dropped", OptionIgnored, "The command of `run` gets none of its input")
        .before(&[Create], |call, _| pass(take(call.json.get_mut("stream")?, "stdin"))),
    Fault::new("output-waits-for-stdin", Hang, "The output of `run` is held back until its input is closed")
        .after(&[Create], |call, reply, memory| {
            memory.note(data_of(reply)?["executionId"].as_str()?, call.json["stream"]["stdin"].clone());
            None
        })
        .before(&[ReadStdout], |call, memory| {
            let input = api::input(call, memory.recall(&call.item)?.as_str()?).ok()?;
            pass(wait(tokio::time::timeout(Duration::from_mins(1), input.follow().count())))
        }),
    Fault::new("follow-ends-after-a-line", EarlyReturn, "A log that is followed ends after its first line")
        .content(OUTPUT, |call, output| {
            call.text("follow")?;
            output.truncate(output.iter().position(|byte| *byte == b'\n')? + 1);
            None
        }),
    Fault::new("running-oneshot-outlives-delete", Leak, "The first delete of the sandbox of a `run` that is under way does nothing")
        .before(&[Delete], |call, memory| {
            pretend_if(call.sandbox().ok()?.spec.oneshot && status(call)? == Status::Running && memory.mark(&call.sandbox_id))
        }),
    Fault::new("lookup-misses-paused", ScopeResolution, "A client that has not met a sandbox before cannot find it while it is paused")
        .before(&[Lookup], |call, _| {
            when(status(call)?.is_asleep())?;
            refuse(404, format!("sandbox {} not found", call.sandbox_id))
        }),
];
