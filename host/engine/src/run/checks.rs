//! Carries out one batch: starts its action again and again, until each check has a result.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use agentuity::command::{Grant, Trouble};
use text::secrets::excerpt;

use super::bug::Bug;
use super::deadline::{NOT_REACHED, before};
use super::exchange::MAX_OUTPUT_CHARS;
use super::findings::{FoundAt, title_of};
use super::lane::Lane;
use super::ledger::{Met, Results};
use super::phases::{Next, Run};
use super::repeats::Decision::{Again, Final};
use super::repeats::{KEPT_VANISHING, Repeats};
use super::step::{Ended, Observed, Step};
use crate::action::Action;
use crate::check::{Place, Progress, Selection, input_key};
use crate::draw::Source;
use crate::finding::{CaseStep, Way};
use crate::record::{CheckRecord, Event, StepResult};

/// Each costs a sandbox, and a check that fails on more has a bug that is not about its inputs.
const MAX_FAILED_INPUTS: usize = 8;

/// A batch under way.
struct Checks<'a> {
    run: &'a Run<'a>,
    action: &'a Action,
    /// What has no final result yet.
    left: Selection,
    /// What is to be tried again when fewer lanes take up the room.
    put_off: Vec<String>,
    lost_set_ups: BTreeMap<String, String>,
    repeats: Repeats,
    results: Results,
}

/// Gives the results, and the checks that were put off.
pub async fn carry_out(
    lane: &mut Lane<'_>,
    action: &Action,
    left: Selection,
    source: impl Fn() -> Source,
) -> (Results, Vec<String>) {
    let run = lane.run;
    let mut checks = Checks {
        run,
        action,
        left,
        put_off: Vec::new(),
        lost_set_ups: BTreeMap::new(),
        repeats: Repeats::default(),
        results: Results::default(),
    };
    let missing = action.missing_grants();
    if !missing.is_empty() {
        let line = action.origin.grant_line(&missing);
        checks.skip_the_rest(
            &format!("it needs grants; add to the configuration: {line}"),
            Skipped::DoesNotApply,
        );
    }
    while !checks.left.checks.is_empty() && !run.job.should_stop() && !run.queue.lock().is_stopped()
    {
        let next = match before(run.ends_at(), lane.sandbox_for(Some(action))).await {
            Some(Ok(index)) => checks.start(lane, index, source()).await,
            Some(Err(Next::Stop)) => Next::Stop,
            Some(Err(Next::Continue)) => {
                if let Some(problem) = checks.repeats.open_without_a_sandbox() {
                    run.problem(problem);
                }
                checks.skip_the_rest("the run has spent its sandboxes", Skipped::Stopped)
            }
            None => {
                run.object_if_stuck("`create`", run.sandboxes.longest_start());
                let check = checks.left.checks[0].clone();
                checks.run_out_of_time(&check, None)
            }
        };
        if next == Next::Stop {
            run.queue.lock().stop();
        }
    }
    (checks.results, checks.put_off)
}

#[derive(Clone, Copy)]
enum Skipped {
    DoesNotApply,
    /// It could have tested something, had the host been able to run it.
    Stopped,
    OutOfTime,
}

impl Checks<'_> {
    /// Starts the action once, and deletes a sandbox that this may have damaged.
    async fn start(&mut self, lane: &mut Lane<'_>, index: usize, source: Source) -> Next {
        let (run, action) = (self.run, self.action);
        let is_crowded = lane.width > 1;
        let (sandbox, steps) = &mut lane.open[index];
        if run.is_in_order() && !std::mem::replace(&mut self.results.is_announced, true) {
            run.job.events.emit(Event::StepStarted {
                run: run.number,
                action: action.into(),
            });
        }
        let step = Step {
            lost_set_ups: self.lost_set_ups.clone(),
            began: Instant::now()
                .checked_sub(self.results.duration)
                .unwrap_or_else(Instant::now),
            record: Some((run.job.events.clone(), run.number)),
            records_commands: self.records_at_once(),
            takes_short_cuts: run.way != Way::Client,
            ends_at: run.ends_at(),
            ..Step::new(sandbox, action, self.left.clone(), source)
        };
        let mut seen = run.job.steps.run(&run.sandboxes, step).await;
        let mut ran = CaseStep {
            pause_ms: lane.pause_ms.take(),
            ..seen.case_step.clone()
        };
        if matches!(seen.ended, Ended::Skip(_)) {
            ran.selection.checks.pop();
        }
        steps.extend((!ran.selection.checks.is_empty()).then_some(ran));
        let check = seen
            .case_step
            .selection
            .checks
            .last()
            .cloned()
            .unwrap_or_default();
        let may_file = action.grants().contains(&Grant::File);
        let mut found_at = FoundAt {
            needs_grant: (!may_file).then(|| action.origin.grant_line(&[Grant::File])),
            ..run.place(action.into(), Some(sandbox.id.clone()), steps)
        };
        self.take_in(&mut seen, &found_at).await;
        found_at.check = action.check(&check).cloned();

        if let Some(Err(unexamined)) = &seen.earlier_bug {
            run.problem(unexamined.clone());
        }
        let place = &seen.progress.place;
        let passing: Duration = seen.progress.passed.iter().map(|it| it.duration).sum();
        let was_stuck = (run.job.steps.patience()).is_some_and(|it| seen.last_call > it);
        let next = match self.repeats.decide(&check, seen.ended, was_stuck) {
            Again(note) => {
                run.job.events.note(note);
                run.note_repeat(&check, &found_at.case, self.repeats.last_failure());
                Next::Continue
            }
            Final(Ended::Pass) => return Next::Continue,
            Final(Ended::OutOfTime(stuck)) => return self.run_out_of_time(&check, stuck),
            Final(Ended::Skip(_))
                if seen.lacked_a_sandbox && is_crowded && !self.has_result(&check) =>
            {
                self.repeats = Repeats::default();
                self.left.checks.retain(|id| *id != check);
                self.put_off.push(check);
                run.sandboxes
                    .budget
                    .allow_replacing(seen.sandboxes_made + 1);
                return Next::Continue;
            }
            Final(Ended::Skip(reason)) => {
                self.skip(&check, &reason, &seen.progress, seen.was_stopped);
                return Next::Continue;
            }
            Final(Ended::Fail(bug)) => match (
                self.fail(&check, place, &found_at, &bug).await,
                seen.earlier_bug,
            ) {
                (Next::Continue, Some(Ok(bug))) => {
                    self.add_bug(&check, place, &found_at, &bug).await
                }
                (next, _) => next,
            },
            Final(Ended::Disturbed(_)) => {
                self.skip_one(
                    &check,
                    "each time, a retried call may have taken effect twice",
                    Skipped::Stopped,
                );
                Next::Continue
            }
            Final(Ended::Unexamined(reason)) => {
                run.problem(format!("{check}: {reason}"));
                self.error(&check, reason);
                Next::Continue
            }
            Final(Ended::EnvironmentError(reason, Some(Trouble::SdkCrashed))) => {
                run.problem(format!("{check}: {reason}"));
                self.error(&check, reason);
                self.skip_the_rest("the SDK's process kept dying", Skipped::DoesNotApply)
            }
            Final(Ended::PluginError(reason)) => {
                let reason = excerpt(&reason, MAX_OUTPUT_CHARS);
                run.problem(format!("{} ({}): {reason}", action.id, action.origin.name));
                self.error(&check, reason);
                self.skip_the_rest("its plugin had an error", Skipped::DoesNotApply)
            }
            Final(Ended::Vanished(_)) => {
                run.problem(format!("{}: {KEPT_VANISHING}", action.id));
                self.error(&check, KEPT_VANISHING.to_owned());
                Next::Stop
            }
            Final(Ended::EnvironmentError(reason, _)) => {
                run.outcome.lock().service_down = true;
                run.problem(reason.clone());
                self.error(&check, reason);
                Next::Stop
            }
        };
        if let Some(record) = self.results.checks.iter_mut().find(|it| it.id == check) {
            record.duration_ms += seen.duration.saturating_sub(passing).as_millis() as u64;
        }
        // A stranger's plugin could fail on purpose, so its run stays within the usual budget.
        if action.origin.bundled
            && next == Next::Continue
            && (!self.left.checks.is_empty() || !run.is_in_order())
        {
            run.sandboxes.budget.allow_replacing(seen.sandboxes_made);
        }
        lane.close(index).await;
        next
    }

    /// Keeps all that a start showed, apart from how it ended.
    async fn take_in(&mut self, seen: &mut Observed, found_at: &FoundAt) {
        let run = self.run;
        for (scope, suggestion) in &seen.suggestions {
            let finding = found_at.enhancement(scope, suggestion, &seen.commands);
            self.report(Met::now(finding, None, None)).await;
        }
        run.add_points(&seen.points, &seen.case_step, found_at);
        for note in &seen.notes {
            run.job.events.note(format!(
                "{}: {}",
                self.action.id,
                excerpt(note, MAX_OUTPUT_CHARS)
            ));
        }
        for passed in &seen.progress.passed {
            if !self.has_result(&passed.id) {
                run.outcome.lock().reach.add_pass();
            }
            let record = self.settle(&passed.id, StepResult::Pass, None);
            record.duration_ms += passed.duration.as_millis() as u64;
            record.set_ups = passed.set_ups.iter().cloned().collect();
        }
        run.outcome.lock().tested.add(seen);
        self.results.cells.append(&mut seen.cells);
        self.results.duration += seen.duration;
        self.results.assertions += seen.assertions;
        self.results.add_log(&seen.log);
        self.results.tape.absorb(seen.case_step.tape.clone());
        if !self.records_at_once() {
            self.results.commands.append(&mut seen.commands);
        }
    }

    fn records_at_once(&self) -> bool {
        self.run.job.options.record_everything && self.run.is_in_order()
    }

    fn has_result(&self, check: &str) -> bool {
        self.results.checks.iter().any(|it| it.id == check)
    }

    /// Out of order, a finding has to wait for its step's turn.
    async fn report(&mut self, met: Met) -> Next {
        if self.run.is_in_order() {
            return self.run.add_finding(met).await;
        }
        self.run.outcome.lock().has_failures |= met.finding.is_bug();
        self.results.findings.push(met);
        Next::Continue
    }

    async fn fail(&mut self, check: &str, place: &Place, found_at: &FoundAt, bug: &Bug) -> Next {
        let label = title_of(&bug.failure.label);
        if !self.has_result(check) {
            self.run
                .outcome
                .lock()
                .reach
                .add_failure(self.action, check, place, bug);
        }
        let input = failed_input(place, bug);
        let record = self.settle(check, StepResult::Fail, Some(label.clone()));
        record.failed_inputs.extend(input.clone());
        if let Some(kind) = &input
            && record.failed_inputs.len() < MAX_FAILED_INPUTS
        {
            let tried = found_at
                .case
                .steps
                .last()
                .into_iter()
                .flat_map(|it| &it.selection.inputs_left_out);
            self.left
                .inputs_left_out
                .extend(tried.cloned().chain([input_key(check, kind)]));
            self.left.checks.insert(0, check.to_owned());
        }
        if bug.outage.is_some() || place.check.is_none() {
            self.skip_the_rest(&label, Skipped::Stopped);
        } else if let Some(set_up) = &place.set_up {
            self.lost_set_ups
                .insert(set_up.clone(), format!("its set-up failed: {label}"));
        }
        self.add_bug(check, place, found_at, bug).await
    }

    /// For a check that has its result.
    async fn add_bug(&mut self, check: &str, place: &Place, found_at: &FoundAt, bug: &Bug) -> Next {
        let record = self.results.checks.iter_mut().find(|it| it.id == check);
        if let Some(record) = record.filter(|it| !it.fingerprints.contains(&bug.fingerprint)) {
            record.fingerprints.push(bug.fingerprint.clone());
        }
        self.report(Met::now(
            found_at.bug(bug),
            failed_input(place, bug),
            bug.outage,
        ))
        .await
    }

    /// A check that was cut off is an error, and no skip, if something was already wrong with it.
    fn run_out_of_time(&mut self, check: &str, stuck: Option<String>) -> Next {
        if let Some(reason) = stuck.or_else(|| self.repeats.open_at_the_deadline(check)) {
            self.run.problem(reason.clone());
            self.error(check, reason);
        }
        self.run.outcome.lock().tested.ran_out_of_time = true;
        self.skip_the_rest(NOT_REACHED, Skipped::OutOfTime)
    }

    fn skip(&mut self, check: &str, reason: &str, progress: &Progress, was_stopped: bool) {
        if let Some(problem) = self
            .repeats
            .open_without_a_sandbox()
            .filter(|_| was_stopped)
        {
            self.run.problem(problem);
        }
        let how = match was_stopped {
            true => Skipped::Stopped,
            false => Skipped::DoesNotApply,
        };
        match progress.place.check {
            Some(_) => self.skip_one(check, reason, how),
            None => _ = self.skip_the_rest(reason, how),
        }
    }

    fn skip_the_rest(&mut self, reason: &str, how: Skipped) -> Next {
        for check in self.left.checks.clone() {
            self.skip_one(&check, reason, how);
        }
        Next::Continue
    }

    fn skip_one(&mut self, check: &str, reason: &str, how: Skipped) {
        let mut outcome = self.run.outcome.lock();
        match how {
            Skipped::DoesNotApply => outcome.reach.add_skip(),
            Skipped::OutOfTime => outcome.reach.add_unreached(),
            Skipped::Stopped => outcome.reach.add_stopped(reason),
        }
        if !matches!(how, Skipped::DoesNotApply) {
            outcome.tested.stopped.insert(check.to_owned());
        }
        self.settle(check, StepResult::Skip, Some(reason.to_owned()));
    }

    /// Unlike a skip, an error overrules a pass: the plugin may break down after its last check.
    fn error(&mut self, check: &str, reason: String) {
        let record = self.settle(check, StepResult::Error, Some(reason.clone()));
        if record.result == StepResult::Pass {
            (record.result, record.reason) = (StepResult::Error, Some(reason));
        }
    }

    /// Gives the check its result, unless it has one from an input that failed.
    fn settle(
        &mut self,
        check: &str,
        result: StepResult,
        reason: Option<String>,
    ) -> &mut CheckRecord {
        self.left.checks.retain(|id| id != check);
        self.repeats = Repeats::default();
        let results = &mut self.results.checks;
        let index = results
            .iter()
            .position(|it| it.id == check)
            .unwrap_or_else(|| {
                let reason = reason.map(|it| excerpt(&it, MAX_OUTPUT_CHARS));
                results.push(CheckRecord::new(check, result, reason));
                results.len() - 1
            });
        &mut results[index]
    }
}

/// The kind of input that the bug is about, which that of a set-up or an outage is not.
fn failed_input(place: &Place, bug: &Bug) -> Option<String> {
    (place.input.clone()).filter(|_| place.set_up.is_none() && bug.outage.is_none())
}
