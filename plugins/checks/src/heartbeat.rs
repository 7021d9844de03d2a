//! A grandchild that keeps writing to a file, which shows whether a whole process tree has ended.

use std::time::Duration;

use fuzz_host_sdk::generate::quote;
use fuzz_host_sdk::{Fault, Sandbox, check, poll};

use crate::command;

/// Time for a service that asks a process to stop before it kills it.
const GRACE: Duration = Duration::from_secs(10);

/// At five a second, this outlasts every wait on it, and still ends by itself.
const MAX_BEATS: u32 = 600;

pub struct Heartbeat<'a> {
    sandbox: &'a Sandbox,
    file: String,
}

impl<'a> Heartbeat<'a> {
    pub fn new(sandbox: &'a Sandbox, path: &str) -> Self {
        Heartbeat {
            sandbox,
            file: quote(path),
        }
    }

    /// The shell line that starts it in the background.
    pub fn start(&self) -> String {
        format!(
            "(for i in $(seq {MAX_BEATS}); do echo >> {}; sleep 0.2; done) &",
            self.file
        )
    }

    /// Waits for the first beat.
    pub fn has_started(&self) -> bool {
        let script = format!(
            "for i in $(seq 200); do [ -s {} ] && echo yes && break; sleep 0.1; done",
            self.file
        );
        command::read(self.sandbox, &script).contains("yes")
    }

    /// Whether it is beating now.
    pub fn beats(&self) -> bool {
        let [before, after] = self.counts();
        before != after
    }

    /// Gives how often it beat.
    pub fn stops(&self, fault: Fault) -> u32 {
        let counts @ [before, after] =
            poll(GRACE, || self.counts(), |[before, after]| before == after);
        check::that(fault, before == after, "its file stops growing", counts);
        after
    }

    /// The beats so far, counted twice with time for two more in between.
    fn counts(&self) -> [u32; 2] {
        let count = format!("cat {} 2>/dev/null | wc -l", self.file);
        let printed = command::read(self.sandbox, &format!("{count}; sleep 0.5; {count}"));
        let mut counts = printed.split_whitespace().filter_map(|it| it.parse().ok());
        [(); 2].map(|()| counts.next().unwrap_or_default())
    }
}
