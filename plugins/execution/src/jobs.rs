//! Background jobs: their input, their records and their logs.

use fuzz_host_checks::jobs::{WRONG_LOGS, end_of, needs_log, start, stream_url};
use fuzz_host_checks::listing::{self, LAG, MAX_PAGE};
use fuzz_host_checks::{command, errors};
use fuzz_host_sdk::generate::{self, Printout, quote};
use fuzz_host_sdk::records::Job;
use fuzz_host_sdk::{Check, Failure, Judgement, Kind, Sandbox, Step, check, draw, poll};

const ERR: &str = "ERR";

const WRONG_EXIT_CODE: Failure =
    Failure::new(Kind::WrongExitCode, "a job's exit code is reported wrongly");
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
const UNEXPLAINED: Failure = Failure::new(Kind::VagueError, "a job fails with no explanation");
const UNLISTED: Failure = Failure::new(
    Kind::InconsistentState,
    "`job list` lacks a job, or disagrees with `job get`",
);

pub const JOB_HELP: &str = "the help of `job`, and the schema of its replies";

pub const JOB_EXIT_CODE: Check =
    Check::new("job-exit-code", "A job's exit code is reported", |step| {
        let code = generate::exit_code().max(2);
        let job = finished(step.sandbox(), &Printout::new(0, "", ""), code);
        let holds = job.exit_code() == Some(code.into());
        check::that(
            WRONG_EXIT_CODE.judged(Judgement::field("exitCode", [code])),
            holds,
            format_args!("exit code {code}"),
            &job,
        );
    })
    .promised_by(JOB_HELP);

pub const JOB_LOGS: Check = Check::new("job-logs", "A job's logs are whole", |step| {
    let sandbox = step.sandbox();
    let logs = |printout: Printout, code| {
        logs_are(step, &finished(sandbox, &printout, code), &printout, code)
    };
    check::input("a quick job that fails", || {
        logs(
            Printout::new(draw::size(1..=40), "\n", draw::pick(&["\n", "end"])),
            1,
        );
    });
    check::input("long multi-byte text", || {
        let separator = format!("{}\n", "é日😀 line".repeat(10));
        logs(
            Printout::new(draw::size(20_000..=140_000), &separator, "end"),
            0,
        );
    });
})
.promised_by("the help of `job logs`");

pub const JOB_LOGS_AGAIN: Check = Check::new("job-logs-again", "Logs can be read twice", |step| {
    let (sandbox, word) = (step.sandbox(), generate::word());
    let printout = Printout::new(0, "", &format!("{word}\n"));
    let job = finished(sandbox, &printout, 0);
    logs_are(step, &job, &printout, 0);
    check::equal(LOGS_GONE, vec![word], sandbox.job_logs(&job.id()).run());
});

pub const ENDED_JOB: Check = Check::new("ended-job", "Calls on an ended job return", |step| {
    let sandbox = step.sandbox();
    let job = finished(sandbox, &Printout::new(0, "", "word\n"), 0);
    if stream_url(&job, "stderr").is_some() {
        let call = || errors::may_refuse(sandbox.job_logs(&job.id()).switch("stderr"), "");
        check::input("reading its empty log", call);
    }
    check::input("destroying it", || {
        errors::may_refuse(sandbox.destroy_job(&job.id()), "")
    });
});

pub const JOB_LIST: Check = Check::new("job-list", "`job list` agrees with `job get`", |step| {
    let sandbox = step.sandbox();
    let jobs = [0, 1].map(|code| finished(sandbox, &Printout::new(0, "", ""), code));
    check::input("the whole list", || listed(sandbox, &jobs));
    check::input("--limit", || listing::limited(sandbox.jobs(), 1));
})
.promised_by(JOB_HELP);

/// Runs a job to its end. With a non-zero `code` it also writes to stderr, so the printout must be
/// ASCII: combined streams may interleave within a character.
fn finished(sandbox: &Sandbox, printout: &Printout, code: u8) -> Job {
    let ending = match code {
        0 => String::new(),
        _ => format!("; printf {ERR} >&2; exit {code}"),
    };
    end_of(
        sandbox,
        &start(sandbox, &format!("{}{ending}", printout.script())),
    )
}

fn logs_are(step: &Step, job: &Job, printout: &Printout, code: u8) {
    let sandbox = step.sandbox();
    needs_log(job);
    let (out_url, err_url) = (stream_url(job, "stdout"), stream_url(job, "stderr"));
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
    if read() != expected {
        if command::is_over_the_limit(step, printout) {
            command::keeps_its_start(&[(expected, &read())]);
        } else {
            let logs = poll(LAG, read, |logs| logs == expected);
            check::same_bytes(WRONG_LOGS, expected, logs);
        }
    }
    if code != 0 && !combined && err_url.is_some() {
        let read = || sandbox.job_logs(&job.id()).switch("stderr").run();
        let logs = poll(LAG, read, |logs| logs == &[ERR]);
        let failure = WRONG_LOGS.explained_by([command::STDERR_WRONG]);
        check::that(failure, logs == [ERR], ERR, logs);
    }
}

/// A job gets its arguments and the sandbox's variables. It writes them to a file, since not every
/// CLI version can read logs.
pub const JOB_INPUT: Check = Check::new("job-input", "A job gets its input", |step| {
    let (sandbox, file) = (step.sandbox(), quote(&step.path("input")));
    let (name, value, arguments) = (step.name("JOB"), generate::word(), generate::dense_argv());
    let script = format!(r#"printf '%s\0' "${name}" "$@" > {file}"#);
    sandbox.set_env([(&name, &value)]).run();
    let call = sandbox.start_job(["sh", "-c", &script, "sh"]);
    end_of(sandbox, &call.with_each("argv", &arguments).run());
    let output = sandbox
        .shell(&command::encoding(&format!("cat {file}")))
        .run();
    let expected = command::nul_terminated(&[vec![value], arguments.clone()].concat());
    if command::decoded(&output) != expected.as_bytes() {
        command::rule_out_arguments(sandbox, &arguments);
    }
    check::same_bytes(WRONG_INPUT, expected, command::decoded(&output));
})
.promised_by(JOB_HELP);

pub const JOB_CANNOT_START: Check = Check::new(
    "job-cannot-start",
    "A job that cannot start fails",
    |step| {
        let sandbox = step.sandbox();
        let call = sandbox.start_job([format!("no-such-{}", generate::word())]);
        if let Some(job) = errors::may_refuse(call, "") {
            let job = end_of(sandbox, &job);
            let failed = job.has_failed();
            check::that(FALSE_SUCCESS, failed, "a failure or a non-zero code", &job);
            let has_error = job
                .fields()
                .get::<Option<String>>("error")
                .is_some_and(|it| !it.is_empty());
            let is_explained = has_error
                || job
                    .exit_code()
                    .is_some_and(|code| (1..=255).contains(&code));
            check::that(
                UNEXPLAINED,
                is_explained,
                "an exit code from 1 to 255, or an error",
                job,
            );
        }
    },
);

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
    if !jobs
        .iter()
        .any(|job| listing.iter().any(|it| facts(it) == facts(job)))
    {
        check::skip("the job is not on the one page of `job list`");
    }
}
