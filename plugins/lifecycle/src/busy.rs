//! A sandbox that is saved and paused while it has jobs.

use std::time::Duration;

use fuzz_host_checks::heartbeat::Heartbeat;
use fuzz_host_checks::{Mirror, command, errors, jobs, lifecycle};
use fuzz_host_sdk::records::Phase;
use fuzz_host_sdk::{Fault, Kind, Step, check, draw, poll};

const PATIENCE: Duration = Duration::from_secs(15);

const FROZEN: Fault = Fault::new(
    Kind::InconsistentState,
    "a job is said to run after pause and resume, and does not",
);
const REPEATED: Fault = Fault::new(
    Kind::InconsistentState,
    "a job runs twice across pause and resume",
);

#[derive(Clone, Copy)]
enum Waker {
    Resume,
    Exec,
    Job,
}

/// A job may be a reason to refuse a checkpoint or a pause, and a pause may end it. But nothing
/// hangs, is lost or runs twice. The job may still run when the sandbox is deleted.
pub fn with_jobs(step: &Step, mirror: &mut Mirror) {
    let sandbox = mirror.sandbox().clone();
    let heartbeat = Heartbeat::new(&sandbox, &format!("{}-beats", step.folder_path()));
    let running = jobs::start(&sandbox, &format!("{} wait", heartbeat.start()));
    let runs = format!("{}-job-runs", step.folder_path());
    let sign = format!("echo >> {runs}");
    jobs::end_of(&sandbox, &jobs::start(&sandbox, &sign));

    mirror.try_checkpoint(&step.name("busy"));
    let mut started = 1;
    if errors::may_refuse(sandbox.pause(), "").is_some() {
        lifecycle::reaches(&sandbox, Phase::Asleep, "pause");
        match draw::weighted(&[(2, Waker::Resume), (1, Waker::Exec), (1, Waker::Job)]) {
            Waker::Resume => mirror.resume(),
            Waker::Exec => mirror.wake(),
            Waker::Job => {
                let job = errors::may_refuse(sandbox.start_job(["sh", "-c", &sign]), "");
                mirror.resume_if_paused();
                started += job.map(|job| jobs::end_of(&sandbox, &job)).iter().count();
            }
        }
    }
    mirror.check();

    let is_truthful = || heartbeat.beats() || sandbox.job(&running.id()).run().is_finished();
    let truthful = poll(PATIENCE, is_truthful, |holds| *holds);
    check::that(
        FROZEN,
        truthful,
        "it goes on, or has ended",
        "it stands still",
    );
    let count = command::read(&sandbox, &format!("wc -l < {runs}"));
    let repeated = count.trim().parse().is_ok_and(|runs: usize| runs > started);
    check::that(REPEATED, !repeated, format_args!("{started} runs"), count);
}
