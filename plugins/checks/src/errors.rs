//! What must hold when a call cannot be done.

use fuzz_host_sdk::records::Output;
use fuzz_host_sdk::{Call, Failure, Judgement, Kind, Refusal, Step, check, org};

const UNEXPLAINED: Failure = Failure::new(Kind::VagueError, "a command fails with no explanation");

/// The call fails with a clear error, which should name `culprit`. `what` describes the call's
/// input, such as "a missing path".
pub fn refuses<T: 'static>(call: Call<T>, what: &str, culprit: &str) -> Refusal {
    let failure = succeeds_on(call.name(), what);
    let Err(refusal) = call.attempt() else {
        check::fail(
            failure.judged(Judgement::is_refused()),
            "a clear error",
            "success",
        );
    };
    crate::command::held(failure);
    is_clear(&refusal, culprit);
    if is_only_busy(&refusal) {
        check::skip("the service put the call off, and so never judged its input");
    }
    refusal
}

/// The status alone does not say so, since a name that is taken is a conflict too.
fn is_only_busy(refusal: &Refusal) -> bool {
    let message = refusal.message().to_lowercase();
    refusal.is_conflict() && ["busy", "try again"].iter().any(|it| message.contains(it))
}

pub fn succeeds_on(command: &str, what: &str) -> Failure {
    Failure::composed(
        Kind::SilentFailure,
        format!("`{command}` succeeds on {what}"),
    )
}

/// Like [`refuses`], for a mistake that the API's reference answers with a 4xx: a 5xx is a bug.
pub fn rejects<T: 'static>(call: Call<T>, what: &str, culprit: &str) {
    let label = format!("`{}` answers {what} with a 5xx", call.name());
    let refusal = refuses(call, what, culprit);
    let is_5xx = refusal.is_server_error();
    check::that(
        Failure::composed(Kind::VagueError, label).judged(Judgement::no_server_error()),
        !is_5xx,
        "a 4xx",
        refusal,
    );
}

/// The call may succeed or fail, but a failure is clear.
pub fn may_refuse<T: 'static>(call: Call<T>, culprit: &str) -> Option<T> {
    call.attempt()
        .inspect_err(|refusal| is_clear(refusal, culprit))
        .ok()
}

/// Like [`may_refuse`], where all that the call names exists, so that "not found" is wrong.
pub fn may_put_off<T: 'static>(call: Call<T>) -> Option<T> {
    call.attempt().inspect_err(is_only_put_off).ok()
}

pub fn is_only_put_off(refusal: &Refusal) {
    let label = format!("`{}` does not find what exists", refusal.command());
    check::that(
        Failure::composed(Kind::InconsistentState, label),
        !refusal.is_not_found(),
        "success, or an error that says why not now",
        refusal.message(),
    );
    is_clear(refusal, "");
}

/// A command that fails has an exit code that a process can have, or else a word of explanation.
pub fn is_explained(output: &Output) {
    // `exec` does not print the reason that its record may give.
    let reason = || {
        org::execution(&output.execution_id())
            .incidental()
            .run()
            .fields()
            .get::<Option<String>>("error")
    };
    let is_explained = output
        .exit_code()
        .is_some_and(|code| (0..=255).contains(&code))
        || !output.combined().is_empty()
        || reason().is_some_and(|it| !it.is_empty());
    check::that(
        UNEXPLAINED.explained_by([crate::command::WRONG_EXIT_CODE]),
        is_explained,
        "an exit code from 0 to 255, output, or an error",
        output,
    );
}

/// The error is one JSON document that says what went wrong.
pub fn is_clear(refusal: &Refusal, culprit: &str) {
    is_json(refusal);
    refusal.must_explain(culprit);
}

/// Under `--json`, the error is JSON too.
pub fn is_json(refusal: &Refusal) {
    let label = format!(
        "`{}` prints an error as text despite --json",
        refusal.command()
    );
    let failure = Failure::composed(Kind::MalformedReply, label);
    check::that(
        failure,
        refusal.is_json(),
        "a JSON error",
        refusal.message(),
    );
}

/// Skips an action that tests the CLI itself, unless commands go through the CLI.
pub fn needs_cli(step: &Step) {
    if !step.uses_cli() {
        check::skip("it tests the CLI itself");
    }
}

/// Skips a check whose calls may each be refused, if that has left it nothing to test.
pub fn needs_one_accepted(accepted: usize) {
    if accepted == 0 {
        check::skip("the service refused each call that it is about");
    }
}
