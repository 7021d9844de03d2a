//! The HTML report: one page with no script and nothing to fetch.
//!
//! maud escapes all text. In case any slips through, a content security policy forbids scripts.

mod charts;
mod findings;
mod timeline;

use engine::filing::task_url;
use engine::record::{Status, StepResult};
use itertools::Itertools;
use maud::{DOCTYPE, Markup, PreEscaped, html};
use text::{block, count, line, seconds};

use crate::view::{View, capitals};

const STYLE: &str = include_str!("style.css");
const POLICY: &str =
    "default-src 'none'; style-src 'unsafe-inline'; base-uri 'none'; form-action 'none'";

pub fn render(view: &View) -> String {
    let outcome = match view.status {
        Status::Success => StepResult::Pass,
        Status::Failure => StepResult::Fail,
    };
    let title = format!(
        "{} · fuzz-host {} {}",
        view.status, view.kind, view.header.seed
    );
    let body = html! {
        header {
            h1 { "Sandbox fuzz " (view.kind) " " (badge(outcome, &view.status.to_string())) }
            p.lead { (prose(&view.summary)) }
            (figures(view))
        }
        main {
            (alert("Warning", view.warning))
            (alert("May still exist", view.leftovers))
            (alert("Problems", view.all_problems()))
            @let changes = view.since_last_time();
            @if !changes.is_empty() {
                section { h2 { "Since last time" } ul { @for it in changes { li { (prose(&line(&it))) } } } }
            }
            (findings::section(view))
            @if view.is_campaign() { (charts::coverage(view)) (charts::latency(view)) }
            (timeline::section(view))
            @if !view.is_campaign() { (charts::latency(view)) }
            (charts::cells(view))
            @if !view.notes.is_empty() {
                section { h2 { "Edge cases" } ul { @for note in view.notes { li { (line(note)) } } } }
            }
            (about(view))
        }
    };
    page(&title, &body)
}

pub(crate) fn page(title: &str, body: &Markup) -> String {
    let page = html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta http-equiv="Content-Security-Policy" content=(POLICY);
                meta name="viewport" content="width=device-width, initial-scale=1";
                title { (title) }
                style { (PreEscaped(STYLE)) }
            }
            body { (body) }
        }
    };
    page.into_string() + "\n"
}

fn figures(view: &View) -> Markup {
    html! {
        dl.figures {
            @if view.is_campaign() { div { dt { "Runs" } dd { (view.runs.len()) } } }
            div { dt { "Actions passed" } dd { (view.tally.pass) small { " / " (view.planned_steps) } } }
            div { dt { "Checks passed" } dd { (view.check_tally().pass) small { " / " (view.check_tally().total()) } } }
            div { dt { "New bugs" } dd.alarm[view.new_bugs > 0] { (view.new_bugs) } }
            div { dt { "Tasks filed" } dd { (view.tasks_filed) } }
            div { dt { "Time" } dd { (seconds(view.wall_ms)) } }
            div { dt { "Sandbox-minutes" } dd { (format!("{:.2}", view.sandbox_minutes)) } }
        }
    }
}

fn about(view: &View) -> Markup {
    let (header, probe) = (view.header, &view.probe);
    let started = header.started_at.strftime("%F %T UTC");
    let conditions = header.local.iter().flat_map(|it| &it.conditions).join(", ");
    let mut retried = view
        .retried
        .iter()
        .map(|(status, &calls)| format!("{status} on {} of calls", view.rate(calls)));
    let faults = header.local.iter().flat_map(|it| &it.faults).join(", ");
    let version = header
        .cli_version
        .as_ref()
        .or(header.sdk_version.as_ref())
        .map_or("", String::as_str);
    let sandboxes = count(view.sweep.sandboxes_deleted(), "sandbox");
    let snapshots = count(view.sweep.snapshots_deleted, "snapshot");
    let probe = format!("{}: {}", capitals(probe.result), probe.details);
    let writer = format!("written by fuzz-host {}", header.tool_version);
    let facts = [
        ("Seed", header.seed.to_string()),
        ("Label", header.label.clone().unwrap_or_default()),
        ("Shard", header.shard.clone().unwrap_or_default()),
        ("Started", started.to_string()),
        ("Service", view.service.clone()),
        ("Planted faults", faults),
        ("Conditions", conditions),
        ("Retried", retried.join(", ")),
        ("Driver", format!("{} {version}", header.driver)),
        ("Region", view.coverage.region_names().join(", ")),
        ("Runtime", view.coverage.runtimes.iter().join(", ")),
        ("Test org", header.test_org.clone()),
        ("Filing org", header.file_org.clone()),
        ("Orphans deleted", format!("{sandboxes}, {snapshots}")),
        ("Probe", probe),
        ("Record", format!("{}, {writer}", header.id)),
    ];
    html! {
        section {
            h2 { "About this job" }
            dl.facts.card {
                dt { "Parent task" }
                dd { @match view.epic { Ok(id) => (task(view, id)), Err(why) => { "None: " (why) } } }
                (facts_list(facts))
            }
        }
    }
}

/// The terms and values of a `dl`, leaving out the terms without a value.
fn facts_list(facts: impl IntoIterator<Item = (&'static str, String)>) -> Markup {
    html! { @for (term, value) in facts { @if !value.is_empty() { dt { (term) } dd { (prose(&line(&value))) } } } }
}

pub(crate) fn alert(title: &str, items: impl IntoIterator<Item = impl ToString>) -> Markup {
    let items = items
        .into_iter()
        .map(|item| line(&item.to_string()))
        .collect_vec();
    html! { @if !items.is_empty() { section.alert { h2 { (title) } ul { @for item in items { li { (prose(&item)) } } } } } }
}

fn badge(result: StepResult, label: &str) -> Markup {
    html! { span.badge.(result) { (label) } }
}

/// Text in which backticks mark code, unless one has no partner.
pub(crate) fn prose(sentences: &str) -> Markup {
    if sentences.matches('`').count() % 2 == 1 {
        return html! { (sentences) };
    }
    html! { @for (index, part) in sentences.split('`').enumerate() { @if index % 2 == 1 { code { (part) } } @else { (part) } } }
}

/// A captioned block of code or output, left out if there is none.
fn listing(title: &str, text: &str) -> Markup {
    // A browser drops a newline that directly follows <pre>, and keeps it after <code>.
    html! { @if !text.is_empty() { figure { figcaption { (title) } pre { code { (block(text)) } } } } }
}

fn task(view: &View, id: &str) -> Markup {
    html! {
        @match task_url(id, view.local) {
            Some(url) => a href=(url) { (id) },
            None => (line(id)),
        }
    }
}
