//! Gives an open bug its tries. The first runs all its cases, and the others only the main one.

use super::tries::Outcome;
use super::{Retests, leave_out};
use crate::finding::{Known, Token};
use crate::history::Bug;
use crate::record::{DriverKind, Event, Retest};
use crate::run::Job;

/// One job does at most this share of the passes that a fix needs, so that one good moment of the
/// service fixes nothing.
const JOBS_FOR_A_FIX: u32 = 2;

/// A task gains a case with each regression, and anyone who can edit it can add more.
const MAX_CASES_OF_A_TASK: usize = 16;

pub struct OpenBug {
    pub bug: Bug,
    /// The main one, and perhaps a later one.
    pub cases: Vec<Token>,
}

/// The tries of one bug.
struct Tries<'a> {
    job: &'a Job,
    retests: &'a Retests,
    bug: &'a Bug,
    main: Token,
    later: Option<Token>,
    /// Whether the bug itself is a finding of the job, as any other that a try meets is.
    counts: bool,
    retest: Retest,
}

impl Job {
    pub(super) async fn retest_bug(
        &self,
        OpenBug { bug, cases }: &OpenBug,
        retests: &Retests,
        take_try: impl Fn() -> bool,
    ) {
        let Some((main, later)) = self.usable(cases, retests) else {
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
        let known = known.unwrap_or_default();
        let is_muted = known.as_ref().is_some_and(Known::is_muted);
        if is_muted && bug.is_muted {
            return;
        }
        let retest = Retest {
            name: bug.about.title.clone(),
            fingerprint: Some(bug.fingerprint.clone()),
            known,
            region: main.case.sandbox.region.clone(),
            doubt: (is_muted.then(|| "it is muted".to_owned()))
                .or_else(|| self.obstacle(&main, retests))
                .or_else(|| self.missing_runtime(&main)),
            ..Retest::default()
        };
        let mut tries = Tries {
            job: self,
            counts: (bug.about.may_be_told && needs_a_task) || retests.fail_on_known,
            retests,
            bug,
            main,
            later,
            retest,
        };
        let needed = bug.passes_needed();
        let wanted = needed
            .saturating_sub(bug.passes)
            .min(needed.div_ceil(JOBS_FOR_A_FIX));
        while let Retest {
            doubt: None,
            shows: 0,
            passes,
            ..
        } = tries.retest
            && passes < wanted
        {
            if self.must_end_retests() || !take_try() {
                // With no word of it, a bug that had no try is first in line next time.
                if passes == 0 {
                    return;
                }
                break;
            }
            let outcome = match passes {
                0 => tries.all_cases().await,
                _ => tries.case(&tries.main.clone()).await,
            };
            tries.retest.count(outcome);
        }
        self.events.emit(Event::Retested(tries.retest));
    }

    /// The main case and the later one, less one that would keep the bug open for ever.
    fn usable(&self, cases: &[Token], retests: &Retests) -> Option<(Token, Option<Token>)> {
        let mut cases = cases.iter().cloned().map(|mut it| {
            leave_out(&retests.excluded, &mut it);
            it
        });
        let has_runtime = |it: &Token| self.missing_runtime(it).is_none();
        // A known bug is not attributed again, so the driver that met it says nothing.
        let matters = |it: &Token| it.blame.is_some() || self.obstacle(it, retests).is_none();
        let main = cases.next()?;
        Some(match cases.find(has_runtime) {
            Some(later) if !has_runtime(&main) => (later, None),
            later => (main, later.filter(matters)),
        })
    }
}

impl Tries<'_> {
    /// A case that no longer fits its plugin gives way to the others.
    async fn all_cases(&mut self) -> Outcome {
        let (first, mut later) = (self.main.clone(), self.later.take());
        let mut outcome = self.case(&first).await;
        if let Some(later) = later.take_if(|_| matches!(outcome, Outcome::Outdated(_))) {
            outcome = self.case(&later).await;
            self.main = later;
        }
        if !matches!(outcome, Outcome::Passed) {
            return outcome;
        }
        let of_task = match self.cases_of_its_task().await {
            Ok(cases) => cases,
            Err(why) => {
                return Outcome::Doubtful(format!("its task may hold other cases, and {why}"));
            }
        };
        if self.bug.about.may_be_the_clis && self.job.client.capabilities().kind != DriverKind::Cli
        {
            return Outcome::Doubtful(
                "it was last met through the CLI, which may have a bug like it".to_owned(),
            );
        }
        let mut tried = vec![first, self.main.clone()];
        for case in later.into_iter().chain(of_task) {
            if let Some(why) = self.job.obstacle(&case, self.retests) {
                return Outcome::Doubtful(why);
            }
            let covers_it = |it: &Token| {
                (&it.case, it.seed) == (&case.case, case.seed) && it.met_by.covers(&case.met_by)
            };
            if tried.iter().any(covers_it) {
                continue;
            }
            match self.case(&case).await {
                Outcome::Passed | Outcome::Outdated(_) => tried.push(case),
                outcome => return outcome,
            }
        }
        Outcome::Passed
    }

    /// They may be from another machine, or from before a regression. Whoever reads that the task
    /// is fixed will try them.
    async fn cases_of_its_task(&self) -> Result<Vec<Token>, String> {
        let (
            Bug {
                fingerprint,
                about,
                task,
                ..
            },
            findings,
        ) = (self.bug, &self.job.findings);
        let task = match (findings.task_of(fingerprint).await, task) {
            (_, Some(_)) if about.file_org != findings.job.file_org => {
                return Err(format!("is in another filing org, {}", about.file_org));
            }
            (Ok(Some(task)), _) => task,
            (Err(error), Some(_)) => return Err(format!("cannot be read: {error}")),
            (Ok(None), _) | (Err(_), None) => return Ok(Vec::new()),
        };
        let is_of_this_bug =
            |it: &Token| it.label == self.main.label && self.job.missing_runtime(it).is_none();
        let all = Token::all_in(&task.description);
        let all = all.map_err(|_| "one of them is damaged or cut short".to_owned())?;
        let mut cases = Vec::from_iter(all.into_iter().filter(is_of_this_bug));
        if cases.len() > MAX_CASES_OF_A_TASK {
            return Err(format!("has more than {MAX_CASES_OF_A_TASK}"));
        }
        cases
            .iter_mut()
            .for_each(|it| leave_out(&self.retests.excluded, it));
        Ok(cases)
    }

    async fn case(&mut self, case: &Token) -> Outcome {
        let (job, fingerprint) = (self.job, &self.bug.fingerprint);
        let (outcome, mut found) = job
            .try_with_room(case, self.retests, &mut self.retest)
            .await;
        for finding in &mut found {
            if case.shows_as.as_ref() == Some(&finding.fingerprint) {
                finding.fingerprint = fingerprint.clone();
            }
        }
        found.retain(|it| self.counts || it.fingerprint != *fingerprint);
        job.adopt(found, case, self.retests, &mut self.retest).await;
        outcome
    }
}
