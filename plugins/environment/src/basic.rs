//! The core checks of variables.

use fuzz_host_checks::{SandboxModel, command};
use fuzz_host_sdk::{Step, draw, generate};

pub fn one(step: &Step) {
    let mut model = SandboxModel::new(step);
    model.set(&step.name("VALUE"), &generate::value());
    model.check();
}

pub fn several(step: &Step) {
    let names = (1..).map(|index| step.name(&format!("VALUE_{index}")));
    let variables: Vec<_> = names.zip(draw::list(2..=8, generate::value)).collect();
    let mut model = SandboxModel::new(step);
    model.env(&variables, &[]);
    model.check();
}

pub fn delete(step: &Step) {
    let name = step.name("VALUE");
    let mut model = SandboxModel::new(step);
    model.set(&name, &generate::word());
    model.env(&[], std::slice::from_ref(&name));
    model.check();
    command::exits(&step.sandbox().exec(["printenv", &name]).run(), 1);
}

pub fn special_characters(step: &Step) {
    let [a, b, c, d] = [(); 4].map(|()| generate::word());
    let mut model = SandboxModel::new(step);
    model.set(&step.name("VALUE"), &format!("{a} {b}={c}&{d} =="));
    model.check();
}
