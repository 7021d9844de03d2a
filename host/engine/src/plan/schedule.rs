//! Cuts a plan into batches of checks, orders them, and estimates what the run will take.

use agentuity::command::Op;
use itertools::Itertools;

use super::{Costs, Plan, PlannedStep, Speed};
use crate::action::{Action, Tier};
use crate::check::{Check, Evidence};

/// Checks are put together up to this long on the real service, since each batch starts its
/// action anew.
const BATCH_SECONDS: f64 = 15.0;

/// What a check is taken to cost that has not been measured, such as a stranger's.
const UNKNOWN_CALLS: f64 = 8.0;
const UNKNOWN_SECONDS: f64 = 0.1;

/// The host's calls to find, delete and look after one sandbox or snapshot.
const CALLS_TO_DELETE: f64 = 4.0;
/// Asking what is on offer, and the probe.
const CALLS_OF_A_RUN: f64 = 3.0;

/// Some checks of one step, which run in one sandbox.
#[derive(Clone, Debug)]
pub struct Batch {
    /// The step's place in the plan.
    pub step: usize,
    pub checks: Vec<String>,
    pub seconds: f64,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Order {
    /// Whole steps, one after another.
    #[default]
    AsPlanned,
    LongestFirst,
    /// The checklist's own checks, then other promises, then the rest, and of each the quick first.
    MostValuableFirst,
}

#[derive(Clone, Debug, Default)]
pub struct Scheduler {
    pub costs: Costs,
    pub speed: Speed,
    pub order: Order,
    /// How many sandboxes run checks at once. 0 counts as 1.
    pub lanes: usize,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Estimate {
    pub calls: f64,
    pub sandboxes: f64,
    /// With a free core for each start of the CLI.
    pub seconds: f64,
    /// What those starts take of one core.
    pub core_seconds: f64,
    /// How many lanes make them.
    pub lanes: f64,
}

impl Estimate {
    /// Its seconds if the lanes must share these cores. Waiting for the service and for a core overlap only in part.
    pub fn seconds_on(&self, cores: f64) -> f64 {
        match self.lanes > cores {
            true => self.seconds.hypot(self.core_seconds / cores),
            false => self.seconds,
        }
    }
}

impl Scheduler {
    /// How the plan is cut does not depend on the number of lanes.
    pub fn batches(&self, plan: &Plan, actions: &[Action]) -> Vec<Batch> {
        let batches = plan.steps.iter().enumerate().flat_map(|(step, planned)| {
            let parts = self.cut(planned).into_iter();
            parts.map(move |checks| Batch {
                step,
                seconds: self.seconds(&checks),
                checks,
            })
        });
        let value = |batch: &Batch| {
            let action = actions
                .iter()
                .find(|it| it.id == plan.steps[batch.step].action.id)?;
            let is_promised =
                |id: &String| action.check(id).map(Check::evidence) == Some(Evidence::Promised);
            Some((
                action.tier == Tier::Core,
                batch.checks.iter().any(is_promised),
            ))
        };
        let sorted = batches.sorted_by(|a, b| match self.order {
            Order::AsPlanned => a.step.cmp(&b.step),
            Order::LongestFirst => b.seconds.total_cmp(&a.seconds),
            Order::MostValuableFirst => value(b)
                .cmp(&value(a))
                .then(a.seconds.total_cmp(&b.seconds)),
        });
        sorted.collect()
    }

    /// How many sandboxes the plan's checks create on average.
    pub fn creates(&self, plan: &Plan) -> f64 {
        self.costs.of(checks_of(plan)).1
    }

    /// For a run that finds nothing.
    pub fn estimate(&self, plan: &Plan, actions: &[Action]) -> Estimate {
        let batches = self.batches(plan, actions);
        let lanes = self.lanes.clamp(1, batches.len().max(1));
        let mut ends = vec![0.0_f64; lanes];
        for batch in &batches {
            let free_first = ends
                .iter()
                .position_min_by(|a, b| a.total_cmp(b))
                .unwrap_or_default();
            ends[free_first] += batch.seconds;
        }
        let pauses_ms: u64 = plan.steps.iter().map(|it| it.pause_ms).sum();
        let pauses = if self.order == Order::AsPlanned {
            pauses_ms as f64 / 1000.0
        } else {
            0.0
        };
        let host = self.speed.of(Op::Create)
            + self.deleting(1.0)
            + CALLS_OF_A_RUN * self.speed.of(Op::Get);
        let (calls, creates) = self.costs.of(checks_of(plan));
        let made = self
            .costs
            .calls(checks_of(plan), |op| op.spec().creates.is_some());
        let unknown = checks_of(plan).filter(|id| !self.costs.knows(id)).count() as f64;
        Estimate {
            calls: calls
                + unknown * UNKNOWN_CALLS
                + (made + lanes as f64) * CALLS_TO_DELETE
                + lanes as f64
                + CALLS_OF_A_RUN,
            sandboxes: creates + lanes as f64,
            seconds: ends.into_iter().fold(0.0, f64::max)
                + pauses
                + host
                + self.speed.of_cli(2.0, CALLS_OF_A_RUN + 1.0),
            core_seconds: self.speed.of_cli(
                self.costs.tested(checks_of(plan)) + unknown * UNKNOWN_CALLS,
                calls + unknown * UNKNOWN_CALLS,
            ),
            lanes: lanes as f64,
        }
    }

    fn seconds(&self, checks: &[String]) -> f64 {
        let unknown = checks.iter().filter(|id| !self.costs.knows(id)).count() as f64;
        let of_unknown = UNKNOWN_SECONDS
            + UNKNOWN_CALLS * self.speed.of(Op::Exec)
            + self.speed.of_cli(UNKNOWN_CALLS, UNKNOWN_CALLS);
        let made = self
            .costs
            .calls(checks.iter(), |op| op.spec().creates.is_some());
        self.costs.seconds(checks.iter(), self.speed) + unknown * of_unknown + self.deleting(made)
    }

    fn deleting(&self, resources: f64) -> f64 {
        let calls = resources * CALLS_TO_DELETE;
        calls * self.speed.of(Op::Delete) + self.speed.of_cli(0.0, calls)
    }

    /// Checks that share a set-up stay together, and so do those of which nothing is known.
    fn cut(&self, step: &PlannedStep) -> Vec<Vec<String>> {
        let checks = &step.selection.checks;
        if self.order == Order::AsPlanned || !step.action.bundled || checks.is_empty() {
            return vec![checks.clone()];
        }
        let (sharing, alone): (Vec<_>, Vec<_>) = checks
            .iter()
            .cloned()
            .partition(|id| !self.costs.set_ups(id).is_empty());
        let mut batches: Vec<Vec<String>> = Vec::new();
        for check in alone {
            let fits = |batch: &&mut Vec<String>| {
                self.costs
                    .seconds(batch.iter().chain([&check]), Speed::CLOUD)
                    <= BATCH_SECONDS
            };
            match batches.last_mut().filter(fits) {
                Some(batch) => batch.push(check),
                None => batches.push(vec![check]),
            }
        }
        batches.extend((!sharing.is_empty()).then_some(sharing));
        batches
    }
}

fn checks_of(plan: &Plan) -> impl Iterator<Item = &String> + Clone {
    plan.steps.iter().flat_map(|step| &step.selection.checks)
}
