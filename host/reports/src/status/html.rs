//! The status as one page, with no script and nothing to fetch.

use engine::filing::task_url;
use engine::history::{Bug, CheckHealth, CheckRow, Status};
use engine::record::Tally;
use maud::{Markup, html};
use text::{count, line};

use super::words::{self, Series};
use crate::html::{alert, page, prose};
use crate::view::tally_words;

pub fn html(status: &Status) -> String {
    let (pressing, fine): (Vec<_>, Vec<_>) = words::checks_in_order(status)
        .into_iter()
        .partition(|it| words::needs_a_look(it));
    let open = status.bugs.iter().filter(|it| it.is_open()).count();
    let untested = status
        .checks
        .iter()
        .filter(|it| it.health != CheckHealth::Tested)
        .count();
    let body = html! {
        header {
            h1 { "Sandbox fuzz status" }
            p.lead { (line(&words::summary(status))) }
            dl.figures {
                div { dt { "Open bugs" } dd.alarm[open > 0] { (open) } }
                div { dt { "Changes" } dd { (status.changes.len()) } }
                div { dt { "Checks not tested" } dd { (untested) small { " / " (status.checks.len()) } } }
                div { dt { "Sandbox-minutes" } dd { (format!("{:.0}", words::sandbox_minutes(status))) } }
            }
        }
        main {
            (alert("Now", words::alerts(status)))
            section #changes {
                h2 { (line(&words::changes_heading(status))) }
                @if status.changes.is_empty() { p.quiet { "Nothing has changed." } }
                ul { @for change in &status.changes { li { (prose(&line(&words::change(change)))) } } }
            }
            section #bugs {
                h2 { "Bugs" }
                @if status.bugs.is_empty() { p.quiet { "None." } }
                @for it in &status.bugs { (bug(status, it)) }
            }
            section #checks {
                h2 { "Checks" }
                p.quiet { (words::checks(status)) " A cell has passes out of all, where some did not pass." }
                (grid(status, &pressing, "untested or failing", true))
                (grid(status, &fine, "passing", false))
            }
            section #usage { h2 { (words::usage_heading(status)) } (plots(status, &words::usage(status))) }
            section #latency { h2 { "Median latency by day" } (plots(status, &words::latency(status))) }
            p.quiet.lead {
                "Written at " (words::time(status.now)) ". All times are in UTC."
                @for other in &status.others { " Also in this history: " (line(&other.to_string())) "." }
            }
        }
    };
    page("fuzz-host status", &body)
}

fn bug(status: &Status, bug: &Bug) -> Markup {
    html! {
        article.card.bug {
            div.head { span.badge.(bug.state()) { (bug.state()) } span.name { (prose(&line(&bug.about.title))) } }
            dl {
                @for (name, value) in words::bug_facts(bug) { div { dt { (name) } dd { (value) } } }
                div { dt { "Check" } dd { (line(&bug.about.found_by)) } }
                @if let Some(id) = &bug.task {
                    div { dt { "Task" } dd { a href=[task_url(id, status.scope.is_emulator)] { (line(id)) } } }
                }
            }
        }
    }
}

fn grid(status: &Status, checks: &[&CheckRow], which: &str, is_open: bool) -> Markup {
    let regions = words::regions(status);
    html! {
        @if !checks.is_empty() {
            details.card open[is_open] {
                summary { (count(checks.len(), "check")) ": " (which) }
                div.scroll { table.grid.days {
                    thead { tr {
                        th { "Check" } th {}
                        @for region in &regions { th { (line(region)) } }
                        @for day in &status.grid_days { th title=(day) { (day.day()) } }
                    } }
                    tbody { @for check in checks { tr {
                        th { (line(&check.id)) }
                        td { @if check.health != CheckHealth::Tested { span.badge.(check.health) { (check.health) } } }
                        @for region in &regions { (cell(check.by_region.get(*region).copied().unwrap_or_default())) }
                        @for day in &check.by_day { (cell(*day)) }
                    } } }
                } }
            }
        }
    }
}

fn cell(tally: Tally) -> Markup {
    html! {
        @if tally.total() == 0 { td.quiet { "·" } } @else {
            td.(tally.worst()) title=(tally_words(tally)) { @if tally.pass < tally.total() { (tally.pass) "/" } (tally.total()) }
        }
    }
}

fn plots(status: &Status, all: &[Series]) -> Markup {
    html! {
        div.plots { @for series in all {
            figure.card {
                figcaption { span { (line(&series.name)) } b { (series.latest()) } }
                svg viewBox=(format!("0 0 {} 1", series.values.len())) preserveAspectRatio="none" role="img" aria-label="One bar for each day" {
                    @for (x, (share, day)) in series.shares().zip(&status.days).enumerate() {
                        @if let Some(height) = share.map(|it| it.max(0.03)) {
                            rect x=(x) y=(format!("{:.2}", 1.0 - height)) width="0.8" height=(format!("{height:.2}")) {
                                title { (day.date) ": " (series.words(series.values[x])) }
                            }
                        }
                    }
                }
                p.quiet { "Highest: " (series.words(series.highest())) }
            }
        } }
    }
}
