//! The core checks of variables.

use fuzz_host_checks::selection::CHECKLIST;
use fuzz_host_checks::{SandboxModel, command};
use fuzz_host_sdk::{Check, draw, generate};

pub const ONE: Check = Check::new("one", "A command sees a variable", |step| {
    let mut model = SandboxModel::new(step);
    model.set(&step.name("VALUE"), &generate::value());
    model.check();
})
.promised_by(CHECKLIST);

pub const SEVERAL: Check = Check::new("several", "A command sees all of them", |step| {
    let names = (1..).map(|index| step.name(&format!("VALUE_{index}")));
    let variables: Vec<_> = names.zip(draw::list(2..=8, generate::value)).collect();
    let mut model = SandboxModel::new(step);
    model.env(&variables, &[]);
    model.check();
})
.promised_by(CHECKLIST);

pub const DELETE: Check = Check::new("delete", "A deleted variable is not set", |step| {
    let name = step.name("VALUE");
    let mut model = SandboxModel::new(step);
    model.set(&name, &generate::word());
    model.check();
    model.env(&[], std::slice::from_ref(&name));
    model.check();
    command::prints(
        &command::print_variable(step.sandbox(), &name).run(),
        "unset\n",
    );
})
.promised_by(CHECKLIST);

pub const SPECIAL: Check = Check::new("special", "Spaces, = and & are unchanged", |step| {
    let [a, b, c, d] = [(); 4].map(|()| generate::word());
    let mut model = SandboxModel::new(step);
    model.set(&step.name("VALUE"), &format!("{a} {b}={c}&{d} =="));
    model.check();
})
.promised_by(CHECKLIST);
