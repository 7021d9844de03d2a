//! Commands that change a sandbox's state, one straight after another.
//!
//! The walk looks after each move, and a look can mend what a move has wedged. Here no file or
//! variable changes, so one look at the end is enough, and any two commands can be neighbours.

use fuzz_host_checks::{Mirror, errors, jobs, lifecycle};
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

pub fn burst(step: &Step, mirror: &mut Mirror) {
    let (sandbox, base) = (mirror.sandbox().clone(), step.name("burst"));
    // Each way of saving is first seen alone, so that its own faults get its own name.
    mirror.checkpoint(&base);
    draw::part(|| {
        mirror.restore(&base);
        mirror.check();
        mirror.pause();
        mirror.resume();
        mirror.check();
    });
    for number in 1..=14 {
        let name = format!("{base}{number}");
        draw::part(|| send(draw::weighted(&COMMANDS), &sandbox, &base, &name));
    }
    mirror.after_burst();
    mirror.check();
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
        // A service may keep only so many.
        Command::Checkpoint => drop(errors::may_refuse(sandbox.create_checkpoint(name), "")),
        Command::TimeOut => drop(sandbox.exec(["sleep", "5"]).with("timeout", "200ms").run()),
        Command::Fail => drop(sandbox.exec(["false"]).run()),
        Command::Job => drop(jobs::end_of(sandbox, &sandbox.start_job(["true"]).run())),
        Command::RefusedRestore => drop(errors::may_refuse(sandbox.restore(name), "")),
    }
}
