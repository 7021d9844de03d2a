//! A report's summary: what was tested, what was found and filed, and what to do next.
//!
//! It quotes nothing from the service or from a plugin, so formats need not escape it.

use engine::exit::Exit;
use engine::record::{Findings, JobKind, Record, Tally};
use engine::run::NOT_REACHED;
use itertools::Itertools;
use text::count;

use super::tally_words;

pub(super) const NOTHING_TESTED: &str =
    "Nothing was tested: no action passed or failed, so this says nothing about the service.";

/// `tally` holds the results of all the record's steps.
pub(super) fn summary(record: &Record, tally: Tally) -> String {
    let outcome = if is_replay(record) {
        replay_verdict(record, tally)
    } else {
        found(&record.findings)
    };
    [tested(record, tally), outcome, next_step(record, tally)].join(" ")
}

pub(super) fn tested_nothing(record: &Record, tally: Tally) -> bool {
    // A bug in creating or deleting a sandbox is replayed with no steps. The probe comes after
    // both, so if it passed, both were tested.
    let stepless_replay = is_replay(record)
        && record.runs.probes.pass > 0
        && record.runs.with_steps().all(|it| it.plan.steps.is_empty());
    tally.pass + tally.fail == 0 && record.findings.is_empty() && !stepless_replay
}

fn is_replay(record: &Record) -> bool {
    record.header.kind == JobKind::Replay && !record.is_campaign()
}

fn tested(record: &Record, tally: Tally) -> String {
    let actions = count(tally.total(), "action");
    let runs = count(record.runs.ended.len(), "run");
    let what = if is_replay(record) {
        let cases = count(record.runs.with_steps().count(), "case");
        format!("Replayed {cases} with {actions}")
    } else if record.jobs > 1 {
        format!("Ran {actions} in {runs} from {} records", record.jobs)
    } else if record.is_campaign() {
        format!("Ran {actions} in {runs}")
    } else {
        format!("Ran {actions}")
    };
    let service = if record.header.on_loopback() {
        "the local emulator, not the real service"
    } else {
        "the service"
    };
    let results = match tally.total() {
        0 => String::new(),
        _ => format!(" ({})", tally_words(tally)),
    };
    let driver = record.header.driver;
    let untested = if record.header.is_cli_untested {
        ", with a version of the CLI that fuzz-host is untested with"
    } else {
        ""
    };
    let checks = record.coverage.actions.values().flat_map(|it| &it.checks);
    let late = match checks
        .filter(|it| it.tally.skip == it.tally.total() && it.reason.as_deref() == Some(NOT_REACHED))
        .count()
    {
        0 => String::new(),
        late => format!("; the deadline came before {}", count(late, "check")),
    };
    format!("{what}{results} through the {driver} driver against {service}{untested}{late}.")
}

fn found(findings: &Findings) -> String {
    let new_bugs = findings.new_bugs();
    let known = findings.iter().filter(|it| it.finding.known.is_some());
    let known = known.count();
    let kinds = [
        (new_bugs, "new bug"),
        (findings.len() - new_bugs - known, "enhancement"),
        (known, "known finding"),
    ];
    let found = kinds
        .iter()
        .filter(|(number, _)| *number > 0)
        .map(|&(number, noun)| count(number, noun))
        .collect_vec();
    let filed = match findings.tasks_filed() {
        0 => "nothing".to_owned(),
        filed => count(filed, "task"),
    };
    match found.as_slice() {
        [] => "Found nothing to file.".to_owned(),
        [only] => format!("Found {only}, and filed {filed}."),
        [first @ .., last] => format!("Found {} and {last}, and filed {filed}.", first.join(", ")),
    }
}

fn replay_verdict(record: &Record, tally: Tally) -> String {
    let passed = record.exit() == Exit::Clean && !tested_nothing(record, tally) && tally.fail == 0;
    match record.findings.iter().filter(|it| it.fails_job()).count() {
        0 if !passed => "It could not tell whether the bug is still there.",
        0 if record.header.sought.is_empty() => "The recorded run had no bug, and still has none.",
        0 if record.findings.new_bugs() > 0 => {
            "The bug is gone, but the replay met another, which is under Failures."
        }
        0 => "The bug is gone.",
        1 => "The bug is still there.",
        bugs => return format!("{bugs} bugs are still there."),
    }
    .to_owned()
}

fn next_step(record: &Record, tally: Tally) -> String {
    let fileable = record.findings.iter().any(|entry| entry.awaits_filing());
    match record.exit() {
        Exit::Leftovers => "A sandbox or snapshot may still exist: run `fuzz-host cleanup`.",
        Exit::Interrupted(signal) => {
            return format!("It was interrupted by {signal}, so run it again for a full result.");
        }
        Exit::NewBug if is_replay(record) => "Replay it again after the next fix.",
        _ if record.unfinished > 0 => {
            "The job did not finish: if it is no longer running, run `fuzz-host cleanup`."
        }
        _ if !is_replay(record) && (fileable || record.filing_failed()) => {
            "To file what is unfiled, give the record's folder to `fuzz-host file`."
        }
        Exit::NewBug => {
            "To see whether a fix works, give the record's folder to `fuzz-host replay`."
        }
        Exit::Incomplete => {
            "The job could not be done in full: mend the problems below and run it again."
        }
        Exit::Clean if record.findings.new_bugs() > 0 => {
            "Use `fuzz-host run` to confirm and file that one."
        }
        Exit::Clean if tested_nothing(record, tally) => "Choose actions that can run here.",
        Exit::Clean => "Nothing needs doing.",
    }
    .to_owned()
}
