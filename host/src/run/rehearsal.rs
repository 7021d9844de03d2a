//! Runs one action in a fresh sandbox, off the record, for `fuzz-host check`.

use std::sync::Arc;

use super::Job;
use super::bench::{Bench, Ended, SetupError, Wait};
use crate::draw::{Source, Tape};
use crate::plan::{SandboxSpec, Seed};
use crate::plugin::Action;
use crate::step::Verdict;

/// What one attempt did.
#[derive(Clone, Debug)]
pub struct Rehearsal {
    pub verdict: Verdict,
    pub assertions: u32,
    pub tape: Tape,
    /// The shell lines of its commands.
    pub lines: Vec<String>,
}

/// An `Err` says why the service could not be used, which is no fault of the action.
pub async fn rehearse(
    job: &Arc<Job>,
    action: &Action,
    seed: Seed,
    spec: SandboxSpec,
) -> Result<Rehearsal, String> {
    let bench = Bench::new(job, seed, spec, 1);
    let sandbox = bench
        .open(Some(action), Wait::Yes)
        .await
        .map_err(|error| match error {
            SetupError::Environment(error) => error.message,
            SetupError::Fault(fault) => fault.failure.label,
            SetupError::NoRoom | SetupError::OverBudget => {
                "there is no room for a sandbox".to_owned()
            }
        })?;
    let seen = bench
        .step(
            &sandbox,
            action,
            Source::seeded(seed.0, &action.id),
            1,
            None,
        )
        .await;
    bench.close(&sandbox).await;
    Ok(Rehearsal {
        verdict: match seen.ended {
            Ended::Pass => Verdict::Pass,
            Ended::Skip(reason) => Verdict::Skip(reason),
            Ended::Fail(fault) | Ended::Vanished(fault) => Verdict::Fail(fault.failure),
            Ended::PluginError(cause) => Verdict::PluginError(cause),
            Ended::EnvironmentError(cause, _) => return Err(cause),
        },
        assertions: seen.assertions,
        tape: seen.tape,
        lines: seen
            .commands
            .into_iter()
            .flat_map(|command| command.lines)
            .collect(),
    })
}
