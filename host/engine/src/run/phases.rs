//! One run, from set-up to the probe. Teardown happens however the steps end.

use std::panic::AssertUnwindSafe;
use std::sync::atomic::AtomicBool;
use std::time::{Duration, Instant};

use futures::FutureExt;
use futures::future::join_all;
use parking_lot::Mutex;

use super::budget::Budget;
use super::bug::Bug;
use super::findings::{FoundAt, Significance, title_of};
use super::lane::Lane;
use super::ledger::{Ledger, Met};
use super::queue::Queue;
use super::reach::Reach;
use super::replay::Tested;
use super::sandboxes::Sandboxes;
use super::second_look::Suspect;
use super::{Job, noise};
use crate::draw::Tape;
use crate::finding::{Case, CaseStep, Finding, MetBy, Way};
use crate::plan::{ActionRef, Order, Plan};
use crate::record::{Event, JobKind, Status, StepResult};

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
    /// Whether a finding counted as new only because the tracker could not be asked.
    has_unread_tasks: bool,
    outage: Option<u16>,
    /// The run's own sandbox, until it has been probed.
    pub(super) first_id: Option<String>,
    /// Whether a bug may need triage, even one that waits for its turn to be recorded.
    pub(super) has_failures: bool,
    pub(super) new_bugs: Vec<Finding>,
    pub(super) suspects: Vec<Suspect>,
}

/// What one run is to do.
#[derive(Clone)]
pub struct Assignment {
    pub plan: Plan,
    /// Steps that have one of these repeat its draws instead of making the seed's.
    pub tapes: Vec<Tape>,
    /// It counts only in a job that [has short cuts](Job::has_short_cuts).
    pub way: Way,
    /// The label of a bug that is looked for again, and where it was met before.
    pub sought: Option<(String, MetBy)>,
}

impl From<Plan> for Assignment {
    fn from(plan: Plan) -> Self {
        Assignment {
            plan,
            tapes: Vec::new(),
            way: Way::ShortCuts,
            sought: None,
        }
    }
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
        self.conduct(0, plan.into(), Judged::Alone).await;
    }

    pub(super) async fn conduct(
        &self,
        number: u64,
        Assignment {
            mut plan,
            tapes,
            way,
            sought,
        }: Assignment,
        judged: Judged,
    ) -> RunOutcome {
        if let Some(drawn) = self
            .steps
            .runtimes
            .drawn(plan.seed)
            .filter(|_| self.options.kind != JobKind::Replay)
        {
            plan.sandbox.runtime.clone_from(drawn);
        } else if let Some(used) = self.steps.runtimes.substitute(&plan.sandbox.runtime) {
            let wanted = std::mem::replace(&mut plan.sandbox.runtime, used.clone());
            self.events.note(format!(
                "The service does not offer the runtime {wanted}, so {used} was used."
            ));
        }
        self.events.emit(Event::Planned {
            run: number,
            plan: plan.clone(),
        });
        let batches = self.scheduler.batches(&plan, self.steps.actions.actions());
        let budget = Budget::for_plan(plan.steps.len(), self.scheduler.creates(&plan));
        let way = if self.has_short_cuts() {
            way
        } else {
            Way::Client
        };
        let client = if way == Way::Direct {
            &self.fastest
        } else {
            &self.client
        };
        let run = Run {
            job: self,
            number,
            way,
            sought,
            sandboxes: self
                .sandboxes(plan.seed, plan.sandbox.clone(), budget)
                .through(client),
            ledger: Ledger::new(&plan, &batches).into(),
            queue: Mutex::new(Queue::new(batches)),
            outcome: Mutex::default(),
            has_asked_for_a_sandbox: AtomicBool::new(false),
        };
        let testing = AssertUnwindSafe(async {
            run.steps(&plan, &tapes).await;
            run.delete_all().await;
            run.record_the_rest().await;
            run.probe().await;
            run.examine_suspects().await;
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
        // A run that keeps going may learn later that the bug which failed it is known.
        let stopped_early =
            self.should_stop() || (run.has_surely_failed() && !self.options.keep_going);
        if let Some(shortfall) = shortfall.filter(|_| judged == Judged::Alone) {
            self.events.emit(Event::TestedTooLittle {});
            if !stopped_early {
                run.problem(shortfall);
            }
        }
        run.teardown().await;
        run.outcome.into_inner()
    }
}

pub struct Run<'a> {
    pub job: &'a Job,
    pub has_asked_for_a_sandbox: AtomicBool,
    pub number: u64,
    pub way: Way,
    sought: Option<(String, MetBy)>,
    pub sandboxes: Sandboxes,
    pub queue: Mutex<Queue>,
    pub ledger: tokio::sync::Mutex<Ledger>,
    pub outcome: Mutex<RunOutcome>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Next {
    Continue,
    Stop,
}

impl Run<'_> {
    /// What found no room beside other lanes is tried again with half as many.
    async fn steps(&self, plan: &Plan, tapes: &[Tape]) {
        if plan.steps.is_empty() {
            let _ = Lane::new(self, 1).sandbox_for(None).await;
        }
        let mut lanes = self.job.scheduler.lanes.max(1);
        while let width @ 1.. = { lanes.min(self.queue.lock().waiting()) } {
            self.sandboxes.budget.grow(width as u32 - 1);
            join_all((0..width).map(|_| Lane::new(self, width).work(plan, tapes))).await;
            if self.job.should_stop() || self.queue.lock().is_stopped() {
                return;
            }
            self.queue.lock().next_round();
            lanes = width.div_ceil(2);
        }
    }

    async fn record_the_rest(&self) {
        self.ledger.lock().await.record(self, true).await;
    }

    /// Whether steps run whole and as planned, so that each event can be recorded as it happens.
    pub fn is_in_order(&self) -> bool {
        self.job.scheduler.order == Order::AsPlanned
    }

    /// When checks are cut off.
    pub fn ends_at(&self) -> Option<Instant> {
        let may_triage = self.job.options.triages && self.outcome.lock().has_failures;
        Some(self.job.steps.deadline?.for_checks(may_triage))
    }

    /// False if what failed it may yet turn out to be known.
    pub fn has_surely_failed(&self) -> bool {
        let outcome = self.outcome.lock();
        outcome.failed && !outcome.has_unread_tasks
    }

    fn has_failed(&self) -> bool {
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
            way: self.way,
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

    /// A run stops at its first new bug, unless its campaign has met that bug before.
    pub async fn add_finding(
        &self,
        Met {
            mut finding,
            input,
            outage,
            at,
        }: Met,
    ) -> Next {
        if let Some((_, met_by)) = self.sought.as_ref().filter(|it| it.0 == finding.label) {
            finding.met_by.clone_from(met_by);
        }
        let quirks = &self.job.client.capabilities().quirks;
        let Significance {
            fails_the_run,
            is_first,
            was_looked_up,
        } = self
            .job
            .findings
            .add(self.number, &mut finding, input, at, quirks)
            .await;
        // A later look-up may find it known, and a run that had stopped would then be green.
        let stops = fails_the_run && is_first && was_looked_up && !self.job.options.keep_going;
        let mut outcome = self.outcome.lock();
        outcome.failed |= fails_the_run;
        outcome.has_unread_tasks |= !was_looked_up;
        outcome.outage = outcome.outage.or(outage);
        outcome.service_down |= outage.is_some();
        if is_first && finding.is_bug() && finding.known.is_none() {
            outcome
                .new_bugs
                .retain(|it| it.fingerprint != finding.fingerprint);
            outcome.new_bugs.push(finding);
        }
        if stops { Next::Stop } else { Next::Continue }
    }

    /// `case` is what had run in the sandbox, and `doubted` the failure that is not held against it.
    /// If the repeat passes, that does not show a sought bug gone.
    pub fn note_repeat(&self, check: &str, case: &Case, doubted: Option<&Bug>) {
        let Some((label, _)) = &self.sought else {
            return;
        };
        let why = if doubted.is_some_and(|it| title_of(&it.failure.label) == *label) {
            "had failed in that very way, as its sandbox vanished or after a retry"
        } else if case.check_count() > 1 {
            "had to be repeated in a fresh sandbox, without the checks before it"
        } else {
            return;
        };
        self.outcome.lock().tested.repeat = Some(format!("{check} {why}"));
    }

    pub fn in_phase(&self, phase: &str, description: &str, sandbox_id: Option<String>) -> FoundAt {
        self.place(ActionRef::phase(phase, description), sandbox_id, &[])
    }

    /// Records a bug of the host's own phases, unless it is the outage that the run has met already.
    pub async fn phase_bug(&self, place: FoundAt, bug: &Bug) {
        let outage = self.outcome.lock().outage;
        if outage.is_none() || outage != bug.server_error() {
            self.add_finding(Met::now(place.bug(bug), None, bug.outage))
                .await;
        }
    }

    pub fn problem(&self, text: String) {
        self.outcome.lock().failed = true;
        self.job.events.problem(text);
    }

    /// For one of the host's own calls that the deadline has cut off.
    pub fn object_if_stuck(&self, what: &str, waited: Duration) {
        if self.job.steps.patience().is_some_and(|it| waited > it) {
            self.problem(format!(
                "{what} had been waited for too long when the deadline came"
            ));
        }
    }

    async fn delete_all(&self) {
        self.sandboxes.inventory.release(|_| true).await;
    }

    async fn teardown(&self) {
        self.delete_all().await;
        self.record_the_rest().await;
        self.probe().await;
        let meter = self.job.client.meter();
        if let Some(failure) = noise::excess(meter.noise(), self.job.options.max_error_rate) {
            let bug = Bug::new("", failure, None, Vec::new());
            let place = self.in_phase("noise", "Counts the errors that were retried", None);
            self.phase_bug(place, &bug).await;
        }
        let account = self.sandboxes.inventory.take_account();
        for leftover in account.leftovers {
            let mut outcome = self.outcome.lock();
            (outcome.leftovers, outcome.failed) = (true, true);
            self.job.events.emit(Event::Left(leftover));
        }
        for bug in account.bugs {
            let id = bug.evidence.as_ref().and_then(|it| it.sandbox.clone());
            let place = self.in_phase("teardown", "Deletes what the run created", id);
            self.phase_bug(place, &bug).await;
        }
        let measured = meter.take();
        let was_down = self.outcome.lock().service_down;
        self.job.events.emit(Event::RunEnded {
            medians_us: measured.medians_us(),
            was_down,
            run: self.number,
            status: if self.has_failed() {
                Status::Failure
            } else {
                Status::Success
            },
            sandboxes: account.sandboxes,
            sandbox_ms: account.sandbox_time.as_millis() as u64,
            timings_us: measured.timings_us,
            retried: measured
                .retried
                .into_iter()
                .map(|(status, calls)| (status.to_string(), calls))
                .collect(),
        });
    }
}
