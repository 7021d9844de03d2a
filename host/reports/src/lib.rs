//! Shows a record as Markdown, JSON, JUnit XML and HTML. [`status`] shows the history.
//!
//! A `View` is worked out from the record once. Each format is a function of that view alone, so
//! the formats cannot disagree. To add one, write its `render` and give it a row in `FORMATS`.

// For the one `json!` that spells out the whole report.
#![recursion_limit = "256"]

mod html;
mod json;
mod junit;
mod listing;
mod markdown;
mod preview;
pub mod status;
mod step_summary;
#[cfg(test)]
mod tests;
mod view;
mod write;

use engine::record::Record;
pub use listing::{actions_json, actions_markdown};
pub use preview::Preview;
pub use step_summary::write_step_summary;
use view::View;
pub use write::{write_all, write_files};

type Render = fn(&View) -> String;

/// Each format, by the name of its file in a record's folder.
const FORMATS: &[(&str, Render)] = &[
    ("report.md", markdown::render),
    ("report.json", json::render),
    ("junit.xml", junit::render),
    ("report.html", html::render),
];

pub fn markdown(record: &Record) -> String {
    markdown::render(&View::of(record))
}

pub fn json(record: &Record) -> String {
    json::render(&View::of(record))
}
