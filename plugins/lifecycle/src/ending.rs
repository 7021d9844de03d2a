//! Deleting a sandbox, in each state, and what is left of it.

use std::time::Duration;

use fuzz_host_checks::command::{self, HOME};
use fuzz_host_checks::{Mirror, errors, lifecycle, listing};
use fuzz_host_sdk::records::Phase;
use fuzz_host_sdk::{Fault, Kind, Sandbox, Step, check, draw, org, sleep};

const FALSE_SUCCESS: Fault = Fault::new(
    Kind::WrongExitCode,
    "a command whose sandbox is deleted is reported as a success",
);
const HALF_FORGOTTEN: Fault = Fault::new(
    Kind::InconsistentState,
    "`events` fails on an ended sandbox that `get` describes",
);
const WEDGED: Fault = Fault::new(
    Kind::Unresponsive,
    "commands fail without a word once the home folder is removed",
);

/// Ends the mirror's sandbox in a drawn way.
pub fn any(mirror: &mut Mirror) {
    let sandbox = mirror.sandbox().clone();
    match draw::size(0..=2) {
        0 => without_its_home(&sandbox),
        1 => {
            mirror.pause();
            if errors::may_refuse(sandbox.delete(), "").is_none() {
                mirror.resume_if_paused();
                sandbox.delete().run();
            }
        }
        _ => while_busy(&sandbox),
    }
    lifecycle::ends(&sandbox);
    listing::drops(&sandbox);
    stays_deleted(&sandbox);
}

pub fn awkward_moments(_: &Step) {
    draw::part(|| {
        let starting = org::create().run();
        if errors::may_refuse(starting.delete(), "").is_none() {
            lifecycle::reaches(&starting, Phase::Ready, "create");
            starting.delete().run();
        }
        lifecycle::ends(&starting);
        stays_deleted(&starting);
    });
    draw::part(|| {
        let busy = lifecycle::create(org::create());
        while_busy(&busy);
        lifecycle::ends(&busy);
    });
}

fn without_its_home(sandbox: &Sandbox) {
    draw::part(|| {
        command::shell(sandbox, &format!("cd /; rm -rf {HOME} 2>/dev/null; true"));
        if let Some(output) = errors::may_refuse(sandbox.exec(["echo", "alive"]), "") {
            // `exec` does not print the reason that its record may give.
            let reason = || {
                org::execution(&output.execution_id())
                    .run()
                    .fields()
                    .get::<Option<String>>("error")
            };
            check::that(
                WEDGED,
                !output.combined().is_empty() || reason().is_some_and(|it| !it.is_empty()),
                "it runs, or says why not",
                output,
            );
        }
    });
    sandbox.delete().run();
}

/// The command's call comes back, whichever of the two gets there first.
fn while_busy(sandbox: &Sandbox) {
    let running = sandbox.shell("sleep 20; echo finished").start_attempt();
    sleep(Duration::from_millis(500));
    let refused = errors::may_refuse(sandbox.delete(), "").is_none();
    if let Ok(output) = running.wait() {
        let cut_off = !output.combined().contains("finished");
        check::that(
            FALSE_SUCCESS,
            !(cut_off && output.exit_code() == Some(0)),
            "a failure",
            &output,
        );
        check::that(
            command::UNFINISHED,
            output.is_finished(),
            "a final status",
            &output,
        );
    }
    if refused {
        sandbox.delete().run();
    }
}

/// The host's own probe tries `exec`. These are the other ways back in.
fn stays_deleted(sandbox: &Sandbox) {
    const DELETED: &str = "a deleted sandbox";
    draw::part(|| errors::refuses(sandbox.list(HOME), DELETED, ""));
    draw::part(|| errors::refuses(sandbox.set_env([("LATE", "1")]), DELETED, ""));
    // A service may forget an ended sandbox, but not in one command alone.
    draw::part(|| {
        if let Some(refusal) = sandbox
            .events()
            .attempt()
            .err()
            .filter(|_| sandbox.get().attempt().is_ok())
        {
            check::fail(
                HALF_FORGOTTEN,
                "its events, since `get` still has it",
                refusal.message(),
            );
        }
    });
    draw::part(|| errors::may_refuse(sandbox.resume(), ""));
    draw::part(|| errors::may_refuse(sandbox.delete(), ""));
    lifecycle::ends(sandbox);
}
