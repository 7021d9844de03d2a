//! The two ways to run a call: through the `agentuity` CLI, or as the HTTP requests it would send.

use async_trait::async_trait;

use crate::command::{Call, Reply};

#[async_trait]
pub trait Driver: Send + Sync {
    /// Runs the call within its deadline. Dropping the future ends the call and its processes.
    async fn call(&self, call: &Call) -> Reply;

    /// The CLI's version, or `None` where no CLI is involved.
    fn cli_version(&self) -> Option<&semver::Version>;
}
