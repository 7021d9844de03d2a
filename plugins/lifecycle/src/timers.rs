//! The time-outs that put a sandbox to sleep or end it.

use std::time::Duration;

use fuzz_host_checks::{SandboxModel, command, lifecycle};
use fuzz_host_sdk::records::Phase;
use fuzz_host_sdk::{Check, Failure, Kind, Sandbox, Step, check, draw, generate, org, sleep};

const LIMIT: Duration = Duration::from_secs(30);

/// Longer than the time-out, in case the service counts a `get` as activity.
const POLL_INTERVAL: Duration = Duration::from_secs(45);
const POLLS: usize = 3;

const TOO_EAGER: Failure = Failure::new(
    Kind::InconsistentState,
    "the idle time-out stops a sandbox that is in use",
);
const NEVER_IDLES: Failure = Failure::new(
    Kind::SilentFailure,
    "the idle time-out does not stop an unused sandbox",
);
const OUTLIVES_RESUME: Failure = Failure::new(
    Kind::InconsistentState,
    "the paused time-out ends a sandbox that was resumed in time",
);
const IDLES_WHILE_PAUSED: Failure = Failure::new(
    Kind::InconsistentState,
    "the idle time-out goes on during a pause",
);
const EXPIRES_EARLY: Failure = Failure::new(
    Kind::InconsistentState,
    "the paused time-out ends a sandbox too early",
);
const NEVER_EXPIRES: Failure = Failure::new(
    Kind::SilentFailure,
    "the paused time-out does not end a paused sandbox",
);

fn limited(option: &str) -> Sandbox {
    lifecycle::create(org::create().with(option, format!("{}s", LIMIT.as_secs())))
}

/// Only "not found" says that it has ended. After any other refusal, the call has to succeed.
fn phase_of(sandbox: &Sandbox) -> Phase {
    match sandbox.get().attempt() {
        Ok(info) => Phase::of(&info.status()),
        Err(refusal) if refusal.is_not_found() => Phase::Ended,
        Err(_) => Phase::of(&sandbox.get().run().status()),
    }
}

/// Waits for the sandbox to leave a phase, and gives the one that it is then in.
fn leaves(sandbox: &Sandbox, phase: Phase, failure: Failure) -> Phase {
    for _ in 0..POLLS {
        sleep(POLL_INTERVAL);
        let now = phase_of(sandbox);
        if now != phase && now != Phase::Changing {
            return now;
        }
    }
    let waited = POLL_INTERVAL.as_secs() * POLLS as u64;
    check::fail(
        failure,
        format_args!("a change after {} s", LIMIT.as_secs()),
        format_args!("none after {waited} s"),
    )
}

const IDLE_HELP: &str = "the help of `create --idle-timeout`";
const PAUSED_HELP: &str = "the help of `create --paused-timeout`";

pub const IN_USE: Check = Check::new("in-use", "A sandbox in use is not idle", |_| {
    let sandbox = limited("idle-timeout");
    for _ in 0..8 {
        sleep(LIMIT / 5);
        let info = sandbox.get().attempt();
        let ready = info.as_ref().is_ok_and(|info| info.is_ready());
        check::that(TOO_EAGER, ready, "idle or running", info);
        command::answers(&sandbox);
    }
})
.promised_by(IDLE_HELP);

pub const IDLE: Check = Check::new(
    "idle",
    "An idle sandbox stops, even after a pause",
    |step| {
        let mut model = SandboxModel::of(step, limited("idle-timeout"));
        model.upload("kept", &generate::content(100));
        draw::part(|| {
            model.pause();
            model.resume();
        });
        if leaves(model.sandbox(), Phase::Ready, NEVER_IDLES) == Phase::Asleep {
            model.resume();
            model.check();
        }
    },
)
.promised_by(IDLE_HELP);

pub const RESUMED_IN_TIME: Check =
    Check::new("resumed-in-time", "A resume stops the timer", |step| {
        let model = paused(step);
        // If the pause took long to show in `get`, the time-out may have expired already.
        if model.sandbox().resume().attempt().is_err() {
            if phase_of(model.sandbox()) != Phase::Asleep {
                check::skip("the paused time-out ran out before the sandbox could be resumed");
            }
            model.sandbox().resume().run();
        }
        sleep(POLL_INTERVAL);
        let info = model.sandbox().get().attempt();
        let ready = info.as_ref().is_ok_and(|info| info.is_ready());
        check::that(OUTLIVES_RESUME, ready, "idle or running", info);
    })
    .promised_by(PAUSED_HELP);

pub const LEFT_PAUSED: Check =
    Check::new("left-paused", "A sandbox that stays paused ends", |step| {
        let phase = leaves(paused(step).sandbox(), Phase::Asleep, NEVER_EXPIRES);
        check::equal(NEVER_EXPIRES, Phase::Ended, phase);
    })
    .promised_by(PAUSED_HELP);

pub const RUNNING: Check = Check::new("running", "A long command keeps a sandbox awake", |_| {
    let call =
        limited("idle-timeout").shell(&format!("sleep {}; echo end", POLL_INTERVAL.as_secs()));
    let output = call.with("timeout", "2m").attempt();
    let is_whole = output
        .as_ref()
        .is_ok_and(|it| it.combined().contains("end"));
    check::that(TOO_EAGER, is_whole, "the command runs to its end", output);
})
.promised_by(IDLE_HELP);

pub const PAUSED: Check = Check::new(
    "paused",
    "The idle timer stands still during a pause",
    |step| {
        let mut model = SandboxModel::of(step, limited("idle-timeout")).plain();
        model.pause();
        sleep(POLL_INTERVAL);
        stays(model.sandbox(), Phase::Asleep, IDLES_WHILE_PAUSED);
        model.resume();
        sleep(LIMIT / 3);
        stays(model.sandbox(), Phase::Ready, IDLES_WHILE_PAUSED);
    },
);

pub const RESTARTED: Check = Check::new(
    "restarted",
    "Each kind of use restarts the idle timer",
    |step| {
        let mut model = SandboxModel::of(step, limited("idle-timeout")).plain();
        let uses: [(_, fn(&mut SandboxModel)); 3] = [
            ("a file call", |model| model.upload("file", b"text")),
            ("a checkpoint", |model| model.checkpoint("used")),
            ("a resume", |model| {
                model.pause();
                model.resume();
            }),
        ];
        for (kind, use_it) in uses {
            check::input(kind, || {
                command::answers(model.sandbox());
                sleep(LIMIT * 3 / 5);
                use_it(&mut model);
                sleep(LIMIT * 3 / 5);
                stays(model.sandbox(), Phase::Ready, TOO_EAGER);
            });
        }
    },
);

pub const NEVER_PAUSED: Check = Check::new(
    "never-paused",
    "The paused timer waits for a pause",
    |step| {
        needs_paused_timeout(step);
        let sandbox = limited("paused-timeout");
        sleep(POLL_INTERVAL);
        stays(&sandbox, Phase::Ready, EXPIRES_EARLY);
    },
)
.promised_by(PAUSED_HELP);

pub const PAUSED_AGAIN: Check = Check::new(
    "paused-again",
    "A second pause has a timer of its own",
    |step| {
        let mut model = paused(step).plain();
        sleep(LIMIT / 3);
        model.resume_if_paused();
        model.pause();
        sleep(LIMIT / 3);
        stays(model.sandbox(), Phase::Asleep, EXPIRES_EARLY);
        check::equal(
            NEVER_EXPIRES,
            Phase::Ended,
            leaves(model.sandbox(), Phase::Asleep, NEVER_EXPIRES),
        );
    },
);

fn stays(sandbox: &Sandbox, phase: Phase, failure: Failure) {
    let info = sandbox.get().attempt();
    let holds = info
        .as_ref()
        .is_ok_and(|info| Phase::of(&info.status()) == phase);
    check::that(failure, holds, phase.statuses().join(" or "), info);
}

fn needs_paused_timeout(step: &Step) {
    if step.cli_has_quirk("no-paused-timeout") {
        check::skip("CLI 1.x has no --paused-timeout");
    }
}

fn paused(step: &Step) -> SandboxModel<'_> {
    needs_paused_timeout(step);
    let mut model = SandboxModel::of(step, limited("paused-timeout"));
    model.pause();
    model
}
