//! Lifecycle: a sandbox from `create` to `delete`, and what the service says about it.

mod basic;
mod busy;
mod ending;
mod life;
mod options;
mod timers;

use fuzz_host_checks::selection::{broad, core, narrow, slow};
use fuzz_host_sdk::Grant::{Create, OrgRead};

fuzz_host_sdk::plugin! {
    "Lifecycle" => [
        core("D1", "Pauses and resumes", basic::pause_and_resume),
        core("D2", "Gets the sandbox's details", basic::get),
        core("D3", "Finds the sandbox in the listing", basic::list).needs(&[OrgRead]),
        core("D4", "Finds a command in the list of executions", basic::executions),
        core("D5", "Gets usage statistics", basic::stats).needs(&[OrgRead]),
        core("D6", "Lists the runtimes", basic::runtimes).needs(&[OrgRead]),
        broad("D7", "Takes a new sandbox through its whole life", life::whole).needs(&[Create, OrgRead]),
        narrow("D8", "Pauses and resumes many times, with a write between", life::many_pauses),
        narrow("D9", "Creates sandboxes with drawn options", options::drawn).needs(&[Create]),
        narrow("D10", "Deletes a sandbox that is starting, and one that is busy", ending::awkward_moments).needs(&[Create]),
        slow("D11", "Waits out an idle time-out, then carries on", timers::idle).needs(&[Create]),
        slow("D12", "Waits out a paused time-out", timers::paused).needs(&[Create]),
    ],
}
