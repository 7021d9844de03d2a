//! Wires the parts of a job together, and takes it through its stages: start, test, retest, file, remember, report.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};

use agentuity::CallError;
use agentuity::command::Trouble;
use agentuity::driver::ScriptRunner;
use anyhow::{Context, Result, anyhow};
use engine::cleanup::Sweeper;
use engine::journal::Journal;
use engine::plan::{Scheduler, Seed};
use engine::record::{self, Event, FORMAT_VERSION, Header, JobKind, Record, Recorder};
use engine::run::{
    self, Deadline, FetchUrl, FindingLog, Fixes, Job, Options, Points, Provisioning, Retests,
    Runtimes, StepRunner, Surroundings, Wanted,
};
use jiff::Timestamp;
use runtime::Catalog;

use crate::args::{self, ServiceArgs};
use crate::commands::file_findings;
use crate::config::Config;
use crate::connect::{Connection, LOCAL_TASKS};
use crate::memory::{Memory, Recalled};
use crate::signals::Signals;
use crate::terminal;

const LATE_START: &str = "the deadline came before testing could start; give --deadline more time";
const NO_ANSWER: &str = "the service had not answered at all when the deadline came";

/// What a job sets out to do. The record's header describes the fields.
#[derive(Default)]
pub struct Goal {
    pub kind: JobKind,
    pub seed: Seed,
    pub label: Option<String>,
    pub runs: Option<u64>,
    pub shard: Option<String>,
    pub runs_in_all_shards: Option<u64>,
    pub actions: Vec<String>,
    pub checks: Vec<String>,
    pub sought: Vec<String>,
    pub files: bool,
    pub fail_on_known: bool,
    /// Whether one run uses several sandboxes side by side.
    pub has_lanes: bool,
    pub deadline: Option<Duration>,
}

/// How a job tests.
pub struct Testing {
    pub catalog: Arc<Catalog>,
    pub options: Options,
    pub scheduler: Scheduler,
    pub max_live_sandboxes: usize,
    /// The regions that must exist.
    pub regions: Vec<String>,
    /// The runtimes that must be on offer.
    pub runtimes: Vec<String>,
    /// `None` for a job that has nothing to do with the history.
    pub retests: Option<Retests>,
}

/// A job that has its connection, its journal and its record, and has created nothing yet.
pub struct StartedJob<'a> {
    config: &'a Config,
    header: Header,
    connection: Connection,
    journal: Arc<Journal>,
    recorder: Recorder,
    signals: Signals,
    deadline: Option<Deadline>,
    folder: PathBuf,
    /// Whether the record is one of those in the state folder, which are pruned.
    is_in_state_folder: bool,
}

impl<'a> StartedJob<'a> {
    pub async fn start(
        goal: Goal,
        service: &ServiceArgs,
        config: &'a Config,
        out: Option<PathBuf>,
    ) -> Result<Self> {
        // Its length counts from then too, so that the two add up to its end.
        let started_at = Timestamp::now() - crate::STARTED.elapsed();
        let id = format!(
            "{}-{:08x}",
            started_at.strftime("%Y%m%d-%H%M%S"),
            rand::random::<u32>()
        );
        let folder = match &out {
            Some(folder) => folder.clone(),
            None => args::records_dir(config)?.join(&id),
        };
        let mut service = service.clone();
        service.emulator.conditions_seed = goal.seed.0;
        let deadline = goal.deadline.map(|length| Deadline {
            began: *crate::STARTED,
            length,
        });
        let connecting = Connection::open(&service, config, Some(folder.join(LOCAL_TASKS)));
        let connection = run::before(deadline.map(Deadline::for_testing), connecting)
            .await
            .context(LATE_START)??;
        deadline.inspect(|it| connection.client.end_at(it.for_everything()));
        let driver = connection.client.capabilities();
        let header = Header {
            format_version: FORMAT_VERSION,
            id,
            kind: goal.kind,
            started_at,
            tool_version: env!("CARGO_PKG_VERSION").to_owned(),
            seed: goal.seed,
            label: goal.label,
            runs: goal.runs,
            shard: goal.shard,
            runs_in_all_shards: goal.runs_in_all_shards,
            endpoint: connection.endpoint.environment.endpoint(),
            local: service.local.then(|| service.setup()),
            driver: driver.kind,
            cli_version: driver.cli_version.as_ref().map(ToString::to_string),
            sdk_version: driver.sdk_version.as_ref().map(ToString::to_string),
            is_cli_untested: driver.is_untested(),
            test_org: config.test_org.clone(),
            file_org: config.file_org.clone(),
            files: goal.files,
            fail_on_known: goal.fail_on_known,
            actions: goal.actions,
            checks: goal.checks,
            sought: goal.sought,
            defers_findings: goal.deadline.is_some() || goal.has_lanes,
        };
        let journal = Arc::new(if service.local {
            Journal::in_memory()
        } else {
            Journal::create(
                &args::journals_dir(config)?,
                &header.id,
                &header.endpoint,
                &header.test_org,
            )?
        });
        Ok(StartedJob {
            signals: Signals::watch(journal.clone())?,
            recorder: Recorder::create(&folder, header.clone()).inspect_err(|_| journal.close())?,
            is_in_state_folder: out.is_none(),
            deadline,
            config,
            header,
            connection,
            journal,
            folder,
        })
    }

    /// Does `work` with its progress shown, files, and writes the reports.
    pub async fn conduct(
        self,
        testing: Testing,
        work: impl AsyncFnOnce(&Arc<Job>),
    ) -> Result<Record> {
        let (config, folder, prunes) = (self.config, self.folder.clone(), self.is_in_state_folder);
        self.recorder
            .observe_with(Box::new(terminal::Progress::new()));
        let events = self.recorder.clone();
        let mut record = self.conduct_quietly(testing, work).await;
        // A record stays until the history has what it needs of it.
        let prunes = prunes && record.changes.is_some();
        let mut report = |write: &dyn Fn(&Record) -> Result<()>| {
            let problem = format!("{:#}", write(&record).err()?);
            terminal::error(&problem);
            events.problem(problem.clone());
            record.apply(Event::Problem(problem));
            Some(())
        };
        let failed = [
            report(&|it| reports::write_files(it, &folder)),
            report(&reports::write_step_summary),
        ];
        if failed.iter().any(Option::is_some) {
            // The exit status is 2 now, and no report that could be written may say otherwise.
            let _ = reports::write_files(&record, &folder);
        }
        terminal::say(&format!("Record and reports: {}", folder.display()));
        if prunes {
            record::prune(&args::records_dir(config)?);
        }
        Ok(record)
    }

    /// The same without progress and reports.
    pub async fn conduct_quietly(
        self,
        mut testing: Testing,
        work: impl AsyncFnOnce(&Arc<Job>),
    ) -> Record {
        let (recorder, cancel) = (&self.recorder, &self.signals.cancel);
        for problem in testing.catalog.problems() {
            recorder.problem(problem.clone());
        }
        let retests = testing.retests.take();
        let (memory, recalled) = match retests {
            Some(_) => self.recall().await,
            None => None,
        }
        .unzip();
        let Recalled { fixes, unfixed } = recalled.unwrap_or_default();
        match cancel.run_until_cancelled(self.prepare(&testing)).await {
            Some(Ok(runtimes)) => {
                let job = Arc::new(self.assemble(testing, runtimes, fixes));
                work(&job).await;
                match retests {
                    Some(retests) if recorder.record().was_down() => {
                        for case in retests.cases {
                            recorder.problem(format!(
                                "the standing case {} was not run, because of an outage",
                                case.name
                            ));
                        }
                    }
                    Some(retests) => {
                        job.retest(Retests {
                            bugs: unfixed,
                            ..retests
                        })
                        .await
                    }
                    None => {}
                }
            }
            Some(Err(error)) => recorder.problem(format!("{error:#}")),
            None => {}
        }
        self.journal.close();
        match &self.connection.client.crashes()[..] {
            [] => {}
            // Once may be this machine's doing.
            [cause] => self.warn(format!("The SDK's process died once: {cause}")),
            all @ [.., cause] => recorder.problem(format!(
                "the SDK's process died {} times: {cause}",
                all.len()
            )),
        }
        if self.header.files {
            let tracker = self.connection.tracker(&self.header.file_org);
            let filing = file_findings(recorder, &*tracker, self.config, |it| {
                it.needs_grant.is_none()
            });
            cancel.run_until_cancelled(filing).await;
        }
        if let Some(memory) = memory {
            self.remember(&memory).await;
        }
        let end = self.end();
        self.connection.endpoint.close().await;
        recorder.emit(end);
        recorder.record()
    }

    fn end(&self) -> Event {
        Event::Finished {
            wall_ms: crate::STARTED.elapsed().as_millis() as u64,
            command_ms: self.connection.client.meter().busy().as_millis() as u64,
            interrupted: self.signals.received(),
        }
    }

    /// A history that cannot be used makes the job incomplete, since a regression could go unseen.
    async fn recall(&self) -> Option<(Memory<'a>, Recalled)> {
        let memory = Memory::of(&self.header, self.config)
            .and_then(|it| it.await_job(&self.header.id, &self.folder).map(|()| it));
        // With `--local` and `--out`, a job needs no state folder.
        let tell = |error: &anyhow::Error| match self.header.local {
            Some(_) => self.warn(format!("{error:#}")),
            None => self.recorder.problem(format!("{error:#}")),
        };
        let memory = memory.inspect_err(tell).ok()?;
        let recalling = run::before(self.deadline.map(Deadline::for_testing), memory.recall());
        match self.signals.cancel.run_until_cancelled(recalling).await?? {
            Ok(recalled) => Some((memory, recalled)),
            Err(error) => {
                self.recorder.problem(format!("{error:#}"));
                None
            }
        }
    }

    /// What the deadline or a signal cuts off is left to the next job.
    async fn remember(&self, memory: &Memory<'_>) {
        let tracker_of = |org: &str| self.connection.tracker(org);
        let remembering = async {
            // The record itself ends later, since it also holds what the job has changed.
            let mut record = self.recorder.record();
            record.apply(self.end());
            match memory.remember(&record).await {
                Ok(changes) => self.recorder.emit(Event::Changed(changes)),
                Err(error) => return self.recorder.problem(format!("{error:#}")),
            }
            memory
                .pass_on(self.header.files.then_some(&tracker_of))
                .await
                .into_iter()
                .for_each(|it| self.warn(it));
        };
        let remembering = run::before(self.deadline.map(Deadline::for_everything), remembering);
        if self.signals.cancel.run_until_cancelled(remembering).await == Some(None) {
            self.warn("The deadline came before the history, the tasks of fixed bugs, the webhook and the metrics were all seen to. The next job does that.".to_owned());
        }
    }

    fn warn(&self, warning: String) {
        terminal::warn(&warning);
        self.recorder.note(warning);
    }

    async fn prepare(&self, testing: &Testing) -> Result<Runtimes> {
        let runtimes = self.check_offer(testing).await?;
        // An in-process emulator has no orphans, and a replay touches only what it creates.
        if self.header.local.is_none() && self.header.kind != JobKind::Replay {
            // A run does not wait, since the other sweep reports what it cannot delete.
            let _turn = args::sweeping_turn(self.config, Duration::ZERO).await;
            let sweeper = Sweeper {
                client: &self.connection.fastest,
                endpoint: &self.header.endpoint,
                journals: &args::journals_dir(self.config)?,
                orphan_age: self.config.orphan_age,
            };
            let swept = run::before(self.deadline.map(Deadline::for_testing), sweeper.sweep());
            let swept = swept.await.context(LATE_START)?;
            self.recorder.emit(Event::Swept(swept.sweep));
            for leftover in swept.leftovers {
                self.recorder.emit(Event::Left(leftover));
            }
        }
        Ok(runtimes)
    }

    async fn check_offer(&self, testing: &Testing) -> Result<Runtimes> {
        let wanted = Wanted {
            regions: testing.regions.clone(),
            runtimes: self.config.runtimes_or_usual(),
            exact_runtimes: testing.runtimes.clone(),
            takes_any_runtime: self.config.runtimes.is_empty(),
        };
        let (asking, began) = (
            run::check_offer(&self.connection.fastest, &wanted),
            Instant::now(),
        );
        let answer = run::before(self.deadline.map(Deadline::for_testing), asking).await;
        let is_stuck = |it: Deadline| began.elapsed() > it.stuck_after(self.config.slow_call);
        let is_the_services = |it: &CallError| it.trouble != Some(Trouble::OutOfTime);
        let error = match answer {
            Some(Err(error)) if error.downcast_ref().is_some_and(is_the_services) => error,
            None if self.deadline.is_some_and(is_stuck) => anyhow!(NO_ANSWER),
            answer => return answer.context(LATE_START)?,
        };
        self.recorder.emit(Event::Unreachable {});
        Err(error)
    }

    fn assemble(&self, testing: Testing, runtimes: Runtimes, fixes: Fixes) -> Job {
        let (config, header, events) = (self.config, &self.header, &*self.recorder);
        let tracker = self.connection.tracker(&header.file_org);
        Job {
            options: Options {
                kind: header.kind,
                shrink_time: config.shrink_time,
                max_error_rate: config.max_error_rate,
                ..testing.options
            },
            scheduler: testing.scheduler,
            points: Points::default(),
            surroundings: Arc::new(Surroundings {
                regions: config.regions.clone(),
                scripts: ScriptRunner::find(
                    config.cli.as_deref(),
                    self.connection.endpoint.environment.clone(),
                ),
            }),
            fastest: self.connection.fastest.clone(),
            client: self.connection.client.clone(),
            direct: self.connection.direct.clone(),
            provisioning: Provisioning::new(
                &header.id,
                self.journal.clone(),
                testing.max_live_sandboxes,
            ),
            steps: StepRunner {
                actions: testing.catalog,
                limits: config.limits.clone(),
                slow_call: config.slow_call,
                runtimes,
                fetch_url: FetchUrl::new(config.fetch_url.as_deref(), header).into(),
                service: header.service(),
                deadline: self.deadline,
                sought: header.sought.clone(),
            },
            findings: FindingLog::new(
                header.clone(),
                events.clone(),
                tracker,
                config.known.clone(),
                config.regression_grace,
            )
            .with_fixes(fixes),
            events: events.clone(),
            cancel: self.signals.cancel.clone(),
        }
    }
}
