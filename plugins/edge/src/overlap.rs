//! Calls at the same time. The service may say that it is busy, but must not mix them up.

use std::time::Duration;

use fuzz_host_checks::{Mirror, command, errors, executions, lifecycle};
use fuzz_host_sdk::records::Phase;
use fuzz_host_sdk::{Fault, Kind, Refusal, Step, check, draw, generate, org, sleep};

const CROSSED: Fault = Fault::new(
    Kind::CorruptData,
    "commands that overlap do not each get their own result",
);
const ALL_REFUSED: Fault = Fault::new(Kind::Unresponsive, "commands that overlap are all refused");
const NOT_BUSY: Fault = Fault::new(
    Kind::InconsistentState,
    "a call that overlaps another fails, and not as busy",
);
const SAME_SANDBOX: Fault = Fault::new(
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

/// The first lasts long enough that the second meets it, though the CLI starts slowly and retries.
pub fn commands(step: &Step) {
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
            // A fault that one command shows alone is not one of overlapping.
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

pub fn many_commands(step: &Step) {
    draw::list(2..=6, || commands(step));
}

/// Writes to different files, and to different variables, all take effect.
pub fn writes(step: &Step, mirror: &mut Mirror) {
    mirror.make_folder("");
    mirror.check();
    let sandbox = mirror.sandbox().clone();
    let files =
        ["one", "two", "three"].map(|name| (name, generate::content_of(draw::size(1..=70_000))));
    let pending = files
        .each_ref()
        .map(|(name, content)| sandbox.write(&mirror.path(name), content).start_attempt());
    for ((name, content), pending) in files.iter().zip(pending) {
        if accepted(pending.wait()).is_some() {
            mirror.uploaded(name, content);
        }
    }
    mirror.check();
    let variables = ["ONE", "TWO", "THREE"].map(|name| (step.name(name), generate::word()));
    let pending = variables
        .clone()
        .map(|variable| sandbox.set_env([variable]).start_attempt());
    let set = variables
        .into_iter()
        .zip(pending)
        .filter_map(|(variable, pending)| accepted(pending.wait()).map(|_| variable));
    mirror.set_at_once(&set.collect::<Vec<_>>());
    mirror.check();
}

pub fn sandboxes(step: &Step) {
    let [one, two] = [(); 2]
        .map(|()| org::create().start())
        .map(|pending| pending.wait());
    check::that(SAME_SANDBOX, one.id() != two.id(), "two ids", one.id());
    let [mut one, mut two] = [one, two].map(|sandbox| {
        lifecycle::reaches(&sandbox, Phase::Ready, "create");
        Mirror::of(step, sandbox)
    });
    one.set(&step.name("MINE"), &generate::word());
    one.upload("mine", b"only here");
    two.make_folder("");
    two.never_set(&[step.name("MINE")]);
    two.check();

    let running = one.sandbox().exec(["sleep", "2"]).start_attempt();
    sleep(Duration::from_millis(500));
    if errors::may_refuse(one.sandbox().pause(), "").is_some() {
        // The command may wake it again, so its status says nothing yet.
        lifecycle::settles(one.sandbox());
        one.resume_if_paused();
    }
    drop(running.wait());
    one.check();
    executions::listed(one.sandbox(), &[]);
}
