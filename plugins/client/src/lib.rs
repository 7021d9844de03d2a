//! CLI: inputs on which the CLI itself goes wrong, whatever the service does.
//!
//! Each action asserts the right behaviour, so it passes once the CLI is fixed. The host lists the
//! versions that are known to fail.

mod copying;
mod failures;
mod values;

use fuzz_host_checks::selection::narrow;
use fuzz_host_sdk::Grant::Create;

fuzz_host_sdk::plugin! {
    "CLI" => [
        narrow("I1", "Prints one character in two pieces", values::split_character),
        narrow("I2", "Provokes an error that mentions `cancelled`", failures::cancelled),
        narrow("I3", "Provokes an error with the argument `help`", failures::help),
        narrow("I4", "Gives a time-out that is no duration", failures::bad_duration),
        narrow("I5", "Compares an error's exit code with the process's", failures::exit_code),
        narrow("I6", "Sets a variable named `__proto__`", values::prototype),
        narrow("I7", "Copies in a tree that has a link", copying::link_in),
        narrow("I8", "Copies into a folder that exists", copying::existing_folder),
        narrow("I9", "Tags a new snapshot with a leading underscore", values::underscore).needs(&[Create]),
        narrow("I10", "Reads a job's logs as JSON", values::job_logs),
        narrow("I11", "Copies out a tree that has an absolute link", copying::link_out),
    ],
}
