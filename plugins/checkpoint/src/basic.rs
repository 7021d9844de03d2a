//! The core checks of checkpoints.

use fuzz_host_checks::Mirror;
use fuzz_host_checks::change::Change;
use fuzz_host_sdk::{Entry, Step, draw, generate};

pub const CREATE: &str = "`checkpoint create`";

pub fn create(step: &Step) {
    let mut mirror = Mirror::new(step);
    mirror.checkpoint(&step.name(&generate::word()));
    mirror.check_checkpoints(CREATE);
}

pub fn restore(step: &Step) {
    let (file, name) = (generate::name(), step.name(&generate::word()));
    let first = generate::content(200);
    let second = [&first[..], b"changed"].concat();
    let mut mirror = Mirror::new(step);
    mirror.change([Change::Put(file.clone(), Entry::file(first))]);
    mirror.checkpoint(&name);
    mirror.change([Change::Put(file, Entry::file(second))]);
    mirror.restore(&name);
    mirror.check();
}

pub fn several(step: &Step) {
    let mut mirror = Mirror::new(step);
    for index in 0..draw::size(2..=4) {
        mirror.checkpoint(&step.name(&format!("{}_{index}", generate::word())));
    }
    mirror.check_checkpoints(CREATE);
}

pub fn delete(step: &Step) {
    let name = step.name(&generate::word());
    let mut mirror = Mirror::new(step);
    mirror.checkpoint(&name);
    mirror.delete_checkpoint(&name);
}
