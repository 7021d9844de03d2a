//! Snapshot: saving a sandbox for the org, and starting new ones from it.

mod basic;
mod contents;
mod records;

use fuzz_host_checks::selection::{core, standard};
use fuzz_host_sdk::Grant::{Create, OrgRead};

fuzz_host_sdk::plugin! {
    "Snapshot" => [
        core("G1", "Creates a snapshot and lists it", &[basic::LIST]).needs(&[Create]),
        core("G2", "Creates a snapshot and gets it", &[basic::GET]).needs(&[Create]),
        standard("G3", "Boots from a snapshot of a varied tree, then tags, pages and deletes", &[
            contents::FILES, contents::MANIFEST, contents::DETAILS.incidental(), contents::WORKS.incidental(),
            records::DESCRIBED, records::FILTER, records::PAGES, records::RETAG, records::DELETED,
            contents::PAUSES.incidental(), contents::RESTORES.incidental(), contents::OUTLIVES.incidental(),
            contents::UNCHANGED.incidental(),
        ]).needs(&[Create, OrgRead]),
        standard("G4", "Boots from a snapshot of a sandbox that came from a snapshot", &[
            contents::SECOND_GENERATION.incidental(),
        ]).needs(&[Create]),
        standard("G5", "Boots from a snapshot of a paused sandbox that is then deleted", &[
            contents::OF_PAUSED.incidental(),
        ]).needs(&[Create]),
    ],
}
