//! Agentuity's own tasks as the tracker.

use agentuity::{CallError, Client};
use async_trait::async_trait;

use super::{CREATOR, NewTask, Task, TaskChange, Tracker};

/// The tasks of the client's org.
pub struct AgentuityTasks {
    pub client: Client,
    /// Reads the listing, which has many pages.
    pub fastest: Client,
}

#[async_trait]
impl Tracker for AgentuityTasks {
    async fn list(&self) -> Result<Vec<Task>, CallError> {
        self.fastest.tasks_of(CREATOR).await
    }

    async fn get(&self, id: &str) -> Result<Task, CallError> {
        self.client.task(id).await
    }

    async fn create(&self, task: NewTask<'_>) -> Result<String, CallError> {
        self.client.create_task(task).await
    }

    async fn update(&self, id: &str, change: TaskChange) -> Result<(), CallError> {
        self.client.update_task(id, change).await
    }
}
