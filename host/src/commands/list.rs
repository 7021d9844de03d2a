//! `fuzz-host list`.

use anyhow::Result;
use clap::Args;
use engine::action::ActionRunner;
use engine::exit::Exit;
use runtime::Catalog;

use crate::args::{Format, FormatArgs, PluginArgs};
use crate::config::Config;
use crate::terminal;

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
        Format::Markdown => reports::actions_markdown(catalog.actions()),
        Format::Json => reports::actions_json(catalog.actions(), catalog.problems()),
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
