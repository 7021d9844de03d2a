//! Bugs and enhancements: what they say, how they are told apart, and what became of them.

mod cli_faults;
mod fingerprint;
mod model;
mod token;

pub use cli_faults::is_cli_fault;
pub use fingerprint::{Fingerprint, mask};
pub use model::{
    Blame, Case, CaseStep, Filing, Finding, FindingType, Known, Minimal, Priority, TaskState,
    Triage,
};
pub use token::Token;
