//! `fuzz-host file`, and the filing that ends a run.

use std::fs::{self, File};
use std::path::PathBuf;

use anyhow::{Result, ensure};
use clap::Args;

use super::args::{self, FormatArgs, ServiceArgs, words};
use super::connect::{Connection, LOCAL_TASKS};
use crate::config::{Config, DriverKind};
use crate::exit::Exit;
use crate::filing::{Filer, Tracker};
use crate::finding::Finding;
use crate::record::{Record, Recorder, is_loopback};
use crate::{report, text};

#[derive(Args)]
pub struct FileArgs {
    /// The folders of records. They are filed together, under one epic
    #[arg(value_name = "DIR", required = true)]
    records: Vec<PathBuf>,

    /// File only these findings, named by fingerprint or by action id
    #[arg(long, value_name = "ID,ID")]
    only: Vec<String>,

    #[command(flatten)]
    format: FormatArgs,

    #[command(flatten)]
    service: ServiceArgs,
}

pub async fn file(mut args: FileArgs, mut config: Config) -> Result<Exit> {
    let recorder = Recorder::reopen(&args.records)?;
    let Record {
        header, findings, ..
    } = recorder.read(Record::clone);
    let only = words(&args.only);
    let names = |finding: &Finding, word: &String| {
        [finding.fingerprint.as_str(), &finding.action.id]
            .iter()
            .any(|name| name.eq_ignore_ascii_case(word))
    };
    for word in &only {
        let found = findings.iter().any(|entry| names(&entry.finding, word));
        ensure!(
            found,
            "no finding has the fingerprint or action `{}`; `fuzz-host report` shows them",
            text::line(word)
        );
    }
    ensure!(
        header.on_loopback() || !args.service.local,
        "this record is from a real service, so it cannot be filed with --local"
    );

    args.service.local |= header.local.is_some();
    (config.test_org, config.file_org) = (header.test_org.clone(), header.file_org.clone());
    config.driver = config
        .driver
        .or((header.driver == DriverKind::Api).then_some(DriverKind::Api));
    args.service.apply(&mut config);
    let connection = Connection::open(
        &args.service,
        &config,
        Some(args.records[0].join(LOCAL_TASKS)),
    )
    .await?;
    let endpoint = connection.site.environment.endpoint();
    // Once a finding has a task id, even the emulator's, it would never be filed for real.
    ensure!(
        header.on_loopback() == is_loopback(&endpoint),
        "this record is from {}, so it is not filed at {endpoint}",
        if header.on_loopback() {
            "an emulator"
        } else {
            "a real service"
        }
    );

    let tracker = Tracker::new(connection.service.in_org(&config.file_org));
    let chosen = |finding: &Finding| {
        let listed = config.lists_as_known(finding.fingerprint.as_str());
        only.iter().any(|word| names(finding, word)) || (only.is_empty() && !listed)
    };
    file_findings(&recorder, &tracker, &config, chosen).await;
    connection.site.close().await;

    let record = recorder.read(Record::clone);
    args.format.print(&record);
    for folder in args.records {
        report::write_all(&Record::load(std::slice::from_ref(&folder))?, &folder)?;
    }
    Ok(if record.filing_failed() || recorder.broken() {
        Exit::Incomplete
    } else {
        Exit::Clean
    })
}

pub async fn file_findings(
    recorder: &Recorder,
    tracker: &Tracker,
    config: &Config,
    chosen: impl Fn(&Finding) -> bool,
) {
    let filer = Filer {
        recorder,
        tracker,
        max_tasks: config.max_tasks,
        regression_grace: config.regression_grace,
    };
    if recorder.read(|record| !record.findings.is_empty()) {
        let _turn = take_turn(config).await;
        filer.file(chosen).await;
    }
}

/// Keeps two filings on this machine from both finding a fault new. Without the lock, filing
/// still goes ahead: a duplicate is less harm than a lost finding.
async fn take_turn(config: &Config) -> Option<File> {
    let folder = args::state_dir(config).ok()?;
    let lock = fs::create_dir_all(&folder)
        .and_then(|()| File::create(folder.join("filing.lock")))
        .ok()?;
    while matches!(lock.try_lock(), Err(fs::TryLockError::WouldBlock)) {
        tokio::time::sleep(crate::service::ms(50)).await;
    }
    Some(lock)
}
