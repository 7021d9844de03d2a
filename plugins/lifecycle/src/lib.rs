//! Lifecycle: a sandbox from `create` to `delete`, and what the service says about it.

mod basic;

use fuzz_host_checks::selection::core;
use fuzz_host_sdk::Grant::OrgRead;

fuzz_host_sdk::plugin! {
    "Lifecycle" => [
        core("D1", "Pauses and resumes", basic::pause_and_resume),
        core("D2", "Gets the sandbox's details", basic::get),
        core("D3", "Finds the sandbox in the listing", basic::list).needs(&[OrgRead]),
        core("D4", "Finds a command in the list of executions", basic::executions),
        core("D5", "Gets usage statistics", basic::stats).needs(&[OrgRead]),
        core("D6", "Lists the runtimes", basic::runtimes).needs(&[OrgRead]),
    ],
}
