//! Runs one action in a fresh sandbox, without recording it, for `fuzz-host check`.

use super::Job;
use super::sandboxes::{SetupError, Wait};
use super::step::{Ended, Step};
use crate::action::Action;
use crate::draw::{Source, Tape};
use crate::plan::{SandboxSpec, Seed};
use crate::step::Verdict;

/// What one attempt did.
#[derive(Clone, Debug)]
pub struct Attempt {
    pub verdict: Verdict,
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
        seed: Seed,
        spec: SandboxSpec,
    ) -> Result<Attempt, String> {
        let sandboxes = self.sandboxes(seed, spec, 1);
        let sandbox = &match sandboxes.open(Some(action), Wait::Yes).await {
            Ok(sandbox) => sandbox,
            Err(SetupError::Environment(error)) => return Err(error.message),
            Err(SetupError::Bug(bug)) => return Err(bug.failure.label),
            Err(SetupError::NoSlot | SetupError::OverBudget) => {
                return Err("no sandbox may be created".to_owned());
            }
        };
        let source = Source::seeded(seed.0, &action.id);
        let seen = self
            .steps
            .run(
                &sandboxes,
                Step {
                    sandbox,
                    action,
                    source,
                    round: 1,
                    record: None,
                },
            )
            .await;
        sandboxes.close(sandbox).await;
        Ok(Attempt {
            verdict: match seen.ended {
                Ended::Pass => Verdict::Pass,
                Ended::Skip(reason) => Verdict::Skip(reason),
                Ended::Fail(bug) | Ended::Vanished(bug) => Verdict::Fail(bug.failure),
                Ended::PluginError(cause) => Verdict::PluginError(cause),
                Ended::EnvironmentError(cause, _) => return Err(cause),
            },
            assertions: seen.assertions,
            tape: seen.tape,
            lines: seen.commands.into_iter().flat_map(|it| it.lines).collect(),
        })
    }
}
