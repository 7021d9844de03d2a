//! The core checks of checkpoints.

use fuzz_host_checks::SandboxModel;
use fuzz_host_checks::change::Change;
use fuzz_host_checks::selection::CHECKLIST;
use fuzz_host_sdk::{Check, draw, generate};

pub const AFTER_CREATE: &str = "`checkpoint create`";

pub const CREATE: Check = Check::new("create", "A checkpoint is listed by name", |step| {
    let mut model = SandboxModel::new(step);
    model.checkpoint(&step.name(&generate::word()));
    model.check_checkpoints(AFTER_CREATE);
})
.promised_by(CHECKLIST);

pub const RESTORE: Check = Check::new(
    "restore",
    "A restore brings the first content back",
    |step| {
        let (file, name) = (generate::name(), step.name(&generate::word()));
        let first = generate::content(200);
        let second = [&first[..], b"changed"].concat();
        let mut model = SandboxModel::new(step);
        model.change([Change::file(&file, first)]);
        model.checkpoint(&name);
        model.change([Change::file(&file, second)]);
        model.restore(&name);
        model.check();
    },
)
.promised_by(CHECKLIST);

pub const SEVERAL: Check = Check::new("several", "All checkpoints are listed", |step| {
    let mut model = SandboxModel::new(step);
    for index in 0..draw::size(2..=4) {
        model.checkpoint(&step.name(&format!("{}_{index}", generate::word())));
    }
    model.check_checkpoints(AFTER_CREATE);
})
.promised_by(CHECKLIST);

pub const DELETE: Check = Check::new("delete", "A deleted checkpoint is not listed", |step| {
    let name = step.name(&generate::word());
    let mut model = SandboxModel::new(step);
    model.checkpoint(&name);
    model.delete_checkpoint(&name);
})
.promised_by(CHECKLIST);
