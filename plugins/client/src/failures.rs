//! How the CLI reports a failure.

use fuzz_host_checks::errors;
use fuzz_host_sdk::{Check, Failure, Invalid, Kind, check, draw, generate};

const MISSING: &str = "a missing path";

const TWO_CODES: Failure = Failure::new(
    Kind::WrongExitCode,
    "an error's `exitCode` is not the CLI's exit status",
);

/// The CLI mistakes an error that contains one of these words for the user's own Ctrl-C.
pub const CANCELLED: Check = Check::new(
    "cancelled",
    "An error is printed whatever it says",
    |step| {
        let name = draw::pick(&["cancelled", "canceled", "sigterm", "sigint"]);
        errors::refuses(step.sandbox().list(&step.path(name)), MISSING, name);
    },
)
.promised_by("the fix of agentuity/sdk#1207");

/// The CLI takes any argument `help` as a request for help, and then ignores `--json`.
pub const HELP: Check = Check::new("help", "An argument `help` is only data", |step| {
    errors::refuses(step.sandbox().list("help"), MISSING, "help");
})
.promised_by("the fix of agentuity/sdk#1207");

pub const BAD_DURATION: Check =
    Check::new("bad-duration", "A bad duration is a JSON error", |step| {
        errors::needs_cli(step);
        let call = step.sandbox().exec(["true"]).spoil(Invalid::BadDuration);
        errors::refuses(call, "a bad duration", Invalid::MARK);
    })
    .promised_by("the fix of agentuity/sdk#1207");

pub const EXIT_CODE: Check = Check::new(
    "exit-code",
    "An error's `exitCode` is the process's",
    |step| {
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
    },
);
