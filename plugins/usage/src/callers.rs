//! Callers that are slow, impatient, human, or strangers to the sandbox.

use std::time::Duration;

use fuzz_host_checks::command::{self, HOME};
use fuzz_host_checks::listing::LAG;
use fuzz_host_checks::{errors, jobs, lifecycle};
use fuzz_host_sdk::generate::{self, Printout};
use fuzz_host_sdk::records::Phase;
use fuzz_host_sdk::{
    Call, Check, Failure, Judgement, Kind, Refusal, check, incidentally, org, poll,
};

const SDK_SCHEMA: &str = "the SDK's schema of `signal`";

/// How long a sandbox may take to show as ended, once its `run` is aborted.
const END_PATIENCE: Duration = Duration::from_secs(10);

/// Twice the most that is known.
const LISTING_LAG: Duration = Duration::from_secs(4);

/// How long the host lets a new sandbox be unknown to the main API.
const LOOK_UP_LAG: Duration = Duration::from_secs(6);

pub const SLOW_READER: Check = Check::new("slow-reader", "A slow reader gets all output", |step| {
    const LOST: Failure = Failure::new(Kind::CorruptData, "a slow reader does not get all output");
    let printout = Printout::new(400_000, "0123456789", "\n");
    let print = || step.sandbox().shell(printout.script());
    let slow = print().with("read-after", "1s").run();
    if slow.stdout() != printout.text() {
        // If a quick reader fares no better, the bug is a plainer one.
        command::prints(&print().run(), printout.text());
    }
    if slow.is_truncated() {
        command::stdout_is(&slow, printout.text());
    }
    let is_whole = slow.stdout() == printout.text() || slow.is_truncated();
    check::that(
        LOST,
        is_whole,
        format_args!("{} bytes", printout.text().len()),
        slow.stdout().len(),
    );
})
.promised_by("agentuity/sdk#663");

/// The call, which is told to give up long before its command ends, does give up.
fn is_aborted<T: 'static>(call: Call<T>) -> Refusal {
    let goes_on = format!("`{}` goes on after it is aborted", call.name());
    let is_refused = format!("`{}` is refused before it can be aborted", call.name());
    let failure = Failure::composed(Kind::SilentFailure, goes_on);
    let refusal = call.attempt().err();
    check::that(failure, refusal.is_some(), "an error", "its result");
    let refusal = refusal.expect("it has just been checked");
    // An abort is the client's own error, so it has no HTTP status.
    check::that(
        Failure::composed(Kind::Unresponsive, is_refused),
        refusal.status().is_none(),
        "the error of an abort",
        &refusal,
    );
    let tag = refusal.tag();
    if !matches!(
        tag.as_deref(),
        Some("AbortError" | "ExecutionCancelledError")
    ) {
        check::skip("the SDK gave up for another reason than the abort");
    }
    refusal
}

pub const ABORTED_EXEC: Check = Check::new(
    "aborted-exec",
    "An abort ends the wait, and spares the sandbox",
    |step| {
        let sandbox = step.sandbox();
        is_aborted(sandbox.exec(["sleep", "2"]).with("abort-after", "500ms"));
        // The command may go on, and its request may still be on its way.
        let answer = || sandbox.exec(["true"]).only_observes().attempt();
        fuzz_host_sdk::sleep(Duration::from_secs(2));
        poll(LAG, answer, Result::is_ok).ok();
        command::answers(sandbox);
    },
)
.promised_by(SDK_SCHEMA);

pub const ABORTED_RUN: Check =
    Check::new("aborted-run", "An aborted `run` leaves no sandbox", |_| {
        const LEFT: Failure = Failure::new(
            Kind::InconsistentState,
            "a `run` that is aborted leaves a live sandbox",
        );
        let refusal = is_aborted(
            org::run(["sleep", "50"])
                .with("timeout", "55s")
                .with("abort-after", "1s"),
        );
        let name = refusal.created_name().unwrap_or_default();
        let listed = || {
            let all = org::sandboxes().with("name", name).incidental().run().items;
            Vec::from_iter(
                all.into_iter()
                    .filter(|it| it.name().as_deref() == Some(name)),
            )
        };
        let live = || {
            listed()
                .into_iter()
                .find(|it| Phase::of(&it.status()) != Phase::Ended)
        };
        // A listing may lag, and may leave out what has ended, so an empty one says nothing at first.
        poll(LISTING_LAG, listed, |it| !it.is_empty());
        let left = poll(END_PATIENCE, live, Option::is_none);
        check::that(LEFT, left.is_none(), "no sandbox", left);
    })
    .promised_by(SDK_SCHEMA);

pub const FOLLOW: Check = Check::new(
    "follow",
    "`job logs --follow` goes on to the job's end",
    |step| {
        const ENDS_EARLY: Failure = Failure::new(
            Kind::CorruptData,
            "`job logs --follow` does not give the whole log",
        );
        let (sandbox, lines) = (step.sandbox(), ["first", "last"]);
        let signal = step.path("go-on");
        let script = format!("echo first; until [ -e {signal} ]; do sleep 0.1; done; echo last");
        let job = incidentally(|| jobs::start(sandbox, &script));
        let has_log = |it: &_| jobs::stream_url(it, "stdout").is_some();
        jobs::needs_log(&poll(
            LAG,
            || sandbox.job(&job.id()).incidental().run(),
            has_log,
        ));
        let following = sandbox.job_logs(&job.id()).switch("follow").start();
        // The job goes on only once the reader has had time to reach its first line.
        fuzz_host_sdk::sleep(Duration::from_secs(if step.uses_cli() { 3 } else { 1 }));
        command::shell(sandbox, &format!(": > {signal}"));
        let followed = following.wait();
        if followed != lines {
            let plain = || {
                sandbox
                    .job_logs(&jobs::end_of(sandbox, &job).id())
                    .incidental()
                    .run()
            };
            let logs = poll(LAG, plain, |it| *it == lines);
            check::equal(jobs::WRONG_LOGS, lines.map(String::from).to_vec(), logs);
        }
        check::equal(ENDS_EARLY, lines.map(String::from).to_vec(), followed);
    },
)
.promised_by("the help of `job logs`");

pub const TEXT: Check = Check::new(
    "text",
    "Without --json, the CLI prints the result for people",
    |step| {
        errors::needs_cli(step);
        let (sandbox, word) = (step.sandbox(), format!("word{}", generate::word()));
        let shows = |call: Call<_>, wanted: &str| {
            let failure = Failure::composed(
                Kind::SilentFailure,
                format!("`{}` without --json does not print its result", call.name()),
            );
            let reply: fuzz_host_sdk::Reply = call.switch("as-text").run();
            // The CLI draws its tables on stderr.
            let printed = reply.stdout() + &reply.stderr();
            check::that(
                failure,
                printed.contains(wanted),
                format_args!("text with {wanted:?}"),
                printed,
            );
        };
        check::input("`exec`", || {
            const ALTERED: Failure = Failure::new(
                Kind::CorruptData,
                "`exec` without --json does not print just its command's output",
            );
            let reply = sandbox
                .call("exec")
                .with_each("argv", ["printf", "%s\\n", &word])
                .switch("as-text")
                .run();
            if reply.stdout() != format!("{word}\n") {
                command::prints(
                    &sandbox.exec(["printf", "%s\\n", &word]).run(),
                    &format!("{word}\n"),
                );
            }
            check::equal(ALTERED, format!("{word}\n"), reply.stdout());
        });
        check::input("`get`", || shows(sandbox.call("get"), sandbox.name()));
        check::input("`fs ls`", || {
            command::shell(sandbox, &format!(": > {}", step.path(&word)));
            shows(sandbox.call("fs ls").with("path", step.folder()), &word);
        });
    },
);

pub const PROFILES: Check = Check::new("profiles", "A sandbox's id is enough to find it", |_| {
    let sandbox = lifecycle::ready(org::create().incidental());
    let finds = |call: Call<()>, profile: &str, state: &str| {
        let label =
            format!("a client with no org or region does not find a sandbox that is {state}");
        let refusal = call
            .with("profile", profile)
            .attempt()
            .err()
            .filter(|it| !it.is_server_error());
        let failure = Failure::composed(Kind::Unresponsive, label).judged(Judgement::succeeds());
        check::that(failure, refusal.is_none(), "success", refusal);
    };
    let get = || sandbox.get().map(drop);
    for profile in ["empty", "other-org"] {
        check::input(profile, || {
            let calls: [&dyn Fn() -> Call<()>; 4] = [
                &get,
                &|| sandbox.exec(["true"]).map(drop),
                &|| sandbox.executions().map(drop),
                &|| sandbox.list(HOME).map(drop),
            ];
            for call in calls {
                // With the org and region first, so that a plainer bug gets its own label.
                call().incidental().run();
                finds(call(), profile, "idle");
            }
        });
    }
    let in_state = |state| {
        get().incidental().run();
        finds(get().incidental(), "empty", state);
    };
    // Until then the host takes a "not found" for a lag, and asks again in a later state.
    fuzz_host_sdk::sleep(LOOK_UP_LAG);
    check::input("running", || {
        let running = sandbox.exec(["sleep", "1.5"]).incidental().start();
        fuzz_host_sdk::sleep(Duration::from_millis(300));
        in_state("running");
        running.wait();
    });
    check::input("paused", || {
        sandbox.pause().incidental().run();
        in_state("paused");
        lifecycle::reaches(&sandbox, Phase::Asleep, "pause");
        in_state("paused");
        sandbox.resume().incidental().run();
    });
    check::input("deleted", || {
        incidentally(|| lifecycle::delete(&sandbox));
        errors::may_refuse(get().with("profile", "empty").incidental(), "");
    });
})
.promised_by("agentuity/sdk#1212");

pub const TOLD_OF_WAKING: Check = Check::new(
    "told-of-waking",
    "The SDK passes on that a command woke its sandbox",
    |step| {
        const DROPPED: Failure = Failure::new(
            Kind::SilentFailure,
            "`execute` of the SDK drops `autoResumed`",
        );
        if !step.uses_sdk() {
            check::skip("it tests the SDK itself");
        }
        lifecycle::pause(step.sandbox());
        let output = errors::may_put_off(step.sandbox().exec(["true"]));
        let Some(output) = output else {
            step.sandbox().resume().run();
            check::skip("the service put off the command, and did not wake the sandbox");
        };
        check::that(DROPPED, output.woke_sandbox(), "autoResumed: true", output);
    },
)
.promised_by("the SDK's schema of an execution");
