//! What `job logs` adds to a job's output.

use fuzz_host_checks::{errors, jobs};
use fuzz_host_sdk::records::Job;
use fuzz_host_sdk::{Check, Failure, Kind, Reply, Step, check};
use serde_json::Value;

const TIME_OF_READING: Failure = Failure::new(
    Kind::CorruptData,
    "`job logs` gives the time of reading as a line's `timestamp`",
);
const STALE: Failure = Failure::new(
    Kind::InconsistentState,
    "`job logs` waits for a job's end, and then calls it running",
);

fn logs(step: &Step, job: &Job) -> Reply {
    step.sandbox().call("job logs").with("job", job.id()).run()
}

pub const TIMESTAMPS: Check = Check::new(
    "timestamps",
    "A line has the same time at each reading",
    |step| {
        errors::needs_cli(step);
        let job = jobs::end_of(step.sandbox(), &jobs::start(step.sandbox(), "echo line"));
        let time = || {
            Some(serde_json::from_str::<Value>(logs(step, &job).stdout().lines().next()?).ok()?["timestamp"].to_string())
        };
        let (Some(first), Some(second)) = (time(), time()) else {
            check::skip("the log has no line with a time");
        };
        check::equal(TIME_OF_READING, first, second);
    },
);

/// The job closes its output only by ending.
pub const STATUS: Check = Check::new(
    "status",
    "The status is that at the end of the log",
    |step| {
        errors::needs_cli(step);
        let reply = logs(step, &jobs::start(step.sandbox(), "sleep 8; echo last"));
        let status = reply.fields().get::<Option<String>>("status");
        if !reply.stdout().contains("last") {
            check::skip("`job logs` did not wait for the end of the log");
        }
        let is_stale = status.as_deref() == Some("running");
        check::that(STALE, !is_stale, "completed", status);
    },
);
