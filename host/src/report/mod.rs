//! Renders a record as Markdown, JSON, JUnit XML and HTML.
//!
//! Each format is a pure function of the record. What they have in common is worked out once, in
//! `view` and `summary`, so that they cannot disagree.

mod html;
mod json;
mod junit;
mod listing;
mod markdown;
mod summary;
#[cfg(test)]
mod tests;
mod view;
mod write;

pub use html::html;
pub use json::json;
pub use junit::junit;
pub use listing::{actions_json, actions_markdown, plans_json, plans_markdown};
pub use markdown::markdown;
pub use write::{write_all, write_step_summary};
