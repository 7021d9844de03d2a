//! `fuzz-host new`.

use std::path::PathBuf;

use anyhow::Result;
use clap::Args;
use engine::exit::Exit;

use crate::terminal;

#[derive(Args)]
pub struct NewArgs {
    /// A folder that is empty or does not exist yet. The crate takes its name
    #[arg(value_name = "DIR")]
    folder: PathBuf,
}

pub fn new(args: &NewArgs) -> Result<Exit> {
    terminal::print(&format!("{}\n", crate::scaffold::scaffold(&args.folder)?));
    Ok(Exit::Clean)
}
