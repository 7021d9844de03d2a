//! What a call says should surround the CLI's process: its stdin, and its profile.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::Path;
use std::{fs, io};

use super::process::Process;
use super::staging::Stage;
use crate::command::{BOGUS, Call};
use crate::driver::Environment;

/// Becomes the program, whose stdin is silent for `$1` seconds, gives `$2`, and ends.
const FEED_THEN_RUN: &str = r#"
mkfifo "$TMPDIR/stdin" || exit 126
{ sleep "$1"; printf %s "$2"; } >"$TMPDIR/stdin" 2>/dev/null &
shift 2
exec "$@" <"$TMPDIR/stdin"
"#;

pub(super) fn with_stdin<'a>(call: &Call, process: Process<'a>) -> Process<'a> {
    let (silence, text) = (call.wait("stdin-after"), call.get("stdin"));
    if silence.is_none() && text.is_none() {
        return process;
    }
    let seconds = silence.unwrap_or_default().as_secs_f64().to_string();
    let program = process.program.to_string_lossy();
    let start = [
        "-c",
        FEED_THEN_RUN,
        "sh",
        &seconds,
        text.unwrap_or_default(),
        &program,
    ]
    .map(String::from);
    Process {
        program: Path::new("/bin/sh"),
        argv: [start.into(), process.argv].concat(),
        ..process
    }
}

/// With no org, the CLI may pick one and save it. So such a call gets a profile that is thrown away.
pub(super) fn variables(
    call: &Call,
    environment: &Environment,
    stage: &Stage,
) -> io::Result<BTreeMap<OsString, OsString>> {
    let Some(profile) = call.get("profile") else {
        return Ok(environment.cli_vars(&call.org, &call.region));
    };
    let folder = stage.temporary_path().join("profile");
    fs::create_dir(&folder)?;
    if profile == "other-org" {
        // No real org, so that a CLI which prefers it can harm nothing.
        fs::write(
            folder.join("production.yaml"),
            format!("name: production\npreferences:\n  orgId: org_{BOGUS}\n"),
        )?;
    }
    Ok(environment.cli_vars_apart(&call.region, &folder))
}
