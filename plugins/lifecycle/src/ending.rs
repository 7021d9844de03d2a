//! Deleting a sandbox, in each state, and what is left of it.

use std::time::Duration;

use fuzz_host_checks::command::{self, HOME};
use fuzz_host_checks::{SandboxModel, errors, lifecycle, listing};
use fuzz_host_sdk::records::Phase;
use fuzz_host_sdk::{Failure, Kind, Sandbox, Step, check, draw, org, sleep};

const FALSE_SUCCESS: Failure = Failure::new(
    Kind::WrongExitCode,
    "a command whose sandbox is deleted is reported as a success",
);
const EVENTS_GONE: Failure = Failure::new(
    Kind::InconsistentState,
    "`events` fails on an ended sandbox that `get` describes",
);
const SILENT_FAILURE: Failure = Failure::new(
    Kind::Unresponsive,
    "commands fail without a word once the home folder is removed",
);

/// Deletes the sandbox in a drawn state: without its home folder, paused or busy.
pub fn any(model: &mut SandboxModel) {
    let sandbox = model.sandbox().clone();
    match draw::size(0..=2) {
        0 => without_its_home(&sandbox),
        1 => {
            model.pause();
            if errors::may_refuse(sandbox.delete(), "").is_none() {
                model.resume_if_paused();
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
                SILENT_FAILURE,
                !output.combined().is_empty() || reason().is_some_and(|it| !it.is_empty()),
                "it runs, or says why not",
                output,
            );
        }
    });
    sandbox.delete().run();
}

/// Deletes during a command, whose call must return, and not as a success if it was cut off.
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

/// A deleted sandbox refuses further calls. The host itself tries `exec` after each run.
fn stays_deleted(sandbox: &Sandbox) {
    const DELETED: &str = "a deleted sandbox";
    draw::part(|| errors::refuses(sandbox.list(HOME), DELETED, ""));
    draw::part(|| errors::refuses(sandbox.set_env([("LATE", "1")]), DELETED, ""));
    // A service may forget an ended sandbox, but if `get` still knows it, `events` must too.
    draw::part(|| {
        if let Some(refusal) = sandbox
            .events()
            .attempt()
            .err()
            .filter(|_| sandbox.get().attempt().is_ok())
        {
            check::fail(
                EVENTS_GONE,
                "its events, since `get` still has it",
                refusal.message(),
            );
        }
    });
    draw::part(|| errors::may_refuse(sandbox.resume(), ""));
    draw::part(|| errors::may_refuse(sandbox.delete(), ""));
    lifecycle::ends(sandbox);
}
