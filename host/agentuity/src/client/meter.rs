//! Measures a job's calls: how long they take, and how many had to be sent again.

use std::collections::{BTreeMap, VecDeque};
use std::time::{Duration, Instant};

use itertools::Itertools;
use parking_lot::Mutex;

use crate::DriverKind;
use crate::command::{Op, Reply};

/// Enough for a steady median, and few enough to follow a service that slows down.
const RECENT_CALLS: usize = 200;

#[derive(Default)]
pub struct Meter(Mutex<State>);

#[derive(Default)]
struct State {
    under_way: usize,
    busy_since: Option<Instant>,
    busy: Duration,
    recent: VecDeque<Duration>,
    untaken: Measured,
    noise: Noise,
}

#[derive(Default)]
pub struct Measured {
    /// How long each call took, by command.
    pub timings_us: BTreeMap<String, Vec<u64>>,
    /// How many calls had a request sent again, by the status that it got.
    pub retried: BTreeMap<u16, u64>,
    /// The times of the calls that succeeded at the first try, by command and driver.
    untroubled_us: BTreeMap<String, Vec<u64>>,
}

impl Measured {
    /// By a name such as `exec (api)`. A refusal or a retry says nothing of a command's speed, so they are left out.
    pub fn medians_us(&self) -> BTreeMap<String, u64> {
        let median = |all: &Vec<u64>| all.iter().copied().sorted().nth(all.len() / 2);
        self.untroubled_us
            .iter()
            .filter_map(|(name, all)| Some((name.clone(), median(all)?)))
            .collect()
    }
}

/// Over the whole job.
#[derive(Clone, Copy, Default)]
pub struct Noise {
    pub calls: u64,
    /// The calls that met a 502 or 503, which was retried.
    pub gateway_errors: u64,
    pub most_at_once: u64,
}

impl Meter {
    /// The time so far during which at least one call was under way.
    pub fn busy(&self) -> Duration {
        self.0.lock().busy
    }

    /// What was measured since this was last asked.
    pub fn take(&self) -> Measured {
        std::mem::take(&mut self.0.lock().untaken)
    }

    pub fn noise(&self) -> Noise {
        self.0.lock().noise
    }

    /// The median time of the latest calls.
    pub fn typical_call(&self) -> Duration {
        let sorted = self.0.lock().recent.iter().copied().sorted().collect_vec();
        sorted.get(sorted.len() / 2).copied().unwrap_or_default()
    }

    pub(super) async fn measure(
        &self,
        op: Op,
        driver: DriverKind,
        call: impl Future<Output = Reply>,
    ) -> Reply {
        let under_way = UnderWay::start(self);
        let reply = call.await;
        drop(under_way);
        let mut state = self.0.lock();
        let timings = state.untaken.timings_us.entry(op.to_string()).or_default();
        timings.push(reply.duration.as_micros() as u64);
        if reply.error.is_none() && reply.retries.is_empty() {
            let timings = state
                .untaken
                .untroubled_us
                .entry(format!("{op} ({driver})"))
                .or_default();
            timings.push(reply.duration.as_micros() as u64);
        }
        let statuses = reply.retries.iter().map(|it| it.status);
        for status in statuses
            .chain(reply.met_rate_limit().then_some(429))
            .unique()
        {
            *state.untaken.retried.entry(status).or_default() += 1;
        }
        state.noise.calls += 1;
        state.noise.gateway_errors += u64::from(reply.met_gateway_error());
        state.recent.truncate(RECENT_CALLS - 1);
        state.recent.push_front(reply.duration);
        reply
    }
}

/// Counts a call as under way until it ends or is dropped.
struct UnderWay<'a>(&'a Meter);

impl<'a> UnderWay<'a> {
    fn start(meter: &'a Meter) -> Self {
        let mut state = meter.0.lock();
        state.under_way += 1;
        state.noise.most_at_once = state.noise.most_at_once.max(state.under_way as u64);
        state.busy_since.get_or_insert_with(Instant::now);
        UnderWay(meter)
    }
}

impl Drop for UnderWay<'_> {
    fn drop(&mut self) {
        let mut state = self.0.0.lock();
        state.under_way -= 1;
        if state.under_way == 0 {
            let stretch = state.busy_since.take().map(|since| since.elapsed());
            state.busy += stretch.unwrap_or_default();
        }
    }
}
