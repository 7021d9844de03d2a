//! The facts that several formats show, drawn from a record.

use std::collections::BTreeMap;

use hdrhistogram::Histogram;
use itertools::Itertools;

use crate::finding::{Blame, Filing, Finding, Fingerprint, Known, TaskState};
use crate::plan::{ActionRef, SandboxSpec};
use crate::record::{
    ActionTotals, Entry, Probe, Record, RunBrief, RunDetail, Step, StepResult, Tally,
};
use crate::text::count;

pub(super) const PROBE: &str = "Exec on deleted sandbox returns clean error";

/// A line of the table of actions: one step of a run, or all of a campaign's steps of one action.
pub(super) struct Row<'a> {
    pub action: &'a ActionRef,
    /// For a campaign, the worst.
    pub result: StepResult,
    pub tally: Tally,
    /// For a campaign, the mean.
    pub duration_ms: u64,
    pub reason: Option<&'a str>,
    pub bugs: Vec<&'a Entry>,
    /// Absent for a campaign.
    pub step: Option<&'a Step>,
}

impl<'a> Row<'a> {
    pub fn of_step(record: &'a Record, step: &'a Step) -> Self {
        let end = step.end.as_ref();
        let result = end.map_or(StepResult::Error, |end| end.result);
        let mut tally = Tally::default();
        tally.count(result);
        Row {
            action: &step.action,
            result,
            tally,
            duration_ms: end.map_or(0, |end| end.duration_ms),
            reason: end.map_or(Some("cut off before it ended"), |end| end.reason.as_deref()),
            bugs: entries(record, end.and_then(|end| end.fingerprint.as_ref())),
            step: Some(step),
        }
    }

    fn of_totals(record: &'a Record, totals: &'a ActionTotals) -> Self {
        let tally = action_tally(record, &totals.action.id);
        Row {
            action: &totals.action,
            result: worst(tally),
            tally,
            duration_ms: totals.duration_ms / tally.total().max(1),
            reason: totals.reason.as_deref(),
            bugs: entries(record, &totals.fingerprints),
            step: None,
        }
    }

    /// Whether it failed, and only in ways that were known before.
    pub fn known(&self) -> bool {
        self.result == StepResult::Fail
            && !self.bugs.is_empty()
            && self.bugs.iter().all(|bug| bug.finding.known.is_some())
    }

    /// Such as `PASS`, `FAIL (known)`, or for a campaign `FAIL (9 pass, 1 fail)`.
    pub fn verdict(&self) -> String {
        let known = self.known().then(|| "known".to_owned());
        let remarks = known
            .into_iter()
            .chain(self.step.is_none().then(|| tally_words(self.tally)))
            .join("; ");
        match remarks.as_str() {
            "" => capitals(self.result),
            _ => format!("{} ({remarks})", capitals(self.result)),
        }
    }
}

pub(super) fn rows(record: &Record) -> Vec<Row<'_>> {
    if !record.is_campaign() {
        return details(record)
            .flat_map(|run| &run.steps)
            .map(|step| Row::of_step(record, step))
            .collect();
    }
    let totals = record
        .actions
        .values()
        .sorted_by_key(|totals| id_order(&totals.action.id));
    totals
        .map(|totals| Row::of_totals(record, totals))
        .collect()
}

fn entries<'a>(
    record: &'a Record,
    fingerprints: impl IntoIterator<Item = &'a Fingerprint>,
) -> Vec<&'a Entry> {
    fingerprints
        .into_iter()
        .filter_map(|fingerprint| record.entry(fingerprint))
        .collect()
}

/// The runs whose steps the record holds, ended or not.
pub(super) fn details(record: &Record) -> impl Iterator<Item = &RunDetail> {
    record.details.iter().chain(record.live.values())
}

/// The run of a job that has just one.
pub(super) fn only_run(record: &Record) -> Option<&RunDetail> {
    details(record)
        .exactly_one()
        .ok()
        .filter(|_| !record.is_campaign())
}

pub(super) fn runs_in_order(record: &Record) -> impl Iterator<Item = &RunBrief> {
    record.runs.iter().sorted_by_key(|run| run.number)
}

/// New before known, bugs before enhancements, and then by priority.
pub(super) fn findings(record: &Record) -> Vec<&Entry> {
    let order = |entry: &&Entry| {
        (
            entry.finding.known.is_some(),
            entry.finding.finding_type,
            entry.finding.priority,
        )
    };
    record.findings.iter().sorted_by_key(order).collect()
}

/// Sorts `A2` before `A10`.
pub(super) fn id_order(id: &str) -> (&str, usize, &str) {
    (
        id.trim_end_matches(|c: char| c.is_ascii_digit()),
        id.len(),
        id,
    )
}

pub(super) fn action_tally(record: &Record, id: &str) -> Tally {
    record
        .coverage
        .get(id)
        .into_iter()
        .flat_map(BTreeMap::values)
        .copied()
        .sum()
}

pub(super) fn total_tally(record: &Record) -> Tally {
    rows(record).iter().map(|row| row.tally).sum()
}

/// Step results by region, and by runtime.
pub(super) fn tallies_by_place(record: &Record) -> [BTreeMap<&str, Tally>; 2] {
    let mut tallies: [BTreeMap<&str, Tally>; 2] = Default::default();
    for ((region, runtime), tally) in record.coverage.values().flatten() {
        for (totals, key) in tallies.iter_mut().zip([region, runtime]) {
            let total = totals.entry(key).or_default();
            *total = [*total, *tally].into_iter().sum();
        }
    }
    tallies
}

/// The regions in use, and the runtimes.
pub(super) fn places(record: &Record) -> [Vec<&str>; 2] {
    let planned = details(record).map(|run| &run.plan.sandbox).map(
        |SandboxSpec {
             region, runtime, ..
         }| (region, runtime),
    );
    let covered = record
        .coverage
        .values()
        .flat_map(BTreeMap::keys)
        .map(|(region, runtime)| (region, runtime));
    let (regions, runtimes): (Vec<_>, Vec<_>) = planned.chain(covered).unzip();
    [regions, runtimes].map(|names| {
        names
            .into_iter()
            .map(String::as_str)
            .sorted()
            .dedup()
            .collect()
    })
}

/// The actions that the job could have selected, and never ran.
pub(super) fn not_covered(record: &Record) -> Vec<&str> {
    let ids = record.header.actions.iter().map(String::as_str);
    ids.filter(|id| !record.coverage.contains_key(*id))
        .sorted_by_key(|id| id_order(id))
        .collect()
}

pub(super) fn worst(tally: Tally) -> StepResult {
    match tally {
        Tally { fail: 1.., .. } => StepResult::Fail,
        Tally { error: 1.., .. } => StepResult::Error,
        Tally { pass: 1.., .. } => StepResult::Pass,
        _ => StepResult::Skip,
    }
}

pub(super) fn tally_words(tally: Tally) -> String {
    let parts = [
        (tally.pass, "pass"),
        (tally.fail, "fail"),
        (tally.skip, "skip"),
        (tally.error, "error"),
    ];
    parts
        .iter()
        .filter(|(number, _)| *number > 0)
        .map(|(number, word)| format!("{number} {word}"))
        .join(", ")
}

pub(super) fn capitals(result: StepResult) -> String {
    result.to_string().to_uppercase()
}

/// The probe of a single run, or the sum of many runs' probes.
pub(super) fn probe(record: &Record) -> Probe {
    match (
        only_run(record).and_then(|run| run.probe.clone()),
        record.probes,
    ) {
        (Some(probe), _) => probe,
        (None, tally) if tally.total() == 0 => Probe {
            result: StepResult::Skip,
            details: "No sandbox was probed".into(),
        },
        (None, tally) => Probe {
            result: worst(tally),
            details: format!("{}: {}", count(tally.total(), "probe"), tally_words(tally)),
        },
    }
}

/// Such as `usw (US West)`.
pub(super) fn region_name(region: &str) -> String {
    match region {
        "usw" => "usw (US West)",
        "usc" => "usc (US Central)",
        "use" => "use (US East)",
        other => other,
    }
    .to_owned()
}

/// Where a finding stands with the task tracker, in a few words.
pub(super) fn standing(record: &Record, entry: &Entry) -> String {
    match (&entry.filing, &entry.finding.known) {
        (Some(Filing::Created { .. }), _) => "filed",
        (Some(Filing::Reopened { .. }), _) => "reopened as a regression",
        (
            _,
            Some(Known::Task {
                state: TaskState::Done,
                ..
            }),
        ) => "its task is done, and the fix may not be deployed yet",
        (
            _,
            Some(Known::Task {
                state: TaskState::Cancelled,
                ..
            }),
        ) => "its task was cancelled",
        (Some(Filing::Tracked { .. }), _) | (_, Some(Known::Task { .. })) => "already tracked",
        (_, Some(Known::Configured)) => "listed as known in the configuration",
        (Some(Filing::HeldBack), _) => "held back by the cap on tasks",
        (Some(Filing::Failed { error }), _) => return format!("filing failed: {error}"),
        (None, _) if entry.finding.needs_grant.is_some() => "its plugin has no grant to file",
        (None, _) if !record.header.files => "filing is off",
        (None, _) => "filing did not get to it",
    }
    .to_owned()
}

/// What else is known of a finding, such as `reproduced 2 of 2` and `seen 14 times`.
pub(super) fn traits(entry: &Entry) -> Vec<String> {
    let Finding { triage, known, .. } = &entry.finding;
    let blame = triage
        .as_ref()
        .and_then(|triage| triage.blame)
        .map(|blame| match blame {
            Blame::Cli => "the fault is in the CLI",
            Blame::Service => "the fault is in the service",
        });
    let traits = [
        (entry.count > 1).then(|| format!("seen {} times", entry.count)),
        triage.as_ref().map(|triage| triage.confirmation()),
        blame.map(String::from),
        (*known == Some(Known::CliFault)).then(|| "a known fault of this CLI version".to_owned()),
    ];
    traits.into_iter().flatten().collect()
}

/// A command's latency in milliseconds.
#[derive(Clone, Copy, serde::Serialize)]
pub(super) struct Latency {
    pub calls: u64,
    pub p50_ms: f64,
    pub p90_ms: f64,
    pub p99_ms: f64,
    pub max_ms: f64,
}

impl Latency {
    pub fn of(micros: &Histogram<u64>) -> Self {
        let [p50_ms, p90_ms, p99_ms, max_ms] =
            [0.5, 0.9, 0.99, 1.0].map(|share| micros.value_at_quantile(share) as f64 / 1000.0);
        Latency {
            calls: micros.len(),
            p50_ms,
            p90_ms,
            p99_ms,
            max_ms,
        }
    }

    /// The percentiles and the maximum, with as many digits as the histogram has.
    pub fn words(self) -> [String; 4] {
        [self.p50_ms, self.p90_ms, self.p99_ms, self.max_ms].map(|ms| match ms {
            ..10.0 => format!("{ms:.1}ms"),
            ..1000.0 => format!("{ms:.0}ms"),
            _ => format!("{:.1}s", ms / 1000.0),
        })
    }
}

pub(super) fn sandbox_minutes(record: &Record) -> f64 {
    (record.sandbox_ms as f64 / 600.0).round() / 100.0
}
