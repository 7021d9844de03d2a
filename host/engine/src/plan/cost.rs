//! What each bundled check costs, so that a run can be kept short, spread out and estimated.

use std::collections::{BTreeMap, BTreeSet};

use agentuity::command::{Op, Resource};
use serde::Deserialize;

use super::Candidate;
use crate::draw::Stream;

/// A run of ten actions stays under 300 calls. The rest is for the host's own, and for bad luck.
const CALLS_PER_ACTION: f64 = 24.0;

/// How many of an action's checks are dropped only when no others are left to drop, so that the costliest get their turn.
pub(super) const KEPT_CHECKS: usize = 2;

/// Leaves half of the run's sandboxes for its steps and for triage.
const SANDBOXES_PER_ACTION: f64 = 0.7;

/// By the id of a check or the name of a set-up. `scripts/measure-costs` writes it.
#[derive(Clone, Debug, Default, Deserialize)]
pub struct Costs(BTreeMap<String, Cost>);

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
struct Cost {
    /// The mean number, by command.
    calls: BTreeMap<String, f64>,
    /// How many of those leave the service no work, such as a pause of a paused sandbox.
    in_vain: BTreeMap<String, f64>,
    set_ups: Vec<String>,
    /// How many of the calls are under test, and so go through the CLI.
    tested: f64,
    /// On an emulator that answers at once, without its set-ups.
    seconds: f64,
}

/// How many seconds things take.
#[derive(Clone, Copy, Debug, Default)]
pub struct Speed {
    /// As shares of the real service's times: for each request, and for the work of creating,
    /// pausing and resuming.
    pub slowness: (f64, f64),
    pub uses_cli: bool,
    pub keeps_to_the_cli: bool,
}

/// The real service's times, as far as they are known.
const REQUEST_SECONDS: f64 = 0.14;
const CREATE_SECONDS: f64 = 1.2;
const PAUSE_SECONDS: f64 = 14.7;
const RESUME_SECONDS: f64 = 3.5;
/// Starting, waiting and reading output, which now and then comes late.
const REQUESTS_PER_COMMAND: f64 = 3.0;
const CLI_START_SECONDS: f64 = 0.65;

impl Speed {
    pub const CLOUD: Speed = Speed {
        slowness: (1.0, 1.0),
        uses_cli: false,
        keeps_to_the_cli: false,
    };

    pub(super) fn of(self, op: Op) -> f64 {
        let requests = if op.spec().runs_command {
            REQUESTS_PER_COMMAND
        } else {
            1.0
        };
        requests * REQUEST_SECONDS * self.slowness.0 + self.of_work(op)
    }

    fn of_work(self, op: Op) -> f64 {
        let work = match op {
            Op::Pause => PAUSE_SECONDS,
            Op::Resume => RESUME_SECONDS,
            _ if op.spec().creates == Some(Resource::Sandbox) => CREATE_SECONDS,
            _ => 0.0,
        };
        work * self.slowness.1
    }

    pub(super) fn of_cli(self, tested: f64, calls: f64) -> f64 {
        let starts = if self.keeps_to_the_cli { calls } else { tested };
        if self.uses_cli {
            starts * CLI_START_SECONDS
        } else {
            0.0
        }
    }
}

fn by_op(calls: &BTreeMap<String, f64>) -> impl Iterator<Item = (Op, f64)> {
    calls
        .iter()
        .filter_map(|(command, calls)| Some((command.parse().ok()?, *calls)))
}

impl Costs {
    /// These checks, and each set-up that they use, once. Unknown checks are left out.
    fn parts<'a>(
        &'a self,
        checks: impl Iterator<Item = &'a String>,
    ) -> impl Iterator<Item = &'a Cost> {
        let with_set_ups = |id: &'a String| [id].into_iter().chain(self.set_ups(id));
        let parts: BTreeSet<&String> = checks.flat_map(with_set_ups).collect();
        parts.into_iter().filter_map(|part| self.0.get(part))
    }

    pub(super) fn knows(&self, check: &str) -> bool {
        self.0.contains_key(check)
    }

    pub(super) fn set_ups(&self, check: &str) -> &[String] {
        self.0.get(check).map_or(&[], |it| &it.set_ups)
    }

    /// How many calls of the commands that `counts` accepts the checks make.
    pub(super) fn calls<'a>(
        &'a self,
        checks: impl Iterator<Item = &'a String>,
        counts: fn(Op) -> bool,
    ) -> f64 {
        let calls = self.parts(checks).flat_map(|it| by_op(&it.calls));
        calls
            .filter(|(op, _)| counts(*op))
            .map(|(_, calls)| calls)
            .sum()
    }

    /// How many calls the checks make, and how many sandboxes they create.
    pub(super) fn of<'a>(&'a self, checks: impl Iterator<Item = &'a String> + Clone) -> (f64, f64) {
        let is_create = |op: Op| op.spec().creates == Some(Resource::Sandbox);
        (
            self.calls(checks.clone(), |_| true),
            self.calls(checks, is_create),
        )
    }

    /// How many of the checks' calls are under test.
    pub(super) fn tested<'a>(&'a self, checks: impl Iterator<Item = &'a String>) -> f64 {
        self.parts(checks).map(|it| it.tested).sum()
    }

    pub(super) fn seconds<'a>(
        &'a self,
        checks: impl Iterator<Item = &'a String>,
        speed: Speed,
    ) -> f64 {
        let of_part = |cost: &Cost| {
            let service: f64 = by_op(&cost.calls)
                .map(|(op, calls)| calls * speed.of(op))
                .sum();
            let spared: f64 = by_op(&cost.in_vain)
                .map(|(op, calls)| calls * speed.of_work(op))
                .sum();
            cost.seconds + service - spared + speed.of_cli(cost.tested, cost.calls.values().sum())
        };
        self.parts(checks).map(of_part).sum()
    }

    /// Drops drawn checks until the run is within its budget, the costly ones most readily.
    /// It says whether that was possible. Each action keeps those that are `pinned`, or else at least
    /// one that is drawn evenly.
    pub(super) fn trim(
        &self,
        actions: &mut [Candidate],
        pinned: &BTreeSet<&String>,
        stream: &mut Stream,
    ) -> bool {
        let size = actions.len().max(10) as f64;
        let mut drawn: Vec<Vec<String>> = Vec::new();
        for action in actions.iter() {
            let mut ids: Vec<_> = action.check_ids().cloned().collect();
            stream.shuffle(&mut ids);
            ids.sort_by_key(|id| !pinned.contains(id));
            drawn.push(ids);
        }
        let mut kept = KEPT_CHECKS;
        loop {
            let (calls, creates) = self.of(actions.iter().flat_map(Candidate::check_ids));
            let too_many_sandboxes = creates > size * SANDBOXES_PER_ACTION;
            if calls <= size * CALLS_PER_ACTION && !too_many_sandboxes {
                return true;
            }
            let mut spare = Vec::new();
            for (at, action) in actions.iter().enumerate() {
                for (index, id) in action.check_ids().enumerate().filter(|(_, id)| {
                    !pinned.contains(id) && !drawn[at].iter().take(kept).any(|it| it == *id)
                }) {
                    let (calls, creates) = self.of([id].into_iter());
                    let cost = if too_many_sandboxes { creates } else { calls };
                    spare.push((cost.ceil() as u32, at, index));
                }
            }
            let Some(chosen) = stream.weighted(spare.iter().map(|(cost, ..)| *cost)) else {
                kept -= 1;
                if kept == 0 {
                    return false;
                }
                continue;
            };
            let (_, at, index) = spare[chosen];
            actions[at].checks.remove(index);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pause_that_is_in_vain_costs_only_its_request() {
        let costs = r#"{"D.twice": {"calls": {"pause": 2}, "in_vain": {"pause": 1}}}"#;
        let costs: Costs = serde_json::from_str(costs).unwrap();
        let seconds = costs.seconds([&"D.twice".to_owned()].into_iter(), Speed::CLOUD);
        assert!((seconds - PAUSE_SECONDS - 2.0 * REQUEST_SECONDS).abs() < 1e-9);
    }
}
