//! Puts the results of batches together, and records them in the order of the plan. So what a run
//! reports does not depend on which lane was quicker.

use std::collections::{BTreeSet, VecDeque};
use std::time::Duration;

use text::secrets::excerpt;

use jiff::Timestamp;

use super::exchange::MAX_OUTPUT_CHARS;
use super::phases::{Next, Run};
use crate::draw::Tape;
use crate::finding::Finding;
use crate::plan::{Batch, Plan, PlannedStep};
use crate::record::{CheckRecord, CommandRecord, Event, StepRecord, StepResult, Tally};

/// What some checks of one step have shown.
#[derive(Default)]
pub struct Results {
    pub checks: Vec<CheckRecord>,
    /// Those that are not in the record yet, as are `commands`.
    pub findings: Vec<Met>,
    pub commands: Vec<CommandRecord>,
    pub duration: Duration,
    pub cells: BTreeSet<String>,
    pub assertions: u32,
    pub log: String,
    pub tape: Tape,
    /// Whether the record has the step's start.
    pub is_announced: bool,
}

/// A finding, and how a check met it.
pub struct Met {
    pub finding: Finding,
    pub input: Option<String>,
    pub outage: Option<u16>,
    /// Another job may see the bug fixed before this one's turn to be recorded comes.
    pub at: Timestamp,
}

impl Met {
    pub fn now(finding: Finding, input: Option<String>, outage: Option<u16>) -> Self {
        Met {
            finding,
            input,
            outage,
            at: Timestamp::now(),
        }
    }
}

/// The steps that are not in the record yet.
pub struct Ledger(VecDeque<Entry>);

struct Entry {
    number: usize,
    step: PlannedStep,
    batches_left: usize,
    results: Results,
}

impl Results {
    pub fn add_log(&mut self, log: &str) {
        self.log = excerpt(&[self.log.as_str(), log].concat(), MAX_OUTPUT_CHARS);
    }

    fn add(&mut self, mut more: Results) {
        for command in &mut more.commands {
            command.start_ms += self.duration.as_millis() as u64;
        }
        self.checks.append(&mut more.checks);
        self.findings.append(&mut more.findings);
        self.commands.append(&mut more.commands);
        self.cells.append(&mut more.cells);
        self.duration += more.duration;
        self.assertions += more.assertions;
        self.add_log(&more.log);
        self.tape.absorb(more.tape);
        self.is_announced |= more.is_announced;
    }
}

impl Ledger {
    pub fn new(plan: &Plan, batches: &[Batch]) -> Self {
        let entries = plan
            .steps
            .iter()
            .cloned()
            .enumerate()
            .map(|(number, step)| Entry {
                number,
                step,
                batches_left: batches.iter().filter(|it| it.step == number).count(),
                results: Results::default(),
            });
        Ledger(entries.collect())
    }

    /// `is_whole` is false if some of the batch's checks are still to run.
    pub fn add(&mut self, step: usize, results: Results, is_whole: bool) {
        if let Some(entry) = self.0.iter_mut().find(|it| it.number == step) {
            entry.results.add(results);
            entry.batches_left -= usize::from(is_whole);
        }
    }

    /// Records the steps whose turn it is, or with `at_the_end` all that have any result. After a
    /// bug that stops the run, the rest is dropped, as one lane would never have run it.
    pub async fn record(&mut self, run: &Run<'_>, at_the_end: bool) -> Next {
        while let Some(entry) = self.0.pop_front_if(|it| at_the_end || it.batches_left == 0) {
            if entry.record(run).await == Next::Stop {
                self.0.clear();
                return Next::Stop;
            }
        }
        Next::Continue
    }
}

impl Entry {
    async fn record(self, run: &Run<'_>) -> Next {
        let Entry {
            step, mut results, ..
        } = self;
        if results.checks.is_empty() {
            return Next::Continue;
        }
        let place =
            |id: Option<&String>| step.selection.checks.iter().position(|it| Some(it) == id);
        let place_of = |met: &Met| place(met.finding.check.as_ref().map(|it| &it.id));
        results.checks.sort_by_key(|it| place(Some(&it.id)));
        results.findings.sort_by_key(place_of);
        let (events, number) = (&run.job.events, run.number);
        if !results.is_announced {
            events.emit(Event::StepStarted {
                run: number,
                action: step.action.clone(),
            });
        }
        let mut next = Next::Continue;
        for met in std::mem::take(&mut results.findings) {
            let last = place_of(&met);
            next = run.add_finding(met).await;
            if next == Next::Stop {
                results
                    .checks
                    .retain(|it| last.is_none() || place(Some(&it.id)) <= last);
                break;
            }
        }

        let mut tally = Tally::default();
        results.checks.iter().for_each(|it| tally.count(it.result));
        let result = tally.worst();
        let keeps_details = run.job.options.record_everything
            || matches!(result, StepResult::Fail | StepResult::Error);
        for command in results.commands.into_iter().filter(|_| keeps_details) {
            events.emit(Event::Command {
                run: number,
                command,
            });
        }
        let telling = results.checks.iter().find(|it| it.result == result);
        let step = StepRecord {
            result,
            duration_ms: results.duration.as_millis() as u64,
            reason: telling.and_then(|it| it.reason.clone()),
            fingerprint: telling.and_then(|it| it.fingerprints.first().cloned()),
            checks: results.checks.clone(),
            cells: results.cells,
            assertions: results.assertions,
            log: results.log,
            tape: if keeps_details {
                results.tape
            } else {
                Tape::default()
            },
        };
        run.outcome.lock().tested.checks.extend(results.checks);
        events.emit(Event::StepEnded { run: number, step });
        next
    }
}
