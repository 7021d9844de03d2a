//! The core checks of checkpoints.

use fuzz_host_checks::SandboxModel;
use fuzz_host_checks::change::Change;
use fuzz_host_sdk::{Step, draw, generate};

pub const CREATE: &str = "`checkpoint create`";

pub fn create(step: &Step) {
    let mut model = SandboxModel::new(step);
    model.checkpoint(&step.name(&generate::word()));
    model.check_checkpoints(CREATE);
}

pub fn restore(step: &Step) {
    let (file, name) = (generate::name(), step.name(&generate::word()));
    let first = generate::content(200);
    let second = [&first[..], b"changed"].concat();
    let mut model = SandboxModel::new(step);
    model.change([Change::file(&file, first)]);
    model.checkpoint(&name);
    model.change([Change::file(&file, second)]);
    model.restore(&name);
    model.check();
}

pub fn several(step: &Step) {
    let mut model = SandboxModel::new(step);
    for index in 0..draw::size(2..=4) {
        model.checkpoint(&step.name(&format!("{}_{index}", generate::word())));
    }
    model.check_checkpoints(CREATE);
}

pub fn delete(step: &Step) {
    let name = step.name(&generate::word());
    let mut model = SandboxModel::new(step);
    model.checkpoint(&name);
    model.delete_checkpoint(&name);
}
