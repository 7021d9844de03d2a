//! A card for each finding, leading with its minimal case.

use maud::{Markup, html};
use text::line;

use super::{facts_list, listing, prose, task};
use crate::view::{FindingView, View};

pub(super) fn section(view: &View) -> Markup {
    html! {
        @if !view.findings.is_empty() {
            section #findings { h2 { "Findings" } @for found in &view.findings { (card(view, found)) } }
        }
    }
}

fn card(view: &View, found: &FindingView) -> Markup {
    let finding = found.finding;
    let (tone, tag) = match (&finding.known, finding.is_bug()) {
        (Some(_), _) => ("known", "known".to_owned()),
        (None, true) => ("fail", format!("{} bug", finding.priority)),
        (None, false) => ("idea", "enhancement".to_owned()),
    };
    let headings = if finding.is_bug() {
        ["Expected", "Actual"]
    } else {
        ["Suggested", "Current"]
    };
    let original = html! {
        (comparison(headings, &finding.expected, &finding.actual))
        (listing("Commands", &text::shell::script(&finding.commands)))
        (listing("Output", &finding.output))
    };
    let action = &finding.action;
    let plugin = if action.plugin.is_empty() {
        String::new()
    } else {
        format!("{} (SHA-256 {})", action.plugin, action.sha256)
    };
    html! {
        details.card.finding id=(finding.fingerprint) open[tone == "fail"] {
            summary {
                span.badge.(tone) { (tag) }
                span.name { b { (line(found.found_by())) } " " (prose(&line(&finding.label))) }
                span.quiet { (finding.fingerprint) }
            }
            div.body {
                p {
                    @if let Some(id) = found.entry.task_id() { (task(view, id)) ": " } @else { "No task: " }
                    (line(&found.standing))
                    @for remark in &found.remarks { " · " (prose(&line(remark))) }
                }
                @if let Some(minimal) = found.minimal {
                    (listing("In TypeScript", &minimal.typescript.join("\n")))
                    (listing("Minimal case", &text::shell::script(&minimal.script)))
                    (comparison(headings, &minimal.expected, &minimal.actual))
                    details { summary.quiet { "As first found" } (original) }
                } @else {
                    (original)
                }
                (listing("To let its plugin file, put this in fuzz-host.toml", finding.needs_grant.as_deref().unwrap_or_default()))
                dl.facts {
                    (facts_list([
                        ("Action", format!("{}: {}", action.category, action.description)),
                        ("Check", finding.check.as_ref().map(|it| format!("{}. {}", it.claim, it.grounds())).unwrap_or_default()),
                        ("Seed", finding.seed.to_string()),
                        ("Sandbox", format!("{} ({}, {})", finding.sandbox_id.as_deref().unwrap_or("none"), finding.sandbox.runtime, finding.sandbox.region)),
                        ("Session", finding.session_id.clone().unwrap_or_default()),
                        ("Exit code", finding.exit_code.map(|code| code.to_string()).unwrap_or_default()),
                        ("Plugin", plugin),
                    ]))
                }
            }
        }
    }
}

fn comparison(headings: [&str; 2], expected: &str, actual: &str) -> Markup {
    html! {
        div.pair {
            @for (heading, text) in headings.into_iter().zip([expected, actual]) {
                // A final newline is invisible, yet may be all that differs, so it gets a mark.
                @let shown = text.strip_suffix('\n').map_or_else(|| text.to_owned(), |rest| format!("{rest}⏎"));
                (listing(heading, if shown.is_empty() { "(empty)" } else { &shown }))
            }
        }
    }
}
