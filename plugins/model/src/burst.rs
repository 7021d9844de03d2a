//! Commands that change a sandbox's state, one straight after another.
//!
//! The walk checks after each move, and that extra command can hide a bug that needs two operations
//! in a row. Here no file or variable changes, so one check at the end is enough.

use fuzz_host_checks::{SandboxModel, command, errors, jobs, lifecycle};
use fuzz_host_sdk::records::Phase;
use fuzz_host_sdk::{Check, Sandbox, Step, check, draw, incidentally};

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

/// Each command, its weight in a burst, and its name.
const COMMANDS: [(u32, Command, &str); 7] = [
    (4, Command::PauseAndResume, "a resume"),
    (3, Command::Restore, "a restore"),
    (3, Command::Checkpoint, "a checkpoint"),
    (3, Command::TimeOut, "a time-out"),
    (1, Command::Fail, "a command that fails"),
    (1, Command::Job, "a job"),
    (1, Command::RefusedRestore, "a refused restore"),
];

pub const BURST: Check = Check::new("burst", "Changes of state in a row lose nothing", |step| {
    let choices = COMMANDS.map(|(weight, command, _)| (weight, command));
    let (mut model, base) = saved(step);
    // A bug in a restore or in a pause alone gets its usual label first.
    draw::part(|| {
        model.restore(&base);
        model.check();
        model.check_pause_and_resume();
    });
    for number in 1..=14 {
        let name = format!("{base}{number}");
        draw::part(|| send(draw::weighted(&choices), step.sandbox(), &base, &name));
    }
    model.after_burst();
    model.check();
});

pub const PAUSE_AFTER: Check =
    Check::new("pause-after", "A pause can follow any command", |step| {
        after_each(step, Command::PauseAndResume);
    });

pub const CHECKPOINT_AFTER: Check = Check::new(
    "checkpoint-after",
    "A checkpoint can follow any command",
    |step| {
        after_each(step, Command::Checkpoint);
    },
);

pub const RESTORE_AFTER: Check = Check::new(
    "restore-after",
    "A restore can follow any command",
    |step| {
        after_each(step, Command::Restore);
    },
);

/// It only asks whether the sandbox still answers. Other checks compare what it holds.
fn after_each(step: &Step, second: Command) {
    let (sandbox, base) = (step.sandbox(), step.name("base"));
    sandbox.create_checkpoint(&base).incidental().run();
    for (number, (_, first, kind)) in COMMANDS.into_iter().enumerate() {
        check::input(&format!("after {kind}"), || {
            incidentally(|| send(first, sandbox, &base, &format!("{base}{number}a")));
            send(second, sandbox, &base, &format!("{base}{number}b"));
            command::answers(sandbox);
        });
    }
}

/// A model with a file and a variable, and the name of a checkpoint of it.
fn saved(step: &Step) -> (SandboxModel<'_>, String) {
    let (mut model, name) = (SandboxModel::new(step).plain(), step.name("base"));
    model.write("file");
    model.set(&step.name("VALUE"), "kept");
    model.checkpoint(&name);
    (model, name)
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
