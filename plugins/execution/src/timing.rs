//! Commands that take time: those that must be cut off, and those that must not be.

use std::time::Duration;

use fuzz_host_checks::heartbeat::Heartbeat;
use fuzz_host_checks::{command, executions};
use fuzz_host_sdk::generate::quote;
use fuzz_host_sdk::records::{Execution, Output};
use fuzz_host_sdk::{Failure, Kind, Step, advice, check, draw, org, poll};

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

pub fn expires(step: &Step) {
    let heartbeat = Heartbeat::new(step.sandbox(), &step.path("timed-out"));
    let ignore_term = draw::pick(&["", "trap '' TERM; "]);
    let oversleep = draw::pick(&[OVERSLEEP, CHATTY_OVERSLEEP]);
    let script = format!("{ignore_term}echo early; {} {oversleep}", heartbeat.start());
    let output = step
        .sandbox()
        .shell(&script)
        .with("timeout", draw::pick(&["1s", "800ms"]))
        .run();
    was_cut_off(&output, NOT_ENFORCED, FALSE_SUCCESS);
    check::that(
        NOT_ENFORCED,
        output.duration() < FAR_TOO_LATE,
        "a reply soon after the time-out",
        output.duration(),
    );
    if let Some(status) = output.status().filter(|status| status != "timeout") {
        let label = "a command that times out should have the status `timeout`";
        advice::suggest(
            label,
            format_args!("Its status is `{status}`."),
            "Say that its time ran out.",
        );
    }
    // A busy machine may use up the time before the command starts.
    if heartbeat.stops(ORPHAN) > 0 {
        check::that(
            EARLY_OUTPUT_LOST,
            output.combined().contains("early"),
            "what it printed in time",
            &output,
        );
    }
    executions::recorded(&output);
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
pub fn lasts(step: &Step) {
    draw::part(|| {
        step.sandbox()
            .exec(["true"])
            .with("timeout", "2500ms")
            .run()
    });
    let timeout = draw::pick(&[None, Some("2m"), Some("1h"), Some("1m1s"), Some("60000ms")]);
    let seconds = draw::weighted(&[(1, 1), (4, 3)]);
    let call = step
        .sandbox()
        .shell(&format!("echo start; sleep {seconds}; echo end"));
    command::prints(&call.with_each("timeout", timeout).run(), "start\nend\n");
}

pub fn past_a_minute(step: &Step) {
    let run = |script| step.sandbox().shell(script).with("timeout", "3m").run();
    draw::part(|| command::prints(&run("sleep 70; echo end"), "end\n"));
    let counted: String = (1..=70).map(|second| format!("{second}\n")).collect();
    draw::part(|| {
        command::prints(
            &run("for i in $(seq 70); do echo $i; sleep 1; done"),
            &counted,
        )
    });
}

pub fn past_five_minutes(step: &Step) {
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
}
