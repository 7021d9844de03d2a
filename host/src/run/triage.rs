//! Confirms a new bug, says whose it is, and shrinks it, within the run's budget of sandboxes.

use std::time::Instant;

use async_trait::async_trait;

use super::bench::{Bench, Sandbox, Wait};
use super::fault::MAX_OUTPUT_CHARS;
use super::trial::{self, Reproduction, Trial};
use crate::draw::{Oracle, Tape, Test, shrink};
use crate::finding::{Blame, Case, Finding, Minimal, Triage};
use crate::secrets::excerpt;

/// How many fresh sandboxes a bug is rerun in.
const CONFIRMATIONS: u32 = 3;

/// Bounds shrinking where tests are so cheap that its time limit would allow thousands.
const MAX_SHRINK_TESTS: u32 = 400;

pub async fn triage(bench: &Bench, finding: &Finding) -> Triage {
    bench.renew_extras();
    let label = &finding.label;
    let (mut triage, reproduction) = confirm(bench, &finding.case, label).await;
    let Some(mut best) = reproduction else {
        return triage;
    };

    let mut fastest = bench.clone();
    if let Some(direct) = bench.direct() {
        triage.blame = match trial::in_fresh_sandbox(&direct, &best.case, label).await {
            Trial::Reproduced(_) => Some(Blame::Service),
            // An intermittent fault may have passed by luck.
            Trial::Passed if !triage.intermittent() && triage.attempts > 1 => Some(Blame::Cli),
            _ => None,
        };
        if triage.blame == Some(Blame::Service) {
            fastest = direct;
        }
    } else if bench.service.cli_version().is_none() {
        triage.blame = Some(Blame::Service);
    }

    let deadline = Instant::now() + bench.job.config.shrink_time;
    best = drop_earlier_steps(bench, best, label, deadline).await;
    let simpler = simplify_draws(&fastest, &best.case, label, deadline).await;
    let Reproduction {
        case,
        fault,
        script,
    } = *verify(bench, simpler, label).await.unwrap_or(best);
    let [expected, actual] =
        [fault.failure.expected, fault.failure.actual].map(|text| excerpt(&text, MAX_OUTPUT_CHARS));
    triage.minimal = Some(Minimal {
        case,
        script,
        expected,
        actual,
    });
    triage
}

/// Tries the failing step alone first: most bugs need nothing else, and then every later
/// rerun is short.
async fn confirm(bench: &Bench, case: &Case, label: &str) -> (Triage, Option<Box<Reproduction>>) {
    let (mut triage, mut best) = (Triage::default(), None);
    if case.steps.len() > 1
        && let Trial::Reproduced(alone) =
            trial::in_fresh_sandbox(bench, &last_steps(case, 1), label).await
    {
        (triage.reproduced, triage.attempts, best) = (1, 1, Some(alone));
    }
    for _ in triage.attempts..CONFIRMATIONS {
        match trial::in_fresh_sandbox(bench, best.as_ref().map_or(case, |best| &best.case), label)
            .await
        {
            Trial::Void => break,
            Trial::Reproduced(again) => {
                (triage.reproduced, best) = (triage.reproduced + 1, Some(again))
            }
            Trial::Passed | Trial::Different => {}
        }
        triage.attempts += 1;
    }
    (triage, best)
}

/// Each test costs a sandbox, since what earlier steps leave behind is the question.
async fn drop_earlier_steps(
    bench: &Bench,
    mut best: Box<Reproduction>,
    label: &str,
    deadline: Instant,
) -> Box<Reproduction> {
    let mut width = best.case.steps.len() / 2;
    while width > 0 {
        let mut start = 0;
        while start + 1 < best.case.steps.len() && Instant::now() < deadline {
            let mut candidate = best.case.clone();
            candidate
                .steps
                .drain(start..(start + width).min(candidate.steps.len() - 1));
            match trial::in_fresh_sandbox(bench, &candidate, label).await {
                Trial::Reproduced(smaller) => best = smaller,
                Trial::Void => return best,
                Trial::Passed | Trial::Different => start += width,
            }
        }
        width /= 2;
    }
    best
}

/// The ever simpler cases that failed. They shared a sandbox, so each is only a suspect.
async fn simplify_draws(bench: &Bench, case: &Case, label: &str, deadline: Instant) -> Vec<Case> {
    let Some(last) = case.steps.last() else {
        return Vec::new();
    };
    let mut oracle = SharedSandbox {
        bench,
        label,
        deadline,
        best: case.clone(),
        failing: Vec::new(),
        sandbox: None,
        round: 0,
    };
    shrink(last.tape.clone(), &mut oracle).await;
    if let Some(sandbox) = &oracle.sandbox {
        bench.close(sandbox).await;
    }
    oracle.failing
}

/// The simplest suspect that fails in a fresh sandbox. One that only failed because of what an
/// earlier candidate left behind is passed over for one from half as far along.
async fn verify(bench: &Bench, mut suspects: Vec<Case>, label: &str) -> Option<Box<Reproduction>> {
    while let Some(case) = suspects.last() {
        bench.renew_extras();
        match trial::in_fresh_sandbox(bench, case, label).await {
            Trial::Reproduced(minimal) => return Some(minimal),
            Trial::Void => return None,
            Trial::Passed | Trial::Different => suspects.truncate(suspects.len() / 2),
        }
    }
    None
}

/// Tests candidates one after another in the same sandbox, each under its own folder and prefix.
/// The budget allows a handful of sandboxes, and shrinking takes dozens of tests.
struct SharedSandbox<'a> {
    bench: &'a Bench,
    label: &'a str,
    deadline: Instant,
    best: Case,
    failing: Vec<Case>,
    sandbox: Option<Sandbox>,
    round: u32,
}

/// What shrinking leaves for the check in a fresh sandbox, whose action may create two more.
const RESERVED_SANDBOXES: u32 = 3;

impl SharedSandbox<'_> {
    /// The shared sandbox, replaced if the last candidate wedged it.
    async fn usable_sandbox(&mut self) -> Option<Sandbox> {
        if let Some(sandbox) = self.sandbox.take() {
            if !sandbox.is_worn(self.bench.job.config.limits.wall_time)
                && self.bench.revive(&sandbox).await
            {
                return Some(sandbox);
            }
            self.bench.close(&sandbox).await;
        }
        let action = self
            .bench
            .job
            .catalog
            .find(&self.best.steps.last()?.action.id);
        if self.bench.budget() <= RESERVED_SANDBOXES {
            None
        } else {
            self.bench.open(action, Wait::Yes).await.ok()
        }
    }
}

#[async_trait]
impl Oracle for SharedSandbox<'_> {
    async fn test(&mut self, candidate: Tape) -> Test {
        self.round += 1;
        if self.round > MAX_SHRINK_TESTS
            || Instant::now() >= self.deadline
            || self.bench.budget() < RESERVED_SANDBOXES
        {
            return Test::Exhausted;
        }
        let Some(sandbox) = self.usable_sandbox().await else {
            return Test::Exhausted;
        };
        let mut case = self.best.clone();
        let Some(last) = case.steps.last_mut() else {
            return Test::Exhausted;
        };
        let best = std::mem::replace(&mut last.tape, candidate);
        let trial = trial::in_sandbox(
            self.bench,
            self.sandbox.insert(sandbox),
            &case,
            self.label,
            self.round,
        )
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

fn last_steps(case: &Case, count: usize) -> Case {
    Case {
        sandbox: case.sandbox.clone(),
        steps: case.steps[case.steps.len() - count..].to_vec(),
    }
}
