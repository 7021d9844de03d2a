//! A background process that keeps appending to a file. While the file grows, the process is alive,
//! which shows whether the service kills a command's children along with the command.

use std::time::Duration;

use fuzz_host_sdk::{Failure, Sandbox, check, poll};

use crate::command::{self, quote};

/// Time for a service that asks a process to stop before it kills it.
const GRACE: Duration = Duration::from_secs(10);

/// Two minutes at five beats a second: longer than any wait on it, but not for ever.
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

    /// Fails unless it stops within the grace period. Gives the number of beats.
    pub fn stops(&self, failure: Failure) -> u32 {
        let counts @ [before, after] =
            poll(GRACE, || self.counts(), |[before, after]| before == after);
        check::that(failure, before == after, "its file stops growing", counts);
        after
    }

    /// The beats so far, counted twice with time for two more in between.
    fn counts(&self) -> [u32; 2] {
        let count = format!("cat {} 2>/dev/null | wc -l", self.file);
        let printed = command::read(self.sandbox, &format!("{count}; sleep 0.5; {count}"));
        let counts = Vec::from_iter(printed.split_whitespace().filter_map(|it| it.parse().ok()));
        (counts.try_into())
            .unwrap_or_else(|_| check::fail(command::ALTERED, "two numbers", &printed))
    }
}
