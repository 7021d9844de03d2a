//! Sends the probes in each state. A call may be put off with a clear error. One that is accepted
//! does its work, and the host lets no 5xx pass.
//!
//! All calls are incidental, since the CLI takes longer to start than a passing state lasts.

use std::time::Duration;

use fuzz_host_checks::command::HOME;
use fuzz_host_checks::lifecycle::pause;
use fuzz_host_checks::listing::LAG;
use fuzz_host_checks::{SandboxModel, errors, jobs, lifecycle};
use fuzz_host_sdk::records::{Phase, SandboxInfo};
use fuzz_host_sdk::{
    Call, Check, Failure, Invalid, Kind, Refusal, Sandbox, Step, check, org, poll, sleep,
};

use crate::probes::{self, Needs, Probe, Target, Worked};

/// Long enough for the call before to have reached the service.
const HEAD_START: Duration = Duration::from_millis(150);

/// How long `get` is given to show a pause that another call may have undone.
const PAUSE_SHOWS: Duration = Duration::from_secs(1);

type Replies = Vec<Result<Worked, Refusal>>;

macro_rules! each_group {
    ($test:ident, $claim:literal $(, $more:expr)*) => {[
        Check::new("records", $claim, |step| $test(step, probes::RECORDS)).incidental(),
        Check::new("jobs", $claim, |step| $test(step, probes::JOBS)).incidental(),
        Check::new("reads", $claim, |step| $test(step, probes::READS)).incidental(),
        Check::new("writes", $claim, |step| $test(step, probes::WRITES)).incidental(),
        Check::new("removals", $claim, |step| $test(step, probes::REMOVALS)).incidental(),
        Check::new("commands", $claim, |step| $test(step, probes::COMMANDS)).incidental(),
        Check::new("saving", $claim, |step| $test(step, probes::SAVING)).incidental(),
        Check::new("history", $claim, |step| $test(step, probes::HISTORY)).incidental(),
        Check::new("restore", $claim, |step| $test(step, probes::RESTORE)).incidental(),
        Check::new("sleeping", $claim, |step| $test(step, probes::SLEEPING)).incidental(),
        $($more.incidental()),*
    ]};
}

pub const LIVE: [Check; 11] = each_group!(
    live,
    "A call works or is put off, whatever the sandbox is doing",
    LATE_CHANGES
);
pub const NEW_AND_DELETED: [Check; 13] = each_group!(
    new_and_deleted,
    "A new sandbox is found, and a deleted one stays gone",
    DELETE,
    MISSING,
    ENDS_JOBS
);

fn live(step: &Step, group: &[Probe]) {
    let (target, group) = (
        Target::new(step, step.sandbox(), false),
        Vec::from_iter(group),
    );
    let sandbox = step.sandbox();
    let try_in = |state: &str, send: &dyn Fn(Vec<Call<Worked>>) -> Replies| {
        check::input(state, || try_all(&target, &group, state, send))
    };
    try_in("running", &|calls| {
        // A bug is confirmed through the CLI, which takes a while to start.
        let running = sandbox
            .exec(["sleep", if step.uses_cli() { "3" } else { "0.8" }])
            .start_attempt();
        sleep(HEAD_START);
        let replies = at_once(calls);
        drop(running.wait());
        replies
    });
    try_in("stopping", &|calls| {
        let pausing = sandbox.pause().start_attempt();
        sleep(HEAD_START);
        let replies = at_once(calls);
        if pausing.wait().is_ok() {
            poll(PAUSE_SHOWS, || sandbox.get().run(), |it| !it.is_ready());
        }
        replies
    });
    try_in("paused", &|calls| {
        pause(sandbox);
        at_once(calls)
    });
    try_in("resuming", &|calls| {
        pause(sandbox);
        sandbox.resume().run();
        at_once(calls)
    });
    check::input("twice at once", || {
        for probe in &group {
            let (calls, marks) = prepare_all(&target, &[probe, probe]);
            let mut replies = at_once(calls);
            wake(sandbox);
            // Of two restores, either may be the last, and the first may drop the other's checkpoint.
            replies.retain(|_| group.len() > 1);
            judge(
                &target,
                &[probe, probe],
                replies,
                marks,
                "serving the same command",
            );
        }
    });
}

fn new_and_deleted(step: &Step, group: &[Probe]) {
    let mut target = Target::new(step, &org::create().run(), true);
    let possible = Vec::from_iter(
        group
            .iter()
            .filter(|it| matches!(it.needs, Needs::Record | Needs::Sandbox)),
    );
    check::input("creating", || {
        try_all(&target, &possible, "creating", &at_once)
    });
    wake(&target.sandbox);
    target.is_new = false;
    let calls = Vec::from_iter(group.iter().map(|probe| target.prepare(probe)));
    lifecycle::delete(&target.sandbox);
    for (probe, call) in group.iter().zip(calls) {
        check::input(&format!("`{}` when deleted", call.name()), || {
            match probe.needs {
                Needs::Record | Needs::EarlierRecord => _ = errors::may_refuse(call, ""),
                Needs::Sandbox | Needs::Content => {
                    _ = errors::refuses(call, "a deleted sandbox", "")
                }
            }
        });
    }
    lifecycle::ends(&target.sandbox);
}

/// The probes cannot judge these, since each state is ended for them before they look.
const LATE_CHANGES: Check = Check::new(
    "late-changes",
    "A pause or a resume that is accepted at a busy time takes effect",
    |_| {
        let ends_in = |sandbox: &Sandbox, accepted: Option<()>, phase, after| {
            if accepted.is_some() {
                // Until then, `get` may still show the status from before.
                sleep(PAUSE_SHOWS);
                lifecycle::reaches(sandbox, phase, after);
            }
            wake(sandbox);
        };
        let sandbox = &org::create().run();
        check::input("creating", || {
            ends_in(
                sandbox,
                errors::may_put_off(sandbox.pause()),
                Phase::Asleep,
                "pause",
            )
        });
        wake(sandbox);
        check::input("running", || {
            let running = sandbox.exec(["sleep", "1"]).start_attempt();
            // A command that came after the pause would wake the sandbox.
            let is_running = |it: &SandboxInfo| it.status() == "running";
            if is_running(&poll(PAUSE_SHOWS, || sandbox.get().run(), is_running)) {
                ends_in(
                    sandbox,
                    errors::may_put_off(sandbox.pause()),
                    Phase::Asleep,
                    "pause",
                );
            }
            drop(running.wait());
        });
        check::input("stopping", || {
            sandbox.pause().run();
            ends_in(
                sandbox,
                errors::may_put_off(sandbox.resume()),
                Phase::Ready,
                "resume",
            );
        });
        lifecycle::delete(sandbox);
    },
);

const ENDS_JOBS: Check = Check::new("ends-jobs", "A deleted sandbox has no running job", |_| {
    const RUNS_ON: Failure = Failure::new(
        Kind::InconsistentState,
        "a job of a deleted sandbox is said to be running",
    );
    let sandbox = lifecycle::ready(org::create());
    let id = jobs::start(&sandbox, "sleep 60").id();
    sandbox.job(&id).run();
    lifecycle::delete(&sandbox);
    let running = || errors::may_refuse(sandbox.job(&id), "").filter(|it| !it.is_finished());
    let job = poll(LAG, running, Option::is_none);
    check::that(RUNS_ON, job.is_none(), "a final status, or an error", job);
});

const DELETE: Check = Check::new("delete", "A sandbox can be deleted as it changes", |_| {
    type Change = fn(&Sandbox);
    let changes: [(&str, Change); 4] = [
        ("stopping", |it| it.pause().run()),
        ("paused", pause),
        ("resuming", |it| {
            pause(it);
            it.resume().run();
        }),
        ("twice at once", |_| {}),
    ];
    for (kind, change) in changes {
        check::input(kind, || {
            let sandbox = lifecycle::ready(org::create());
            change(&sandbox);
            let count = if kind == "twice at once" { 2 } else { 1 };
            let replies = at_once(Vec::from_iter((0..count).map(|_| sandbox.delete())));
            if let Some(refusals) = replies
                .iter()
                .map(|it| it.as_ref().err())
                .collect::<Option<Vec<_>>>()
            {
                refusals.into_iter().for_each(errors::is_only_put_off);
                wake(&sandbox);
                sandbox.delete().run();
            }
            lifecycle::ends(&sandbox);
        });
    }
});

/// Each gets a sandbox of its own, since a call that waits for the sandbox ends that state.
const MISSING: Check = Check::new(
    "missing",
    "A new sandbox says clearly what it does not have",
    |_| {
        type Calls = fn(&Sandbox) -> Vec<Call<()>>;
        let kinds: [(&str, Calls); 3] = [
            ("a file", |it| {
                let path = format!("{HOME}/missing");
                vec![
                    it.read(&path).map(drop),
                    it.remove_file(&path).map(drop),
                    it.remove_folder(&path).map(drop),
                ]
            }),
            ("a checkpoint", |it| {
                vec![it.restore("missing"), it.delete_checkpoint("missing")]
            }),
            ("a job", |it| {
                ["job get", "job destroy"]
                    .map(|name| it.call(name).spoil(Invalid::UnknownId).map(drop))
                    .into()
            }),
        ];
        for (kind, calls) in kinds {
            check::input(kind, || {
                let sandbox = org::create().run();
                let calls = calls(&sandbox);
                let names = Vec::from_iter(calls.iter().map(|it| it.name().to_owned()));
                for (name, reply) in names.iter().zip(at_once(calls)) {
                    // To remove what is not there is a success to some.
                    let may_succeed =
                        !["fs cp out", "checkpoint restore", "job get"].contains(&name.as_str());
                    match reply {
                        Err(refusal) => errors::is_clear(&refusal, ""),
                        Ok(()) => {
                            let label =
                                format!("`{name}` succeeds on what a new sandbox does not have");
                            check::that(
                                Failure::composed(Kind::SilentFailure, label)
                                    .explained_by([errors::succeeds_on(name, "a missing path")]),
                                may_succeed,
                                "a clear error",
                                "success",
                            );
                        }
                    }
                }
                wake(&sandbox);
                lifecycle::delete(&sandbox);
            });
        }
    },
);

pub fn at_once<T: 'static>(calls: Vec<Call<T>>) -> Vec<Result<T, Refusal>> {
    let pending = Vec::from_iter(calls.into_iter().map(Call::start_attempt));
    pending.into_iter().map(|it| it.wait()).collect()
}

fn try_all(
    target: &Target,
    group: &[&Probe],
    state: &str,
    send: &dyn Fn(Vec<Call<Worked>>) -> Replies,
) {
    let (calls, marks) = prepare_all(target, group);
    let replies = send(calls);
    wake(&target.sandbox);
    judge(target, group, replies, marks, state);
}

/// The calls, and their marks.
fn prepare_all(target: &Target, group: &[&Probe]) -> (Vec<Call<Worked>>, Vec<String>) {
    group
        .iter()
        .map(|probe| target.prepare_with_mark(probe))
        .unzip()
}

fn judge(target: &Target, group: &[&Probe], replies: Replies, marks: Vec<String>, state: &str) {
    for ((probe, reply), mark) in group.iter().zip(replies).zip(marks) {
        let refusal = match reply.map(|worked| worked()) {
            Ok(true) => continue,
            Ok(false) => None,
            Err(refusal) if refusal.is_server_error() => continue,
            Err(refusal) if refusal.is_not_found() => Some(refusal),
            Err(refusal) => {
                errors::is_clear(&refusal, "");
                let label = format!(
                    "`{}` is refused, and does its work anyway",
                    refusal.command()
                );
                check::that(
                    Failure::composed(Kind::InconsistentState, label),
                    !(probe.has_made)(&target.sandbox, &mark),
                    "success, or an error and no change",
                    refusal.message(),
                );
                continue;
            }
        };
        let call = target.prepare(probe);
        let command = call.name().to_owned();
        let failure = |kind, what, state| {
            let label = |state| format!("`{command}` {what} a sandbox that is {state}");
            let in_state = |state| Failure::composed(kind, label(state));
            in_state(state).explained_by(steady_state(state).map(in_state))
        };
        let goes_wrong =
            |state| failure(Kind::SilentFailure, "succeeds, and goes wrong, in", state);
        check::that(
            goes_wrong("idle"),
            call.run()(),
            probe.work,
            "that does not hold",
        );
        if ["stopping", "paused", "resuming"].contains(&state) {
            rule_out_loss_in_a_pause(target);
        }
        match refusal {
            Some(refusal) => check::fail(
                failure(Kind::InconsistentState, "does not find", state),
                "success, or an error that says why not now",
                refusal.message(),
            ),
            None => check::fail(
                goes_wrong(state),
                probe.work,
                "that holds only in an idle sandbox",
            ),
        }
    }
}

/// The steady state that a passing one is a part of. What goes wrong in that may do so here too.
fn steady_state(state: &str) -> Option<&'static str> {
    match state {
        "stopping" | "resuming" => Some("paused"),
        "serving the same command" => Some("running"),
        _ => None,
    }
}

/// If any pause loses files or checkpoints, that is the bug, whichever call met the loss.
fn rule_out_loss_in_a_pause(target: &Target) {
    let mut model = SandboxModel::of(target.step, target.sandbox.clone()).plain();
    model.write("kept");
    model.try_checkpoint(&target.step.name("kept"));
    model.check_pause_and_resume();
    model.check_checkpoints("pause and resume");
}

/// Brings the sandbox back to idle, from whatever the calls have left it in.
fn wake(sandbox: &Sandbox) {
    if !lifecycle::settles(sandbox).is_ready() {
        sandbox.resume().run();
        lifecycle::reaches(sandbox, Phase::Ready, "resume");
    }
}
