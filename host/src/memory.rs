//! A job's dealings with the history: what it recalls at its start, and what it leaves at its end.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result};
use engine::filing::{Tracker, close_as_fixed};
use engine::history::{Bug, Change, Digest, History, Intake, Moment, Period, Scope, Webhook};
use engine::record::{Header, Record};
use engine::run::{Fixes, OpenBug};
use jiff::Timestamp;

use crate::args;
use crate::config::Config;

/// The tracker of a filing org.
type TrackerOf<'a> = &'a dyn Fn(&str) -> Arc<dyn Tracker>;

pub struct Memory<'a> {
    config: &'a Config,
    state_dir: PathBuf,
    scope: Scope,
}

#[derive(Default)]
pub struct Recalled {
    pub fixes: Fixes,
    pub unfixed: Vec<OpenBug>,
}

impl<'a> Memory<'a> {
    pub fn of(job: &Header, config: &'a Config) -> Result<Self> {
        Ok(Memory {
            config,
            state_dir: args::state_dir(config)?,
            scope: Scope::of(job),
        })
    }

    /// Sees to it that the job gets into the history even if it is killed.
    pub fn await_job(&self, id: &str, record: &Path) -> Result<()> {
        History::await_job(&self.state_dir, id, record, self.webhook().is_some())
            .with_context(|| format!("cannot keep a history in {}", self.state_dir.display()))
    }

    pub async fn recall(&self) -> Result<Recalled> {
        History::with(&self.state_dir, |history| {
            let mut recalled = Recalled::default();
            for bug in history.bugs(&self.scope)? {
                let came_back = bug.regressed_at.map(|at| (bug.fingerprint.clone(), at));
                recalled.fixes.undone.extend(came_back);
                if bug.fixed_at.is_some() {
                    recalled.fixes.fixed.insert(bug.fingerprint);
                } else {
                    let cases = history.cases(&self.scope, &bug.fingerprint)?;
                    recalled.unfixed.push(OpenBug { bug, cases });
                }
            }
            Ok(recalled)
        })
        .await
    }

    /// Adds a job, and gives what it changed.
    pub async fn remember(&self, record: &Record) -> Result<Vec<Change>> {
        History::with(&self.state_dir, |history| {
            history.take_in_own(Intake {
                digest: Digest::of(record),
                tells: self.webhook().is_some(),
            })?;
            history.changes_of_job(&record.header.id)
        })
        .await
    }

    /// Closes tasks, tells the webhook and writes the metrics. It gives what failed, which the next job tries again.
    pub async fn pass_on(&self, tracker_of: Option<TrackerOf<'_>>) -> Vec<String> {
        let mut failures = Vec::new();
        // The built-in emulator's tasks end with its job.
        if let Some(tracker_of) =
            tracker_of.filter(|_| self.config.close_fixed && !self.scope.is_built_in())
        {
            failures.extend(
                self.close_tasks(tracker_of)
                    .await
                    .context("A fixed bug's task is not closed yet")
                    .err(),
            );
        }
        if let Some(webhook) = self.webhook() {
            failures.extend(
                webhook
                    .tell(&self.state_dir, &self.scope)
                    .await
                    .context("The webhook has not been told yet")
                    .err(),
            );
        }
        if let Some(path) = &self.config.metrics_file {
            failures.extend(
                self.write_metrics(path)
                    .await
                    .context("The metrics were not written")
                    .err(),
            );
        }
        failures.iter().map(|it| format!("{it:#}")).collect()
    }

    fn webhook(&self) -> Option<&Webhook> {
        self.config
            .webhook
            .as_ref()
            .filter(|it| it.hears_of(&self.scope))
    }

    async fn close_tasks(&self, tracker_of: TrackerOf<'_>) -> Result<()> {
        let _turn = crate::commands::filing_turn(self.config).await;
        let read = |history: &mut History| {
            Ok((
                history.fixes_for_the_tracker(&self.scope)?,
                history.bugs(&self.scope)?,
            ))
        };
        let (fixes, bugs) = History::with(&self.state_dir, read).await?;
        let mut outcome = Ok(());
        for fix in fixes {
            let is_it = |bug: &&Bug| {
                bug.fingerprint.as_str() == fix.subject && bug.fixed_at == Some(fix.at)
            };
            if let Some(bug) = bugs.iter().find(is_it)
                && let Err(error) =
                    close_as_fixed(&*tracker_of(&bug.about.file_org), bug, &bugs).await
            {
                outcome = Err(error.into());
                continue;
            }
            History::with(&self.state_dir, |history| history.mark_in_tracker(&fix)).await?;
        }
        outcome
    }

    /// It has all services and orgs, so that jobs which share a file do not take turns in it.
    async fn write_metrics(&self, path: &Path) -> Result<()> {
        let now = Timestamp::now();
        History::with(&self.state_dir, |history| {
            let status = |scope| {
                history.status(
                    scope,
                    Period {
                        since: Moment {
                            at: now,
                            label: None,
                        },
                        until: None,
                    },
                    now,
                )
            };
            let all = history
                .scopes()?
                .into_iter()
                .map(status)
                .collect::<Result<Vec<_>>>()?;
            Ok(engine::files::replace(
                path,
                reports::status::prometheus(&all).as_bytes(),
            ))
        })
        .await?
        .with_context(|| format!("cannot write {}", path.display()))
    }
}
