//! Faults in a sandbox's life: creation, pause and resume, and timers.
//!
//! A "lost on resume" fault strikes at the pause, so that it shows however the sandbox is woken.

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use cap_std::fs::MetadataExt;
use jiff::Timestamp;
use serde_json::Value;

use super::Kind::*;
use super::helpers::*;
use super::{Detour, Fault, Memory};
use crate::api;
use crate::call::Call;
use crate::call::Op::*;
use crate::disk::Entry;
use crate::limits::DEFAULT_IDLE;
use crate::sandbox::{Event, Sandbox, Spec, State, Status};

#[rustfmt::skip]
pub const FAULTS: &[Fault] = &[
    Fault::new("files-lost-on-resume", LostStateAfterResume, "All files but `.env` are gone after a pause and resume")
        .data(&[Pause], |call, _| lose(&*call.sandbox().ok()?, |entry| entry.path != Path::new(".env"))),
    Fault::new("checkpoints-lost-on-resume", LostStateAfterResume, "Checkpoints are gone after a pause and resume")
        .data(&[Pause], |call, _| change(call, |state| state.checkpoints.clear())),
    Fault::new("writes-lost-on-second-resume", LostStateAfterResume, "Files written between two pauses are gone after the second")
        .data(&[Pause], |call, _| {
            let sandbox = call.sandbox().ok()?;
            let paused_before = sandbox.state().events.iter().filter(|event| event.1 == Event::Pause).nth_back(1)?.2;
            let changed_at = |entry: &Entry| Timestamp::new(entry.metadata.ctime(), entry.metadata.ctime_nsec() as i32).unwrap_or_default();
            lose(&sandbox, |entry| entry.metadata.is_file() && changed_at(entry) > paused_before)
        }),

    Fault::new("second-pause-500", LifecycleWedge, "A sandbox that has been resumed cannot be paused again")
        .before(&[Pause], |call, _| crash_if(count(call, Event::Resume) > 0 && !status(call)?.has_ended())),
    Fault::new("pause-500-with-links", LifecycleWedge, "Pause answers 500 if the home holds a symbolic or hard link")
        .before(&[Pause], |call, _| {
            let is_link = |entry: &Entry| entry.metadata.is_symlink() || (entry.metadata.is_file() && entry.metadata.nlink() > 1);
            crash_if(holds(call, is_link)?)
        }),
    Fault::new("wedged-after-third-restore", LifecycleWedge, "After its third restore a sandbox runs no command, though it is idle")
        .before(&[Exec, CreateJob], |call, _| crash_if(count(call, Event::Restore) >= 3 && !status(call)?.has_ended())),
    Fault::new("pause-after-restore-wedges", LifecycleWedge, "A sandbox paused right after a restore, with no command between, cannot wake: resume, exec and job create answer 500")
        .before(&[Resume, Exec, CreateJob], |call, _| {
            let latest: Vec<_> = call.sandbox().ok()?.state().events.iter().rev().take(2).map(|event| event.1).collect();
            crash_if(latest == [Event::Pause, Event::Restore])
        }),
    Fault::new("double-pause-wedges", LifecycleWedge, "A sandbox that is told to pause while paused cannot wake: resume, exec and job create answer 500")
        .before(&[Pause], |call, memory| when(status(call)?.is_asleep()).and_then(|()| flag(call, memory)))
        .before(&[Resume, Exec, CreateJob], |call, memory| crash_if(is_flagged(call, memory) && status(call)?.is_asleep())),

    Fault::new("not-ready-after-create", ReadinessRace, "A sandbox's first call answers 500 if it is a file call")
        .before(FILE_CALLS, |call, memory| crash_once_after(call, Event::Create, memory)),
    Fault::new("not-ready-after-resume", ReadinessRace, "The first call after a resume answers 500 if it is a file or env call")
        .before(FILE_CALLS, |call, memory| crash_once_after(call, Event::Resume, memory))
        .before(&[SetEnv], |call, memory| crash_once_after(call, Event::Resume, memory)),
    Fault::new("not-ready-after-restore", ReadinessRace, "The first exec after a restore answers 500")
        .before(&[Exec], |call, memory| crash_once_after(call, Event::Restore, memory)),

    Fault::new("create-files-ignored", OptionIgnored, "Files given at creation are not written")
        .before(&[Create], |call, _| pass((take(&mut call.json, "files"), take(call.json.get_mut("command")?, "files")))),
    Fault::new("memory-ignored", OptionIgnored, "A sandbox gets the default memory, whatever it asked for")
        .before(&[Create], |call, _| pass(take(call.json.get_mut("resources")?, "memory"))),

    Fault::new("idle-timeout-ignored", TimerLifecycle, "An idle sandbox never ends").slow()
        .data(&[Create], |call, data| change_new(call, data, |state| state.idle_timeout = Duration::MAX)),
    Fault::new("paused-timeout-ignored", TimerLifecycle, "A paused sandbox never ends").slow()
        .data(&[Create], |call, data| change_new(call, data, |state| state.paused_timeout = None)),
    Fault::new("idle-timeout-lost-on-resume", TimerLifecycle, "The idle time-out is the default one after a pause and resume").slow()
        .data(&[Pause], |call, _| change(call, |state| state.idle_timeout = DEFAULT_IDLE)),
    Fault::new("idle-timer-never-reset", TimerLifecycle, "The idle time-out counts from creation, however busy the sandbox is").slow()
        .data(&[Create], |call, data| end_after(sandbox_in(call, data)?, |spec| Some(spec.idle_timeout))),
    Fault::new("paused-timer-survives-resume", TimerLifecycle, "The paused time-out is not cancelled by waking: the sandbox ends that long after its pause, even in use").slow()
        .data(&[Pause], |call, _| end_after(call.sandbox().ok()?, |spec| spec.paused_timeout)),

    Fault::new("nested-metadata-500", FailureOnValidInput, "Creating a sandbox whose metadata holds an object or an array answers 500")
        .before(&[Create], |call, _| crash_if(call.json["metadata"].as_object()?.values().any(|it| it.is_object() || it.is_array()))),

    Fault::new("refused-create-leaves-sandbox", Leak, "A create that is refused for an unknown runtime or snapshot leaves a live sandbox of that name")
        .after(&[Create], |call, reply, _| {
            let message = &reply.as_ref().err()?.message;
            when((message.starts_with("runtime ") || message.starts_with("snapshot ")) && message.contains("not found"))?;
            let mut bare = call.clone();
            bare.json.as_object_mut()?.retain(|field, _| ["name", "description", "resources"].contains(&field.as_str()));
            let _ = wait(api::answer(&bare));
            None
        }),
    Fault::new("pause-500-with-bun-folder", LifecycleWedge, "Pause answers 500 once the home has a `.bun` folder")
        .before(&[Pause], |call, _| crash_if(holds(call, |entry| entry.path == Path::new(".bun"))?)),
    Fault::new("paused-get-lacks-details", LostStateAfterResume, "While a sandbox is paused, `get` leaves out its runtime, resources and metadata")
        .data(&[Get], |call, data| status(call)?.is_asleep().then(|| _ = ["runtime", "resources", "metadata"].map(|it| take(data, it)))),
    Fault::new("exec-404-while-creating", ReadinessRace, "A sandbox is `creating` for a moment, and meanwhile exec answers a bare 404")
        .data(&[Create], |call, data| {
            when(call.json["command"].is_null())?;
            data["status"] = "creating".into();
            change_new(call, data, |state| state.enter(Status::Creating))
        })
        .before(&[Exec], |call, _| when(status(call)? == Status::Creating).and_then(|()| refuse(404, "not found"))),
    Fault::new("refused-create-keeps-name", Leak, "The name of a create that was refused stays taken")
        .after(&[Create], |call, reply, memory| reply.is_err().then(|| memory.mark(&call.json["name"].to_string())).and(None))
        .before(&[Create], |call, memory| {
            memory.recall(&call.json["name"].to_string())?;
            refuse(409, "a sandbox with this name already exists")
        }),
    Fault::new("one-runtime-cannot-start", FailureOnValidInput, "Create fails for the last of the listed runtimes")
        .before(&[Create], |call, _| {
            when(call.json["runtime"] == call.service.runtimes().last()?)?;
            refuse(400, "the image of this runtime could not be pulled")
        }),
    Fault::new("idle-timer-runs-while-paused", TimerLifecycle, "The idle time-out goes on during a pause, and ends the sandbox").slow()
        .data(&[Pause], |call, _| change(call, |state| state.paused_timeout = Some(state.idle_timeout))),
];

fn change_new(call: &Call, created: &Value, edit: impl FnOnce(&mut State)) -> Option<()> {
    sandbox_in(call, created).map(|sandbox| sandbox.update(edit))
}

fn crash_once_after(call: &Call, event: Event, memory: &Memory) -> Option<Detour> {
    crash_if(memory.mark(&just_after(call, event)?))
}

/// Ends the sandbox once one of its time-outs has passed from now, whatever it is doing then.
fn end_after(sandbox: Arc<Sandbox>, limit: fn(&Spec) -> Option<Duration>) -> Option<()> {
    let limit = limit(&sandbox.spec)?;
    tokio::spawn(async move {
        let _ = tokio::time::timeout(limit, sandbox.ended.cancelled()).await;
        sandbox.end().await;
    });
    None
}
