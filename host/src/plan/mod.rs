//! What a seed decides: the sandbox, the actions, their order and the pace.

mod choose;
mod model;
mod select;
mod steer;

pub use choose::{Candidate, Choice};
pub use model::{ActionRef, Focus, Plan, PlannedStep, SandboxSpec, Seed};
pub use steer::Steering;

use crate::config::{Config, Pace};
use crate::draw::Stream;

const MEMORY: [&str; 3] = ["500Mi", "750Mi", "1Gi"];
const CPU: [&str; 3] = ["500m", "750m", "1000m"];
const DISK: [&str; 3] = ["500Mi", "1Gi", "2Gi"];

/// Long enough for the service's background work to get in between two steps.
const MAX_PAUSE_MS: u64 = 1500;

/// Turns seeds into plans. The same seed, settings and plugins give the same plan anywhere.
#[derive(Clone, Debug)]
pub struct Planner {
    pub config: Config,
    pub choice: Choice,
}

impl Planner {
    /// Each decision has its own stream, so that fixing one with a flag leaves the rest alone.
    pub fn plan(&self, seed: Seed) -> Plan {
        let stream = |purpose| Stream::new(seed.0, purpose);
        let mut resources = stream("resources");
        let sandbox = SandboxSpec {
            region: stream("region").pick(&self.config.regions).clone(),
            runtime: stream("runtime").pick(&self.config.runtimes).clone(),
            memory: (*resources.pick(&MEMORY)).to_owned(),
            cpu: (*resources.pick(&CPU)).to_owned(),
            disk: (*resources.pick(&DISK)).to_owned(),
        };
        let focus = *stream("focus").pick(&[Focus::Even, Focus::Files, Focus::Execution]);

        let mut order = stream("actions");
        let mut actions = match &self.choice {
            Choice::Listed(all) | Choice::Shuffled(all) => all.iter().collect(),
            Choice::Quotas(pool) => select::within_quotas(pool, &self.config, focus, &mut order),
        };
        if !matches!(self.choice, Choice::Listed(_)) {
            order.shuffle(&mut actions);
        }

        let mut pace = stream("pace");
        let pauses = self.config.pace == Pace::Seeded && pace.chance(0.5);
        let steps = actions
            .into_iter()
            .enumerate()
            .map(|(index, candidate)| PlannedStep {
                action: candidate.action.clone(),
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

#[cfg(test)]
mod tests;
