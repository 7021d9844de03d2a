//! `fuzz-host check`: judges an action by what it did, twice on each seed, on the emulator.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::LazyLock;

use itertools::Itertools;
use regex::Regex;
use serde::Serialize;
use strum::Display;
use text::count;
use text::markdown::inline;
use text::secrets::excerpt;

use crate::action::Action;
use crate::check::Selection;
use crate::exit::Exit;
use crate::plan::{Planner, Seed};
use crate::run::{Attempt, Job};
use crate::step::Verdict;

/// Enough of a value or a command to recognise it.
const MAX_SHOWN_CHARS: usize = 400;

/// The ids and names that the service and the host choose afresh each time.
static FRESH_NAME: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?:(?:sbx|snp|exe|job|ckpt)_|fuzz-test-)[\w-]+").expect("the pattern is valid")
});

/// What `check` has found out about one action.
#[derive(Debug, Serialize)]
pub struct Review {
    id: String,
    /// On how many seeds it was run.
    seeds: u32,
    passed: u32,
    failed: u32,
    skipped: u32,
    /// On how many it failed with a planted fault, and not without.
    caught: u32,
    #[serde(skip)]
    has_faults: bool,
    /// The seeds on which it failed with a planted fault, until they are tried without.
    #[serde(skip)]
    suspects: Vec<Seed>,
    skip_reason: Option<String>,
    /// The checks that were skipped on every seed, each with its first reason.
    untested_checks: BTreeMap<String, String>,
    #[serde(skip)]
    tested_checks: BTreeSet<String>,
    assertions: u64,
    /// The first of each kind.
    flaws: Vec<Flaw>,
}

#[derive(Debug, Serialize)]
struct Flaw {
    kind: FlawKind,
    seed: Option<Seed>,
    details: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Display, Serialize)]
#[serde(rename_all = "kebab-case")]
enum FlawKind {
    Error,
    #[strum(serialize = "False alarm")]
    FalseAlarm,
    #[strum(serialize = "Not deterministic")]
    NotDeterministic,
    #[strum(serialize = "Asserts nothing")]
    AssertsNothing,
}

impl Review {
    /// An `Err` says why the service could not be used. With `has_faults`, a failure is no flaw
    /// until [`Review::retry_without_faults`] shows it to be.
    pub async fn of(
        job: &Job,
        planner: &Planner,
        (action, selection): &(&Action, Selection),
        seeds: usize,
        has_faults: bool,
    ) -> Result<Self, String> {
        let mut review = Review::new(&action.id, has_faults);
        let is_suspect = |it: &Attempt| has_faults && matches!(it.verdict, Verdict::Fail(_));
        for seed in (1..=seeds as u64).map(Seed) {
            let attempt =
                || job.attempt(action, selection.clone(), seed, planner.plan(seed).sandbox);
            let first = attempt().await?;
            review.count(&first);
            if is_suspect(&first) {
                review.suspects.push(seed);
                continue;
            }
            review.judge(seed, &first);
            if review.is_broken() {
                break;
            }
            // A planted fault may strike only at times.
            match attempt().await? {
                second if is_suspect(&second) => review.suspects.push(seed),
                second => review.compare(seed, &first, &second),
            }
        }
        Ok(review.finish())
    }

    pub fn has_suspects(&self) -> bool {
        !self.suspects.is_empty()
    }

    /// `job` is on an emulator with no fault.
    pub async fn retry_without_faults(
        &mut self,
        job: &Job,
        planner: &Planner,
        (action, selection): &(&Action, Selection),
    ) -> Result<(), String> {
        for seed in std::mem::take(&mut self.suspects) {
            let attempt =
                || job.attempt(action, selection.clone(), seed, planner.plan(seed).sandbox);
            let first = attempt().await?;
            self.caught += u32::from(first.verdict == Verdict::Pass);
            self.assertions += u64::from(first.assertions);
            self.judge(seed, &first);
            if self.is_broken() {
                break;
            }
            self.compare(seed, &first, &attempt().await?);
        }
        self.judge_assertions();
        Ok(())
    }

    fn new(id: &str, has_faults: bool) -> Self {
        Review {
            id: id.to_owned(),
            seeds: 0,
            passed: 0,
            failed: 0,
            skipped: 0,
            caught: 0,
            has_faults,
            suspects: Vec::new(),
            skip_reason: None,
            untested_checks: BTreeMap::new(),
            tested_checks: BTreeSet::new(),
            assertions: 0,
            flaws: Vec::new(),
        }
    }

    /// Takes in one seed's first attempt.
    fn count(&mut self, attempt: &Attempt) {
        self.seeds += 1;
        self.assertions += u64::from(attempt.assertions);
        for (id, skip_reason) in attempt.checks.clone() {
            match skip_reason {
                Some(reason) => {
                    _ = self
                        .untested_checks
                        .entry(id)
                        .or_insert_with(|| shown(&reason))
                }
                None => _ = self.tested_checks.insert(id),
            }
        }
        match &attempt.verdict {
            Verdict::Pass => self.passed += 1,
            Verdict::Skip(reason) => {
                self.skipped += 1;
                self.skip_reason.get_or_insert_with(|| shown(reason));
            }
            Verdict::Fail(_) => self.failed += 1,
            Verdict::PluginError(_) | Verdict::EnvironmentError(_) => {}
        }
    }

    fn judge(&mut self, seed: Seed, attempt: &Attempt) {
        match &attempt.verdict {
            Verdict::Pass | Verdict::Skip(_) => {}
            Verdict::Fail(failure) => {
                let [label, expected, actual] =
                    [&failure.label, &failure.expected, &failure.actual].map(|text| shown(text));
                self.flag(
                    FlawKind::FalseAlarm,
                    Some(seed),
                    format!("{label}: expected {expected}, got {actual}"),
                );
            }
            Verdict::PluginError(cause) | Verdict::EnvironmentError(cause) => {
                self.flag(FlawKind::Error, Some(seed), format!("it {cause}"));
            }
        }
    }

    /// Takes in a second attempt on the same seed.
    fn compare(&mut self, seed: Seed, first: &Attempt, second: &Attempt) {
        if let Some(details) = difference(first, second) {
            self.flag(FlawKind::NotDeterministic, Some(seed), details);
        }
    }

    /// Whether more seeds would only repeat an error, which may take a whole time limit each.
    fn is_broken(&self) -> bool {
        self.has(FlawKind::Error)
    }

    /// Adds what can be said only after the last seed.
    #[must_use]
    fn finish(mut self) -> Self {
        self.untested_checks
            .retain(|id, _| !self.tested_checks.contains(id));
        if !self.has_suspects() {
            self.judge_assertions();
        }
        self
    }

    fn judge_assertions(&mut self) {
        let has_passed = self.passed + self.caught > 0;
        if has_passed && !self.has(FlawKind::FalseAlarm) && self.assertions == 0 {
            let details =
                "it made no assertion on any seed, so only the host's own rules can fail it";
            self.flag(FlawKind::AssertsNothing, None, details.to_owned());
        }
    }

    pub fn exit(reviews: &[Review]) -> Exit {
        if reviews.iter().any(Review::is_broken) {
            Exit::Incomplete
        } else if reviews.iter().any(|review| !review.flaws.is_empty()) {
            Exit::NewBug
        } else if reviews
            .iter()
            .all(|review| review.passed + review.caught == 0)
        {
            Exit::Incomplete
        } else {
            Exit::Clean
        }
    }

    /// An item of a Markdown list.
    pub fn markdown(&self) -> String {
        let verdict = match self {
            Review { flaws, .. } if !flaws.is_empty() => "FLAWED",
            Review { caught: 1.., .. } => "OK, and catches the fault",
            Review { passed: 0, .. } => "NOT TESTED",
            _ if !self.untested_checks.is_empty() => "PARTLY TESTED",
            _ if self.has_faults => "OK, but does not catch the fault",
            _ => "OK",
        };
        let tally = [
            (self.passed, "passed"),
            (self.failed, "failed"),
            (self.skipped, "skipped"),
        ];
        let tally = tally
            .iter()
            .filter(|(seeds, _)| *seeds > 0)
            .map(|(seeds, how)| format!("{seeds} {how}"));
        let figures = [count(self.seeds, "seed")]
            .into_iter()
            .chain(tally)
            .chain([count(self.assertions, "assertion")]);
        let head = format!(
            "- **{}**: {verdict} ({})",
            inline(&self.id),
            figures.format(", ")
        );
        let skip = self
            .skip_reason
            .iter()
            .map(|reason| format!("  - Skipped: {}", inline(reason)));
        let untested = (self
            .untested_checks
            .iter()
            .filter(|(id, _)| **id != self.id))
        .map(|(id, reason)| format!("  - Never tested, {}: {}", inline(id), inline(reason)));
        let flaws = self.flaws.iter().map(
            |Flaw {
                 kind,
                 seed,
                 details,
             }| {
                let seed = seed
                    .map(|seed| format!(" on seed {seed}"))
                    .unwrap_or_default();
                format!("  - {kind}{seed}: {}", inline(details))
            },
        );
        [head]
            .into_iter()
            .chain(skip)
            .chain(untested)
            .chain(flaws)
            .join("\n")
    }

    fn has(&self, kind: FlawKind) -> bool {
        self.flaws.iter().any(|flaw| flaw.kind == kind)
    }

    fn flag(&mut self, kind: FlawKind, seed: Option<Seed>, details: String) {
        if !self.has(kind) {
            self.flaws.push(Flaw {
                kind,
                seed,
                details,
            });
        }
    }
}

fn shown(text: &str) -> String {
    excerpt(text, MAX_SHOWN_CHARS)
}

/// Commands are compared as sets, since polling repeats them and overlapping reorders them.
fn difference(first: &Attempt, second: &Attempt) -> Option<String> {
    let [one, other] = [first, second].map(|attempt| ending(&attempt.verdict));
    if one != other {
        return Some(format!("it {one} once, and then {other}"));
    }
    if first.tape != second.tape {
        return Some("it made other draws the second time".to_owned());
    }
    let [one, other] = [first, second].map(|attempt| {
        attempt
            .lines
            .iter()
            .map(|line| FRESH_NAME.replace_all(line, "ID"))
            .collect::<BTreeSet<_>>()
    });
    let line = one.symmetric_difference(&other).next()?;
    Some(format!(
        "only one of two attempts ran this: {}",
        shown(line)
    ))
}

fn ending(verdict: &Verdict) -> String {
    match verdict {
        Verdict::Pass => "passed".to_owned(),
        Verdict::Skip(_) => "skipped".to_owned(),
        Verdict::Fail(failure) => format!("failed ({})", failure.label),
        Verdict::PluginError(cause) | Verdict::EnvironmentError(cause) => cause.clone(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::draw::{Draw, Tape};

    fn attempt(lines: &[&str]) -> Attempt {
        Attempt {
            verdict: Verdict::Pass,
            checks: Vec::new(),
            assertions: 1,
            tape: Tape::default(),
            lines: lines.iter().map(ToString::to_string).collect(),
        }
    }

    #[test]
    fn fresh_ids_polling_and_overlap_are_no_difference() {
        let first = attempt(&["get sbx_1a", "get sbx_1a", "create --name=fuzz-test-1-2"]);
        let second = attempt(&["create --name=fuzz-test-3-4", "get sbx_2b"]);
        assert_eq!(difference(&first, &second), None);
    }

    #[test]
    fn another_command_draw_or_result_is_a_difference() {
        let first = attempt(&["echo 1"]);
        let tape = Tape {
            draws: vec![Draw::Number(1)],
            ..Tape::default()
        };
        let verdict = Verdict::Skip(String::new());
        for (second, details) in [
            (attempt(&["echo 2"]), "ran this: echo 1"),
            (
                Attempt {
                    tape,
                    ..first.clone()
                },
                "other draws",
            ),
            (
                Attempt {
                    verdict,
                    ..first.clone()
                },
                "passed once, and then skipped",
            ),
        ] {
            assert!(difference(&first, &second).unwrap().contains(details));
        }
    }
}
