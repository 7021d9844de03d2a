//! What a step is waiting for, so that a deadline can tell a service that is stuck from a lack of time.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use agentuity::command::Op;

#[derive(Default)]
pub struct Waits {
    /// The calls that are under way, oldest first.
    calls: Vec<(Op, Instant)>,
    /// By hash, when each read was first made since the last call that is no read.
    reads: HashMap<u64, Instant>,
    /// The last read, and for how long it had been made again and again.
    poll: Option<(Op, Duration)>,
    /// How long the call that ended last took.
    pub last: Duration,
}

impl Waits {
    /// Gives what [`Waits::end`] takes. Calls that are the same have the same `hash`.
    pub fn begin(&mut self, op: Op, hash: u64) -> (Op, Instant) {
        let now = Instant::now();
        if op.spec().only_reads {
            self.poll = Some((op, now - *self.reads.entry(hash).or_insert(now)));
        } else {
            self.forget_reads();
        }
        self.calls.push((op, now));
        (op, now)
    }

    pub fn end(&mut self, call: (Op, Instant)) {
        self.calls.retain(|it| *it != call);
        self.last = call.1.elapsed();
    }

    pub fn forget_reads(&mut self) {
        (self.reads, self.poll) = Default::default();
    }

    /// What has been waited for too long, if anything has. A call that moves the disk gets
    /// `slow_call`, and so does a poll, which may be waiting for such a call to take effect.
    pub fn stuck(&self, patience: Duration, slow_call: Duration) -> Option<String> {
        let unanswered = self.calls.first().and_then(|&(op, since)| {
            let patience = if op.spec().moves_disk {
                slow_call
            } else {
                patience
            };
            (since.elapsed() > patience).then(|| (op, "had not answered", since.elapsed()))
        });
        let poll = self.poll.filter(|(_, time)| *time > slow_call);
        let (op, how, time) =
            unanswered.or(poll.map(|(op, time)| (op, "had been polled in vain", time)))?;
        Some(format!(
            "`{op}` {how} for {} s when the deadline came",
            time.as_secs()
        ))
    }
}
