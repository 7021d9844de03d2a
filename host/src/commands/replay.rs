//! `fuzz-host replay`.

use std::path::PathBuf;
use std::sync::Arc;

use agentuity::DriverKind;
use anyhow::Result;
use clap::Args;
use engine::exit::Exit;
use engine::finding::Token;
use engine::record::{JobKind, Record};
use engine::run::{Options, Replay};

use crate::args::{FormatArgs, PluginArgs, ServiceArgs};
use crate::config::Config;
use crate::job::{Goal, StartedJob, Testing};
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
                args.service.emulator.conditions.extend(setup.conditions);
            } else if record
                .header
                .local
                .as_ref()
                .is_some_and(|it| !it.faults.is_empty())
            {
                terminal::warn(
                    "--local or FUZZ_HOST_LOCAL is set, so the faults that this record had are not planted",
                );
            }
            Replay::of_record(&record)?
        }
    };
    if replay.driver != DriverKind::Cli {
        config.driver = Some(replay.driver);
    }
    args.service.apply(&mut config);

    let testing = Testing {
        catalog: Arc::new(args.plugins.load(&config).await?),
        scheduler: Default::default(),
        options: Options {
            record_everything: true,
            ..Options::default()
        },
        max_live_sandboxes: MAX_LIVE_SANDBOXES,
        regions: replay.regions(),
        runtimes: replay.runtimes(),
        retests: None,
    };
    let goal = Goal {
        kind: JobKind::Replay,
        seed: replay.seed,
        sought: replay.labels(),
        ..Goal::default()
    };
    let job = StartedJob::start(goal, &args.service, &config, args.out).await?;
    let record = job
        .conduct(testing, async |job| job.replay(replay).await)
        .await?;
    args.format.print(&record);
    Ok(record.exit())
}
