//! Runs recorded draws again, to see whether a bug is still there.

use std::sync::Arc;

use anyhow::{Result, ensure};

use super::Job;
use super::phases::perform;
use crate::finding::{Case, CaseStep, Token};
use crate::plan::{Focus, Plan, PlannedStep, Seed};
use crate::record::Record;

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
    let sightings = || {
        job.recorder.read(|record| {
            record
                .findings
                .iter()
                .filter(|it| it.finding.is_bug())
                .map(|it| it.count)
                .sum::<u64>()
        })
    };
    let mut number = 0;
    for Bug { seed, cases } in replay.bugs {
        let before = sightings();
        for Case { sandbox, steps } in cases {
            if job.should_stop() || sightings() > before {
                break;
            }
            let (steps, tapes) = steps
                .into_iter()
                .map(|step| {
                    (
                        PlannedStep {
                            action: step.action,
                            pause_ms: 0,
                        },
                        step.tape,
                    )
                })
                .unzip();
            perform(
                job.clone(),
                number,
                Plan {
                    seed,
                    sandbox,
                    focus: Focus::Even,
                    steps,
                },
                Some(tapes),
            )
            .await;
            number += 1;
        }
    }
}
