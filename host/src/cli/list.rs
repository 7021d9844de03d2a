//! `fuzz-host list`.

use anyhow::Result;
use clap::Args;

use super::args::{Format, FormatArgs, PluginArgs};
use crate::config::Config;
use crate::exit::Exit;
use crate::plugin::Catalog;
use crate::{report, terminal};

#[derive(Args)]
pub struct ListArgs {
    #[command(flatten)]
    plugins: PluginArgs,

    #[command(flatten)]
    format: FormatArgs,
}

pub async fn list(args: ListArgs, config: Config) -> Result<Exit> {
    let catalog = args.plugins.load(&config).await?;
    terminal::print(&match args.format.format {
        Format::Markdown => report::actions_markdown(catalog.actions()),
        Format::Json => report::actions_json(catalog.actions(), catalog.problems()),
    });
    Ok(exit_for(&catalog))
}

/// Names each plugin that could not be used. One such makes the job incomplete.
pub fn exit_for(catalog: &Catalog) -> Exit {
    catalog
        .problems()
        .iter()
        .for_each(|problem| terminal::error(problem));
    if catalog.problems().is_empty() {
        Exit::Clean
    } else {
        Exit::Incomplete
    }
}
