//! Background jobs: their records, their logs and their end.

use fuzz_host_checks::heartbeat::Heartbeat;
use fuzz_host_checks::jobs::{end_of, start, stream_url};
use fuzz_host_checks::listing::{self, LAG, MAX_PAGE};
use fuzz_host_checks::{command, errors};
use fuzz_host_sdk::generate::{self, Printout, quote};
use fuzz_host_sdk::records::Job;
use fuzz_host_sdk::{Failure, Kind, Sandbox, Step, check, draw, poll};

const ERR: &str = "ERR";

const NEVER_STARTS: Failure = Failure::new(Kind::Unresponsive, "a job does not start");
const ENDS_EARLY: Failure = Failure::new(
    Kind::InconsistentState,
    "a job that is running is reported as finished",
);
const WRONG_EXIT_CODE: Failure =
    Failure::new(Kind::WrongExitCode, "a job's exit code is reported wrongly");
const WRONG_LOGS: Failure =
    Failure::new(Kind::CorruptData, "a job's logs are incomplete or altered");
const LOGS_GONE: Failure = Failure::new(
    Kind::CorruptData,
    "a job's logs change when they are read again",
);
const WRONG_INPUT: Failure = Failure::new(
    Kind::CorruptData,
    "a job loses or changes an argument or a variable",
);
const FALSE_SUCCESS: Failure = Failure::new(
    Kind::WrongExitCode,
    "a job that cannot start is reported as a success",
);
const DESTROYED_SUCCEEDS: Failure = Failure::new(
    Kind::WrongExitCode,
    "a job that was destroyed is reported as a success",
);
const DESTROYED_LOGS_LOST: Failure =
    Failure::new(Kind::CorruptData, "a job that was destroyed loses its logs");
const UNRELATED_ENDS: Failure = Failure::new(
    Kind::InconsistentState,
    "a job ends with another job or command",
);
const UNLISTED: Failure = Failure::new(
    Kind::InconsistentState,
    "`job list` lacks a job, or disagrees with `job get`",
);
const ORPHAN: Failure = Failure::new(
    Kind::InconsistentState,
    "`job destroy` leaves the job's processes running",
);

pub fn all(step: &Step) {
    let sandbox = step.sandbox();
    let quick = draw::part(|| {
        let printout = Printout::new(draw::size(1..=40), "\n", draw::pick(&["\n", "end"]));
        finishes(sandbox, &printout, generate::exit_code())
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

/// Runs a job to its end, and checks its exit code and logs. With a non-zero `code` it also writes
/// to stderr, so the printout must be ASCII: combined streams may interleave within a character.
fn finishes(sandbox: &Sandbox, printout: &Printout, code: u8) -> Job {
    let ending = if code == 0 {
        String::new()
    } else {
        format!("; printf {ERR} >&2; exit {code}")
    };
    let script = format!("{}{ending}", printout.script());
    let job = end_of(sandbox, &start(sandbox, &script));
    check::that(
        WRONG_EXIT_CODE,
        job.exit_code() == Some(code.into()),
        format_args!("exit code {code}"),
        &job,
    );
    let (out_url, err_url) = (stream_url(&job, "stdout"), stream_url(&job, "stderr"));
    let combined = out_url == err_url;
    // With combined streams, stderr may come last and change the trailing line feeds: ignore them.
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
    if out_url.is_some() && read() != expected && !command::is_over_the_limit(sandbox, printout) {
        check::same_bytes(
            WRONG_LOGS,
            expected,
            poll(LAG, read, |logs| logs == expected),
        );
    }
    if code != 0 && !combined && err_url.is_some() {
        let read = || sandbox.job_logs(&job.id()).switch("stderr").run();
        let logs = poll(LAG, read, |logs| logs == &[ERR]);
        check::that(WRONG_LOGS, logs == [ERR], ERR, logs);
    }
    job
}

/// A finished job's logs can be read again, even its empty stderr. Destroying it may be refused.
fn after_its_end(sandbox: &Sandbox) {
    let word = generate::word();
    let job = finishes(sandbox, &Printout::new(0, "", &format!("{word}\n")), 0);
    if stream_url(&job, "stdout").is_some() {
        check::equal(LOGS_GONE, vec![word], sandbox.job_logs(&job.id()).run());
    }
    if stream_url(&job, "stderr").is_some() {
        errors::may_refuse(sandbox.job_logs(&job.id()).switch("stderr"), "");
    }
    errors::may_refuse(sandbox.destroy_job(&job.id()), "");
}

/// A job gets its arguments and the sandbox's variables. It writes them to a file, since not every
/// CLI version can read logs.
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
    let expected = command::nul_terminated(&[vec![value], arguments].concat());
    check::same_bytes(WRONG_INPUT, expected, command::decoded(&output));
}

fn cannot_start(sandbox: &Sandbox) {
    let call = sandbox.start_job([format!("no-such-{}", generate::word())]);
    if let Some(job) = errors::may_refuse(call, "") {
        let job = end_of(sandbox, &job);
        let failed = job.has_failed();
        check::that(FALSE_SUCCESS, failed, "a failure or a non-zero code", job);
    }
}

/// Runs `others`, which kill commands and jobs, and checks that an unrelated job survives.
pub fn beside_another_job(step: &Step, others: impl FnOnce()) {
    let sandbox = step.sandbox();
    let unrelated = draw::part(|| start(sandbox, "sleep 900"));
    others();
    if let Some(job) = unrelated {
        let job = sandbox.job(&job.id()).run();
        check::that(UNRELATED_ENDS, !job.is_finished(), "it still runs", &job);
        sandbox.destroy_job(&job.id()).switch("force").run();
        end_of(sandbox, &job);
    }
}

/// `job destroy` ends a job and its children. With `--force`, even one that ignores SIGTERM.
fn is_destroyed(step: &Step) -> Job {
    let sandbox = step.sandbox();
    let heartbeat = Heartbeat::new(sandbox, &step.path("destroyed"));
    let force = draw::boolean(0.5);
    let ignore_term = if force { "trap '' TERM; " } else { "" };
    let script = format!("{ignore_term}echo early; {} wait", heartbeat.start());
    let job = start(sandbox, &script);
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
    if stream_url(&job, "stdout").is_some() {
        // Only the first line is compared, since the shell may add one about its killed child.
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
