//! The error that the emulated service answers with.

use std::fmt::Display;
use std::io::{self, ErrorKind};

pub type Result<T> = std::result::Result<T, ApiError>;

/// An HTTP status, and a message that says what went wrong and with what.
#[derive(Debug, Clone)]
pub struct ApiError {
    pub status: u16,
    pub message: String,
    /// Whether the reply carries `x-session-id`. Only a fault turns it off.
    pub has_session: bool,
}

impl ApiError {
    pub fn new(status: u16, message: impl Into<String>) -> Self {
        Self {
            status,
            message: message.into(),
            has_session: true,
        }
    }

    pub fn invalid(message: impl Into<String>) -> Self {
        Self::new(400, message)
    }

    pub fn not_found(what: &str, name: &str) -> Self {
        Self::new(404, format!("{what} {name} not found"))
    }

    pub fn conflict(message: impl Into<String>) -> Self {
        Self::new(409, message)
    }

    pub fn quota(most: usize, what: &str) -> Self {
        let message = format!("the emulator's quota of {most} {what} is used up");
        Self::new(402, message)
    }

    /// A failure to `verb` a path that the client chose.
    pub fn file(verb: &str, path: impl Display, error: &io::Error) -> Self {
        let status = match error.kind() {
            ErrorKind::NotFound => 404,
            ErrorKind::PermissionDenied => 403,
            ErrorKind::StorageFull | ErrorKind::FileTooLarge => 413,
            _ => 400,
        };
        let text = error.to_string();
        let cause = text.split(" (os error").next().unwrap_or(&text);
        Self::new(status, format!("cannot {verb} {path}: {cause}"))
    }
}
