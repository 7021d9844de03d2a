//! Which actions and checks ran, where, and with what results.

use std::collections::{BTreeMap, BTreeSet};

use super::{CheckRecord, StepRecord, StepResult};
use crate::finding::Fingerprint;
use crate::plan::{ActionRef, SandboxSpec};

#[derive(Clone, Debug, Default)]
pub struct Coverage {
    /// By action id.
    pub actions: BTreeMap<String, ActionTotals>,
    /// Those that any call reached.
    pub cells: BTreeSet<String>,
}

/// What all the steps of one action add up to.
#[derive(Clone, Debug)]
pub struct ActionTotals {
    pub action: ActionRef,
    /// Results by region and runtime.
    pub places: BTreeMap<(String, String), Tally>,
    pub duration_ms: u64,
    /// The latest reason for a failure or an error, or else the first reason for a skip.
    pub reason: Option<String>,
    /// In the order in which they first ran.
    pub checks: Vec<CheckTotals>,
}

/// What all the results of one check add up to. The fields are as in [`ActionTotals`].
#[derive(Clone, Debug, Default)]
pub struct CheckTotals {
    pub id: String,
    pub tally: Tally,
    pub by_region: BTreeMap<String, Tally>,
    pub duration_ms: u64,
    pub reason: Option<String>,
    pub fingerprints: BTreeSet<Fingerprint>,
    pub failed_inputs: BTreeSet<String>,
}

impl CheckTotals {
    pub fn of(check: &CheckRecord) -> Self {
        let mut totals = CheckTotals::default();
        totals.add(check);
        totals
    }

    fn add(&mut self, check: &CheckRecord) {
        self.id.clone_from(&check.id);
        self.tally.count(check.result);
        self.duration_ms = self.duration_ms.saturating_add(check.duration_ms);
        keep_reason(&mut self.reason, check.result, check.reason.as_ref());
        self.fingerprints.extend(check.fingerprints.iter().cloned());
        self.failed_inputs
            .extend(check.failed_inputs.iter().cloned());
    }
}

fn keep_reason(kept: &mut Option<String>, result: StepResult, reason: Option<&String>) {
    if reason.is_some() && (kept.is_none() || result != StepResult::Skip) {
        *kept = reason.cloned();
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub struct Tally {
    pub pass: u64,
    pub fail: u64,
    pub skip: u64,
    pub error: u64,
}

impl Coverage {
    pub(super) fn add(&mut self, action: &ActionRef, sandbox: &SandboxSpec, step: &StepRecord) {
        let empty = || ActionTotals {
            action: action.clone(),
            places: BTreeMap::new(),
            duration_ms: 0,
            reason: None,
            checks: Vec::new(),
        };
        self.cells.extend(step.cells.iter().cloned());
        let totals = self.actions.entry(action.id.clone()).or_insert_with(empty);
        let place = (sandbox.region.clone(), sandbox.runtime.clone());
        totals.places.entry(place).or_default().count(step.result);
        totals.duration_ms = totals.duration_ms.saturating_add(step.duration_ms);
        keep_reason(&mut totals.reason, step.result, step.reason.as_ref());
        for check in &step.checks {
            let index = totals
                .checks
                .iter()
                .position(|it| it.id == check.id)
                .unwrap_or_else(|| {
                    totals.checks.push(CheckTotals::default());
                    totals.checks.len() - 1
                });
            totals.checks[index].add(check);
            totals.checks[index]
                .by_region
                .entry(sandbox.region.clone())
                .or_default()
                .count(check.result);
        }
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

    /// The one result that stands for them all. It is a skip only if there is no other.
    pub fn worst(self) -> StepResult {
        match self {
            Tally { fail: 1.., .. } => StepResult::Fail,
            Tally { error: 1.., .. } => StepResult::Error,
            Tally { pass: 1.., .. } => StepResult::Pass,
            _ => StepResult::Skip,
        }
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
