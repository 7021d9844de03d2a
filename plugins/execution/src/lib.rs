//! Execution: `exec`, `run` and jobs.

mod basic;

use fuzz_host_checks::selection::core;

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
    ],
}
