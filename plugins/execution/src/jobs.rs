//! Background jobs: their records, their logs and their end.

use fuzz_host_checks::command;
use fuzz_host_checks::errors;
use fuzz_host_checks::heartbeat::Heartbeat;
use fuzz_host_checks::jobs::{end_of, start};
use fuzz_host_checks::listing::{self, LAG, MAX_PAGE};
use fuzz_host_sdk::generate::{self, Printout, quote};
use fuzz_host_sdk::records::Job;
use fuzz_host_sdk::{Fault, Kind, Sandbox, Step, check, draw, poll};

const ERR: &str = "ERR";

const NEVER_STARTS: Fault = Fault::new(Kind::Unresponsive, "a job does not start");
const ENDS_EARLY: Fault = Fault::new(
    Kind::InconsistentState,
    "a job that is running is reported as finished",
);
const WRONG_EXIT_CODE: Fault =
    Fault::new(Kind::WrongExitCode, "a job's exit code is reported wrongly");
const WRONG_LOGS: Fault = Fault::new(Kind::CorruptData, "a job's logs are incomplete or altered");
const LOGS_GONE: Fault = Fault::new(
    Kind::CorruptData,
    "a job's logs change when they are read again",
);
const WRONG_INPUT: Fault = Fault::new(
    Kind::CorruptData,
    "a job loses or changes an argument or a variable",
);
const FALSE_SUCCESS: Fault = Fault::new(
    Kind::WrongExitCode,
    "a job that cannot start is reported as a success",
);
const DESTROYED_SUCCEEDS: Fault = Fault::new(
    Kind::WrongExitCode,
    "a job that was destroyed is reported as a success",
);
const DESTROYED_LOGS_LOST: Fault =
    Fault::new(Kind::CorruptData, "a job that was destroyed loses its logs");
const COLLATERAL: Fault = Fault::new(
    Kind::InconsistentState,
    "a job ends with another job or command",
);
const UNLISTED: Fault = Fault::new(
    Kind::InconsistentState,
    "`job list` lacks a job, or disagrees with `job get`",
);
const ORPHAN: Fault = Fault::new(
    Kind::InconsistentState,
    "`job destroy` leaves the job's processes running",
);

pub fn all(step: &Step) {
    let sandbox = step.sandbox();
    let quick = draw::part(|| {
        finishes(
            sandbox,
            &Printout::new(draw::size(1..=40), "\n", draw::pick(&["\n", "end"])),
            generate::exit_code(),
        )
    });
    let long = draw::part(|| {
        let printout = Printout::new(
            draw::size(20_000..=140_000),
            &format!("{}\n", "é日😀 line".repeat(10)),
            "end",
        );
        finishes(sandbox, &printout, 0)
    });
    draw::part(|| after_its_end(sandbox));
    draw::part(|| takes_input(step));
    draw::part(|| cannot_start(sandbox));
    let destroyed = draw::part(|| is_destroyed(step));
    let jobs: Vec<Job> = [quick, long, destroyed].into_iter().flatten().collect();
    listed(sandbox, &jobs);
    if jobs.len() > 1 {
        listing::limited(sandbox.jobs(), 1);
    }
}

/// A job that fails also writes to stderr. Its text must be ASCII, since a service that combines
/// the streams may put one in the middle of the other's character.
fn finishes(sandbox: &Sandbox, printout: &Printout, code: u8) -> Job {
    let ending = if code == 0 {
        String::new()
    } else {
        format!("; printf {ERR} >&2; exit {code}")
    };
    let job = end_of(
        sandbox,
        &start(sandbox, &format!("{}{ending}", printout.script())),
    );
    check::that(
        WRONG_EXIT_CODE,
        job.exit_code() == Some(code.into()),
        format_args!("exit code {code}"),
        &job,
    );
    let url = |key| job.fields().get::<Option<String>>(key);
    let combined = url("stdoutStreamUrl") == url("stderrStreamUrl");
    // Where the streams are one, what follows the last line decides how many line ends are left.
    let text = printout.text();
    let expected = if combined {
        text.trim_end_matches('\n')
    } else {
        text.strip_suffix('\n').unwrap_or(text)
    };
    let read = || {
        let logs = sandbox.job_logs(&job.id()).run().join("\n");
        if combined {
            logs.replace(ERR, "").trim_end_matches('\n').to_owned()
        } else {
            logs
        }
    };
    if url("stdoutStreamUrl").is_some()
        && read() != expected
        && !command::is_over_the_limit(sandbox, printout)
    {
        check::same_bytes(
            WRONG_LOGS,
            expected,
            poll(LAG, read, |logs| logs == expected),
        );
    }
    if code != 0 && !combined && url("stderrStreamUrl").is_some() {
        let read = || sandbox.job_logs(&job.id()).switch("stderr").run();
        let logs = poll(LAG, read, |logs| logs == &[ERR]);
        check::that(WRONG_LOGS, logs == [ERR], ERR, logs);
    }
    job
}

/// An ended job's logs can be read again, an empty one too. Destroying it may be refused.
fn after_its_end(sandbox: &Sandbox) {
    let word = generate::word();
    let job = finishes(sandbox, &Printout::new(0, "", &format!("{word}\n")), 0);
    let has = |key| job.fields().get::<Option<String>>(key).is_some();
    if has("stdoutStreamUrl") {
        check::equal(LOGS_GONE, vec![word], sandbox.job_logs(&job.id()).run());
    }
    if has("stderrStreamUrl") {
        errors::may_refuse(sandbox.job_logs(&job.id()).switch("stderr"), "");
    }
    errors::may_refuse(sandbox.destroy_job(&job.id()), "");
}

/// A job gets its arguments and the sandbox's variables. It tells through a file, since not every
/// CLI reads logs.
fn takes_input(step: &Step) {
    let (sandbox, file) = (step.sandbox(), quote(&step.path("input")));
    let (name, value, arguments) = (step.name("JOB"), generate::word(), generate::dense_argv());
    let script = format!(r#"printf '%s\0' "${name}" "$@" > {file}"#);
    sandbox.set_env([(&name, &value)]).run();
    let call = sandbox.start_job(["sh", "-c", &script, "sh"]);
    end_of(sandbox, &call.with_each("argv", &arguments).run());
    let output = sandbox
        .shell(&command::encoding(&format!("cat {file}")))
        .run();
    let expected = format!("{}\0", [vec![value], arguments].concat().join("\0"));
    check::same_bytes(WRONG_INPUT, expected, command::decoded(&output));
}

fn cannot_start(sandbox: &Sandbox) {
    let call = sandbox.start_job([format!("no-such-{}", generate::word())]);
    if let Some(job) = errors::may_refuse(call, "") {
        let job = end_of(sandbox, &job);
        let failed = job
            .exit_code()
            .map_or(job.status() != "completed", |code| code != 0);
        check::that(FALSE_SUCCESS, failed, "a failure or a non-zero code", job);
    }
}

/// Runs `others`, which end commands and jobs, beside a job that they must leave alone.
pub fn spares_a_bystander(step: &Step, others: impl FnOnce()) {
    let sandbox = step.sandbox();
    let bystander = draw::part(|| start(sandbox, "sleep 900"));
    others();
    if let Some(job) = bystander {
        let job = sandbox.job(&job.id()).run();
        check::that(COLLATERAL, !job.is_finished(), "it still runs", &job);
        sandbox.destroy_job(&job.id()).switch("force").run();
        end_of(sandbox, &job);
    }
}

/// A job that is killed by force cannot hold out.
fn is_destroyed(step: &Step) -> Job {
    let sandbox = step.sandbox();
    let heartbeat = Heartbeat::new(sandbox, &step.path("destroyed"));
    let force = draw::boolean(0.5);
    let stubborn = if force { "trap '' TERM; " } else { "" };
    let job = start(
        sandbox,
        &format!("{stubborn}echo early; {} wait", heartbeat.start()),
    );
    check::that(
        NEVER_STARTS,
        heartbeat.has_started(),
        "it writes to its file",
        "it does not",
    );
    let running = sandbox.job(&job.id()).run();
    check::that(
        ENDS_EARLY,
        !running.is_finished(),
        "pending or running",
        running,
    );
    let destroy = sandbox.destroy_job(&job.id());
    destroy.with_each("force", force.then_some("true")).run();
    heartbeat.stops(ORPHAN);
    let job = end_of(sandbox, &job);
    let success = job.status() == "completed" && job.exit_code() == Some(0);
    check::that(
        DESTROYED_SUCCEEDS,
        !success,
        "`cancelled`, or a failure",
        &job,
    );
    if job
        .fields()
        .get::<Option<String>>("stdoutStreamUrl")
        .is_some()
    {
        // A shell may add a word on what killed its child.
        let kept = |logs: &Vec<String>| logs.first().is_some_and(|line| line == "early");
        let logs = poll(LAG, || sandbox.job_logs(&job.id()).run(), kept);
        check::that(
            DESTROYED_LOGS_LOST,
            kept(&logs),
            "what it had printed",
            logs,
        );
    }
    job
}

fn listed(sandbox: &Sandbox, jobs: &[Job]) {
    let facts = |job: &Job| (job.id(), job.status(), job.exit_code());
    let agrees = |listing: &Vec<Job>| {
        listing.len() >= MAX_PAGE
            || jobs
                .iter()
                .all(|job| listing.iter().any(|entry| facts(entry) == facts(job)))
    };
    let listing = poll(LAG, || sandbox.jobs().with("limit", MAX_PAGE).run(), agrees);
    let expected: Vec<_> = jobs.iter().map(facts).collect();
    check::that(
        UNLISTED,
        agrees(&listing),
        format_args!("{expected:?}"),
        listing.iter().map(facts).collect::<Vec<_>>(),
    );
}
