//! One run, from set-up to the probe. Teardown happens however the steps end.

use std::panic::AssertUnwindSafe;
use std::time::Duration;

use futures::FutureExt;
use parking_lot::Mutex;

use super::bug::Bug;
use super::findings::{FoundAt, Significance};
use super::lane::Lane;
use super::probe::probe;
use super::reach::Reach;
use super::replay::Tested;
use super::sandboxes::Sandboxes;
use super::triage::triage;
use super::trial::Trials;
use super::{Job, checks};
use crate::draw::{Source, Tape};
use crate::finding::{Case, CaseStep, Finding};
use crate::plan::{ActionRef, Plan};
use crate::record::{Event, Probe, Status, StepResult};

/// What a campaign or a replay needs to know of a run.
#[derive(Debug, Default)]
pub struct RunOutcome {
    /// The run could test nothing: no sandbox, no login, or an outage.
    pub service_down: bool,
    pub leftovers: bool,
    pub tested: Tested,
    pub probe: Option<StepResult>,
    pub reach: Reach,
    failed: bool,
    outage: Option<u16>,
    /// The run's own sandbox, until it has been probed.
    first_id: Option<String>,
    new_bugs: Vec<Finding>,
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
        let run = Run {
            job: self,
            number,
            sandboxes: self.sandboxes(plan.seed, plan.sandbox.clone(), plan.steps.len()),
            outcome: Mutex::default(),
        };
        let testing = AssertUnwindSafe(async {
            run.steps(&plan, tapes).await;
            run.delete_all().await;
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
            None => run.outcome.lock().failed = true,
        }
        let shortfall = run.outcome.lock().reach.shortfall();
        if let Some(shortfall) = shortfall.filter(|_| judged == Judged::Alone && !run.has_failed())
        {
            run.problem(shortfall);
        }
        run.teardown().await;
        run.outcome.into_inner()
    }
}

pub struct Run<'a> {
    pub job: &'a Job,
    pub number: u64,
    pub sandboxes: Sandboxes,
    pub outcome: Mutex<RunOutcome>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Next {
    Continue,
    Stop,
}

impl Run<'_> {
    async fn steps(&self, plan: &Plan, tapes: Vec<Tape>) {
        let mut lane = Lane::new(self);
        if plan.steps.is_empty() {
            let _ = lane.sandbox_for(None).await;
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
            let next = checks::carry_out(&mut lane, action, step.selection.clone(), source).await;
            if next == Next::Stop || self.job.should_stop() {
                return;
            }
        }
    }

    pub fn has_failed(&self) -> bool {
        self.outcome.lock().failed
    }

    pub fn add_sandbox(&self, id: &str) {
        let (run, id) = (self.number, id.to_owned());
        self.outcome
            .lock()
            .first_id
            .get_or_insert_with(|| id.clone());
        self.job.events.emit(Event::SandboxReady { run, id });
    }

    pub fn place(
        &self,
        action: ActionRef,
        sandbox_id: Option<String>,
        steps: &[CaseStep],
    ) -> FoundAt {
        let case = Case {
            sandbox: self.sandboxes.spec.clone(),
            steps: steps.to_vec(),
        };
        FoundAt {
            action,
            check: None,
            seed: self.sandboxes.seed,
            sandbox_id,
            case,
            needs_grant: None,
        }
    }

    pub(super) async fn add_finding(
        &self,
        finding: &mut Finding,
        input: Option<String>,
    ) -> Significance {
        let quirks = &self.job.client.capabilities().quirks;
        self.job
            .findings
            .add(self.number, finding, input, quirks)
            .await
    }

    /// A run stops at its first new bug, unless its campaign has met that bug before.
    pub async fn add_bug(
        &self,
        mut finding: Finding,
        input: Option<String>,
        outage: Option<u16>,
    ) -> Next {
        let Significance {
            fails_the_run,
            is_first,
        } = self.add_finding(&mut finding, input).await;
        let mut outcome = self.outcome.lock();
        outcome.failed |= fails_the_run;
        outcome.outage = outcome.outage.or(outage);
        outcome.service_down |= outage.is_some();
        if is_first && finding.known.is_none() {
            outcome
                .new_bugs
                .retain(|it| it.fingerprint != finding.fingerprint);
            outcome.new_bugs.push(finding);
        }
        if fails_the_run && is_first && !self.job.options.keep_going {
            Next::Stop
        } else {
            Next::Continue
        }
    }

    /// Records a bug of the host's own phases, unless it is the outage that the run has met already.
    pub async fn phase_bug(
        &self,
        phase: &str,
        description: &str,
        sandbox_id: Option<String>,
        bug: &Bug,
    ) {
        let outage = self.outcome.lock().outage;
        if outage.is_none() || outage != bug.server_error() {
            let place = self.place(ActionRef::phase(phase, description), sandbox_id, &[]);
            self.add_bug(place.bug(bug), None, bug.outage).await;
        }
    }

    pub fn problem(&self, text: String) {
        self.outcome.lock().failed = true;
        self.job.events.problem(text);
    }

    async fn delete_all(&self) {
        self.sandboxes.inventory.release(|_| true).await;
    }

    async fn probe(&self) {
        let Some(id) = self.outcome.lock().first_id.clone() else {
            return;
        };
        let (probe, bug) = if self.sandboxes.inventory.was_left(&id) {
            let (result, details) = (StepResult::Skip, "The sandbox could not be deleted".into());
            (Probe { result, details }, None)
        } else {
            probe(&self.sandboxes.client, &id).await
        };
        self.outcome.lock().first_id = None;
        self.outcome.lock().probe = Some(probe.result);
        self.job.events.emit(Event::Probed {
            run: self.number,
            probe,
        });
        if let Some(bug) = bug {
            let description = "Exec on deleted sandbox returns clean error";
            self.phase_bug("probe", description, Some(id), &bug).await;
        }
    }

    async fn triage(&self) {
        let new_bugs = std::mem::take(&mut self.outcome.lock().new_bugs);
        for mut finding in new_bugs {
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

    async fn teardown(&self) {
        self.delete_all().await;
        self.probe().await;
        let account = self.sandboxes.inventory.take_account();
        for leftover in account.leftovers {
            let mut outcome = self.outcome.lock();
            (outcome.leftovers, outcome.failed) = (true, true);
            self.job.events.emit(Event::Left(leftover));
        }
        for bug in account.bugs {
            let id = bug.evidence.as_ref().and_then(|it| it.sandbox.clone());
            self.phase_bug("teardown", "Deletes what the run created", id, &bug)
                .await;
        }
        self.job.events.emit(Event::RunEnded {
            run: self.number,
            status: if self.has_failed() {
                Status::Failure
            } else {
                Status::Success
            },
            sandboxes: account.sandboxes,
            sandbox_ms: account.sandbox_time.as_millis() as u64,
            timings_us: self.job.client.take_timings_us(),
        });
    }
}
