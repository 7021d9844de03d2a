//! Faults in a sandbox's life: creation, pause and resume, and timers.
//!
//! What is "lost on resume" is taken at the pause, so that every way of waking shows it.

use std::path::Path;
use std::time::Duration;

use cap_std::fs::MetadataExt;
use jiff::Timestamp;
use serde_json::Value;

use super::Kind::*;
use super::probes::*;
use super::{Detour, Fault, Memory};
use crate::emulator::call::Call;
use crate::emulator::call::Op::*;
use crate::emulator::disk::{Entry, HOME};
use crate::emulator::limits::DEFAULT_IDLE;
use crate::emulator::sandbox::{Event, State};

#[rustfmt::skip]
pub const FAULTS: &[Fault] = &[
    Fault::new("env-lost-on-resume", LostStateAfterResume, "Variables are gone after a pause and resume")
        .data(&[Pause], |call, _| change(call, |state| state.env.clear())),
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
            crash_if(on_disk(call, |disk| Ok(disk.tree(Path::new(HOME))?.entries.iter().any(is_link)))?)
        }),
    Fault::new("wedged-after-third-restore", LifecycleWedge, "After its third restore a sandbox runs no command, though it is idle")
        .before(&[Exec, CreateJob], |call, _| crash_if(count(call, Event::Restore) >= 3 && !status(call)?.has_ended())),

    Fault::new("not-ready-after-create", ReadinessRace, "A sandbox's first call answers 500 if it is a file call")
        .before(FILE_CALLS, |call, memory| crash_once_after(call, Event::Create, memory)),
    Fault::new("not-ready-after-resume", ReadinessRace, "The first call after a resume answers 500 if it is a file or env call")
        .before(FILE_CALLS, |call, memory| crash_once_after(call, Event::Resume, memory))
        .before(&[SetEnv], |call, memory| crash_once_after(call, Event::Resume, memory)),
    Fault::new("not-ready-after-restore", ReadinessRace, "The first exec after a restore answers 500")
        .before(&[Exec], |call, memory| crash_once_after(call, Event::Restore, memory)),

    Fault::new("create-env-ignored", OptionIgnored, "Variables given at creation are not set")
        .before(&[Create], |call, _| pass(take(&mut call.json, "env"))),
    Fault::new("create-files-ignored", OptionIgnored, "Files given at creation are not written")
        .before(&[Create], |call, _| pass((take(&mut call.json, "files"), take(call.json.get_mut("command")?, "files")))),
    Fault::new("memory-ignored", OptionIgnored, "A sandbox gets the default memory, whatever it asked for")
        .before(&[Create], |call, _| pass(take(call.json.get_mut("resources")?, "memory"))),
    Fault::new("env-delete-ignored", OptionIgnored, "Deleting a variable leaves it set")
        .before(&[SetEnv], |call, _| {
            call.json.get_mut("env")?.as_object_mut()?.retain(|_, value| !value.is_null());
            None
        }),

    Fault::new("idle-timeout-ignored", TimerLifecycle, "An idle sandbox never ends").slow()
        .data(&[Create], |call, data| change_new(call, data, |state| state.idle_timeout = Duration::MAX)),
    Fault::new("paused-timeout-ignored", TimerLifecycle, "A paused sandbox never ends").slow()
        .data(&[Create], |call, data| change_new(call, data, |state| state.paused_timeout = None)),
    Fault::new("idle-timeout-lost-on-resume", TimerLifecycle, "The idle time-out is the default one after a pause and resume").slow()
        .data(&[Pause], |call, _| change(call, |state| state.idle_timeout = DEFAULT_IDLE)),
    Fault::new("idle-timer-never-reset", TimerLifecycle, "The idle time-out counts from creation, however busy the sandbox is").slow()
        .data(&[Create], |call, data| {
            let sandbox = sandbox_in(call, data)?;
            tokio::spawn(async move {
                let _ = tokio::time::timeout(sandbox.spec.idle_timeout, sandbox.ended.cancelled()).await;
                sandbox.end().await;
            });
            None
        }),
];

fn change(call: &Call, edit: impl FnOnce(&mut State)) -> Option<()> {
    call.sandbox().ok().map(|sandbox| sandbox.update(edit))
}

fn change_new(call: &Call, created: &Value, edit: impl FnOnce(&mut State)) -> Option<()> {
    sandbox_in(call, created).map(|sandbox| sandbox.update(edit))
}

fn crash_once_after(call: &Call, event: Event, memory: &Memory) -> Option<Detour> {
    crash_if(memory.mark(&just_after(call, event)?))
}
