//! The HTML report: one page with no script and nothing to fetch.
//!
//! maud escapes all that is put into the page, and the page's policy forbids what might slip by.

mod charts;
mod findings;
mod timeline;

use itertools::Itertools;
use maud::{DOCTYPE, Markup, PreEscaped, html};

use super::summary::{self, NOTHING_TESTED};
use super::view;
use crate::record::{JobKind, Record, Status, StepResult};
use crate::text::{self, block, count, line, seconds};

const STYLE: &str = include_str!("style.css");
const POLICY: &str =
    "default-src 'none'; style-src 'unsafe-inline'; base-uri 'none'; form-action 'none'";

pub fn html(record: &Record) -> String {
    let kind = if record.is_campaign() {
        JobKind::Campaign
    } else {
        record.header.kind
    };
    let outcome = if record.status() == Status::Success {
        StepResult::Pass
    } else {
        StepResult::Fail
    };
    let page = html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta http-equiv="Content-Security-Policy" content=(POLICY);
                meta name="viewport" content="width=device-width, initial-scale=1";
                title { (record.status()) " · fuzz-host " (kind) " " (record.header.seed) }
                style { (PreEscaped(STYLE)) }
            }
            body {
                header {
                    h1 { "Sandbox fuzz " (kind) " " (badge(outcome, &record.status().to_string())) }
                    p.lead { (prose(&summary::summary(record))) }
                    (figures(record))
                }
                main {
                    @if summary::tested_nothing(record) { (alert("Warning", [NOTHING_TESTED])) }
                    (alert("May still exist", &record.leftovers))
                    (alert("Problems", record.problems.iter().chain(&record.sweep.failures)))
                    (findings::section(record))
                    @if record.is_campaign() { (charts::coverage(record)) (charts::latency(record)) }
                    (timeline::section(record))
                    @if !record.is_campaign() { (charts::latency(record)) }
                    @if !record.notes.is_empty() {
                        section { h2 { "Edge cases" } ul { @for note in &record.notes { li { (line(note)) } } } }
                    }
                    (setting(record))
                }
            }
        }
    };
    page.into_string() + "\n"
}

fn figures(record: &Record) -> Markup {
    let tally = view::total_tally(record);
    let new_bugs = record
        .findings
        .iter()
        .filter(|entry| entry.finding.is_bug() && entry.finding.known.is_none())
        .count();
    html! {
        dl.figures {
            @if record.is_campaign() { div { dt { "Runs" } dd { (record.runs.len()) } } }
            div { dt { "Actions passed" } dd { (tally.pass) small { " / " (record.planned_steps) } } }
            div { dt { "New bugs" } dd.alarm[new_bugs > 0] { (new_bugs) } }
            div { dt { "Tasks filed" } dd { (record.findings.iter().filter(|entry| entry.filed()).count()) } }
            div { dt { "Time" } dd { (seconds(record.wall_ms)) } }
            div { dt { "Sandbox-minutes" } dd { (format!("{:.2}", view::sandbox_minutes(record))) } }
        }
    }
}

fn setting(record: &Record) -> Markup {
    let header = &record.header;
    let probe = view::probe(record);
    let [regions, runtimes] = view::places(record);
    let orphans: u64 = record
        .sweep
        .regions
        .values()
        .map(|region| u64::from(region.deleted))
        .sum();
    let faults = header
        .local
        .iter()
        .flat_map(|local| &local.faults)
        .join(", ");
    let facts = [
        ("Seed", header.seed.to_string()),
        ("Shard", header.shard.clone().unwrap_or_default()),
        (
            "Started",
            header.started_at.strftime("%F %T UTC").to_string(),
        ),
        (
            "Service",
            if header.local.is_some() {
                "the emulator".to_owned()
            } else {
                header.endpoint.clone()
            },
        ),
        ("Planted faults", faults),
        (
            "Driver",
            format!(
                "{} {}",
                header.driver,
                header.cli_version.as_deref().unwrap_or_default()
            ),
        ),
        (
            "Region",
            regions.into_iter().map(view::region_name).join(", "),
        ),
        ("Runtime", runtimes.join(", ")),
        ("Test org", header.test_org.clone()),
        ("Filing org", header.file_org.clone()),
        (
            "Orphans deleted",
            format!(
                "{}, {}",
                count(orphans, "sandbox"),
                count(record.sweep.snapshots_deleted, "snapshot")
            ),
        ),
        (
            "Probe",
            format!("{}: {}", view::capitals(probe.result), probe.details),
        ),
        (
            "Record",
            format!(
                "{}, written by fuzz-host {}",
                header.id, header.tool_version
            ),
        ),
    ];
    html! {
        section {
            h2 { "About this job" }
            dl.facts.card {
                dt { "Parent task" }
                dd { @match &record.epic { Some(epic) => (task(record, epic)), None => { "None: " (summary::no_epic(record)) } } }
                (facts_list(facts))
            }
        }
    }
}

/// The terms and values of a `dl`, less those without a value.
fn facts_list(facts: impl IntoIterator<Item = (&'static str, String)>) -> Markup {
    html! { @for (term, value) in facts { @if !value.is_empty() { dt { (term) } dd { (line(&value)) } } } }
}

fn alert(title: &str, items: impl IntoIterator<Item = impl ToString>) -> Markup {
    let items = items
        .into_iter()
        .map(|item| line(&item.to_string()))
        .collect_vec();
    html! { @if !items.is_empty() { section.alert { h2 { (title) } ul { @for item in items { li { (item) } } } } } }
}

fn badge(result: StepResult, label: &str) -> Markup {
    html! { span.badge.(result) { (label) } }
}

/// Our own sentences, in which backticks mark commands.
fn prose(sentences: &str) -> Markup {
    html! { @for (index, part) in sentences.split('`').enumerate() { @if index % 2 == 1 { code { (part) } } @else { (part) } } }
}

fn listing(title: &str, text: &str) -> Markup {
    // A browser drops a newline that directly follows <pre>, and keeps it after <code>.
    html! { @if !text.is_empty() { figure { figcaption { (title) } pre { code { (block(text)) } } } } }
}

fn task(record: &Record, id: &str) -> Markup {
    html! {
        @match text::task_url(id, record.header.on_loopback()) {
            Some(url) => a href=(url) { (id) },
            None => (line(id)),
        }
    }
}
