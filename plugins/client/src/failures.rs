//! How the CLI reports a failure.

use fuzz_host_checks::errors;
use fuzz_host_sdk::{Failure, Invalid, Kind, Step, check, draw, generate};

const MISSING: &str = "a missing path";

const TWO_CODES: Failure = Failure::new(
    Kind::WrongExitCode,
    "an error's `exitCode` is not the CLI's exit status",
);

/// The CLI mistakes an error that contains one of these words for the user's own Ctrl-C.
pub fn cancelled(step: &Step) {
    let name = draw::pick(&["cancelled", "canceled", "sigterm", "sigint"]);
    errors::refuses(step.sandbox().list(&step.path(name)), MISSING, name);
}

/// The CLI takes any argument `help` as a request for help, and then ignores `--json`.
pub fn help(step: &Step) {
    errors::refuses(step.sandbox().list("help"), MISSING, "help");
}

pub fn bad_duration(step: &Step) {
    errors::needs_cli(step);
    let call = step.sandbox().exec(["true"]).spoil(Invalid::BadDuration);
    errors::refuses(call, "a bad duration", Invalid::MARK);
}

pub fn exit_code(step: &Step) {
    errors::needs_cli(step);
    let name = generate::word();
    let refusal = errors::refuses(step.sandbox().list(&step.path(&name)), MISSING, &name);

    let stated = refusal
        .stderr()
        .split_once("\"exitCode\":")
        .and_then(|(_, rest)| rest.split([',', '}']).next()?.trim().parse().ok());
    check::equal(
        TWO_CODES,
        stated.or(refusal.process_status()),
        refusal.process_status(),
    );
}
