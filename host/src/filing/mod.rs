//! Files a record's findings as tasks: each once, under one epic.
//!
//! Every step is recorded as it happens and checked against the service first, so a filing that
//! failed or was cut off is completed by running it again.

mod description;
mod tracker;

use std::time::Duration;

use itertools::Itertools;
use serde_json::Value;

pub use tracker::{Index, Standing, Tracker};

use self::description::Child;
use crate::command::{Call, Op};
use crate::finding::{Filing, Finding};
use crate::record::{Entry, Event, Record, Recorder};
use crate::service::CallError;

/// The name and id that tasks are created under.
const CREATOR: &str = "sandbox-fuzz-tester";

pub struct Filer<'a> {
    pub recorder: &'a Recorder,
    pub tracker: &'a Tracker,
    pub max_tasks: usize,
    pub regression_grace: Duration,
}

impl Filer<'_> {
    /// Files those of the unfiled findings that `chosen` picks. The record says how it went.
    pub async fn file(&self, chosen: impl Fn(&Finding) -> bool) {
        let record = self.record();
        let pending = record
            .findings
            .iter()
            .filter(|entry| entry.unfiled() && entry.finding.needs_grant.is_none());
        let pending = pending
            .filter(|entry| chosen(&entry.finding))
            .sorted_by_key(|entry| {
                (
                    entry.finding.known.is_some(),
                    entry.finding.finding_type,
                    entry.finding.priority,
                )
            })
            .collect_vec();
        if !pending.is_empty() {
            // Read afresh: another run may have filed the same since this one looked.
            match self.tracker.read().await {
                Ok(index) => self.file_all(&record, &pending, &index).await,
                Err(error) => pending
                    .iter()
                    .for_each(|entry| self.note(entry, Err(error.clone()))),
            }
        }
        self.list_children(record.epic.is_some()).await;
    }

    async fn file_all(&self, record: &Record, pending: &[&Entry], index: &Index) {
        let (mut room, mut new) = (self.max_tasks, Vec::new());
        for &entry in pending {
            let filing = match index.standing(
                &entry.finding.fingerprint,
                entry.last_met,
                self.regression_grace,
            ) {
                Standing::Tracked { id, .. } => Ok(self.adopt(record, id).await),
                _ if room == 0 => Ok(Filing::HeldBack),
                Standing::Regressed { id } => {
                    room -= 1;
                    self.reopen(entry, id).await
                }
                Standing::New => {
                    room -= 1;
                    new.push(entry);
                    continue;
                }
            };
            self.note(entry, filing);
        }
        if new.is_empty() {
            return;
        }
        let epic = self.epic(&new, index).await;
        for entry in new {
            let filing = match &epic {
                Ok(epic) => self.create_child(entry, epic).await,
                Err(error) => Err(error.clone()),
            };
            self.note(entry, filing);
        }
    }

    /// A task under this record's own epic is one whose creation was never confirmed.
    async fn adopt(&self, record: &Record, task: String) -> Filing {
        if let Some(epic) = &record.epic
            && let Ok(epic) = self.tracker.get(epic).await
            && epic["subtasks"]
                .as_array()
                .is_some_and(|children| children.iter().any(|child| child["id"] == task))
        {
            return Filing::Created { task };
        }
        Filing::Tracked { task }
    }

    async fn reopen(&self, entry: &Entry, task: String) -> Result<Filing, CallError> {
        let old = self.tracker.get(&task).await?;
        let mut update = self
            .prepare(Op::TaskUpdate)
            .with("task", &task)
            .with("status", "open");
        let old = old["task"]["description"].as_str().unwrap_or_default();
        // With no room to add to it, the description is left exactly as it is.
        update
            .values
            .extend(description::with_regression(old, entry).map(|text| ("description", text)));
        self.tracker.service().ask(&update).await?;
        Ok(Filing::Reopened { task })
    }

    /// The record's epic: the one it has, the one whose reply was lost, or a new one.
    async fn epic(&self, new: &[&Entry], index: &Index) -> Result<String, CallError> {
        let record = self.record();
        let lost = async |index: &Index, title: &str| {
            self.tracker
                .find_epic(index, title, &record.header.id)
                .await
        };
        let found = match (&record.epic, &record.epic_attempt) {
            (Some(id), _) => Some(id.clone()),
            (None, Some(title)) => lost(index, title).await?,
            (None, None) => None,
        };
        let id = match found {
            Some(id) => id,
            None => {
                let children = record
                    .findings
                    .iter()
                    .filter(|entry| entry.filed())
                    .chain(new.iter().copied())
                    .map(Child::of_entry)
                    .collect_vec();
                let title = description::epic_title(&record, children.len());
                self.recorder.emit(Event::EpicAttempted {
                    title: title.clone(),
                });
                let call = self.create(
                    &title,
                    "epic",
                    "medium",
                    description::epic(&record, &children),
                    description::epic_metadata(&record),
                );
                match self.created_id(&call).await {
                    Ok(id) => id,
                    Err(error) => lost(
                        &self.tracker.read().await.map_err(|_| error.clone())?,
                        &title,
                    )
                    .await?
                    .ok_or(error)?,
                }
            }
        };
        self.recorder.emit(Event::Epic {
            id: id.clone(),
            listed: false,
        });
        Ok(id)
    }

    async fn create_child(&self, entry: &Entry, epic: &str) -> Result<Filing, CallError> {
        let finding = &entry.finding;
        let (kind, priority) = (
            finding.finding_type.to_string(),
            finding.priority.to_string(),
        );
        let call = self.create(
            &finding.title(),
            &kind,
            &priority,
            description::child(entry),
            description::child_metadata(finding),
        );
        match self.created_id(&call.with("parent-id", epic)).await {
            Ok(task) => Ok(Filing::Created { task }),
            // The task may be there although its reply is not.
            Err(error) => match self.tracker.read().await.map(|index| {
                index.standing(&finding.fingerprint, entry.last_met, self.regression_grace)
            }) {
                Ok(Standing::Tracked { id, .. }) => Ok(Filing::Created { task: id }),
                _ => Err(error),
            },
        }
    }

    /// Brings the epic's title and list of children up to date. One from an earlier filing may be
    /// shared with records that are not in this one.
    async fn list_children(&self, is_earlier: bool) {
        let record = self.record();
        let Some(id) = record.epic.clone().filter(|_| !record.epic_listed) else {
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
                let epic = self.tracker.get(&id).await?;
                for task in epic["subtasks"]
                    .as_array()
                    .into_iter()
                    .flatten()
                    .map(Child::of_task)
                {
                    if children.iter().all(|child| child.id != task.id) {
                        children.push(task);
                    }
                }
            }
            let update = (self.prepare(Op::TaskUpdate).with("task", &id))
                .with("title", description::epic_title(&record, children.len()))
                .with("description", description::epic(&record, &children));
            self.tracker.service().ask(&update).await
        };
        match updated.await {
            Ok(_) => self.recorder.emit(Event::Epic { id, listed: true }),
            Err(error) => self.recorder.emit(Event::Noted(format!(
                "The epic does not list its children yet: {error}"
            ))),
        }
    }

    fn create(
        &self,
        title: &str,
        kind: &str,
        priority: &str,
        description: String,
        metadata: Value,
    ) -> Call {
        (self.prepare(Op::TaskCreate).with("title", title))
            .with("type", kind)
            .with("priority", priority)
            .with("description", description)
            .with("metadata", metadata)
            .with("tag", description::TAG)
            .with("created-type", "agent")
            .with("created-name", CREATOR)
            // The CLI ignores the name unless it comes with an id.
            .with("created-id", CREATOR)
    }

    async fn created_id(&self, call: &Call) -> Result<String, CallError> {
        let json = self.tracker.service().ask(call).await?;
        let id = json["task"]["id"].as_str().map(str::to_owned);
        id.ok_or_else(|| CallError {
            message: "`task create` gave no task id".into(),
            trouble: None,
        })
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

    fn prepare(&self, op: Op) -> Call {
        self.tracker.service().prepare(op)
    }

    fn record(&self) -> Record {
        self.recorder.read(Record::clone)
    }
}
