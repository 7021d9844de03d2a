//! Grid: the cells that the command table implies. Each command in each state, each option at its
//! bounds, each way to address a thing, and each field of a record.

mod bounds;
mod homes;
mod listings;
mod names;
mod probes;
mod records;
mod saved_records;
mod snapshots;
mod states;

use fuzz_host_checks::selection::standard;
use fuzz_host_sdk::Grant::{Create, OrgRead};

fuzz_host_sdk::plugin! {
    "Grid" => [
        standard("J1", "Sends each command to a sandbox that is running, stopping, paused or resuming", &states::LIVE).needs(&[Create]),
        standard("J2", "Sends each command to a sandbox that is new, and to one that is deleted", &states::NEW_AND_DELETED).needs(&[Create]),
        standard("J3", "Gives each option its longest value, or none", &[
            bounds::CREATE, bounds::RUN, bounds::COMMANDS, bounds::PATHS, bounds::DEFAULT_PATHS, bounds::SAVED,
            listings::LIMITS, listings::FILTERS, listings::MANY, listings::SNAPSHOT_ORDER,
        ]).needs(&[Create, OrgRead]),
        standard("J4", "Reuses names, and addresses things by them", &[
            names::REFUSED, names::DELETED, names::CHECKPOINTS, snapshots::BY_NAME, snapshots::STATES, snapshots::AT_ONCE,
        ]).needs(&[Create, OrgRead]),
        standard("J5", "Compares each field of each record with what happened", &[
            records::SANDBOX, records::EXECUTION, records::UNDER_WAY, records::JOB, records::SIGNALS, saved_records::CHECKPOINT, saved_records::SNAPSHOT,
            records::FILE, records::FAILED_EXECUTION, records::VARIABLES, records::ARCHIVE,
        ]).needs(&[Create, OrgRead]),
        standard("J6", "Starts each runtime, and saves a home that tools have used", &[
            homes::RUNTIMES, homes::TOOLS, homes::ARCHIVES, homes::FILES_WITH_EXEC,
        ]).needs(&[Create]),
    ],
}
