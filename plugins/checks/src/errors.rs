//! What must hold when a call cannot be done.

use fuzz_host_sdk::{Call, Failure, Judgement, Kind, Refusal, Step, check};

/// The call fails with a clear error, which should name `culprit`. `what` describes the call's
/// input, such as "a missing path".
pub fn refuses<T: 'static>(call: Call<T>, what: &str, culprit: &str) -> Refusal {
    let label = format!("`{}` succeeds on {what}", call.name());
    let Err(refusal) = call.attempt() else {
        check::fail(
            Failure::composed(Kind::SilentFailure, label).judged(Judgement::is_refused()),
            "a clear error",
            "success",
        );
    };
    crate::command::held(Failure::composed(Kind::SilentFailure, label));
    is_clear(&refusal, culprit);
    refusal
}

/// Like [`refuses`], for a mistake that the API's reference answers with a 4xx: a 5xx is a bug.
pub fn rejects<T: 'static>(call: Call<T>, what: &str, culprit: &str) {
    let label = format!("`{}` answers {what} with a 5xx", call.name());
    let refusal = refuses(call, what, culprit);
    let is_5xx = refusal.status().is_some_and(|status| status >= 500);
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
