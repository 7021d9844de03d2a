//! Shows the history: for a terminal, and as Markdown, JSON, HTML and Prometheus's text.

mod html;
mod json;
mod plain;
mod prometheus;
mod words;

use std::path::Path;
use std::slice;

use anyhow::Result;
use engine::history::Status;

pub use self::html::html;
pub use self::json::json;
pub use self::plain::{markdown, text};
pub use self::prometheus::prometheus;
use crate::write::write;

pub fn write_all(status: &Status, folder: &Path) -> Result<()> {
    write(&folder.join("status.md"), &markdown(status))?;
    write(&folder.join("status.json"), &json(status))?;
    write(&folder.join("status.html"), &html(status))?;
    write(
        &folder.join("status.prom"),
        &prometheus(slice::from_ref(status)),
    )
}
