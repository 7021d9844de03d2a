//! Agentuity's own tasks as the tracker.

use agentuity::{CallError, Client};
use async_trait::async_trait;

use super::{NewTask, Task, TaskChange, Tracker};

/// The tasks of the client's org.
pub struct AgentuityTasks(pub Client);

#[async_trait]
impl Tracker for AgentuityTasks {
    async fn list(&self) -> Result<Vec<Task>, CallError> {
        self.0.tasks().await
    }

    async fn get(&self, id: &str) -> Result<Task, CallError> {
        self.0.task(id).await
    }

    async fn create(&self, task: NewTask<'_>) -> Result<String, CallError> {
        self.0.create_task(task).await
    }

    async fn update(&self, id: &str, change: TaskChange) -> Result<(), CallError> {
        self.0.update_task(id, change).await
    }
}
