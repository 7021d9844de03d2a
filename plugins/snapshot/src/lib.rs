//! Snapshot: saving a sandbox for the org, and starting new ones from it.

mod basic;

use fuzz_host_checks::selection::core;
use fuzz_host_sdk::Grant::Create;

fuzz_host_sdk::plugin! {
    "Snapshot" => [
        core("G1", "Creates a snapshot and lists it", basic::list).needs(&[Create]),
        core("G2", "Creates a snapshot and gets it", basic::get).needs(&[Create]),
    ],
}
