//! The sandboxes in which a run's batches follow one another. A run has one lane for each job.

use std::sync::atomic::Ordering;
use std::time::Duration;

use super::checks;
use super::deadline::before;
use super::phases::{Next, Run};
use super::sandboxes::{Sandbox, SetupError, Wait};
use crate::action::Action;
use crate::draw::{Source, Tape};
use crate::finding::{CaseStep, Way};
use crate::plan::Plan;

pub struct Lane<'a> {
    pub run: &'a Run<'a>,
    /// How many lanes run at the same time, this one included.
    pub width: usize,
    /// Each with the steps that it has run.
    pub open: Vec<(Sandbox, Vec<CaseStep>)>,
    /// The pause that it has made, until a step has taken it into its case.
    pub pause_ms: Option<u64>,
}

impl<'a> Lane<'a> {
    pub fn new(run: &'a Run<'a>, width: usize) -> Self {
        Lane {
            run,
            width,
            open: Vec::new(),
            pause_ms: None,
        }
    }

    /// Runs batches until none is left. Steps that have one of the `tapes` repeat its draws.
    pub async fn work(mut self, plan: &Plan, tapes: &[Tape]) {
        let run = self.run;
        let take = || run.queue.lock().take().filter(|_| !run.job.should_stop());
        while let Some((batch, started)) = take() {
            run.job.events.advance(run.queue.lock().advance(self.width));
            let step = &plan.steps[batch.step];
            let Some(action) = run.job.steps.actions.find(&step.action.id) else {
                run.queue.lock().stop();
                return run.problem(format!(
                    "action {} of {} is not loaded; name its folder with --plugins",
                    step.action.id, step.action.plugin
                ));
            };
            self.pause_ms = Some(step.pause_ms).filter(|ms| *ms > 0 && run.is_in_order());
            if let Some(ms) = self.pause_ms {
                tokio::time::sleep(Duration::from_millis(ms)).await;
            }
            let source = || match tapes.get(batch.step) {
                Some(tape) => Source::replaying(tape.clone()),
                None => Source::seeded(plan.seed.0, &action.id),
            };
            let mut selection = step.selection.clone();
            selection.checks.clone_from(&batch.checks);
            let (results, put_off) = checks::carry_out(&mut self, action, selection, source).await;
            let mut ledger = run.ledger.lock().await;
            ledger.add(batch.step, results, put_off.is_empty());
            run.queue.lock().finish((batch, started), put_off);
            if ledger.record(run, false).await == Next::Stop {
                run.queue.lock().stop();
            }
        }
        // Other lanes may be waiting for the room.
        if self.width > 1 {
            self.close_all().await;
        }
    }

    /// The place in `open` of a sandbox for this action, or else how the run goes on without one.
    pub async fn sandbox_for(&mut self, action: Option<&Action>) -> Result<usize, Next> {
        let run = self.run;
        let suits =
            |(sandbox, _): &(Sandbox, _)| action.is_some_and(|action| sandbox.suits(action));
        if let Some(index) = self.open.iter().position(suits) {
            if !self.open[index]
                .0
                .is_too_old(run.job.steps.limits.wall_time)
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
        // The first create tests the CLI, and the others only set up.
        let is_first = !run.has_asked_for_a_sandbox.swap(true, Ordering::Relaxed);
        let client = match is_first || run.way == Way::Client {
            true => &run.sandboxes.client,
            false => &run.sandboxes.fastest,
        };
        let sandboxes = run.sandboxes.through(client);
        let mut opened = sandboxes.open(action, wait).await;
        if matches!(opened, Err(SetupError::NoSlot)) {
            self.close_all().await;
            opened = sandboxes.open(action, Wait::Yes).await;
        }
        match opened {
            Ok(sandbox) => {
                run.add_sandbox(&sandbox.id);
                self.open.push((sandbox, Vec::new()));
                return Ok(self.open.len() - 1);
            }
            Err(SetupError::OverBudget | SetupError::NoSlot) => return Err(Next::Continue),
            Err(error) => run.set_up_failed(error, action).await,
        }
        run.outcome.lock().service_down = true;
        Err(Next::Stop)
    }

    pub async fn close(&mut self, index: usize) {
        let (sandbox, _) = self.open.remove(index);
        // Once time is up, teardown deletes all that is left at once.
        before(self.run.ends_at(), self.run.sandboxes.close(&sandbox)).await;
    }

    async fn close_all(&mut self) {
        while !self.open.is_empty() {
            self.close(0).await;
        }
    }
}

impl Run<'_> {
    /// Records why a sandbox for this action could not be had, unless that is the run's own limit.
    pub async fn set_up_failed(&self, error: SetupError, action: Option<&Action>) {
        match error {
            SetupError::OverBudget | SetupError::NoSlot => {}
            SetupError::Environment(error) => self.problem(error.message),
            SetupError::Bug(bug) => {
                let mut place = self.in_phase("setup", "Creates the sandbox", None);
                place.case.sandbox = self.sandboxes.spec_for(action);
                self.phase_bug(place, &bug).await;
                if !self.has_surely_failed() {
                    let label = &bug.failure.label;
                    self.problem(format!("no sandbox could be created, because {label}"));
                }
            }
        }
    }
}
