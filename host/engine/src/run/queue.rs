//! Hands a run's batches to its lanes, and works out how long the rest will take.

use std::collections::VecDeque;
use std::time::{Duration, Instant};

use crate::plan::Batch;
use crate::record::Advance;

pub struct Queue {
    waiting: VecDeque<Batch>,
    /// Checks that found no room for a sandbox of their own while other lanes had theirs.
    put_off: Vec<Batch>,
    /// The estimate of each batch that is under way, and its start.
    under_way: Vec<(f64, Instant)>,
    /// Of the batches that have ended: the seconds that they took, and those that were estimated.
    seconds: (f64, f64),
    checks: usize,
    checks_done: usize,
    is_stopped: bool,
}

impl Queue {
    pub fn new(batches: Vec<Batch>) -> Self {
        Queue {
            checks: batches.iter().map(|it| it.checks.len()).sum(),
            waiting: batches.into(),
            put_off: Vec::new(),
            under_way: Vec::new(),
            // As if a second had gone as estimated, so that the first quick batch decides nothing.
            seconds: (1.0, 1.0),
            checks_done: 0,
            is_stopped: false,
        }
    }

    pub fn waiting(&self) -> usize {
        self.waiting.len()
    }

    /// The next batch, and its start.
    pub fn take(&mut self) -> Option<(Batch, Instant)> {
        let (batch, now) = (
            self.waiting.pop_front().filter(|_| !self.is_stopped)?,
            Instant::now(),
        );
        self.under_way.push((batch.seconds, now));
        Some((batch, now))
    }

    pub fn finish(&mut self, (batch, started): (Batch, Instant), put_off: Vec<String>) {
        self.under_way.retain(|it| *it != (batch.seconds, started));
        self.checks_done += batch.checks.len() - put_off.len();
        if put_off.is_empty() {
            self.seconds = (
                self.seconds.0 + started.elapsed().as_secs_f64(),
                self.seconds.1 + batch.seconds,
            );
        } else {
            self.put_off.push(Batch {
                checks: put_off,
                ..batch
            });
        }
    }

    /// Brings back what was put off.
    pub fn next_round(&mut self) {
        self.waiting.extend(self.put_off.drain(..));
    }

    pub fn stop(&mut self) {
        self.is_stopped = true;
    }

    pub fn is_stopped(&self) -> bool {
        self.is_stopped
    }

    pub fn advance(&self, lanes: usize) -> Advance {
        let slowness = self.seconds.0 / self.seconds.1;
        let to_start = self
            .waiting
            .iter()
            .chain(&self.put_off)
            .map(|it| it.seconds * slowness);
        let to_end = |(seconds, started): &(f64, Instant)| {
            (seconds * slowness - started.elapsed().as_secs_f64()).max(0.0)
        };
        let rests = to_start.chain(self.under_way.iter().map(to_end));
        let seconds = rests
            .clone()
            .fold(rests.sum::<f64>() / lanes as f64, f64::max);
        Advance {
            checks_done: self.checks_done,
            checks: self.checks,
            time_left: Duration::from_secs_f64(seconds.max(0.0)),
        }
    }
}
