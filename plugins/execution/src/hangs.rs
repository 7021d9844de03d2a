//! Commands that tend to hang a service, or to break it for the next command.

use std::time::Duration;

use fuzz_host_checks::{command, errors, lifecycle};
use fuzz_host_sdk::records::Output;
use fuzz_host_sdk::{Call, Failure, Kind, Step, check, draw, generate, org};

/// These commands end within a second, so one that takes this long has hung.
const HANG: Duration = Duration::from_secs(25);

pub fn all(step: &Step) {
    let (sandbox, word) = (step.sandbox(), generate::word());
    let line = format!("{word}\n");
    draw::part(|| command::prints(&returns("reads stdin", sandbox.exec(["cat"])), ""));
    draw::part(|| {
        let script = format!("# a comment\ncat <<EOF\n{word}\nEOF\nif true\nthen :\nfi");
        command::prints(
            &returns("has a here-document", sandbox.shell(&script)),
            &line,
        );
    });
    draw::part(|| {
        // Without a terminal, the shell may warn.
        let output = returns(
            "is an interactive shell",
            sandbox.exec(["sh", "-ic", &format!("echo {word}")]),
        );
        command::exits(&output, 0);
        check::that(
            command::ALTERED,
            output.stdout().contains(&word),
            &word,
            output,
        );
    });
    draw::part(|| {
        let script = format!("sleep {} & echo {word}", HANG.as_secs() + 5);
        let output = returns("leaves a child in the background", sandbox.shell(&script));
        command::prints(&output, &line);
    });
    draw::part(|| {
        let output = returns(
            "closes its output early",
            sandbox.shell("exec >&- 2>&-; sleep 0.2; exit 3"),
        );
        command::exits(&output, 3);
    });
    command::answers(sandbox);
}

/// The command ends by itself, long before its time-out.
fn returns(shape: &str, call: Call<Output>) -> Output {
    let output = call.with("timeout", format!("{}s", HANG.as_secs())).run();
    let hung = output.status().as_deref() == Some("timeout") && output.duration() >= HANG;
    let failure = Failure::composed(Kind::Unresponsive, format!("a command that {shape} hangs"));
    check::that(failure, !hung, "it ends at once", &output);
    output
}

/// The command may die, or get the memory after all. Either way, the sandbox answers afterwards.
pub fn out_of_memory(_: &Step) {
    let sandbox = lifecycle::create(org::create().with("memory", "500Mi"));
    // `tail` keeps the whole of a line in memory.
    errors::may_refuse(
        sandbox
            .shell("head -c 600000000 /dev/zero | tail -n 1 | wc -c")
            .with("timeout", "2m"),
        "",
    );
    command::answers(&sandbox);
}
