//! Commands that change a sandbox's state, one straight after another.
//!
//! The walk checks after each move, and that extra command can hide a bug that needs two operations
//! in a row. Here no file or variable changes, so one check at the end is enough.

use fuzz_host_checks::{SandboxModel, errors, jobs, lifecycle};
use fuzz_host_sdk::records::Phase;
use fuzz_host_sdk::{Sandbox, Step, draw};

#[derive(Clone, Copy)]
enum Command {
    PauseAndResume,
    Restore,
    Checkpoint,
    TimeOut,
    Fail,
    Job,
    RefusedRestore,
}

const COMMANDS: [(u32, Command); 7] = [
    (4, Command::PauseAndResume),
    (3, Command::Restore),
    (3, Command::Checkpoint),
    (3, Command::TimeOut),
    (1, Command::Fail),
    (1, Command::Job),
    (1, Command::RefusedRestore),
];

pub fn burst(step: &Step, model: &mut SandboxModel) {
    let (sandbox, base) = (model.sandbox().clone(), step.name("burst"));
    // Check a restore and a pause separately first, so that a bug in either gets its usual label.
    model.checkpoint(&base);
    draw::part(|| {
        model.restore(&base);
        model.check();
        model.check_pause_and_resume();
    });
    for number in 1..=14 {
        let name = format!("{base}{number}");
        draw::part(|| send(draw::weighted(&COMMANDS), &sandbox, &base, &name));
    }
    model.after_burst();
    model.check();
}

fn send(command: Command, sandbox: &Sandbox, base: &str, name: &str) {
    match command {
        Command::PauseAndResume => {
            sandbox.pause().run();
            lifecycle::reaches(sandbox, Phase::Asleep, "pause");
            sandbox.resume().run();
            lifecycle::reaches(sandbox, Phase::Ready, "resume");
        }
        Command::Restore => {
            sandbox.restore(base).run();
            lifecycle::reaches(sandbox, Phase::Ready, "checkpoint restore");
        }
        // A service may limit the number of checkpoints.
        Command::Checkpoint => drop(errors::may_refuse(sandbox.create_checkpoint(name), "")),
        Command::TimeOut => drop(sandbox.exec(["sleep", "5"]).with("timeout", "200ms").run()),
        Command::Fail => drop(sandbox.exec(["false"]).run()),
        Command::Job => drop(jobs::end_of(sandbox, &sandbox.start_job(["true"]).run())),
        Command::RefusedRestore => drop(errors::may_refuse(sandbox.restore(name), "")),
    }
}
