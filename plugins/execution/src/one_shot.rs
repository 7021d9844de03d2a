//! `run`: a sandbox that lives for one command.

use std::cell::RefMut;

use fuzz_host_checks::{command, errors, file_not_in_snapshot, lifecycle};
use fuzz_host_sdk::generate::{self, Printout};
use fuzz_host_sdk::records::Output;
use fuzz_host_sdk::{Check, Entry, Failure, Judgement, Kind, Sandbox, Step, check, draw, org};

use crate::timing::{self, OVERSLEEP};

const WRONG_EXIT_CODE: Failure =
    Failure::new(Kind::WrongExitCode, "`run` reports the wrong exit code");
const WRONG_OUTPUT: Failure = Failure::new(
    Kind::CorruptData,
    "the output of `run` is incomplete or altered",
);
const FALSE_SUCCESS: Failure =
    Failure::new(Kind::WrongExitCode, "`run` exits with 0 after its time-out");
const NOT_ENFORCED: Failure = Failure::new(Kind::SilentFailure, "`run` outlives its time-out");

const OPTION_LOST: Failure = Failure::new(
    Kind::SilentFailure,
    "`run` ignores an option of its sandbox",
);

const RUN_HELP: &str = "the help of `run`";

fn wrong_input() -> Failure {
    let label = "`run` loses or changes an argument, a variable or a file";
    Failure::new(Kind::SilentFailure, label).explained_by([lifecycle::WRONG_FILE])
}

/// One `run` with an argument, a variable and a file, which prints much and then fails.
struct Ran {
    sandbox: Sandbox,
    output: Output,
    code: u8,
    /// What it should print of its inputs, as its first line.
    inputs: String,
    printout: Printout,
}

fn ran(step: &Step) -> RefMut<'static, Ran> {
    step.shared("ran", |_| {
        let code = generate::exit_code();
        let [argument, value, content] = [(); 3].map(|()| format!("{} '$x\"=", generate::word()));
        let printout = Printout::new(
            draw::size(3..=140_000),
            " of the lines that must all arrive\n",
            "end",
        );
        let (cat, print) = (command::cat_attached("attached"), printout.script());
        let script = format!(
            r#"echo "$1|$VALUE|$({{ {cat}; }} 2>/dev/null)"; {print}; printf ERR >&2; exit {code}"#
        );
        let call =
            org::run(["sh", "-c", &script, "sh", &argument]).with("env", format!("VALUE={value}"));
        let (sandbox, output) = call.attach("attached", &Entry::file(content.clone())).run();
        let inputs = format!("{argument}|{value}|{content}");
        Ran {
            sandbox,
            output,
            code,
            inputs,
            printout,
        }
    })
}

impl Ran {
    /// Its first line, and then the rest of stdout followed by stderr.
    fn printed(&self) -> (String, String) {
        let (err, out): (String, String) = self
            .output
            .combined()
            .chars()
            .partition(char::is_ascii_uppercase);
        let (inputs, rest) = out.split_once('\n').unwrap_or_default();
        (inputs.to_owned(), format!("{rest}{err}"))
    }
}

pub const RUN_EXIT_CODE: Check =
    Check::new("run-exit-code", "`run` reports the exit code", |step| {
        let Ran { output, code, .. } = &*ran(step);
        if output.exit_code() != Some(i64::from(*code)) {
            command::rule_out_exit_code(step.sandbox(), *code);
        }
        check::equal(
            WRONG_EXIT_CODE.judged(Judgement::field("exitCode", [*code]).of(output.fields())),
            Some(i64::from(*code)),
            output.exit_code(),
        );
        command::exits_everywhere(step, output, *code);
    })
    .promised_by("the fix of agentuity/sdk#1257");

pub const RUN_OUTPUT: Check = Check::new("run-output", "`run` gives the whole output", |step| {
    let ran = ran(step);
    let (expected, (_, actual)) = (format!("{}ERR", ran.printout.text()), ran.printed());
    if expected == actual || !command::is_over_the_limit(step, &ran.printout) {
        let mut like = command::like_damage(&expected, &actual);
        like.extend((!actual.ends_with("ERR")).then_some(command::STDERR_WRONG));
        check::same_bytes(WRONG_OUTPUT.explained_by(like), expected, actual);
    } else {
        command::keeps_its_start(&[(&expected, actual.trim_end_matches("ERR"))]);
    }
})
.promised_by("the schema of the reply of `run`");

pub const RUN_INPUT: Check = Check::new("run-input", "`run` passes on all its input", |step| {
    let ran = ran(step);
    if ran.inputs != ran.printed().0 {
        lifecycle::rule_out_create(step, ran.inputs.split('|').nth(1).unwrap_or_default());
    }
    check::equal(wrong_input(), &ran.inputs, &ran.printed().0);
})
.promised_by(RUN_HELP);

pub const RUN_ENDS: Check = Check::new("run-ends", "`run` leaves no sandbox", |step| {
    lifecycle::ends(&ran(step).sandbox);
})
.promised_by(RUN_HELP);

pub const RUN_HARD_INPUT: Check = Check::new("run-hard-input", "`run` takes any input", |step| {
    let (arguments, value, content) = (
        generate::dense_argv(),
        generate::dense_value(),
        generate::dense_content(),
    );
    let script = command::encoding(&format!(
        r#"printf '%s\0' "$VALUE" "$@"; {}"#,
        command::cat_attached("attached")
    ));
    let call = org::run(["sh", "-c", &script, "sh"])
        .with_each("argv", &arguments)
        .with("env", format!("VALUE={value}"));
    let (_, output) = call.attach("attached", &Entry::file(content.clone())).run();
    check::equal(WRONG_EXIT_CODE, Some(0), output.exit_code());
    if !command::decoded(&output).starts_with(format!("{value}\0").as_bytes()) {
        lifecycle::rule_out_create(step, &value);
    }
    let words = command::nul_terminated(&[vec![value], arguments.clone()].concat());
    if !command::decoded(&output).starts_with(words.as_bytes()) {
        command::rule_out_arguments(step.sandbox(), &arguments);
    }
    check::same_bytes(
        wrong_input(),
        [words.into_bytes(), content].concat(),
        command::decoded(&output),
    );
});

pub const RUN_TIME_OUT: Check = Check::new("run-time-out", "`run` obeys its time-out", |_| {
    // The service may report the time-out as an error instead of a reply.
    let call = org::run(["sh", "-c", OVERSLEEP]).with("timeout", "1s");
    match call.attempt() {
        Ok((sandbox, output)) => {
            timing::was_cut_off(&output, NOT_ENFORCED, FALSE_SUCCESS);
            lifecycle::ends(&sandbox);
        }
        Err(refusal) => {
            errors::is_clear(&refusal, "");
            if refusal.status().is_some_and(|it| it != 408) {
                check::skip("the service refused the `run`, so its time never ran out");
            }
        }
    }
});

pub const RUN_OPTIONS: Check = Check::new(
    "run-options",
    "`run` takes its runtime or snapshot",
    |step| {
        check::input("--runtime and --description", || {
            let (runtime, description) = (draw::pick(&step.runtimes()), generate::word());
            let (sandbox, _) = org::run(["true"])
                .with("runtime", runtime)
                .with("description", &description)
                .run();
            // A service may forget a sandbox that has ended.
            if let Ok(info) = sandbox.get().incidental().attempt() {
                check::equal(
                    OPTION_LOST,
                    (runtime, Some(description)),
                    (&*info.runtime(), info.description()),
                );
            }
        });
        check::input("--snapshot", || {
            let (path, word) = (step.path("saved"), generate::word());
            command::shell(step.sandbox(), &format!("echo {word} > {path}"));
            let (_, snapshot) = step.sandbox().create_snapshot().incidental().run();
            let (_, output) = org::run(["cat", &path])
                .with("snapshot", snapshot.id())
                .run();
            let failure = OPTION_LOST.explained_by([file_not_in_snapshot()]);
            check::equal(failure, word.as_str(), output.combined().trim_end());
        });
    },
)
.promised_by(RUN_HELP);
