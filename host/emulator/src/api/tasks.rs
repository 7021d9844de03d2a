//! The task API: where findings are filed.

use jiff::Timestamp;
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use super::paging::{self, Page, SortKey};
use crate::call::{Call, Reply};
use crate::error::{ApiError, Result};
use crate::limits::{TASK_DESCRIPTION_CHARS, TASK_TITLE_CHARS, TASKS};
use crate::support::{new_id, stamp};
use crate::tasks::{Tag, Task};

const TYPES: [&str; 5] = ["epic", "feature", "enhancement", "bug", "task"];
const PRIORITIES: [&str; 4] = ["none", "low", "medium", "high"];
const STATUSES: [&str; 4] = ["open", "in_progress", "done", "cancelled"];
/// Fields that the service sets and a request cannot.
const OWN_FIELDS: [&str; 5] = ["id", "org_id", "created_at", "updated_at", "tags"];
const FILTERS: [&str; 7] = [
    "status",
    "type",
    "priority",
    "assigned_id",
    "created_id",
    "parent_id",
    "project_id",
];
/// Fields that a listing has only if `include` names them.
const DETAILS: [&str; 4] = ["description", "metadata", "tags", "deleted"];

pub async fn create(call: &Call) -> Result<Reply> {
    let blank = Task {
        id: new_id("task", 24),
        org_id: call.required_org()?.to_owned(),
        status: STATUSES[0].to_owned(),
        priority: PRIORITIES[0].to_owned(),
        created_at: stamp(Timestamp::now()),
        ..Task::default()
    };
    let add = |tasks: &mut Vec<Task>| {
        if tasks.len() >= TASKS {
            return Err(ApiError::quota(TASKS, "tasks"));
        }
        let task = edited(&blank, call, tasks)?;
        tasks.push(task.clone());
        Ok(Reply::data(json!(task)))
    };
    call.service.tasks.change(add).await
}

pub async fn update(call: &Call) -> Result<Reply> {
    let replace = |tasks: &mut Vec<Task>| {
        let index = position(call, tasks, &call.item)?;
        tasks[index] = edited(&tasks[index], call, tasks)?;
        Ok(Reply::data(json!(tasks[index])))
    };
    call.service.tasks.change(replace).await
}

/// The task stays, marked as deleted.
pub async fn delete(call: &Call) -> Result<Reply> {
    let mark = |tasks: &mut Vec<Task>| {
        let index = position(call, tasks, &call.item)?;
        tasks[index].deleted = true;
        Ok(Reply::data(json!(tasks[index])))
    };
    call.service.tasks.change(mark).await
}

pub fn get(call: &Call) -> Result<Reply> {
    let tasks = call.service.tasks.all();
    let index = position(call, &tasks, &call.item)?;
    Ok(Reply::data(json!(tasks[index])))
}

pub fn list(call: &Call) -> Result<Reply> {
    let keys: [SortKey<Value>; 3] = [
        ("created_at", |a, b| {
            a["created_at"].as_str().cmp(&b["created_at"].as_str())
        }),
        ("updated_at", |a, b| {
            a["updated_at"].as_str().cmp(&b["updated_at"].as_str())
        }),
        ("priority", |a, b| rank(a).cmp(&rank(b))),
    ];
    let org = call.required_org()?;
    let has_tag = |task: &Task| {
        let has = |wanted| task.tags.iter().any(|t| t.id == wanted || t.name == wanted);
        call.text("tag_id").is_none_or(has)
    };
    let shows_deleted = call.text("deleted") == Some("true");
    let is_listed =
        |task: &&Task| task.org_id == org && has_tag(task) && (shows_deleted || !task.deleted);
    let matches = |task: &Value| {
        FILTERS
            .iter()
            .all(|field| call.text(field).is_none_or(|wanted| task[field] == wanted))
    };
    let all = call.service.tasks.all();
    let listed = all.iter().filter(is_listed).map(|task| json!(task));
    let mut tasks: Vec<_> = listed.filter(matches).collect();
    paging::sort(call, &mut tasks, &keys)?;
    let (total, page) = (tasks.len(), Page::of(call)?);
    let is_included = |field: &str| {
        call.text("include")
            .is_some_and(|names| names.split(',').any(|name| name == field))
    };
    let mut tasks: Vec<_> = page.cut(tasks).collect();
    for fields in tasks.iter_mut().filter_map(Value::as_object_mut) {
        fields.retain(|field, _| !DETAILS.contains(&field.as_str()) || is_included(field));
    }
    Ok(Reply::data(
        json!({"tasks": tasks, "total": total, "limit": page.limit, "offset": page.offset}),
    ))
}

fn rank(task: &Value) -> Option<usize> {
    PRIORITIES
        .iter()
        .position(|priority| task["priority"] == *priority)
}

fn position(call: &Call, tasks: &[Task], id: &str) -> Result<usize> {
    let org = call.required_org()?;
    tasks
        .iter()
        .position(|task| task.id == id && task.org_id == org)
        .ok_or_else(|| ApiError::not_found("task", id))
}

/// `task` with the request's fields, if the result is valid.
fn edited(task: &Task, call: &Call, tasks: &[Task]) -> Result<Task> {
    let mut fields = json!(task);
    for (name, value) in call.body::<serde_json::Map<String, Value>>()? {
        if name == "tag_ids" {
            let ids = value.as_array().into_iter().flatten();
            fields["tags"] = ids
                .filter_map(|id| Some(json!(tag(id.as_str()?))))
                .collect();
        } else if !OWN_FIELDS.contains(&name.as_str()) {
            fields[name] = value;
        }
    }
    let mut task: Task = serde_path_to_error::deserialize(fields)
        .map_err(|error| ApiError::invalid(format!("invalid task: {error}")))?;
    task.updated_at = stamp(Timestamp::now());
    if task.title.trim().is_empty() || task.title.chars().count() > TASK_TITLE_CHARS {
        return Err(ApiError::invalid(format!(
            "a task's title must have 1 to {TASK_TITLE_CHARS} characters"
        )));
    }
    let description = task.description.as_deref().unwrap_or_default();
    if description.chars().count() > TASK_DESCRIPTION_CHARS {
        return Err(ApiError::invalid(format!(
            "a task's description may have {TASK_DESCRIPTION_CHARS} characters"
        )));
    }
    for (field, value, allowed) in [
        ("type", &task.kind, &TYPES[..]),
        ("priority", &task.priority, &PRIORITIES),
        ("status", &task.status, &STATUSES),
    ] {
        if !allowed.contains(&value.as_str()) {
            return Err(ApiError::invalid(format!(
                "invalid task {field} {value:?}: expected one of {}",
                allowed.join(", ")
            )));
        }
    }
    if let Some(parent) = &task.parent_id {
        position(call, tasks, parent)?;
    }
    Ok(task)
}

/// A tag's id follows from its name, so that it is the same after a restart.
fn tag(name: &str) -> Tag {
    Tag {
        id: format!("tag_{}", hex::encode(&Sha256::digest(name)[..12])),
        name: name.to_owned(),
    }
}
