//! The sandboxes in which a run's steps follow one another.

use super::phases::{Next, Run};
use super::sandboxes::{Sandbox, SetupError, Wait};
use crate::action::Action;
use crate::finding::CaseStep;

pub struct Lane<'a> {
    pub run: &'a Run<'a>,
    /// Each with the steps that it has run.
    pub open: Vec<(Sandbox, Vec<CaseStep>)>,
}

impl<'a> Lane<'a> {
    pub fn new(run: &'a Run<'a>) -> Self {
        Lane {
            run,
            open: Vec::new(),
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
        let mut opened = run.sandboxes.open(action, wait).await;
        if matches!(opened, Err(SetupError::NoSlot)) {
            self.close_all().await;
            opened = run.sandboxes.open(action, Wait::Yes).await;
        }
        match opened {
            Ok(sandbox) => {
                run.add_sandbox(&sandbox.id);
                self.open.push((sandbox, Vec::new()));
                return Ok(self.open.len() - 1);
            }
            Err(SetupError::OverBudget | SetupError::NoSlot) => return Err(Next::Continue),
            Err(SetupError::Environment(error)) => run.problem(error.message),
            Err(SetupError::Bug(bug)) => {
                run.phase_bug("setup", "Creates the sandbox", None, &bug)
                    .await;
                if !run.has_failed() {
                    run.problem("no sandbox could be created, because of a known fault".into());
                }
            }
        }
        run.outcome.lock().service_down = true;
        Err(Next::Stop)
    }

    pub async fn close(&mut self, index: usize) {
        let (sandbox, _) = self.open.remove(index);
        self.run.sandboxes.close(&sandbox).await;
    }

    async fn close_all(&mut self) {
        while !self.open.is_empty() {
            self.close(0).await;
        }
    }
}
