//! Execution: `exec`, `run` and jobs.

mod basic;
mod hangs;
mod jobs;
mod one_shot;
mod results;
mod run_log;
mod timing;

use fuzz_host_checks::selection::{broad, core, narrow, slow};
use fuzz_host_sdk::Grant::Create;
use fuzz_host_sdk::{Step, draw};

fuzz_host_sdk::plugin! {
    "Execution" => [
        core("A1", "Echoes text", basic::echo),
        core("A2", "Exits with a non-zero code", basic::exit_code),
        core("A3", "Chains mkdir, write and read in one shell", basic::chain),
        core("A4", "Prints thousands of lines", basic::many_lines),
        core("A5", "Prints HOME", basic::home),
        core("A6", "Uses quotes, and $ both escaped and not", basic::quoting),
        core("A7", "Runs a quick command with a time-out", basic::within_timeout),
        core("A8", "Prints process id, user and directory", basic::identity),
        core("A9", "Writes to stdout and stderr", basic::both_streams),
        core("A10", "Prints bytes that are not UTF-8", basic::binary_output),
        broad("A11", "Checks arguments, output and exit codes of many shapes", results::all),
        broad("A12", "Runs awkward commands, time-outs, jobs and a one-shot sandbox", awkward).needs(&[Create]),
        narrow("A13", "Echoes drawn argument vectors", results::drawn_arguments),
        narrow("A14", "Prints output of drawn shapes and sizes, many times", results::drawn_output),
        narrow("A15", "Exits with many drawn codes", results::drawn_exit_codes),
        narrow("A16", "Runs commands that tend to hang", hangs::all),
        narrow("A17", "Lets a time-out expire on a shell with a grandchild", timing::expires),
        narrow("A18", "Runs jobs to their end, and destroys one", jobs::all),
        narrow("A19", "Runs commands in one-shot sandboxes", one_shot::all).needs(&[Create]),
        slow("A20", "Waits for a quiet and a chatty command of over a minute", timing::past_a_minute),
        slow("A21", "Waits for a quiet command of over five minutes", timing::past_five_minutes),
        slow("A22", "Runs a command past its sandbox's memory limit", hangs::out_of_memory).needs(&[Create]),
    ],
}

fn awkward(step: &Step) {
    draw::part(|| hangs::all(step));
    jobs::beside_another_job(step, || {
        draw::part(|| timing::expires(step));
        draw::part(|| timing::lasts(step));
        draw::part(|| jobs::all(step));
    });
    draw::part(|| one_shot::finishes(step));
    draw::span(|| draw::pick(&[one_shot::expires, one_shot::takes_hard_input])());
}
