//! The words of a report: what was tested, what was found and filed, and what to do next.
//!
//! All of it is plain text, in which backticks mark a command. It quotes nothing from outside.

use itertools::Itertools;

use super::view;
use crate::exit::Exit;
use crate::finding::Filing;
use crate::record::{Entry, JobKind, Record};
use crate::text::count;

pub(super) const NOTHING_TESTED: &str =
    "Nothing was tested: no action passed or failed, so this says nothing about the service.";

/// Three sentences.
pub(super) fn summary(record: &Record) -> String {
    let outcome = if is_replay(record) {
        replay_verdict(record)
    } else {
        found(record)
    };
    format!("{} {outcome} {}", tested(record), next_step(record))
}

pub(super) fn tested_nothing(record: &Record) -> bool {
    let tally = view::total_tally(record);
    // A case without steps is about creating and deleting a sandbox, which the probe ends.
    let stepless_replay = is_replay(record)
        && record.probes.pass > 0
        && view::details(record).all(|run| run.plan.steps.is_empty());
    tally.pass + tally.fail == 0 && record.findings.is_empty() && !stepless_replay
}

/// Why there is no epic.
pub(super) fn no_epic(record: &Record) -> &'static str {
    let unfiled = || record.findings.iter().filter(|entry| entry.unfiled());
    if record.findings.is_empty() {
        "no issues found"
    } else if record
        .findings
        .iter()
        .any(|entry| matches!(entry.filing, Some(Filing::Failed { .. })))
    {
        "filing failed"
    } else if unfiled().next().is_none() {
        "already tracked"
    } else if !record.header.files {
        "filing off"
    } else if unfiled().all(|entry| entry.finding.needs_grant.is_some()) {
        "filing not granted"
    } else {
        "filing did not finish"
    }
}

pub(super) fn is_replay(record: &Record) -> bool {
    record.header.kind == JobKind::Replay && !record.is_campaign()
}

fn tested(record: &Record) -> String {
    let tally = view::total_tally(record);
    let actions = count(tally.total(), "action");
    let what = if is_replay(record) {
        format!(
            "Replayed {} with {actions}",
            count(view::details(record).count(), "case")
        )
    } else if record.jobs > 1 {
        format!(
            "Ran {actions} in {} from {} records",
            count(record.runs.len(), "run"),
            record.jobs
        )
    } else if record.is_campaign() {
        format!("Ran {actions} in {}", count(record.runs.len(), "run"))
    } else {
        format!("Ran {actions}")
    };
    let service = if record.header.on_loopback() {
        "the local emulator, not the real service"
    } else {
        "the service"
    };
    let results = if tally.total() == 0 {
        String::new()
    } else {
        format!(" ({})", view::tally_words(tally))
    };
    format!(
        "{what}{results} through the {} driver against {service}.",
        record.header.driver
    )
}

fn found(record: &Record) -> String {
    let number = |wanted: &dyn Fn(&Entry) -> bool| {
        record.findings.iter().filter(|entry| wanted(entry)).count()
    };
    let kinds = [
        (
            number(&|entry| entry.finding.known.is_none() && entry.finding.is_bug()),
            "new bug",
        ),
        (
            number(&|entry| entry.finding.known.is_none() && !entry.finding.is_bug()),
            "enhancement",
        ),
        (
            number(&|entry| entry.finding.known.is_some()),
            "known finding",
        ),
    ];
    let found = kinds
        .iter()
        .filter(|(number, _)| *number > 0)
        .map(|&(number, noun)| count(number, noun))
        .collect_vec();
    let filed = match number(&Entry::filed) {
        0 => "nothing".to_owned(),
        filed => count(filed, "task"),
    };
    match found.as_slice() {
        [] => "Found nothing to file.".to_owned(),
        [only] => format!("Found {only}, and filed {filed}."),
        [first @ .., last] => format!("Found {} and {last}, and filed {filed}.", first.join(", ")),
    }
}

fn replay_verdict(record: &Record) -> String {
    match record
        .findings
        .iter()
        .filter(|entry| record.counts(&entry.finding))
        .count()
    {
        0 if record.exit() == Exit::Clean
            && !tested_nothing(record)
            && view::total_tally(record).fail == 0 =>
        {
            if record.header.sought.is_empty() {
                "The recorded run had no bug, and still has none.".to_owned()
            } else {
                "The bug is gone.".to_owned()
            }
        }
        0 => "It could not tell whether the bug is still there.".to_owned(),
        1 => "The bug is still there.".to_owned(),
        bugs => format!("{bugs} bugs are still there."),
    }
}

fn next_step(record: &Record) -> String {
    let fileable = record
        .findings
        .iter()
        .any(|entry| entry.unfiled() && entry.finding.needs_grant.is_none());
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
        Exit::Clean if tested_nothing(record) => "Choose actions that can run here.",
        Exit::Clean => "Nothing needs doing.",
    }
    .to_owned()
}
