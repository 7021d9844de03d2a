//! The time-outs that put a sandbox to sleep or end it.

use std::time::Duration;

use fuzz_host_checks::{Mirror, command, lifecycle};
use fuzz_host_sdk::records::Phase;
use fuzz_host_sdk::{Fault, Kind, Sandbox, Step, check, draw, generate, org, sleep};

const LIMIT: Duration = Duration::from_secs(30);

/// Looks are further apart than the limit, in case a look counts as activity.
const BETWEEN_LOOKS: Duration = Duration::from_secs(45);
const LOOKS: usize = 3;

const TOO_EAGER: Fault = Fault::new(
    Kind::InconsistentState,
    "the idle time-out stops a sandbox that is in use",
);
const NEVER_IDLES: Fault = Fault::new(
    Kind::SilentFailure,
    "the idle time-out does not stop an unused sandbox",
);
const OUTLIVES_RESUME: Fault = Fault::new(
    Kind::InconsistentState,
    "the paused time-out ends a sandbox that was resumed in time",
);
const NEVER_EXPIRES: Fault = Fault::new(
    Kind::SilentFailure,
    "the paused time-out does not end a paused sandbox",
);

fn limited(option: &str) -> Sandbox {
    lifecycle::create(org::create().with(option, format!("{}s", LIMIT.as_secs())))
}

/// Waits for the sandbox to leave a phase, and gives the one that it is then in.
fn leaves(sandbox: &Sandbox, phase: Phase, fault: Fault) -> Phase {
    for _ in 0..LOOKS {
        sleep(BETWEEN_LOOKS);
        let now = sandbox
            .get()
            .attempt()
            .map_or(Phase::Ended, |info| Phase::of(&info.status()));
        if now != phase && now != Phase::Changing {
            return now;
        }
    }
    let waited = BETWEEN_LOOKS.as_secs() * LOOKS as u64;
    check::fail(
        fault,
        format_args!("a change after {} s", LIMIT.as_secs()),
        format_args!("none after {waited} s"),
    )
}

pub fn idle(step: &Step) {
    let mut mirror = Mirror::of(step, limited("idle-timeout"));
    let sandbox = mirror.sandbox().clone();
    mirror.upload("kept", &generate::content(100));
    draw::part(|| {
        for _ in 0..8 {
            sleep(LIMIT / 5);
            let info = sandbox.get().attempt();
            check::that(
                TOO_EAGER,
                info.as_ref().is_ok_and(|info| info.is_ready()),
                "idle or running",
                info,
            );
            command::answers(&sandbox);
        }
    });
    // The setting must outlast a pause.
    draw::part(|| {
        mirror.pause();
        mirror.resume();
    });
    if leaves(&sandbox, Phase::Ready, NEVER_IDLES) == Phase::Asleep {
        mirror.resume();
        mirror.check();
    }
}

pub fn paused(step: &Step) {
    if step
        .cli_version()
        .is_some_and(|version| version.starts_with("1."))
    {
        check::skip("CLI 1.x has no --paused-timeout");
    }
    let mut mirror = Mirror::of(step, limited("paused-timeout"));
    draw::part(|| {
        mirror.pause();
        // A pause that was slow to show may have used up the time already.
        if mirror.sandbox().resume().attempt().is_err() {
            check::skip("the paused time-out ran out before the sandbox could be resumed");
        }
        sleep(BETWEEN_LOOKS);
        let info = mirror.sandbox().get().attempt();
        let ready = info.as_ref().is_ok_and(|info| info.is_ready());
        check::that(OUTLIVES_RESUME, ready, "idle or running", info);
    });
    mirror.pause();
    let phase = leaves(mirror.sandbox(), Phase::Asleep, NEVER_EXPIRES);
    check::equal(NEVER_EXPIRES, Phase::Ended, phase);
}
