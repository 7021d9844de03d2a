//! What each bundled check costs, so that a seeded run can be kept short.

use std::collections::{BTreeMap, BTreeSet};

use serde::Deserialize;

use super::Candidate;
use crate::draw::Stream;

/// A run of ten actions stays under 300 calls. The rest is for the host's own, and for bad luck.
const CALLS_PER_ACTION: f64 = 24.0;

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
    set_ups: Vec<String>,
}

impl Costs {
    /// The calls of these checks, and of each set-up that they use. Unknown checks have none.
    fn calls<'a>(
        &'a self,
        checks: impl Iterator<Item = &'a String>,
    ) -> impl Iterator<Item = (&'a str, f64)> {
        let with_set_ups = |id| {
            [id].into_iter()
                .chain(self.0.get(id).into_iter().flat_map(|it| &it.set_ups))
        };
        let parts: BTreeSet<&String> = checks.flat_map(with_set_ups).collect();
        let costs = parts.into_iter().filter_map(|part| self.0.get(part));
        costs
            .flat_map(|cost| &cost.calls)
            .map(|(command, calls)| (command.as_str(), *calls))
    }

    /// How many calls the checks make, and how many sandboxes they create.
    fn of<'a>(&'a self, checks: impl Iterator<Item = &'a String>) -> (f64, f64) {
        self.calls(checks)
            .fold((0.0, 0.0), |(all, creates), (command, calls)| {
                let is_create = matches!(command, "create" | "run");
                (all + calls, creates + if is_create { calls } else { 0.0 })
            })
    }

    /// Drops drawn checks until the run is within its budget, the costly ones most readily.
    /// Each action keeps one check, and all that are `pinned`.
    pub(super) fn trim(
        &self,
        actions: &mut [Candidate],
        pinned: &BTreeSet<&String>,
        stream: &mut Stream,
    ) {
        let size = actions.len().max(10) as f64;
        loop {
            let (calls, creates) = self.of(actions.iter().flat_map(Candidate::check_ids));
            let too_many_sandboxes = creates > size * SANDBOXES_PER_ACTION;
            if calls <= size * CALLS_PER_ACTION && !too_many_sandboxes {
                return;
            }
            let mut spare = Vec::new();
            for (at, action) in actions
                .iter()
                .enumerate()
                .filter(|(_, it)| it.checks.len() > 1)
            {
                for (index, id) in action
                    .check_ids()
                    .enumerate()
                    .filter(|(_, id)| !pinned.contains(id))
                {
                    let (calls, creates) = self.of([id].into_iter());
                    let cost = if too_many_sandboxes { creates } else { calls };
                    spare.push((cost.ceil() as u32, at, index));
                }
            }
            let Some(chosen) = stream.weighted(spare.iter().map(|(cost, ..)| *cost)) else {
                return;
            };
            let (_, at, index) = spare[chosen];
            actions[at].checks.remove(index);
        }
    }
}
