//! Writes the reports into a record's folder.

use std::path::Path;

use anyhow::{Context, Result};
use engine::record::Record;

use crate::view::View;
use crate::{FORMATS, step_summary};

/// Writes every format, and the step summary.
pub fn write_all(record: &Record, folder: &Path) -> Result<()> {
    write_files(record, folder).and(step_summary::write_step_summary(record))
}

/// Writes every format. One that fails does not stop the others.
pub fn write_files(record: &Record, folder: &Path) -> Result<()> {
    let view = View::of(record);
    let mut outcome = Ok(());
    for (name, render) in FORMATS {
        outcome = outcome.and(write(&folder.join(name), &render(&view)));
    }
    outcome
}

pub(crate) fn write(path: &Path, content: &str) -> Result<()> {
    engine::files::replace(path, content.as_bytes())
        .with_context(|| format!("cannot write {}", path.display()))
}
