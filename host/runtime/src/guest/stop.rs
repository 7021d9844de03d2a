//! Why a plugin stopped early, and how that reads as a verdict.

use std::fmt::Display;

use engine::limits::Limits;
use engine::step::Verdict;
use wasmtime::Trap;
use wasmtime::component::ResourceTableError;
use wasmtime_wasi::I32Exit;

use crate::clip;

const MAX_CAUSE_CHARS: usize = 600;

/// Carries a verdict out through the plugin's frames.
#[derive(Debug, thiserror::Error)]
#[error("the step ended: {0:?}")]
pub(super) struct Stop(pub Verdict);

impl Stop {
    /// `cause` says what the plugin did, in the past tense and without a subject.
    pub fn misuse(cause: impl Display) -> Self {
        Stop(Verdict::PluginError(clip::line(
            &cause.to_string(),
            MAX_CAUSE_CHARS,
        )))
    }

    /// `key` is the limit's name in the configuration.
    pub fn over(key: &str, limit: impl Display) -> Self {
        Self::misuse(format!("went past the limit of {limit} (`limits.{key}`)"))
    }
}

pub(super) fn verdict(error: wasmtime::Error, limits: &Limits, log: &str) -> Verdict {
    error
        .downcast::<Stop>()
        .unwrap_or_else(|error| explain(&error, limits, log))
        .0
}

fn explain(error: &wasmtime::Error, limits: &Limits, log: &str) -> Stop {
    if let Some(I32Exit(status)) = error.downcast_ref() {
        return Stop::misuse(format!("exited with status {status} instead of returning"));
    }
    if let Some(ResourceTableError::Full) = error.downcast_ref() {
        return Stop::over("handles", limits.handles);
    }
    match (error.downcast_ref(), format!("{error:#}")) {
        (Some(Trap::StackOverflow), _) => Stop::over("stack", limits.stack),
        (Some(trap), _) => Stop::misuse(
            python_exception(log)
                .or_else(|| rust_panic(log))
                .unwrap_or_else(|| format!("hit a {trap}")),
        ),
        // Wasmtime does not export the types of these two errors.
        (None, message) if message.contains("too much data") => {
            Stop::over("file_bytes", limits.file_bytes)
        }
        (None, message) if message.contains("handle limit") => {
            Stop::over("handles", limits.handles)
        }
        (None, message) => Stop::misuse(format!("was stopped: {message}")),
    }
}

/// A panic reaches the host as a bare trap, after its message and place were printed.
fn rust_panic(log: &str) -> Option<String> {
    let panic = &log[log.rfind("panicked at ")?..];
    panic
        .split("\nnote: run with `RUST_BACKTRACE")
        .next()
        .map(str::to_owned)
}

fn python_exception(log: &str) -> Option<String> {
    let traceback = &log[log.rfind("Traceback (most recent call last):")?..];
    let frames = traceback
        .lines()
        .skip(1)
        .take_while(|line| line.starts_with(' '));
    let place = frames
        .filter_map(|line| line.trim().strip_prefix("File "))
        .last()?;
    let exception = traceback
        .lines()
        .skip(1)
        .find(|line| !line.starts_with(' '))?;
    Some(format!("raised {exception} at {place}"))
}
