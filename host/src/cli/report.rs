//! `fuzz-host report`.

use std::path::PathBuf;

use anyhow::Result;
use clap::Args;

use super::args::FormatArgs;
use crate::exit::Exit;
use crate::record::Record;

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
    let record = Record::load(&args.records)?;
    args.format.print(&record);
    if let Some(folder) = &args.out {
        crate::report::write_all(&record, folder)?;
    } else {
        crate::report::write_step_summary(&record)?;
    }
    Ok(record.exit())
}
