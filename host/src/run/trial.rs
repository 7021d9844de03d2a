//! Runs a case again, off the record, to see whether it fails in the same way.

use super::bench::{Bench, Ended, Sandbox, SetupError, Wait};
use super::fault::Fault;
use super::script;
use crate::draw::Source;
use crate::finding::{Case, CaseStep};

pub enum Trial {
    /// It broke the same assertion or rule.
    Reproduced(Box<Reproduction>),
    Passed,
    /// It failed in another way.
    Different,
    /// It could not be judged: no sandbox, a skip, or trouble in the environment.
    Void,
}

pub struct Reproduction {
    /// With the draws that were really used.
    pub case: Case,
    pub fault: Fault,
    pub script: Vec<String>,
}

/// Tries the case in a sandbox of its own. A case with no steps is set-up, teardown and the probe.
pub async fn in_fresh_sandbox(bench: &Bench, case: &Case, label: &str) -> Trial {
    let action = case
        .steps
        .last()
        .and_then(|step| bench.job.catalog.find(&step.action.id));
    let sandbox = match bench.open(action, Wait::Yes).await {
        Ok(sandbox) => sandbox,
        Err(SetupError::Fault(fault)) if case.steps.is_empty() => {
            let script = fault
                .commands
                .iter()
                .flat_map(|command| command.lines.clone())
                .collect();
            return compare(*fault, label, case.clone(), script);
        }
        Err(_) => return Trial::Void,
    };
    let trial = in_sandbox(bench, &sandbox, case, label, 1).await;
    bench.close(&sandbox).await;
    if case.steps.is_empty()
        && !bench.inventory.was_left(&sandbox.id)
        && let (_, Some(fault)) = bench.probe(&sandbox.id).await
    {
        let script = script::write(&sandbox, &[], &fault.commands);
        return compare(fault, label, case.clone(), script);
    }
    trial
}

pub async fn in_sandbox(
    bench: &Bench,
    sandbox: &Sandbox,
    case: &Case,
    label: &str,
    round: u32,
) -> Trial {
    let (mut steps, mut commands) = (Vec::new(), Vec::new());
    for step in &case.steps {
        let Some(action) = bench.job.catalog.find(&step.action.id) else {
            return Trial::Void;
        };
        let seen = bench
            .step(
                sandbox,
                action,
                Source::replaying(step.tape.clone()),
                round,
                None,
            )
            .await;
        steps.push(CaseStep {
            action: step.action.clone(),
            tape: seen.tape,
        });
        commands.push(seen.commands);
        match seen.ended {
            Ended::Pass => {}
            Ended::Skip(_) if steps.len() < case.steps.len() => {}
            Ended::Fail(fault) | Ended::Vanished(fault) => {
                let case = Case {
                    sandbox: case.sandbox.clone(),
                    steps,
                };
                return compare(*fault, label, case, script::write(sandbox, &commands, &[]));
            }
            Ended::Skip(_) | Ended::PluginError(_) | Ended::EnvironmentError(..) => {
                return Trial::Void;
            }
        }
    }
    Trial::Passed
}

fn compare(fault: Fault, label: &str, case: Case, script: Vec<String>) -> Trial {
    if super::sighting::title_of(&fault.failure.label) == label {
        Trial::Reproduced(Box::new(Reproduction {
            case,
            fault,
            script,
        }))
    } else {
        Trial::Different
    }
}
