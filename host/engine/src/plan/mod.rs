//! What a seed decides: the sandbox, the actions, their order and the pace.

mod choose;
mod cost;
mod model;
mod schedule;
mod select;

use std::collections::BTreeMap;

pub use choose::{Candidate, Choice, resolve};
pub use cost::{Costs, Speed};
pub use model::{ActionRef, Focus, Plan, PlannedStep, SandboxSpec, Seed};
pub use schedule::{Batch, Estimate, Order, Scheduler};
use strum::{Display, EnumMessage, EnumString, VariantArray, VariantNames};

use crate::check::Selection;
use crate::draw::Stream;

const MEMORY: [&str; 3] = ["500Mi", "750Mi", "1Gi"];
const CPU: [&str; 3] = ["500m", "750m", "1000m"];
const DISK: [&str; 3] = ["500Mi", "1Gi", "2Gi"];

/// Actions that cannot be trimmed to a run's budget are drawn again. With some settings none can.
const MAX_DRAWS: usize = 8;

/// Long enough for the service's background work to get in between two steps.
const MAX_PAUSE_MS: u64 = 1500;

/// Turns seeds into plans. The same seed, settings and plugins give the same plan anywhere.
#[derive(Clone, Debug)]
pub struct Planner {
    pub choice: Choice,
    /// Never empty.
    pub regions: Vec<String>,
    /// Never empty.
    pub runtimes: Vec<String>,
    /// How many actions a run has, where the seed picks them.
    pub count: usize,
    /// By category.
    pub quotas: BTreeMap<String, Quota>,
    pub pace: Pace,
    pub costs: Costs,
}

/// How many of a run's actions come from one category.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Quota {
    pub min: usize,
    pub max: Option<usize>,
}

#[derive(
    Clone, Copy, Debug, PartialEq, Eq, Display, EnumMessage, EnumString, VariantArray, VariantNames,
)]
#[strum(serialize_all = "lowercase", ascii_case_insensitive)]
pub enum Pace {
    /// The seed decides between short pauses and none
    Seeded,
    /// No pauses between steps
    Off,
}

impl Planner {
    /// The endless plans of a campaign. Every shard computes the same ones.
    pub fn plans(self, campaign: Seed) -> impl Iterator<Item = Plan> {
        let mut seeds = Stream::new(campaign.0, "campaign");
        std::iter::repeat_with(move || self.plan(Seed(seeds.any())))
    }

    /// Each decision has its own stream, so that fixing one with a flag leaves the rest alone.
    pub fn plan(&self, seed: Seed) -> Plan {
        let stream = |purpose| Stream::new(seed.0, purpose);
        let mut resources = stream("resources");
        let sandbox = SandboxSpec {
            region: stream("region").pick(&self.regions).clone(),
            runtime: pick_runtime(seed, &self.runtimes)
                .cloned()
                .unwrap_or_default(),
            memory: (*resources.pick(&MEMORY)).to_owned(),
            cpu: (*resources.pick(&CPU)).to_owned(),
            disk: (*resources.pick(&DISK)).to_owned(),
            lacks_network: false,
        };
        let focus = *stream("focus").pick(&[Focus::Even, Focus::Files, Focus::Execution]);

        let mut order = stream("actions");
        let mut actions = match &self.choice {
            Choice::Listed(all) | Choice::Shuffled(all) => all.clone(),
            Choice::Quotas { pool, always } => {
                let in_turn = select::in_turn(pool, &self.quotas, seed);
                let pinned = always
                    .iter()
                    .flat_map(Candidate::check_ids)
                    .chain(in_turn)
                    .collect();
                let (mut drawn, mut checks) = (Vec::new(), stream("checks"));
                for _ in 0..MAX_DRAWS {
                    drawn = select::within_quotas(
                        pool,
                        always,
                        in_turn,
                        self.count,
                        &self.quotas,
                        focus,
                        &mut order,
                    );
                    if self.costs.trim(&mut drawn, &pinned, &mut checks) {
                        break;
                    }
                }
                drawn
            }
        };
        if !matches!(self.choice, Choice::Listed(_)) {
            order.shuffle(&mut actions);
        }

        let mut pace = stream("pace");
        let pauses = self.pace == Pace::Seeded && pace.chance(0.5);
        let steps = actions
            .into_iter()
            .enumerate()
            .map(|(index, candidate)| PlannedStep {
                action: candidate.action,
                selection: Selection::of(&candidate.checks),
                pause_ms: if pauses && index > 0 {
                    pace.up_to(MAX_PAUSE_MS)
                } else {
                    0
                },
            });
        Plan {
            seed,
            sandbox,
            focus,
            steps: steps.collect(),
        }
    }
}

/// The seed ranks all names, so a runtime that comes or goes changes no other seed's pick.
pub fn pick_runtime(seed: Seed, runtimes: &[String]) -> Option<&String> {
    runtimes
        .iter()
        .max_by_key(|name| Stream::new(seed.0, &format!("runtime {name}")).any())
}

#[cfg(test)]
mod tests;
