//! `run`: a sandbox that lives for one command.

use fuzz_host_checks::{command, lifecycle};
use fuzz_host_sdk::generate::{self, Printout};
use fuzz_host_sdk::{Entry, Failure, Kind, Step, check, draw, org};

use crate::timing::{self, OVERSLEEP};

const WRONG_EXIT_CODE: Failure =
    Failure::new(Kind::WrongExitCode, "`run` reports the wrong exit code");
const WRONG_OUTPUT: Failure = Failure::new(
    Kind::CorruptData,
    "the output of `run` is incomplete or altered",
);
const WRONG_INPUT: Failure = Failure::new(
    Kind::SilentFailure,
    "`run` loses or changes an argument, a variable or a file",
);
const FALSE_SUCCESS: Failure =
    Failure::new(Kind::WrongExitCode, "`run` exits with 0 after its time-out");
const NOT_ENFORCED: Failure = Failure::new(Kind::SilentFailure, "`run` outlives its time-out");

pub fn all(step: &Step) {
    draw::part(|| finishes(step));
    draw::part(takes_hard_input);
    draw::part(expires);
}

/// The command gets its argument, variable and file. Its output and code arrive, and it ends.
pub fn finishes(step: &Step) {
    let code = draw::weighted(&[(1, 0), (6, generate::exit_code())]);
    let [argument, value, content] = [(); 3].map(|()| format!("{} '$x\"=", generate::word()));
    let printout = Printout::new(
        draw::size(3..=140_000),
        " of the lines that must all arrive\n",
        "end",
    );
    let cat = command::cat_attached("attached");
    let script = format!(
        r#"echo "$1|$VALUE|$({cat})"; {}; printf ERR >&2; exit {code}"#,
        printout.script()
    );
    let call =
        org::run(["sh", "-c", &script, "sh", &argument]).with("env", format!("VALUE={value}"));
    let (sandbox, output) = call.attach("attached", &Entry::file(content.clone())).run();

    check::equal(WRONG_EXIT_CODE, Some(i64::from(code)), output.exit_code());
    command::exits_everywhere(step, &output, code);
    let (err, out): (String, String) = output
        .combined()
        .chars()
        .partition(char::is_ascii_uppercase);
    let (inputs, rest) = out.split_once('\n').unwrap_or_default();
    let (expected, actual) = (format!("{}ERR", printout.text()), format!("{rest}{err}"));
    if expected == actual || !command::is_over_the_limit(step.sandbox(), &printout) {
        check::same_bytes(WRONG_OUTPUT, expected, actual);
    }
    check::equal(WRONG_INPUT, format!("{argument}|{value}|{content}"), inputs);
    lifecycle::ends(&sandbox);
}

/// Hard arguments, a hard variable and a binary file all arrive.
pub fn takes_hard_input() {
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
    let words = command::nul_terminated(&[vec![value], arguments].concat());
    check::same_bytes(
        WRONG_INPUT,
        [words.into_bytes(), content].concat(),
        command::decoded(&output),
    );
}

pub fn expires() {
    // The service may report the time-out as an error instead of a reply.
    let call = org::run(["sh", "-c", OVERSLEEP]).with("timeout", "1s");
    if let Some((sandbox, output)) = fuzz_host_checks::errors::may_refuse(call, "") {
        timing::was_cut_off(&output, NOT_ENFORCED, FALSE_SUCCESS);
        lifecycle::ends(&sandbox);
    }
}
