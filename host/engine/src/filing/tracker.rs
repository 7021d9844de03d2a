//! Where findings are filed. Another kind of tracker is one more file beside `agentuity_tasks.rs`.

use agentuity::CallError;
pub use agentuity::client::{NewTask, Task, TaskChange};
use async_trait::async_trait;

#[async_trait]
pub trait Tracker: Send + Sync {
    /// Every task that may be ours, closed and deleted ones too.
    async fn list(&self) -> Result<Vec<Task>, CallError>;

    /// One task in full: with its description, its metadata and its children.
    async fn get(&self, id: &str) -> Result<Task, CallError>;

    /// Gives the new task's id.
    async fn create(&self, task: NewTask<'_>) -> Result<String, CallError>;

    async fn update(&self, id: &str, change: TaskChange) -> Result<(), CallError>;
}
