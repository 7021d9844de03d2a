//! `fuzz-host file`, and the filing that ends a run.

use std::fs::{self, File};
use std::path::PathBuf;

use agentuity::DriverKind;
use anyhow::{Result, ensure};
use clap::Args;
use engine::exit::Exit;
use engine::filing::{Filer, Tracker};
use engine::finding::Finding;
use engine::record::{Record, Recorder, is_loopback};

use crate::args::{self, FormatArgs, ServiceArgs, words};
use crate::config::Config;
use crate::connect::{Connection, LOCAL_TASKS};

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
    } = recorder.record();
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
    let endpoint = connection.endpoint.environment.endpoint();
    // Once a finding has a task id, even the emulator's, it would never be filed for real.
    ensure!(
        header.on_loopback() == is_loopback(&endpoint),
        "this record is from {}, so it {}",
        if header.on_loopback() {
            "an emulator"
        } else {
            "a real service"
        },
        if args.service.local {
            "cannot be filed with --local".to_owned()
        } else {
            format!("is not filed at {endpoint}")
        }
    );

    let tracker = connection.tracker(&config.file_org);
    let chosen = |finding: &Finding| {
        let listed = finding.fingerprint.is_among(&config.known);
        only.iter().any(|word| names(finding, word)) || (only.is_empty() && !listed)
    };
    file_findings(&recorder, &*tracker, &config, chosen).await;
    connection.endpoint.close().await;

    let record = recorder.record();
    args.format.print(&record);
    for folder in args.records {
        reports::write_all(&Record::load(std::slice::from_ref(&folder))?, &folder)?;
    }
    Ok(if record.filing_failed() || recorder.broken() {
        Exit::Incomplete
    } else {
        Exit::Clean
    })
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
    };
    if !recorder.record().findings.is_empty() {
        let _turn = take_turn(config).await;
        filer.file(chosen).await;
    }
}

/// Keeps two filings on this machine from both taking one finding for new. Without the lock, filing
/// still goes ahead: a duplicate is less harm than a lost finding.
async fn take_turn(config: &Config) -> Option<File> {
    let folder = args::state_dir(config).ok()?;
    let lock = fs::create_dir_all(&folder)
        .and_then(|()| File::create(folder.join("filing.lock")))
        .ok()?;
    while matches!(lock.try_lock(), Err(fs::TryLockError::WouldBlock)) {
        tokio::time::sleep(agentuity::client::ms(50)).await;
    }
    Some(lock)
}
