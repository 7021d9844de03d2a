//! The two ways to run a call: through the `agentuity` CLI, or as the HTTP requests it would send.

mod api;
mod archive;
mod cli;
mod environment;
mod output;
mod profile;

use async_trait::async_trait;

use crate::command::{Call, Ending, Reply, ReplyError, Trouble};
pub use api::{ApiDriver, http_client};
pub use cli::{CliDriver, schema_mismatches};
pub use environment::Environment;

#[async_trait]
pub trait Driver: Send + Sync {
    /// Runs the call within its deadline. Dropping the future ends the call and its processes.
    async fn call(&self, call: &Call) -> Reply;

    /// The CLI's version, or `None` where no CLI is involved.
    fn cli_version(&self) -> Option<&semver::Version>;
}

/// A call that passes one of these ends as [`Ending::TooLarge`].
#[derive(Clone, Copy, Debug)]
pub struct Options {
    /// For each of stdout and stderr. `exec` prints its command's output twice.
    pub max_output_bytes: u64,
    /// For what one call downloads, packed and again unpacked.
    pub max_download_bytes: u64,
}

impl Default for Options {
    /// Well above what the bundled actions move, and small enough for many calls at once.
    fn default() -> Self {
        Options {
            max_output_bytes: 32 << 20,
            max_download_bytes: 32 << 20,
        }
    }
}

/// Why a driver cannot be used. Each is one line, with its remedy.
#[derive(Debug, thiserror::Error)]
pub enum StartError {
    #[error(
        "no CLI found at `{0}`: install it with `bun add -g @agentuity/cli`, or name it with --cli PATH"
    )]
    CliMissing(String),
    #[error(
        "`{path} --version` failed ({cause}): check that it is the agentuity CLI and that `bun` is on PATH"
    )]
    CliBroken { path: String, cause: String },
    #[error(
        "no Agentuity login found: run `agentuity auth login` or set AGENTUITY_API_KEY, or try --local"
    )]
    NoLogin,
    #[error("{0} is not an http or https URL: correct or unset it")]
    BadUrl(&'static str),
    #[error("the Agentuity key has characters that no key has: set it again")]
    BadKey,
    #[error("cannot set up a scratch folder ({0}): check TMPDIR and its free space")]
    Scratch(#[source] std::io::Error),
}

/// The reply to a call that must not be sent by either driver.
fn refusal(call: &Call) -> Option<Reply> {
    if !call.region.is_empty() && !environment::is_region(&call.region) {
        let message = format!("Invalid region {:?}", call.region);
        return Some(unsent(Trouble::UnknownRegion, message));
    }
    call.check()
        .err()
        .map(|reason| unsent(Trouble::Machine, reason))
}

fn unsent(trouble: Trouble, message: String) -> Reply {
    Reply {
        error: Some(ReplyError {
            message,
            ..ReplyError::default()
        }),
        trouble: Some(trouble),
        ..Reply::silent(Ending::Exited(1))
    }
}
