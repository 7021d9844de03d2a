//! Adds the Markdown report to the summary of a step in GitHub Actions.

use std::fs::OpenOptions;
use std::io::{self, Write};
use std::path::Path;

use anyhow::{Context, Result};
use engine::record::Record;

use crate::markdown;
use crate::view::View;

/// GitHub drops a step's whole summary if it is larger.
const MAX_BYTES: usize = 1 << 20;

const CUT_NOTICE: &str =
    "\nThe rest does not fit in a step summary. It is in report.md, in the record's folder.\n";

/// Adds the Markdown report to the file that `GITHUB_STEP_SUMMARY` names, if it names one.
pub fn write_step_summary(record: &Record) -> Result<()> {
    let Some(path) = std::env::var_os("GITHUB_STEP_SUMMARY").filter(|path| !path.is_empty()) else {
        return Ok(());
    };
    append_within_limit(Path::new(&path), &markdown::render(&View::of(record)))
        .with_context(|| format!("cannot write the step summary {}", path.display()))
}

fn append_within_limit(path: &Path, markdown: &str) -> io::Result<()> {
    let mut file = OpenOptions::new().create(true).append(true).open(path)?;
    let used = usize::try_from(file.metadata()?.len()).unwrap_or(usize::MAX);
    file.write_all(cut_to_fit(markdown, MAX_BYTES.saturating_sub(used)).as_bytes())
}

/// At most `max_bytes` bytes of whole lines, never ending inside a code block.
pub(crate) fn cut_to_fit(markdown: &str, max_bytes: usize) -> String {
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
        if summary.len() + CUT_NOTICE.len() > max_bytes {
            summary.truncate(safe_end);
            if max_bytes >= CUT_NOTICE.len() {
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
