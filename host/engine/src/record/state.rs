//! What a record's events add up to. Each event goes to the part of the record that it is about.

use std::collections::BTreeSet;

use itertools::Itertools;

use super::{
    Coverage, Entry, Epic, Event, Findings, Header, JobKind, Leftover, Retest, Runs, Status, Sweep,
    Usage,
};
use crate::exit::{Exit, Signal};
use crate::history::Change;
use crate::run::Shard;

/// How many distinct notes, and how many distinct problems, are kept.
const MAX_REMARKS: usize = 50;

/// Why a record has no end.
const UNFINISHED: &str =
    "the record is incomplete, because the disk was full or its job was killed or is still running";

const FAILURE_CUT_OFF: &str = "its job was interrupted before a failure was recorded";

pub(super) const LINE_LOST: &str = "a line of the record is cut short, and what it said is lost";

const FINDING_LOST: &str = "a line of the record is cut short, and a finding is lost with it";

/// One job, or several merged, such as the shards of a campaign.
#[derive(Clone, Debug)]
pub struct Record {
    /// The first job's header, with the actions and the number of runs of all the jobs.
    pub header: Header,
    /// How many have been applied.
    pub events: u64,
    /// How many jobs were merged into it.
    pub jobs: usize,
    /// How many of them have no `Finished` event, because they are under way or were killed.
    pub unfinished: usize,
    /// How many lines of its files were cut short, and so are lost.
    pub cut_lines: usize,
    /// The names of the services that the jobs tested.
    pub services: Vec<String>,
    /// The seed and the shard of each job that was one.
    shards: Vec<(CampaignKey, Shard)>,
    /// The run and the check of each failure that has neither a finding nor a result yet.
    open_failures: BTreeSet<(u64, String)>,
    pub interrupted: Option<Signal>,
    pub sweep: Sweep,
    pub runs: Runs,
    pub coverage: Coverage,
    pub usage: Usage,
    pub findings: Findings,
    pub epic: Epic,
    pub notes: Vec<String>,
    pub problems: Vec<String>,
    pub leftovers: Vec<Leftover>,
    pub was_unreachable: bool,
    pub tested_too_little: bool,
    pub retests: Vec<Retest>,
    /// `None` if no history was asked.
    pub changes: Option<Vec<Change>>,
}

impl Record {
    pub fn new(header: Header) -> Self {
        Record {
            findings: Findings::new(header.clone()),
            services: vec![header.service_name()],
            shards: shard_of(&header).into_iter().collect(),
            header,
            events: 0,
            cut_lines: 0,
            jobs: 1,
            unfinished: 1,
            open_failures: BTreeSet::new(),
            interrupted: None,
            sweep: Sweep::default(),
            runs: Runs::default(),
            coverage: Coverage::default(),
            usage: Usage::default(),
            epic: Epic::default(),
            notes: Vec::new(),
            problems: Vec::new(),
            leftovers: Vec::new(),
            was_unreachable: false,
            tested_too_little: false,
            retests: Vec::new(),
            changes: None,
        }
    }

    /// Whether it holds many runs, and so is reported as a campaign.
    pub fn is_campaign(&self) -> bool {
        self.header.kind == JobKind::Campaign || self.jobs > 1
    }

    /// The outcome of the testing alone: unlike [`Record::exit`], it ignores a failed filing.
    pub fn status(&self) -> Status {
        match self.test_exit() {
            Exit::Clean => Status::Success,
            _ => Status::Failure,
        }
    }

    pub fn exit(&self) -> Exit {
        match self.test_exit() {
            Exit::Clean if self.filing_failed() => Exit::Incomplete,
            exit => exit,
        }
    }

    /// Why its job may have found something that is neither stored nor filed, if it may have.
    pub fn why_it_may_lack_findings(&self) -> Option<&'static str> {
        let has_open_failures = !self.open_failures.is_empty();
        // A job that files does so from memory, even on a full disk.
        let needed_its_end =
            self.cut_lines > 0 || !self.header.files || self.header.defers_findings;
        if self.unfinished > 0 && (needed_its_end || has_open_failures) {
            Some(UNFINISHED)
        } else if self.interrupted.is_some() && has_open_failures {
            Some(FAILURE_CUT_OFF)
        } else {
            let is_a_problem = |loss: &&str| self.problems.iter().any(|it| it == loss);
            [FINDING_LOST, LINE_LOST].into_iter().find(is_a_problem)
        }
    }

    /// Why it is not all that its job left, if it is not.
    pub fn why_incomplete(&self) -> Option<&'static str> {
        (self.unfinished > 0)
            .then_some(UNFINISHED)
            .or_else(|| self.why_it_may_lack_findings())
    }

    /// The first reason why its job was not done in full, if it was not. A bug is none.
    pub fn main_problem(&self) -> Option<String> {
        (self.problems.first().cloned())
            .or_else(|| Some(format!("this may still exist: {}", self.leftovers.first()?)))
            .or_else(|| Some(format!("it was interrupted by {}", self.interrupted?)))
            .or_else(|| self.why_incomplete().map(String::from))
            .or_else(|| self.filing_failed().then(|| "its filing failed".to_owned()))
    }

    /// What is wrong with its shards as a whole campaign, if anything is.
    pub fn shard_gap(&self) -> Option<String> {
        let campaigns = self
            .shards
            .iter()
            .into_group_map_by(|(campaign, it)| (campaign, it.count()));
        campaigns
            .into_iter()
            .sorted_by_key(|(key, _)| *key)
            .find_map(|(((seed, ..), count), shards)| {
                let times = |number: &u64| {
                    shards
                        .iter()
                        .filter(|(_, it)| it.number() == *number)
                        .count()
                };
                let number = (1..=count).find(|number| times(number) != 1)?;
                let how = if times(&number) == 0 {
                    "missing"
                } else {
                    "given more than once"
                };
                Some(format!(
                    "shard {number}/{count} of the campaign with seed {seed} is {how}"
                ))
            })
    }

    /// Whether it gave up on the service, or most of its runs could test nothing.
    pub fn was_down(&self) -> bool {
        let runs = &self.runs.ended;
        self.was_unreachable || runs.iter().filter(|it| it.was_down).count() * 2 > runs.len()
    }

    pub fn filing_failed(&self) -> bool {
        self.findings.filing_failed() || (self.epic.id.is_some() && !self.epic.listed)
    }

    fn test_exit(&self) -> Exit {
        if !self.leftovers.is_empty() {
            Exit::Leftovers
        } else if let Some(signal) = self.interrupted {
            Exit::Interrupted(signal)
        } else if self.findings.iter().any(Entry::fails_job) {
            Exit::NewBug
        } else if !self.problems.is_empty() || self.unfinished > 0 {
            Exit::Incomplete
        } else {
            Exit::Clean
        }
    }

    pub fn apply(&mut self, event: Event) {
        self.events += 1;
        match event {
            Event::Started(header) => self.add_job(header),
            Event::Swept(sweep) => self.sweep.add(sweep),
            Event::Planned { run, plan } => self.runs.start(run, plan),
            Event::SandboxReady { run, id } => self.runs.add_sandbox(run, id),
            Event::StepStarted { run, action } => self.runs.start_step(run, action),
            Event::Command { run, command } => {
                if let Some((step, _)) = self.runs.current_step(run) {
                    step.commands.push(command);
                }
            }
            Event::Failing { run, check } => _ = self.open_failures.insert((run, check)),
            Event::StepEnded { run, step: mut end } => {
                for check in &end.checks {
                    self.open_failures.remove(&(run, check.id.clone()));
                }
                if let Some((step, sandbox)) = self.runs.current_step(run) {
                    (end.checks.iter()).for_each(|it| self.findings.add_check(it, sandbox));
                    end.name_its_check(&step.action);
                    self.coverage.add(&step.action, sandbox, &end);
                    step.end = Some(end);
                }
            }
            Event::Found(finding) => {
                if let Some(check) = finding.check.as_ref().filter(|_| finding.is_bug()) {
                    self.open_failures.retain(|(_, id)| *id != check.id);
                }
                self.findings.add(*finding)
            }
            Event::Seen { fingerprint, .. } if self.findings.entry(&fingerprint).is_none() => {
                remark(&mut self.problems, FINDING_LOST.to_owned())
            }
            Event::Seen {
                fingerprint,
                input,
                at,
                ..
            } => self.findings.seen(&fingerprint, input, at),
            Event::Triaging { .. } => {}
            Event::Probed { run, probe } => self.runs.add_probe(run, probe),
            Event::RunEnded {
                run,
                status,
                sandboxes,
                sandbox_ms,
                timings_us,
                retried,
                medians_us,
                was_down,
            } => {
                self.usage.add_medians(medians_us);
                self.usage.add_run(sandboxes, sandbox_ms, timings_us);
                self.usage.add_retries(retried);
                self.runs.end(run, status, was_down, self.is_campaign());
            }
            Event::Unreachable {} => self.was_unreachable = true,
            Event::TestedTooLittle {} => self.tested_too_little = true,
            Event::Retested(retest) => {
                // One that a signal has cut off ends in doubt.
                if retest.doubt.is_none() {
                    self.open_failures.remove(&(0, retest.name.clone()));
                }
                self.usage
                    .add_sandboxes(retest.sandboxes, retest.sandbox_ms);
                self.retests.push(retest);
            }
            Event::Changed(changes) => self.changes.get_or_insert_default().extend(changes),
            Event::Noted(note) => remark(&mut self.notes, note),
            Event::Problem(problem) => remark(&mut self.problems, problem),
            Event::Left(leftover) => self.leftovers.push(leftover),
            Event::EpicAttempted { title } => self.epic.attempt = Some(title),
            Event::Epic { id, listed } => (self.epic.id, self.epic.listed) = (Some(id), listed),
            Event::Filed {
                fingerprint,
                filing,
            } => self.findings.set_filing(&fingerprint, filing),
            Event::Finished {
                wall_ms,
                command_ms,
                interrupted,
            } => {
                self.usage.add_job(wall_ms, command_ms);
                self.interrupted = self.interrupted.or(interrupted);
                self.unfinished = self.unfinished.saturating_sub(1);
            }
        }
    }

    /// Ends, as failures, the runs that a killed job left under way.
    pub(super) fn close_runs(&mut self) {
        while let Some(&run) = self.runs.live.keys().next() {
            self.runs
                .end(run, Status::Failure, false, self.is_campaign());
        }
    }

    fn add_job(&mut self, header: Header) {
        self.findings.start_job(header.clone());
        remark(&mut self.services, header.service_name());
        self.shards.extend(shard_of(&header));
        self.jobs += 1;
        self.unfinished += 1;
        self.header.shard = None;
        self.header.is_cli_untested |= header.is_cli_untested;
        let runs = self.header.runs.zip(header.runs);
        self.header.runs = runs.map(|(ours, theirs)| ours.saturating_add(theirs));
        for (ours, theirs) in [
            (&mut self.header.actions, header.actions),
            (&mut self.header.checks, header.checks),
        ] {
            *ours = ours.drain(..).chain(theirs).unique().collect();
        }
    }
}

/// The seed, the actions and checks, the number of runs and the org, which all shards of one campaign share.
type CampaignKey = (u64, Vec<String>, Option<u64>, String);

fn shard_of(job: &Header) -> Option<(CampaignKey, Shard)> {
    let shard = job.shard.as_ref()?.parse().ok()?;
    Some((
        (
            job.seed.0,
            [&job.actions[..], &job.checks].concat(),
            job.runs_in_all_shards,
            job.test_org.clone(),
        ),
        shard,
    ))
}

fn remark(remarks: &mut Vec<String>, text: String) {
    if remarks.len() < MAX_REMARKS && !remarks.contains(&text) {
        remarks.push(text);
    }
}
