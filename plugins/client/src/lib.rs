//! CLI: inputs on which the CLI itself goes wrong, whatever the service does.
//!
//! Each action asserts the right behaviour, so it passes once the CLI is fixed. The host lists the
//! versions that are known to fail.

mod builds;
mod copying;
mod failures;
mod logs;
mod values;

use fuzz_host_checks::selection::standard;
use fuzz_host_sdk::Grant::Create;

fuzz_host_sdk::plugin! {
    "CLI" => [
        standard("I1", "Prints one character in two pieces", &[values::SPLIT_CHARACTER]),
        standard("I2", "Provokes an error that mentions `cancelled`", &[failures::CANCELLED]),
        standard("I3", "Provokes an error with the argument `help`", &[failures::HELP]),
        standard("I4", "Gives a time-out that is no duration", &[failures::BAD_DURATION]),
        standard("I5", "Compares an error's exit code with the process's", &[failures::EXIT_CODE]),
        standard("I6", "Sets a variable named `__proto__`", &[values::PROTOTYPE]),
        standard("I7", "Copies in a tree that has a link", &[copying::LINK_IN]),
        standard("I8", "Copies into a folder that exists", &[copying::EXISTING_FOLDER]),
        standard("I9", "Tags a new snapshot with a leading underscore", &[values::UNDERSCORE]).needs(&[Create]),
        standard("I10", "Reads a job's logs as JSON", &[values::JSON_LOGS]),
        standard("I11", "Copies out a tree that has an absolute link", &[copying::LINK_OUT]),
        standard("I12", "Copies a tree to `/`", &[copying::TO_THE_ROOT]),
        standard("I13", "Copies in a tree that has an empty folder", &[copying::EMPTY_FOLDER_IN]),
        standard("I14", "Copies out an empty folder", &[copying::EMPTY_FOLDER_OUT]),
        standard("I15", "Copies out a link to a link", &[copying::LINK_TO_LINK]),
        standard("I16", "Copies out a name with a colon", &[copying::COLON]),
        standard("I17", "Puts a large number into metadata", &[values::LARGE_NUMBER]).needs(&[Create]),
        standard("I18", "Gives `snapshot tag` both a tag and --clear", &[values::TAG_AND_CLEAR]).needs(&[Create]),
        standard("I19", "Reads a job's logs twice", &[logs::TIMESTAMPS]),
        standard("I20", "Reads the logs of a running job", &[logs::STATUS]),
        standard("I21", "Depends on a package that does not exist", &[builds::UNKNOWN_PACKAGE]).needs(&[Create]),
        standard("I22", "Excludes a nested folder from a build by its name", &[builds::NESTED_EXCLUSION]).needs(&[Create]),
        standard("I23", "Puts a value with `$&` into a build", &[builds::DOLLAR]).needs(&[Create]),
    ],
}
