//! `fuzz-host file`, and the filing that ends a run.

use std::collections::{BTreeMap, HashMap};
use std::fs::File;
use std::path::PathBuf;
use std::slice;
use std::time::Duration;

use agentuity::DriverKind;
use anyhow::{Result, ensure};
use clap::Args;
use engine::exit::Exit;
use engine::filing::{Filer, Tracker};
use engine::finding::{Finding, Known};
use engine::history::Scope;
use engine::permission::may_file;
use engine::record::{Entry, Header, JobKind, Record, Recorder, is_loopback};
use itertools::Itertools;

use super::report::note_shard_gap;
use crate::args::{self, FormatArgs, ServiceArgs, TellingArgs, words};
use crate::config::Config;
use crate::connect::{Connection, LOCAL_TASKS};
use crate::memory::Memory;
use crate::terminal;

#[derive(Args)]
pub struct FileArgs {
    /// The folders of records. Those of one filing org are filed together, under one epic
    #[arg(value_name = "DIR", required = true)]
    records: Vec<PathBuf>,

    /// File only these findings, named by fingerprint, action or check
    #[arg(long, value_name = "ID,ID")]
    only: Vec<String>,

    #[command(flatten)]
    format: FormatArgs,

    #[command(flatten)]
    service: ServiceArgs,

    #[command(flatten)]
    telling: TellingArgs,
}

pub async fn file(mut args: FileArgs, mut config: Config) -> Result<Exit> {
    args.telling.apply(&mut config)?;
    let all = Record::load(&args.records)?;
    let only = words(&args.only);
    for word in &only {
        ensure!(
            all.findings
                .iter()
                .any(|entry| is_named(&entry.finding, word)),
            "no finding has the fingerprint or action `{}`; `fuzz-host report` shows them",
            text::line(word)
        );
    }
    args.service.local |= all.header.local.is_some();
    let chosen = |finding: &Finding| match only.as_slice() {
        [] => !finding.is_muted(&config.known),
        only => only.iter().any(|word| is_named(finding, word)),
    };

    let mut is_complete = true;
    let mut by_org: BTreeMap<String, (Config, Vec<PathBuf>)> = BTreeMap::new();
    for folder in &args.records {
        let record = Record::load(slice::from_ref(folder))?;
        if let Some(why) = record.why_it_may_lack_findings() {
            is_complete = false;
            terminal::error(&format!(
                "{}: {why}, so it may lack findings",
                folder.display()
            ));
        }
        let config = as_recorded(&record.header, &args.service, config.clone());
        let (_, folders) = by_org
            .entry(config.file_org.clone())
            .or_insert((config, Vec::new()));
        folders.push(folder.clone());
    }
    let mut filed = Vec::new();
    for (config, folders) in by_org.values() {
        let (recorder, is_remembered) =
            file_together(folders, &args.service, config, chosen).await?;
        let record = recorder.record();
        is_complete &= is_remembered && !record.filing_failed() && !recorder.broken();
        let named = record
            .findings
            .iter()
            .filter(|it| !only.is_empty() && chosen(&it.finding));
        for Entry { finding, .. } in named.filter(|it| it.task_id().is_none()) {
            is_complete = false;
            let why = match missing_grant(finding, config) {
                Some(line) => format!("its plugin may not file; add to the configuration: {line}"),
                None if finding.known == Some(Known::Configured) => {
                    "it was listed under `known`".to_owned()
                }
                None => "its filing failed or was held back".to_owned(),
            };
            terminal::error(&format!(
                "{} has no task, because {why}",
                finding.fingerprint
            ));
        }
        filed.push(record);
    }

    // What is in memory has the tasks' ids even if the disk is full.
    let mut record = (filed.into_iter().exactly_one()).or_else(|_| Record::load(&args.records))?;
    note_shard_gap(&mut record);
    args.format.print(&record);
    for folder in &args.records {
        reports::write_all(&Record::load(slice::from_ref(folder))?, folder)?;
    }
    Ok(if is_complete {
        Exit::Clean
    } else {
        Exit::Incomplete
    })
}

fn is_named(finding: &Finding, word: &str) -> bool {
    let names = [finding.fingerprint.as_str(), &finding.action.id].into_iter();
    names
        .chain(finding.check.as_ref().map(|it| it.id.as_str()))
        .any(|name| name.eq_ignore_ascii_case(word))
}

/// The configuration that would let the finding's plugin file, if it still may not.
fn missing_grant<'a>(finding: &'a Finding, config: &Config) -> Option<&'a str> {
    let line = finding.needs_grant.as_deref();
    line.filter(|_| !may_file(&config.plugins, &finding.action))
}

/// A record's own orgs beat the configuration's, and a flag beats both.
fn as_recorded(header: &Header, flags: &ServiceArgs, mut config: Config) -> Config {
    (config.test_org, config.file_org) = (header.test_org.clone(), header.file_org.clone());
    let recorded = (header.driver != DriverKind::Cli).then_some(DriverKind::Api);
    config.driver = config.driver.or(recorded);
    flags.apply(&mut config);
    config
}

/// Files records of one filing org, under one epic, and says whether they are in the history.
async fn file_together(
    folders: &[PathBuf],
    service: &ServiceArgs,
    config: &Config,
    chosen: impl Fn(&Finding) -> bool,
) -> Result<(Recorder, bool)> {
    let recorder = Recorder::reopen(folders)?;
    let on_loopback = recorder.record().header.on_loopback();
    let connection = Connection::open(service, config, Some(folders[0].join(LOCAL_TASKS))).await?;
    let endpoint = connection.endpoint.environment.endpoint();
    // Once a finding has a task id, even the emulator's, it would never be filed for real.
    ensure!(
        on_loopback == is_loopback(&endpoint),
        "this record is from {}, so it {}",
        if on_loopback {
            "an emulator"
        } else {
            "a real service"
        },
        if service.local {
            "cannot be filed with --local".to_owned()
        } else {
            format!("is not filed at {endpoint}")
        }
    );
    let tracker = connection.tracker(&config.file_org);
    file_findings(&recorder, &*tracker, config, |it| {
        chosen(it) && missing_grant(it, config).is_none()
    })
    .await;
    let remembered = remember(folders, config, &connection)
        .await
        .inspect_err(|error| terminal::error(&format!("{error:#}")));
    connection.endpoint.close().await;
    Ok((recorder, remembered.is_ok()))
}

async fn remember(folders: &[PathBuf], config: &Config, connection: &Connection) -> Result<()> {
    let mut by_scope = HashMap::new();
    for folder in folders {
        let record = Record::load(slice::from_ref(folder))?;
        let memory = Memory::of(&record.header, config);
        // With `--local` and `--out`, a job needs no state folder.
        let needs_none = record.header.local.is_some() && memory.is_err();
        if record.header.kind != JobKind::Replay && !needs_none {
            let memory = memory?;
            memory.remember(&record).await?;
            by_scope.insert(Scope::of(&record.header), memory);
        }
    }
    for (scope, memory) in by_scope {
        let tracker_of = |org: &str| connection.tracker(org);
        // Another service's tasks are not within this connection's reach.
        let is_here = scope.service == connection.endpoint.environment.endpoint();
        memory
            .pass_on(is_here.then_some(&tracker_of))
            .await
            .iter()
            .for_each(|it| terminal::warn(it));
    }
    Ok(())
}

pub async fn file_findings(
    recorder: &Recorder,
    tracker: &dyn Tracker,
    config: &Config,
    chosen: impl Fn(&Finding) -> bool,
) {
    let filer = Filer {
        recorder,
        tracker,
        max_tasks: config.max_tasks,
        regression_grace: config.regression_grace,
        assignee: config.assignee.as_deref(),
    };
    if !recorder.record().findings.is_empty() {
        let _turn = filing_turn(config).await;
        filer.file(chosen).await;
    }
}

/// Keeps two filings on this machine from both taking one finding for new. Without the lock, filing
/// still goes ahead: a duplicate is less harm than a lost finding.
pub async fn filing_turn(config: &Config) -> Option<File> {
    engine::files::take_turn(&args::state_dir(config).ok()?, "filing.lock", Duration::MAX)
        .await
        .ok()
}
