//! The Markdown report. People and filters rely on its headings, labels, columns and order, so
//! whatever is new goes after the Summary.

use std::fmt::Display;

use itertools::Itertools;

use super::summary::{self, NOTHING_TESTED};
use super::view::{self, Latency, Row};
use crate::finding::FindingType;
use crate::record::{Entry, Record, Status, StepResult, Tally};
use crate::text::{self, code, count, fence, inline, seconds};

/// The JSON report lists every run.
const MAX_FAILED_SEEDS: usize = 20;

pub fn markdown(record: &Record) -> String {
    let page = Page {
        record,
        rows: view::rows(record),
        findings: view::findings(record),
        local: record.header.on_loopback(),
    };
    let fixed = |title, body: String| {
        section(
            title,
            if body.is_empty() {
                "None.".to_owned()
            } else {
                body
            },
        )
    };
    paragraphs([
        "## Sandbox Fuzz Test Results".to_owned(),
        page.head(),
        section("Orphan Cleanup", page.orphans()),
        fixed("Actions Executed", page.actions()),
        fixed("Post-Teardown Probe", page.probe()),
        fixed("Bugs Filed", page.bugs_filed()),
        fixed("Enhancements Filed", page.enhancements_filed()),
        fixed(
            "Failures (detail)",
            paragraphs(
                page.findings
                    .iter()
                    .filter(|entry| entry.finding.is_bug())
                    .map(|bug| page.failure(bug)),
            ),
        ),
        fixed("Edge Cases Discovered", bullets(&record.notes)),
        fixed("Summary", summary::summary(record)),
        section(
            "Warning",
            if summary::tested_nothing(record) {
                NOTHING_TESTED.to_owned()
            } else {
                String::new()
            },
        ),
        section("May Still Exist", bullets(&record.leftovers)),
        section(
            "Problems",
            bullets(record.problems.iter().chain(&record.sweep.failures)),
        ),
        section("Not Filed", page.not_filed()),
        section("Known Findings", page.known()),
        section(
            "Minimal Cases",
            paragraphs(page.findings.iter().filter_map(|entry| minimal_case(entry))),
        ),
        section("Errors and Skips", page.errors_and_skips()),
        section("Failed Runs", page.for_campaign(failed_runs)),
        section("Coverage", page.for_campaign(coverage)),
        section("Latency", page.for_campaign(latency)),
        section("Usage", usage(record)),
    ]) + "\n"
}

struct Page<'a> {
    record: &'a Record,
    rows: Vec<Row<'a>>,
    findings: Vec<&'a Entry>,
    local: bool,
}

impl Page<'_> {
    fn head(&self) -> String {
        let record = self.record;
        let tally = view::total_tally(record);
        let [regions, runtimes] = view::places(record);
        let sandbox = if record.is_campaign() {
            count(record.sandboxes, "sandbox")
        } else {
            names(view::details(record).filter_map(|run| run.sandbox_ids.first()))
        };
        let orphans: u64 = record
            .sweep
            .regions
            .values()
            .map(|region| u64::from(region.deleted))
            .sum();
        let parent = match &record.epic {
            Some(epic) => text::task_link(epic, self.local),
            None => format!("None — {}", summary::no_epic(record)),
        };
        fields([
            ("Status", record.status().to_string()),
            ("Sandbox ID", sandbox),
            ("Runtime", names(runtimes)),
            ("Region", names(regions.into_iter().map(view::region_name))),
            ("Test Org", inline(&record.header.test_org)),
            (
                "Orphans Cleaned Up",
                format!("{orphans} (across all regions)"),
            ),
            (
                "Actions Attempted",
                format!("{} / {}", tally.total(), record.planned_steps),
            ),
            ("Actions Passed", tally.pass.to_string()),
            ("Actions Failed", tally.fail.to_string()),
            (
                "Bugs Filed",
                self.filed(FindingType::Bug).count().to_string(),
            ),
            (
                "Enhancements Filed",
                self.filed(FindingType::Enhancement).count().to_string(),
            ),
            ("Parent Task", parent),
            ("Random Seed", record.header.seed.to_string()),
        ])
    }

    fn orphans(&self) -> String {
        let sweep = &self.record.sweep;
        let regions = sweep.regions.iter().filter(|(_, sweep)| sweep.found > 0);
        let rows = regions.map(|(region, sweep)| {
            [
                inline(region),
                sweep.found.to_string(),
                sweep.deleted.to_string(),
                sweep.failed.to_string(),
            ]
        });
        table(["Region", "Sandboxes Found", "Deleted", "Failed"], rows)
    }

    fn actions(&self) -> String {
        let rows = self.rows.iter().zip(1..).map(|(row, number): (_, u64)| {
            let action = row.action;
            [
                number.to_string(),
                inline(&action.id),
                inline(&action.category),
                inline(&action.description),
                row.verdict(),
                seconds(row.duration_ms),
            ]
        });
        table(
            [
                "#",
                "Action ID",
                "Category",
                "Description",
                "Result",
                "Duration",
            ],
            rows,
        )
    }

    fn probe(&self) -> String {
        let probe = view::probe(self.record);
        table(
            ["Check", "Result", "Details"],
            [[
                view::PROBE.to_owned(),
                view::capitals(probe.result),
                inline(&probe.details),
            ]],
        )
    }

    fn bugs_filed(&self) -> String {
        let rows = self.filed(FindingType::Bug).map(|bug| {
            [
                self.task(bug),
                action(bug),
                bug.finding.priority.to_string(),
                title(bug),
            ]
        });
        table(["Task ID", "Action", "Priority", "Title"], rows)
    }

    fn enhancements_filed(&self) -> String {
        let rows = self
            .filed(FindingType::Enhancement)
            .map(|entry| [self.task(entry), action(entry), title(entry)]);
        table(["Task ID", "Action", "Title"], rows)
    }

    fn failure(&self, bug: &Entry) -> String {
        let finding = &bug.finding;
        let task = match bug.task_id() {
            Some(_) => self.task(bug),
            None => format!("None — {}", inline(&view::standing(self.record, bug))),
        };
        let session = finding
            .session_id
            .as_deref()
            .map(|id| ("Session ID", inline(id)));
        let details = [
            ("Command(s)", block("sh", &finding.commands.join("\n"))),
            ("Expected", value(&finding.expected)),
            ("Actual", value(&finding.actual)),
            (
                "Exit Code",
                finding
                    .exit_code
                    .map_or_else(|| "None".to_owned(), |code| code.to_string()),
            ),
            ("Error Output", block("text", &finding.output)),
        ];
        let fields = fields(
            [("Task ID", task)]
                .into_iter()
                .chain(session)
                .chain(details),
        );
        format!(
            "#### {}: {}\n\n{fields}",
            action(bug),
            inline(&finding.action.description)
        )
    }

    fn not_filed(&self) -> String {
        if summary::is_replay(self.record) {
            return String::new();
        }
        let unfiled = self
            .findings
            .iter()
            .filter(|entry| entry.unfiled())
            .collect_vec();
        let rows = unfiled.iter().map(|entry| {
            [
                action(entry),
                entry.finding.priority.to_string(),
                title(entry),
                self.remarks(entry),
            ]
        });
        let advice = unfiled.iter().find(|entry| entry.finding.needs_grant.is_none()).map(|entry| {
            let only = code(&format!("--only {}", entry.finding.fingerprint));
            format!("`fuzz-host file DIR` files these, where DIR is the record's folder. Add {only} to choose among them.")
        });
        let grants = unfiled
            .iter()
            .filter_map(|entry| Some((&entry.finding.action, entry.finding.needs_grant.as_ref()?)));
        let grants = grants
            .unique_by(|(_, grant)| *grant)
            .map(|(action, grant)| {
                let plugin = format!(
                    "{} (SHA-256 {})",
                    code(&action.plugin),
                    inline(&action.sha256)
                );
                format!(
                    "To let {plugin} file its findings, put this in fuzz-host.toml:\n\n{}",
                    fence("toml", grant)
                )
            });
        paragraphs(
            [table(["Action", "Priority", "Title", "Why"], rows)]
                .into_iter()
                .chain(advice)
                .chain(grants),
        )
    }

    /// Those that needed no new task.
    fn known(&self) -> String {
        let known = self
            .findings
            .iter()
            .filter(|entry| !entry.unfiled() && (entry.finding.known.is_some() || !entry.filed()));
        table(
            ["Task ID", "Action", "Title", "Why"],
            known.map(|entry| {
                [
                    self.task(entry),
                    action(entry),
                    title(entry),
                    self.remarks(entry),
                ]
            }),
        )
    }

    fn errors_and_skips(&self) -> String {
        let rows = self
            .rows
            .iter()
            .filter(|row| matches!(row.result, StepResult::Error | StepResult::Skip));
        let rows = rows.map(|row| {
            [
                inline(&row.action.id),
                row.verdict(),
                inline(row.reason.unwrap_or_default()),
            ]
        });
        table(["Action ID", "Result", "Reason"], rows)
    }

    fn for_campaign(&self, body: fn(&Record) -> String) -> String {
        if self.record.is_campaign() {
            body(self.record)
        } else {
            String::new()
        }
    }

    fn filed(&self, kind: FindingType) -> impl Iterator<Item = &Entry> {
        self.findings
            .iter()
            .copied()
            .filter(move |entry| entry.filed() && entry.finding.finding_type == kind)
    }

    fn task(&self, entry: &Entry) -> String {
        entry
            .task_id()
            .map_or_else(|| "None".to_owned(), |id| text::task_link(id, self.local))
    }

    fn remarks(&self, entry: &Entry) -> String {
        inline(
            &[view::standing(self.record, entry)]
                .into_iter()
                .chain(view::traits(entry))
                .join("; "),
        )
    }
}

fn minimal_case(entry: &Entry) -> Option<String> {
    let finding = &entry.finding;
    let minimal = finding
        .triage
        .as_ref()
        .and_then(|triage| triage.minimal.as_ref());
    let traits = view::traits(entry);
    if !finding.is_bug() || finding.known.is_some() || traits.is_empty() {
        return None;
    }
    let case = minimal.map(|minimal| {
        let outcome = fields([
            ("Expected", value(&minimal.expected)),
            ("Actual", value(&minimal.actual)),
        ]);
        format!("{}\n\n{outcome}", fence("sh", &minimal.script.join("\n")))
    });
    Some(paragraphs([
        format!("#### {}", title(entry)),
        format!(
            "Found by {} with seed {}: {}.",
            action(entry),
            finding.seed,
            traits.join(", ")
        ),
        case.unwrap_or_else(|| "It was not shrunk. Its commands are under Failures.".to_owned()),
    ]))
}

fn failed_runs(record: &Record) -> String {
    let failed = view::runs_in_order(record)
        .filter(|run| run.status == Status::Failure)
        .collect_vec();
    if failed.is_empty() {
        return String::new();
    }
    let more = if failed.len() > MAX_FAILED_SEEDS {
        ", and the rest in the JSON report"
    } else {
        ""
    };
    format!(
        "{} of {} failed. `fuzz-host run --seed SEED` with the same settings repeats one. Their seeds: {}{more}.",
        failed.len(),
        count(record.runs.len(), "run"),
        failed
            .iter()
            .take(MAX_FAILED_SEEDS)
            .map(|run| run.seed)
            .join(", ")
    )
}

fn coverage(record: &Record) -> String {
    let row = |(name, tally): (&str, Tally)| {
        [
            inline(name),
            tally.pass.to_string(),
            tally.fail.to_string(),
            tally.skip.to_string(),
            tally.error.to_string(),
        ]
    };
    let [regions, runtimes] = view::tallies_by_place(record);
    let missed = view::not_covered(record);
    let never = if missed.is_empty() {
        String::new()
    } else {
        format!(" Never run: {}.", names(&missed))
    };
    paragraphs([
        format!(
            "{} of {} ran.{never}",
            record.coverage.len(),
            count(record.coverage.len() + missed.len(), "action")
        ),
        table(
            ["Region", "Passed", "Failed", "Skipped", "Errors"],
            regions.into_iter().map(row),
        ),
        table(
            ["Runtime", "Passed", "Failed", "Skipped", "Errors"],
            runtimes.into_iter().map(row),
        ),
    ])
}

fn latency(record: &Record) -> String {
    let rows = record.latency.iter().map(|(command, micros)| {
        let [p50, p90, p99, max] = Latency::of(micros).words();
        [
            inline(command),
            micros.len().to_string(),
            p50,
            p90,
            p99,
            max,
        ]
    });
    table(["Command", "Calls", "p50", "p90", "p99", "Max"], rows)
}

fn usage(record: &Record) -> String {
    let snapshots = match record.sweep.snapshots_deleted {
        0 => String::new(),
        deleted => format!(" Deleted {}.", count(deleted, "orphaned snapshot")),
    };
    let cli = record
        .header
        .cli_version
        .as_ref()
        .map(|version| format!(", CLI {}", inline(version)))
        .unwrap_or_default();
    format!(
        "{}, {:.2} sandbox-minutes, {} in all.{snapshots} fuzz-host {}{cli}.",
        count(record.sandboxes, "sandbox"),
        view::sandbox_minutes(record),
        seconds(record.wall_ms),
        inline(&record.header.tool_version),
    )
}

fn action(entry: &Entry) -> String {
    inline(&entry.finding.action.id)
}

fn title(entry: &Entry) -> String {
    inline(&entry.finding.title())
}

/// In a code block where one line would lose some of it: spaces can be the whole difference.
fn value(text: &str) -> String {
    if text.is_empty() {
        "(empty)".to_owned()
    } else if text::line(text) == text && !text.contains("  ") {
        inline(text)
    } else {
        // A final newline of its own shows as an empty line.
        format!("\n{}", fence("text", &format!("{text}\n")))
    }
}

fn block(language: &str, text: &str) -> String {
    if text.trim().is_empty() {
        "None".to_owned()
    } else {
        format!("\n{}", fence(language, text))
    }
}

fn names(names: impl IntoIterator<Item = impl AsRef<str>>) -> String {
    let list = names
        .into_iter()
        .map(|name| inline(name.as_ref()))
        .join(", ");
    if list.is_empty() {
        "None".to_owned()
    } else {
        list
    }
}

fn fields(fields: impl IntoIterator<Item = (&'static str, String)>) -> String {
    let line = |(label, value): (&str, String)| {
        format!(
            "**{label}**:{}{value}",
            if value.starts_with('\n') { "" } else { " " }
        )
    };
    fields.into_iter().map(line).join("\n")
}

fn bullets(items: impl IntoIterator<Item = impl Display>) -> String {
    items
        .into_iter()
        .map(|item| format!("- {}", inline(&item.to_string())))
        .join("\n")
}

/// Empty if there are no rows. The cells are Markdown already.
pub(super) fn table<const N: usize>(
    columns: [&str; N],
    rows: impl IntoIterator<Item = [String; N]>,
) -> String {
    let rows = rows
        .into_iter()
        .map(|cells| format!("| {} |", cells.join(" | ")))
        .join("\n");
    if rows.is_empty() {
        rows
    } else {
        format!("| {} |\n|{}\n{rows}", columns.join(" | "), "---|".repeat(N))
    }
}

/// Empty if the body is.
fn section(title: &str, body: String) -> String {
    if body.is_empty() {
        body
    } else {
        format!("### {title}\n\n{body}")
    }
}

fn paragraphs(parts: impl IntoIterator<Item = String>) -> String {
    parts
        .into_iter()
        .filter(|part| !part.is_empty())
        .join("\n\n")
}
