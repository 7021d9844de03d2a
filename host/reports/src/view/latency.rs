//! How long the calls of each command took.

use engine::record::Usage;

pub struct Latency<'a> {
    pub command: &'a str,
    pub calls: u64,
    /// The 50th, 90th and 99th percentiles, and the maximum.
    pub percentiles_ms: [f64; 4],
    /// Times in microseconds, each with the number of calls that took about so long.
    pub buckets: Vec<(u64, u64)>,
}

impl<'a> Latency<'a> {
    pub(super) fn of_each_command(usage: &'a Usage) -> Vec<Self> {
        let each = usage.latency.iter().map(|(command, micros)| Latency {
            command,
            calls: micros.len(),
            percentiles_ms: [0.5, 0.9, 0.99, 1.0]
                .map(|share| micros.value_at_quantile(share) as f64 / 1000.0),
            buckets: (micros.iter_recorded())
                .map(|bucket| (bucket.value_iterated_to(), bucket.count_at_value()))
                .collect(),
        });
        each.collect()
    }

    /// The percentiles, rounded because the record keeps times to about two digits.
    pub fn words(&self) -> [String; 4] {
        self.percentiles_ms.map(|ms| match ms {
            ..10.0 => format!("{ms:.1}ms"),
            ..1000.0 => format!("{ms:.0}ms"),
            _ => format!("{:.1}s", ms / 1000.0),
        })
    }
}
