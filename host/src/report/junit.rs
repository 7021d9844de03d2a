//! The JUnit XML report, which has a failure or an error whenever the job's exit is not 0.

use std::time::Duration;

use itertools::Itertools;
use quick_junit::{NonSuccessKind, Report, TestCase, TestCaseStatus, TestSuite};

use super::view::{self, Row};
use crate::exit::Exit;
use crate::record::{Entry, Record, StepResult};
use crate::text::{block, line};

pub fn junit(record: &Record) -> String {
    let rows = view::rows(record);
    let mut actions = TestSuite::new("actions");
    actions.add_property(("seed", record.header.seed.to_string().as_str()));
    actions.add_test_cases(rows.iter().map(|row| action_case(record, row)));

    // Set-up, teardown and the probe find bugs too.
    let in_a_row = |entry: &Entry| {
        rows.iter()
            .flat_map(|row| &row.bugs)
            .any(|bug| std::ptr::eq(*bug, entry))
    };
    let other_bugs = record
        .findings
        .iter()
        .filter(|entry| entry.finding.is_bug() && !in_a_row(entry));
    let mut job = TestSuite::new("job");
    job.add_test_cases(
        other_bugs.map(|bug| case("job", &bug.finding.title(), bug_status(record, &[bug]))),
    );
    let probe = view::probe(record);
    // A probe that failed is there already, as its bug.
    if probe.result != StepResult::Fail {
        job.add_test_case(case(
            "job",
            view::PROBE,
            status(probe.result, &probe.details),
        ));
    }
    job.add_test_case(case(
        "job",
        "The job is done in full and leaves nothing behind",
        completion(record),
    ));

    let mut report = Report::new("fuzz-host");
    report
        .set_time(Duration::from_millis(record.wall_ms))
        .add_test_suites([actions, job]);
    report.to_string().expect("writing to a string cannot fail")
}

fn action_case(record: &Record, row: &Row) -> TestCase {
    let status = match row.bugs.as_slice() {
        [] => status(row.result, row.reason.unwrap_or_default()),
        bugs => bug_status(record, bugs),
    };
    let mut case = case(
        &row.action.category,
        &format!("{}: {}", row.action.id, row.action.description),
        status,
    );
    case.set_time(Duration::from_millis(row.duration_ms));
    case
}

fn case(class: &str, name: &str, status: TestCaseStatus) -> TestCase {
    let mut case = TestCase::new(line(name), status);
    case.set_classname(line(class));
    case
}

fn status(result: StepResult, reason: &str) -> TestCaseStatus {
    let mut status = match result {
        StepResult::Pass => TestCaseStatus::success(),
        StepResult::Fail => TestCaseStatus::non_success(NonSuccessKind::Failure),
        StepResult::Skip => TestCaseStatus::skipped(),
        StepResult::Error => TestCaseStatus::non_success(NonSuccessKind::Error),
    };
    status.set_message(line(reason));
    status
}

/// A known bug does not fail the job, so it is shown as skipped.
fn bug_status(record: &Record, bugs: &[&Entry]) -> TestCaseStatus {
    let titles = bugs.iter().map(|bug| bug.finding.title()).join("; ");
    let mut status = if bugs.iter().any(|bug| record.counts(&bug.finding)) {
        status(StepResult::Fail, &titles)
    } else {
        status(StepResult::Skip, &format!("known: {titles}"))
    };
    let details = bugs.iter().map(|Entry { finding, .. }| {
        let minimal = finding
            .triage
            .as_ref()
            .and_then(|triage| triage.minimal.as_ref());
        let commands = minimal
            .map_or(&finding.commands, |minimal| &minimal.script)
            .join("\n");
        format!(
            "Expected: {}\nActual: {}\nSeed: {}\n{commands}",
            finding.expected, finding.actual, finding.seed
        )
    });
    status.set_description(block(&details.format("\n\n").to_string()));
    status
}

fn completion(record: &Record) -> TestCaseStatus {
    let mut causes = record
        .leftovers
        .iter()
        .map(|left| format!("may still exist: {left}"))
        .collect_vec();
    causes.extend(record.problems.iter().cloned());
    causes.extend(
        record
            .interrupted
            .map(|signal| format!("interrupted by {signal}")),
    );
    causes.extend(record.filing_failed().then(|| "filing failed".to_owned()));
    causes.extend((record.unfinished > 0).then(|| "the job did not finish".to_owned()));
    match causes.first() {
        None if matches!(record.exit(), Exit::Clean | Exit::NewBug) => TestCaseStatus::success(),
        first => {
            let mut status = status(StepResult::Error, first.map_or("", String::as_str));
            status.set_description(block(&causes.join("\n")));
            status
        }
    }
}
