//! `fuzz-host new`.

use std::path::PathBuf;

use anyhow::Result;
use clap::Args;
use engine::exit::Exit;

use crate::scaffold::{Language, scaffold};
use crate::terminal;

#[derive(Args)]
pub struct NewArgs {
    /// A folder that is empty or does not exist yet. The plugin takes its name
    #[arg(value_name = "DIR")]
    folder: PathBuf,

    /// To build, Rust needs the wasm32-wasip2 target, Python componentize-py, and TypeScript Node
    #[arg(long, default_value = "rust", ignore_case = true)]
    language: Language,
}

pub fn new(args: &NewArgs) -> Result<Exit> {
    terminal::print(&format!("{}\n", scaffold(&args.folder, args.language)?));
    Ok(Exit::Clean)
}
