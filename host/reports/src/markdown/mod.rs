//! The Markdown report. People and filters rely on its headings, labels, columns and order, so
//! a new section goes after the Summary.

mod campaign;
mod findings;
pub(crate) mod syntax;

use engine::filing::task_link;
use engine::finding::FindingType::{Bug, Enhancement};
use engine::record::StepResult;
use engine::run::NOT_REACHED;
use syntax::{bullets, fields, names, or_none, paragraphs, section, table};
use text::markdown::inline;
use text::{count, seconds};

use crate::view::{PROBE, View, capitals, tally_words};

pub fn render(view: &View) -> String {
    let always = |title, body| section(title, or_none(body, "None."));
    let in_campaign = |title, body: fn(&View) -> String| match view.is_campaign() {
        true => section(title, body(view)),
        false => String::new(),
    };
    let report = paragraphs([
        "## Sandbox Fuzz Test Results".to_owned(),
        head(view),
        section("Orphan Cleanup", orphans(view)),
        always("Actions Executed", actions(view)),
        always("Post-Teardown Probe", probe(view)),
        always("Bugs Filed", findings::bugs_filed(view)),
        always("Enhancements Filed", findings::enhancements_filed(view)),
        always("Failures (detail)", findings::failures(view)),
        always("Edge Cases Discovered", bullets(view.notes)),
        always("Summary", view.summary.clone()),
        section("Warning", view.warning.unwrap_or_default().to_owned()),
        section("May Still Exist", bullets(view.leftovers)),
        section("Problems", bullets(view.all_problems())),
        section("Since Last Time", bullets(view.since_last_time())),
        section("Not Filed", findings::not_filed(view)),
        section("Known Findings", findings::known(view)),
        section("Minimal Cases", findings::minimal_cases(view)),
        section("Errors and Skips", errors_and_skips(view)),
        section("Checks", checks(view)),
        section("Cells", view.coverage.cells_in_words().unwrap_or_default()),
        section("Retried Errors", retried(view)),
        in_campaign("Failed Runs", campaign::failed_runs),
        in_campaign("Coverage", campaign::coverage),
        in_campaign("Latency", campaign::latency),
        section("Service", inline(&view.service)),
        section("Usage", usage(view)),
    ]);
    text::without_ci_commands(&report).into_owned() + "\n"
}

fn head(view: &View) -> String {
    let sandbox = if view.is_campaign() {
        count(view.sandboxes, "sandbox")
    } else {
        let runs = view.timelines.iter();
        names(runs.filter_map(|run| run.detail.sandbox_ids.first()))
    };
    let orphans = format!("{} (across all regions)", view.sweep.sandboxes_deleted());
    let attempted = format!("{} / {}", view.tally.total(), view.planned_steps);
    let filed = |kind| findings::filed(view, kind).count().to_string();
    let parent = match view.epic {
        Ok(id) => task_link(id, view.local),
        Err(why) => format!("None — {why}"),
    };
    fields([
        ("Status", view.status.to_string()),
        ("Sandbox ID", sandbox),
        ("Runtime", names(&view.coverage.runtimes)),
        ("Region", names(view.coverage.region_names())),
        ("Test Org", inline(&view.header.test_org)),
        ("Orphans Cleaned Up", orphans),
        ("Actions Attempted", attempted),
        ("Actions Passed", view.tally.pass.to_string()),
        ("Actions Failed", view.tally.fail.to_string()),
        ("Bugs Filed", filed(Bug)),
        ("Enhancements Filed", filed(Enhancement)),
        ("Parent Task", parent),
        ("Random Seed", view.header.seed.to_string()),
    ])
}

fn orphans(view: &View) -> String {
    let regions = view.sweep.regions.iter().filter(|(_, it)| it.found > 0);
    let rows = regions.map(|(region, it)| {
        let [found, deleted, failed] = [it.found, it.deleted, it.failed].map(|n| n.to_string());
        [inline(region), found, deleted, failed]
    });
    table(["Region", "Sandboxes Found", "Deleted", "Failed"], rows)
}

fn actions(view: &View) -> String {
    let rows = view.rows.iter().zip(1..).map(|(row, number): (_, u64)| {
        [
            number.to_string(),
            inline(&row.action.id),
            inline(&row.action.category),
            inline(&row.action.description),
            row.verdict(),
            seconds(row.duration_ms),
        ]
    });
    let columns = [
        "#",
        "Action ID",
        "Category",
        "Description",
        "Result",
        "Duration",
    ];
    table(columns, rows)
}

fn probe(View { probe, .. }: &View) -> String {
    let row = [PROBE.into(), capitals(probe.result), inline(&probe.details)];
    table(["Check", "Result", "Details"], [row])
}

fn errors_and_skips(view: &View) -> String {
    let rows = (view.rows.iter())
        .filter(|row| {
            matches!(row.result, StepResult::Error | StepResult::Skip)
                && row.reason != Some(NOT_REACHED)
        })
        .map(|row| {
            let reason = inline(row.reason.unwrap_or_default());
            [inline(&row.action.id), row.verdict(), reason]
        });
    table(["Action ID", "Result", "Reason"], rows)
}

/// Those that passed are only named, since a full pass has hundreds.
fn checks(view: &View) -> String {
    let tally = view.check_tally();
    if tally.total() == 0 {
        return String::new();
    }
    let (passed, others): (Vec<_>, Vec<_>) =
        view.checks().partition(|it| it.result == StepResult::Pass);
    let late = view.not_reached().collect::<Vec<_>>();
    let rows = others
        .iter()
        .filter(|it| !it.was_not_reached())
        .map(|it| [inline(&it.id), capitals(it.result), inline(&it.details())]);
    paragraphs([
        format!("{}: {}.", count(tally.total(), "check"), tally_words(tally)),
        table(["Check", "Result", "Reason"], rows),
        match late.is_empty() {
            true => String::new(),
            false => format!("Not reached before the deadline: {}.", names(late)),
        },
        match passed.is_empty() {
            true => String::new(),
            false => format!("Passed: {}.", names(passed.iter().map(|it| &it.id))),
        },
    ])
}

fn retried(view: &View) -> String {
    let rows = view
        .retried
        .iter()
        .map(|(status, &calls)| [inline(status), calls.to_string(), view.rate(calls)]);
    table(["Status", "Calls", "Of All Calls"], rows)
}

fn usage(view: &View) -> String {
    let snapshots = match view.sweep.snapshots_deleted {
        0 => String::new(),
        deleted => format!(" Deleted {}.", count(deleted, "orphaned snapshot")),
    };
    let cli = match (&view.header.cli_version, &view.header.sdk_version) {
        (Some(version), _) => format!(", CLI {}", inline(version)),
        (None, Some(version)) => format!(", SDK {}", inline(version)),
        (None, None) => String::new(),
    };
    format!(
        "{}, {:.2} sandbox-minutes, {} in all.{snapshots} fuzz-host {}{cli}.",
        count(view.sandboxes, "sandbox"),
        view.sandbox_minutes,
        seconds(view.wall_ms),
        inline(&view.header.tool_version),
    )
}
