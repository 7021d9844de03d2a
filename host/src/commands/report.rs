//! `fuzz-host report`.

use std::path::PathBuf;
use std::slice;

use anyhow::Result;
use clap::Args;
use engine::exit::Exit;
use engine::record::{Event, Record};

use crate::args::FormatArgs;
use crate::terminal;

#[derive(Args)]
pub struct ReportArgs {
    /// The folders of records
    #[arg(value_name = "DIR", required = true)]
    records: Vec<PathBuf>,

    /// Also write the Markdown, JSON, JUnit and HTML reports to this folder
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,

    #[command(flatten)]
    format: FormatArgs,
}

/// Exits as the recorded jobs did, so that the step that merges shards can fail a pipeline.
pub fn report(args: &ReportArgs) -> Result<Exit> {
    let mut record = Record::load(&args.records)?;
    note_shard_gap(&mut record);
    // A later job may have made up for an earlier one, as by filing what that could not.
    if record.jobs > 1 && record.exit() == Exit::Clean {
        for folder in &args.records {
            if let Some(problem) = Record::load(slice::from_ref(folder))?.main_problem() {
                record.apply(Event::Problem(format!("{}: {problem}", folder.display())));
            }
        }
    }
    args.format.print(&record);
    if let Some(folder) = &args.out {
        reports::write_all(&record, folder)?;
    } else {
        reports::write_step_summary(&record)?;
    }
    Ok(record.exit())
}

pub(super) fn note_shard_gap(record: &mut Record) {
    match record.shard_gap() {
        Some(gap) if record.jobs > 1 => record.apply(Event::Problem(gap)),
        Some(gap) => {
            let note = format!("this is one shard alone: {gap}");
            terminal::warn(&note);
            record.apply(Event::Noted(note));
        }
        None => {}
    }
}
