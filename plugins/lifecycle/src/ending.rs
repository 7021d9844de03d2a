//! Deleting a sandbox, in each state, and what is left of it.

use std::time::Duration;

use fuzz_host_checks::command::{self, HOME};
use fuzz_host_checks::{errors, jobs, lifecycle, listing};
use fuzz_host_sdk::records::Phase;
use fuzz_host_sdk::{Check, Failure, Kind, Sandbox, check, draw, org, sleep};

use crate::options::created;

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

const DESTROY: &str = "the API reference, Destroy Sandbox";

/// It comes last in its action, since it ends the sandbox that the other checks share.
pub const DELETED: Check = Check::new("deleted", "A deleted sandbox is gone", |step| {
    let (_, sandbox) = &*created(step);
    if Phase::of(&sandbox.get().incidental().run().status()) == Phase::Asleep {
        while_paused(sandbox);
    } else {
        while_busy(sandbox);
    }
    lifecycle::ends(sandbox);
    check::input("`list`", || listing::drops(sandbox));
    stays_deleted(sandbox);
})
.promised_by(DESTROY);

pub const DELETE_STARTING: Check =
    Check::new("delete-starting", "A new sandbox can be deleted", |_| {
        let starting = org::create().run();
        if errors::may_put_off(starting.delete()).is_none() {
            lifecycle::reaches(&starting, Phase::Ready, "create");
            starting.delete().run();
        }
        lifecycle::ends(&starting);
        stays_deleted(&starting);
    })
    .promised_by(DESTROY);

pub const DELETE_BUSY: Check = Check::new("delete-busy", "A delete ends a running command", |_| {
    let busy = lifecycle::ready(org::create());
    jobs::start(&busy, "sleep 900");
    while_busy(&busy);
    lifecycle::ends(&busy);
});

pub const DELETE_PAUSED: Check =
    Check::new("delete-paused", "A paused sandbox can be deleted", |_| {
        let sandbox = lifecycle::ready(org::create());
        sandbox.pause().run();
        lifecycle::reaches(&sandbox, Phase::Asleep, "pause");
        while_paused(&sandbox);
        lifecycle::ends(&sandbox);
        listing::drops(&sandbox);
    })
    .promised_by(DESTROY);

pub const NO_HOME: Check = Check::new("no-home", "A sandbox works without its home", |_| {
    let sandbox = lifecycle::ready(org::create());
    without_its_home(&sandbox);
    lifecycle::ends(&sandbox);
});

fn while_paused(sandbox: &Sandbox) {
    if errors::may_refuse(sandbox.delete(), "").is_none() {
        errors::may_refuse(sandbox.resume(), "");
        lifecycle::reaches(sandbox, Phase::Ready, "resume");
        sandbox.delete().run();
    }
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
    let what = "a deleted sandbox";
    check::input("`fs ls`", || errors::refuses(sandbox.list(HOME), what, ""));
    check::input("`env`", || {
        errors::refuses(sandbox.set_env([("LATE", "1")]), what, "")
    });
    // A service may forget an ended sandbox, but if `get` still knows it, `events` must too.
    check::input("`events`", || {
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
    check::input("`resume`", || errors::may_refuse(sandbox.resume(), ""));
    check::input("`delete`", || errors::may_refuse(sandbox.delete(), ""));
    lifecycle::ends(sandbox);
}
