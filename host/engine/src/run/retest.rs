//! What a job tries after its own runs: the standing cases, and the cases of open bugs.

use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use futures::StreamExt;
use itertools::Itertools;
use jiff::Timestamp;
use tokio::sync::RwLock;

use super::noise::TOO_NOISY;
use super::phases::Judged;
use super::replay::{Attempt, OTHER_SERVICE};
use super::{Job, NOT_REACHED, Options, Points, StepRunner};
use crate::finding::{Finding, Known, Sighting, StandingCase, Token};
use crate::history::Bug;
use crate::record::{Event, Events, JobKind, Observer, Record, Retest};

/// One job does at most this share of the passes that a fix needs, so that one good moment of the
/// service fixes nothing.
const JOBS_FOR_A_FIX: u32 = 2;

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

pub struct OpenBug {
    pub bug: Bug,
    /// Its task's case, and perhaps a later one.
    pub cases: Vec<Token>,
}

/// What one try of a case showed.
enum Outcome {
    Shown,
    Passed,
    Doubtful(String),
    /// Its plugin has changed so that the case no longer fits.
    Outdated(String),
    OutOfTime(String),
    LackedRoom(String),
    /// It met what gives a job the exit status 2.
    Problem(String),
}

/// Tells the job's record of a try's failure at once, since a try's own record is on no disk.
struct FailureRelay {
    job: Events,
    retest: String,
}

impl Observer for FailureRelay {
    fn observe(&mut self, event: &Event, _: &Record) {
        if matches!(event, Event::Failing { .. }) {
            let check = self.retest.clone();
            self.job.emit(Event::Failing { run: 0, check });
        }
    }
}

impl Job {
    pub async fn retest(&self, mut retests: Retests) {
        // A standing case speaks only for this job's regions, but a bug is fixed only in all.
        let regions = &self.surroundings.regions;
        for case in &mut retests.cases {
            let is_used = |it: &Sighting| regions.contains(&it.region);
            let Token { case, met_by, .. } = &mut case.token;
            met_by.sightings.retain(is_used);
            if let (false, Some(other)) = (
                regions.contains(&case.sandbox.region),
                met_by.sightings.first(),
            ) {
                case.sandbox.region.clone_from(&other.region);
            }
        }
        let cases = retests.cases.iter_mut().map(|it| &mut it.token);
        for token in cases.chain(retests.bugs.iter_mut().flat_map(|it| &mut it.cases)) {
            // The case itself then stands in, so that the region and the runtime are still tried.
            for sighting in &mut token.met_by.sightings {
                sighting.check.take_if(|id| retests.excluded.contains(id));
            }
            token.met_by.leave_out(&token.case);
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
            self.adopt(found, token, &mut retest).await;
        }
        if let Some(doubt) = &retest.doubt {
            tracing::warn!("the standing case {name} tested nothing, because {doubt}");
        }
        self.events.emit(Event::Retested(retest));
    }

    async fn retest_bug(
        &self,
        OpenBug { bug, cases }: &OpenBug,
        retests: &Retests,
        take_try: impl Fn() -> bool,
    ) {
        let Some((mut case, mut later)) = self.usable(cases, retests) else {
            return;
        };
        if retests.budget == 0
            || self.findings.has_found(&bug.fingerprint).await
            || self.must_end_retests()
        {
            return;
        }
        let known = self
            .findings
            .known_as(&bug.fingerprint, &bug.about.found_by)
            .await;
        let is_wanted = bug.about.is_to_be_filed || self.findings.has_a_task(&bug.fingerprint);
        let needs_a_task = retests.files && is_wanted && !matches!(known, Ok(Some(_)));
        let counts = (bug.about.may_be_told && needs_a_task) || retests.fail_on_known;
        let mut retest = Retest {
            name: bug.about.title.clone(),
            fingerprint: Some(bug.fingerprint.clone()),
            known: known.unwrap_or_default(),
            region: case.case.sandbox.region.clone(),
            ..Retest::default()
        };
        let is_muted = retest.known.as_ref().is_some_and(Known::is_muted);
        if is_muted && bug.is_muted {
            return;
        }
        retest.doubt = (is_muted.then(|| "it is muted".to_owned()))
            .or_else(|| self.obstacle(case, retests))
            .or_else(|| self.obstacle(later?, retests))
            .or_else(|| self.missing_runtime(case));
        let needed = bug.passes_needed();
        let wanted = needed
            .saturating_sub(bug.passes)
            .min(needed.div_ceil(JOBS_FOR_A_FIX));
        while retest.doubt.is_none() && retest.shows == 0 && retest.passes < wanted {
            if self.must_end_retests() || !take_try() {
                // With no word of it, a bug that had no try is first in line next time.
                if retest.passes == 0 {
                    return;
                }
                break;
            }
            let mut try_once = async |case| {
                self.try_for_bug(bug, case, counts, retests, &mut retest)
                    .await
            };
            let outcome = match (try_once(case).await, later.take()) {
                (Outcome::Outdated(_), Some(later)) => {
                    case = later;
                    try_once(case).await
                }
                (Outcome::Passed, Some(later)) => match try_once(later).await {
                    Outcome::Outdated(_) => Outcome::Passed,
                    outcome => outcome,
                },
                (outcome, _) => outcome,
            };
            retest.count(outcome);
        }
        self.events.emit(Event::Retested(retest));
    }

    /// The case for every try, and another for the first try alone. Of two, it leaves out one that
    /// would keep the bug open for ever.
    fn usable<'a>(
        &self,
        cases: &'a [Token],
        retests: &Retests,
    ) -> Option<(&'a Token, Option<&'a Token>)> {
        let has_runtime = |it: &&Token| self.missing_runtime(it).is_none();
        // A known bug is not attributed again, so the driver that met it says nothing.
        let matters = |it: &&Token| it.blame.is_some() || self.obstacle(it, retests).is_none();
        let main = cases.first()?;
        Some(match cases.get(1).filter(has_runtime) {
            Some(later) if !has_runtime(&main) => (later, None),
            later => (main, later.filter(matters)),
        })
    }

    /// `counts` says whether the bug itself is a finding of the job, as any other that it meets is.
    async fn try_for_bug(
        &self,
        bug: &Bug,
        case: &Token,
        counts: bool,
        retests: &Retests,
        retest: &mut Retest,
    ) -> Outcome {
        let (outcome, mut found) = self.try_with_room(case, retests, retest).await;
        for finding in &mut found {
            if case.shows_as.as_ref() == Some(&finding.fingerprint) {
                finding.fingerprint = bug.fingerprint.clone();
            }
        }
        found.retain(|it| counts || it.fingerprint != bug.fingerprint);
        self.adopt(found, case, retest).await;
        outcome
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

    /// Makes these findings the job's own. The case is run once more to confirm those that are new.
    async fn adopt(&self, found: Vec<Finding>, case: &Token, retest: &mut Retest) {
        let mut new = Vec::new();
        for mut finding in found {
            let quirks = &self.client.capabilities().quirks;
            if self
                .findings
                .add(0, &mut finding, None, Timestamp::now(), quirks)
                .await
                .is_first
                && finding.known.is_none()
            {
                new.push(finding);
            }
        }
        if !new.is_empty() && self.options.triages && !self.must_end_retests() {
            for again in self.try_case(case, true, retest).await.1 {
                if let Some(first) = new.iter().find(|it| it.fingerprint == again.fingerprint) {
                    self.events.emit(Event::Found(Box::new(Finding {
                        triage: again.triage,
                        ..first.clone()
                    })));
                }
            }
        }
    }

    async fn try_with_room(
        &self,
        token: &Token,
        retests: &Retests,
        retest: &mut Retest,
    ) -> (Outcome, Vec<Finding>) {
        let beside_others = retests.room.read().await;
        let tried = self.try_case(token, false, retest).await;
        drop(beside_others);
        if !matches!(tried.0, Outcome::LackedRoom(_)) {
            return tried;
        }
        let _alone = retests.room.write().await;
        self.try_case(token, false, retest).await
    }

    /// Replays the case once, with a record of its own. It gives all the bugs that this met too.
    async fn try_case(
        &self,
        token: &Token,
        triages: bool,
        retest: &mut Retest,
    ) -> (Outcome, Vec<Finding>) {
        let (findings, recorder) = self.findings.aside(&token.label);
        recorder.observe_with(Box::new(FailureRelay {
            job: self.events.clone(),
            retest: retest.name.clone(),
        }));
        let aside = Job {
            options: Options {
                kind: JobKind::Replay,
                triages,
                keep_going: false,
                record_everything: false,
                ..self.options
            },
            client: self.client.clone(),
            direct: self.direct.clone(),
            fastest: self.fastest.clone(),
            scheduler: Default::default(),
            points: Points::default(),
            surroundings: self.surroundings.clone(),
            provisioning: self.provisioning.clone(),
            steps: StepRunner {
                sought: vec![token.label.clone()],
                ..self.steps.clone()
            },
            findings,
            events: recorder.clone(),
            cancel: self.cancel.clone(),
        };
        let mut outcome = Outcome::Passed;
        let mut attempts = Attempt::all_of(&token.case, token.seed, &*self.steps.actions);
        if retest.passes == 0 {
            let others = Attempt::beyond_the_case(token, &*self.steps.actions);
            attempts.extend(others.into_iter().map(Attempt::beside_other_bugs));
        }
        for (attempt, number) in self.in_each_way(token, attempts).zip(0..) {
            let run = aside
                .conduct(number, attempt.assignment.clone(), Judged::ByCaller)
                .await;
            if aside.findings.has_met(&token.label).await {
                outcome = Outcome::Shown;
            } else if let Some(doubt) = attempt.doubt(&token.label, &run) {
                outcome = if run.tested.lacked_a_sandbox {
                    Outcome::LackedRoom(doubt)
                } else if run.tested.ran_out_of_time {
                    Outcome::OutOfTime(doubt)
                } else {
                    Outcome::Doubtful(doubt)
                };
            } else if let Some(why) = attempt.why_outdated(&run) {
                outcome = Outcome::Outdated(why);
            } else {
                continue;
            }
            break;
        }
        let record = recorder.record();
        retest.sandboxes += record.usage.sandboxes;
        retest.sandbox_ms += record.usage.sandbox_ms;
        record
            .leftovers
            .into_iter()
            .for_each(|it| self.events.emit(Event::Left(it)));
        if let (false, Some(problem)) = (
            matches!(outcome, Outcome::Shown | Outcome::LackedRoom(_)),
            record.problems.first(),
        ) {
            outcome = Outcome::Problem(problem.clone());
        }
        let bugs = record
            .findings
            .iter()
            .map(|it| &it.finding)
            .filter(|it| it.is_bug() && it.label != TOO_NOISY);
        (outcome, bugs.cloned().collect())
    }
}

impl Retest {
    fn count(&mut self, outcome: Outcome) {
        match outcome {
            Outcome::Shown => {
                (self.shows, self.shown_at) = (self.shows + 1, Some(Timestamp::now()))
            }
            Outcome::Passed => self.passes += 1,
            Outcome::Doubtful(doubt)
            | Outcome::Outdated(doubt)
            | Outcome::OutOfTime(doubt)
            | Outcome::LackedRoom(doubt)
            | Outcome::Problem(doubt) => self.doubt = Some(doubt),
        }
    }
}
