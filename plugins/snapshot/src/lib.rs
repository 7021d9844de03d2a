//! Snapshot: saving a sandbox for the org, and starting new ones from it.

mod basic;
mod contents;

use fuzz_host_checks::selection::{broad, core, narrow};
use fuzz_host_sdk::Grant::{Create, OrgRead};

fuzz_host_sdk::plugin! {
    "Snapshot" => [
        core("G1", "Creates a snapshot and lists it", basic::list).needs(&[Create]),
        core("G2", "Creates a snapshot and gets it", basic::get).needs(&[Create]),
        broad("G3", "Boots from a snapshot of a varied tree, then tags, pages and deletes", contents::all).needs(&[Create, OrgRead]),
        narrow("G4", "Boots from a snapshot of a sandbox that came from a snapshot", contents::second_generation).needs(&[Create]),
        narrow("G5", "Boots from a snapshot of a paused sandbox that is then deleted", contents::of_a_sandbox_that_ends).needs(&[Create]),
    ],
}
