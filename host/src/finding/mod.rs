//! Bugs and enhancements: what they say, how they are told apart, and what became of them.

mod model;

pub use model::{
    Blame, Case, CaseStep, Filing, Finding, FindingType, Fingerprint, Known, Minimal, Priority,
    TaskState, Triage,
};
