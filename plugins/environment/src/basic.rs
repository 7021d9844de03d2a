//! The core checks of variables.

use fuzz_host_checks::{Mirror, command};
use fuzz_host_sdk::{Step, draw, generate};

pub fn one(step: &Step) {
    let mut mirror = Mirror::new(step);
    mirror.set(&step.name("VALUE"), &generate::value());
    mirror.check();
}

pub fn several(step: &Step) {
    let names = (1..).map(|index| step.name(&format!("VALUE_{index}")));
    let variables: Vec<_> = names.zip(draw::list(2..=8, generate::value)).collect();
    let mut mirror = Mirror::new(step);
    mirror.env(&variables, &[]);
    mirror.check();
}

pub fn delete(step: &Step) {
    let name = step.name("VALUE");
    let mut mirror = Mirror::new(step);
    mirror.set(&name, &generate::word());
    mirror.env(&[], std::slice::from_ref(&name));
    mirror.check();
    command::exits(&step.sandbox().exec(["printenv", &name]).run(), 1);
}

pub fn special_characters(step: &Step) {
    let [a, b, c, d] = [(); 4].map(|()| generate::word());
    let mut mirror = Mirror::new(step);
    mirror.set(&step.name("VALUE"), &format!("{a} {b}={c}&{d} =="));
    mirror.check();
}
