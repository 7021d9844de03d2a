//! Commands that tend to hang a service, or to break it for the next command.

use std::time::Duration;

use fuzz_host_checks::{command, errors, lifecycle};
use fuzz_host_sdk::records::Output;
use fuzz_host_sdk::{Call, Check, Failure, Kind, check, generate, org};

/// These commands end within a second, so one that takes this long has hung.
const HANG: Duration = Duration::from_secs(25);

pub const READS_STDIN: Check = Check::new("reads-stdin", "A command's stdin is empty", |step| {
    command::prints(&returns("reads stdin", step.sandbox().exec(["cat"])), "");
});

pub const HERE_DOCUMENT: Check =
    Check::new("here-document", "A script of many lines ends", |step| {
        let word = generate::word();
        let script = format!("# a comment\ncat <<EOF\n{word}\nEOF\nif true\nthen :\nfi");
        let output = returns("has a here-document", step.sandbox().shell(&script));
        command::prints(&output, &format!("{word}\n"));
        command::answers(step.sandbox());
    });

pub const INTERACTIVE: Check = Check::new("interactive", "An interactive shell ends", |step| {
    let word = generate::word();
    let call = step.sandbox().exec(["sh", "-ic", &format!("echo {word}")]);
    let output = returns("is an interactive shell", call);
    command::exits(&output, 0);
    if !output.stdout().contains(&word) {
        command::rule_out_arguments(step.sandbox(), &["two words".to_owned()]);
    }
    // Without a terminal, the shell may add a warning.
    check::that(
        command::ALTERED,
        output.stdout().contains(&word),
        &word,
        output,
    );
});

pub const CHILD: Check = Check::new(
    "child",
    "A child in the background delays no reply",
    |step| {
        let word = generate::word();
        let script = format!("sleep {} & echo {word}", HANG.as_secs() + 5);
        let output = returns(
            "leaves a child in the background",
            step.sandbox().shell(&script),
        );
        command::prints(&output, &format!("{word}\n"));
    },
);

pub const CLOSED_OUTPUT: Check =
    Check::new("closed-output", "A command outlives its output", |step| {
        let call = step.sandbox().shell("exec >&- 2>&-; sleep 0.2; exit 3");
        command::exits(&returns("closes its output early", call), 3);
        command::answers(step.sandbox());
    });

/// The command ends by itself, long before its time-out.
fn returns(shape: &str, call: Call<Output>) -> Output {
    let output = call.with("timeout", format!("{}s", HANG.as_secs())).run();
    let hung = output.status().as_deref() == Some("timeout") && output.duration() >= HANG;
    let failure = Failure::composed(Kind::Unresponsive, format!("a command that {shape} hangs"));
    check::that(failure, !hung, "it ends at once", &output);
    output
}

/// The command may die, or get the memory after all. Either way, the sandbox answers afterwards.
pub const OUT_OF_MEMORY: Check = Check::new(
    "out-of-memory",
    "A sandbox outlives a greedy command",
    |_| {
        let sandbox = lifecycle::create(org::create().with("memory", "500Mi"));
        // `tail` keeps the whole of a line in memory.
        errors::may_refuse(
            sandbox
                .shell("head -c 600000000 /dev/zero | tail -n 1 | wc -c")
                .with("timeout", "2m"),
            "",
        );
        command::answers(&sandbox);
    },
);
