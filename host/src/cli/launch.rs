//! The frame around every job that creates sandboxes: record, journal, sweep, filing and reports.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Instant;

use anyhow::Result;
use jiff::Timestamp;

use super::args::{self, ServiceArgs};
use super::connect::{Connection, LOCAL_TASKS};
use super::file::file_findings;
use super::signals::Signals;
use crate::cleanup::Sweeper;
use crate::config::Config;
use crate::journal::Journal;
use crate::plan::Seed;
use crate::plugin::Catalog;
use crate::record::{self, Event, FORMAT_VERSION, Header, JobKind, Observer, Record, Recorder};
use crate::run::{Job, Options, Parts};
use crate::{report, terminal};

pub struct Launch {
    pub kind: JobKind,
    pub config: Config,
    pub service: ServiceArgs,
    pub catalog: Arc<Catalog>,
    pub options: Options,
    pub seed: Seed,
    pub runs: Option<u64>,
    pub shard: Option<String>,
    pub actions: Vec<String>,
    pub sought: Vec<String>,
    /// The regions that must exist.
    pub regions: Vec<String>,
    pub files: bool,
    pub fail_on_known: bool,
    pub out: Option<PathBuf>,
    pub observer: Option<Box<dyn Observer>>,
    /// When the process began its work, loading plugins included.
    pub start: Instant,
}

impl Launch {
    /// Runs `work` inside the frame, and writes the reports. An `Err` means that nothing was created.
    pub async fn conduct(mut self, work: impl AsyncFnOnce(&Arc<Job>)) -> Result<Record> {
        let (mut record, folder) = self.record(work).await?;
        match report::write_all(&record, &folder) {
            Ok(()) => terminal::say(&format!("Record and reports: {}", folder.display())),
            Err(error) => {
                terminal::error(&format!("{error:#}"));
                record.apply(Event::Problem(format!("{error:#}")));
            }
        }
        if self.out.is_none() {
            record::prune(&args::records_dir(&self.config)?);
        }
        Ok(record)
    }

    /// The same without reports. Gives the record and its folder.
    pub async fn record(&mut self, work: impl AsyncFnOnce(&Arc<Job>)) -> Result<(Record, PathBuf)> {
        let started_at = Timestamp::now();
        let id = format!(
            "{}-{:08x}",
            started_at.strftime("%Y%m%d-%H%M%S"),
            rand::random::<u32>()
        );
        let folder = match &self.out {
            Some(folder) => folder.clone(),
            None => args::records_dir(&self.config)?.join(&id),
        };
        let connection =
            Connection::open(&self.service, &self.config, Some(folder.join(LOCAL_TASKS))).await?;
        let header = self.header(id, started_at, &connection);
        let journal = Arc::new(if self.service.local {
            Journal::in_memory()
        } else {
            Journal::create(
                &args::journals_dir(&self.config)?,
                &header.id,
                &header.endpoint,
                &header.test_org,
            )?
        });
        let signals = Signals::watch(journal.clone())?;
        let mut recorder = Recorder::create(&folder, header).inspect_err(|_| journal.close())?;
        if let Some(observer) = self.observer.take() {
            recorder = recorder.observed_by(observer);
        }

        let job = Job::new(Parts {
            config: self.config.clone(),
            options: self.options,
            catalog: self.catalog.clone(),
            service: connection.service,
            direct: connection.direct,
            recorder,
            journal: journal.clone(),
            cancel: signals.cancel.clone(),
        });
        self.catalog
            .problems()
            .iter()
            .for_each(|problem| job.problem(problem.clone()));
        match job.cancel.run_until_cancelled(self.prepare(&job)).await {
            Some(Ok(())) => work(&job).await,
            Some(Err(error)) => job.problem(format!("{error:#}")),
            None => {}
        }
        journal.close();
        if self.files {
            job.cancel
                .run_until_cancelled(file_findings(
                    &job.recorder,
                    &job.tracker,
                    &job.config,
                    |_| true,
                ))
                .await;
        }
        connection.site.close().await;

        let (wall_ms, command_ms) = (
            self.start.elapsed().as_millis() as u64,
            job.service.busy().as_millis() as u64,
        );
        job.recorder.emit(Event::Finished {
            wall_ms,
            command_ms,
            interrupted: signals.received(),
        });
        Ok((job.recorder.read(Record::clone), folder))
    }

    async fn prepare(&self, job: &Job) -> Result<()> {
        job.preflight(&self.regions).await?;
        // An in-process emulator has only just started, and a replay touches nothing but its own.
        if !self.service.local && self.kind != JobKind::Replay {
            let journals = args::journals_dir(&job.config)?;
            let sweeper = Sweeper {
                service: &job.service,
                endpoint: &job.header.endpoint,
                journals: &journals,
                orphan_age: job.config.orphan_age,
            };
            job.recorder.emit(Event::Swept(sweeper.sweep().await.sweep));
        }
        Ok(())
    }

    fn header(&self, id: String, started_at: Timestamp, connection: &Connection) -> Header {
        Header {
            format_version: FORMAT_VERSION,
            id,
            kind: self.kind,
            started_at,
            tool_version: env!("CARGO_PKG_VERSION").to_owned(),
            seed: self.seed,
            runs: self.runs,
            shard: self.shard.clone(),
            endpoint: connection.site.environment.endpoint(),
            local: self.service.local.then(|| self.service.setup()),
            driver: connection.driver,
            cli_version: connection.service.cli_version().map(ToString::to_string),
            test_org: self.config.test_org.clone(),
            file_org: self.config.file_org.clone(),
            files: self.files,
            fail_on_known: self.fail_on_known,
            actions: self.actions.clone(),
            sought: self.sought.clone(),
        }
    }
}
