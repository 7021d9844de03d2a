//! `fuzz-host cleanup`.

use std::time::Duration;

use anyhow::Result;
use clap::Args;
use engine::cleanup::{Sweeper, Swept};
use engine::exit::Exit;
use serde_json::json;

use crate::args::{self, Format, FormatArgs, ServiceArgs, set};
use crate::config::{Config, parse_duration};
use crate::connect::Connection;
use crate::terminal;

/// How long another sweep may take.
const TURN: Duration = Duration::from_mins(5);

#[derive(Args)]
pub struct CleanupArgs {
    /// Delete fuzz-test-* sandboxes and snapshots older than this; 0 takes all [default: 30m]
    #[arg(long, value_name = "AGE", env = "FUZZ_HOST_ORPHAN_AGE", value_parser = parse_duration)]
    orphan_age: Option<Duration>,

    #[command(flatten)]
    format: FormatArgs,

    #[command(flatten)]
    service: ServiceArgs,
}

pub async fn cleanup(args: CleanupArgs, mut config: Config) -> Result<Exit> {
    args.service.apply(&mut config);
    set(&mut config.orphan_age, args.orphan_age);
    let Connection {
        client, endpoint, ..
    } = Connection::open(&args.service, &config, None).await?;
    let turn = args::sweeping_turn(&config, TURN).await;
    let sweeper = Sweeper {
        client: &client,
        endpoint: &endpoint.environment.endpoint(),
        journals: &args::journals_dir(&config)?,
        orphan_age: config.orphan_age,
    };
    let Swept {
        mut sweep,
        leftovers,
        elsewhere,
        ..
    } = sweeper.sweep().await;
    // With no journals, as in a state folder that cannot be made, no other sweep holds any.
    if let (Err(error), true) = (turn, sweeper.journals.exists()) {
        let failure = format!("another sweep may hold a dead job's journal: {error:#}");
        sweep.failures.push(failure);
    }
    endpoint.close().await;
    for other in elsewhere {
        terminal::warn(&format!(
            "a dead job may have left something at {other}, which was not swept; point AGENTUITY_CATALYST_URL there"
        ));
    }

    sweep
        .failures
        .iter()
        .for_each(|failure| terminal::error(failure));
    let deleted: u32 = sweep.regions.values().map(|region| region.deleted).sum();
    terminal::print(&match args.format.format {
        Format::Json => {
            let mut report = json!({
                "format_version": 1,
                "sandboxes_deleted": deleted,
                "snapshots_deleted": sweep.snapshots_deleted,
                "regions": sweep.regions,
                "failures": sweep.failures,
                "leftovers": leftovers,
            });
            text::secrets::redact_json(&mut report);
            format!("{report:#}\n")
        }
        Format::Markdown => {
            let (sandboxes, snapshots) = (
                text::count(deleted, "sandbox"),
                text::count(sweep.snapshots_deleted, "snapshot"),
            );
            let regions = sweep.regions.iter().map(|(region, counts)| {
                format!(
                    "- {}: {} found, {} deleted, {} failed\n",
                    text::markdown::inline(region),
                    counts.found,
                    counts.deleted,
                    counts.failed
                )
            });
            format!(
                "Deleted {sandboxes} and {snapshots}.\n{}",
                regions.collect::<String>()
            )
        }
    });
    Ok(match (leftovers.is_empty(), sweep.failures.is_empty()) {
        (false, _) => Exit::Leftovers,
        (true, false) => Exit::Incomplete,
        (true, true) => Exit::Clean,
    })
}
