//! The sandboxes and the time that a record's jobs used.

use std::collections::BTreeMap;

use agentuity::DriverKind;
use hdrhistogram::Histogram;
use itertools::Itertools;

#[derive(Clone, Debug, Default)]
pub struct Usage {
    pub sandboxes: u64,
    pub sandbox_ms: u64,
    pub wall_ms: u64,
    /// Time during which a driver call was under way.
    pub command_ms: u64,
    /// How many microseconds the calls took, by command.
    pub latency: BTreeMap<String, Histogram<u64>>,
    /// How many calls had a request sent again, by the status that it got.
    pub retried: BTreeMap<String, u64>,
    /// Each run's median time, by command and driver.
    medians_us: BTreeMap<String, Vec<u64>>,
}

impl Usage {
    pub(super) fn add_run(&mut self, sandboxes: u32, ms: u64, calls: BTreeMap<String, Vec<u64>>) {
        self.add_sandboxes(sandboxes.into(), ms);
        let empty = || Histogram::new(2).expect("2 digits are allowed");
        for (command, timings_us) in calls {
            let histogram = self.latency.entry(command).or_insert_with(empty);
            for micros in timings_us {
                // The histogram grows as needed, so this fails only for times of many millennia.
                let _ = histogram.record(micros);
            }
        }
    }

    pub(super) fn add_sandboxes(&mut self, sandboxes: u64, ms: u64) {
        self.sandboxes = self.sandboxes.saturating_add(sandboxes);
        self.sandbox_ms = self.sandbox_ms.saturating_add(ms);
    }

    pub(super) fn add_medians(&mut self, medians_us: BTreeMap<String, u64>) {
        for (command, median) in medians_us {
            self.medians_us.entry(command).or_default().push(median);
        }
    }

    /// By a name such as `exec (api)`. An older record has no medians, and made all its calls through `driver`.
    pub fn medians_us(&self, driver: DriverKind) -> BTreeMap<String, u64> {
        if self.medians_us.is_empty() {
            return self
                .latency
                .iter()
                .map(|(command, it)| (format!("{command} ({driver})"), it.value_at_quantile(0.5)))
                .collect();
        }
        let median = |all: &Vec<u64>| all.iter().copied().sorted().nth(all.len() / 2);
        self.medians_us
            .iter()
            .filter_map(|(name, all)| Some((name.clone(), median(all)?)))
            .collect()
    }

    pub(super) fn add_retries(&mut self, retried: BTreeMap<String, u64>) {
        for (status, calls) in retried {
            let total = self.retried.entry(status).or_default();
            *total = total.saturating_add(calls);
        }
    }

    pub fn calls(&self) -> u64 {
        self.latency.values().map(Histogram::len).sum()
    }

    /// Merged jobs are shards that ran side by side, so the longest of them gives the time.
    pub(super) fn add_job(&mut self, wall_ms: u64, command_ms: u64) {
        self.wall_ms = self.wall_ms.max(wall_ms);
        self.command_ms = self.command_ms.max(command_ms);
    }
}
