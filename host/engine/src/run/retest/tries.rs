//! One try of a case, as a replay within the job.

use jiff::Timestamp;

use super::Retests;
use crate::finding::{Finding, Token};
use crate::record::{Event, Events, JobKind, Observer, Record, Retest};
use crate::run::noise::TOO_NOISY;
use crate::run::phases::Judged;
use crate::run::replay::{Attempt, Controls};
use crate::run::{Job, Options, Points, StepRunner};

/// What one try of a case showed.
pub(super) enum Outcome {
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
    /// Makes these findings the job's own. The case is run once more to confirm those that are new.
    pub(super) async fn adopt(
        &self,
        found: Vec<Finding>,
        case: &Token,
        retests: &Retests,
        retest: &mut Retest,
    ) {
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
            for again in self.try_case(case, true, &retests.excluded, retest).await.1 {
                if let Some(first) = new.iter().find(|it| it.fingerprint == again.fingerprint) {
                    self.events.emit(Event::Found(Box::new(Finding {
                        triage: again.triage,
                        ..first.clone()
                    })));
                }
            }
        }
    }

    pub(super) async fn try_with_room(
        &self,
        token: &Token,
        retests: &Retests,
        retest: &mut Retest,
    ) -> (Outcome, Vec<Finding>) {
        let beside_others = retests.room.read().await;
        let tried = self.try_case(token, false, &retests.excluded, retest).await;
        drop(beside_others);
        if !matches!(tried.0, Outcome::LackedRoom(_)) {
            return tried;
        }
        let _alone = retests.room.write().await;
        let (outcome, found) = self.try_case(token, false, &retests.excluded, retest).await;
        (outcome, [tried.1, found].concat())
    }

    /// Replays the case once, with a record of its own. It gives all the bugs that this met too.
    async fn try_case(
        &self,
        token: &Token,
        triages: bool,
        excluded: &[String],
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
            attempts.extend(
                others
                    .into_iter()
                    .map(|it| it.beside_other_bugs(&token.label)),
            );
        }
        let mut attempts = self.in_each_way(token, attempts);
        let mut controls = Controls::new(token, &*self.steps.actions, excluded);
        for number in 0.. {
            let control = || {
                let control = controls.next_attempt().filter(|_| retest.passes == 0)?;
                // A known bug in the control must not make a standing case fail every job.
                Some(match retest.fingerprint {
                    None => control.beside_other_bugs(&token.label),
                    Some(_) => control,
                })
            };
            let Some(attempt) = attempts.next().or_else(control) else {
                break;
            };
            let run = aside
                .conduct(number, attempt.assignment.clone(), Judged::ByCaller)
                .await;
            controls.learn(&attempt, &run.tested);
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
                outcome = match attempt.has_changed() {
                    true => Outcome::Outdated(why),
                    false => Outcome::Doubtful(why),
                };
            } else {
                continue;
            }
            break;
        }
        let record = recorder.record();
        retest.sandboxes += record.usage.sandboxes;
        retest.sandbox_ms += record.usage.sandbox_ms;
        (record.notes.into_iter()).for_each(|it| self.events.note(it));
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
    pub(super) fn count(&mut self, outcome: Outcome) {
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
