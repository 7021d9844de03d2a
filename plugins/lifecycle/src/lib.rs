//! Lifecycle: a sandbox from `create` to `delete`, and what the service says about it.

mod basic;
mod busy;
mod ending;
mod listings;
mod options;
mod pauses;
mod timers;

use fuzz_host_checks::selection::{core, slow, standard};
use fuzz_host_sdk::Grant::{Create, OrgRead};

fuzz_host_sdk::plugin! {
    "Lifecycle" => [
        core("D1", "Pauses and resumes", &[basic::PAUSE]),
        core("D2", "Gets the sandbox's details", &[basic::GET]),
        core("D3", "Finds the sandbox in the listing", &[basic::LIST]).needs(&[OrgRead]),
        core("D4", "Finds a command in the list of executions", &[basic::EXECUTIONS]),
        core("D5", "Gets usage statistics", &[basic::STATS]).needs(&[OrgRead]),
        core("D6", "Lists the runtimes", &[basic::RUNTIMES]).needs(&[OrgRead]),
        standard("D7", "Takes a new sandbox through its whole life", &[
            options::OPTIONS, options::CREATE_FILES, options::CREATE_ENV, listings::LISTED, listings::PAGES,
            listings::OWN_RECORDS.incidental(), pauses::PAUSED_LISTED, pauses::FILES_SURVIVE,
            pauses::CHECKPOINTS_SURVIVE, pauses::OPTIONS_SURVIVE, pauses::SECOND_PAUSE.incidental(),
            pauses::WAKES, pauses::FIRST_CALL.incidental(), pauses::WRONG_STATE,
            pauses::DETAILS_SURVIVE.incidental(), options::CREATE_ENV_CHANGED.incidental(),
            busy::JOBS_PAUSED.incidental(), listings::EVENTS, listings::EVENT_ORDER, ending::DELETED,
        ]).needs(&[Create, OrgRead]),
        standard("D8", "Pauses and resumes many times, with a write between", &[pauses::MANY_PAUSES.incidental()]),
        standard("D9", "Creates sandboxes with drawn options", &[
            options::DRAWN_OPTIONS, options::FIRST_CALL.incidental(),
        ]).needs(&[Create]),
        standard("D10", "Deletes a sandbox that is starting, and one that is busy", &[
            ending::DELETE_STARTING.incidental(), ending::DELETE_PAUSED.incidental(),
            ending::DELETE_BUSY.incidental(), ending::NO_HOME.incidental(),
        ]).needs(&[Create, OrgRead]),
        slow("D11", "Waits out an idle time-out, then carries on", &[timers::IN_USE, timers::IDLE]).needs(&[Create]),
        slow("D12", "Waits out a paused time-out", &[
            timers::RESUMED_IN_TIME, timers::LEFT_PAUSED, timers::NEVER_PAUSED, timers::PAUSED_AGAIN,
        ]).needs(&[Create]),
        slow("D13", "Waits out an idle time-out in each state", &[timers::RUNNING, timers::PAUSED, timers::RESTARTED]).needs(&[Create]),
    ],
}
