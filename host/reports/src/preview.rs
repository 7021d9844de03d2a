//! What `--dry-run` prints: the plans, and what they will cost.

use std::collections::BTreeSet;
use std::time::Duration;

use engine::plan::{Estimate, Plan, Seed};
use engine::run::Campaign;
use serde_json::{Value, json};
use text::markdown::inline;
use text::{count, seconds};

use crate::markdown::syntax::{fields, names, table};

const FORMAT_VERSION: u32 = 1;

pub struct Preview {
    pub seed: Seed,
    pub campaign: Option<Campaign>,
    /// Of a long campaign, only the first.
    pub plans: Vec<(Plan, Estimate)>,
    /// Of this machine.
    pub cores: usize,
    pub deadline: Option<Duration>,
    /// Whether each run draws its runtime from the service's list, which a dry run does not ask for.
    pub draws_runtime_later: bool,
}

impl Preview {
    pub fn markdown(&self) -> String {
        let (
            runs,
            Estimate {
                calls,
                sandboxes,
                seconds,
                ..
            },
        ) = self.estimate();
        let estimate = format!(
            "about {}, {} and {:.1} minutes, if nothing is found",
            count(calls.round() as u64, "call"),
            count(sandboxes.round() as u64, "sandbox"),
            seconds / 60.0
        );
        match (self.campaign, &self.plans[..]) {
            (None, [(plan, _)]) => self.run_markdown(plan, estimate),
            _ => self.campaign_markdown(runs, estimate),
        }
    }

    pub fn json(&self) -> String {
        let mut document = match (self.campaign, &self.plans[..]) {
            (None, [(plan, _)]) => self.run_json(plan),
            _ => {
                let runs = self.plans.iter().map(|(plan, _)| self.run_json(plan));
                json!({ "format_version": FORMAT_VERSION, "seed": self.seed, "runs": runs.collect::<Value>() })
            }
        };
        let (runs, it) = self.estimate();
        document["estimate"] = json!({
            "runs": runs,
            "calls": it.calls.round() as u64,
            "sandboxes": it.sandboxes.round() as u64,
            "minutes": (it.seconds / 0.6).round() / 100.0,
        });
        format!("{document:#}\n")
    }

    /// How many runs there will be, and what they take together.
    fn estimate(&self) -> (u64, Estimate) {
        let known = self.plans.len().max(1) as f64;
        let mean = |part: fn(&Estimate) -> f64| {
            self.plans.iter().map(|(_, it)| part(it)).sum::<f64>() / known
        };
        let planned = self
            .campaign
            .map_or(Some(1), Campaign::size)
            .map_or(f64::INFINITY, |runs| runs as f64);
        let at_once = planned
            .min(self.campaign.map_or(1, |it| it.jobs) as f64)
            .max(1.0);
        let limits = self
            .deadline
            .into_iter()
            .chain(self.campaign.and_then(|it| it.duration));
        let of_a_run = Estimate {
            calls: mean(|it| it.calls),
            sandboxes: mean(|it| it.sandboxes),
            seconds: mean(|it| it.seconds),
            core_seconds: mean(|it| it.core_seconds),
            lanes: mean(|it| it.lanes),
        };
        let seconds = of_a_run.seconds_on(self.cores as f64 / at_once);
        let runs_in = |time: Duration| time.as_secs_f64() * at_once / seconds.max(0.01);
        let runs = limits.map(runs_in).fold(planned, f64::min);
        let estimate = Estimate {
            calls: runs * of_a_run.calls,
            sandboxes: runs * of_a_run.sandboxes,
            seconds: runs * seconds / at_once,
            ..of_a_run
        };
        (runs.ceil() as u64, estimate)
    }

    fn run_markdown(&self, plan: &Plan, estimate: String) -> String {
        let sandbox = &plan.sandbox;
        let rows = plan.steps.iter().zip(1..).map(|(step, number): (_, u32)| {
            [
                number.to_string(),
                inline(&step.action.id),
                inline(&step.action.category),
                inline(&step.action.description),
                seconds(step.pause_ms),
                inline(&step.selection.checks.join(", ")),
            ]
        });
        let runtime = match self.draws_runtime_later {
            true => "one that the seed picks from the service's list".to_owned(),
            false => inline(&sandbox.runtime),
        };
        let facts = fields([
            ("Region", inline(&sandbox.region)),
            ("Runtime", runtime),
            (
                "Resources",
                format!(
                    "{} memory, {} CPU, {} disk",
                    sandbox.memory, sandbox.cpu, sandbox.disk
                ),
            ),
            ("Focus", plan.focus.to_string()),
            ("Estimate", estimate),
        ]);
        let columns = [
            "#",
            "Action ID",
            "Category",
            "Description",
            "Pause Before",
            "Checks",
        ];
        format!(
            "## Plan for seed {}\n\n{facts}\n\n{}\n",
            plan.seed,
            table(columns, rows)
        )
    }

    fn campaign_markdown(&self, runs: u64, estimate: String) -> String {
        let plans = || self.plans.iter().take(runs as usize).map(|(plan, _)| plan);
        let steps = || plans().flat_map(|plan| &plan.steps);
        let actions: BTreeSet<_> = steps().map(|step| &step.action.id).collect();
        let checks: BTreeSet<_> = steps().flat_map(|step| &step.selection.checks).collect();
        let facts = fields([
            ("Runs", runs.to_string()),
            (
                "Regions",
                names(
                    plans()
                        .map(|plan| &plan.sandbox.region)
                        .collect::<BTreeSet<_>>(),
                ),
            ),
            (
                "Reached",
                format!(
                    "{} and {}",
                    count(actions.len(), "action"),
                    count(checks.len(), "check")
                ),
            ),
            ("Estimate", estimate),
        ]);
        format!(
            "## Campaign for seed {}\n\n{facts}\n\n`--format json` gives the plan of each run.\n",
            self.seed
        )
    }

    fn run_json(&self, plan: &Plan) -> Value {
        let actions = plan.steps.iter().map(|step| {
            let checks = step.selection.checks.iter().map(|id| json!({ "id": id }));
            json!({
                "id": step.action.id,
                "category": step.action.category,
                "description": step.action.description,
                "pause_ms": step.pause_ms,
                "checks": checks.collect::<Value>(),
            })
        });
        json!({
            "format_version": FORMAT_VERSION,
            "seed": plan.seed,
            "region": plan.sandbox.region,
            "runtime": plan.sandbox.runtime,
            "runtime_is_drawn_later": self.draws_runtime_later,
            "memory": plan.sandbox.memory,
            "cpu": plan.sandbox.cpu,
            "disk": plan.sandbox.disk,
            "focus": plan.focus,
            "actions": actions.collect::<Value>(),
        })
    }
}
