//! Confirms a new bug, says whose it is, and shrinks it, within the run's budget of sandboxes.

use std::ops::Range;
use std::time::{Duration, Instant};

use agentuity::Client;
use agentuity::command::Resource;
use async_trait::async_trait;
use futures::future::join_all;

use super::deadline::{Deadline, before};
use super::minimal::{self, Surroundings};
use super::sandboxes::{Sandbox, Wait};
use super::script::Transcript;
use super::trial::{Reproduction, Trial, Trials};
use crate::draw::{Oracle, Tape, Test, shrink};
use crate::finding::{Blame, Case, Causes, Triage};

/// How many fresh sandboxes a bug is rerun in.
const CONFIRMATIONS: u32 = 3;

/// A case that creates sandboxes of its own does so in every trial. The budget grows for this many.
const TRIALS_WITH_EXTRAS: u32 = 12;

/// Bounds shrinking where tests are so cheap that its time limit would allow thousands.
const MAX_SHRINK_TESTS: u32 = 400;

/// How many typical calls lie between the starts of two confirmations. On the real service that
/// outlasts a restart.
const CALLS_APART: u32 = 15;
const MOST_APART: Duration = Duration::from_secs(10);

/// Unless it is configured, shrinking gets the time of this many typical calls, within bounds.
const SHRINK_CALLS: u32 = 1000;
const SHRINK_LEAST: Duration = Duration::from_mins(2);
const SHRINK_MOST: Duration = Duration::from_mins(10);

fn shrink_time_at(typical_call: Duration) -> Duration {
    (typical_call * SHRINK_CALLS).clamp(SHRINK_LEAST, SHRINK_MOST)
}

/// `direct` reaches the same service without Agentuity's client code, if that can be done. The
/// causes are those of the minimal case.
pub async fn triage(
    trials: Trials<'_>,
    case: &Case,
    direct: Option<&Client>,
    shrink_time: Option<Duration>,
    around: &Surroundings,
) -> (Triage, Causes) {
    let (mut triage, reproduction) = confirm(trials, case).await;
    let Some(mut best) = reproduction else {
        return (triage, Causes::default());
    };

    let direct = direct.map(|client| trials.sandboxes.through(client));
    let mut fastest = trials;
    if trials.sandboxes.client.capabilities().is_direct {
        triage.blame = Some(Blame::Service);
    } else if let Some(sandboxes) = &direct {
        let direct = Trials {
            sandboxes,
            ..trials
        };
        match direct.in_fresh_sandbox(&best.case).await {
            Trial::Reproduced(_) => (triage.blame, fastest) = (Some(Blame::Service), direct),
            // An intermittent bug may have passed by luck.
            Trial::Passed if !triage.intermittent() && triage.attempts > 1 => {
                triage.blame = Some(Blame::of_client(
                    trials.sandboxes.client.capabilities().kind,
                ))
            }
            _ => {}
        }
    } else {
        triage.lacks_direct_login = true;
    }

    let typical_call = trials.sandboxes.client.meter().typical_call();
    let deadline = Instant::now() + shrink_time.unwrap_or_else(|| shrink_time_at(typical_call));
    // Half of what the job has left, since the result must still be verified.
    let halfway = |end: Instant| Instant::now() + end.saturating_duration_since(Instant::now()) / 2;
    let deadline = trials
        .steps
        .deadline
        .map_or(deadline, |job| deadline.min(halfway(job.for_testing())));
    best = drop_earlier_checks(trials, best, deadline).await;
    if best.case.steps.iter().all(|it| it.action.bundled) {
        trials
            .sandboxes
            .budget
            .grow(extras_of(&best.transcript) * TRIALS_WITH_EXTRAS);
    }
    let simpler = simplify_draws(fastest, &best.case, deadline).await;
    let found = *verify(trials, simpler).await.unwrap_or(best);
    let causes = minimal::describe([trials, fastest], found, &mut triage, around).await;
    (triage, causes)
}

/// Tries the failing check alone first, with no pause before it: most bugs need nothing else, and then every later
/// rerun is short.
async fn confirm(trials: Trials<'_>, case: &Case) -> (Triage, Option<Box<Reproduction>>) {
    let mut last_check = without(case, 0..case.check_count().saturating_sub(1));
    last_check
        .steps
        .iter_mut()
        .for_each(|it| it.pause_ms = None);
    let alone = rerun(trials, &last_check).await;
    if alone.1.is_some() || last_check == *case {
        return alone;
    }
    trials.sandboxes.budget.grow(CONFIRMATIONS);
    rerun(trials, case).await
}

/// In several sandboxes at once. They start one after another, so that one bad moment of the
/// service does not fail them all.
async fn rerun(trials: Trials<'_>, case: &Case) -> (Triage, Option<Box<Reproduction>>) {
    let apart = (trials.sandboxes.client.meter().typical_call() * CALLS_APART).min(MOST_APART);
    let ends_at = trials.steps.deadline.map(Deadline::for_testing);
    let start = |number| async move {
        before(ends_at, tokio::time::sleep(apart * number)).await;
        trials.in_fresh_sandbox(case).await
    };
    trials.sandboxes.budget.renew_extras();
    let at_once = CONFIRMATIONS.min(trials.sandboxes.left());
    let (mut triage, mut best) = (Triage::default(), None);
    for mut trial in join_all((0..at_once).map(start)).await {
        // Alone, it has the sandboxes that the others took.
        if matches!(trial, Trial::Unjudged(_)) {
            trials.sandboxes.budget.renew_extras();
            trial = trials.in_fresh_sandbox(case).await;
        }
        // One that failed in another way never came to the point.
        triage.attempts += u32::from(matches!(trial, Trial::Passed | Trial::Reproduced(_)));
        if let Trial::Reproduced(again) = trial {
            (triage.reproduced, best) = (triage.reproduced + 1, Some(again));
        }
    }
    (triage, best)
}

/// Each candidate needs a fresh sandbox, since the bug may come from what earlier checks left there.
async fn drop_earlier_checks(
    trials: Trials<'_>,
    mut best: Box<Reproduction>,
    deadline: Instant,
) -> Box<Reproduction> {
    let mut width = best.case.check_count() / 2;
    while width > 0 {
        let mut start = 0;
        while start + 1 < best.case.check_count() && Instant::now() < deadline {
            let candidate = without(
                &best.case,
                start..(start + width).min(best.case.check_count() - 1),
            );
            match trials.in_fresh_sandbox(&candidate).await {
                Trial::Reproduced(smaller) => best = smaller,
                Trial::Unjudged(_) => return best,
                Trial::Passed | Trial::Different(_) => start += width,
            }
        }
        width /= 2;
    }
    best
}

/// Ever simpler cases that failed. They shared a sandbox, so each still has to be verified.
async fn simplify_draws(trials: Trials<'_>, case: &Case, deadline: Instant) -> Vec<Case> {
    let Some(last) = case.steps.last() else {
        return Vec::new();
    };
    let mut oracle = SharedSandbox {
        trials,
        deadline,
        best: case.clone(),
        failing: Vec::new(),
        sandbox: None,
        round: 0,
    };
    shrink(last.tape.clone(), &mut oracle).await;
    if let Some(sandbox) = &oracle.sandbox {
        trials.sandboxes.close(sandbox).await;
    }
    oracle.failing
}

/// The simplest of the cases that also fails in a fresh sandbox. One that does not was helped by
/// what earlier candidates left behind, so the next try is a case from halfway down the list.
async fn verify(trials: Trials<'_>, mut suspects: Vec<Case>) -> Option<Box<Reproduction>> {
    while let Some(case) = suspects.last() {
        trials.sandboxes.budget.renew_extras();
        match trials.in_fresh_sandbox(case).await {
            Trial::Reproduced(minimal) => return Some(minimal),
            Trial::Unjudged(_) => return None,
            Trial::Passed | Trial::Different(_) => suspects.truncate(suspects.len() / 2),
        }
    }
    None
}

/// Tests candidates one after another in the same sandbox, each under its own folder and prefix.
/// The budget allows a handful of sandboxes, and shrinking takes dozens of tests.
struct SharedSandbox<'a> {
    trials: Trials<'a>,
    deadline: Instant,
    best: Case,
    failing: Vec<Case>,
    sandbox: Option<Sandbox>,
    round: u32,
}

/// What shrinking leaves for verifying its result, for leaving out calls, and for what comes after.
const RESERVED_SANDBOXES: u32 = 2 + minimal::RESERVED_SANDBOXES;

impl SharedSandbox<'_> {
    /// The shared sandbox, replaced if it is too old or no longer runs commands.
    async fn usable_sandbox(&mut self) -> Option<Sandbox> {
        if let Some(sandbox) = self.sandbox.take() {
            if !sandbox.is_too_old(self.trials.steps.limits.wall_time)
                && self.trials.sandboxes.revive(&sandbox).await
            {
                return Some(sandbox);
            }
            self.trials.sandboxes.close(&sandbox).await;
        }
        let action = self.trials.last_action(&self.best);
        if self.trials.sandboxes.left() <= RESERVED_SANDBOXES {
            None
        } else {
            self.trials.sandboxes.open(action, Wait::Yes).await.ok()
        }
    }
}

#[async_trait]
impl Oracle for SharedSandbox<'_> {
    async fn test(&mut self, candidate: Tape) -> Test {
        self.round += 1;
        if self.round > MAX_SHRINK_TESTS
            || Instant::now() >= self.deadline
            || self.trials.sandboxes.left() < RESERVED_SANDBOXES
        {
            return Test::Exhausted;
        }
        let Some(Some(sandbox)) = before(Some(self.deadline), self.usable_sandbox()).await else {
            return Test::Exhausted;
        };
        self.trials.sandboxes.budget.renew_extras();
        let mut case = self.best.clone();
        let Some(last) = case.steps.last_mut() else {
            return Test::Exhausted;
        };
        let best = std::mem::replace(&mut last.tape, candidate);
        let trial = self
            .trials
            .in_sandbox(self.sandbox.insert(sandbox), &case)
            .await;
        match trial {
            Trial::Reproduced(found) if found.case.steps.len() == case.steps.len() => {
                let used = found.case.steps[case.steps.len() - 1].tape.clone();
                if used.is_simpler_than(&best) {
                    self.best = found.case.clone();
                    self.failing.push(found.case);
                }
                Test::Fails(used)
            }
            _ => Test::Passes,
        }
    }
}

/// How many sandboxes a bundled case creates beside its own.
fn extras_of(transcript: &Transcript) -> u32 {
    let creates = transcript
        .calls
        .iter()
        .filter(|it| it.call.op.spec().creates == Some(Resource::Sandbox));
    creates.count() as u32
}

/// `dropped` counts the checks of all steps in turn.
fn without(case: &Case, dropped: Range<usize>) -> Case {
    let (mut case, mut numbers) = (case.clone(), 0..);
    case.steps.retain_mut(|step| {
        let checks = &mut step.selection.checks;
        checks.retain(|_| numbers.next().is_some_and(|it| !dropped.contains(&it)));
        !checks.is_empty()
    });
    case
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_slower_service_gets_longer_for_shrinking() {
        let minutes = |call_ms| shrink_time_at(Duration::from_millis(call_ms)).as_secs() / 60;
        assert_eq!([5, 300, 5000].map(minutes), [2, 5, 10]);
    }
}
