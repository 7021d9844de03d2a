//! Runs recorded draws again, to see whether a bug is still there.

use std::sync::Arc;

use anyhow::{Result, ensure};

use super::Job;
use super::phases::perform;
use crate::draw::Tape;
use crate::finding::{Case, CaseStep, Token};
use crate::plan::{Focus, Plan, PlannedStep, Seed};
use crate::record::{Record, RunDetail, StepResult};

/// How often an intermittent bug must stay away before it counts as gone.
const INTERMITTENT_TRIES: usize = 8;

/// What to run again.
pub struct Replay {
    pub seed: Seed,
    cli_version: Option<String>,
    bugs: Vec<Bug>,
}

/// The cases that showed one bug, to be tried in turn until one still does.
struct Bug {
    /// Absent for the steps of a run that found nothing.
    label: Option<String>,
    seed: Seed,
    cases: Vec<Case>,
}

impl Replay {
    /// Each of the record's bugs, or all its steps if it has none.
    pub fn of_record(record: &Record) -> Result<Self> {
        let findings = record
            .findings
            .iter()
            .map(|entry| &entry.finding)
            .filter(|finding| finding.is_bug());
        // A run that failed for a new bug is replayed for that one, not for known ones beside it.
        let any_new = findings.clone().any(|finding| record.counts(finding));
        let mut bugs: Vec<Bug> = (findings.filter(|finding| record.counts(finding) || !any_new))
            .map(|finding| {
                let mut bug = Bug::of(Token::new(finding, None));
                if !bug.cases.contains(&finding.case) {
                    bug.cases.push(finding.case.clone());
                }
                bug
            })
            .collect();
        if bugs.is_empty() && !record.is_campaign() {
            bugs.extend(record.details.iter().map(|run| {
                let ended = run.steps.iter().filter_map(|step| {
                    Some(CaseStep {
                        action: step.action.clone(),
                        tape: step.end.as_ref()?.tape.clone(),
                    })
                });
                Bug {
                    label: None,
                    seed: run.plan.seed,
                    cases: vec![Case {
                        sandbox: run.plan.sandbox.clone(),
                        steps: ended.collect(),
                    }],
                }
            }));
        }
        ensure!(
            !bugs.is_empty(),
            "the record has no bug and no steps to replay; `fuzz-host run --seed` repeats any run"
        );
        Ok(Replay {
            seed: record.header.seed,
            cli_version: record.header.cli_version.clone(),
            bugs,
        })
    }

    pub fn of_token(token: Token) -> Self {
        Replay {
            seed: token.seed,
            cli_version: token.cli_version.clone(),
            bugs: vec![Bug::of(token)],
        }
    }

    pub fn used_cli(&self) -> bool {
        self.cli_version.is_some()
    }

    pub fn labels(&self) -> Vec<String> {
        self.bugs
            .iter()
            .filter_map(|bug| bug.label.clone())
            .collect()
    }

    pub fn regions(&self) -> Vec<String> {
        self.cases()
            .map(|case| case.sandbox.region.clone())
            .collect()
    }

    fn cases(&self) -> impl Iterator<Item = &Case> {
        self.bugs.iter().flat_map(|bug| &bug.cases)
    }

    /// What differs from when the draws were recorded, and so may change what they mean.
    fn changes(&self, job: &Job) -> Vec<String> {
        let mut changes = Vec::new();
        if job.header.cli_version != self.cli_version {
            let name = |version: &Option<String>| {
                version
                    .as_ref()
                    .map_or("the api driver".to_owned(), |version| {
                        format!("CLI {version}")
                    })
            };
            changes.push(format!(
                "The CLI has changed: this was recorded with {} and is replayed with {}.",
                name(&self.cli_version),
                name(&job.header.cli_version)
            ));
        }
        for CaseStep { action, .. } in self.cases().flat_map(|case| &case.steps) {
            let change = format!(
                "The plugin {} has changed since this was recorded, so the same draws may do something else.",
                action.plugin
            );
            if job
                .catalog
                .find(&action.id)
                .is_some_and(|now| now.origin.sha256 != action.sha256)
                && !changes.contains(&change)
            {
                changes.push(change);
            }
        }
        changes
    }
}

impl Bug {
    fn of(token: Token) -> Self {
        Bug {
            label: Some(token.label),
            seed: token.seed,
            cases: vec![
                token.case;
                if token.intermittent {
                    INTERMITTENT_TRIES
                } else {
                    1
                }
            ],
        }
    }
}

pub async fn replay(job: &Arc<Job>, replay: Replay) {
    for change in replay.changes(job) {
        tracing::warn!("{change}");
        job.note(change);
    }
    let mut numbers = 0..;
    for Bug { label, seed, cases } in replay.bugs {
        let is_there = || {
            job.recorder.read(|record| {
                record
                    .findings
                    .iter()
                    .any(|entry| Some(&entry.finding.label) == label.as_ref())
            })
        };
        for (case, number) in cases.into_iter().zip(&mut numbers) {
            if job.should_stop() || is_there() {
                break;
            }
            let (plan, tapes) = plan_of(seed, case);
            perform(job.clone(), number, plan, Some(tapes)).await;
            let doubt = job
                .recorder
                .read(|record| record.details.last().and_then(why_unjudged));
            if let Some((label, doubt)) = label.as_ref().zip(doubt).filter(|_| !is_there()) {
                job.problem(format!(
                    "cannot tell whether “{label}” is gone, because {doubt}"
                ));
                break;
            }
        }
    }
}

fn plan_of(seed: Seed, Case { sandbox, steps }: Case) -> (Plan, Vec<Tape>) {
    let (steps, tapes) = steps
        .into_iter()
        .map(|CaseStep { action, tape }| {
            (
                PlannedStep {
                    action,
                    pause_ms: 0,
                },
                tape,
            )
        })
        .unzip();
    (
        Plan {
            seed,
            sandbox,
            focus: Focus::Even,
            steps,
        },
        tapes,
    )
}

/// A bug is gone only if all that led to it ran, and passed.
fn why_unjudged(run: &RunDetail) -> Option<String> {
    let mut ends = run
        .steps
        .iter()
        .filter_map(|step| Some((&step.action.id, step.end.as_ref()?)));
    let last = run.plan.steps.last().map(|step| &step.action.id);
    let Some((id, end)) = ends.find(|(id, end)| match end.result {
        StepResult::Pass => false,
        StepResult::Skip => Some(*id) == last,
        StepResult::Fail | StepResult::Error => true,
    }) else {
        let probed = run
            .probe
            .as_ref()
            .is_some_and(|probe| probe.result == StepResult::Pass);
        let complete = run.steps.len() == run.plan.steps.len() && (probed || last.is_some());
        return (!complete).then(|| "its case did not run to the end".to_owned());
    };
    let how = match end.result {
        StepResult::Skip => "was skipped",
        StepResult::Fail => "now fails in another way",
        _ => "could not be judged",
    };
    Some(format!(
        "{id} {how}: {}",
        end.reason.as_deref().unwrap_or_default()
    ))
}
