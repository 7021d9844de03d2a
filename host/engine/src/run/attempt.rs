//! Runs one action in a fresh sandbox, without recording it, for `fuzz-host check`.

use super::Job;
use super::budget::Budget;
use super::sandboxes::{SetupError, Wait};
use super::step::{Ended, Step};
use crate::action::Action;
use crate::check::Selection;
use crate::draw::{Source, Tape};
use crate::plan::{SandboxSpec, Seed};
use crate::step::Verdict;

/// What one attempt did.
#[derive(Clone, Debug)]
pub struct Attempt {
    pub verdict: Verdict,
    /// The checks that ran, each with the reason if it was skipped.
    pub checks: Vec<(String, Option<String>)>,
    pub assertions: u32,
    pub tape: Tape,
    /// The shell lines of its commands.
    pub lines: Vec<String>,
}

impl Job {
    /// An `Err` says why the service could not be used, which is not the action's doing.
    pub async fn attempt(
        &self,
        action: &Action,
        mut selection: Selection,
        seed: Seed,
        spec: SandboxSpec,
    ) -> Result<Attempt, String> {
        let sandboxes = self.sandboxes(seed, spec, Budget::for_actions(1));
        let sandbox = &match sandboxes.open(Some(action), Wait::Yes).await {
            Ok(sandbox) => sandbox,
            Err(SetupError::Environment(error)) => return Err(error.message),
            Err(SetupError::Bug(bug)) => return Err(bug.failure.label),
            Err(SetupError::NoSlot | SetupError::OverBudget) => {
                return Err("no sandbox may be created".to_owned());
            }
        };
        let mut attempt = Attempt {
            verdict: Verdict::Skip(String::new()),
            checks: Vec::new(),
            assertions: 0,
            tape: Tape::default(),
            lines: Vec::new(),
        };
        let verdict = loop {
            let step = Step::new(
                sandbox,
                action,
                selection.clone(),
                Source::seeded(seed.0, &action.id),
            );
            let seen = self.steps.run(&sandboxes, step).await;
            attempt.assertions += seen.assertions;
            attempt.tape.absorb(seen.case_step.tape);
            attempt
                .lines
                .extend(seen.commands.into_iter().flat_map(|it| it.lines));
            attempt
                .checks
                .extend(seen.case_step.selection.checks.iter().map(|id| {
                    let has_passed = seen.progress.passed.iter().any(|it| it.id == *id);
                    match &seen.ended {
                        Ended::Skip(reason) if !has_passed => (id.clone(), Some(reason.clone())),
                        _ => (id.clone(), None),
                    }
                }));
            if !seen.progress.passed.is_empty() {
                attempt.verdict = Verdict::Pass;
            }
            selection
                .checks
                .retain(|id| !seen.case_step.selection.checks.contains(id));
            break Ok(match seen.ended {
                Ended::Skip(_) if !selection.checks.is_empty() => continue,
                Ended::Skip(reason) if attempt.verdict != Verdict::Pass => Verdict::Skip(reason),
                Ended::Pass | Ended::Skip(_) => Verdict::Pass,
                Ended::Fail(bug) | Ended::Vanished(bug) | Ended::Disturbed(bug) => {
                    Verdict::Fail(bug.failure)
                }
                Ended::OutOfTime(_) => break Err("the deadline came".to_owned()),
                Ended::PluginError(cause) => Verdict::PluginError(cause),
                Ended::Unexamined(cause) | Ended::EnvironmentError(cause, _) => break Err(cause),
            });
        };
        sandboxes.close(sandbox).await;
        Ok(Attempt {
            verdict: verdict?,
            ..attempt
        })
    }
}
