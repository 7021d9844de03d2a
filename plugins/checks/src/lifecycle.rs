//! What must hold as a sandbox starts, pauses, resumes and ends.

use std::time::Duration;

use fuzz_host_sdk::records::{ListedSandbox, Phase, SandboxInfo};
use fuzz_host_sdk::{
    Call, Failure, Judgement, Kind, Refusal, Sandbox, Step, check, draw, org, poll,
};

use crate::command::{self, HOME, quote};
use crate::errors;
use crate::listing::{LAG, MAX_PAGE};

/// Three times the slowest pause that has been reported in public.
const CHANGE_PATIENCE: Duration = Duration::from_secs(45);

const NOT_READY: Failure = Failure::new(
    Kind::Unresponsive,
    "a sandbox that is said to be ready refuses its first call",
);
const FIRST_CALL_LOST: Failure = Failure::new(
    Kind::SilentFailure,
    "a sandbox accepts its first call, which has no effect",
);
const LEFT_BEHIND: Failure = Failure::new(
    Kind::InconsistentState,
    "a `create` that is refused leaves a live sandbox",
);
pub const WRONG_FILE: Failure =
    Failure::new(Kind::SilentFailure, "`create --file` is ignored or changed");
const STILL_LIVE: Failure = Failure::new(
    Kind::InconsistentState,
    "a sandbox is still live after its end",
);
const WRONG_SANDBOX: Failure =
    Failure::new(Kind::InconsistentState, "`get` describes another sandbox");

/// The first call that a sandbox gets after a change of state.
#[derive(Clone, Copy)]
pub enum First {
    Exec,
    List,
    Checkpoints,
    Write,
    Env,
    Job,
}

const FIRST_CALLS: [(u32, First); 6] = [
    (4, First::Exec),
    (2, First::List),
    (1, First::Checkpoints),
    (2, First::Write),
    (2, First::Env),
    (1, First::Job),
];

impl First {
    /// The calls that one part of the service answers, under that part's name.
    pub const KINDS: [(&str, [First; 2]); 3] = [
        ("a command", [First::Exec, First::Exec]),
        ("a file call", [First::List, First::Write]),
        ("another call", [First::Env, First::Job]),
    ];

    pub fn draw() -> Self {
        draw::weighted(&FIRST_CALLS)
    }
}

/// Waits until `get` shows this phase. `after` is the command that should bring it about.
pub fn reaches(sandbox: &Sandbox, phase: Phase, after: &str) -> SandboxInfo {
    let settled = |info: &SandboxInfo| [phase, Phase::Ended].contains(&Phase::of(&info.status()));
    let info = poll(
        CHANGE_PATIENCE,
        || sandbox.get().incidental().run(),
        settled,
    );
    let failure = Failure::composed(
        Kind::InconsistentState,
        format!("a sandbox has the wrong status after `{after}`"),
    );
    check::that(
        failure.judged(status_in(phase)),
        Phase::of(&info.status()) == phase,
        phase.statuses().join(" or "),
        info.status(),
    );
    check::equal(WRONG_SANDBOX, sandbox.id(), info.id());
    info
}

fn status_in(phase: Phase) -> Judgement {
    Judgement::field("status", phase.statuses().iter().copied())
}

/// Waits until the sandbox is not on its way from one phase to another.
pub fn settles(sandbox: &Sandbox) -> SandboxInfo {
    poll(
        CHANGE_PATIENCE,
        || sandbox.get().incidental().run(),
        |info| Phase::of(&info.status()) != Phase::Changing,
    )
}

/// Creates a sandbox, and waits until it is said to be ready.
pub fn ready(call: Call<Sandbox>) -> Sandbox {
    let sandbox = call.run();
    if !sandbox.started_ready() {
        reaches(&sandbox, Phase::Ready, "create");
    }
    sandbox
}

/// Creates a sandbox, and makes a drawn call the moment it is said to be ready.
pub fn create(call: Call<Sandbox>) -> Sandbox {
    create_and_call(call, First::draw())
}

pub fn create_and_call(call: Call<Sandbox>, first: First) -> Sandbox {
    let sandbox = ready(call);
    let stem = format!("{HOME}/{}", sandbox.name());
    first_call(&sandbox, first, &stem, true, "create");
    sandbox
}

/// Makes a call straight after the command `after`, to catch a sandbox that reports ready too
/// early. Unless the service has `said_ready`, it may refuse the call as not ready yet. `stem` is
/// as for [`command::counted`].
pub fn first_call(sandbox: &Sandbox, which: First, stem: &str, said_ready: bool, after: &str) {
    // The value differs each time, so that an earlier call's effect cannot pass for this one's.
    let mark = command::serial().to_string();
    let (file, variable) = (format!("{stem}-first"), "FUZZ_FIRST_CALL");
    let call = || match which {
        First::Exec => command::counted(sandbox, stem).map(drop),
        First::List => sandbox.list(HOME).map(drop),
        First::Checkpoints => sandbox.checkpoints().map(drop),
        First::Write => sandbox.write(&file, &mark).map(drop),
        First::Env => sandbox.set_env([(variable, &mark)]).map(drop),
        First::Job => sandbox.start_job(["true"]).map(drop),
    };
    if let Err(refusal) = call().attempt() {
        let says_not_yet = refusal.is_conflict() || refusal.status().is_some_and(|it| it < 500);
        let excused = !said_ready && (says_not_yet || !sandbox.get().run().is_ready());
        reaches(sandbox, Phase::Ready, after);
        // If it fails on a ready sandbox too, the bug is in the call, and the host reports that.
        call().run();
        check::that(NOT_READY, excused, "the call works", refusal);
    }
    command::held(NOT_READY);
    let read = match which {
        First::Write => format!("cat {} 2>/dev/null", quote(&file)),
        First::Env => format!("echo ${variable}"),
        _ => return,
    };
    reaches(sandbox, Phase::Ready, after);
    let took_effect = || command::read(sandbox, &read).trim() == mark;
    if !took_effect() {
        // If a second call is lost too, the bug is in the call itself, and other checks report it.
        call().run();
        check::that(
            FIRST_CALL_LOST,
            !took_effect(),
            "it takes effect",
            "only a second one does",
        );
    }
}

/// A `create` with the bad input `what` is refused and leaves no sandbox, or gives one that does
/// not become ready. It needs the `org-read` grant.
pub fn cannot_start(step: &Step, call: Call<Sandbox>, what: &str) {
    // A refusal does not give the sandbox's name, so a leftover is found by its description.
    let mark = format!("With {what}, beside {}", step.sandbox().name());
    if let Some(sandbox) = errors::may_refuse(call.with("description", &mark), "") {
        settles(&sandbox);
        let info = sandbox.get().run();
        let failure =
            Failure::composed(Kind::SilentFailure, format!("`create` succeeds on {what}"));
        return check::that(failure, !info.is_ready(), "an error", info);
    }
    let left = || {
        let newest = org::sandboxes().with("limit", MAX_PAGE).run().items;
        let is_live = |it: &ListedSandbox| Phase::of(&it.status()) != Phase::Ended;
        newest
            .into_iter()
            .find(|it| it.description().as_ref() == Some(&mark) && is_live(it))
    };
    let left = poll(LAG, left, Option::is_none);
    check::that(LEFT_BEHIND, left.is_none(), "no sandbox", left);
}

/// Waits until `get` says that the sandbox has ended, or that there is no such sandbox.
pub fn ends(sandbox: &Sandbox) {
    let ended = |reply: &Result<SandboxInfo, Refusal>| {
        reply
            .as_ref()
            .ok()
            .is_none_or(|info| Phase::of(&info.status()) == Phase::Ended)
    };
    let reply = poll(
        CHANGE_PATIENCE,
        || sandbox.get().incidental().attempt(),
        ended,
    );
    check::that(
        STILL_LIVE.judged(status_in(Phase::Ended)),
        ended(&reply),
        "terminated, deleted or not found",
        &reply,
    );
    if let Err(refusal) = reply {
        errors::is_clear(&refusal, "");
        if !refusal.is_not_found() && !refusal.is_server_error() {
            check::skip("`get` is refused, and does not say that the sandbox is gone");
        }
    }
}

/// Pauses a sandbox only to have it paused.
pub fn pause(sandbox: &Sandbox) {
    sandbox.pause().incidental().run();
    reaches(sandbox, Phase::Asleep, "pause");
}

/// Deletes a sandbox, and sees that it ends.
pub fn delete(sandbox: &Sandbox) {
    sandbox.delete().run();
    ends(sandbox);
}

/// For a `run` that has lost a variable. If `create` loses it too, that is the bug.
pub fn rule_out_create(step: &Step, value: &str) {
    let sandbox = ready(org::create().with("env", format!("VALUE={value}")));
    let mut model = crate::SandboxModel::of(step, sandbox);
    model.created_with(&[("VALUE".to_owned(), value.to_owned())]);
    model.check();
}
