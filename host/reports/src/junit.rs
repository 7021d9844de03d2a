//! The JUnit XML report, which has a failure or an error whenever the job's exit is not 0.

use std::slice;
use std::time::Duration;

use engine::record::StepResult;
use itertools::Itertools;
use quick_junit::{NonSuccessKind, Report, TestCase, TestCaseStatus, TestSuite};
use text::{block, line};

use crate::view::{CheckRow, FindingView, PROBE, Row, View};

const COMPLETION: &str = "The job is done in full and leaves nothing behind";

pub fn render(view: &View) -> String {
    let mut actions = TestSuite::new("actions");
    actions.add_property(("seed", view.header.seed.to_string().as_str()));
    actions.add_property(("service", line(&view.service).as_str()));
    if view.header.is_cli_untested {
        actions.add_property(("cli", "a version that fuzz-host is untested with"));
    }
    actions.add_test_cases(view.rows.iter().map(action_case));

    let mut checks = TestSuite::new("checks");
    for row in &view.rows {
        checks.add_test_cases(row.checks.iter().map(|check| check_case(row, check)));
    }

    let mut job = TestSuite::new("job");
    for bug in &view.bugs_without_a_row {
        let status = bug_status(slice::from_ref(bug));
        job.add_test_case(case("job", &bug.finding.title(), status));
    }
    for retest in view
        .retests
        .iter()
        .filter(|it| it.fingerprint.is_none() && it.shows == 0)
    {
        job.add_test_case(case(
            "cases",
            &retest.name,
            status(retest.result(), &retest.outcome()),
        ));
    }
    // A probe that failed has reported a bug, and that has its own test case already.
    if view.probe.result != StepResult::Fail {
        let status = status(view.probe.result, &view.probe.details);
        job.add_test_case(case("job", PROBE, status));
    }
    job.add_test_case(case("job", COMPLETION, completion(&view.shortfalls)));

    let mut report = Report::new("fuzz-host");
    report
        .set_time(Duration::from_millis(view.wall_ms))
        .add_test_suites([actions, checks, job]);
    report.to_string().expect("writing to a string cannot fail")
}

fn action_case(row: &Row) -> TestCase {
    let status = match row.bugs.as_slice() {
        [] => status(row.result, row.reason.unwrap_or_default()),
        bugs => bug_status(bugs),
    };
    let name = format!("{}: {}", row.action.id, row.action.description);
    let mut case = case(&row.action.category, &name, status);
    case.set_time(Duration::from_millis(row.duration_ms));
    case
}

fn check_case(row: &Row, check: &CheckRow) -> TestCase {
    let status = match check.bugs.as_slice() {
        [] => status(check.result, &check.details()),
        bugs => bug_status(bugs),
    };
    let mut case = case(&row.action.category, &check.id, status);
    case.set_time(Duration::from_millis(check.duration_ms));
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
fn bug_status(bugs: &[FindingView]) -> TestCaseStatus {
    let titles = bugs.iter().map(|bug| bug.finding.title()).join("; ");
    let mut status = if bugs.iter().any(|bug| bug.fails_job) {
        status(StepResult::Fail, &titles)
    } else {
        let is_known = bugs.iter().all(|bug| bug.finding.known.is_some());
        let why = if is_known {
            "known"
        } else {
            "not what this replay looks for"
        };
        status(StepResult::Skip, &format!("{why}: {titles}"))
    };
    let mut details = bugs.iter().map(|bug| {
        let finding = bug.finding;
        let commands = bug.minimal.map_or(&finding.commands, |it| &it.script);
        let commands = text::shell::script(commands);
        format!(
            "Expected: {}\nActual: {}\nSeed: {}\n{commands}",
            finding.expected, finding.actual, finding.seed
        )
    });
    status.set_description(block(&details.join("\n\n")));
    status
}

fn completion(shortfalls: &[String]) -> TestCaseStatus {
    let Some(first) = shortfalls.first() else {
        return TestCaseStatus::success();
    };
    let mut status = status(StepResult::Error, first);
    status.set_description(block(&shortfalls.join("\n")));
    status
}
