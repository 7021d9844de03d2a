//! What goes into a command and how it ends: arguments, exit codes and records.

use fuzz_host_checks::command;
use fuzz_host_checks::{errors, executions, inputs, listing};
use fuzz_host_sdk::generate::{self, Printout};
use fuzz_host_sdk::records::Output;
use fuzz_host_sdk::{Check, Failure, Kind, Step, check, draw};

use crate::run_log::RunLog;

const FALSE_SUCCESS: Failure = Failure::new(
    Kind::WrongExitCode,
    "a command that cannot start is reported as a success",
);
const SIGNAL_IGNORED: Failure = Failure::new(
    Kind::WrongExitCode,
    "a command that a signal kills is reported as a success",
);

const ARGV: &str = "the API reference, Execute Command";
const EXIT_CODE: &str = "the fix of agentuity/sdk#1257";

pub const ARGUMENTS: Check = Check::new("arguments", "Arguments arrive unchanged", |step| {
    inputs::together_or_apart(&inputs::hard_values(), |arguments| echo(step, arguments));
})
.promised_by(ARGV);

pub const DRAWN_ARGUMENTS: Check = Check::new("drawn-arguments", "Any arguments arrive", |step| {
    draw::list(1..=8, || echo(step, &generate::argv(1..=6)));
})
.promised_by(ARGV);

pub const LONG_ARGUMENTS: Check =
    Check::new("long-arguments", "A long command line arrives", |step| {
        let length = generate::size_near(draw::part(|| 65_536).unwrap_or(256));
        let mut arguments = vec![Printout::new(length, " ", "").text().to_owned()];
        arguments
            .extend((0..draw::part(|| 300).unwrap_or(0)).map(|number: u32| number.to_string()));
        command::takes_long_arguments(step.sandbox(), &arguments);
    });

pub const EXIT_CODES: Check = Check::new("exit-codes", "Every exit code is reported", |step| {
    let kinds: [(&str, &[u8]); 5] = [
        ("a low code", &[2, 3, 42, 99]),
        ("a code over 127", &[128, 200, 254]),
        ("a code of the shell's", &[126, 127, 255]),
        ("the code of `timeout`", &[124]),
        ("a code of Docker's or of a signal", &[125, 137, 143]),
    ];
    for (kind, codes) in kinds {
        check::input(kind, || exit_with(step, draw::pick(codes)));
    }
})
.promised_by(EXIT_CODE);

pub const DRAWN_EXIT_CODES: Check =
    Check::new("drawn-exit-codes", "Any code is recorded", |step| {
        let codes = draw::list(1..=20, generate::exit_code);
        let run = |&code: &u8| draw::part(|| exit_with(step, code));
        let outputs: Vec<Output> = codes.iter().filter_map(run).collect();
        if let (Some(first), Some(last)) = (outputs.first(), outputs.last()) {
            executions::recorded(first);
            executions::recorded(last);
            executions::listed(step.sandbox(), &outputs);
        }
    })
    .promised_by(EXIT_CODE);

pub const RECORDS: Check = Check::new("records", "Each execution's record is its own", |step| {
    let outputs = [3, 0, 7].map(|code| step.sandbox().shell(&format!("exit {code}")).run());
    check::input("`execution get`", || {
        outputs.iter().step_by(2).for_each(executions::recorded)
    });
    check::input("`execution list`", || {
        executions::surely_listed(step.sandbox(), &outputs)
    });
    check::input("--limit", || {
        listing::limited(step.sandbox().executions(), 2)
    });
})
.promised_by("the API reference, Get Execution and List Executions");

pub const RUNS_ONCE: Check = Check::new("runs-once", "A command runs exactly once", |step| {
    let mut run_log = RunLog::new(step);
    // A service that repeats a command does so only now and then.
    for script in ["true", "false", "seq 2000", "sleep 0.1"].repeat(3) {
        draw::part(|| run_log.run(script));
    }
    run_log.check();
});

/// The service may choose the exit code.
pub const CANNOT_START: Check = Check::new("cannot-start", "What cannot start fails", |step| {
    let missing = format!("no-such-{}", generate::word());
    for (kind, program) in [
        ("a missing program", &*missing),
        ("a plain file", "/etc/passwd"),
    ] {
        check::input(kind, || {
            let output = errors::may_refuse(step.sandbox().exec([program]), "");
            let failed = output.as_ref().is_none_or(Output::has_failed);
            if !failed {
                command::rule_out_exit_code(step.sandbox(), 127);
            }
            check::that(
                FALSE_SUCCESS,
                failed,
                "an error or a non-zero code",
                &output,
            );
            output.iter().for_each(errors::is_explained);
        });
    }
    executions::listed(step.sandbox(), &[]);
});

pub const KILLED: Check = Check::new("killed", "What a signal kills fails", |step| {
    let script = format!("kill -{} $$; echo immune", draw::pick(&["KILL", "TERM"]));
    let output = step.sandbox().shell(&script).run();
    // A shell that is a container's first process survives signals that it sends to itself.
    if output.stdout().contains("immune") {
        check::skip("the shell outlives its own signal");
    }
    let holds = output.has_failed();
    if !holds {
        command::rule_out_exit_code(step.sandbox(), 137);
    }
    check::that(
        SIGNAL_IGNORED,
        holds,
        "a failure or a non-zero code",
        &output,
    );
    errors::is_explained(&output);
});

fn echo(step: &Step, arguments: &[String]) {
    let output = step.sandbox().exec(command::echoing(arguments)).run();
    command::arguments_are(&output, arguments);
}

/// The code is in the reply and the CLI's status, and the output is kept with it.
fn exit_with(step: &Step, code: u8) -> Output {
    let output = step
        .sandbox()
        .shell(&format!("echo out; printf ERR >&2; exit {code}"))
        .run();
    command::exits_everywhere(step, &output, code);
    command::streams_are(&output, "out\n", "ERR");
    output
}
