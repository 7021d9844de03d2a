//! Reads the filing org's tasks, and says where a fingerprint stands among them.

use std::time::Duration;

use jiff::Timestamp;
use serde_json::Value;
use tokio::sync::OnceCell;

use super::CREATOR;
use crate::command::Op;
use crate::finding::{Fingerprint, Known, TaskState};
use crate::service::{CallError, Service};

pub struct Tracker {
    service: Service,
    index: OnceCell<Result<Index, CallError>>,
}

/// The tasks that matter here: those with a fingerprint, and epics.
#[derive(Debug, Default)]
pub struct Index {
    tasks: Vec<Task>,
    /// Ids and titles.
    epics: Vec<(String, String)>,
}

#[derive(Debug)]
struct Task {
    id: String,
    fingerprint: Fingerprint,
    state: TaskState,
    /// Listings give no closing time, and a task is last updated no earlier than it is closed.
    updated: Option<Timestamp>,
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

impl Tracker {
    pub fn new(service: Service) -> Self {
        Tracker {
            service,
            index: OnceCell::new(),
        }
    }

    pub fn service(&self) -> &Service {
        &self.service
    }

    /// The tasks as they were when this was first asked.
    pub async fn index(&self) -> &Result<Index, CallError> {
        self.index.get_or_init(|| self.read()).await
    }

    /// Pages through all tasks, closed ones too.
    pub async fn read(&self) -> Result<Index, CallError> {
        let list = self
            .service
            .prepare(Op::TaskList)
            .with("include", "metadata");
        let mut index = Index::default();
        for task in self.service.list_all(&list, "tasks", "id").await? {
            let text = |field: &str| task[field].as_str().unwrap_or_default();
            let id = text("id").to_owned();
            if text("type") == "epic" {
                index.epics.push((id.clone(), text("title").to_owned()));
            }
            let mut fingerprint =
                stored_fingerprint(&task).or_else(|| Fingerprint::find(text("title")));
            // CLI 1.x lists no metadata, so a task of ours that was retitled has to be opened.
            let ours = [&task["creator"]["id"], &task["creator"]["name"]]
                .iter()
                .any(|who| *who == CREATOR);
            if fingerprint.is_none()
                && ours
                && text("type") != "epic"
                && task.get("metadata").is_none()
            {
                fingerprint = stored_fingerprint(&self.get(&id).await?["task"]);
            }
            let state = match text("status") {
                "done" | "closed" | "completed" => TaskState::Done,
                "cancelled" => TaskState::Cancelled,
                _ => TaskState::Open,
            };
            index.tasks.extend(fingerprint.map(|fingerprint| Task {
                id,
                fingerprint,
                state,
                updated: text("updated_at").parse().ok(),
            }));
        }
        Ok(index)
    }

    pub(super) async fn get(&self, id: &str) -> Result<Value, CallError> {
        self.service
            .ask(&self.service.prepare(Op::TaskGet).with("task", id))
            .await
    }

    /// The epic with this title that was filed for this record.
    pub(super) async fn find_epic(
        &self,
        index: &Index,
        title: &str,
        record_id: &str,
    ) -> Result<Option<String>, CallError> {
        for (id, _) in index.epics.iter().filter(|(_, other)| other == title) {
            if self.get(id).await?["task"]["metadata"]["record_id"] == record_id {
                return Ok(Some(id.clone()));
            }
        }
        Ok(None)
    }
}

impl Index {
    /// `seen` is when the fault was met, which for an old record is not now.
    pub fn standing(
        &self,
        fingerprint: &Fingerprint,
        seen: Timestamp,
        grace: Duration,
    ) -> Standing {
        // Of duplicates, people cancel all but the one that they work on.
        let relevance = |task: &&Task| {
            (
                task.state == TaskState::Open,
                task.state == TaskState::Done,
                task.updated,
            )
        };
        let Some(task) = self
            .tasks
            .iter()
            .filter(|task| task.fingerprint == *fingerprint)
            .max_by_key(relevance)
        else {
            return Standing::New;
        };
        let deployed = task
            .updated
            .and_then(|done| done.checked_add(grace).ok())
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

fn stored_fingerprint(task: &Value) -> Option<Fingerprint> {
    Fingerprint::find(task["metadata"]["fingerprint"].as_str()?)
}
