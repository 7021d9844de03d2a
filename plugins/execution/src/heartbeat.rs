//! A grandchild that keeps writing to a file, which shows whether a whole process tree has ended.

use std::time::Duration;

use fuzz_host_checks::command;
use fuzz_host_sdk::generate::quote;
use fuzz_host_sdk::{Fault, Step, check, poll};

/// Time for a service that asks a process to stop before it kills it.
const GRACE: Duration = Duration::from_secs(10);

/// At ten a second, this outlasts every wait on it, and still ends by itself.
const MAX_BEATS: u32 = 600;

pub struct Heartbeat<'a> {
    step: &'a Step,
    file: String,
}

impl<'a> Heartbeat<'a> {
    pub fn new(step: &'a Step, name: &str) -> Self {
        Heartbeat {
            step,
            file: quote(&step.path(name)),
        }
    }

    /// The shell line that starts it in the background.
    pub fn start(&self) -> String {
        format!(
            "(for i in $(seq {MAX_BEATS}); do echo >> {}; sleep 0.1; done) &",
            self.file
        )
    }

    pub fn has_started(&self) -> bool {
        let script = format!(
            "for i in $(seq 200); do [ -s {} ] && echo yes && break; sleep 0.1; done",
            self.file
        );
        command::shell(self.step.sandbox(), &script).contains("yes")
    }

    /// Gives how often it beat.
    pub fn stops(&self, fault: Fault) -> u32 {
        let count = format!("cat {} 2>/dev/null | wc -l", self.file);
        let script = format!("{count}; sleep 0.4; {count}");
        let read = || command::shell(self.step.sandbox(), &script);
        let still = |counts: &String| counts.lines().next() == counts.lines().last();
        let counts = poll(GRACE, read, still);
        check::that(fault, still(&counts), "its file stops growing", &counts);
        let beats = counts.split_whitespace().next();
        beats.and_then(|it| it.parse().ok()).unwrap_or_default()
    }
}
