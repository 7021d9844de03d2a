//! Reads and writes an org's tasks.

use std::collections::BTreeMap;

use itertools::Itertools;
use jiff::Timestamp;
use serde_json::{Map, Value};

use super::{CallError, Client, document, text_of};
use crate::command::Op;

/// A field that the service left out is empty.
#[derive(Clone, Debug, Default)]
pub struct Task {
    pub id: String,
    pub title: String,
    /// `epic`, `bug` or `enhancement`, among others.
    pub kind: String,
    pub priority: String,
    /// `open`, `done` or `cancelled`, among others.
    pub status: String,
    pub description: String,
    pub created: Option<Timestamp>,
    pub updated: Option<Timestamp>,
    pub is_deleted: bool,
    /// The creator's id and name.
    pub creator: [String; 2],
    /// The values that are strings. `None` where the reply does not show metadata.
    pub metadata: Option<BTreeMap<String, String>>,
    /// All of its metadata, which an update replaces as a whole.
    pub raw_metadata: Map<String, Value>,
    /// Only a task that was fetched by its id has these.
    pub children: Vec<Task>,
}

#[derive(Clone)]
pub struct NewTask<'a> {
    pub title: &'a str,
    pub kind: &'a str,
    pub priority: &'a str,
    pub description: String,
    pub metadata: Value,
    pub tag: &'a str,
    pub parent: Option<&'a str>,
    /// The id of a user or an agent.
    pub assignee: Option<&'a str>,
    /// The name of the agent that creates it.
    pub creator: &'a str,
}

/// What is `None` stays as it is.
#[derive(Default)]
pub struct TaskChange {
    pub title: Option<String>,
    pub description: Option<String>,
    pub status: Option<&'static str>,
    pub metadata: Option<Value>,
}

impl Client {
    /// The tasks that this creator made, closed and deleted ones too. An old CLI gives everyone's.
    pub async fn tasks_of(&self, creator: &str) -> Result<Vec<Task>, CallError> {
        let call = (self
            .prepare(Op::TaskList)
            .with("include", "metadata,deleted"))
        .with("created-id", creator);
        let mut tasks = self.list_all(&call, "tasks", "id").await?;
        // The CLI's help says that this adds the deleted ones, and the API's reference that it gives only them.
        if !self
            .capabilities()
            .quirks
            .lacks_option(Op::TaskList, "deleted")
        {
            tasks.extend(
                self.list_all(&call.with("deleted", true), "tasks", "id")
                    .await?,
            );
        }
        Ok(tasks
            .iter()
            .map(Task::of)
            .unique_by(|task| task.id.clone())
            .collect())
    }

    pub async fn task(&self, id: &str) -> Result<Task, CallError> {
        let reply = self
            .ask(&self.prepare(Op::TaskGet).with("task", id))
            .await?;
        let children = reply["subtasks"].as_array().into_iter().flatten();
        Ok(Task {
            children: children.map(Task::of).collect(),
            ..Task::of(&reply["task"])
        })
    }

    /// Gives the new task's id.
    pub async fn create_task(&self, task: NewTask<'_>) -> Result<String, CallError> {
        let call = (self.prepare(Op::TaskCreate).with("title", task.title))
            .with("type", task.kind)
            .with("priority", task.priority)
            .with("description", task.description)
            .with("metadata", task.metadata)
            .with("tag", task.tag)
            .with_optional("parent-id", task.parent)
            .with_optional("assigned-id", task.assignee)
            .with("created-type", "agent")
            .with("created-name", task.creator)
            // The CLI ignores the name unless it comes with an id.
            .with("created-id", task.creator);
        let id = document(&call, self.send(&call).await)?["task"]["id"]
            .as_str()
            .map(String::from);
        id.ok_or_else(|| CallError::other("`task create` gave no task id"))
    }

    pub async fn update_task(&self, id: &str, change: TaskChange) -> Result<(), CallError> {
        let call = (self.prepare(Op::TaskUpdate).with("task", id))
            .with_optional("title", change.title)
            .with_optional("description", change.description)
            .with_optional("metadata", change.metadata)
            .with_optional("status", change.status);
        self.ask(&call).await.map(drop)
    }
}

impl Task {
    pub fn metadata(&self, key: &str) -> Option<&str> {
        self.metadata.as_ref()?.get(key).map(String::as_str)
    }

    fn of(task: &Value) -> Self {
        let strings = |object: &Value| {
            let fields = object.as_object().into_iter().flatten();
            fields
                .filter_map(|(key, value)| Some((key.clone(), value.as_str()?.to_owned())))
                .collect()
        };
        Task {
            id: text_of(task, "id"),
            title: text_of(task, "title"),
            kind: text_of(task, "type"),
            priority: text_of(task, "priority"),
            status: text_of(task, "status"),
            description: text_of(task, "description"),
            created: text_of(task, "created_at").parse().ok(),
            updated: text_of(task, "updated_at").parse().ok(),
            is_deleted: task["deleted"] == true,
            creator: ["id", "name"].map(|field| text_of(&task["creator"], field)),
            metadata: task.get("metadata").map(strings),
            raw_metadata: task["metadata"].as_object().cloned().unwrap_or_default(),
            children: Vec::new(),
        }
    }
}
