//! Replays a run that found no bug: all its steps, with the draws that they made.

use anyhow::{Result, ensure};

use super::Attempt;
use crate::finding::{Case, CaseStep, Way};
use crate::plan::Seed;
use crate::record::{CheckRecord, Record, RunDetail, StepRecord, StepResult};
use crate::run::phases::Judged;
use crate::run::{Job, NOT_REACHED};

pub struct CleanRun {
    seed: Seed,
    pub case: Case,
    /// The checks that it passed, which its replay has to test too.
    passed: Vec<String>,
    passed_the_probe: bool,
}

impl CleanRun {
    /// A campaign's record has none, since it keeps no draws of what passed.
    pub fn all_in(record: &Record) -> Result<Vec<Self>> {
        if record.is_campaign() {
            return Ok(Vec::new());
        }
        // A check that could not go to its end has not left all its draws.
        let is_whole = |end: &&StepRecord| {
            let is_unreached = |it: &CheckRecord| it.reason.as_deref() == Some(NOT_REACHED);
            end.result != StepResult::Error && !end.checks.iter().any(is_unreached)
        };
        let steps = record.runs.with_steps().flat_map(|run| &run.steps);
        let ended = steps.filter_map(|it| it.end.as_ref()).filter(is_whole);
        ensure!(
            ended.count() == record.runs.planned_steps,
            "the recorded run stopped early, and found no bug; `fuzz-host run --seed {}` repeats it",
            record.header.seed
        );
        let runs = record.runs.details.iter();
        Ok((runs.filter(|run| !run.steps.is_empty()).map(Self::of)).collect())
    }

    fn of(run: &RunDetail) -> Self {
        let steps = (run.steps.iter().zip(&run.plan.steps)).filter_map(|(step, planned)| {
            Some(CaseStep {
                action: step.action.clone(),
                selection: planned.selection.clone(),
                input: None,
                runtime: None,
                pause_ms: Some(planned.pause_ms).filter(|ms| *ms > 0),
                tape: step.end.as_ref()?.tape.clone(),
            })
        });
        let ends = run.steps.iter().filter_map(|it| it.end.as_ref());
        let passed = (ends.flat_map(|it| &it.checks)).filter(|it| it.result == StepResult::Pass);
        CleanRun {
            seed: run.plan.seed,
            passed: passed.map(|it| it.id.clone()).collect(),
            passed_the_probe: (run.probe.as_ref()).is_some_and(|it| it.result == StepResult::Pass),
            case: Case {
                sandbox: run.plan.sandbox.clone(),
                steps: steps.collect(),
                way: Way::Client,
            },
        }
    }
}

impl Job {
    pub(super) async fn replay_whole(&self, number: u64, clean: &CleanRun) {
        let attempt = Attempt::as_recorded(&clean.case, clean.seed, &*self.steps.actions);
        let run = (self.conduct(number, attempt.assignment.clone(), Judged::Alone)).await;
        let is_left_out = |it: &&CheckRecord| {
            it.result == StepResult::Skip
                && (run.tested.stopped.contains(&it.id) || clean.passed.contains(&it.id))
        };
        let left_out = run.tested.checks.iter().find(is_left_out).map(|it| {
            let reason = it.reason.as_deref().unwrap_or_default();
            format!("{} could not be run: {reason}", it.id)
        });
        let unprobed = (clean.passed_the_probe && run.probe == Some(StepResult::Skip))
            .then(|| "the exec on the deleted sandbox was skipped".to_owned());
        if let Some(why) = attempt.lost_check().or(left_out).or(unprobed) {
            self.events
                .problem(format!("the run is not replayed whole, because {why}"));
        }
    }
}
