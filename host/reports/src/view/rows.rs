//! The rows of the table of actions.

use engine::finding::Fingerprint;
use engine::plan::ActionRef;
use engine::record::{ActionTotals, CheckTotals, Coverage, RunDetail, Step, StepResult, Tally};
use engine::run::NOT_REACHED;
use itertools::Itertools;

use super::{FindingView, id_order};

/// One step of a run, or all of a campaign's steps of one action.
#[derive(Clone)]
pub struct Row<'a> {
    pub action: &'a ActionRef,
    /// For a campaign, the worst.
    pub result: StepResult,
    pub tally: Tally,
    /// For a campaign, the mean.
    pub duration_ms: u64,
    pub reason: Option<&'a str>,
    pub bugs: Vec<FindingView<'a>>,
    pub checks: Vec<CheckRow<'a>>,
    /// Absent for a campaign.
    pub step: Option<&'a Step>,
}

/// One check of a row. The fields are as in [`Row`].
#[derive(Clone)]
pub struct CheckRow<'a> {
    pub id: String,
    pub result: StepResult,
    pub tally: Tally,
    pub duration_ms: u64,
    pub reason: Option<String>,
    pub failed_inputs: Vec<String>,
    pub bugs: Vec<FindingView<'a>>,
}

impl<'a> CheckRow<'a> {
    fn of(totals: CheckTotals, findings: &[FindingView<'a>]) -> Self {
        CheckRow {
            result: totals.tally.worst(),
            tally: totals.tally,
            duration_ms: totals.duration_ms / totals.tally.total().max(1),
            bugs: pick(findings, &totals.fingerprints),
            id: totals.id,
            reason: totals.reason,
            failed_inputs: totals.failed_inputs.into_iter().collect(),
        }
    }

    pub fn was_not_reached(&self) -> bool {
        self.result == StepResult::Skip && self.reason.as_deref() == Some(NOT_REACHED)
    }

    /// Its reason, and the inputs that it failed on.
    pub fn details(&self) -> String {
        let reason = self.reason.as_deref().unwrap_or_default();
        match self.failed_inputs.is_empty() {
            true => reason.to_owned(),
            false => format!(
                "{reason} (failing inputs: {})",
                self.failed_inputs.join("; ")
            ),
        }
    }
}

fn bugs_of<'a>(checks: &[CheckRow<'a>]) -> Vec<FindingView<'a>> {
    let bugs = checks.iter().flat_map(|check| &check.bugs);
    bugs.unique_by(|bug| &bug.finding.fingerprint)
        .cloned()
        .collect()
}

/// A run, with a row for each step that it began.
pub struct RunView<'a> {
    pub detail: &'a RunDetail,
    pub rows: Vec<Row<'a>>,
}

impl<'a> RunView<'a> {
    pub(super) fn of(detail: &'a RunDetail, findings: &[FindingView<'a>]) -> Self {
        let rows = detail.steps.iter().map(|it| Row::of_step(it, findings));
        let rows = rows.collect();
        RunView { detail, rows }
    }
}

impl<'a> Row<'a> {
    fn of_step(step: &'a Step, findings: &[FindingView<'a>]) -> Self {
        let end = step.end.as_ref();
        let result = end.map_or(StepResult::Error, |end| end.result);
        let mut tally = Tally::default();
        tally.count(result);
        let checks = end.into_iter().flat_map(|end| &end.checks);
        let checks = checks
            .map(|it| CheckRow::of(CheckTotals::of(it), findings))
            .collect_vec();
        Row {
            action: &step.action,
            result,
            tally,
            duration_ms: end.map_or(0, |end| end.duration_ms),
            reason: end.map_or(Some("cut off before it ended"), |end| end.reason.as_deref()),
            bugs: bugs_of(&checks),
            checks,
            step: Some(step),
        }
    }

    fn of_totals(totals: &'a ActionTotals, findings: &[FindingView<'a>]) -> Self {
        let tally: Tally = totals.places.values().copied().sum();
        let checks = totals
            .checks
            .iter()
            .map(|it| CheckRow::of(it.clone(), findings))
            .collect_vec();
        Row {
            action: &totals.action,
            result: tally.worst(),
            tally,
            duration_ms: totals.duration_ms / tally.total().max(1),
            reason: totals.reason.as_deref(),
            bugs: bugs_of(&checks),
            checks,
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
        let tally = self.step.is_none().then(|| tally_words(self.tally));
        match known.into_iter().chain(tally).join("; ").as_str() {
            "" => capitals(self.result),
            remarks => format!("{} ({remarks})", capitals(self.result)),
        }
    }
}

/// A campaign's rows.
pub(super) fn by_action<'a>(coverage: &'a Coverage, findings: &[FindingView<'a>]) -> Vec<Row<'a>> {
    (coverage.actions.values())
        .sorted_by_key(|totals| id_order(&totals.action.id))
        .map(|totals| Row::of_totals(totals, findings))
        .collect()
}

pub(super) fn bugs_without_a_row<'a>(
    rows: &[Row],
    findings: &[FindingView<'a>],
) -> Vec<FindingView<'a>> {
    let has_row = |bug: &FindingView| {
        let mut in_rows = rows.iter().flat_map(|row| &row.bugs);
        in_rows.any(|it| it.finding.fingerprint == bug.finding.fingerprint)
    };
    let bugs = findings.iter().filter(|it| it.finding.is_bug());
    bugs.filter(|bug| !has_row(bug)).cloned().collect()
}

fn pick<'a, 'b>(
    findings: &[FindingView<'a>],
    fingerprints: impl IntoIterator<Item = &'b Fingerprint>,
) -> Vec<FindingView<'a>> {
    let find = |wanted: &Fingerprint| findings.iter().find(|it| it.finding.fingerprint == *wanted);
    fingerprints.into_iter().filter_map(find).cloned().collect()
}

/// Such as `9 pass, 1 fail`.
pub fn tally_words(tally: Tally) -> String {
    [tally.pass, tally.fail, tally.skip, tally.error]
        .into_iter()
        .zip(["pass", "fail", "skip", "error"])
        .filter(|(number, _)| *number > 0)
        .map(|(number, word)| format!("{number} {word}"))
        .join(", ")
}

pub fn capitals(result: StepResult) -> String {
    result.to_string().to_uppercase()
}
