//! Faults in background jobs and their logs.

use std::sync::Arc;

use serde_json::json;

use super::Kind::*;
use super::helpers::*;
use super::{Detour, Fault};
use crate::api;
use crate::call::Op::*;
use crate::call::{Call, Reply};
use crate::process::{End, Order, Process, Role};
use crate::sandbox::Event;

#[rustfmt::skip]
pub const FAULTS: &[Fault] = &[
    Fault::new("wake-with-job-hangs", Hang, "An exec on a sandbox that was paused with a job running is never answered; `resume` works")
        .before(&[Exec], |call, _| (status(call)?.is_asleep() && !running_jobs(call).is_empty()).then_some(HANG)),
    Fault::new("destroying-ended-job-hangs", Hang, "Destroying a job that has already exited by itself is never answered")
        .before(&[StopJob], |call, _| matches!(call.process()?.outcome()?.0, End::Exited(_)).then_some(HANG)),
    Fault::new("empty-job-log-hangs", Hang, "Reading the log of an ended job is never answered if the job wrote nothing to that stream")
        .before(OUTPUT, |call, _| {
            let job = ended_job(call)?;
            let stream = call.stream(&job);
            (stream.size() == 0 && !stream.is_truncated()).then_some(HANG)
        }),

    Fault::new("quick-job-logs-lost", OutputTruncation, "A job that ends within half a second has no logs")
        .content(OUTPUT, |call, output| {
            let job = call.process().filter(|process| process.role == Role::Job)?;
            (job.outcome()?.1.duration_since(job.started_at).as_millis() < 500).then(|| output.clear())
        }),
    Fault::new("job-log-read-once", OutputTruncation, "The log of an ended job can be read once; each later read is empty")
        .before(OUTPUT, |call, memory| {
            ended_job(call)?;
            (!memory.mark(&format!("{} {:?}", call.item, call.op))).then(|| Detour::Answer(Ok(Reply::Bytes(Vec::new()))))
        }),

    Fault::new("job-exit-code-one", ExitCode, "Every job that fails reports exit code 1")
        .data(&[GetJob, ListJobs], |_, data| edit_exit_codes(rows(data, "jobs"), |code| code.min(1))),

    Fault::new("job-stop-leaves-processes", Leak, "A destroyed job is reported as cancelled, but its processes live on")
        .before(&[StopJob], |call, _| {
            call.process()?.finish(End::Stopped);
            call.op = GetJob;
            None
        }),

    Fault::new("job-destroy-stops-siblings", Concurrency, "Destroying a running job also cancels the sandbox's other running jobs")
        .before(&[StopJob], |call, _| {
            let jobs = running_jobs(call);
            when(jobs.iter().any(|job| job.id == call.item))?;
            jobs.iter().filter(|job| job.id != call.item).for_each(|job| job.order(Order::Kill));
            None
        }),

    Fault::new("jobs-stay-frozen-after-resume", LostStateAfterResume, "A job that was running at a pause is still `running` after `resume`, but makes no progress")
        .after(&[Resume], |call, reply, memory| {
            when(reply.is_ok() && memory.mark(&just_after(call, Event::Resume)?))?;
            running_jobs(call).iter().for_each(|job| job.order(Order::Freeze));
            None
        }),

    Fault::new("job-starts-twice", DuplicateEffect, "Creating a job starts two")
        .before(&[CreateJob], |_, _| Some(Detour::Twice)),
    Fault::new("resume-restarts-last-job", DuplicateEffect, "`resume` runs the sandbox's latest job again if that had exited before the pause")
        .after(&[Resume], |call, reply, memory| {
            when(reply.is_ok() && memory.mark(&just_after(call, Event::Resume)?))?;
            let job = call.sandbox().ok()?.state().jobs.back()?.clone();
            when(matches!(job.outcome()?.0, End::Exited(_)))?;
            let _ = wait(api::answer(&Call { op: CreateJob, json: json!({"command": job.command}), ..call.clone() }));
            None
        }),
];

fn ended_job(call: &Call) -> Option<Arc<Process>> {
    call.process()
        .filter(|it| it.role == Role::Job && !it.is_running())
}

fn running_jobs(call: &Call) -> Vec<Arc<Process>> {
    let jobs = call.sandbox().map(|sandbox| sandbox.state().jobs.clone());
    let jobs = jobs.into_iter().flatten();
    jobs.filter(|job| job.is_running()).collect()
}
