//! The core checks of snapshots.

use fuzz_host_checks::saved;
use fuzz_host_checks::selection::CHECKLIST;
use fuzz_host_sdk::{Check, generate};

pub const LIST: Check = Check::new(
    "list",
    "A snapshot is listed with its name and tag",
    |step| {
        let tag = step.name(&generate::word());
        let snapshot = saved::create_snapshot(step.sandbox().create_snapshot(), Some(&tag));
        saved::snapshot_listed(step.sandbox(), &snapshot);
    },
)
.promised_by(CHECKLIST);

pub const GET: Check = Check::new("get", "`snapshot get` describes it", |step| {
    let tag = step.name(&generate::word());
    let snapshot = saved::create_snapshot(step.sandbox().create_snapshot(), Some(&tag));
    saved::snapshot_recorded(&snapshot);
})
.promised_by(CHECKLIST);
