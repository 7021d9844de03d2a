//! What must hold of any background job.

use std::time::Duration;

use fuzz_host_sdk::records::Job;
use fuzz_host_sdk::{Failure, Judgement, Kind, Sandbox, check, poll};

const PATIENCE: Duration = Duration::from_secs(30);

const WRONG_COMMAND: Failure =
    Failure::new(Kind::CorruptData, "a job's record has another command");
const STUCK: Failure = Failure::new(
    Kind::InconsistentState,
    "a job stays pending or running after its end",
);

pub const WRONG_LOGS: Failure =
    Failure::new(Kind::CorruptData, "a job's logs are incomplete or altered");
pub const ORPHAN: Failure = Failure::new(
    Kind::InconsistentState,
    "`job destroy` leaves the job's processes running",
);

/// Starts a shell script as a job.
pub fn start(sandbox: &Sandbox, script: &str) -> Job {
    let argv = ["sh", "-c", script];
    let job = sandbox.start_job(argv).run();
    check::equal(
        WRONG_COMMAND.judged(Judgement::field("command", [argv.to_vec()])),
        &argv[..],
        job.command(),
    );
    job
}

/// The record of a job that is about to end, once it has.
pub fn end_of(sandbox: &Sandbox, job: &Job) -> Job {
    let job = poll(
        PATIENCE,
        || sandbox.job(&job.id()).incidental().run(),
        Job::is_finished,
    );
    let ended = Judgement::field("status", ["completed", "failed", "cancelled"]);
    check::that(
        STUCK.judged(ended),
        job.is_finished(),
        "a final status",
        &job,
    );
    job
}

/// The URL of the job's `stdout` or `stderr`. Without one, that log cannot be read.
pub fn stream_url(job: &Job, stream: &str) -> Option<String> {
    job.fields().get(&format!("{stream}StreamUrl"))
}

/// Skips a check of the job's log, unless it has one.
pub fn needs_log(job: &Job) {
    if stream_url(job, "stdout").is_none() {
        check::skip("the job has no log to read");
    }
}
