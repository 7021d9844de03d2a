//! Commands that take time: those that must be cut off, and those that must not be.

use std::time::Duration;

use fuzz_host_checks::heartbeat::Heartbeat;
use fuzz_host_checks::{command, executions};
use fuzz_host_sdk::generate::quote;
use fuzz_host_sdk::records::{Execution, Output};
use fuzz_host_sdk::{Check, Failure, Kind, Step, advice, check, draw, org, poll};

/// Runs about twenty times as long as the time-out that should stop it.
pub const OVERSLEEP: &str = "sleep 20; echo late";
const CHATTY_OVERSLEEP: &str = "for i in $(seq 100); do echo $i; sleep 0.2; done; echo late";
const FAR_TOO_LATE: Duration = Duration::from_secs(45);

const NOT_ENFORCED: Failure = Failure::new(Kind::SilentFailure, "a command outlives its time-out");
const FALSE_SUCCESS: Failure = Failure::new(
    Kind::WrongExitCode,
    "a command that timed out is reported as a success",
);
const EARLY_OUTPUT_LOST: Failure = Failure::new(
    Kind::CorruptData,
    "a time-out loses what the command had printed",
);
const ORPHAN: Failure = Failure::new(
    Kind::InconsistentState,
    "a time-out leaves the command's children running",
);

/// That can happen on a busy machine.
const NEVER_BEGAN: &str = "its time ran out before the command had started";

const LONG_COMMAND: &str = "the fix of agentuity/sdk#1218";
const TIMEOUT_HELP: &str = "the help of `exec --timeout`";

pub const TIME_OUT: Check = Check::new("time-out", "A time-out stops a command", |step| {
    for (kind, oversleep) in [
        ("a quiet command", OVERSLEEP),
        ("a chatty command", CHATTY_OVERSLEEP),
    ] {
        check::input(kind, || {
            let ignore_term = draw::pick(&["", "trap '' TERM; "]);
            let output = expires(step, &format!("{ignore_term}{oversleep}"));
            if let Some(status) = output.status().filter(|status| status != "timeout") {
                let label = "a command that times out should have the status `timeout`";
                advice::suggest(
                    label,
                    format_args!("Its status is `{status}`."),
                    "Say that its time ran out.",
                );
            }
            executions::recorded(&output);
        });
    }
})
.promised_by(TIMEOUT_HELP);

pub const TIME_OUT_CHILD: Check =
    Check::new("time-out-child", "A time-out ends grandchildren", |step| {
        let heartbeat = Heartbeat::new(step.sandbox(), &step.path("timed-out"));
        expires(step, &format!("{} {OVERSLEEP}", heartbeat.start()));
        if heartbeat.stops(ORPHAN) == 0 {
            check::skip(NEVER_BEGAN);
        }
    });

pub const TIME_OUT_OUTPUT: Check =
    Check::new("time-out-output", "A time-out keeps the output", |step| {
        let mark = quote(&step.path("started"));
        let output = expires(step, &format!("echo early; echo yes > {mark}; {OVERSLEEP}"));
        if !command::read(step.sandbox(), &format!("cat {mark} 2>/dev/null")).contains("yes") {
            check::skip(NEVER_BEGAN);
        }
        let kept = output.combined().contains("early");
        check::that(EARLY_OUTPUT_LOST, kept, "what it printed in time", &output);
    });

/// Runs a script that ends in an oversleep, with a time-out that must stop it.
fn expires(step: &Step, script: &str) -> Output {
    let call = step.sandbox().shell(script);
    let output = call.with("timeout", draw::pick(&["1s", "800ms"])).run();
    was_cut_off(&output, NOT_ENFORCED, FALSE_SUCCESS);
    let took = output.duration();
    check::that(
        NOT_ENFORCED,
        took < FAR_TOO_LATE,
        "a reply soon after the time-out",
        took,
    );
    output
}

/// The time-out stopped a command that ends in [`OVERSLEEP`], and it is not reported as a success.
pub fn was_cut_off(output: &Output, not_enforced: Failure, false_success: Failure) {
    check::that(
        command::UNFINISHED,
        output.is_finished(),
        "a final status",
        output,
    );
    check::that(
        not_enforced,
        !output.combined().contains("late"),
        "it is stopped before it prints",
        output,
    );
    let success = match output.status().as_deref() {
        Some("completed") | None => output.exit_code().unwrap_or(0) == 0,
        Some(_) => false,
    };
    check::that(
        false_success,
        !success,
        "the status `timeout`, or a non-zero code",
        output,
    );
}

/// A command that is silent for a few seconds runs to its end, with a time-out in any unit or none.
/// An earlier command's time-out expires meanwhile, to catch a timer that was not cancelled.
pub const LASTS: Check = Check::new("lasts", "A command gets all of its time", |step| {
    let later = draw::part(|| leave_a_timer(step)).unwrap_or(0);
    let timeout = draw::pick(&[None, Some("2m"), Some("1h"), Some("1m1s"), Some("60000ms")]);
    let seconds = draw::part(|| 3).unwrap_or(1) + later;
    let call = step
        .sandbox()
        .shell(&format!("echo start; sleep {seconds}; echo end"));
    command::prints(&call.with_each("timeout", timeout).run(), "start\nend\n");
})
.promised_by(TIMEOUT_HELP);

/// Runs a command whose time-out expires once the next is under way. On a slow service that takes a
/// longer one, and this gives by how many seconds.
fn leave_a_timer(step: &Step) -> u64 {
    const TIMER: Duration = Duration::from_millis(2500);
    const MOST_LATER: u64 = 20;
    let mut later = 0;
    while later <= MOST_LATER {
        let timer = TIMER + Duration::from_secs(later);
        let call = step.sandbox().exec(["true"]);
        let took = call
            .with("timeout", format!("{}ms", timer.as_millis()))
            .run()
            .duration();
        // The next command takes about as long to start.
        if took * 2 < timer {
            return later;
        }
        later = (took * 2).as_secs();
    }
    check::skip("commands take too long to start for an earlier time-out to meet one")
}

pub const QUIET_MINUTE: Check =
    Check::new("quiet-minute", "A quiet minute is waited for", |step| {
        let call = step.sandbox().shell("sleep 70; echo end");
        command::prints(&call.with("timeout", "3m").run(), "end\n");
    })
    .promised_by(LONG_COMMAND);

pub const CHATTY_MINUTE: Check =
    Check::new("chatty-minute", "A chatty minute is waited for", |step| {
        let counted: String = (1..=70).map(|second| format!("{second}\n")).collect();
        let call = step
            .sandbox()
            .shell("for i in $(seq 70); do echo $i; sleep 1; done");
        command::prints(&call.with("timeout", "3m").run(), &counted);
    })
    .promised_by(LONG_COMMAND);

pub const FIVE_MINUTES: Check = Check::new(
    "five-minutes",
    "Five quiet minutes are waited for",
    |step| {
        // The CLI stops waiting after five minutes. After that, only the record has the result.
        const CLIENT_PATIENCE: Duration = Duration::from_secs(295);
        let marker = quote(&step.path("marker"));
        let output = step
            .sandbox()
            .shell(&format!("sleep 320; echo end | tee {marker}"))
            .with("timeout", "7m")
            .run();
        if output.is_finished() || output.duration() < CLIENT_PATIENCE {
            return command::prints(&output, "end\n");
        }
        let read = || org::execution(&output.execution_id()).run();
        let record = poll(Duration::from_secs(90), read, Execution::is_finished);
        check::equal(command::WRONG_EXIT_CODE, Some(0), record.exit_code());
        command::prints(
            &step.sandbox().shell(&format!("cat {marker}")).run(),
            "end\n",
        );
    },
)
.promised_by(LONG_COMMAND);
