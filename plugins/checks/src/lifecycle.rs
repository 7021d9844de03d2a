//! What must hold as a sandbox starts, sleeps, wakes and ends.

use std::time::Duration;

use fuzz_host_sdk::records::{Phase, SandboxInfo};
use fuzz_host_sdk::{Call, Fault, Kind, Refusal, Sandbox, check, draw, poll};

use crate::command::{self, HOME};
use crate::errors;

/// Three times the slowest pause that has been reported in public.
const CHANGE_PATIENCE: Duration = Duration::from_secs(45);

const NOT_READY: Fault = Fault::new(
    Kind::Unresponsive,
    "a sandbox that is said to be ready refuses its first call",
);
const STILL_LIVE: Fault = Fault::new(
    Kind::InconsistentState,
    "a sandbox is still live after its end",
);
const WRONG_SANDBOX: Fault = Fault::new(Kind::InconsistentState, "`get` describes another sandbox");

/// `get` comes to show this phase. `after` is the command that should bring it about.
pub fn reaches(sandbox: &Sandbox, phase: Phase, after: &str) -> SandboxInfo {
    let settled = |info: &SandboxInfo| [phase, Phase::Ended].contains(&Phase::of(&info.status()));
    let info = poll(CHANGE_PATIENCE, || sandbox.get().run(), settled);
    let fault = Fault::composed(
        Kind::InconsistentState,
        format!("a sandbox has the wrong status after `{after}`"),
    );
    check::that(
        fault,
        Phase::of(&info.status()) == phase,
        format_args!("a status that means {phase:?}"),
        info.status(),
    );
    check::equal(WRONG_SANDBOX, sandbox.id(), info.id());
    info
}

/// Waits until the sandbox is not on its way from one phase to another.
pub fn settles(sandbox: &Sandbox) {
    poll(
        CHANGE_PATIENCE,
        || sandbox.get().run(),
        |info| Phase::of(&info.status()) != Phase::Changing,
    );
}

/// Creates a sandbox, and makes a drawn call the moment it is said to be ready.
pub fn create(call: Call<Sandbox>) -> Sandbox {
    let sandbox = call.run();
    if !sandbox.started_ready() {
        reaches(&sandbox, Phase::Ready, "create");
    }
    first_call(
        &sandbox,
        &format!("{HOME}/{}", sandbox.name()),
        true,
        "create",
    );
    sandbox
}

/// Makes a drawn call straight after the command `after`. A sandbox that
/// was not `said_ready` may answer that it is still on its way.
/// `stem` is as for [`command::counted`].
pub fn first_call(sandbox: &Sandbox, stem: &str, said_ready: bool, after: &str) {
    let which = draw::weighted(&[(3, 0), (2, 1), (1, 2)]);
    let call = || match which {
        0 => command::counted(sandbox, stem).map(drop),
        1 => sandbox.list(HOME).map(drop),
        _ => sandbox.checkpoints().map(drop),
    };
    if let Err(refusal) = call().attempt() {
        let excused = !said_ready && (refusal.is_conflict() || !sandbox.get().run().is_ready());
        reaches(sandbox, Phase::Ready, after);
        // A call that fails now as well has a fault of its own, and the host reports that one.
        call().run();
        check::that(NOT_READY, excused, "the call works", refusal);
    }
}

/// `get` comes to say that the sandbox has ended, or that there is no such sandbox.
pub fn ends(sandbox: &Sandbox) {
    let ended = |reply: &Result<SandboxInfo, Refusal>| {
        reply
            .as_ref()
            .ok()
            .is_none_or(|info| Phase::of(&info.status()) == Phase::Ended)
    };
    let reply = poll(CHANGE_PATIENCE, || sandbox.get().attempt(), ended);
    check::that(
        STILL_LIVE,
        ended(&reply),
        "terminated, deleted or not found",
        &reply,
    );
    if let Err(refusal) = reply {
        errors::is_clear(&refusal, "");
    }
}

/// Deletes a sandbox, and sees that it ends.
pub fn delete(sandbox: &Sandbox) {
    sandbox.delete().run();
    ends(sandbox);
}
