//! What a job tries after its own runs: the standing cases, and the cases of open bugs.

mod open_bugs;
mod tries;

use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use futures::StreamExt;
use itertools::Itertools;
use tokio::sync::RwLock;

pub use self::open_bugs::OpenBug;
use self::tries::Outcome;
use super::replay::OTHER_SERVICE;
use super::{Job, NOT_REACHED};
use crate::finding::{Sighting, StandingCase, Token};
use crate::record::{Event, Retest};

const LEAST_AT_ONCE: usize = 4;

/// No retest starts later than this after the first.
const TIME: Duration = Duration::from_mins(5);

#[derive(Default)]
pub struct Retests {
    pub cases: Vec<StandingCase>,
    pub bugs: Vec<OpenBug>,
    /// How many tries the bugs get together.
    pub budget: u32,
    /// The ids of the checks that the user has left out.
    pub excluded: Vec<String>,
    /// Whether a bug that shows and has no open task is filed.
    pub files: bool,
    /// Whether any bug that shows fails the job.
    pub fail_on_known: bool,
    /// Tries share it. One that found no room for its sandboxes beside the others takes it alone.
    pub room: RwLock<()>,
}

impl Job {
    pub async fn retest(&self, mut retests: Retests) {
        // A standing case speaks only for this job's regions, but a bug is fixed only in all.
        let regions = &self.surroundings.regions;
        for StandingCase { token, .. } in &mut retests.cases {
            let is_used = |it: &Sighting| regions.contains(&it.region);
            let Token { case, met_by, .. } = token;
            met_by.sightings.retain(is_used);
            if let (false, Some(other)) = (
                regions.contains(&case.sandbox.region),
                met_by.sightings.first(),
            ) {
                case.sandbox.region.clone_from(&other.region);
            }
            leave_out(&retests.excluded, token);
        }
        let retests = &retests;
        let at_once = self.scheduler.lanes.max(LEAST_AT_ONCE);
        let cases = futures::stream::iter(&retests.cases);
        cases
            .for_each_concurrent(at_once, |case| self.try_standing_case(case, retests))
            .await;

        let (tries_left, ends_at) = (AtomicU32::new(retests.budget), Instant::now() + TIME);
        let take_try = || {
            Instant::now() < ends_at
                && tries_left
                    .try_update(Relaxed, Relaxed, |it| it.checked_sub(1))
                    .is_ok()
        };
        let longest_untried_first = retests.bugs.iter().sorted_by_key(|it| it.bug.last_tried);
        let bugs = futures::stream::iter(longest_untried_first);
        bugs.for_each_concurrent(at_once, |bug| self.retest_bug(bug, retests, &take_try))
            .await;
    }

    /// Whatever bug it meets is a finding of the job.
    async fn try_standing_case(
        &self,
        StandingCase { name, token }: &StandingCase,
        retests: &Retests,
    ) {
        let mut retest = Retest {
            name: name.clone(),
            region: token.case.sandbox.region.clone(),
            ..Retest::default()
        };
        let flaw = token.why_it_proves_nothing().map(String::from);
        retest.doubt = self.obstacle(token, retests).filter(|_| flaw.is_none());
        if retest.doubt.is_none() {
            let (outcome, found) = match flaw.or_else(|| self.missing_runtime(token)) {
                Some(why) => (Outcome::Problem(why), Vec::new()),
                None => self.try_with_room(token, retests, &mut retest).await,
            };
            let is_excused = match outcome {
                Outcome::Problem(_) => false,
                Outcome::OutOfTime(_) => true,
                _ => self.must_end_retests(),
            };
            retest.count(outcome);
            if let Some(why) = retest.doubt.as_ref().filter(|_| !is_excused) {
                self.events
                    .problem(format!("the standing case {name} could not be run: {why}"));
            }
            self.adopt(found, token, retests, &mut retest).await;
        }
        if let Some(doubt) = &retest.doubt {
            tracing::warn!("the standing case {name} tested nothing, because {doubt}");
        }
        self.events.emit(Event::Retested(retest));
    }

    /// While deletes fail, each further sandbox would be one more left behind.
    fn must_end_retests(&self) -> bool {
        self.is_late() || self.should_stop() || self.events.has_leftovers()
    }

    /// Why this job may not run the case, if it may not.
    fn obstacle(&self, token: &Token, retests: &Retests) -> Option<String> {
        let case = &token.case;
        let elsewhere = token.met_by.sightings.iter().map(|it| &it.region);
        let mut regions = [&case.sandbox.region].into_iter().chain(elsewhere);
        let mut ids = case.steps.iter().flat_map(|it| &it.selection.checks);
        if let Some(why) = self.cannot_show(token) {
            Some(why.to_owned())
        } else if let Some(id) = ids.find(|id| retests.excluded.contains(id)) {
            Some(format!("{id} is excluded"))
        } else if let Some(region) = regions.find(|it| !self.surroundings.regions.contains(it)) {
            Some(format!("this job does not use its region, {region}"))
        } else if token.service > Some(self.steps.service) {
            Some(OTHER_SERVICE.to_owned())
        } else {
            self.must_end_retests()
                .then(|| format!("it was {NOT_REACHED}, or the job was stopping"))
        }
    }

    fn missing_runtime(&self, token: &Token) -> Option<String> {
        let runtime = &token.case.sandbox.runtime;
        self.steps.runtimes.substitute(runtime)?;
        Some(format!("the service does not offer its runtime, {runtime}"))
    }
}

/// The case itself stands in for an excluded check, so that its region and runtime are still tried.
fn leave_out(excluded: &[String], token: &mut Token) {
    for sighting in &mut token.met_by.sightings {
        sighting.check.take_if(|id| excluded.contains(id));
    }
    token.met_by.leave_out(&token.case);
}
