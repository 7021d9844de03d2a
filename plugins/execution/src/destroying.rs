//! Destroying a job, and what that must and must not end.

use fuzz_host_checks::heartbeat::Heartbeat;
use fuzz_host_checks::jobs::{ORPHAN, WRONG_LOGS, end_of, needs_log, start};
use fuzz_host_checks::listing::LAG;
use fuzz_host_sdk::records::Job;
use fuzz_host_sdk::{Check, Failure, Kind, Step, check, draw, poll};

use crate::jobs::JOB_HELP;

const NEVER_STARTS: Failure = Failure::new(Kind::Unresponsive, "a job does not start");
const ENDS_EARLY: Failure = Failure::new(
    Kind::InconsistentState,
    "a job that is running is reported as finished",
);
const DESTROYED_SUCCEEDS: Failure = Failure::new(
    Kind::WrongExitCode,
    "a job that was destroyed is reported as a success",
);
const DESTROYED_LOGS_LOST: Failure =
    Failure::new(Kind::CorruptData, "a job that was destroyed loses its logs");
const UNRELATED_ENDS: Failure = Failure::new(
    Kind::InconsistentState,
    "a job ends with another job or command",
);

pub const JOB_DESTROY: Check = Check::new("job-destroy", "A destroyed job is no success", |step| {
    let (job, _) = destroyed(step);
    let success = job.status() == "completed" && job.exit_code() == Some(0);
    check::that(
        DESTROYED_SUCCEEDS,
        !success,
        "`cancelled`, or a failure",
        &job,
    );
})
.promised_by(JOB_HELP);

pub const JOB_CHILDREN: Check =
    Check::new("job-children", "A destroyed job's children end", |step| {
        let (_, beats) = destroyed(step);
        Heartbeat::new(step.sandbox(), &beats).stops(ORPHAN);
    });

pub const DESTROYED_LOGS: Check =
    Check::new("destroyed-logs", "A destroyed job has logs", |step| {
        let (job, _) = destroyed(step);
        needs_log(&job);
        // Only the first line is compared, since the shell may add one about its killed child.
        let kept = |logs: &Vec<String>| logs.first().is_some_and(|line| line == "early");
        let logs = poll(LAG, || step.sandbox().job_logs(&job.id()).run(), kept);
        check::that(
            DESTROYED_LOGS_LOST.explained_by([WRONG_LOGS]),
            kept(&logs),
            "what it had printed",
            logs,
        );
    });

pub const OTHER_JOBS: Check =
    Check::new("other-jobs", "A job outlives what ends beside it", |step| {
        let sandbox = step.sandbox();
        let unrelated = start(sandbox, "sleep 900");
        draw::part(|| sandbox.shell("sleep 2").with("timeout", "200ms").run());
        draw::part(|| {
            let other = start(sandbox, "sleep 900");
            sandbox.destroy_job(&other.id()).run();
            end_of(sandbox, &other);
        });
        let job = sandbox.job(&unrelated.id()).run();
        check::that(UNRELATED_ENDS, !job.is_finished(), "it still runs", &job);
        sandbox.destroy_job(&job.id()).switch("force").run();
        end_of(sandbox, &job);
    })
    .promised_by(JOB_HELP);

/// A job with a child, once it has been destroyed, and the file that the child wrote to. With
/// `--force`, the job ignores SIGTERM.
fn destroyed(step: &Step) -> (Job, String) {
    let shared = step.shared("destroyed", |step| {
        let (sandbox, beats) = (step.sandbox(), step.path("beats"));
        let heartbeat = Heartbeat::new(sandbox, &beats);
        let force = draw::boolean(0.5);
        let ignore_term = if force { "trap '' TERM; " } else { "" };
        let job = start(
            sandbox,
            &format!("{ignore_term}echo early; {} wait", heartbeat.start()),
        );
        check::that(
            NEVER_STARTS,
            heartbeat.has_started(),
            "it writes to its file",
            "it does not",
        );
        let running = sandbox.job(&job.id()).run();
        check::that(
            ENDS_EARLY,
            !running.is_finished(),
            "pending or running",
            running,
        );
        let destroy = sandbox.destroy_job(&job.id());
        destroy.with_each("force", force.then_some("true")).run();
        (end_of(sandbox, &job), beats)
    });
    shared.clone()
}
