//! `fuzz-host doctor`.

use anyhow::Result;
use clap::Args;
use itertools::Itertools;
use serde_json::json;

use super::args::{self, Format, FormatArgs, PluginArgs, ServiceArgs};
use super::connect::Site;
use crate::config::Config;
use crate::doctor::{self, Check, Verdict};
use crate::exit::Exit;
use crate::terminal;

#[derive(Args)]
pub struct DoctorArgs {
    #[command(flatten)]
    plugins: PluginArgs,

    #[command(flatten)]
    format: FormatArgs,

    #[command(flatten)]
    service: ServiceArgs,
}

pub async fn doctor(args: DoctorArgs, mut config: Config) -> Result<Exit> {
    args.service.apply(&mut config);
    let local = args.service.local;
    let mut checks = vec![
        doctor::configuration(&config),
        doctor::state_folder(args::state_dir(&config)),
    ];
    checks.extend(doctor::plugins(args.plugins.load(&config).await, &config));
    checks.push(doctor::isolation(local).await);
    match Site::open(&args.service, &config, None).await {
        Ok(site) => {
            checks.extend(doctor::service(&site.environment, &config, local).await);
            site.close().await;
        }
        Err(error) => checks.push(Verdict::Fail.on("emulator", format!("{error:#}"))),
    }

    let failed = checks
        .iter()
        .filter(|check| check.result == Verdict::Fail)
        .map(|check| check.name)
        .unique()
        .join(", ");
    terminal::print(&match args.format.format {
        Format::Markdown => checks.iter().map(list_item).join("\n"),
        Format::Json => format!(
            "{:#}",
            json!({ "format_version": 1, "ready": failed.is_empty(), "checks": checks })
        ),
    });
    if failed.is_empty() {
        terminal::say("Ready to run.");
        Ok(Exit::Clean)
    } else {
        terminal::error(&format!("not ready to run; see {failed}"));
        Ok(Exit::Incomplete)
    }
}

fn list_item(check: &Check) -> String {
    format!(
        "- {} {:<14} {}",
        check.result,
        format!("{}:", check.name),
        check.detail
    )
}
