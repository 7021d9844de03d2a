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
            listings::LIMITS, listings::FILTERS, listings::MANY.incidental(), listings::SNAPSHOT_ORDER,
        ]).needs(&[Create, OrgRead]),
        standard("J4", "Reuses names, and addresses things by them", &[
            names::REFUSED.incidental(), names::DELETED.incidental(), names::CHECKPOINTS, snapshots::BY_NAME,
            snapshots::STATES.incidental(), snapshots::AT_ONCE.incidental(),
        ]).needs(&[Create, OrgRead]),
        standard("J5", "Compares each field of each record with what happened", &[
            records::SANDBOX.incidental(), records::EXECUTION, records::UNDER_WAY.incidental(), records::JOB,
            records::SIGNALS, saved_records::CHECKPOINT.incidental(), saved_records::SNAPSHOT.incidental(),
            records::FILE.incidental(), records::FAILED_EXECUTION.incidental(), records::VARIABLES.incidental(),
            records::ARCHIVE.incidental(),
        ]).needs(&[Create, OrgRead]),
        standard("J6", "Starts each runtime, and saves a home that tools have used", &[
            homes::RUNTIMES.incidental(), homes::TOOLS.incidental(), homes::ARCHIVES, homes::FILES_WITH_EXEC,
        ]).needs(&[Create]),
    ],
}
