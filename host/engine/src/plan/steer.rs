//! Chooses a campaign's seeds so that it covers every action, region and runtime early.
//!
//! It steers by nothing but plans, so every shard computes the same sequence, and any run can be
//! repeated from its seed alone.

use std::collections::BTreeSet;

use itertools::Itertools;

use super::{Plan, Planner, Seed};
use crate::draw::Stream;

/// How many seeds compete for each run while something is uncovered.
const CANDIDATES: usize = 1600;

/// Steering ends after this many runs in a row that covered nothing new: a quota can put an
/// action out of reach.
const MAX_FRUITLESS_RUNS: u32 = 10;

/// An endless sequence of plans.
pub struct Steering {
    planner: Planner,
    seeds: Stream,
    actions: BTreeSet<String>,
    places: BTreeSet<(String, String)>,
    fruitless_runs: u32,
}

impl Steering {
    pub fn new(planner: Planner, campaign: Seed) -> Self {
        Steering {
            seeds: Stream::new(campaign.0, "campaign"),
            actions: planner
                .choice
                .candidates()
                .iter()
                .map(|it| it.action.id.clone())
                .collect(),
            places: planner
                .regions
                .iter()
                .cloned()
                .cartesian_product(planner.runtimes.iter().cloned())
                .collect(),
            fruitless_runs: 0,
            planner,
        }
    }

    /// The candidate that covers most of what is left. The rarer a thing is among the candidates,
    /// the more it counts, since what is common gets covered along the way.
    fn most_novel(&self, candidates: Vec<Plan>) -> (usize, Plan) {
        let frequency = candidates
            .iter()
            .flat_map(|plan| self.uncovered(plan))
            .counts();
        let novelty = |plan: &Plan| -> usize {
            let actions = self
                .uncovered(plan)
                .map(|id| (CANDIDATES / frequency[id]).isqrt());
            actions.sum::<usize>() + usize::from(self.places.contains(&place(plan)))
        };
        let scored = candidates.iter().map(|plan| (novelty(plan), plan));
        let (score, best) = scored
            .max_by_key(|(score, _)| *score)
            .expect("there are candidates");
        (score, best.clone())
    }

    fn uncovered<'a>(&self, plan: &'a Plan) -> impl Iterator<Item = &'a String> {
        let ids = plan.steps.iter().map(|step| &step.action.id);
        ids.filter(|id| self.actions.contains(*id))
    }

    fn any_plan(&mut self) -> Plan {
        self.planner.plan(Seed(self.seeds.any()))
    }
}

impl Iterator for Steering {
    type Item = Plan;

    fn next(&mut self) -> Option<Plan> {
        if (self.actions.is_empty() && self.places.is_empty())
            || self.fruitless_runs == MAX_FRUITLESS_RUNS
        {
            return Some(self.any_plan());
        }
        let candidates = (0..CANDIDATES).map(|_| self.any_plan()).collect();
        let (novelty, best) = self.most_novel(candidates);
        self.fruitless_runs = if novelty == 0 {
            self.fruitless_runs + 1
        } else {
            0
        };
        self.places.remove(&place(&best));
        for step in &best.steps {
            self.actions.remove(&step.action.id);
        }
        Some(best)
    }
}

fn place(plan: &Plan) -> (String, String) {
    (plan.sandbox.region.clone(), plan.sandbox.runtime.clone())
}
