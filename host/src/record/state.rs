//! What a record's events add up to. Its size barely grows with the number of runs.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use hdrhistogram::Histogram;
use jiff::Timestamp;

use super::{
    CommandRecord, Event, Header, JobKind, Leftover, Probe, Status, StepRecord, StepResult, Sweep,
};
use crate::exit::{Exit, Signal};
use crate::finding::{Filing, Finding, Fingerprint, Known};
use crate::plan::{ActionRef, Plan, Seed};

/// How many failed runs of a campaign keep their steps in memory and in its reports.
const MAX_DETAILED_RUNS: usize = 20;

/// How many distinct notes, and how many distinct problems, are kept.
const MAX_REMARKS: usize = 50;

#[derive(Clone, Debug)]
pub struct Record {
    /// That of the first job, where several are merged.
    pub header: Header,
    /// That of the job whose events come now.
    latest: Arc<Header>,
    /// How many jobs' events are in here.
    pub jobs: usize,
    pub sweep: Sweep,
    /// Every run that has ended.
    pub runs: Vec<RunBrief>,
    /// Runs under way, by number.
    pub live: BTreeMap<u64, RunDetail>,
    /// Ended runs in full: all of them, or a campaign's first failures.
    pub details: Vec<RunDetail>,
    pub findings: Vec<Entry>,
    /// Step results by action id, and by region and runtime.
    pub coverage: BTreeMap<String, BTreeMap<(String, String), Tally>>,
    /// By action id.
    pub actions: BTreeMap<String, ActionTotals>,
    pub planned_steps: usize,
    pub probes: Tally,
    /// Microseconds, by command.
    pub latency: BTreeMap<String, Histogram<u64>>,
    pub notes: Vec<String>,
    pub problems: Vec<String>,
    pub leftovers: Vec<Leftover>,
    pub epic_attempt: Option<String>,
    pub epic: Option<String>,
    /// Whether the epic's description names all its children.
    pub epic_listed: bool,
    pub sandboxes: u64,
    pub sandbox_ms: u64,
    pub wall_ms: u64,
    /// Time during which a driver call was under way.
    pub command_ms: u64,
    pub interrupted: Option<Signal>,
    /// Jobs with no `Finished` event: under way, or killed.
    pub unfinished: usize,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct RunBrief {
    pub number: u64,
    pub seed: Seed,
    pub status: Status,
}

#[derive(Clone, Debug)]
pub struct RunDetail {
    pub plan: Plan,
    /// The sandboxes that its steps ran in, in order.
    pub sandbox_ids: Vec<String>,
    pub steps: Vec<Step>,
    pub probe: Option<Probe>,
}

#[derive(Clone, Debug)]
pub struct Step {
    pub action: ActionRef,
    pub commands: Vec<CommandRecord>,
    /// Absent while it runs, and if the job was cut off during it.
    pub end: Option<StepRecord>,
}

/// What all the steps of one action add up to.
#[derive(Clone, Debug)]
pub struct ActionTotals {
    pub action: ActionRef,
    pub duration_ms: u64,
    /// That of the last step to give one, where a skip never replaces another's.
    pub reason: Option<String>,
    pub fingerprints: BTreeSet<Fingerprint>,
}

/// A distinct finding.
#[derive(Clone, Debug)]
pub struct Entry {
    pub finding: Finding,
    /// The job that gave this account of it.
    pub job: Arc<Header>,
    /// The start of the last job that met it.
    pub last_met: Timestamp,
    /// How often it was met.
    pub count: u64,
    pub filing: Option<Filing>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, serde::Serialize)]
pub struct Tally {
    pub pass: u64,
    pub fail: u64,
    pub skip: u64,
    pub error: u64,
}

impl Record {
    pub fn new(header: Header) -> Self {
        Record {
            latest: Arc::new(header.clone()),
            header,
            jobs: 1,
            sweep: Sweep::default(),
            runs: Vec::new(),
            live: BTreeMap::new(),
            details: Vec::new(),
            findings: Vec::new(),
            coverage: BTreeMap::new(),
            actions: BTreeMap::new(),
            planned_steps: 0,
            probes: Tally::default(),
            latency: BTreeMap::new(),
            notes: Vec::new(),
            problems: Vec::new(),
            leftovers: Vec::new(),
            epic_attempt: None,
            epic: None,
            epic_listed: false,
            sandboxes: 0,
            sandbox_ms: 0,
            wall_ms: 0,
            command_ms: 0,
            interrupted: None,
            unfinished: 1,
        }
    }

    /// Whether it holds many runs, and so is reported as a campaign.
    pub fn is_campaign(&self) -> bool {
        self.header.kind == JobKind::Campaign || self.jobs > 1
    }

    pub fn entry(&self, fingerprint: &Fingerprint) -> Option<&Entry> {
        self.findings
            .iter()
            .find(|entry| entry.finding.fingerprint == *fingerprint)
    }

    /// Whether this finding fails the job. A replay answers only for the bugs that it seeks.
    pub fn counts(&self, finding: &Finding) -> bool {
        let Header {
            fail_on_known,
            sought,
            ..
        } = &self.header;
        finding.is_bug()
            && (finding.known.is_none() || *fail_on_known)
            && (sought.is_empty() || sought.contains(&finding.label))
    }

    /// The outcome of the testing. A failed filing is no test failure.
    pub fn status(&self) -> Status {
        if self.test_exit() == Exit::Clean {
            Status::Success
        } else {
            Status::Failure
        }
    }

    pub fn exit(&self) -> Exit {
        match self.test_exit() {
            Exit::Clean if self.filing_failed() => Exit::Incomplete,
            exit => exit,
        }
    }

    pub fn filing_failed(&self) -> bool {
        self.findings
            .iter()
            .any(|entry| matches!(entry.filing, Some(Filing::Failed { .. })))
            || (self.epic.is_some() && !self.epic_listed)
    }

    fn test_exit(&self) -> Exit {
        if !self.leftovers.is_empty() {
            Exit::Leftovers
        } else if let Some(signal) = self.interrupted {
            Exit::Interrupted(signal)
        } else if self
            .findings
            .iter()
            .any(|entry| self.counts(&entry.finding))
        {
            Exit::NewBug
        } else if !self.problems.is_empty() || self.unfinished > 0 {
            Exit::Incomplete
        } else {
            Exit::Clean
        }
    }

    pub fn apply(&mut self, event: Event) {
        match event {
            Event::Started(header) => self.add_job(header),
            Event::Swept(sweep) => self.add_sweep(sweep),
            Event::Planned { run, plan } => {
                self.planned_steps += plan.steps.len();
                self.live.insert(
                    run,
                    RunDetail {
                        plan,
                        sandbox_ids: Vec::new(),
                        steps: Vec::new(),
                        probe: None,
                    },
                );
            }
            Event::SandboxReady { run, id } => {
                self.in_run(run, |detail| detail.sandbox_ids.push(id))
            }
            Event::StepStarted { run, action } => self.in_run(run, |detail| {
                // A step that is started over replaces its unfinished attempt.
                detail.steps.pop_if(|step| step.end.is_none());
                detail.steps.push(Step {
                    action,
                    commands: Vec::new(),
                    end: None,
                });
            }),
            Event::Command { run, command } => self.in_run(run, |detail| {
                if let Some(step) = detail.steps.last_mut() {
                    step.commands.push(command);
                }
            }),
            Event::StepEnded { run, step } => self.end_step(run, step),
            Event::Found(finding) => self.add_finding(*finding),
            Event::Seen { fingerprint, .. } => {
                if let Some(entry) = self.entry_mut(&fingerprint) {
                    entry.count += 1;
                }
            }
            Event::Triaging { .. } => {}
            Event::Probed { run, probe } => {
                self.probes.count(probe.result);
                self.in_run(run, |detail| detail.probe = Some(probe));
            }
            Event::RunEnded {
                run,
                status,
                sandboxes,
                sandbox_ms,
                timings_us,
            } => {
                self.sandboxes += u64::from(sandboxes);
                self.sandbox_ms = self.sandbox_ms.saturating_add(sandbox_ms);
                self.add_timings(timings_us);
                self.end_run(run, status);
            }
            Event::Noted(note) => remark(&mut self.notes, note),
            Event::Problem(problem) => remark(&mut self.problems, problem),
            Event::Left(leftover) => self.leftovers.push(leftover),
            Event::EpicAttempted { title } => self.epic_attempt = Some(title),
            Event::Epic { id, listed } => (self.epic, self.epic_listed) = (Some(id), listed),
            Event::Filed {
                fingerprint,
                filing,
            } => {
                if let Some(entry) = self.entry_mut(&fingerprint) {
                    entry.filing = Some(filing);
                }
            }
            Event::Finished {
                wall_ms,
                command_ms,
                interrupted,
            } => {
                // Shards run side by side, so their times do not add up.
                self.wall_ms = self.wall_ms.max(wall_ms);
                self.command_ms = self.command_ms.max(command_ms);
                self.interrupted = self.interrupted.or(interrupted);
                self.unfinished = self.unfinished.saturating_sub(1);
            }
        }
    }

    /// Ends the runs that a killed job left under way.
    pub(super) fn close_runs(&mut self) {
        while let Some(&run) = self.live.keys().next() {
            self.end_run(run, Status::Failure);
        }
    }

    fn add_job(&mut self, header: Header) {
        self.latest = Arc::new(header.clone());
        self.jobs += 1;
        self.unfinished += 1;
        self.header.shard = None;
        self.header.runs = self
            .header
            .runs
            .zip(header.runs)
            .map(|(ours, theirs)| ours.saturating_add(theirs));
        for action in header.actions {
            if !self.header.actions.contains(&action) {
                self.header.actions.push(action);
            }
        }
    }

    /// Of two accounts of one fault, it keeps the one that may be filed, and then the one that
    /// was triaged.
    fn add_finding(&mut self, finding: Finding) {
        let job = self.latest.clone();
        let Some(entry) = self.entry_mut(&finding.fingerprint) else {
            return self.findings.push(Entry {
                finding,
                last_met: job.started_at,
                job,
                count: 0,
                filing: None,
            });
        };
        let worth = |it: &Finding| (it.needs_grant.is_none(), it.triage.is_some());
        entry.last_met = entry.last_met.max(job.started_at);
        if worth(&finding) >= worth(&entry.finding) {
            (entry.finding, entry.job) = (finding, job);
        }
    }

    fn add_sweep(&mut self, sweep: Sweep) {
        for (region, counts) in sweep.regions {
            let total = self.sweep.regions.entry(region).or_default();
            total.found += counts.found;
            total.deleted += counts.deleted;
            total.failed += counts.failed;
        }
        self.sweep.snapshots_deleted += sweep.snapshots_deleted;
        self.sweep.failures.extend(sweep.failures);
    }

    fn add_timings(&mut self, timings_us: BTreeMap<String, Vec<u64>>) {
        for (command, timings) in timings_us {
            let histogram = self
                .latency
                .entry(command)
                .or_insert_with(|| Histogram::new(2).expect("2 digits are allowed"));
            for micros in timings {
                // The histogram resizes itself, and refuses only what no call can have taken.
                let _ = histogram.record(micros);
            }
        }
    }

    fn end_step(&mut self, run: u64, end: StepRecord) {
        let Some(RunDetail { plan, steps, .. }) = self.live.get_mut(&run) else {
            return;
        };
        let Some(step) = steps.last_mut() else { return };
        let place = (plan.sandbox.region.clone(), plan.sandbox.runtime.clone());
        self.coverage
            .entry(step.action.id.clone())
            .or_default()
            .entry(place)
            .or_default()
            .count(end.result);
        let totals = self.actions.entry(step.action.id.clone());
        totals
            .or_insert_with(|| ActionTotals::new(&step.action))
            .add(&end);
        step.end = Some(end);
    }

    fn end_run(&mut self, number: u64, status: Status) {
        let Some(detail) = self.live.remove(&number) else {
            return;
        };
        self.runs.push(RunBrief {
            number,
            seed: detail.plan.seed,
            status,
        });
        if !self.is_campaign()
            || (status == Status::Failure && self.details.len() < MAX_DETAILED_RUNS)
        {
            self.details.push(detail);
        }
    }

    fn in_run(&mut self, run: u64, change: impl FnOnce(&mut RunDetail)) {
        self.live.get_mut(&run).map(change);
    }

    fn entry_mut(&mut self, fingerprint: &Fingerprint) -> Option<&mut Entry> {
        self.findings
            .iter_mut()
            .find(|entry| entry.finding.fingerprint == *fingerprint)
    }
}

fn remark(remarks: &mut Vec<String>, text: String) {
    if remarks.len() < MAX_REMARKS && !remarks.contains(&text) {
        remarks.push(text);
    }
}

impl ActionTotals {
    fn new(action: &ActionRef) -> Self {
        ActionTotals {
            action: action.clone(),
            duration_ms: 0,
            reason: None,
            fingerprints: BTreeSet::new(),
        }
    }

    fn add(&mut self, step: &StepRecord) {
        self.duration_ms = self.duration_ms.saturating_add(step.duration_ms);
        self.fingerprints.extend(step.fingerprint.clone());
        if step.reason.is_some() && (self.reason.is_none() || step.result != StepResult::Skip) {
            self.reason.clone_from(&step.reason);
        }
    }
}

impl Entry {
    /// The task that tracks it, whoever filed that.
    pub fn task_id(&self) -> Option<&str> {
        match (&self.filing, &self.finding.known) {
            (
                Some(
                    Filing::Created { task } | Filing::Reopened { task } | Filing::Tracked { task },
                ),
                _,
            )
            | (_, Some(Known::Task { id: task, .. })) => Some(task),
            _ => None,
        }
    }

    /// Whether this record's filing created or reopened its task.
    pub fn filed(&self) -> bool {
        matches!(
            self.filing,
            Some(Filing::Created { .. } | Filing::Reopened { .. })
        )
    }

    /// Whether it still needs a task. Such a record is never pruned.
    pub fn unfiled(&self) -> bool {
        self.task_id().is_none() && self.finding.known != Some(Known::Configured)
    }
}

impl Tally {
    pub fn count(&mut self, result: StepResult) {
        *match result {
            StepResult::Pass => &mut self.pass,
            StepResult::Fail => &mut self.fail,
            StepResult::Skip => &mut self.skip,
            StepResult::Error => &mut self.error,
        } += 1;
    }

    pub fn total(self) -> u64 {
        self.pass + self.fail + self.skip + self.error
    }
}

impl std::iter::Sum for Tally {
    fn sum<I: Iterator<Item = Tally>>(tallies: I) -> Tally {
        tallies.fold(Tally::default(), |a, b| Tally {
            pass: a.pass + b.pass,
            fail: a.fail + b.fail,
            skip: a.skip + b.skip,
            error: a.error + b.error,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::super::samples;
    use super::*;
    use crate::finding::Triage;

    #[test]
    fn an_account_that_may_not_be_filed_never_replaces_one_that_may() {
        let mut record = Record::new(samples::header(JobKind::Campaign));
        let strangers = Finding {
            needs_grant: Some("grants = ['file']".into()),
            triage: Some(Triage::default()),
            ..samples::bug('a', "X1")
        };
        for finding in [samples::bug('a', "A1"), strangers] {
            record.apply(Event::Found(Box::new(finding)));
        }
        assert_eq!(record.findings[0].finding.action.id, "A1");
    }
}
