//! Writes the reports into a record's folder.

use std::fs::{self, Permissions};
use std::io::{self, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use anyhow::{Context, Result};
use engine::record::Record;

use crate::view::View;
use crate::{FORMATS, step_summary};

/// Writes every format, and the step summary. One that fails does not stop the others.
pub fn write_all(record: &Record, folder: &Path) -> Result<()> {
    let view = View::of(record);
    let mut outcome = Ok(());
    for (name, render) in FORMATS {
        let written = replace(folder, name, &render(&view))
            .with_context(|| format!("cannot write {}", folder.join(name).display()));
        outcome = outcome.and(written);
    }
    outcome.and(step_summary::append(&view))
}

/// Renames a finished file into place, so that nobody reads half a report, even after a kill.
fn replace(folder: &Path, name: &str, content: &str) -> io::Result<()> {
    fs::create_dir_all(folder)?;
    let mut file = tempfile::Builder::new()
        .permissions(Permissions::from_mode(0o666))
        .tempfile_in(folder)?;
    file.write_all(content.as_bytes())?;
    file.persist(folder.join(name))?;
    Ok(())
}
