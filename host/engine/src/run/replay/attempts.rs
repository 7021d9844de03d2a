//! Turns a recorded case into runs of today's actions, and says whether one showed its bug gone.

use std::collections::BTreeSet;

use agentuity::command::Op;

use super::Answers;
use crate::action::{Action, ActionRunner};
use crate::check::Selection;
use crate::finding::{Case, CaseStep, Sighting, Token, is_outage_label};
use crate::plan::{Focus, Plan, PlannedStep, Seed};
use crate::record::{CheckRecord, StepResult};
use crate::run::phases::{Assignment, RunOutcome};
use crate::run::step::Observed;

/// With how many seeds a case is tried whose draws were recorded before checks had names.
const FRESH_SEEDS: u64 = 3;

/// What a run has put to the test.
#[derive(Debug, Default)]
pub struct Tested {
    pub checks: Vec<CheckRecord>,
    inputs: BTreeSet<String>,
    /// Those of the assertions that held.
    labels: BTreeSet<String>,
    pub answers: Answers,
    runtimes: BTreeSet<String>,
    /// The actions that asked for other draws than were recorded.
    off_their_tapes: BTreeSet<String>,
    /// The checks that were skipped although they apply.
    pub stopped: BTreeSet<String>,
    /// Whether a check found no room for a sandbox of its own.
    pub lacked_a_sandbox: bool,
    pub ran_out_of_time: bool,
    /// Why the pass of a check that was repeated proves nothing.
    pub repeat: Option<String>,
}

impl Tested {
    pub fn add(&mut self, seen: &Observed) {
        self.lacked_a_sandbox |= seen.lacked_a_sandbox;
        self.inputs
            .extend(seen.progress.inputs_passed.iter().cloned());
        self.labels.extend(seen.progress.labels.iter().cloned());

        self.answers.absorb(&seen.answers);
        self.runtimes.extend(seen.runtimes.iter().cloned());
        self.off_their_tapes
            .extend((!seen.followed_its_tape).then(|| seen.case_step.action.id.clone()));
    }

    /// The label of a host rule starts with its command.
    fn could_have_given(&self, label: &str) -> bool {
        let is_about = |command: Op| label.starts_with(&format!("{command} "));
        self.labels.contains(label) || self.answers.commands().any(is_about)
    }
}

#[derive(Clone)]
pub struct Attempt {
    pub assignment: Assignment,
    proof: Proof,
    /// Whether it may hold a check that does not apply, as a case that names no checks may.
    may_skip: bool,
}

/// What has to pass for the bug to be gone.
#[derive(Clone)]
enum Proof {
    /// Set-up, teardown and the probe.
    Phases,
    Check {
        id: String,
        input: Option<String>,
        runtime: Option<String>,
        /// The case's actions whose plugins have changed.
        changed: Vec<String>,
        /// A check of the case that is gone.
        lost: Option<String>,
    },
    /// The case names no check, so any that asserts the label will do, if none fails.
    Label,
    /// A check that met the bug, with all its kinds of input.
    WholeCheck {
        /// The kinds that met it. With none, it was met outside them.
        inputs: Vec<String>,
        /// Whether the others may fail.
        allows_other_bugs: bool,
    },
    /// A check of a command that the other attempts have only seen refused.
    Control {
        op: Op,
        /// Whether it is enough that the command succeeds once.
        allows_other_bugs: bool,
    },
}

impl Attempt {
    /// With its recorded draws, and with fresh ones too if it names no check.
    pub fn all_of(case: &Case, seed: Seed, actions: &dyn ActionRunner) -> Vec<Attempt> {
        let recorded = Attempt::as_recorded(case, seed, actions);
        let fresh_seeds = match recorded.proof {
            Proof::Label => FRESH_SEEDS,
            _ => 0,
        };
        let fresh = (0..fresh_seeds).map(|offset| Attempt {
            assignment: Plan {
                seed: Seed(seed.0.wrapping_add(offset)),
                ..recorded.assignment.plan.clone()
            }
            .into(),
            proof: Proof::Label,
            may_skip: true,
        });
        [recorded.clone()].into_iter().chain(fresh).collect()
    }

    pub fn as_recorded(case: &Case, seed: Seed, actions: &dyn ActionRunner) -> Attempt {
        let today = |step: &CaseStep| actions.find(&step.action.id);
        let steps = case.steps.iter().map(|step| match today(step) {
            Some(action) => updated(step.clone(), action),
            None => step.clone(),
        });
        let planned = |step: CaseStep| {
            let planned = PlannedStep {
                action: step.action,
                selection: step.selection,
                pause_ms: step.pause_ms.unwrap_or(0),
            };
            (planned, step.tape)
        };
        let (steps, tapes) = steps.map(planned).unzip();
        let plan = Plan {
            seed,
            sandbox: case.sandbox.clone(),
            focus: Focus::Even,
            steps,
        };
        Attempt {
            assignment: Assignment {
                tapes,
                ..plan.into()
            },
            proof: proof(&case.steps, actions),
            may_skip: (case.steps.iter()).any(|step| step.selection.checks.is_empty()),
        }
    }

    /// Wherever else the bug was met, since a fix may cover only what the case has kept.
    pub fn beyond_the_case(token: &Token, actions: &dyn ActionRunner) -> Vec<Attempt> {
        let elsewhere = |sighting: &Sighting| {
            let mut attempt = (sighting.other_check(&token.case))
                .and_then(|id| Attempt::of_other_check(token, id, actions))
                .or_else(|| Attempt::of_own_check(token, actions))
                .unwrap_or_else(|| Attempt::as_recorded(&token.case, token.seed, actions));
            let sandbox = &mut attempt.assignment.plan.sandbox;
            sandbox.region.clone_from(&sighting.region);
            sandbox.runtime.clone_from(&sighting.runtime);
            attempt
        };
        let others = token.met_by.sightings.iter().map(elsewhere);
        Attempt::of_own_check(token, actions)
            .into_iter()
            .chain(others)
            .collect()
    }

    pub fn of_control(
        token: &Token,
        op: Op,
        check: &str,
        actions: &dyn ActionRunner,
    ) -> Option<Attempt> {
        Some(Attempt {
            proof: Proof::Control {
                op,
                allows_other_bugs: false,
            },
            ..Attempt::of_other_check(token, check, actions)?
        })
    }

    fn of_other_check(token: &Token, id: &str, actions: &dyn ActionRunner) -> Option<Attempt> {
        let action = actions.actions().iter().find(|it| it.check(id).is_some())?;
        // A stranger's plugin that overrides a bundled action cannot speak for it.
        let is_bundled = token.case.steps.iter().all(|it| it.action.bundled);
        if is_bundled && !action.origin.bundled {
            return None;
        }
        let step = PlannedStep {
            action: action.into(),
            selection: Selection {
                checks: vec![id.to_owned()],
                ..Selection::default()
            },
            pause_ms: 0,
        };
        let plan = Plan {
            seed: token.seed,
            sandbox: token.case.sandbox.clone(),
            focus: Focus::Even,
            steps: vec![step],
        };
        Some(Attempt::of_whole_check(token, id, plan.into()))
    }

    /// The case's own check as its seed draws it, before any shrinking and with all its inputs.
    fn of_own_check(token: &Token, actions: &dyn ActionRunner) -> Option<Attempt> {
        let check = token.case.check()?;
        let mut assignment = Attempt::as_recorded(&token.case, token.seed, actions).assignment;
        assignment.tapes.clear();
        let last = assignment.plan.steps.last_mut()?;
        last.selection.inputs_left_out.clear();
        Some(Attempt::of_whole_check(token, check, assignment))
    }

    fn of_whole_check(token: &Token, check: &str, assignment: Assignment) -> Attempt {
        Attempt {
            assignment,
            proof: Proof::WholeCheck {
                inputs: token.met_by.inputs_of(check, &token.case),
                allows_other_bugs: false,
            },
            may_skip: false,
        }
    }

    /// For a job that reports any other bug that it meets as its own finding. A standing bug on
    /// another input must not keep this one open for ever.
    #[must_use]
    pub fn beside_other_bugs(mut self, label: &str) -> Self {
        match &mut self.proof {
            Proof::WholeCheck {
                inputs,
                allows_other_bugs,
            } => *allows_other_bugs = !inputs.is_empty() || is_outage_label(label),
            Proof::Control {
                allows_other_bugs, ..
            } => *allows_other_bugs = true,
            Proof::Phases | Proof::Check { .. } | Proof::Label => {}
        }
        self
    }

    /// Why this run does not show that the bug is gone, if it does not.
    pub fn doubt(&self, label: &str, run: &RunOutcome) -> Option<String> {
        let tested = &run.tested;
        if let Proof::Control {
            op,
            allows_other_bugs,
        } = self.proof
        {
            let has_passed = (tested.checks.iter()).all(|it| it.result == StepResult::Pass);
            let works = tested.answers.has_succeeded(op) && (has_passed || allows_other_bugs);
            return (!works).then(|| {
                format!(
                    "`{op}` was only ever refused, and was not seen to work on valid input either"
                )
            });
        }
        let may_fail = matches!(
            &self.proof,
            Proof::WholeCheck { inputs, allows_other_bugs: true }
                if inputs.iter().all(|it| tested.inputs.contains(it))
        );
        for CheckRecord {
            id, result, reason, ..
        } in &tested.checks
        {
            let is_needed = matches!(&self.proof, Proof::Check { id: needed, .. } if needed == id);
            let may_skip = self.may_skip && !is_needed && !tested.stopped.contains(id);
            let how = match result {
                StepResult::Skip if !may_skip => "was skipped",
                StepResult::Pass | StepResult::Skip => continue,
                StepResult::Fail if may_fail => continue,
                StepResult::Fail => "now fails in another way",
                StepResult::Error => "could not be judged",
            };
            return Some(format!(
                "{id} {how}: {}",
                reason.as_deref().unwrap_or_default()
            ));
        }
        let planned: usize = self
            .assignment
            .plan
            .steps
            .iter()
            .map(|it| it.selection.checks.len())
            .sum();
        let unfinished = || Some("its case did not run to the end".to_owned());
        match &self.proof {
            _ if tested.checks.len() < planned => unfinished(),
            _ if tested.repeat.is_some() => tested.repeat.clone(),
            Proof::Phases if run.probe != Some(StepResult::Pass) => unfinished(),
            Proof::Check {
                id,
                runtime: Some(runtime),
                ..
            } if !tested.runtimes.contains(runtime) => {
                Some(format!("{id} did not use the runtime {runtime} this time"))
            }
            // Recorded draws may stop short of the assertion, so only fresh ones must reach it.
            Proof::Label if self.assignment.tapes.is_empty() && !tested.could_have_given(label) => {
                Some("none of its action's checks could have shown it".to_owned())
            }
            _ => None,
        }
    }

    /// Says which of its case's checks is gone, if one is.
    pub fn lost_check(&self) -> Option<String> {
        match &self.proof {
            Proof::Check { lost, .. } => lost.as_deref().map(no_such_check),
            _ => None,
        }
    }

    /// Whether it is a case of which a plugin has changed since.
    pub fn has_changed(&self) -> bool {
        matches!(&self.proof, Proof::Check { changed, .. } if !changed.is_empty())
    }

    /// For a run with no other doubt: why today's check did not do what the case did, if it did not.
    pub fn why_outdated(&self, run: &RunOutcome) -> Option<String> {
        let tested = &run.tested;
        match &self.proof {
            Proof::Check { lost: Some(id), .. } => Some(no_such_check(id)),
            Proof::Check { id, .. } if tested.checks.iter().all(|it| it.id != *id) => {
                Some(no_such_check(id))
            }
            Proof::Check {
                input: Some(input), ..
            } if !tested.inputs.contains(input) => {
                Some(format!("the input {input} is not tried any more"))
            }
            Proof::Check { changed, .. } => (changed.iter())
                .find(|it| tested.off_their_tapes.contains(*it))
                .map(|id| format!("{id} has changed, and its recorded draws no longer fit it")),
            _ => None,
        }
    }
}

fn no_such_check(id: &str) -> String {
    format!("there is no check {id} any more")
}

fn proof(steps: &[CaseStep], actions: &dyn ActionRunner) -> Proof {
    let Some(last) = steps.last() else {
        return Proof::Phases;
    };
    let today = |step: &CaseStep| actions.find(&step.action.id);
    let id = match last.selection.checks.last() {
        Some(id) => id,
        None if today(last).is_some_and(Action::names_its_checks) => return Proof::Label,
        None => &last.action.id,
    };
    let has_changed =
        |step: &&CaseStep| today(step).is_some_and(|it| it.origin.sha256 != step.action.sha256);
    let lost = steps.iter().find_map(|step| {
        let action = today(step)?;
        step.selection
            .checks
            .iter()
            .find(|id| action.check(id).is_none())
    });
    Proof::Check {
        id: id.clone(),
        input: last.input.clone(),
        runtime: last.runtime.clone(),
        changed: steps
            .iter()
            .filter(has_changed)
            .map(|it| it.action.id.clone())
            .collect(),
        lost: lost.cloned(),
    }
}

/// A step that names no check runs them all. Its draws go to the first, which is the one that an
/// action starts with when it is split.
fn updated(mut step: CaseStep, action: &Action) -> CaseStep {
    if step.selection.checks.is_empty() {
        step.selection = Selection::of(&action.checks);
        if action.names_its_checks() {
            let draws = std::mem::take(&mut step.tape.draws);
            step.tape.named.insert(action.checks[0].id.clone(), draws);
        }
    }
    step.selection
        .checks
        .retain(|id| action.check(id).is_some());
    step
}
