//! A sandbox that is saved and paused while it has jobs.

use std::time::Duration;

use fuzz_host_checks::heartbeat::Heartbeat;
use fuzz_host_checks::{SandboxModel, command, errors, jobs, lifecycle};
use fuzz_host_sdk::records::Phase;
use fuzz_host_sdk::{Failure, Kind, Step, check, draw, poll};

const PATIENCE: Duration = Duration::from_secs(15);

const FROZEN: Failure = Failure::new(
    Kind::InconsistentState,
    "a job is said to run after pause and resume, and does not",
);
const REPEATED: Failure = Failure::new(
    Kind::InconsistentState,
    "a job runs twice across pause and resume",
);

#[derive(Clone, Copy)]
enum Waker {
    Resume,
    Exec,
    Job,
}

/// With a job running, the service may refuse a checkpoint or a pause, and a pause may end the job.
/// But nothing may hang, be lost or run twice. The job is left running, for the delete to meet.
pub fn with_jobs(step: &Step, model: &mut SandboxModel) {
    let sandbox = model.sandbox().clone();
    let heartbeat = Heartbeat::new(&sandbox, &format!("{}-beats", step.folder_path()));
    let running = jobs::start(&sandbox, &format!("{} wait", heartbeat.start()));
    let runs = format!("{}-job-runs", step.folder_path());
    let count_run = format!("echo >> {runs}");
    jobs::end_of(&sandbox, &jobs::start(&sandbox, &count_run));

    model.try_checkpoint(&step.name("busy"));
    let mut started = 1;
    if errors::may_refuse(sandbox.pause(), "").is_some() {
        lifecycle::reaches(&sandbox, Phase::Asleep, "pause");
        match draw::weighted(&[(2, Waker::Resume), (1, Waker::Exec), (1, Waker::Job)]) {
            Waker::Resume => model.resume(),
            Waker::Exec => model.wake(),
            Waker::Job => {
                let job = errors::may_refuse(sandbox.start_job(["sh", "-c", &count_run]), "");
                model.resume_if_paused();
                started += job.map(|job| jobs::end_of(&sandbox, &job)).iter().count();
            }
        }
    }
    model.check();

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
