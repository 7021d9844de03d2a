//! A timeline of each run's steps. A step unfolds to show its commands and their output.

use engine::record::CommandRecord;
use maud::{Markup, html};
use text::{count, line, seconds};

use super::{badge, listing};
use crate::view::{Row, RunView, View, capitals};

pub(super) fn section(view: &View) -> Markup {
    let (runs, failed) = (&view.timelines, view.failed_seeds.len());
    html! {
        @if !runs.is_empty() {
            section #timeline {
                h2 { @if view.is_campaign() { "Failed runs" } @else { "Timeline" } }
                @if view.is_campaign() && failed > runs.len() {
                    p.quiet { "The first " (runs.len()) " of " (failed) ". The JSON report has the seeds of all." }
                }
                @for each in runs { (run(each, !view.is_campaign())) }
            }
        }
    }
}

fn run(RunView { detail, rows }: &RunView, open: bool) -> Markup {
    let mut total_ms = 0_u64;
    let starts_ms: Vec<_> = rows
        .iter()
        .map(|row| {
            let start_ms = total_ms;
            total_ms = total_ms.saturating_add(row.duration_ms);
            start_ms
        })
        .collect();
    let sandbox = &detail.plan.sandbox;
    html! {
        details.card.run open[open] {
            summary {
                span.name { b { "Seed " (detail.plan.seed) } " " (line(&detail.sandbox_ids.join(", "))) }
                span.quiet { (line(&[&sandbox.runtime, &sandbox.region, &sandbox.memory, &sandbox.cpu, &sandbox.disk].map(String::as_str).join(" · "))) }
            }
            @for (row, start_ms) in rows.iter().zip(starts_ms) { (step(row, start_ms, total_ms)) }
            @if let Some(left @ 1..) = detail.plan.steps.len().checked_sub(rows.len()) {
                p.body.quiet { (count(left, "more action")) " planned and not reached." }
            }
        }
    }
}

fn step(row: &Row, start_ms: u64, total_ms: u64) -> Markup {
    let commands = row.step.map_or(&[][..], |step| &step.commands);
    let log = row
        .step
        .and_then(|step| step.end.as_ref())
        .map_or("", |end| &end.log);
    html! {
        details.step {
            summary {
                (badge(row.result, &capitals(row.result)))
                span.name { b { (line(&row.action.id)) } " " (line(&row.action.description)) @if row.known() { " (known)" } }
                (bar(&row.result.to_string(), start_ms, row.duration_ms, total_ms))
                span.time { (seconds(row.duration_ms)) }
            }
            div.body {
                (listing("Reason", row.reason.unwrap_or_default()))
                @for check in &row.checks {
                    p.check { (badge(check.result, &capitals(check.result))) " " b { (line(&check.id)) } " " (line(&check.details())) }
                }
                @for bug in &row.bugs { p { a href={ "#" (bug.finding.fingerprint) } { (line(&bug.finding.title())) } } }
                @for each in commands { (command(each, row.duration_ms)) }
                @if commands.is_empty() { p.quiet { "The record holds no commands for this step." } }
                (listing("Plugin's log", log))
            }
        }
    }
}

fn command(command: &CommandRecord, step_ms: u64) -> Markup {
    html! {
        div.command {
            div.head {
                span.name {
                    b { (line(&command.name)) }
                    span.quiet {
                        @match command.exit_code { Some(code) => { " exit " (code) }, None => " no exit code" }
                        @if let Some(session) = &command.session_id { " · " (line(session)) }
                    }
                }
                (bar("idea", command.start_ms, command.duration_ms, step_ms))
                span.time { (command.duration_ms) "ms" }
            }
            (listing("Command", &text::shell::script(&command.lines)))
            (listing("Output", &command.output))
        }
    }
}

fn bar(tone: &str, start_ms: u64, length_ms: u64, whole_ms: u64) -> Markup {
    let percent = |ms: u64| (ms as f64 * 100.0 / whole_ms.max(1) as f64).min(100.0);
    html! { span.track { i.(tone) style=(format!("left:{:.1}%;width:{:.1}%", percent(start_ms), percent(length_ms))) {} } }
}
