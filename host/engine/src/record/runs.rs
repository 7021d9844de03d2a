//! A record's runs and their steps. To bound memory, a campaign keeps the steps of only a few.

use std::collections::BTreeMap;

use super::{CommandRecord, Probe, Status, StepRecord, Tally};
use crate::plan::{ActionRef, Plan, SandboxSpec, Seed};

/// How many failed runs of a campaign keep their steps in memory and in its reports.
const MAX_DETAILED_RUNS: usize = 20;

#[derive(Clone, Debug, Default)]
pub struct Runs {
    /// Runs under way, by number.
    pub live: BTreeMap<u64, RunDetail>,
    /// Every run that has ended, in the order in which they did.
    pub ended: Vec<RunBrief>,
    /// Ended runs in full: all of them, or a campaign's first failures.
    pub details: Vec<RunDetail>,
    pub planned_steps: usize,
    pub probes: Tally,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct RunBrief {
    pub number: u64,
    pub seed: Seed,
    pub status: Status,
    pub was_down: bool,
}

#[derive(Clone, Debug)]
pub struct RunDetail {
    pub plan: Plan,
    /// The sandboxes that its steps ran in, in order.
    pub sandbox_ids: Vec<String>,
    pub steps: Vec<Step>,
    pub probe: Option<Probe>,
}

#[derive(Clone, Debug)]
pub struct Step {
    pub action: ActionRef,
    pub commands: Vec<CommandRecord>,
    /// Absent while it runs, and if the job was cut off during it.
    pub end: Option<StepRecord>,
}

impl Runs {
    /// The runs whose steps are kept, ended or not.
    pub fn with_steps(&self) -> impl Iterator<Item = &RunDetail> {
        self.details.iter().chain(self.live.values())
    }

    pub(super) fn start(&mut self, run: u64, plan: Plan) {
        self.planned_steps += plan.steps.len();
        let detail = RunDetail {
            plan,
            sandbox_ids: Vec::new(),
            steps: Vec::new(),
            probe: None,
        };
        self.live.insert(run, detail);
    }

    pub(super) fn add_sandbox(&mut self, run: u64, id: String) {
        if let Some(detail) = self.live.get_mut(&run) {
            detail.sandbox_ids.push(id);
        }
    }

    pub(super) fn start_step(&mut self, run: u64, action: ActionRef) {
        if let Some(detail) = self.live.get_mut(&run) {
            // A step that is started over replaces its unfinished attempt.
            detail.steps.pop_if(|step| step.end.is_none());
            detail.steps.push(Step {
                action,
                commands: Vec::new(),
                end: None,
            });
        }
    }

    /// The step that a run started last, and the kind of sandbox that it runs in.
    pub(super) fn current_step(&mut self, run: u64) -> Option<(&mut Step, &SandboxSpec)> {
        let detail = self.live.get_mut(&run)?;
        Some((detail.steps.last_mut()?, &detail.plan.sandbox))
    }

    pub(super) fn add_probe(&mut self, run: u64, probe: Probe) {
        self.probes.count(probe.result);
        if let Some(detail) = self.live.get_mut(&run) {
            detail.probe = Some(probe);
        }
    }

    pub(super) fn end(&mut self, number: u64, status: Status, was_down: bool, in_campaign: bool) {
        let Some(detail) = self.live.remove(&number) else {
            return;
        };
        self.ended.push(RunBrief {
            number,
            seed: detail.plan.seed,
            status,
            was_down,
        });
        if !in_campaign || (status == Status::Failure && self.details.len() < MAX_DETAILED_RUNS) {
            self.details.push(detail);
        }
    }
}
