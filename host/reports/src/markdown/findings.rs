//! The sections of the Markdown report that are about findings.

use engine::filing::task_link;
use engine::finding::FindingType;
use engine::record::JobKind;
use itertools::Itertools;
use text::markdown::{code, fence, inline, shell_fence};
use text::shell::script;

use super::syntax::{block, fields, paragraphs, table, value};
use crate::view::{FindingView, View};

pub fn filed<'a>(view: &'a View, kind: FindingType) -> impl Iterator<Item = &'a FindingView<'a>> {
    let findings = view.findings.iter();
    findings.filter(move |it| it.entry.filed() && it.finding.finding_type == kind)
}

pub fn bugs_filed(view: &View) -> String {
    let rows = filed(view, FindingType::Bug)
        .map(|bug| [task(view, bug), action(bug), priority(bug), title(bug)]);
    table(["Task ID", "Action", "Priority", "Title"], rows)
}

pub fn enhancements_filed(view: &View) -> String {
    let rows = filed(view, FindingType::Enhancement);
    let rows = rows.map(|it| [task(view, it), action(it), title(it)]);
    table(["Task ID", "Action", "Title"], rows)
}

pub fn failures(view: &View) -> String {
    let bugs = view.findings.iter().filter(|it| it.finding.is_bug());
    paragraphs(bugs.map(|bug| failure(view, bug)))
}

fn failure(view: &View, bug: &FindingView) -> String {
    let finding = bug.finding;
    let task = match bug.entry.task_id() {
        Some(id) => task_link(id, view.local),
        None => format!("None — {}", inline(&bug.standing)),
    };
    let exit_code = finding.exit_code.map(|code| code.to_string());
    let mut lines = vec![("Task ID", task)];
    lines.extend((finding.session_id.as_ref()).map(|id| ("Session ID", inline(id))));
    lines.extend([
        ("Command(s)", block("sh", &script(&finding.commands))),
        ("Expected", value(&finding.expected)),
        ("Actual", value(&finding.actual)),
        ("Exit Code", exit_code.unwrap_or_else(|| "None".to_owned())),
        ("Error Output", block("text", &finding.output)),
    ]);
    let description = inline(&finding.action.description);
    format!("#### {}: {description}\n\n{}", action(bug), fields(lines))
}

pub fn not_filed(view: &View) -> String {
    if view.kind == JobKind::Replay {
        return String::new();
    }
    let unfiled = || view.findings.iter().filter(|it| it.entry.unfiled());
    let rows = unfiled().map(|it| [action(it), priority(it), title(it), why(it)]);
    let table = table(["Action", "Priority", "Title", "Why"], rows);
    let fileable = unfiled().find(|it| it.finding.needs_grant.is_none());
    let advice = fileable.map(|it| {
        format!(
            "`fuzz-host file DIR` files these, where DIR is the record's folder. \
             Add {} to choose among them.",
            code(&format!("--only {}", it.finding.fingerprint))
        )
    });
    let grants = unfiled()
        .filter_map(|it| Some((&it.finding.action, it.finding.needs_grant.as_ref()?)))
        .unique_by(|(_, grant)| *grant)
        .map(|(action, grant)| {
            format!(
                "To let {} (SHA-256 {}) file its findings, put this in fuzz-host.toml:\n\n{}",
                code(&action.plugin),
                inline(&action.sha256),
                fence("toml", grant)
            )
        });
    paragraphs([table].into_iter().chain(advice).chain(grants))
}

/// The findings that needed no new task.
pub fn known(view: &View) -> String {
    let rows = (view.findings.iter())
        .filter(|it| !it.entry.unfiled() && (it.finding.known.is_some() || !it.entry.filed()))
        .map(|it| [task(view, it), action(it), title(it), why(it)]);
    table(["Task ID", "Action", "Title", "Why"], rows)
}

pub fn minimal_cases(view: &View) -> String {
    let bugs = (view.findings.iter())
        .filter(|it| it.finding.is_bug() && it.finding.known.is_none() && !it.remarks.is_empty());
    paragraphs(bugs.map(minimal_case))
}

fn minimal_case(bug: &FindingView) -> String {
    let case = match bug.minimal {
        Some(minimal) => paragraphs([
            match &minimal.typescript[..] {
                [] => String::new(),
                lines => fence("ts", &lines.join("\n")),
            },
            shell_fence(&minimal.script),
            fields([
                ("Expected", value(&minimal.expected)),
                ("Actual", value(&minimal.actual)),
            ]),
        ]),
        None => "It was not shrunk. Its commands are under Failures.".to_owned(),
    };
    format!(
        "#### {}\n\nFound by {} with seed {}: {}.\n\n{case}",
        title(bug),
        inline(bug.found_by()),
        bug.finding.seed,
        inline(&bug.remarks.join(", "))
    )
}

fn task(view: &View, found: &FindingView) -> String {
    let id = found.entry.task_id();
    id.map_or_else(|| "None".to_owned(), |id| task_link(id, view.local))
}

fn action(found: &FindingView) -> String {
    inline(&found.finding.action.id)
}

fn priority(found: &FindingView) -> String {
    found.finding.priority.to_string()
}

fn title(found: &FindingView) -> String {
    inline(&found.finding.title())
}

fn why(found: &FindingView) -> String {
    let mut parts = [&found.standing].into_iter().chain(&found.remarks);
    inline(&parts.join("; "))
}
