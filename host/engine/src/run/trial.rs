//! Runs a case again, without recording it, to see whether it fails in the same way.

use std::time::Duration;

use super::StepRunner;
use super::bug::Bug;
use super::deadline::{Deadline, before};
use super::findings::title_of;
use super::probe::probe;
use super::sandboxes::{Sandbox, Sandboxes, SetupError, Wait};
use super::script::Transcript;
use super::step::{Ended, Step};
use crate::action::Action;
use crate::draw::Source;
use crate::finding::{Case, CaseStep, Way};

pub enum Trial {
    /// It broke the same assertion or rule.
    Reproduced(Box<Reproduction>),
    Passed,
    /// It failed in another way.
    Different(Box<Reproduction>),
    /// It ended so, and could not be judged. A lack of sandboxes is a skip.
    Unjudged(Ended),
}

impl Trial {
    pub fn without_a_sandbox() -> Self {
        Trial::Unjudged(Ended::Skip("no sandbox could be had".to_owned()))
    }
}

pub struct Reproduction {
    /// With the draws that were really used.
    pub case: Case,
    pub bug: Bug,
    pub transcript: Transcript,
}

/// Tries cases to see whether they show the bug with this label.
#[derive(Clone, Copy)]
pub struct Trials<'a> {
    pub steps: &'a StepRunner,
    pub sandboxes: &'a Sandboxes,
    pub label: &'a str,
}

impl Trials<'_> {
    /// A case with no steps is set-up, teardown and the probe.
    pub async fn in_fresh_sandbox(&self, case: &Case) -> Trial {
        (self.if_set_up(case).await).unwrap_or_else(|_| Trial::without_a_sandbox())
    }

    /// The same, for a caller to whom a sandbox that cannot be had is news.
    pub async fn if_set_up(&self, case: &Case) -> Result<Trial, SetupError> {
        let sandboxes = &Sandboxes {
            spec: case.sandbox.clone(),
            ..self.sandboxes.clone()
        };
        let ends_at = self.steps.deadline.map(Deadline::for_testing);
        let sandbox = match before(ends_at, sandboxes.open(self.last_action(case), Wait::Yes)).await
        {
            Some(Ok(sandbox)) => sandbox,
            Some(Err(SetupError::Bug(bug))) if case.steps.is_empty() => {
                return Ok(self.compare(*bug, case.clone(), Transcript::default()));
            }
            Some(Err(error)) => return Err(error),
            None => return Ok(Trial::Unjudged(Ended::OutOfTime(None))),
        };
        let trial = self.in_sandbox(&sandbox, case).await;
        sandboxes.close(&sandbox).await;
        if !case.steps.is_empty() || sandboxes.inventory.was_left(&sandbox.id) {
            return Ok(trial);
        }
        Ok(match probe(&sandboxes.client, &sandbox.id).await {
            Ok((_, None)) => trial,
            Ok((_, Some(bug))) => {
                let transcript = Transcript {
                    afterwards: bug.commands.clone(),
                    ..Transcript::in_sandbox(&sandbox)
                };
                self.compare(bug, case.clone(), transcript)
            }
            Err(error) => Trial::Unjudged(Ended::EnvironmentError(error.message, error.trouble)),
        })
    }

    pub async fn in_sandbox(&self, sandbox: &Sandbox, case: &Case) -> Trial {
        let (mut steps, mut transcript) = (Vec::new(), Transcript::in_sandbox(sandbox));
        for recorded in &case.steps {
            let Some(action) = self.steps.actions.find(&recorded.action.id) else {
                return Trial::Unjudged(Ended::Skip("its action is not loaded".to_owned()));
            };
            if let Some(ms) = recorded.pause_ms {
                tokio::time::sleep(Duration::from_millis(ms)).await;
            }
            let source = Source::replaying(recorded.tape.clone());
            let step = Step {
                sought: Some(self.label),
                ..Step::new(sandbox, action, recorded.selection.clone(), source)
            };
            let seen = self.steps.run(self.sandboxes, step).await;
            steps.push(CaseStep {
                pause_ms: recorded.pause_ms,
                ..seen.case_step
            });
            transcript.add(seen.sent, seen.judged);
            match seen.ended {
                Ended::Pass => {}
                Ended::Skip(_) if steps.len() < case.steps.len() => {}
                // A retry, or someone who deleted the sandbox, may explain any other failure.
                Ended::Disturbed(ref bug) | Ended::Vanished(ref bug)
                    if title_of(&bug.failure.label) != self.label =>
                {
                    return Trial::Unjudged(seen.ended);
                }
                Ended::Fail(bug) | Ended::Vanished(bug) | Ended::Disturbed(bug) => {
                    return self.compare(
                        *bug,
                        Case {
                            steps,
                            ..case.clone()
                        },
                        transcript,
                    );
                }
                Ended::Skip(_)
                | Ended::Unexamined(_)
                | Ended::OutOfTime(_)
                | Ended::PluginError(_)
                | Ended::EnvironmentError(..) => {
                    return Trial::Unjudged(seen.ended);
                }
            }
        }
        Trial::Passed
    }

    pub fn last_action(&self, case: &Case) -> Option<&Action> {
        self.steps.actions.find(&case.steps.last()?.action.id)
    }

    fn compare(&self, bug: Bug, case: Case, transcript: Transcript) -> Trial {
        let case = Case {
            way: Way::Client,
            ..case
        };
        let is_the_same = title_of(&bug.failure.label) == self.label;
        let seen = Box::new(Reproduction {
            case,
            bug,
            transcript,
        });
        if is_the_same {
            Trial::Reproduced(seen)
        } else {
            Trial::Different(seen)
        }
    }
}
