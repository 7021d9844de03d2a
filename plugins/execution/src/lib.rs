//! Execution: `exec`, `run` and jobs.

mod basic;
mod destroying;
mod hangs;
mod jobs;
mod one_shot;
mod output;
mod results;
mod run_log;
mod timing;

use fuzz_host_checks::selection::{core, slow, standard};
use fuzz_host_sdk::Grant::Create;

fuzz_host_sdk::plugin! {
    "Execution" => [
        core("A1", "Echoes text", &[basic::ECHO]),
        core("A2", "Exits with a non-zero code", &[basic::EXIT_CODE]),
        core("A3", "Chains mkdir, write and read in one shell", &[basic::CHAIN]),
        core("A4", "Prints thousands of lines", &[basic::MANY_LINES]),
        core("A5", "Prints HOME", &[basic::HOME]),
        core("A6", "Uses quotes, and $ both escaped and not", &[basic::QUOTING]),
        core("A7", "Runs a quick command with a time-out", &[basic::WITHIN_TIME_OUT]),
        core("A8", "Prints process id, user and directory", &[basic::IDENTITY]),
        core("A9", "Writes to stdout and stderr", &[basic::BOTH_STREAMS]),
        core("A10", "Prints bytes that are not UTF-8", &[basic::BINARY_OUTPUT]),
        standard("A11", "Checks arguments, output and exit codes of many shapes", &[
            results::ARGUMENTS, results::EXIT_CODES, results::RECORDS, output::SHORT_OUTPUT,
            output::TRICKLE, output::LONG_OUTPUT, output::LONG_THEN_FAILS, output::FULL_STDERR,
            output::EXACT_OUTPUT, output::EXACT_STDERR, output::UNICODE, results::LONG_ARGUMENTS,
            results::RUNS_ONCE, results::CANNOT_START, results::KILLED,
        ]),
        standard("A12", "Runs awkward commands, time-outs, jobs and a one-shot sandbox", &[
            timing::TIME_OUT, timing::TIME_OUT_CHILD, timing::TIME_OUT_OUTPUT, timing::LASTS,
            jobs::JOB_EXIT_CODE, jobs::JOB_LOGS, jobs::JOB_LIST, jobs::JOB_INPUT,
            jobs::JOB_LOGS_AGAIN, jobs::ENDED_JOB, jobs::JOB_CANNOT_START, destroying::JOB_DESTROY,
            destroying::JOB_CHILDREN, destroying::DESTROYED_LOGS, destroying::OTHER_JOBS,
            one_shot::RUN_EXIT_CODE, one_shot::RUN_OUTPUT, one_shot::RUN_INPUT, one_shot::RUN_ENDS,
            one_shot::RUN_HARD_INPUT, one_shot::RUN_TIME_OUT, hangs::READS_STDIN,
            hangs::HERE_DOCUMENT, hangs::INTERACTIVE, hangs::CHILD, hangs::CLOSED_OUTPUT,
        ]).needs(&[Create]),
        standard("A13", "Echoes drawn argument vectors", &[results::DRAWN_ARGUMENTS]),
        standard("A14", "Prints output of drawn shapes and sizes, many times", &[output::DRAWN_OUTPUT]),
        standard("A15", "Exits with many drawn codes", &[results::DRAWN_EXIT_CODES]),
        standard("A16", "Runs commands that tend to hang", &[
            hangs::READS_STDIN, hangs::HERE_DOCUMENT, hangs::INTERACTIVE, hangs::CHILD,
            hangs::CLOSED_OUTPUT,
        ]),
        standard("A17", "Lets a time-out expire on a shell with a grandchild", &[
            timing::TIME_OUT, timing::TIME_OUT_CHILD, timing::TIME_OUT_OUTPUT,
        ]),
        standard("A18", "Runs jobs to their end, and destroys one", &[
            jobs::JOB_EXIT_CODE, jobs::JOB_LOGS, jobs::JOB_LIST, jobs::JOB_INPUT,
            jobs::JOB_LOGS_AGAIN, jobs::ENDED_JOB, jobs::JOB_CANNOT_START, destroying::JOB_DESTROY,
            destroying::JOB_CHILDREN, destroying::DESTROYED_LOGS,
        ]),
        standard("A19", "Runs commands in one-shot sandboxes", &[
            one_shot::RUN_EXIT_CODE, one_shot::RUN_OUTPUT, one_shot::RUN_INPUT, one_shot::RUN_ENDS,
            one_shot::RUN_HARD_INPUT, one_shot::RUN_OPTIONS, one_shot::RUN_TIME_OUT,
        ]).needs(&[Create]),
        slow("A20", "Waits for a quiet and a chatty command of over a minute", &[
            timing::QUIET_MINUTE, timing::CHATTY_MINUTE,
        ]),
        slow("A21", "Waits for a quiet command of over five minutes", &[timing::FIVE_MINUTES]),
        slow("A22", "Runs a command past its sandbox's memory limit", &[hangs::OUT_OF_MEMORY]).needs(&[Create]),
    ],
}
