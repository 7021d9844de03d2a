//! `fuzz-host doctor`.

use anyhow::{Result, bail};
use clap::Args;
use engine::action::ActionRunner;
use engine::exit::Exit;
use engine::finding::{CaseStep, StandingCase};
use engine::plan::Candidate;
use itertools::Itertools;
use runtime::Catalog;
use serde_json::json;

use super::choice::ChoiceArgs;
use crate::args::{self, CasesArgs, Format, FormatArgs, PluginArgs, ServiceArgs, TellingArgs};
use crate::config::Config;
use crate::connect::Endpoint;
use crate::doctor::{self, Diagnosis, Verdict};
use crate::terminal;

#[derive(Args)]
pub struct DoctorArgs {
    #[command(flatten)]
    choice: ChoiceArgs,

    #[command(flatten)]
    plugins: PluginArgs,

    #[command(flatten)]
    cases: CasesArgs,

    #[command(flatten)]
    format: FormatArgs,

    #[command(flatten)]
    service: ServiceArgs,

    #[command(flatten)]
    telling: TellingArgs,
}

impl DoctorArgs {
    /// Refuses what a run would: a name of no action or check, or a case that cannot be run.
    fn vet(&self, config: &Config, catalog: &Catalog, cases: &[StandingCase]) -> Result<()> {
        let loaded = catalog.actions().iter().map(Candidate::from).collect_vec();
        self.choice.choose(&loaded, config)?;
        for StandingCase { name, token } in cases {
            if let Some(why) = token.why_it_proves_nothing() {
                bail!("the standing case {name} cannot be run: {why}");
            }
            if let Some(lack) = token.case.steps.iter().find_map(|it| lack(it, catalog)) {
                bail!("the standing case {name} needs {lack}");
            }
        }
        Ok(())
    }
}

/// What the step needs and cannot have, if anything.
fn lack(step: &CaseStep, catalog: &Catalog) -> Option<String> {
    let (id, plugin) = (&step.action.id, &step.action.plugin);
    let Some(action) = catalog.find(id) else {
        return Some(format!("{id} of {plugin}, which is not loaded"));
    };
    let grants = action.missing_grants();
    match step
        .selection
        .checks
        .iter()
        .find(|it| action.check(it).is_none())
    {
        Some(check) => Some(format!("the check {check}, which {id} no longer has")),
        None if grants.is_empty() => None,
        None => Some(format!(
            "a grant; configure {}",
            action.origin.grant_line(&grants)
        )),
    }
}

pub async fn doctor(args: DoctorArgs, mut config: Config) -> Result<Exit> {
    args.service.apply(&mut config);
    let applied = (args.choice.apply(&mut config)).and_then(|()| args.telling.apply(&mut config));
    let (local, mut exact_runtimes) = (args.service.local, args.choice.exact_runtimes(&config));
    let (cases, unreadable) = match args.cases.load(&config) {
        Ok(cases) => (cases, None),
        Err(error) => (Vec::new(), Some(error)),
    };
    exact_runtimes.extend(cases.iter().map(|it| it.token.case.sandbox.runtime.clone()));
    let loaded = args.plugins.load_with_warnings(&config).await;
    let refusal = (applied.err().or(unreadable))
        .or_else(|| args.vet(&config, &loaded.as_ref().ok()?.0, &cases).err());
    let mut checks = vec![
        doctor::configuration(&config, refusal),
        doctor::state_folder(args::state_dir(&config)),
    ];
    checks.extend(doctor::plugins(loaded));
    checks.push(doctor::isolation(local).await);
    match Endpoint::open(&args.service, &config, None).await {
        Ok(endpoint) => {
            checks.extend(
                doctor::service(&endpoint.environment, &config, &exact_runtimes, local).await,
            );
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
