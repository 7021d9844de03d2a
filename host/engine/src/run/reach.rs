//! Says whether a job's checks got far enough for green to mean that the service was tested.

use std::collections::{BTreeMap, BTreeSet};

use text::count;

use super::bug::Bug;
use super::findings::title_of;
use crate::action::Action;
use crate::check::Place;

/// Broad actions share their assertions with narrow ones, so one bug may fairly fail two
/// categories. In more, it is breaking what they only rely on.
const MAX_OWN_CATEGORIES: usize = 2;

/// How the checks ended that were not errors. An error has made the job incomplete already.
#[derive(Debug, Default)]
pub struct Reach {
    passed: usize,
    skipped: usize,
    unreached: usize,
    /// What ended the others, by its label.
    causes: BTreeMap<String, Cause>,
}

#[derive(Debug, Default)]
struct Cause {
    ended: usize,
    checks: BTreeSet<String>,
    categories: BTreeSet<String>,
    broke_host_rule: bool,
    /// An outage, a lack of sandboxes, or a set-up that failed.
    stops_any_check: bool,
}

impl Reach {
    pub fn add_pass(&mut self) {
        self.passed += 1;
    }

    /// A check that does not apply here, or lacks a grant.
    pub fn add_skip(&mut self) {
        self.skipped += 1;
    }

    /// A check that the deadline cut off.
    pub fn add_unreached(&mut self) {
        self.unreached += 1;
    }

    /// A check that could have tested something, had the host been able to run it.
    pub fn add_stopped(&mut self, reason: &str) {
        let cause = self.causes.entry(reason.to_owned()).or_default();
        cause.ended += 1;
        cause.stops_any_check = true;
    }

    pub fn add_failure(&mut self, action: &Action, check: &str, place: &Place, bug: &Bug) {
        let cause = self.causes.entry(title_of(&bug.failure.label)).or_default();
        cause.add(Cause {
            ended: 1,
            checks: [check.to_owned()].into(),
            categories: [action.category.clone()].into(),
            broke_host_rule: bug.broke_host_rule,
            stops_any_check: bug.outage.is_some() || place.set_up.is_some(),
        });
    }

    pub fn add_run(&mut self, run: Reach) {
        self.passed += run.passed;
        self.skipped += run.skipped;
        self.unreached += run.unreached;
        for (label, cause) in run.causes {
            self.causes.entry(label).or_default().add(cause);
        }
    }

    /// Why too little was tested, if it was.
    pub fn shortfall(&self) -> Option<String> {
        let ran = self.passed + self.causes.values().map(|it| it.ended).sum::<usize>();
        if self.passed == 0 && self.unreached > 0 {
            return Some(
                "too little was tested: the deadline came before any check had passed".to_owned(),
            );
        }
        if ran == 0 {
            return Some(match self.skipped {
                0 => "nothing was tested, because no action was run".to_owned(),
                _ => "nothing was tested, because every action was skipped".to_owned(),
            });
        }
        let in_the_way = self.causes.iter().filter(|(_, it)| it.is_in_the_way());
        let stopped: usize = in_the_way.clone().map(|(_, it)| it.ended).sum();
        let (label, _) = in_the_way.max_by_key(|(_, it)| it.ended)?;
        (stopped * 2 > ran).then(|| {
            format!(
                "too little was tested: {stopped} of {} ended before they could test what they are for, because {label}",
                count(ran, "check")
            )
        })
    }
}

impl Cause {
    fn add(&mut self, other: Cause) {
        self.ended += other.ended;
        self.checks.extend(other.checks);
        self.categories.extend(other.categories);
        self.broke_host_rule |= other.broke_host_rule;
        self.stops_any_check |= other.stops_any_check;
    }

    /// Whether it kept checks from their purpose, as opposed to being the bug that they look for.
    fn is_in_the_way(&self) -> bool {
        self.stops_any_check
            || (self.broke_host_rule && self.checks.len() > 1)
            || self.categories.len() > MAX_OWN_CATEGORIES
    }
}
