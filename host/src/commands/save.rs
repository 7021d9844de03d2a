//! `fuzz-host save`.

use std::path::Path;

use anyhow::{Context, Result, ensure};
use clap::Args;
use engine::exit::Exit;
use engine::finding::{Fingerprint, StandingCase, Token};
use engine::history::History;
use engine::record::{Entry, Record};

use crate::args::{self, CasesArgs, StateArgs};
use crate::config::Config;
use crate::terminal;

#[derive(Args)]
pub struct SaveArgs {
    /// A bug's fingerprint, the case at the end of its task, or a record's folder for all its bugs
    #[arg(value_name = "BUG")]
    bug: String,

    #[command(flatten)]
    cases: CasesArgs,

    #[command(flatten)]
    state: StateArgs,
}

pub async fn save(args: SaveArgs, mut config: Config) -> Result<Exit> {
    args.state.apply(&mut config);
    let (bug, mut exit) = (args.bug.trim(), Exit::Clean);
    let cases = if Path::new(bug).is_dir() {
        let record = Record::load(&[bug.into()])?;
        if let Some(why) = record.why_it_may_lack_findings() {
            terminal::error(&format!("{why}, so it may lack bugs"));
            exit = Exit::Incomplete;
        }
        cases_in(&record)?
    } else {
        vec![case_named(bug, &config).await?]
    };
    for (name, case) in cases {
        if let Some(why) = case.why_it_proves_nothing() {
            terminal::error(&format!("{name} is not saved, because {why}"));
            exit = Exit::Incomplete;
            continue;
        }
        let path = StandingCase::save(&args.cases.folder(&config), name.as_str(), &case)?;
        terminal::print(&text::line(&path.display().to_string()));
    }
    Ok(exit)
}

fn cases_in(record: &Record) -> Result<Vec<(Fingerprint, Token)>> {
    let bugs = record.findings.iter().filter(|it| it.finding.is_bug());
    // A record may be anyone's, and its fingerprints become names of files.
    let case = |it: &Entry| {
        Some((
            Fingerprint::find(it.finding.fingerprint.as_str())?,
            Token::new(&it.finding, &it.job),
        ))
    };
    let cases: Vec<_> = bugs.filter_map(case).collect();
    ensure!(!cases.is_empty(), "the record has no bug");
    Ok(cases)
}

async fn case_named(bug: &str, config: &Config) -> Result<(Fingerprint, Token)> {
    if bug.starts_with("case1.") {
        let case: Token = bug.parse().map_err(anyhow::Error::msg)?;
        return Ok((Fingerprint::new("case", &case.label, bug, ""), case));
    }
    let fingerprint = Fingerprint::find(&bug.to_lowercase()).with_context(|| {
        format!(
            "`{}` is no fingerprint, case or record's folder",
            text::line(bug)
        )
    })?;
    let find = |history: &mut History| {
        let mut scopes = history.scopes()?;
        // The same fingerprint on an emulator may stand for another bug than the service has.
        scopes.sort_by_key(|it| (it.is_emulator, it.is_built_in()));
        for scope in scopes {
            if let Some(case) = history.cases(&scope, &fingerprint)?.into_iter().next() {
                terminal::say(&text::line(&format!("The case is from {scope}.")));
                return Ok(Some(case));
            }
        }
        Ok(None)
    };
    let case = History::with(&args::state_dir(config)?, find).await?;
    let case = case.with_context(|| {
        format!("the history has no bug {fingerprint}; `fuzz-host status` lists them")
    })?;
    Ok((fingerprint, case))
}
