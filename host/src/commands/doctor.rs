//! `fuzz-host doctor`.

use anyhow::Result;
use clap::Args;
use engine::exit::Exit;
use itertools::Itertools;
use serde_json::json;

use super::run::check_names_and_cases;
use crate::args::{self, CasesArgs, Format, FormatArgs, PluginArgs, ServiceArgs};
use crate::config::Config;
use crate::connect::Endpoint;
use crate::doctor::{self, Diagnosis, Verdict};
use crate::terminal;

#[derive(Args)]
pub struct DoctorArgs {
    #[command(flatten)]
    plugins: PluginArgs,

    #[command(flatten)]
    cases: CasesArgs,

    #[command(flatten)]
    format: FormatArgs,

    #[command(flatten)]
    service: ServiceArgs,
}

pub async fn doctor(args: DoctorArgs, mut config: Config) -> Result<Exit> {
    args.service.apply(&mut config);
    let local = args.service.local;
    let catalog = args.plugins.load(&config).await;
    let refusal = (catalog.as_ref().ok())
        .and_then(|catalog| check_names_and_cases(&config, catalog, &args.cases).err());
    let mut checks = vec![
        doctor::configuration(&config, refusal),
        doctor::state_folder(args::state_dir(&config)),
    ];
    checks.extend(doctor::plugins(catalog, &config));
    checks.push(doctor::isolation(local).await);
    match Endpoint::open(&args.service, &config, None).await {
        Ok(endpoint) => {
            checks.extend(doctor::service(&endpoint.environment, &config, local).await);
            endpoint.close().await;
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

fn list_item(check: &Diagnosis) -> String {
    format!(
        "- {} {:<14} {}",
        check.result,
        format!("{}:", check.name),
        check.detail
    )
}
