//! One run, from set-up to the probe. Teardown happens however the steps end.

use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::time::Duration;

use futures::FutureExt;

use super::bench::{Bench, Ended, Observed, Sandbox, SetupError, Wait};
use super::fault::{Fault, MAX_OUTPUT_CHARS};
use super::sighting::{Scene, Sighting};
use super::{Job, triage};
use crate::command::Trouble;
use crate::draw::{Source, Tape};
use crate::finding::{CaseStep, Finding};
use crate::plan::{ActionRef, Plan};
use crate::plugin::Action;
use crate::record::{Event, JobKind, Probe, Status, StepRecord, StepResult};
use crate::secrets::excerpt;

/// How often a step is tried when rate limits or a vanished sandbox keep it from being judged.
const STEP_ATTEMPTS: u32 = 4;

pub const SET_UP: &str = "setup";
pub const TEARDOWN: &str = "teardown";
pub const PROBE: &str = "probe";

/// What a campaign needs to know of a run.
#[derive(Clone, Copy, Debug, Default)]
pub struct Summary {
    /// The run could test nothing: no sandbox, no login, or an outage.
    pub service_down: bool,
    pub leftovers: bool,
}

pub async fn execute(job: Arc<Job>, number: u64, plan: Plan) -> Summary {
    perform(job, number, plan, None).await
}

/// With `tapes`, the steps repeat those draws instead of the seed's.
pub(super) async fn perform(
    job: Arc<Job>,
    number: u64,
    mut plan: Plan,
    tapes: Option<Vec<Tape>>,
) -> Summary {
    job.settle_runtime(&mut plan.sandbox);
    job.recorder.emit(Event::Planned {
        run: number,
        plan: plan.clone(),
    });
    let bench = Bench::new(&job, plan.seed, plan.sandbox.clone(), plan.steps.len());
    let mut run = Run {
        job: &job,
        number,
        bench,
        open: Vec::new(),
        first_id: None,
        new_bugs: Vec::new(),
        outage: None,
        failed: false,
        summary: Summary::default(),
    };

    let testing = async {
        run.steps(&plan, tapes).await;
        run.close_all().await;
        run.probe().await;
        run.triage().await;
    };
    match job
        .cancel
        .run_until_cancelled(AssertUnwindSafe(testing).catch_unwind())
        .await
    {
        Some(Ok(())) => {}
        Some(Err(_)) => run.problem(
            "fuzz-host itself panicked during a run; please report the message above".into(),
        ),
        None => run.failed = true,
    }
    run.teardown().await;
    run.summary
}

struct Run<'a> {
    job: &'a Arc<Job>,
    number: u64,
    bench: Bench,
    /// Each with the steps that it has run.
    open: Vec<(Sandbox, Vec<CaseStep>)>,
    /// The run's own sandbox, until it has been probed.
    first_id: Option<String>,
    new_bugs: Vec<Finding>,
    outage: Option<u16>,
    failed: bool,
    summary: Summary,
}

enum Next {
    Continue,
    Stop,
}

impl Run<'_> {
    async fn steps(&mut self, plan: &Plan, tapes: Option<Vec<Tape>>) {
        if plan.steps.is_empty() {
            let _ = self.sandbox_for(None).await;
        }
        for (index, step) in plan.steps.iter().enumerate() {
            let Some(action) = self.job.catalog.find(&step.action.id) else {
                return self.problem(format!(
                    "action {} of {} is not loaded; name its folder with --plugins",
                    step.action.id, step.action.plugin
                ));
            };
            if step.pause_ms > 0 {
                tokio::time::sleep(Duration::from_millis(step.pause_ms)).await;
            }
            let source = || match tapes.as_ref().and_then(|tapes| tapes.get(index)) {
                Some(tape) => Source::replaying(tape.clone()),
                None => Source::seeded(plan.seed.0, &action.id),
            };
            if self.job.should_stop() || matches!(self.step(action, source).await, Next::Stop) {
                return;
            }
        }
    }

    async fn step(&mut self, action: &Action, source: impl Fn() -> Source) -> Next {
        let missing = Vec::from_iter(action.missing_grants());
        if !missing.is_empty() {
            return self.skip(
                action,
                format!(
                    "it needs grants; add to the configuration: {}",
                    action.origin.grant_line(&missing)
                ),
            );
        }
        let live_run = Some(self.number).filter(|_| self.job.header.kind != JobKind::Campaign);
        let mut vanished = None;
        for attempt in 1.. {
            let slot = match self.sandbox_for(Some(action)).await {
                Ok(slot) => slot,
                Err(Next::Continue) => {
                    return self.skip(action, "the run has spent its sandboxes".into());
                }
                Err(Next::Stop) => break,
            };
            self.job.recorder.emit(Event::StepStarted {
                run: self.number,
                action: action.into(),
            });
            let mut seen = self
                .bench
                .step(&self.open[slot].0, action, source(), 1, live_run)
                .await;
            let again = attempt < STEP_ATTEMPTS;
            seen.ended = match seen.ended {
                // Nobody else deletes two sandboxes at the same point of the same step.
                Ended::Vanished(fault) if vanished.as_ref() == Some(&fault.fingerprint) => {
                    Ended::Fail(fault)
                }
                Ended::Vanished(fault) if again => {
                    self.job.note(format!(
                        "A sandbox disappeared during {}, so the step was repeated in a fresh one.",
                        action.id
                    ));
                    vanished = Some(fault.fingerprint);
                    self.close(slot).await;
                    continue;
                }
                Ended::EnvironmentError(_, Some(Trouble::RateLimit)) if again => {
                    self.close(slot).await;
                    continue;
                }
                ended => ended,
            };
            return self.conclude(slot, action, seen, live_run.is_some()).await;
        }
        Next::Stop
    }

    /// Records the step and its findings, and replaces a sandbox that it may have spoilt.
    async fn conclude(
        &mut self,
        slot: usize,
        action: &Action,
        seen: Observed,
        recorded_live: bool,
    ) -> Next {
        let (job, run) = (self.job, self.number);
        self.open[slot].1.push(CaseStep {
            action: action.into(),
            tape: seen.tape.clone(),
        });
        let (sandbox, steps) = &self.open[slot];
        let scene = Scene {
            bench: &self.bench,
            run,
            action: action.into(),
            sandbox_id: Some(sandbox.id.clone()),
            steps,
        };
        for (scope, suggestion) in &seen.suggestions {
            scene.enhancement(scope, suggestion, &seen.commands).await;
        }
        for note in &seen.notes {
            job.note(format!(
                "{}: {}",
                action.id,
                excerpt(note, MAX_OUTPUT_CHARS)
            ));
        }

        let (result, reason, fingerprint, next) = match seen.ended {
            Ended::Pass => (StepResult::Pass, None, None, Next::Continue),
            Ended::Skip(reason) => (StepResult::Skip, Some(reason), None, Next::Continue),
            Ended::Fail(fault) => {
                let sighting = scene.bug(&fault).await;
                let label = sighting.finding.label.clone();
                (
                    StepResult::Fail,
                    Some(label),
                    Some(fault.fingerprint.clone()),
                    self.weigh(sighting, &fault),
                )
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
                self.summary.service_down = true;
                self.problem(reason.clone());
                (StepResult::Error, Some(reason), None, Next::Stop)
            }
        };

        let went_wrong = matches!(result, StepResult::Fail | StepResult::Error);
        if went_wrong && !recorded_live {
            seen.commands
                .into_iter()
                .for_each(|command| job.recorder.emit(Event::Command { run, command }));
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
        job.recorder.emit(Event::StepEnded { run, step });
        if went_wrong {
            self.close(slot).await;
        }
        next
    }

    /// A run stops at its first new bug. One that its campaign has met before is no news.
    fn weigh(
        &mut self,
        Sighting {
            finding,
            counts,
            first,
        }: Sighting,
        fault: &Fault,
    ) -> Next {
        self.failed |= counts;
        self.outage = self.outage.or(fault.outage);
        self.summary.service_down |= fault.outage.is_some();
        if first && finding.known.is_none() {
            self.new_bugs.push(finding);
        }
        if counts && first && !self.job.options.keep_going {
            Next::Stop
        } else {
            Next::Continue
        }
    }

    fn skip(&self, action: &Action, reason: String) -> Next {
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
        self.job.recorder.emit(Event::StepStarted {
            run,
            action: action.into(),
        });
        self.job.recorder.emit(Event::StepEnded { run, step });
        Next::Continue
    }

    /// The place in `open` of a sandbox for this action, or else how the run goes on without one.
    async fn sandbox_for(&mut self, action: Option<&Action>) -> Result<usize, Next> {
        if let Some(slot) = self
            .open
            .iter()
            .position(|(sandbox, _)| action.is_some_and(|action| sandbox.suits(action)))
        {
            if !self.open[slot].0.is_worn(self.job.config.limits.wall_time) {
                return Ok(slot);
            }
            self.close(slot).await;
        }
        // Runs that waited for room while holding some could wait for each other.
        let mut opened = self
            .bench
            .open(
                action,
                if self.open.is_empty() {
                    Wait::Yes
                } else {
                    Wait::No
                },
            )
            .await;
        if matches!(opened, Err(SetupError::NoRoom)) {
            self.close_all().await;
            opened = self.bench.open(action, Wait::Yes).await;
        }
        match opened {
            Ok(sandbox) => {
                self.job.recorder.emit(Event::SandboxReady {
                    run: self.number,
                    id: sandbox.id.clone(),
                });
                self.first_id.get_or_insert_with(|| sandbox.id.clone());
                self.open.push((sandbox, Vec::new()));
                return Ok(self.open.len() - 1);
            }
            Err(SetupError::OverBudget | SetupError::NoRoom) => return Err(Next::Continue),
            Err(SetupError::Environment(error)) => self.problem(error.message),
            Err(SetupError::Fault(fault)) => {
                self.phase_bug(SET_UP, "Creates the sandbox", None, &fault)
                    .await;
                if !self.failed {
                    self.problem("no sandbox could be created, because of a known fault".into());
                }
            }
        }
        self.summary.service_down = true;
        Err(Next::Stop)
    }

    async fn close(&mut self, slot: usize) {
        let (sandbox, _) = self.open.remove(slot);
        self.bench.close(&sandbox).await;
    }

    async fn close_all(&mut self) {
        self.open.clear();
        self.bench.inventory.release(|_| true).await;
    }

    async fn probe(&mut self) {
        let Some(id) = self.first_id.clone() else {
            return;
        };
        let (probe, fault) = if self.bench.inventory.was_left(&id) {
            (
                Probe {
                    result: StepResult::Skip,
                    details: "The sandbox could not be deleted".into(),
                },
                None,
            )
        } else {
            self.bench.probe(&id).await
        };
        self.first_id = None;
        self.job.recorder.emit(Event::Probed {
            run: self.number,
            probe,
        });
        if let Some(fault) = fault {
            self.phase_bug(
                PROBE,
                "Exec on deleted sandbox returns clean error",
                Some(id),
                &fault,
            )
            .await;
        }
    }

    async fn triage(&mut self) {
        for mut finding in std::mem::take(&mut self.new_bugs) {
            // While deletes fail, each further sandbox would be one more left behind.
            if self.job.options.triage
                && !self.job.should_stop()
                && !self.bench.inventory.has_leftovers()
            {
                self.job.recorder.emit(Event::Triaging {
                    fingerprint: finding.fingerprint.clone(),
                });
                finding.triage = Some(triage::triage(&self.bench, &finding).await);
                self.job.recorder.emit(Event::Found(Box::new(finding)));
            }
        }
    }

    async fn teardown(&mut self) {
        self.close_all().await;
        self.probe().await;
        let account = self.bench.inventory.take_account();
        self.summary.leftovers = !account.leftovers.is_empty();
        self.failed |= self.summary.leftovers;
        account
            .leftovers
            .into_iter()
            .for_each(|leftover| self.job.recorder.emit(Event::Left(leftover)));
        for fault in account.faults {
            let id = fault
                .evidence
                .as_ref()
                .and_then(|evidence| evidence.sandbox.clone());
            self.phase_bug(TEARDOWN, "Deletes what the run created", id, &fault)
                .await;
        }
        self.job.recorder.emit(Event::RunEnded {
            run: self.number,
            status: if self.failed {
                Status::Failure
            } else {
                Status::Success
            },
            sandboxes: account.sandboxes,
            sandbox_ms: account.sandbox_time.as_millis() as u64,
            timings_us: self.job.service.take_timings_us(),
        });
    }

    /// Records a bug of the host's own phases, unless it is the outage that the run has met already.
    async fn phase_bug(
        &mut self,
        phase: &str,
        description: &str,
        sandbox_id: Option<String>,
        fault: &Fault,
    ) {
        if self.outage.is_none() || self.outage != fault.server_error() {
            let action = ActionRef::phase(phase, description);
            let sighting = Scene {
                bench: &self.bench,
                run: self.number,
                action,
                sandbox_id,
                steps: &[],
            }
            .bug(fault)
            .await;
            self.weigh(sighting, fault);
        }
    }

    fn problem(&mut self, text: String) {
        self.failed = true;
        self.job.problem(text);
    }
}
