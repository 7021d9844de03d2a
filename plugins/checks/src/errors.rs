//! What must hold when a call cannot be done.

use fuzz_host_sdk::{Call, Fault, Kind, Refusal, Step, check};

/// The call fails, and clearly. `what` describes its input, such as "a missing path".
pub fn refuses<T: 'static>(call: Call<T>, what: &str, culprit: &str) -> Refusal {
    let label = format!("`{}` succeeds on {what}", call.name());
    let Err(refusal) = call.attempt() else {
        check::fail(
            Fault::composed(Kind::SilentFailure, label),
            "a clear error",
            "success",
        );
    };
    is_clear(&refusal, culprit);
    refusal
}

/// The same, where the API's reference gives a 4xx for the caller's mistake.
pub fn rejects<T: 'static>(call: Call<T>, what: &str, culprit: &str) {
    let label = format!("`{}` answers {what} with a 5xx", call.name());
    let refusal = refuses(call, what, culprit);
    let blames_itself = refusal.status().is_some_and(|status| status >= 500);
    check::that(
        Fault::composed(Kind::VagueError, label),
        !blames_itself,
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
    let fault = Fault::composed(Kind::MalformedReply, label);
    check::that(fault, refusal.is_json(), "a JSON error", refusal.message());
}

/// For an action about a fault of the CLI itself, which the `api` driver has no part in.
pub fn needs_cli(step: &Step) {
    if !step.uses_cli() {
        check::skip("it tests the CLI itself");
    }
}
