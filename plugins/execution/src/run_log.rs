//! Has each command append its number to a file, to show that it ran exactly once.

use fuzz_host_checks::command;
use fuzz_host_sdk::generate::quote;
use fuzz_host_sdk::records::Output;
use fuzz_host_sdk::{Step, check};

pub struct RunLog<'a> {
    step: &'a Step,
    runs: usize,
}

impl<'a> RunLog<'a> {
    pub fn new(step: &'a Step) -> Self {
        RunLog { step, runs: 0 }
    }

    pub fn run(&mut self, script: &str) -> Output {
        self.runs += 1;
        let script = format!("echo {} >> {}; {script}", self.runs, self.path());
        self.step.sandbox().shell(&script).run()
    }

    pub fn check(&self) {
        if self.runs > 0 {
            let logged = command::read(self.step.sandbox(), &format!("cat {}", self.path()));
            let expected: Vec<String> = (1..=self.runs).map(|number| number.to_string()).collect();
            check::equal(
                command::NOT_ONCE,
                expected,
                logged.split_whitespace().collect::<Vec<_>>(),
            );
        }
    }

    fn path(&self) -> String {
        quote(&self.step.path("journal"))
    }
}
