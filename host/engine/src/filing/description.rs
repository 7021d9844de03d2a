//! The titles, descriptions and metadata of tasks. People and filters rely on their shape.

use itertools::Itertools;
use jiff::Timestamp;
use serde_json::{Value, json};
use text::markdown::{code, fence, inline, shell_fence};

use super::repeating::{replay, script_note, shell};
use super::{CREATOR, Task, TaskChange, task_url};
use crate::finding::{Blame, Finding, FindingType, NO_DIRECT_LOGIN, replay_command};
use crate::plan::ActionRef;
use crate::record::{Entry, Header, Record};

pub const TAG: &str = "sandbox";
const SOURCE: &str = "sandbox-fuzz-test";

/// The service takes this many characters in a description.
const MAX_DESCRIPTION_CHARS: usize = 65_536;

/// Linux takes 128 KiB in one argument, and the CLI reads a description from nowhere else.
const MAX_DESCRIPTION_BYTES: usize = 120_000;

/// With these, the longest description stays well inside both limits.
const MAX_SCRIPT_BYTES: usize = 20_000;
const MAX_COMMANDS_BYTES: usize = 12_000;

pub fn epic_title(record: &Record, issues: usize) -> String {
    format!(
        "Sandbox Fuzz Test Session: {} - {issues} issues found",
        date(record.header.started_at)
    )
}

/// A finding or a task, as its epic lists it.
pub struct Child {
    pub id: Option<String>,
    title: String,
    kind: String,
    priority: String,
}

impl Child {
    pub fn of_entry(entry: &Entry) -> Self {
        Child {
            id: entry.task_id().map(str::to_owned),
            title: entry.finding.title(),
            kind: entry.finding.finding_type.to_string(),
            priority: entry.finding.priority.to_string(),
        }
    }

    pub fn of_task(
        Task {
            id,
            title,
            kind,
            priority,
            ..
        }: Task,
    ) -> Self {
        Child {
            id: Some(id),
            title,
            kind,
            priority,
        }
    }
}

pub fn epic(record: &Record, children: &[Child]) -> String {
    let bugs = children.iter().filter(|child| child.kind == "bug").count();
    let place = Place::of(record);
    let summary = fields([
        ("Date", date(record.header.started_at)),
        ("Region", inline(&place.region)),
        ("Random Seed", record.header.seed.to_string()),
        ("Sandbox ID", inline(&place.sandbox_id)),
        ("Runtime", inline(&place.runtime)),
        ("Total Issues", children.len().to_string()),
        ("Bugs", bugs.to_string()),
        ("Enhancements", (children.len() - bugs).to_string()),
    ]);
    let line = |child: &Child| {
        let id = child.id.as_ref()?;
        let link =
            task_url(id, false).map_or_else(|| code(id), |url| format!("[{}]({url})", code(id)));
        Some(format!(
            "- {link} — {} ({}, {})",
            inline(&child.title),
            inline(&child.kind),
            inline(&child.priority)
        ))
    };
    let list = children.iter().filter_map(line).join("\n");
    sections([
        ("Session", summary),
        (
            "Child Issues",
            if list.is_empty() {
                "None filed yet.".into()
            } else {
                list
            },
        ),
    ])
}

pub fn epic_metadata(record: &Record) -> Value {
    let Place {
        region,
        runtime,
        sandbox_id,
    } = Place::of(record);
    let Header { seed, id, .. } = &record.header;
    json!({ "source": SOURCE, "sandbox_id": sandbox_id, "runtime": runtime, "region": region, "seed": seed, "record_id": id })
}

pub fn child(entry: &Entry) -> String {
    match entry.finding.finding_type {
        FindingType::Bug => bug(entry),
        FindingType::Enhancement => enhancement(&entry.job, &entry.finding),
    }
}

pub fn child_metadata(finding: &Finding) -> Value {
    let mut metadata = json!({
        "source": SOURCE,
        "sandbox_id": finding.sandbox_id,
        "runtime": finding.sandbox.runtime,
        "region": finding.sandbox.region,
        "seed": finding.seed,
        "action_id": finding.action.id,
        "category": finding.category(),
        "tags": [TAG],
        "fingerprint": finding.fingerprint,
    });
    if let Some(check) = &finding.check {
        metadata["check"] = json!(check.id);
    }
    if !finding.causes.own.is_empty() {
        metadata[CAUSES] = json!(finding.causes.own.iter().join(" "));
    }
    if let Some(session_id) = &finding.session_id {
        metadata["session_id"] = json!(session_id);
    }
    metadata
}

/// The key of the metadata that lists the other fingerprints which a task stands for.
pub const ALIASES: &str = "also_fingerprints";

/// The key of the metadata that lists the own causes of a task's first finding.
pub const CAUSES: &str = "causes";

/// The key of the metadata that says when a task's bug was seen fixed.
pub const SEEN_FIXED: &str = "seen_fixed";

/// The key of the metadata that names the task in whose favour this one was cancelled.
pub const DUPLICATE_OF: &str = "duplicate_of";

/// The change that adds a section to a task, if that fits, and one value to its metadata.
pub fn with_note(
    task: &Task,
    heading: &str,
    note: &str,
    (key, value): (&str, String),
) -> TaskChange {
    let mut metadata = task.raw_metadata.clone();
    metadata.insert(key.to_owned(), value.into());
    TaskChange {
        metadata: Some(metadata.into()),
        description: Some(format!("{}\n\n## {heading}\n\n{note}", task.description))
            .filter(|it| fits(it)),
        ..TaskChange::default()
    }
}

fn fits(description: &str) -> bool {
    description.chars().count() <= MAX_DESCRIPTION_CHARS
        && description.len() <= MAX_DESCRIPTION_BYTES
}

/// The change that makes a task stand for one more finding.
pub fn with_alias(task: &Task, entry: &Entry) -> TaskChange {
    let finding = &entry.finding;
    let mut metadata = task.raw_metadata.clone();
    let earlier = task
        .metadata(ALIASES)
        .into_iter()
        .flat_map(str::split_whitespace);
    metadata.insert(
        ALIASES.to_owned(),
        earlier
            .chain([finding.fingerprint.as_str()])
            .join(" ")
            .into(),
    );
    let found_by = finding
        .check
        .as_ref()
        .map_or(&finding.action.id, |it| &it.id);
    let brief = format!(
        "{}\n\nAlso seen as: {} (by {}, {})",
        task.description,
        inline(&finding.label),
        inline(found_by),
        finding.fingerprint
    );
    // It may turn out to be another bug after all.
    let replay = fence("sh", &replay_command(&entry.job, finding).line);
    let full = format!("{brief}\n\n{replay}");
    TaskChange {
        metadata: Some(metadata.into()),
        description: [full, brief].into_iter().find(|it| fits(it)),
        ..TaskChange::default()
    }
}

/// The old description with the news added, in full or in brief. `None` if neither fits.
pub fn with_regression(old: &str, entry: &Entry) -> Option<String> {
    let brief = format!(
        "{old}\n\n## Regression\n\nSeen again on {}, with seed {}.",
        date(entry.last_met),
        entry.finding.seed
    );
    let full = format!("{brief}\n\n{}", child(entry));
    [full, brief].into_iter().find(|it| fits(it))
}

fn bug(entry: &Entry) -> String {
    let (finding, header, count) = (&entry.finding, &entry.job, entry.count);
    let triage = finding.triage.clone().unwrap_or_default();
    let minimal = triage.minimal.as_ref().map(|minimal| {
        // Half a script would give no verdict.
        let is_too_long = minimal
            .script
            .iter()
            .map(|line| line.len() + 1)
            .sum::<usize>()
            > MAX_SCRIPT_BYTES;
        let script = if is_too_long {
            &vec![replay_command(header, finding).line]
        } else {
            &minimal.script
        };
        let (expected, actual) = (fence("", &minimal.expected), fence("", &minimal.actual));
        let typescript = match &minimal.typescript[..] {
            [] => String::new(),
            lines => format!("This program makes the calls, and prints what they give. Run it with bun, and `AGENTUITY_SDK_KEY` set.\n\n{}\n\n", fence("ts", &lines.join("\n"))),
        };
        format!(
            "{typescript}{}\n\n{}\n\nExpected:\n\n{expected}\n\nActual:\n\n{actual}",
            shell_fence(script),
            script_note(minimal)
        )
    });
    let blame = match triage.blame {
        Some(Blame::Cli) => "the CLI (the same steps pass as direct API requests)",
        Some(Blame::Sdk) => "the SDK (the same steps pass as direct API requests)",
        Some(Blame::Service) => "the service (it also fails without the CLI)",
        None if triage.lacks_direct_login => NO_DIRECT_LOGIN,
        None => "not determined",
    };
    let inputs = (!entry.inputs.is_empty())
        .then(|| ("Failing Inputs", inline(&entry.inputs.iter().join("; "))));
    let reproduction = fields(
        context(finding)
            .into_iter()
            .chain(inputs)
            .chain(triage.where_it_shows().map(|it| ("Where", inline(&it))))
            .chain([
                ("Runtime", inline(&finding.sandbox.runtime)),
                ("Random Seed", finding.seed.to_string()),
                ("Confirmed", triage.confirmation()),
                ("Fault In", blame.to_owned()),
                ("Times Seen", count.max(1).to_string()),
            ]),
    );
    let environment = fields([
        ("Service", inline(&header.service_name())),
        ("CLI", cli(header)),
        ("Region", inline(&finding.sandbox.region)),
        ("Test Org", inline(&header.test_org)),
        (
            "Created By",
            format!("{CREATOR} (fuzz-host {})", inline(&header.tool_version)),
        ),
    ]);
    sections([
        ("Minimal Case", minimal.unwrap_or_default()),
        ("Reproduction", reproduction),
        (
            "Commands Executed",
            shell(
                &finding.commands,
                if triage.minimal.is_some() {
                    MAX_COMMANDS_BYTES / 8
                } else {
                    MAX_COMMANDS_BYTES
                },
            ),
        ),
        ("Expected Behavior", fence("", &finding.expected)),
        ("Actual Behavior", fence("", &finding.actual)),
        (
            "Exit Code",
            finding
                .exit_code
                .map_or("None".to_owned(), |code| code.to_string()),
        ),
        ("Output", fence("", &finding.output)),
        (
            "Session ID",
            finding.session_id.as_deref().map(code).unwrap_or_default(),
        ),
        ("Environment", environment),
        ("Replay", replay(header, finding)),
    ])
}

fn enhancement(header: &Header, finding: &Finding) -> String {
    sections([
        ("Observation", inline(&finding.label)),
        ("Current Behavior", fence("", &finding.actual)),
        ("Suggested Improvement", inline(&finding.expected)),
        (
            "Context",
            fields(context(finding).into_iter().chain([
                ("Service", inline(&header.service_name())),
                ("CLI", cli(header)),
            ])),
        ),
    ])
}

fn context(finding: &Finding) -> Vec<(&'static str, String)> {
    let action = &finding.action;
    let mut context = vec![(
        "Action",
        inline(&format!("{} - {}", action.id, action.description)),
    )];
    if let Some(check) = &finding.check {
        context.push(("Check", inline(&format!("{} - {}", check.id, check.claim))));
        context.extend(
            finding
                .is_bug()
                .then(|| ("Evidence", inline(&check.grounds()))),
        );
    }
    if !action.plugin.is_empty() {
        context.push(("Plugin", plugin(action)));
    }
    context.push((
        "Sandbox ID",
        inline(finding.sandbox_id.as_deref().unwrap_or("none")),
    ));
    context.push(("Region", inline(&finding.sandbox.region)));
    context
}

fn plugin(action: &ActionRef) -> String {
    format!(
        "{} (SHA-256 {})",
        code(&action.plugin),
        code(&action.sha256)
    )
}

/// Whether the description names this action's plugin, under another file name. Every such line
/// must, since a plugin can put one of its own into a code block.
pub fn is_from_renamed_plugin(description: &str, action: &ActionRef) -> bool {
    let lines = description.lines();
    let mut named = lines
        .filter_map(|line| line.strip_prefix("- **Plugin**: "))
        .peekable();
    let same_bytes = format!("(SHA-256 {})", code(&action.sha256));
    named.peek().is_some() && named.all(|it| it.ends_with(&same_bytes) && it != plugin(action))
}

/// Where a record's runs took place.
struct Place {
    region: String,
    runtime: String,
    sandbox_id: String,
}

impl Place {
    fn of(record: &Record) -> Self {
        let of_findings = |field: fn(&Finding) -> Option<&String>| {
            record
                .findings
                .iter()
                .filter_map(|entry| field(&entry.finding))
                .unique()
                .join(", ")
        };
        let own_sandbox = record
            .runs
            .details
            .first()
            .and_then(|run| run.sandbox_ids.first())
            .map_or("none", String::as_str);
        Place {
            region: of_findings(|finding| Some(&finding.sandbox.region)),
            runtime: of_findings(|finding| Some(&finding.sandbox.runtime)),
            sandbox_id: if record.is_campaign() {
                format!("various ({} runs)", record.runs.ended.len())
            } else {
                own_sandbox.to_owned()
            },
        }
    }
}

fn cli(header: &Header) -> String {
    match &header.cli_version {
        Some(version) if header.is_cli_untested => inline(&format!(
            "agentuity {version}, a version that fuzz-host is untested with"
        )),
        Some(version) => inline(&format!("agentuity {version}")),
        None => match &header.sdk_version {
            Some(version) => inline(&format!("none (SDK {version})")),
            None => "none (direct API requests)".to_owned(),
        },
    }
}

fn date(time: Timestamp) -> String {
    time.strftime("%Y-%m-%d").to_string()
}

fn fields(fields: impl IntoIterator<Item = (&'static str, String)>) -> String {
    fields
        .into_iter()
        .map(|(name, value)| format!("- **{name}**: {value}"))
        .join("\n")
}

/// Leaves out those with nothing in them.
fn sections<const N: usize>(sections: [(&str, String); N]) -> String {
    sections
        .into_iter()
        .filter(|(_, body)| !body.is_empty())
        .map(|(heading, body)| format!("## {heading}\n\n{body}"))
        .join("\n\n")
}
