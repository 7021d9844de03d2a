//! Puts the reports into a record's folder, and into GitHub's step summary.

use std::fs::{self, OpenOptions, Permissions};
use std::io::{self, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use anyhow::{Context, Result};

use super::{html, json, junit, markdown};
use crate::record::Record;

/// GitHub drops a step's whole summary if it is larger.
const MAX_STEP_SUMMARY_BYTES: usize = 1 << 20;

const CUT_NOTICE: &str =
    "\nThe rest does not fit in a step summary. It is in report.md, in the record's folder.\n";

/// Writes every format, and the step summary. One that fails does not stop the others.
pub fn write_all(record: &Record, folder: &Path) -> Result<()> {
    let write = |name: &str, content: String| {
        replace(folder, name, &content)
            .with_context(|| format!("cannot write {}", folder.join(name).display()))
    };
    let outcomes = [
        write("report.md", markdown(record)),
        write("report.json", json(record)),
        write("junit.xml", junit(record)),
        write("report.html", html(record)),
        write_step_summary(record),
    ];
    outcomes.into_iter().collect()
}

/// Adds the Markdown report to the file that `GITHUB_STEP_SUMMARY` names, if it names one.
pub fn write_step_summary(record: &Record) -> Result<()> {
    let Some(path) = std::env::var_os("GITHUB_STEP_SUMMARY").filter(|path| !path.is_empty()) else {
        return Ok(());
    };
    append_within_limit(Path::new(&path), &markdown(record))
        .with_context(|| format!("cannot write the step summary {}", path.display()))
}

/// A reader, or a kill, finds the old report or the new one and never half of one.
fn replace(folder: &Path, name: &str, content: &str) -> io::Result<()> {
    fs::create_dir_all(folder)?;
    let mut file = tempfile::Builder::new()
        .permissions(Permissions::from_mode(0o666))
        .tempfile_in(folder)?;
    file.write_all(content.as_bytes())?;
    file.persist(folder.join(name))?;
    Ok(())
}

fn append_within_limit(path: &Path, markdown: &str) -> io::Result<()> {
    let mut file = OpenOptions::new().create(true).append(true).open(path)?;
    let used = usize::try_from(file.metadata()?.len()).unwrap_or(usize::MAX);
    file.write_all(step_summary(markdown, MAX_STEP_SUMMARY_BYTES.saturating_sub(used)).as_bytes())
}

/// At most `room` bytes of whole lines, never ending inside a code block.
pub(super) fn step_summary(markdown: &str, room: usize) -> String {
    let mut summary = String::from("\n");
    let mut open_fence = None;
    let mut safe_end = 0;
    for line in markdown.lines() {
        summary.push_str(line);
        // Without a hard break, the labelled lines would run together as one paragraph.
        summary.push_str(if open_fence.is_none() && line.starts_with("**") {
            "  \n"
        } else {
            "\n"
        });
        let ticks = &line[..line.len() - line.trim_start_matches('`').len()];
        match open_fence {
            None if ticks.len() >= 3 && !line[ticks.len()..].contains('`') => {
                open_fence = Some(ticks)
            }
            Some(fence) if line == fence => open_fence = None,
            _ => {}
        }
        if summary.len() + CUT_NOTICE.len() > room {
            summary.truncate(safe_end);
            if room >= CUT_NOTICE.len() {
                summary.push_str(CUT_NOTICE);
            }
            break;
        }
        if open_fence.is_none() {
            safe_end = summary.len();
        }
    }
    summary
}
