//! Files a record's findings as tasks: each once, under one epic.
//!
//! Every step is recorded as it happens and checked against the service first, so a filing that
//! failed or was cut off is completed by running it again.

mod agentuity_tasks;
mod description;
mod duplicates;
mod fixes;
mod groups;
mod index;
mod link;
mod repeating;
mod tracker;

use std::time::Duration;

use agentuity::CallError;
use agentuity::client::BACK_OFF;
use agentuity::command::Trouble;
use itertools::Itertools;

pub use self::agentuity_tasks::AgentuityTasks;
use self::description::Child;
pub use self::fixes::close_as_fixed;
use self::groups::{Group, by_cause};
pub(crate) use self::index::{Index, Standing};
pub use self::link::{task_link, task_url};
pub use self::tracker::{NewTask, Task, TaskChange, Tracker};
use crate::finding::{Filing, Finding};
use crate::record::{Entry, Event, Record, Recorder};

/// The name and id that tasks are created under.
const CREATOR: &str = "sandbox-fuzz-tester";

fn is_ours(task: &Task) -> bool {
    task.creator.iter().any(|who| who == CREATOR)
}

pub struct Filer<'a> {
    pub recorder: &'a Recorder,
    pub tracker: &'a dyn Tracker,
    pub max_tasks: usize,
    pub regression_grace: Duration,
    pub assignee: Option<&'a str>,
}

impl Filer<'_> {
    /// Files those of the unfiled findings that `chosen` picks. The record says how it went.
    pub async fn file(&self, chosen: impl Fn(&Finding) -> bool) {
        let record = self.recorder.record();
        let pending = record.findings.iter().filter(|entry| entry.unfiled());
        let pending = pending
            .filter(|entry| chosen(&entry.finding))
            .sorted_by_key(|entry| {
                (
                    entry.finding.known.is_some(),
                    entry.finding.finding_type,
                    entry.finding.priority,
                    entry
                        .finding
                        .minimal()
                        .map_or(usize::MAX, |it| it.script.concat().len()),
                )
            })
            .collect_vec();
        if !pending.is_empty() {
            // Read afresh: another run may have filed the same since this one looked.
            match Index::read(self.tracker).await {
                Ok(index) => {
                    self.file_all(record.epic.id.as_deref(), &pending, &index)
                        .await
                }
                Err(error) => pending
                    .iter()
                    .for_each(|entry| self.note(entry, Err(error.clone()))),
            }
        }
        self.list_children(record.epic.id.is_some()).await;
        if let Err(error) = self.cancel_duplicates().await {
            self.recorder
                .note(format!("Duplicate tasks could not be looked for: {error}"));
        }
    }

    async fn file_all(&self, own_epic: Option<&str>, pending: &[&Entry], index: &Index) {
        let mut unfiled = Vec::new();
        for &entry in pending {
            match self.standing(index, entry).await {
                Err(error) => self.note(entry, Err(error)),
                Ok(Standing::Tracked { id, .. }) => {
                    self.note(entry, Ok(self.adopt(own_epic, id).await))
                }
                Ok(Standing::Regressed { id }) => unfiled.push((entry, Some(id))),
                Ok(Standing::New) => unfiled.push((entry, None)),
            }
        }
        let (mut tasks_left, mut new) = (self.max_tasks, Vec::new());
        for group in by_cause(unfiled) {
            let leader = group.leader;
            let filing = match (&group.done_task, index.with_the_cause_of(&leader.finding)) {
                (None, Some(task)) => self.add_to(task, leader).await,
                _ if tasks_left == 0 => Ok(Filing::HeldBack),
                (Some(id), _) => {
                    tasks_left -= 1;
                    self.reopen(leader, id.clone()).await
                }
                (None, None) => {
                    tasks_left -= 1;
                    new.push(group);
                    continue;
                }
            };
            self.note_all(&group, filing).await;
        }
        if new.is_empty() {
            return;
        }
        let leaders = new.iter().map(|it| it.leader).collect_vec();
        let epic = self.epic(&leaders, index).await;
        for group in new {
            let filing = match &epic {
                Ok(epic) => self.create_child(group.leader, epic).await,
                Err(error) => Err(error.clone()),
            };
            self.note_all(&group, filing).await;
        }
    }

    /// `filing` is the leader's. The others join its task, or else share its fate.
    async fn note_all(&self, group: &Group<'_>, filing: Result<Filing, CallError>) {
        self.note(group.leader, filing.clone());
        for other in &group.others {
            match &filing {
                Ok(
                    Filing::Created { task } | Filing::Reopened { task } | Filing::Tracked { task },
                ) => self.note(other, self.add_to(task, other).await),
                _ => self.note(other, filing.clone()),
            }
        }
    }

    /// One cause makes one task, however many checks meet it.
    async fn add_to(&self, task: &str, entry: &Entry) -> Result<Filing, CallError> {
        let change = description::with_alias(&self.tracker.get(task).await?, entry);
        self.tracker.update(task, change).await?;
        Ok(Filing::Tracked {
            task: task.to_owned(),
        })
    }

    /// A task under this record's own epic was created by an earlier filing that lost the reply.
    async fn adopt(&self, own_epic: Option<&str>, task: String) -> Filing {
        if let Some(epic) = own_epic
            && let Ok(epic) = self.tracker.get(epic).await
            && epic.children.iter().any(|child| child.id == task)
        {
            return Filing::Created { task };
        }
        Filing::Tracked { task }
    }

    async fn reopen(&self, entry: &Entry, task: String) -> Result<Filing, CallError> {
        let mut old = self.tracker.get(&task).await?;
        let was_seen_fixed = old.raw_metadata.remove(description::SEEN_FIXED).is_some();
        let change = TaskChange {
            metadata: was_seen_fixed.then(|| old.raw_metadata.into()),
            status: Some("open"),
            description: description::with_regression(&old.description, entry),
            ..TaskChange::default()
        };
        self.tracker.update(&task, change).await?;
        Ok(Filing::Reopened { task })
    }

    /// The record's epic: the one it has, the one whose reply was lost, or a new one.
    async fn epic(&self, new: &[&Entry], index: &Index) -> Result<String, CallError> {
        let record = self.recorder.record();
        let found = match (&record.epic.id, &record.epic.attempt) {
            (Some(id), _) => Some(id.clone()),
            (None, Some(title)) => {
                index
                    .find_epic(self.tracker, title, &record.header.id)
                    .await?
            }
            (None, None) => None,
        };
        let id = match found {
            Some(id) => id,
            None => self.create_epic(&record, new).await?,
        };
        self.recorder.emit(Event::Epic {
            id: id.clone(),
            listed: false,
        });
        Ok(id)
    }

    async fn create_epic(&self, record: &Record, new: &[&Entry]) -> Result<String, CallError> {
        let filed = record.findings.iter().filter(|entry| entry.filed());
        let children = filed
            .chain(new.iter().copied())
            .map(Child::of_entry)
            .collect_vec();
        let title = description::epic_title(record, children.len());
        self.recorder.emit(Event::EpicAttempted {
            title: title.clone(),
        });
        let epic = NewTask {
            title: &title,
            kind: "epic",
            priority: "medium",
            description: description::epic(record, &children),
            metadata: description::epic_metadata(record),
            tag: description::TAG,
            parent: None,
            assignee: self.assignee,
            creator: CREATOR,
        };
        let find = async |index: &Index| {
            index
                .find_epic(self.tracker, &title, &record.header.id)
                .await
        };
        self.create_once(epic, find).await
    }

    /// A task may be there although its reply is not, so it is looked for before any further try.
    async fn create_once(
        &self,
        task: NewTask<'_>,
        find: impl AsyncFn(&Index) -> Result<Option<String>, CallError>,
    ) -> Result<String, CallError> {
        let mut waits = BACK_OFF.into_iter();
        loop {
            let error = match self.tracker.create(task.clone()).await {
                Ok(id) => return Ok(id),
                Err(error) => error,
            };
            let index = Index::read(self.tracker).await.map_err(|_| error.clone())?;
            match (find(&index).await?, waits.next()) {
                (Some(id), _) => return Ok(id),
                (None, Some(wait)) if error.trouble == Some(Trouble::CutOff) => {
                    tokio::time::sleep(wait).await
                }
                (None, _) => return Err(error),
            }
        }
    }

    async fn create_child(&self, entry: &Entry, epic: &str) -> Result<Filing, CallError> {
        let finding = &entry.finding;
        let task = NewTask {
            title: &finding.title(),
            kind: &finding.finding_type.to_string(),
            priority: &finding.priority.to_string(),
            description: description::child(entry),
            metadata: description::child_metadata(finding),
            tag: description::TAG,
            parent: Some(epic),
            assignee: self.assignee,
            creator: CREATOR,
        };
        let find = async |index: &Index| match self.standing(index, entry).await? {
            Standing::Tracked { id, .. } => Ok(Some(id)),
            Standing::New | Standing::Regressed { .. } => Ok(None),
        };
        Ok(Filing::Created {
            task: self.create_once(task, find).await?,
        })
    }

    async fn standing(&self, index: &Index, entry: &Entry) -> Result<Standing, CallError> {
        let (finding, seen) = (&entry.finding, entry.last_met);
        index
            .standing(self.tracker, finding, seen, self.regression_grace)
            .await
    }

    /// Brings the epic's title and list of children up to date. An epic from an earlier filing may
    /// have children from other records, which are kept.
    async fn list_children(&self, is_earlier: bool) {
        let record = self.recorder.record();
        let Some(id) = record.epic.id.clone().filter(|_| !record.epic.listed) else {
            return;
        };
        let mut children = record
            .findings
            .iter()
            .filter(|entry| entry.filed() || matches!(entry.filing, Some(Filing::Failed { .. })))
            .map(Child::of_entry)
            .collect_vec();
        let updated = async {
            if is_earlier {
                for task in self
                    .tracker
                    .get(&id)
                    .await?
                    .children
                    .into_iter()
                    .map(Child::of_task)
                {
                    if children.iter().all(|child| child.id != task.id) {
                        children.push(task);
                    }
                }
            }
            let change = TaskChange {
                title: Some(description::epic_title(&record, children.len())),
                description: Some(description::epic(&record, &children)),
                ..TaskChange::default()
            };
            self.tracker.update(&id, change).await
        };
        match updated.await {
            Ok(()) => self.recorder.emit(Event::Epic { id, listed: true }),
            Err(error) => self.recorder.emit(Event::Noted(format!(
                "The epic does not list its children yet: {error}"
            ))),
        }
    }

    fn note(&self, entry: &Entry, filing: Result<Filing, CallError>) {
        let filing = filing.unwrap_or_else(|error| Filing::Failed {
            error: error.message,
        });
        self.recorder.emit(Event::Filed {
            fingerprint: entry.finding.fingerprint.clone(),
            filing,
        });
    }
}
