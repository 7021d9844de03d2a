//! The grids of coverage and of cells, and a plot of each command's latency.

use std::collections::BTreeMap;

use engine::cells::{self, State};
use engine::record::{StepResult, Tally};
use itertools::Itertools;
use maud::{Markup, html};
use strum::IntoEnumIterator;
use text::line;

use crate::view::{Latency, View, tally_words};

/// Latency is plotted on a logarithmic axis, with this many bars for each factor of ten.
const BARS_PER_DECADE: u32 = 12;

/// The labels of 1 µs, 10 µs and so on. Whatever is slower is drawn at the last.
const DECADES: [&str; 10] = [
    "1µs", "10µs", "0.1ms", "1ms", "10ms", "100ms", "1s", "10s", "100s", "1000s",
];

pub(super) fn coverage(view: &View) -> Markup {
    let (regions, runtimes) = (&view.coverage.regions, &view.coverage.runtimes);
    let places = regions.iter().cartesian_product(runtimes).collect_vec();
    let missed = &view.coverage.not_run;
    html! {
        section #coverage {
            h2 { "Coverage" }
            p.quiet {
                "How often each action ran in each place. Where some did not pass, the cell gives passes out of all."
                @if !missed.is_empty() { " Never run: " (line(&missed.join(", "))) "." }
            }
            div.card.scroll { table.grid {
                thead {
                    tr { th rowspan="2" { "Action" } @for region in regions { th colspan=(runtimes.len()) { (line(region)) } } }
                    tr { @for (_, runtime) in &places { th { (line(runtime)) } } }
                }
                tbody {
                    @for row in &view.rows {
                        tr {
                            th title=[row.reason.map(line)] { b { (line(&row.action.id)) } " " (line(&row.action.description)) }
                            @for &(&region, &runtime) in &places { (cell(view.coverage.cells.get(&[row.action.id.as_str(), region, runtime]))) }
                        }
                    }
                }
            } }
        }
    }
}

pub(super) fn cells(view: &View) -> Markup {
    let coverage = &view.coverage;
    html! {
        @if let Some(summary) = coverage.cells_in_words() {
            section #cells {
                h2 { "Cells" }
                p.quiet { (summary) }
                details.card {
                    summary { "Each command in each state" }
                    div.scroll { table.grid.days {
                        thead { tr { th { "Command" } @for state in State::iter() { th { (state) } } } }
                        tbody { @for op in cells::sandbox_commands() { tr {
                            th { (op) }
                            @for state in State::iter() {
                                @if coverage.reached.contains(&cells::name(op, state)) { td.pass title="Reached" { "✓" } } @else { td.quiet { "·" } }
                            }
                        } } }
                    } }
                }
                details.card {
                    summary { "Not reached" }
                    div.body { ul { @for cell in &coverage.not_reached {
                        li { code { (cell.name) } @if let Some(reason) = cell.reason { " " span.quiet { (super::prose(reason)) } } }
                    } } }
                }
            }
        }
    }
}

fn cell(tally: Option<&Tally>) -> Markup {
    let Some(&tally) = tally else {
        return html! { td.quiet { "·" } };
    };
    html! {
        td.(tally.worst()) title=(tally_words(tally)) {
            @if tally.pass < tally.total() { (tally.pass) "/" }
            (tally.total())
            @if tally.worst() != StepResult::Pass { " " (tally.worst()) }
        }
    }
}

pub(super) fn latency(view: &View) -> Markup {
    let plots = view.latency.iter().map(|it| (it, bars(it))).collect_vec();
    let used = plots.iter().flat_map(|(_, bars)| bars.keys());
    let Some((&first, &last)) = used.minmax().into_option() else {
        return html! {};
    };
    let decades = first / BARS_PER_DECADE..last / BARS_PER_DECADE + 1;
    let (left, width) = (
        decades.start * BARS_PER_DECADE,
        decades.len() as u32 * BARS_PER_DECADE,
    );
    html! {
        section #latency {
            h2 { "Latency" }
            div.card.scroll { table.latency {
                thead { tr {
                    th { "Command" }
                    th.plot { div.axis { @for decade in decades.start..=decades.end { span { (DECADES[decade as usize]) } } } }
                    @for heading in ["Calls", "p50", "p90", "p99", "Max"] { th { (heading) } }
                } }
                tbody {
                    @for (latency, bars) in &plots {
                        @let tallest = bars.values().copied().max().unwrap_or(1) as f64;
                        tr {
                            th { (line(latency.command)) }
                            td.plot {
                                svg viewBox=(format!("{left} 0 {width} 1")) preserveAspectRatio="none" role="img" aria-label="Distribution of call times" {
                                    @for decade in decades.start..=decades.end { path d=(format!("M{} 0v1", decade * BARS_PER_DECADE)) {} }
                                    @for (bar, &calls) in bars {
                                        // The square root keeps one slow call among thousands in sight.
                                        @let height = (calls as f64 / tallest).sqrt().max(0.1) * 0.85;
                                        rect x=(bar) y=(format!("{:.2}", 1.0 - height)) width="0.85" height=(format!("{height:.2}")) {}
                                    }
                                }
                            }
                            td { (latency.calls) }
                            @for time in latency.words() { td { (time) } }
                        }
                    }
                }
            } }
        }
    }
}

/// The number of calls in each bar, counting bars from 1 µs.
fn bars(latency: &Latency) -> BTreeMap<u32, u64> {
    let last = (DECADES.len() as u32 - 1) * BARS_PER_DECADE - 1;
    let mut bars = BTreeMap::new();
    for &(micros, calls) in &latency.buckets {
        let bar = ((micros.max(1) as f64).log10() * f64::from(BARS_PER_DECADE)) as u32;
        *bars.entry(bar.min(last)).or_default() += calls;
    }
    bars
}
