//! The process's exit statuses.

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Exit {
    Clean,
    NewBug,
    /// The job could not be done in full.
    Incomplete,
    /// A sandbox or snapshot may still exist.
    Leftovers,
    Interrupted(Signal),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display, Serialize, Deserialize)]
pub enum Signal {
    #[strum(serialize = "SIGHUP")]
    #[serde(rename = "SIGHUP")]
    Hangup,
    #[strum(serialize = "SIGINT")]
    #[serde(rename = "SIGINT")]
    Interrupt,
    #[strum(serialize = "SIGTERM")]
    #[serde(rename = "SIGTERM")]
    Terminate,
}

impl Exit {
    pub fn code(self) -> u8 {
        match self {
            Exit::Clean => 0,
            Exit::NewBug => 1,
            Exit::Incomplete => 2,
            Exit::Leftovers => 3,
            Exit::Interrupted(Signal::Hangup) => 129,
            Exit::Interrupted(Signal::Interrupt) => 130,
            Exit::Interrupted(Signal::Terminate) => 143,
        }
    }
}
