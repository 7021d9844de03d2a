//! Usage: what customers do beyond single commands. They build snapshots, serve pages, pipe input,
//! give up on calls, and carry real work.

mod builds;
mod callers;
mod extras;
mod input;
mod work;

use fuzz_host_checks::selection::standard;
use fuzz_host_sdk::Grant::{Create, OrgRead, Port};

fuzz_host_sdk::plugin! {
    "Usage" => [
        standard("K1", "Builds snapshots from files, variables and packages", &[builds::NO_FILES, builds::FILES, builds::PACKAGES]).needs(&[Create]),
        standard("K2", "Gives a sandbox a package, and a port", &[extras::DEPENDENCY, extras::PORT]).needs(&[Create, Port]),
        standard("K3", "Gives `run` input, and none", &[input::DATA, input::CLOSED]).needs(&[Create]),
        standard("K4", "Leaves the input of `run` open", &[input::OPEN]).needs(&[Create]),
        standard("K5", "Reads slowly, gives up, follows a log, and calls as a stranger to the sandbox", &[
            callers::SLOW_READER, callers::ABORTED_EXEC, callers::ABORTED_RUN, callers::FOLLOW, callers::TEXT,
            callers::PROFILES,
        ]).needs(&[Create, OrgRead]),
        standard("K6", "Carries real work through a pause, a snapshot and a restore", &[
            work::BUN.incidental(), work::VENV.incidental(), work::GIT.incidental(), work::SQLITE.incidental(),
        ]).needs(&[Create]),
        standard("K7", "Wakes a sandbox through the SDK", &[callers::TOLD_OF_WAKING]),
        standard("K8", "Tags a built snapshot, and builds two at once", &[builds::NAMES]).needs(&[Create]),
    ],
}
