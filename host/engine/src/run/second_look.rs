//! What a run tries again once its steps are done: errors that may not be chance, and new bugs.

use agentuity::CallError;
use agentuity::command::Op;
use agentuity::command::Trouble::{OutOfTime, Quota, RateLimit};
use futures::StreamExt;
use text::secrets::excerpt;

use super::bug::Bug;
use super::exchange::MAX_OUTPUT_CHARS;
use super::findings::FoundAt;
use super::ledger::Met;
use super::log::Point;
use super::noise;
use super::phases::Run;
use super::repeats::{Decision, KEPT_VANISHING, Repeats};
use super::sandboxes::SetupError;
use super::step::{Ended, unexamined};
use super::triage::triage;
use super::trial::{Trial, Trials};
use crate::finding::{Case, CaseStep, Finding, Way};
use crate::record::Event;

/// Each costs a sandbox or more. A run with more has a high rate of errors, which is a finding itself.
const MAX_SUSPECTS: usize = 20;

/// What one more new bug adds to the run's budget.
const SANDBOXES_PER_BUG: u32 = 16;

/// The triage of one bug uses about as many sandboxes at once as this many lanes.
const LANES_PER_TRIAGE: usize = 4;

/// A suspect's check may create a sandbox beside its own.
const LANES_PER_SUSPECT: usize = 2;

/// A point at which a call has met a 502 or 503 every time so far.
#[derive(Debug)]
pub struct Suspect {
    ops: (Op, Op),
    found_at: FoundAt,
}

/// What a suspect's check showed in a fresh sandbox.
enum Look {
    CameAgain(Bug),
    Passed,
    OtherBug(Bug),
}

impl Run<'_> {
    /// `ran` is the start in which the calls were made.
    pub fn add_points(&self, points: &[Point], ran: &CaseStep, found_at: &FoundAt) {
        let mut outcome = self.outcome.lock();
        for point in points {
            self.job.points.add(point.ops, point.met_error);
            if point.met_error && outcome.suspects.iter().all(|it| it.ops != point.ops) {
                let (mut found_at, mut step) = (found_at.clone(), ran.clone());
                let action = self.job.steps.actions.find(&step.action.id);
                found_at.check = action
                    .zip(point.check.as_ref())
                    .and_then(|(it, id)| it.check(id).cloned());
                step.selection.checks = Vec::from_iter(point.check.clone());
                step.selection.inputs_left_out.clear();
                found_at.case.steps = vec![CaseStep {
                    input: None,
                    runtime: None,
                    pause_ms: None,
                    ..step
                }];
                outcome.suspects.push(Suspect {
                    ops: point.ops,
                    found_at,
                });
            }
        }
    }

    pub async fn examine_suspects(&self) {
        let mut suspects = std::mem::take(&mut self.outcome.lock().suspects);
        suspects.retain(|it| self.job.points.always_errs(it.ops));
        for Suspect { ops, .. } in suspects.drain(MAX_SUSPECTS.min(suspects.len())..) {
            self.note_unexamined(&noise::at_point(ops.0, ops.1).label);
        }
        let at_once = (self.job.scheduler.lanes / LANES_PER_SUSPECT).max(1);
        futures::stream::iter(suspects)
            .for_each_concurrent(at_once, |it| self.examine(it))
            .await;
    }

    async fn examine(&self, Suspect { ops, found_at }: Suspect) {
        let label = noise::at_point(ops.0, ops.1).label;
        let needed = noise::confirmations_needed(self.job.client.meter().noise());
        let mut times = 0;
        while self.may_try_again() && !self.job.findings.has_met(&label).await {
            let again = match self.try_suspect(&label, &found_at).await {
                Some(Look::CameAgain(bug)) => bug,
                Some(Look::Passed) => {
                    self.job.points.add(ops, false);
                    break;
                }
                Some(Look::OtherBug(bug)) => {
                    self.add_bug(&found_at, &bug).await;
                    break;
                }
                None => break,
            };
            times += 1;
            // Its check may create sandboxes of its own, and an error that came again is worth them.
            let extras = self.job.steps.limits.sandboxes as u32;
            (self.sandboxes.budget).grow(if found_at.action.bundled { extras } else { 0 });
            if times == needed {
                self.add_bug(&found_at, &again).await;
                break;
            }
        }
        // One stray error must not close a gate, but this one has come again.
        let is_open = self.job.points.always_errs(ops) && !self.job.findings.has_met(&label).await;
        if is_open && times == 0 {
            self.note_unexamined(&label);
        } else if is_open && self.job.is_late() {
            self.problem(unexamined(&label));
        } else if is_open {
            let note = format!("This came again, but could not be confirmed: {label}");
            self.job.events.note(note);
        }
    }

    fn note_unexamined(&self, label: &str) {
        let note = format!("This was seen once, and could not be examined: {label}");
        self.job.events.note(note);
    }

    /// What else goes wrong counts as it would in the run's own steps.
    async fn try_suspect(&self, label: &str, found_at: &FoundAt) -> Option<Look> {
        let check = found_at.case.check().unwrap_or(&found_at.action.id);
        let mut repeats = Repeats::default();
        let ended = loop {
            let ended = match self.try_once(label, &found_at.case).await {
                Trial::Reproduced(again) => return Some(Look::CameAgain(again.bug)),
                Trial::Passed => return Some(Look::Passed),
                Trial::Different(other) => return Some(Look::OtherBug(other.bug)),
                Trial::Unjudged(ended) => ended,
            };
            match repeats.decide(check, ended, false) {
                Decision::Again(note) => self.job.events.note(note),
                Decision::Final(ended) => break ended,
            }
            if !self.may_try_again() {
                break Ended::OutOfTime(None);
            }
        };
        let problem = match ended {
            Ended::Fail(bug) => return Some(Look::OtherBug(*bug)),
            Ended::Pass | Ended::Disturbed(_) => None,
            Ended::Skip(_) => repeats.open_without_a_sandbox(),
            Ended::OutOfTime(stuck) => {
                self.object_if_stuck("`create`", self.sandboxes.longest_start());
                stuck.or_else(|| repeats.open_at_the_deadline(check))
            }
            Ended::Vanished(_) => Some(format!("{check}: {KEPT_VANISHING}")),
            Ended::Unexamined(reason)
            | Ended::PluginError(reason)
            | Ended::EnvironmentError(reason, _) => {
                Some(format!("{check}: {}", excerpt(&reason, MAX_OUTPUT_CHARS)))
            }
        };
        if let Some(problem) = problem {
            self.problem(problem);
        }
        None
    }

    /// The error is the service's, so the CLI is used only for a check that cannot do without it.
    async fn try_once(&self, label: &str, case: &Case) -> Trial {
        let short_cut = (self.way == Way::ShortCuts).then_some(&self.job.fastest);
        for client in short_cut.into_iter().chain([&self.sandboxes.client]) {
            self.sandboxes.budget.allow_replacing(0);
            self.sandboxes.budget.renew_extras();
            let sandboxes = &self.sandboxes.through(client);
            let trials = Trials {
                sandboxes,
                ..self.trials(label)
            };
            match trials.if_set_up(case).await {
                Ok(Trial::Unjudged(Ended::Skip(_))) => {}
                Ok(trial) => return trial,
                // A lack of room or time must not make one stray error fail the job.
                Err(SetupError::Environment(CallError {
                    trouble: Some(Quota | RateLimit | OutOfTime),
                    ..
                })) => {}
                Err(error) => {
                    self.set_up_failed(error, trials.last_action(case)).await;
                    break;
                }
            }
        }
        Trial::without_a_sandbox()
    }

    async fn add_bug(&self, found_at: &FoundAt, bug: &Bug) {
        let met = Met::now(found_at.bug(bug), None, bug.outage);
        self.add_finding(met).await;
    }

    pub async fn triage(&self) {
        let new_bugs = std::mem::take(&mut self.outcome.lock().new_bugs);
        let at_once = (self.job.scheduler.lanes / LANES_PER_TRIAGE).max(1);
        futures::stream::iter(new_bugs)
            .enumerate()
            .for_each_concurrent(at_once, |(place, finding)| {
                // Only at its turn, or shrinking the bugs before it would spend these too.
                if place > 0 && finding.action.bundled {
                    self.sandboxes.budget.grow(SANDBOXES_PER_BUG);
                }
                self.triage_one(finding)
            })
            .await;
    }

    async fn triage_one(&self, mut finding: Finding) {
        let job = self.job;
        if job.options.triages && self.may_try_again() {
            job.events.emit(Event::Triaging {
                fingerprint: finding.fingerprint.clone(),
            });
            // Whichever way the run took, a filed case keeps to the driver under test.
            let sandboxes = &self.sandboxes.through(&job.client);
            let trials = Trials {
                sandboxes,
                ..self.trials(&finding.label)
            };
            let (triage, causes) = triage(
                trials,
                &finding.case,
                job.direct.as_ref(),
                job.options.shrink_time,
                &job.surroundings,
            )
            .await;
            finding.triage = Some(triage);
            finding.causes.add(causes);
            job.findings.end_script_in_replay(&mut finding);
            job.events.emit(Event::Found(Box::new(finding)));
        }
    }

    /// While deletes fail, each further sandbox would be one more left behind.
    fn may_try_again(&self) -> bool {
        !self.job.should_stop() && !self.sandboxes.inventory.has_leftovers()
    }

    fn trials<'a>(&'a self, label: &'a str) -> Trials<'a> {
        Trials {
            steps: &self.job.steps,
            sandboxes: &self.sandboxes,
            label,
        }
    }
}
