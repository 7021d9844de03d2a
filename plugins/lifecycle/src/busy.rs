//! A sandbox that is saved and paused while it has jobs.

use std::time::Duration;

use fuzz_host_checks::command::HOME;
use fuzz_host_checks::heartbeat::Heartbeat;
use fuzz_host_checks::{SandboxModel, command, errors, jobs, lifecycle};
use fuzz_host_sdk::records::Phase;
use fuzz_host_sdk::{Check, Failure, Kind, check, poll};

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
pub const JOBS_PAUSED: Check = Check::new(
    "jobs-paused",
    "No job hangs or repeats across a pause",
    |step| {
        let mut model = SandboxModel::new(step).plain();
        for (kind, waker) in [
            ("resume", Waker::Resume),
            ("exec", Waker::Exec),
            ("job", Waker::Job),
        ] {
            check::input(&format!("woken by {kind}"), || {
                with_jobs(&step.name(kind), &mut model, waker)
            });
        }
    },
);

fn with_jobs(name: &str, model: &mut SandboxModel, waker: Waker) {
    let sandbox = model.sandbox().clone();
    let heartbeat = Heartbeat::new(&sandbox, &format!("{HOME}/{name}-beats"));
    let running = jobs::start(&sandbox, &format!("{} wait", heartbeat.start()));
    let runs = format!("{HOME}/{name}-job-runs");
    let count_run = format!("echo >> {runs}");
    jobs::end_of(&sandbox, &jobs::start(&sandbox, &count_run));

    model.try_checkpoint(name);
    let mut started = 1;
    if errors::may_put_off(sandbox.pause()).is_some() {
        lifecycle::reaches(&sandbox, Phase::Asleep, "pause");
        match waker {
            Waker::Resume => model.resume(),
            Waker::Exec => _ = model.wake(),
            Waker::Job => {
                let job = errors::may_put_off(sandbox.start_job(["sh", "-c", &count_run]));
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
    errors::may_refuse(sandbox.destroy_job(&running.id()).switch("force"), "");
}
