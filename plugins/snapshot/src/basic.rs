//! The core checks of snapshots.

use fuzz_host_checks::saved;
use fuzz_host_sdk::{Step, generate};

pub fn list(step: &Step) {
    let tag = step.name(&generate::word());
    let snapshot = saved::create_snapshot(step.sandbox().create_snapshot(), Some(&tag));
    saved::snapshot_listed(step.sandbox(), &snapshot);
}

pub fn get(step: &Step) {
    let tag = step.name(&generate::word());
    let snapshot = saved::create_snapshot(step.sandbox().create_snapshot(), Some(&tag));
    saved::snapshot_recorded(&snapshot);
}
