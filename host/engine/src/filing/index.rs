//! Says where a fingerprint stands among the tracker's tasks.

use std::time::Duration;

use agentuity::CallError;
use itertools::Itertools;
use jiff::{SignedDuration, Timestamp};

use super::description::{ALIASES, CAUSES, DUPLICATE_OF, SEEN_FIXED, is_from_renamed_plugin};
use super::{Task, Tracker, is_ours};
use crate::finding::{Finding, Fingerprint, Known, TaskState};

/// So many of our tasks closed within this time were closed in bulk.
const BULK_TASKS: usize = 5;
const BULK_TIME: SignedDuration = SignedDuration::from_mins(1);

/// The tasks that matter here: those with a fingerprint, and epics.
#[derive(Debug, Default)]
pub struct Index {
    tasks: Vec<Indexed>,
    /// Ids and titles.
    epics: Vec<(String, String)>,
    /// The open tasks that we filed for findings.
    pub(super) open: Vec<(Fingerprint, Task)>,
}

#[derive(Debug)]
struct Indexed {
    id: String,
    title: String,
    fingerprint: Fingerprint,
    causes: Vec<Fingerprint>,
    state: TaskState,
    /// Used as the time at which it was closed, which listings do not give.
    updated: Option<Timestamp>,
    /// When a history saw its bug fixed.
    seen_fixed: Option<Timestamp>,
}

#[derive(Debug, PartialEq, Eq)]
pub enum Standing {
    New,
    Tracked {
        id: String,
        state: TaskState,
    },
    /// Its task is done, and the fix has had time to deploy.
    Regressed {
        id: String,
    },
}

impl Index {
    pub async fn read(tracker: &dyn Tracker) -> Result<Self, CallError> {
        let mut index = Index::default();
        for task in tracker.list().await? {
            let is_epic = task.kind == "epic";
            let mut fingerprint =
                stored_fingerprint(&task).or_else(|| Fingerprint::find(&task.title));
            // A listing may show no metadata, and then a task of ours that was retitled is opened.
            if fingerprint.is_none()
                && !is_epic
                && task.metadata.is_none()
                && !task.is_deleted
                && is_ours(&task)
            {
                fingerprint = stored_fingerprint(&tracker.get(&task.id).await?);
            }
            let state = match task.status.as_str() {
                _ if task.is_deleted => TaskState::Deleted,
                "done" | "closed" | "completed" => TaskState::Done,
                "cancelled" => TaskState::Cancelled,
                _ => TaskState::Open,
            };
            if let (Some(fingerprint), TaskState::Open, true) =
                (&fingerprint, state, is_ours(&task))
            {
                index.open.push((fingerprint.clone(), task.clone()));
            }
            // Such a task has given way to another, which speaks for its finding.
            if state == TaskState::Cancelled && task.metadata(DUPLICATE_OF).is_some() {
                continue;
            }
            for fingerprint in fingerprint.into_iter().chain(listed(&task, ALIASES)) {
                let (id, title, updated) = (task.id.clone(), task.title.clone(), task.updated);
                index.tasks.push(Indexed {
                    id,
                    title,
                    fingerprint,
                    causes: listed(&task, CAUSES),
                    state,
                    updated,
                    seen_fixed: task.metadata(SEEN_FIXED).and_then(|it| it.parse().ok()),
                });
            }
            index.epics.extend(is_epic.then_some((task.id, task.title)));
        }
        index.mark_closed_in_bulk();
        Ok(index)
    }

    fn mark_closed_in_bulk(&mut self) {
        let closed_at = |task: &Indexed| {
            task.updated
                .filter(|_| task.state == TaskState::Done && task.seen_fixed.is_none())
        };
        let times: Vec<_> = self
            .tasks
            .iter()
            .unique_by(|it| &it.id)
            .filter_map(closed_at)
            .collect();
        for task in &mut self.tasks {
            let Some(own) = closed_at(task) else { continue };
            if times
                .iter()
                .filter(|time| time.duration_since(own).abs() <= BULK_TIME)
                .count()
                >= BULK_TASKS
            {
                task.state = TaskState::ClosedInBulk;
            }
        }
    }

    pub fn has(&self, fingerprint: &Fingerprint) -> bool {
        self.tasks
            .iter()
            .any(|task| task.fingerprint == *fingerprint)
    }

    /// The open task of another finding that has a cause of this one, or explains it.
    pub(super) fn with_the_cause_of(&self, finding: &Finding) -> Option<&String> {
        let open = || self.tasks.iter().filter(|it| it.state == TaskState::Open);
        let causes = &finding.causes;
        (open().find(|it| causes.shares_one_with(&it.causes)))
            .or_else(|| open().find(|it| causes.is_explained_by(&it.causes)))
            .map(|it| &it.id)
    }

    /// The epic with this title that was filed for this record.
    pub(super) async fn find_epic(
        &self,
        tracker: &dyn Tracker,
        title: &str,
        record_id: &str,
    ) -> Result<Option<String>, CallError> {
        for (id, _) in self.epics.iter().filter(|(_, other)| other == title) {
            if tracker.get(id).await?.metadata("record_id") == Some(record_id) {
                return Ok(Some(id.clone()));
            }
        }
        Ok(None)
    }

    /// `seen` is when the finding was met, which for an old record is not now.
    pub async fn standing(
        &self,
        tracker: &dyn Tracker,
        finding: &Finding,
        seen: Timestamp,
        grace: Duration,
    ) -> Result<Standing, CallError> {
        let fingerprint = self.filed_as(tracker, finding).await?;
        Ok(match self.standing_of(fingerprint, seen, grace) {
            // No fix is on its way, since the last one was seen to arrive.
            Standing::Tracked {
                id,
                state: TaskState::Done | TaskState::ClosedInBulk,
            } if finding.is_regression => Standing::Regressed { id },
            standing => standing,
        })
    }

    /// A plugin's fingerprints hold its file's name. So if the finding has no task, this looks for
    /// one from the same bytes under another name, which no other plugin can pass for.
    async fn filed_as<'a>(
        &'a self,
        tracker: &dyn Tracker,
        finding: &'a Finding,
    ) -> Result<&'a Fingerprint, CallError> {
        let own = &finding.fingerprint;
        if !finding.action.bundled && !self.has(own) {
            for task in &self.tasks {
                if task.title == finding.title_with(&task.fingerprint)
                    && is_from_renamed_plugin(
                        &tracker.get(&task.id).await?.description,
                        &finding.action,
                    )
                {
                    return Ok(&task.fingerprint);
                }
            }
        }
        Ok(own)
    }

    fn task_of(&self, fingerprint: &Fingerprint) -> Option<&Indexed> {
        // Of duplicates, people cancel all but the one that they work on.
        let relevance = |task: &&Indexed| {
            (
                task.state == TaskState::Open,
                task.state == TaskState::Done,
                task.updated,
            )
        };
        let tasks = self
            .tasks
            .iter()
            .filter(|it| it.fingerprint == *fingerprint);
        tasks.max_by_key(relevance)
    }

    pub fn id_of(&self, fingerprint: &Fingerprint) -> Option<&str> {
        Some(&self.task_of(fingerprint)?.id)
    }

    pub fn was_done_before(&self, fingerprint: &Fingerprint, time: Timestamp) -> bool {
        self.task_of(fingerprint).is_some_and(|task| {
            matches!(task.state, TaskState::Done | TaskState::ClosedInBulk)
                && task.updated.is_some_and(|it| it < time)
        })
    }

    pub fn standing_of(
        &self,
        fingerprint: &Fingerprint,
        seen: Timestamp,
        grace: Duration,
    ) -> Standing {
        let Some(task) = self.task_of(fingerprint) else {
            return Standing::New;
        };
        let deployed = task
            .seen_fixed
            .or_else(|| task.updated?.checked_add(grace).ok())
            .is_some_and(|deployed| seen >= deployed);
        match task.state {
            TaskState::Done if deployed => Standing::Regressed {
                id: task.id.clone(),
            },
            state => Standing::Tracked {
                id: task.id.clone(),
                state,
            },
        }
    }
}

impl Standing {
    pub fn known(self) -> Option<Known> {
        match self {
            Standing::Tracked { id, state } => Some(Known::Task { id, state }),
            Standing::New | Standing::Regressed { .. } => None,
        }
    }
}

fn stored_fingerprint(task: &Task) -> Option<Fingerprint> {
    Fingerprint::find(task.metadata("fingerprint")?)
}

/// The hashes that a value of the task's metadata lists.
pub(super) fn listed(task: &Task, key: &str) -> Vec<Fingerprint> {
    let words = task.metadata(key).unwrap_or_default().split_whitespace();
    words.filter_map(Fingerprint::find).collect()
}
