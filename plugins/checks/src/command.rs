//! What must hold of a command's output, exit code and status.

use std::sync::atomic::{AtomicU32, Ordering};

use base64::prelude::{BASE64_STANDARD, Engine};
use fuzz_host_sdk::generate::{self, Printout};
use fuzz_host_sdk::records::Output;
use fuzz_host_sdk::{Call, Failure, Judgement, Kind, Sandbox, Step, advice, check};
use sha2::{Digest, Sha256};

/// Where a command starts, and the only folder that is sure to persist.
pub const HOME: &str = "/home/agentuity";

/// A service may truncate output, if it says so, but 5,000 lines must arrive whole. This is the
/// length of the output of `seq 5000`.
pub const UNCUT_BYTES: usize = 23_893;

/// Output this short fits any buffer, so a missing end is not reported as a size limit.
const SHORT_BYTES: usize = 512;

pub const UNFINISHED: Failure = Failure::new(
    Kind::InconsistentState,
    "the reply comes before the command has finished",
);
pub const WRONG_EXIT_CODE: Failure = Failure::new(
    Kind::WrongExitCode,
    "a command's exit code is reported wrongly",
);
pub const ALTERED: Failure = Failure::new(Kind::CorruptData, "a command's output is altered");
pub const CUT_SHORT: Failure = Failure::new(Kind::CorruptData, "long output is cut short");
pub const NOT_ONCE: Failure = Failure::new(
    Kind::InconsistentState,
    "a command does not run exactly once",
);
pub const END_LOST: Failure =
    Failure::new(Kind::CorruptData, "the end of a command's output is lost");
const MIXED_STREAMS: Failure = Failure::new(Kind::CorruptData, "stdout and stderr are mixed up");
pub const STDERR_WRONG: Failure =
    Failure::new(Kind::CorruptData, "a command's stderr is lost or altered");
const ARGUMENTS_CHANGED: Failure =
    Failure::new(Kind::CorruptData, "a command's arguments are changed");
const EARLY_TIMEOUT: Failure = Failure::new(
    Kind::UnexplainedTimeout,
    "a command times out before its time is up",
);
const WRONG_STATUS: Failure = Failure::new(
    Kind::InconsistentState,
    "a command that exits with 0 is not `completed`",
);
const WRONG_PROCESS_STATUS: Failure = Failure::new(
    Kind::WrongExitCode,
    "the CLI's exit status is not the command's",
);

/// The text as one shell word, with no quotes if it needs none. A filed script quotes them again.
pub fn quote(text: &str) -> String {
    let is_plain = !text.is_empty()
        && text
            .bytes()
            .all(|it| it.is_ascii_alphanumeric() || b"_./-".contains(&it));
    if is_plain {
        text.to_owned()
    } else {
        generate::quote(text)
    }
}

/// The command ran to its end, and exited with `code`.
pub fn exits(output: &Output, code: u8) {
    let exit_code = || Judgement::field("exitCode", [code]).of(output.fields());
    let status = output.status();
    check::that(
        UNFINISHED.judged(exit_code()),
        output.is_finished(),
        "a final status",
        &status,
    );
    check::that(
        EARLY_TIMEOUT.judged(exit_code()),
        status.as_deref() != Some("timeout"),
        "the command finishes",
        &status,
    );
    check::that(
        WRONG_EXIT_CODE.judged(exit_code()),
        output.exit_code() == Some(code.into()),
        format_args!("exit code {code}"),
        output,
    );
    if code == 0 {
        check::equal(
            WRONG_STATUS.judged(Judgement::field("status", ["completed"]).of(output.fields())),
            "completed",
            status.as_deref().unwrap_or("completed"),
        );
    }
    advice::useful_field(output.fields(), "durationMs");
}

/// The CLI's own status carries the command's exit code.
pub fn cli_exits(output: &Output, code: u8) {
    let status = output.process_status().unwrap_or(-1);
    let judgement = Judgement::exit_status(code.into()).of(output.fields());
    check::equal(
        WRONG_PROCESS_STATUS.judged(judgement),
        i32::from(code),
        status,
    );
}

/// [`exits`] and [`cli_exits`]. If the CLI always exits with 0, only action A2 reports that.
pub fn exits_everywhere(step: &Step, output: &Output, code: u8) {
    exits(output, code);
    if !step.cli_has_quirk("exit-status-always-zero") {
        cli_exits(output, code);
    }
}

/// The command succeeded, and printed exactly this.
pub fn prints(output: &Output, expected: &str) {
    exits(output, 0);
    stdout_is(output, expected);
}

/// Stdout is exactly `expected`. The command must not write to stderr, which may be mixed in.
pub fn stdout_is(output: &Output, expected: &str) {
    if may_be_cut(output, expected.len()) {
        keeps_its_start(&[(expected, &output.stdout())]);
    } else {
        same_text(expected, &output.stdout(), Some(printed(output, expected)));
    }
}

/// Both streams arrive, apart or combined. They must have no character in common, since a service
/// that combines them may interleave them anywhere.
pub fn streams_are(output: &Output, stdout: &str, stderr: &str) {
    let is_stderr = |c: &char| stderr.contains(*c);
    let (out, err) = match output.stderr() {
        Some(err) => (output.stdout(), err),
        None => {
            let (err, out) = output.combined().chars().partition(is_stderr);
            (out, err)
        }
    };
    if may_be_cut(output, stdout.len() + stderr.len()) {
        return keeps_its_start(&[(stdout, &out), (stderr, &err)]);
    }
    let mixed = out.chars().any(|c| is_stderr(&c)) || err.chars().any(|c| stdout.contains(c));
    let apart = |stream, text: &str| {
        output
            .stderr()
            .map(|_| Judgement::field(stream, [text]).of(output.fields()))
    };
    check::that(
        MIXED_STREAMS.judged(if out == stdout {
            apart("stderr", stderr)
        } else {
            apart("stdout", stdout)
        }),
        !mixed,
        "each stream holds only what was written to it",
        output,
    );
    same_text(stdout, &out, apart("stdout", stdout));
    let failure = STDERR_WRONG.explained_by(like_damage(stderr, &err));
    check::same_bytes(failure.judged(apart("stderr", stderr)), stderr, err);
}

/// Whether the printout exceeds the service's output limit. `run` and job logs do not say when they
/// are truncated, so this prints it through `exec`, which does. If that alters it too, that is the bug.
pub fn is_over_the_limit(step: &Step, printout: &Printout) -> bool {
    let output = step
        .sandbox()
        .shell(printout.script())
        .only_observes()
        .run();
    prints_unicode(step, &output, printout.text());
    may_be_cut(&output, printout.text().len())
}

/// For output that is over the limit: what each stream was given, and what arrived of it. No source
/// says which part a service keeps, so any other than the start cannot be judged.
pub fn keeps_its_start(streams: &[(&str, &str)]) {
    let is_start = |(whole, kept): &(&str, &str)| {
        whole.starts_with(kept.trim_end_matches(char::REPLACEMENT_CHARACTER))
    };
    let length: usize = streams.iter().map(|(_, kept)| kept.len()).sum();
    if length < UNCUT_BYTES || !streams.iter().all(is_start) {
        check::skip("the output is over the service's limit, and what arrived is not its start");
    }
}

fn may_be_cut(output: &Output, len: usize) -> bool {
    output.is_truncated() && len > UNCUT_BYTES
}

/// The judgement that this command printed `text`.
pub fn printed(output: &Output, text: &str) -> Judgement {
    Judgement::stdout([text]).of(output.fields())
}

/// How an exec's stdout fails if it differs in this way.
fn damage(expected: &str, actual: &str) -> Failure {
    let only_blanks_lost =
        expected.trim_end() == actual.trim_end() && !actual.len().is_power_of_two();
    if !expected.starts_with(actual) {
        ALTERED
    } else if expected.len() <= SHORT_BYTES || only_blanks_lost {
        END_LOST
    } else {
        CUT_SHORT
    }
}

/// The failures of stdout that could explain this difference, in any stream of any command.
pub fn like_damage(expected: &str, actual: &str) -> Vec<Failure> {
    // A cut may fall inside a character.
    let kept = actual.trim_end_matches(char::REPLACEMENT_CHARACTER);
    let mut like = vec![damage(expected, kept)];
    match expected.strip_prefix(kept) {
        Some(lost) if lost.trim().is_empty() => like.push(ALTERED),
        Some(lost) if kept.ends_with('\n') && !lost.contains('\n') => like.push(END_LOST),
        _ => {}
    }
    like
}

fn same_text(expected: &str, actual: &str, judgement: Option<Judgement>) {
    let failure = damage(expected, actual).explained_by(like_damage(expected, actual));
    check::same_bytes(failure.judged(judgement), expected, actual);
    [ALTERED, END_LOST, CUT_SHORT].into_iter().for_each(held);
}

/// Tells the host that this failure was looked for, so that a replay can call it gone.
pub(crate) fn held(failure: Failure) {
    check::that(failure, true, "", ());
}

/// Text with multi-byte characters arrives intact. The CLI damages a character that is split across
/// two chunks. Action I1 reports that, so such damage is accepted here when the CLI is in use.
pub fn prints_unicode(step: &Step, output: &Output, expected: &str) {
    let ascii = |text: &str| text.replace(|c: char| !c.is_ascii(), "");
    let actual = output.stdout();
    exits(output, 0);
    if !(step.uses_cli()
        && actual.contains(char::REPLACEMENT_CHARACTER)
        && ascii(&actual) == ascii(expected))
    {
        stdout_is(output, expected);
    }
}

/// Runs a script that must succeed, and gives what it printed.
pub fn shell(sandbox: &Sandbox, script: &str) -> String {
    let output = sandbox.shell(script).incidental().run();
    exits(&output, 0);
    output.stdout()
}

/// Like [`shell`], for a script that changes nothing, and whose output a check depends on. The script prints a final marker, so that
/// lost output is reported as such, and not as a bug in whatever the script was reading.
pub fn read(sandbox: &Sandbox, script: &str) -> String {
    let output = sandbox
        .shell(&format!("{script}; echo end"))
        .only_observes()
        .run();
    exits(&output, 0);
    let printed = output.stdout();
    let whole = printed.trim_end().strip_suffix("end");
    check::that(
        END_LOST,
        whole.is_some(),
        "output that ends in `end`",
        &printed,
    );
    whole.unwrap_or_default().to_owned()
}

/// Runs the plainest command that shows what a check has found wrong, so that the bug's script can
/// end in it. `right` says what it should give.
pub fn look(call: Call<Output>, right: Judgement) -> Option<Judgement> {
    call.only_observes().attempt().ok().map(|_| right)
}

/// Prints the variable's value, or `unset`, as a line. Not every image has `printenv`.
pub fn print_variable(sandbox: &Sandbox, name: &str) -> Call<Output> {
    sandbox.shell(&format!(r#"printf '%s\n' "${{{name}-unset}}""#))
}

/// The sandbox still runs commands.
pub fn answers(sandbox: &Sandbox) {
    prints(
        &sandbox.exec(["echo", "alive"]).only_observes().run(),
        "alive\n",
    );
}

/// For a check that has seen a wrong exit code. If the plainest command has one too, that is the bug.
pub fn rule_out_exit_code(sandbox: &Sandbox, code: u8) {
    exits(
        &sandbox.shell(&format!("exit {code}")).only_observes().run(),
        code,
    );
}

/// The same for arguments that did not arrive.
pub fn rule_out_arguments(sandbox: &Sandbox, arguments: &[String]) {
    arguments_are(
        &sandbox.exec(echoing(arguments)).only_observes().run(),
        arguments,
    );
}

/// A number that is different on each call within a step.
pub(crate) fn serial() -> u32 {
    static SERIAL: AtomicU32 = AtomicU32::new(1);
    SERIAL.fetch_add(1, Ordering::Relaxed)
}

/// A command that fails the step unless it runs exactly once. It counts its runs in a file whose
/// path starts with `stem`, which no other step may use.
pub fn counted(sandbox: &Sandbox, stem: &str) -> Call<Output> {
    let file = quote(&format!("{stem}-runs-{}", serial()));
    sandbox
        .shell(&format!("echo >> {file}; wc -l < {file}"))
        .map(|output| {
            exits(&output, 0);
            match output.stdout().trim().parse::<u32>() {
                Ok(runs) => check::equal(NOT_ONCE.judged(printed(&output, "1\n")), 1, runs),
                Err(_) => stdout_is(&output, "1\n"),
            }
            output
        })
}

/// Wraps a script so that its output, whatever the bytes, arrives as ASCII. See [`decoded`].
pub fn encoding(script: &str) -> String {
    format!("{{ {script}; printf .; }} 2>/dev/null | base64")
}

/// The exact bytes that a script wrapped by [`encoding`] printed.
pub fn decoded(output: &Output) -> Vec<u8> {
    exits(output, 0);
    let text = output.stdout();
    if output.is_truncated() && text.len() >= UNCUT_BYTES {
        check::skip("the service's output limit is too low for this check");
    }
    let bytes = BASE64_STANDARD
        .decode(text.replace(['\r', '\n'], ""))
        .unwrap_or_default();
    match bytes.strip_suffix(b".") {
        Some(bytes) => bytes.to_vec(),
        None => check::fail(
            ALTERED,
            "the whole output of `base64`",
            format_args!("{text:?}"),
        ),
    }
}

/// A command line that prints its arguments back, for [`arguments_are`].
pub fn echoing(arguments: &[String]) -> Vec<String> {
    let script = encoding(r#"for a do printf '%s\0' "$a"; done"#);
    ["sh", "-c", &script, "sh"]
        .into_iter()
        .map(str::to_owned)
        .chain(arguments.iter().cloned())
        .collect()
}

/// The command from [`echoing`] got exactly these arguments.
pub fn arguments_are(output: &Output, arguments: &[String]) {
    let expected = nul_terminated(arguments);
    let failure = ARGUMENTS_CHANGED.judged(printed(output, &as_encoded(expected.as_bytes())));
    check::same_bytes(failure, expected, decoded(output));
}

/// What a script that is wrapped by [`encoding`] prints for these bytes.
pub fn as_encoded(bytes: &[u8]) -> String {
    const BYTES_PER_LINE: usize = 57;
    let bytes = [bytes, b"."].concat();
    bytes
        .chunks(BYTES_PER_LINE)
        .map(|line| BASE64_STANDARD.encode(line) + "\n")
        .collect()
}

/// What `printf '%s\0'` prints for these words.
pub fn nul_terminated(words: &[String]) -> String {
    words.iter().map(|word| format!("{word}\0")).collect()
}

/// Arguments arrive whole. They are compared by hash, since they may exceed the output limit.
pub fn takes_long_arguments(sandbox: &Sandbox, arguments: &[String]) {
    let call = sandbox
        .shell(r#"printf '%s\n' "$@" | sha256sum"#)
        .with_each("argv", arguments);
    let output = call.run();
    let expected = sha256((arguments.join("\n") + "\n").as_bytes());
    let holds = output.stdout().starts_with(&expected);
    if !holds {
        rule_out_arguments(sandbox, &[" two  words ".to_owned()]);
    }
    exits(&output, 0);
    check::that(
        ARGUMENTS_CHANGED.judged(printed(&output, &format!("{expected}  -\n"))),
        holds,
        format_args!("arguments with the SHA-256 {expected}"),
        output.stdout(),
    );
}

/// What `sha256sum` prints for these bytes.
pub fn sha256(bytes: &[u8]) -> String {
    hex::encode(Sha256::digest(bytes))
}

/// A shell command that prints the attached file of this name, wherever the service puts a
/// relative path, and fails if there is none.
pub fn cat_attached(name: &str) -> String {
    format!(r#"cat {name} 2>/dev/null || cat "$(find {HOME} -name {name})""#)
}
