//! Refuses the values that would be read as more than data. Any other text passes, however odd.

use std::sync::LazyLock;

use agentuity::command::{Call, Kind, Param, Place};
use percent_encoding::percent_decode_str;
use regex::Regex;

use super::{Reason, quoted, require};

/// Linux allows 128 KiB for one argument, which includes the option's name or a sandbox's id.
const MAX_VALUE_BYTES: usize = 127 << 10;
/// macOS allows 1 MiB for all arguments and the environment together.
const MAX_TOTAL_BYTES: usize = 512 << 10;
const MAX_VALUES: usize = 4_096;

/// The CLI looks for these anywhere in its arguments, even after `--`. The first two turn the
/// call into a request for help, `--dir` reads a file in a local folder, and `--project-id` joins
/// a new sandbox to the project that the user's environment names.
const EAGER_FLAGS: [&str; 4] = ["--ai-help", "--help=json", "--dir", "--project-id"];
const EAGER_PREFIXES: [&str; 2] = ["--dir=", "--project-id="];

/// The form of a reference to one of the org's stored values. The CLI passes it on as text, and
/// what the service makes of it cannot be seen from here.
static STORED_VALUE: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"\$\{\s*(?:org|project|secret|env)\s*:").expect("the pattern is valid")
});

pub(super) fn vet(param: &Param, value: &str) -> Result<(), Reason> {
    let name = param.name;
    require!(
        value.len() <= MAX_VALUE_BYTES,
        "`{name}` is longer than the {MAX_VALUE_BYTES} bytes that an argument can hold"
    );
    require!(
        !value.contains('\0'),
        "`{name}` holds a NUL, which an argument cannot"
    );
    let eager = EAGER_FLAGS.contains(&value)
        || EAGER_PREFIXES
            .iter()
            .any(|prefix| value.starts_with(prefix));
    require!(
        param.place == Place::Option || !eager,
        "the CLI would read {} as its own flag, even after `--`",
        quoted(value)
    );
    match param.kind {
        Kind::Checkpoint | Kind::NewCheckpoint => {
            require!(
                !leaves_its_url(value),
                "the checkpoint name {} would change the URL that the CLI calls",
                quoted(value)
            );
        }
        Kind::Assignment => {
            require!(
                !STORED_VALUE.is_match(value),
                "{} could refer to one of the org's secrets",
                quoted(value)
            );
        }
        Kind::Number => {
            require!(
                value.parse::<i64>().is_ok(),
                "`{name}` must be a whole number, not {}",
                quoted(value)
            );
        }
        Kind::Choice(choices) => {
            require!(
                choices.contains(&value),
                "`{name}` must be one of {}, not {}",
                choices.join(", "),
                quoted(value)
            );
        }
        Kind::Switch => {
            require!(
                value == "true",
                "`{name}` is a switch, so its value must be `true`"
            );
        }
        // These travel in a query or a body, and mean something only inside the sandbox.
        Kind::RemotePath | Kind::Argument | Kind::Json | Kind::Text => {}
        // `spending`, `owned` and `Call::check` vet these.
        Kind::Duration
        | Kind::OwnName
        | Kind::Quantity
        | Kind::Pattern
        | Kind::SandboxId
        | Kind::SnapshotId
        | Kind::ExecutionId
        | Kind::JobId
        | Kind::TaskId => {}
    }
    Ok(())
}

pub(super) fn vet_total(call: &Call) -> Result<(), Reason> {
    vet_replacements(call)?;
    let bytes: usize = call
        .values
        .iter()
        .map(|(name, value)| name.len() + value.len())
        .sum();
    require!(
        call.values.len() <= MAX_VALUES && bytes <= MAX_TOTAL_BYTES,
        "a command line holds at most {MAX_VALUES} values and {MAX_TOTAL_BYTES} bytes"
    );
    Ok(())
}

/// `snapshot build` replaces each `${NAME}` in a variable with a value of `env`, after the values have been vetted.
fn vet_replacements(call: &Call) -> Result<(), Reason> {
    let references: usize = call
        .all("variable")
        .map(|it| it.matches("${").count())
        .sum();
    if references == 0 {
        return Ok(());
    }
    require!(
        !call
            .all("variable")
            .chain(call.all("env"))
            .any(|it| it.contains(':')),
        "where `${{NAME}}` is replaced, no value may hold a `:`, with which pieces could join to refer to one of the org's secrets"
    );
    require!(
        !call
            .all("env")
            .any(|it| it.contains("$`") || it.contains("$'")),
        "the CLI would replace $` and $' in `env` with the text around them, doubling it each time"
    );
    require!(
        call.all("env")
            .all(|it| it.len() * references <= MAX_TOTAL_BYTES),
        "with each `${{NAME}}` replaced, the variables could pass {MAX_TOTAL_BYTES} bytes"
    );
    Ok(())
}

/// Encoding leaves dots alone, so `DELETE /sandbox/ID/checkpoint/..` deletes the sandbox. A proxy
/// may decode a path before it resolves it, so encoded slashes and dots count too.
fn leaves_its_url(name: &str) -> bool {
    let decoded = percent_decode_str(name).decode_utf8_lossy();
    name.is_empty()
        || decoded
            .split(['/', '\\'])
            .any(|part| part == "." || part == "..")
}
