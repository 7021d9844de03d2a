//! The tasks that have been filed, and the file that keeps them.

use std::io::{ErrorKind, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::{fs, io};

use anyhow::Context;
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::error::{ApiError, Result};
use super::support::blocking;

/// A task, in the service's own field names.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Task {
    pub id: String,
    pub org_id: String,
    pub title: String,
    #[serde(rename = "type")]
    pub kind: String,
    pub status: String,
    pub priority: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub parent_id: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub description: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub metadata: Option<Value>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub deleted: bool,
    pub tags: Vec<Tag>,
    pub created_id: String,
    pub created_at: String,
    pub updated_at: String,
    /// The fields that are only stored, such as `creator` and `assigned_id`.
    #[serde(flatten)]
    pub other: serde_json::Map<String, Value>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Tag {
    pub id: String,
    pub name: String,
}

pub struct TaskStore {
    /// Oldest first.
    tasks: Mutex<Arc<Vec<Task>>>,
    file: Option<PathBuf>,
    /// Makes changes take turns. It is apart from `tasks`, so that readers never wait for the disk.
    writer: tokio::sync::Mutex<()>,
}

impl TaskStore {
    /// Loads the file, if there is one and it exists.
    pub fn open(file: Option<PathBuf>) -> anyhow::Result<Self> {
        let tasks = match &file {
            Some(path) => load(path).with_context(|| {
                format!("cannot read the emulator's tasks from {}", path.display())
            })?,
            None => Vec::new(),
        };
        Ok(Self {
            tasks: Mutex::new(Arc::new(tasks)),
            file,
            writer: tokio::sync::Mutex::default(),
        })
    }

    pub fn all(&self) -> Arc<Vec<Task>> {
        self.tasks.lock().clone()
    }

    /// Makes a change, which takes effect only if it could be saved.
    pub async fn change<T>(&self, change: impl FnOnce(&mut Vec<Task>) -> Result<T>) -> Result<T> {
        let _turn = self.writer.lock().await;
        let mut tasks = Vec::clone(&self.all());
        let result = change(&mut tasks)?;
        let tasks = Arc::new(tasks);
        if let Some(path) = self.file.clone() {
            let tasks = tasks.clone();
            let what = format!("cannot save tasks to {}", path.display());
            let saved = blocking(move || save(&path, &tasks)).await;
            saved.map_err(|error| ApiError::new(507, format!("{what}: {error}")))?;
        }
        *self.tasks.lock() = tasks;
        Ok(result)
    }
}

fn load(path: &Path) -> anyhow::Result<Vec<Task>> {
    match fs::read(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(Vec::new()),
        bytes => Ok(serde_json::from_slice(&bytes?)?),
    }
}

/// Replaces the file atomically, so that being killed leaves the old list or the new.
fn save(path: &Path, tasks: &[Task]) -> io::Result<()> {
    let path = std::path::absolute(path)?;
    let folder = path.parent().ok_or(ErrorKind::InvalidInput)?;
    fs::create_dir_all(folder)?;
    let mut file = tempfile::NamedTempFile::new_in(folder)?;
    writeln!(file, "{}", serde_json::to_string_pretty(tasks)?)?;
    file.persist(&path)?;
    Ok(())
}
