//! The sections of the Markdown report that only a campaign has.

use std::collections::BTreeMap;

use engine::record::Tally;
use itertools::Itertools;
use text::count;
use text::markdown::inline;

use super::syntax::{names, paragraphs, table};
use crate::view::View;

/// The JSON report lists every run.
const MAX_FAILED_SEEDS: usize = 20;

pub fn failed_runs(view: &View) -> String {
    let more = match view.failed_seeds.len() {
        0 => return String::new(),
        1..=MAX_FAILED_SEEDS => "",
        _ => ", and the rest in the JSON report",
    };
    format!(
        "{} of {} failed. `fuzz-host run --seed SEED` with the same settings repeats one. \
         Their seeds: {}{more}.",
        view.failed_seeds.len(),
        count(view.runs.len(), "run"),
        view.failed_seeds.iter().take(MAX_FAILED_SEEDS).join(", ")
    )
}

pub fn coverage(View { coverage, .. }: &View) -> String {
    let (ran, missed) = (coverage.by_action.len(), coverage.not_run.len());
    let never = match missed {
        0 => String::new(),
        _ => format!(" Never run: {}.", names(&coverage.not_run)),
    };
    paragraphs([
        format!("{ran} of {} ran.{never}", count(ran + missed, "action")),
        format!(
            "{} of {} ran.",
            coverage.by_check.len(),
            count(
                coverage.by_check.len() + coverage.checks_not_run.len(),
                "check"
            )
        ),
        results_by("Region", &coverage.by_region),
        results_by("Runtime", &coverage.by_runtime),
    ])
}

fn results_by(heading: &str, tallies: &BTreeMap<&str, Tally>) -> String {
    let rows = tallies.iter().map(|(name, it)| {
        let [pass, fail, skip, error] =
            [it.pass, it.fail, it.skip, it.error].map(|n| n.to_string());
        [inline(name), pass, fail, skip, error]
    });
    table([heading, "Passed", "Failed", "Skipped", "Errors"], rows)
}

pub fn latency(view: &View) -> String {
    let rows = view.latency.iter().map(|it| {
        let [p50, p90, p99, max] = it.words();
        [inline(it.command), it.calls.to_string(), p50, p90, p99, max]
    });
    table(["Command", "Calls", "p50", "p90", "p99", "Max"], rows)
}
