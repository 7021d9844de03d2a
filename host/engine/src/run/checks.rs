//! Carries out one step: starts its action again and again, until each check has a result.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use agentuity::command::{Grant, Trouble};
use text::secrets::excerpt;

use super::bug::Bug;
use super::exchange::MAX_OUTPUT_CHARS;
use super::findings::FoundAt;
use super::lane::Lane;
use super::phases::{Next, Run};
use super::step::{Ended, Observed, Step};
use crate::action::Action;
use crate::check::{Place, Progress, Selection, input_key};
use crate::draw::{Source, Tape};
use crate::finding::Fingerprint;
use crate::record::{CheckRecord, CommandRecord, Event, StepRecord, StepResult, Tally};

/// How often a check is tried when a rate limit, a cut reply or a vanished sandbox keeps it from
/// being judged.
const ATTEMPTS: u32 = 4;

/// Each costs a sandbox, and a check that fails on more has a bug that is not about its inputs.
const MAX_FAILED_INPUTS: usize = 8;

/// A step under way.
struct Checks<'a> {
    run: &'a Run<'a>,
    action: &'a Action,
    /// What has no final result yet.
    left: Selection,
    results: Vec<CheckRecord>,
    lost_set_ups: BTreeMap<String, String>,
    /// How many starts in a row could not be judged.
    unjudged: u32,
    /// The failure at which a sandbox last vanished.
    vanished: Option<Fingerprint>,
    duration: Duration,
    commands: Vec<CommandRecord>,
    assertions: u32,
    log: String,
    tape: Tape,
}

pub async fn carry_out(
    lane: &mut Lane<'_>,
    action: &Action,
    left: Selection,
    source: impl Fn() -> Source,
) -> Next {
    let run = lane.run;
    let mut checks = Checks {
        run,
        action,
        left,
        results: Vec::new(),
        lost_set_ups: BTreeMap::new(),
        unjudged: 0,
        vanished: None,
        duration: Duration::ZERO,
        commands: Vec::new(),
        assertions: 0,
        log: String::new(),
        tape: Tape::default(),
    };
    let missing = action.missing_grants();
    if !missing.is_empty() {
        let line = action.origin.grant_line(&missing);
        checks.skip_the_rest(
            &format!("it needs grants; add to the configuration: {line}"),
            Skipped::DoesNotApply,
        );
    }
    let (mut next, mut has_started) = (Next::Continue, false);
    let mut announce = || {
        if !std::mem::replace(&mut has_started, true) {
            run.job.events.emit(Event::StepStarted {
                run: run.number,
                action: action.into(),
            });
        }
    };
    while next == Next::Continue && !checks.left.checks.is_empty() && !run.job.should_stop() {
        match lane.sandbox_for(Some(action)).await {
            Ok(index) => {
                announce();
                next = checks.start(lane, index, source()).await;
            }
            Err(Next::Continue) => {
                checks.skip_the_rest("the run has spent its sandboxes", Skipped::Stopped)
            }
            Err(Next::Stop) => next = Next::Stop,
        }
    }
    if !checks.results.is_empty() {
        announce();
        checks.record();
    }
    next
}

#[derive(Clone, Copy)]
enum Skipped {
    DoesNotApply,
    /// It could have tested something, had the host been able to run it.
    Stopped,
}

impl Checks<'_> {
    /// Starts the action once, and deletes a sandbox that this may have damaged.
    async fn start(&mut self, lane: &mut Lane<'_>, index: usize, source: Source) -> Next {
        let (run, action) = (self.run, self.action);
        let (sandbox, steps) = &mut lane.open[index];
        let step = Step {
            lost_set_ups: self.lost_set_ups.clone(),
            began: Instant::now()
                .checked_sub(self.duration)
                .unwrap_or_else(Instant::now),
            record: run
                .job
                .options
                .record_everything
                .then(|| (run.job.events.clone(), run.number)),
            ..Step::new(sandbox, action, self.left.clone(), source)
        };
        let mut seen = run.job.steps.run(&run.sandboxes, step).await;
        let mut ran = seen.case_step.clone();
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

        let place = &seen.progress.place;
        let passing: Duration = seen.progress.passed.iter().map(|it| it.duration).sum();
        let may_retry = self.unjudged + 1 < ATTEMPTS;
        let next = match seen.ended {
            Ended::Pass => return Next::Continue,
            Ended::Skip(reason) => {
                self.skip(&check, &reason, &seen.progress, seen.lacked_a_sandbox);
                return Next::Continue;
            }
            Ended::Fail(bug) => self.fail(&check, place, &found_at, &bug).await,
            // Twice at the same point is no coincidence, so the service did it.
            Ended::Vanished(bug) if self.vanished.as_ref() == Some(&bug.fingerprint) => {
                self.fail(&check, place, &found_at, &bug).await
            }
            Ended::Vanished(bug) if may_retry => {
                run.job.events.note(format!(
                    "A sandbox disappeared during {}, so the step was repeated in a fresh one.",
                    action.id
                ));
                (self.vanished, self.unjudged) = (Some(bug.fingerprint), self.unjudged + 1);
                Next::Continue
            }
            Ended::EnvironmentError(_, Some(Trouble::RateLimit | Trouble::CutOff)) if may_retry => {
                self.unjudged += 1;
                Next::Continue
            }
            Ended::PluginError(reason) => {
                let reason = excerpt(&reason, MAX_OUTPUT_CHARS);
                run.problem(format!("{} ({}): {reason}", action.id, action.origin.name));
                self.error(&check, reason);
                self.skip_the_rest("its plugin had an error", Skipped::DoesNotApply);
                Next::Continue
            }
            Ended::Vanished(_) => {
                let reason = "its sandboxes kept being deleted by someone else".to_owned();
                run.problem(format!("{}: {reason}", action.id));
                self.error(&check, reason);
                Next::Stop
            }
            Ended::EnvironmentError(reason, _) => {
                run.outcome.lock().service_down = true;
                run.problem(reason.clone());
                self.error(&check, reason);
                Next::Stop
            }
        };
        if let Some(record) = self.results.iter_mut().find(|it| it.id == check) {
            record.duration_ms += seen.duration.saturating_sub(passing).as_millis() as u64;
        }
        // A stranger's plugin could fail on purpose, so its run stays within the usual budget.
        if action.origin.bundled && next == Next::Continue && !self.left.checks.is_empty() {
            run.sandboxes.allow_replacing(seen.sandboxes_made);
        }
        lane.close(index).await;
        next
    }

    /// Keeps all that a start showed, apart from how it ended.
    async fn take_in(&mut self, seen: &mut Observed, found_at: &FoundAt) {
        let run = self.run;
        for (scope, suggestion) in &seen.suggestions {
            run.add_finding(
                &mut found_at.enhancement(scope, suggestion, &seen.commands),
                None,
            )
            .await;
        }
        for note in &seen.notes {
            run.job.events.note(format!(
                "{}: {}",
                self.action.id,
                excerpt(note, MAX_OUTPUT_CHARS)
            ));
        }
        for passed in &seen.progress.passed {
            let is_first_result = self.results.iter().all(|it| it.id != passed.id);
            if is_first_result {
                run.outcome.lock().reach.add_pass();
            }
            let record = self.settle(&passed.id, StepResult::Pass, None);
            record.duration_ms += passed.duration.as_millis() as u64;
            record.set_ups = passed.set_ups.iter().cloned().collect();
        }
        run.outcome.lock().tested.add(seen);
        self.duration += seen.duration;
        self.assertions += seen.assertions;
        self.log = excerpt(&[self.log.as_str(), &seen.log].concat(), MAX_OUTPUT_CHARS);
        self.tape.absorb(seen.case_step.tape.clone());
        if !run.job.options.record_everything {
            self.commands.append(&mut seen.commands);
        }
    }

    async fn fail(&mut self, check: &str, place: &Place, found_at: &FoundAt, bug: &Bug) -> Next {
        let finding = found_at.bug(bug);
        let label = finding.label.clone();
        if self.results.iter().all(|it| it.id != check) {
            self.run
                .outcome
                .lock()
                .reach
                .add_failure(self.action, check, &label, bug);
        }
        let input = place
            .input
            .clone()
            .filter(|_| place.set_up.is_none() && bug.outage.is_none());
        let record = self.settle(check, StepResult::Fail, Some(label.clone()));
        if !record.fingerprints.contains(&bug.fingerprint) {
            record.fingerprints.push(bug.fingerprint.clone());
        }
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
        self.run.add_bug(finding, input, bug.outage).await
    }

    fn skip(&mut self, check: &str, reason: &str, progress: &Progress, lacked_a_sandbox: bool) {
        let how = match lacked_a_sandbox || progress.lacked_a_set_up {
            true => Skipped::Stopped,
            false => Skipped::DoesNotApply,
        };
        match progress.place.check {
            Some(_) => self.skip_one(check, reason, how),
            None => self.skip_the_rest(reason, how),
        }
    }

    fn skip_the_rest(&mut self, reason: &str, how: Skipped) {
        for check in self.left.checks.clone() {
            self.skip_one(&check, reason, how);
        }
    }

    fn skip_one(&mut self, check: &str, reason: &str, how: Skipped) {
        match how {
            Skipped::DoesNotApply => self.run.outcome.lock().reach.add_skip(),
            Skipped::Stopped => self.run.outcome.lock().reach.add_stopped(reason),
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
        (self.unjudged, self.vanished) = (0, None);
        let index = self
            .results
            .iter()
            .position(|it| it.id == check)
            .unwrap_or_else(|| {
                let reason = reason.map(|it| excerpt(&it, MAX_OUTPUT_CHARS));
                self.results.push(CheckRecord::new(check, result, reason));
                self.results.len() - 1
            });
        &mut self.results[index]
    }

    fn record(self) {
        let (job, run) = (self.run.job, self.run.number);
        let mut tally = Tally::default();
        self.results.iter().for_each(|it| tally.count(it.result));
        let result = tally.worst();
        let went_wrong = matches!(result, StepResult::Fail | StepResult::Error);
        for command in self.commands.into_iter().filter(|_| went_wrong) {
            job.events.emit(Event::Command { run, command });
        }
        let telling = self.results.iter().find(|it| it.result == result);
        let step = StepRecord {
            result,
            duration_ms: self.duration.as_millis() as u64,
            reason: telling.and_then(|it| it.reason.clone()),
            fingerprint: telling.and_then(|it| it.fingerprints.first().cloned()),
            checks: self.results.clone(),
            assertions: self.assertions,
            log: self.log,
            tape: match went_wrong || job.options.record_everything {
                true => self.tape,
                false => Tape::default(),
            },
        };
        self.run.outcome.lock().tested.checks.extend(self.results);
        job.events.emit(Event::StepEnded { run, step });
    }
}
