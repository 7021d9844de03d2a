//! `fuzz-host import`.

use std::path::PathBuf;

use anyhow::Result;
use clap::Args;
use engine::exit::Exit;
use engine::history::{History, Intake, find_digests};
use itertools::Itertools;
use text::count;

use crate::args::{self, StateArgs};
use crate::config::Config;
use crate::terminal;

#[derive(Args)]
pub struct ImportArgs {
    /// The folder of a record, a folder of such folders, or a state folder
    #[arg(value_name = "DIR", required = true)]
    folders: Vec<PathBuf>,

    #[command(flatten)]
    state: StateArgs,
}

/// A record that cannot be read is named, and keeps no other out.
pub async fn import(args: ImportArgs, mut config: Config) -> Result<Exit> {
    args.state.apply(&mut config);
    let found: Vec<_> = args
        .folders
        .iter()
        .map(|it| find_digests(it))
        .try_collect()?;
    let mut exit = Exit::Clean;
    let jobs = found.into_iter().flatten().filter_map(|digest| {
        let digest = digest.inspect_err(|error| {
            terminal::error(&format!("{error:#}"));
            exit = Exit::Incomplete;
        });
        Some(Intake {
            digest: digest.ok()?,
            tells: false,
        })
    });
    let added = History::with(&args::state_dir(&config)?, |history| history.take_in(jobs)).await?;
    terminal::print(&format!("Added {} to the history.", count(added, "job")));
    Ok(exit)
}
