//! Has each command sign a file, to show that it ran exactly once.

use fuzz_host_checks::command;
use fuzz_host_sdk::generate::quote;
use fuzz_host_sdk::records::Output;
use fuzz_host_sdk::{Step, check};

pub struct Journal<'a> {
    step: &'a Step,
    signed: usize,
}

impl<'a> Journal<'a> {
    pub fn new(step: &'a Step) -> Self {
        Journal { step, signed: 0 }
    }

    pub fn run(&mut self, script: &str) -> Output {
        self.signed += 1;
        let script = format!("echo {} >> {}; {script}", self.signed, self.path());
        self.step.sandbox().shell(&script).run()
    }

    pub fn check(&self) {
        if self.signed > 0 {
            let signatures = command::read(self.step.sandbox(), &format!("cat {}", self.path()));
            let expected: Vec<String> =
                (1..=self.signed).map(|number| number.to_string()).collect();
            check::equal(
                command::NOT_ONCE,
                expected,
                signatures.split_whitespace().collect::<Vec<_>>(),
            );
        }
    }

    fn path(&self) -> String {
        quote(&self.step.path("journal"))
    }
}
