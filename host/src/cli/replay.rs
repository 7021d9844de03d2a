//! `fuzz-host replay`.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Instant;

use anyhow::Result;
use clap::Args;

use super::args::{FormatArgs, PluginArgs, ServiceArgs};
use super::launch::Launch;
use crate::config::{Config, DriverKind};
use crate::exit::Exit;
use crate::finding::Token;
use crate::record::{JobKind, Record};
use crate::run::{self, Options, Replay};
use crate::terminal;

/// A replay is one run at a time, with what its actions create.
const MAX_LIVE_SANDBOXES: usize = 8;

#[derive(Args)]
pub struct ReplayArgs {
    /// The folder of a record
    #[arg(
        value_name = "DIR",
        required_unless_present = "case",
        conflicts_with = "case"
    )]
    record: Option<PathBuf>,

    /// The case at the end of a filed task, in place of a record
    #[arg(long, value_name = "CASE")]
    case: Option<Token>,

    /// The folder of the replay's own record [default: a new one in the state folder]
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,

    #[command(flatten)]
    plugins: PluginArgs,

    #[command(flatten)]
    format: FormatArgs,

    #[command(flatten)]
    service: ServiceArgs,
}

pub async fn replay(mut args: ReplayArgs, mut config: Config) -> Result<Exit> {
    let start = Instant::now();
    let replay = match args.case {
        Some(token) => Replay::of_token(token),
        None => {
            let record = Record::load(args.record.as_slice())?;
            (config.test_org, config.file_org) = (
                record.header.test_org.clone(),
                record.header.file_org.clone(),
            );
            if let Some(setup) = record.header.local.clone().filter(|_| !args.service.local) {
                terminal::say(
                    "This record is from the emulator, so it is replayed there, with the faults that it had.",
                );
                args.service.local = true;
                args.service.emulator.faults.extend(setup.faults);
                args.service.emulator.behaviours.extend(setup.behaviours);
            }
            Replay::of_record(&record)?
        }
    };
    if !replay.used_cli() {
        config.driver = Some(DriverKind::Api);
    }
    args.service.apply(&mut config);

    let launch = Launch {
        kind: JobKind::Replay,
        catalog: Arc::new(args.plugins.load(&config).await?),
        config,
        service: args.service,
        options: Options {
            keep_going: false,
            triage: false,
            max_live_sandboxes: MAX_LIVE_SANDBOXES,
        },
        seed: replay.seed,
        runs: None,
        shard: None,
        actions: Vec::new(),
        sought: replay.labels(),
        regions: replay.regions(),
        files: false,
        fail_on_known: false,
        out: args.out,
        observer: Some(Box::new(terminal::Progress::new())),
        start,
    };
    let record = launch
        .conduct(async |job| run::replay(job, replay).await)
        .await?;
    args.format.print(&record);
    Ok(record.exit())
}
