//! Calls at the same time. The service may say that it is busy, but must not mix them up.

use std::time::Duration;

use fuzz_host_checks::{SandboxModel, command, errors, executions, lifecycle};
use fuzz_host_sdk::records::Phase;
use fuzz_host_sdk::{
    Check, EntryKind, Failure, Kind, Refusal, Step, check, draw, generate, org, sleep,
};

const CROSSED: Failure = Failure::new(
    Kind::CorruptData,
    "commands that overlap do not each get their own result",
);
const ALL_REFUSED: Failure =
    Failure::new(Kind::Unresponsive, "commands that overlap are all refused");
const NOT_BUSY: Failure = Failure::new(
    Kind::InconsistentState,
    "a call that overlaps another fails, and not as busy",
);
const TORN: Failure = Failure::new(
    Kind::CorruptData,
    "writes to one file that overlap are mixed",
);
const SAME_SANDBOX: Failure = Failure::new(
    Kind::InconsistentState,
    "two creates at once give one sandbox",
);

fn accepted<T>(reply: Result<T, Refusal>) -> Option<T> {
    let is_busy = |refusal: &Refusal| {
        check::that(
            NOT_BUSY,
            refusal.is_conflict(),
            "success, or a busy error",
            refusal,
        );
        errors::is_clear(refusal, "");
    };
    reply.inspect_err(is_busy).ok()
}

/// Two commands at once. Through the CLI, which starts slowly, they run longer so as to overlap.
fn commands(step: &Step) {
    let sandbox = step.sandbox();
    let pause = if step.uses_cli() { "1.5" } else { "0.3" };
    let words = ["one", "two"].map(|which| format!("{which}-{}", generate::word()));
    let start = |word: &String| {
        sandbox
            .shell(&format!("echo {word}; sleep {pause}; echo {word}"))
            .start_attempt()
    };
    let replies = words
        .each_ref()
        .map(start)
        .map(|pending| accepted(pending.wait()));
    check::that(
        ALL_REFUSED,
        replies.iter().any(Option::is_some),
        "one of them runs",
        "neither does",
    );
    for (word, output) in words
        .iter()
        .zip(&replies)
        .filter_map(|(word, reply)| Some((word, reply.as_ref()?)))
    {
        let own =
            output.exit_code() == Some(0) && output.stdout().split_whitespace().eq([word, word]);
        if !own {
            // If the command also goes wrong when it runs alone, report that and not the overlap.
            command::prints(
                &start(word).wait().unwrap_or_else(|_| output.clone()),
                &format!("{word}\n{word}\n"),
            );
        }
        check::that(
            CROSSED,
            own,
            format_args!("{word} twice, and exit code 0"),
            output,
        );
    }
    command::answers(sandbox);
    executions::listed(sandbox, &replies.into_iter().flatten().collect::<Vec<_>>());
}

const BUSY: &str = "the API reference, Execute Command";

pub const TWO_COMMANDS: Check = Check::new(
    "two-commands",
    "Commands at once are not mixed up",
    commands,
)
.promised_by(BUSY);

pub const MANY_COMMANDS: Check =
    Check::new("many-commands", "No overlap mixes commands up", |step| {
        draw::list(2..=6, || commands(step));
    })
    .promised_by(BUSY);

pub const WRITES_AT_ONCE: Check =
    Check::new("writes-at-once", "Writes at once all take effect", |step| {
        let mut model = SandboxModel::new(step);
        model.make_folder("");
        let sandbox = model.sandbox().clone();
        let files = ["one", "two", "three"]
            .map(|name| (name, generate::content_of(draw::size(1..=70_000))));
        let pending = files
            .each_ref()
            .map(|(name, content)| sandbox.write(&model.path(name), content).start_attempt());
        for ((name, content), pending) in files.iter().zip(pending) {
            if accepted(pending.wait()).is_some() {
                model.uploaded(name, content);
            }
        }
        model.check();
        errors::needs_one_accepted(model.tree().paths(EntryKind::File).len());
    });

pub const ENV_AT_ONCE: Check =
    Check::new("env-at-once", "Variables set at once are all set", |step| {
        let (mut model, sandbox) = (SandboxModel::new(step), step.sandbox());
        let variables = ["ONE", "TWO", "THREE"].map(|name| (step.name(name), generate::word()));
        let pending = variables
            .clone()
            .map(|variable| sandbox.set_env([variable]).start_attempt());
        let set = variables
            .into_iter()
            .zip(pending)
            .filter_map(|(variable, pending)| accepted(pending.wait()).map(|_| variable));
        model.set_at_once(&set.collect::<Vec<_>>());
        model.check();
        errors::needs_one_accepted(model.variables().len());
    });

/// After overlapping writes to one file, it holds exactly the bytes of one of them.
pub const SAME_FILE: Check = Check::new("same-file", "Writes to one file are atomic", |step| {
    let mut model = SandboxModel::new(step);
    model.make_folder("");
    let (sandbox, path) = (model.sandbox().clone(), model.path("contested"));
    let contents = [(b'a', 200_000), (b'b', 70_000), (b'c', 10)].map(|(byte, len)| vec![byte; len]);
    let pending = contents
        .each_ref()
        .map(|content| sandbox.write(&path, content).start_attempt());
    let replies = pending.map(|pending| accepted(pending.wait()));
    if replies.iter().any(Option::is_some) {
        let actual = sandbox.read(&path).run();
        if !contents.contains(&actual) {
            // If the writes also go wrong one at a time, report that and not the overlap.
            for content in &contents {
                model.upload("contested", content);
                model.check_download("contested");
            }
            check::fail(
                TORN,
                "the bytes of one write",
                format_args!("{} other bytes", actual.len()),
            );
        }
        model.uploaded("contested", &actual);
    }
    model.check();
    errors::needs_one_accepted(replies.iter().flatten().count());
});

/// While a command runs, other calls either work or are refused as busy.
pub const BESIDE_A_COMMAND: Check = Check::new(
    "beside-a-command",
    "A command loses no other call",
    |step| {
        let mut model = SandboxModel::new(step);
        // If these calls also go wrong alone, report that and not the overlap.
        model.upload("alone", b"a command");
        model.check();
        model.set(&step.name("ALONE"), "alone");
        model.check();
        let sandbox = model.sandbox().clone();
        let seconds = if step.uses_cli() { "4" } else { "0.6" };
        let running = sandbox
            .shell(&format!("echo start; sleep {seconds}; echo end"))
            .start_attempt();
        sleep(Duration::from_millis(200));
        draw::part(|| {
            if accepted(sandbox.write(&model.path("beside"), "a command").attempt()).is_some() {
                model.uploaded("beside", b"a command");
            }
        });
        draw::part(|| {
            let variable = [(step.name("BESIDE"), generate::word())];
            if accepted(sandbox.set_env(variable.clone()).attempt()).is_some() {
                model.set_at_once(&variable);
            }
        });
        draw::part(|| accepted(sandbox.list(&model.path("")).attempt()));
        // If a command also fails when it runs alone, report that and not the overlap.
        let reply = running.wait().inspect_err(|_| command::answers(&sandbox));
        if let Some(output) = accepted(reply) {
            command::prints(&output, "start\nend\n");
        }
        model.after_overlap();
        model.check();
    },
);

/// Each checkpoint that is accepted exists.
pub const CHECKPOINTS_AT_ONCE: Check =
    Check::new("checkpoints-at-once", "Each checkpoint is made", |step| {
        let mut model = SandboxModel::new(step);
        let (sandbox, names) = (
            model.sandbox().clone(),
            ["one", "two"].map(|name| step.name(name)),
        );
        let pending = names
            .each_ref()
            .map(|name| sandbox.create_checkpoint(name).start_attempt());
        for (name, pending) in names.iter().zip(pending) {
            if let Some(checkpoint) = accepted(pending.wait()) {
                model.checkpointed(name, &checkpoint);
            }
        }
        errors::needs_one_accepted(model.checkpoints().len());
        model.check_checkpoints("two are made at once");
    });

pub const TWO_SANDBOXES: Check =
    Check::new("two-sandboxes", "Two sandboxes share nothing", |step| {
        let [one, two] = [(); 2]
            .map(|()| org::create().start())
            .map(|pending| pending.wait());
        check::that(SAME_SANDBOX, one.id() != two.id(), "two ids", one.id());
        let [mut one, mut two] = [one, two].map(|sandbox| {
            lifecycle::reaches(&sandbox, Phase::Ready, "create");
            SandboxModel::of(step, sandbox)
        });
        one.set(&step.name("MINE"), &generate::word());
        one.check();
        one.upload("mine", b"only here");
        one.check();
        two.make_folder("");
        two.never_set(&[step.name("MINE")]);
        two.check();
    })
    .promised_by("the API reference, Create Sandbox");

pub const PAUSE_BUSY: Check = Check::new(
    "pause-busy",
    "A pause during a command does no harm",
    |step| {
        let mut one = SandboxModel::new(step).plain();
        one.write("kept");
        let running = one.sandbox().exec(["sleep", "2"]).start_attempt();
        sleep(Duration::from_millis(500));
        if errors::may_put_off(one.sandbox().pause()).is_some() {
            // The running command may resume the sandbox, so accept either status.
            lifecycle::settles(one.sandbox());
            one.resume_if_paused();
        }
        drop(running.wait());
        one.check();
        executions::listed(one.sandbox(), &[]);
    },
);
