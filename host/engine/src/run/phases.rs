//! One run, from set-up to the probe. Teardown happens however the steps end.

use std::panic::AssertUnwindSafe;
use std::time::Duration;

use agentuity::command::{Grant, Trouble};
use futures::FutureExt;
use text::secrets::excerpt;

use super::Job;
use super::bug::Bug;
use super::exchange::MAX_OUTPUT_CHARS;
use super::findings::{FoundAt, Significance};
use super::probe::probe;
use super::reach::Reach;
use super::sandboxes::{Sandbox, Sandboxes, SetupError, Wait};
use super::step::{Ended, Observed, Step};
use super::triage::triage;
use super::trial::Trials;
use crate::action::Action;
use crate::draw::{Source, Tape};
use crate::finding::{Case, CaseStep, Finding};
use crate::plan::{ActionRef, Plan};
use crate::record::{Event, Probe, Status, StepRecord, StepResult};

/// How often a step is tried when a rate limit, a cut reply or a vanished sandbox keeps it from being judged.
const STEP_ATTEMPTS: u32 = 4;

/// What a campaign or a replay needs to know of a run.
#[derive(Debug, Default)]
pub struct RunOutcome {
    /// The run could test nothing: no sandbox, no login, or an outage.
    pub service_down: bool,
    pub leftovers: bool,
    /// Each step that ended: its action's id, its result, and the reason for that.
    pub steps: Vec<(String, StepResult, Option<String>)>,
    pub probe: Option<StepResult>,
    pub reach: Reach,
}

/// Who says whether enough was tested.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Judged {
    /// The run, by its own steps.
    Alone,
    /// Its campaign or replay.
    ByCaller,
}

impl Job {
    pub async fn run(&self, plan: Plan) {
        self.conduct(0, plan, Vec::new(), Judged::Alone).await;
    }

    /// Steps that have one of the `tapes` repeat its draws instead of making the seed's.
    pub(super) async fn conduct(
        &self,
        number: u64,
        mut plan: Plan,
        tapes: Vec<Tape>,
        judged: Judged,
    ) -> RunOutcome {
        if let Some(used) = self.steps.runtimes.substitute(&plan.sandbox.runtime) {
            let wanted = std::mem::replace(&mut plan.sandbox.runtime, used.clone());
            self.events.note(format!(
                "The service does not offer the runtime {wanted}, so {used} was used."
            ));
        }
        self.events.emit(Event::Planned {
            run: number,
            plan: plan.clone(),
        });
        let mut run = Run {
            job: self,
            number,
            sandboxes: self.sandboxes(plan.seed, plan.sandbox.clone(), plan.steps.len()),
            open: Vec::new(),
            first_id: None,
            new_bugs: Vec::new(),
            outage: None,
            failed: false,
            outcome: RunOutcome::default(),
        };
        let testing = AssertUnwindSafe(async {
            run.steps(&plan, tapes).await;
            run.close_all().await;
            run.probe().await;
            run.triage().await;
        });
        match self
            .cancel
            .run_until_cancelled(testing.catch_unwind())
            .await
        {
            Some(Ok(())) => {}
            Some(Err(_)) => run.problem(
                "fuzz-host itself panicked during a run; please report the message above".into(),
            ),
            None => run.failed = true,
        }
        if judged == Judged::Alone
            && !run.failed
            && let Some(shortfall) = run.outcome.reach.shortfall()
        {
            run.problem(shortfall);
        }
        run.teardown().await;
        run.outcome
    }
}

struct Run<'a> {
    job: &'a Job,
    number: u64,
    sandboxes: Sandboxes,
    /// Each with the steps that it has run.
    open: Vec<(Sandbox, Vec<CaseStep>)>,
    /// The run's own sandbox, until it has been probed.
    first_id: Option<String>,
    new_bugs: Vec<Finding>,
    outage: Option<u16>,
    failed: bool,
    outcome: RunOutcome,
}

enum Next {
    Continue,
    Stop,
}

impl Run<'_> {
    async fn steps(&mut self, plan: &Plan, tapes: Vec<Tape>) {
        if plan.steps.is_empty() {
            let _ = self.sandbox_for(None).await;
        }
        for (index, step) in plan.steps.iter().enumerate() {
            let Some(action) = self.job.steps.actions.find(&step.action.id) else {
                return self.problem(format!(
                    "action {} of {} is not loaded; name its folder with --plugins",
                    step.action.id, step.action.plugin
                ));
            };
            if step.pause_ms > 0 {
                tokio::time::sleep(Duration::from_millis(step.pause_ms)).await;
            }
            let source = || match tapes.get(index) {
                Some(tape) => Source::replaying(tape.clone()),
                None => Source::seeded(plan.seed.0, &action.id),
            };
            if self.job.should_stop() || matches!(self.step(action, source).await, Next::Stop) {
                return;
            }
        }
    }

    async fn step(&mut self, action: &Action, source: impl Fn() -> Source) -> Next {
        let missing = action.missing_grants();
        if !missing.is_empty() {
            self.outcome.reach.add_skip();
            return self.skip(
                action,
                format!(
                    "it needs grants; add to the configuration: {}",
                    action.origin.grant_line(&missing)
                ),
            );
        }

        let mut vanished = None;
        for attempt in 1.. {
            let index = match self.sandbox_for(Some(action)).await {
                Ok(index) => index,
                Err(Next::Continue) => {
                    let reason = "the run has spent its sandboxes";
                    self.outcome.reach.add_stopped(reason);
                    return self.skip(action, reason.into());
                }
                Err(Next::Stop) => break,
            };
            self.job.events.emit(Event::StepStarted {
                run: self.number,
                action: action.into(),
            });
            let step = Step {
                sandbox: &self.open[index].0,
                action,
                source: source(),
                round: 1,
                record: self
                    .job
                    .options
                    .record_everything
                    .then(|| (self.job.events.clone(), self.number)),
            };
            let mut seen = self.job.steps.run(&self.sandboxes, step).await;
            let again = attempt < STEP_ATTEMPTS;
            seen.ended = match seen.ended {
                // Twice at the same point of a step is no coincidence, so the service did it.
                Ended::Vanished(bug) if vanished.as_ref() == Some(&bug.fingerprint) => {
                    Ended::Fail(bug)
                }
                Ended::Vanished(bug) if again => {
                    self.job.events.note(format!(
                        "A sandbox disappeared during {}, so the step was repeated in a fresh one.",
                        action.id
                    ));
                    vanished = Some(bug.fingerprint);
                    self.close(index).await;
                    continue;
                }
                Ended::EnvironmentError(_, Some(Trouble::RateLimit | Trouble::CutOff)) if again => {
                    self.close(index).await;
                    continue;
                }
                ended => ended,
            };
            return self.conclude(index, action, seen).await;
        }
        Next::Stop
    }

    /// Records the step and its findings, and deletes a sandbox that it may have damaged.
    async fn conclude(&mut self, index: usize, action: &Action, seen: Observed) -> Next {
        let recorded_live = self.job.options.record_everything;
        let (job, run) = (self.job, self.number);
        self.open[index].1.push(CaseStep {
            action: action.into(),
            tape: seen.tape.clone(),
        });
        let (sandbox, steps) = &self.open[index];
        let may_file = action.grants().contains(&Grant::File);
        let place = FoundAt {
            needs_grant: (!may_file).then(|| action.origin.grant_line(&[Grant::File])),
            ..self.place(action.into(), Some(sandbox.id.clone()), steps)
        };
        for (scope, suggestion) in &seen.suggestions {
            self.add_finding(&mut place.enhancement(scope, suggestion, &seen.commands))
                .await;
        }
        for note in &seen.notes {
            job.events.note(format!(
                "{}: {}",
                action.id,
                excerpt(note, MAX_OUTPUT_CHARS)
            ));
        }

        let (result, reason, fingerprint, next) = match seen.ended {
            Ended::Pass => {
                self.outcome.reach.add_pass();
                (StepResult::Pass, None, None, Next::Continue)
            }
            Ended::Skip(reason) => {
                match seen.lacked_a_sandbox {
                    true => self.outcome.reach.add_stopped(&reason),
                    false => self.outcome.reach.add_skip(),
                }
                (StepResult::Skip, Some(reason), None, Next::Continue)
            }
            Ended::Fail(bug) => {
                let finding = place.bug(&bug);
                let label = finding.label.clone();
                self.outcome.reach.add_failure(action, &label, &bug);
                let next = self.add_bug(finding, bug.outage).await;
                (StepResult::Fail, Some(label), Some(bug.fingerprint), next)
            }
            Ended::PluginError(reason) => {
                self.problem(format!(
                    "{} ({}): {}",
                    action.id,
                    action.origin.name,
                    excerpt(&reason, MAX_OUTPUT_CHARS)
                ));
                (StepResult::Error, Some(reason), None, Next::Continue)
            }
            Ended::Vanished(_) => {
                let reason = "its sandboxes kept being deleted by someone else".to_owned();
                self.problem(format!("{}: {reason}", action.id));
                (StepResult::Error, Some(reason), None, Next::Stop)
            }
            Ended::EnvironmentError(reason, _) => {
                self.outcome.service_down = true;
                self.problem(reason.clone());
                (StepResult::Error, Some(reason), None, Next::Stop)
            }
        };

        let went_wrong = matches!(result, StepResult::Fail | StepResult::Error);
        if went_wrong && !recorded_live {
            seen.commands
                .into_iter()
                .for_each(|command| job.events.emit(Event::Command { run, command }));
        }
        let step = StepRecord {
            result,
            duration_ms: seen.duration.as_millis() as u64,
            reason: reason.map(|reason| excerpt(&reason, MAX_OUTPUT_CHARS)),
            fingerprint,
            assertions: seen.assertions,
            log: excerpt(&seen.log, MAX_OUTPUT_CHARS),
            tape: if went_wrong || recorded_live {
                seen.tape
            } else {
                Tape::default()
            },
        };
        self.end_step(action, step);
        if went_wrong {
            self.close(index).await;
        }
        next
    }

    fn end_step(&mut self, action: &Action, step: StepRecord) {
        self.outcome
            .steps
            .push((action.id.clone(), step.result, step.reason.clone()));
        let run = self.number;
        self.job.events.emit(Event::StepEnded { run, step });
    }

    fn place(&self, action: ActionRef, sandbox_id: Option<String>, steps: &[CaseStep]) -> FoundAt {
        let case = Case {
            sandbox: self.sandboxes.spec.clone(),
            steps: steps.to_vec(),
        };
        FoundAt {
            action,
            seed: self.sandboxes.seed,
            sandbox_id,
            case,
            needs_grant: None,
        }
    }

    async fn add_finding(&self, finding: &mut Finding) -> Significance {
        let quirks = &self.job.client.capabilities().quirks;
        self.job.findings.add(self.number, finding, quirks).await
    }

    /// A run stops at its first new bug, unless its campaign has met that bug before.
    async fn add_bug(&mut self, mut finding: Finding, outage: Option<u16>) -> Next {
        let Significance {
            fails_the_run,
            is_first,
        } = self.add_finding(&mut finding).await;
        self.failed |= fails_the_run;
        self.outage = self.outage.or(outage);
        self.outcome.service_down |= outage.is_some();
        if is_first && finding.known.is_none() {
            self.new_bugs.push(finding);
        }
        if fails_the_run && is_first && !self.job.options.keep_going {
            Next::Stop
        } else {
            Next::Continue
        }
    }

    fn skip(&mut self, action: &Action, reason: String) -> Next {
        let (run, reason) = (self.number, Some(reason));
        let step = StepRecord {
            result: StepResult::Skip,
            duration_ms: 0,
            reason,
            fingerprint: None,
            assertions: 0,
            log: String::new(),
            tape: Tape::default(),
        };
        self.job.events.emit(Event::StepStarted {
            run,
            action: action.into(),
        });
        self.end_step(action, step);
        Next::Continue
    }

    /// The place in `open` of a sandbox for this action, or else how the run goes on without one.
    async fn sandbox_for(&mut self, action: Option<&Action>) -> Result<usize, Next> {
        if let Some(index) = self
            .open
            .iter()
            .position(|(sandbox, _)| action.is_some_and(|action| sandbox.suits(action)))
        {
            if !self.open[index]
                .0
                .is_too_old(self.job.steps.limits.wall_time)
            {
                return Ok(index);
            }
            self.close(index).await;
        }
        // Runs that waited for a slot while holding one could wait for each other for ever.
        let wait = if self.open.is_empty() {
            Wait::Yes
        } else {
            Wait::No
        };
        let mut opened = self.sandboxes.open(action, wait).await;
        if matches!(opened, Err(SetupError::NoSlot)) {
            self.close_all().await;
            opened = self.sandboxes.open(action, Wait::Yes).await;
        }
        match opened {
            Ok(sandbox) => {
                self.job.events.emit(Event::SandboxReady {
                    run: self.number,
                    id: sandbox.id.clone(),
                });
                self.first_id.get_or_insert_with(|| sandbox.id.clone());
                self.open.push((sandbox, Vec::new()));
                return Ok(self.open.len() - 1);
            }
            Err(SetupError::OverBudget | SetupError::NoSlot) => return Err(Next::Continue),
            Err(SetupError::Environment(error)) => self.problem(error.message),
            Err(SetupError::Bug(bug)) => {
                self.phase_bug("setup", "Creates the sandbox", None, &bug)
                    .await;
                if !self.failed {
                    self.problem("no sandbox could be created, because of a known fault".into());
                }
            }
        }
        self.outcome.service_down = true;
        Err(Next::Stop)
    }

    async fn close(&mut self, index: usize) {
        let (sandbox, _) = self.open.remove(index);
        self.sandboxes.close(&sandbox).await;
    }

    async fn close_all(&mut self) {
        self.open.clear();
        self.sandboxes.inventory.release(|_| true).await;
    }

    async fn probe(&mut self) {
        let Some(id) = self.first_id.clone() else {
            return;
        };
        let (probe, bug) = if self.sandboxes.inventory.was_left(&id) {
            (
                Probe {
                    result: StepResult::Skip,
                    details: "The sandbox could not be deleted".into(),
                },
                None,
            )
        } else {
            probe(&self.sandboxes.client, &id).await
        };
        (self.first_id, self.outcome.probe) = (None, Some(probe.result));
        self.job.events.emit(Event::Probed {
            run: self.number,
            probe,
        });
        if let Some(bug) = bug {
            self.phase_bug(
                "probe",
                "Exec on deleted sandbox returns clean error",
                Some(id),
                &bug,
            )
            .await;
        }
    }

    async fn triage(&mut self) {
        for mut finding in std::mem::take(&mut self.new_bugs) {
            // While deletes fail, each further sandbox would be one more left behind.
            if let Some(shrink_time) = self.job.options.triage
                && !self.job.should_stop()
                && !self.sandboxes.inventory.has_leftovers()
            {
                self.job.events.emit(Event::Triaging {
                    fingerprint: finding.fingerprint.clone(),
                });
                let trials = Trials {
                    steps: &self.job.steps,
                    sandboxes: &self.sandboxes,
                    label: &finding.label,
                };
                let direct = self.job.direct.as_ref();
                finding.triage = Some(triage(trials, &finding.case, direct, shrink_time).await);
                self.job.events.emit(Event::Found(Box::new(finding)));
            }
        }
    }

    async fn teardown(&mut self) {
        self.close_all().await;
        self.probe().await;
        let account = self.sandboxes.inventory.take_account();
        self.outcome.leftovers = !account.leftovers.is_empty();
        self.failed |= self.outcome.leftovers;
        account
            .leftovers
            .into_iter()
            .for_each(|leftover| self.job.events.emit(Event::Left(leftover)));
        for bug in account.bugs {
            let id = bug
                .evidence
                .as_ref()
                .and_then(|evidence| evidence.sandbox.clone());
            self.phase_bug("teardown", "Deletes what the run created", id, &bug)
                .await;
        }
        self.job.events.emit(Event::RunEnded {
            run: self.number,
            status: if self.failed {
                Status::Failure
            } else {
                Status::Success
            },
            sandboxes: account.sandboxes,
            sandbox_ms: account.sandbox_time.as_millis() as u64,
            timings_us: self.job.client.take_timings_us(),
        });
    }

    /// Records a bug of the host's own phases, unless it is the outage that the run has met already.
    async fn phase_bug(
        &mut self,
        phase: &str,
        description: &str,
        sandbox_id: Option<String>,
        bug: &Bug,
    ) {
        if self.outage.is_none() || self.outage != bug.server_error() {
            let place = self.place(ActionRef::phase(phase, description), sandbox_id, &[]);
            self.add_bug(place.bug(bug), bug.outage).await;
        }
    }

    fn problem(&mut self, text: String) {
        self.failed = true;
        self.job.events.problem(text);
    }
}
