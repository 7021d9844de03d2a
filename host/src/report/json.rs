//! The JSON report.
//!
//! Other programs read it, so its fields are spelled out here, apart from the record's own
//! types: one may be added, and none renamed or removed without a new `format_version`.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde::Serialize;

use super::summary;
use super::view::{self, Latency, Row};
use crate::config::DriverKind;
use crate::exit::Signal;
use crate::finding::{Blame, Filing, FindingType, Known, Priority};
use crate::plan::Seed;
use crate::record::{CommandRecord, Entry, JobKind, Record, Status, StepResult, Tally};
use crate::text;

const FORMAT_VERSION: u32 = 1;

pub fn json(record: &Record) -> String {
    let json = serde_json::to_string_pretty(&Report::of(record)).expect("a report is plain data");
    // JSON allows these raw, but it is often shown in a terminal.
    let mut safe = String::with_capacity(json.len() + 1);
    for c in json.chars().chain(['\n']) {
        if text::is_hidden(c) {
            safe.push_str(&format!("\\u{:04x}", u32::from(c)));
        } else {
            safe.push(c);
        }
    }
    safe
}

#[derive(Serialize)]
struct Report<'a> {
    format_version: u32,
    status: Status,
    exit_code: u8,
    summary: String,
    kind: JobKind,
    id: &'a str,
    seed: Seed,
    shard: Option<&'a str>,
    started_at: Timestamp,
    wall_ms: u64,
    command_ms: u64,
    interrupted: Option<Signal>,
    tool_version: &'a str,
    driver: DriverKind,
    cli_version: Option<&'a str>,
    endpoint: &'a str,
    local: bool,
    test_org: &'a str,
    file_org: &'a str,
    region: Option<&'a str>,
    runtime: Option<&'a str>,
    sandbox_id: Option<&'a str>,
    sandboxes: u64,
    sandbox_minutes: f64,
    epic_id: Option<&'a str>,
    actions: Vec<Action<'a>>,
    findings: Vec<Finding<'a>>,
    probe: Probe,
    orphans: Orphans<'a>,
    notes: &'a [String],
    problems: &'a [String],
    leftovers: Vec<Leftover<'a>>,
    coverage: Coverage<'a>,
    latency: BTreeMap<&'a str, Latency>,
    runs: Vec<Run>,
}

#[derive(Serialize)]
struct Action<'a> {
    id: &'a str,
    category: &'a str,
    description: &'a str,
    result: StepResult,
    reason: Option<&'a str>,
    duration_ms: u64,
    known: bool,
    fingerprints: Vec<&'a str>,
    commands: Vec<Command<'a>>,
}

#[derive(Serialize)]
struct Command<'a> {
    name: &'a str,
    lines: &'a [String],
    duration_ms: u64,
    exit_code: Option<i32>,
    output: &'a str,
    session_id: Option<&'a str>,
}

#[derive(Serialize)]
struct Finding<'a> {
    r#type: FindingType,
    action: &'a str,
    category: &'a str,
    priority: Priority,
    title: String,
    fingerprint: &'a str,
    count: u64,
    expected: &'a str,
    actual: &'a str,
    exit_code: Option<i32>,
    output: &'a str,
    commands: &'a [String],
    session_id: Option<&'a str>,
    seed: Seed,
    region: &'a str,
    runtime: &'a str,
    sandbox_id: Option<&'a str>,
    known: bool,
    known_as: Option<&'static str>,
    task_id: Option<&'a str>,
    filing: Option<&'static str>,
    standing: String,
    needs_grant: Option<&'a str>,
    reproduced: Option<u32>,
    attempts: Option<u32>,
    intermittent: bool,
    blame: Option<Blame>,
    minimal: Option<Minimal<'a>>,
    plugin: Option<&'a str>,
    plugin_sha256: Option<&'a str>,
}

#[derive(Serialize)]
struct Minimal<'a> {
    actions: Vec<&'a str>,
    script: &'a [String],
    expected: &'a str,
    actual: &'a str,
}

#[derive(Serialize)]
struct Probe {
    result: StepResult,
    details: String,
}

#[derive(Serialize)]
struct Orphans<'a> {
    regions: BTreeMap<&'a str, Swept>,
    snapshots_deleted: u32,
    failures: &'a [String],
}

#[derive(Serialize)]
struct Swept {
    found: u32,
    deleted: u32,
    failed: u32,
}

#[derive(Serialize)]
struct Leftover<'a> {
    r#type: String,
    name: &'a str,
    id: Option<&'a str>,
    region: &'a str,
    reason: &'a str,
}

#[derive(Serialize)]
struct Coverage<'a> {
    actions: BTreeMap<&'a str, Tally>,
    regions: BTreeMap<&'a str, Tally>,
    runtimes: BTreeMap<&'a str, Tally>,
    not_run: Vec<&'a str>,
}

#[derive(Serialize)]
struct Run {
    number: u64,
    seed: Seed,
    status: Status,
}

impl<'a> Report<'a> {
    fn of(record: &'a Record) -> Self {
        let header = &record.header;
        let run = view::only_run(record);
        let probe = view::probe(record);
        let [regions, runtimes] = view::tallies_by_place(record);
        let swept = record.sweep.regions.iter().map(|(region, sweep)| {
            (
                region.as_str(),
                Swept {
                    found: sweep.found,
                    deleted: sweep.deleted,
                    failed: sweep.failed,
                },
            )
        });
        let leftovers = record.leftovers.iter().map(|left| Leftover {
            r#type: left.resource.to_string(),
            name: &left.name,
            id: left.id.as_deref(),
            region: &left.region,
            reason: &left.reason,
        });
        Report {
            format_version: FORMAT_VERSION,
            status: record.status(),
            exit_code: record.exit().code(),
            summary: summary::summary(record),
            kind: if record.is_campaign() {
                JobKind::Campaign
            } else {
                header.kind
            },
            id: &header.id,
            seed: header.seed,
            shard: header.shard.as_deref(),
            started_at: header.started_at,
            wall_ms: record.wall_ms,
            command_ms: record.command_ms,
            interrupted: record.interrupted,
            tool_version: &header.tool_version,
            driver: header.driver,
            cli_version: header.cli_version.as_deref(),
            endpoint: &header.endpoint,
            local: record.header.on_loopback(),
            test_org: &header.test_org,
            file_org: &header.file_org,
            region: run.map(|run| run.plan.sandbox.region.as_str()),
            runtime: run.map(|run| run.plan.sandbox.runtime.as_str()),
            sandbox_id: run
                .and_then(|run| run.sandbox_ids.first())
                .map(String::as_str),
            sandboxes: record.sandboxes,
            sandbox_minutes: view::sandbox_minutes(record),
            epic_id: record.epic.as_deref(),
            actions: view::rows(record).iter().map(Action::of).collect(),
            findings: view::findings(record)
                .into_iter()
                .map(|entry| Finding::of(record, entry))
                .collect(),
            probe: Probe {
                result: probe.result,
                details: probe.details,
            },
            orphans: Orphans {
                regions: swept.collect(),
                snapshots_deleted: record.sweep.snapshots_deleted,
                failures: &record.sweep.failures,
            },
            notes: &record.notes,
            problems: &record.problems,
            leftovers: leftovers.collect(),
            coverage: Coverage {
                actions: record
                    .coverage
                    .keys()
                    .map(|id| (id.as_str(), view::action_tally(record, id)))
                    .collect(),
                regions,
                runtimes,
                not_run: view::not_covered(record),
            },
            latency: record
                .latency
                .iter()
                .map(|(command, micros)| (command.as_str(), Latency::of(micros)))
                .collect(),
            runs: view::runs_in_order(record)
                .map(|run| Run {
                    number: run.number,
                    seed: run.seed,
                    status: run.status,
                })
                .collect(),
        }
    }
}

impl<'a> Action<'a> {
    fn of(row: &Row<'a>) -> Self {
        Action {
            id: &row.action.id,
            category: &row.action.category,
            description: &row.action.description,
            result: row.result,
            reason: row.reason,
            duration_ms: row.duration_ms,
            known: row.known(),
            fingerprints: row
                .bugs
                .iter()
                .map(|bug| bug.finding.fingerprint.as_str())
                .collect(),
            commands: row
                .step
                .into_iter()
                .flat_map(|step| &step.commands)
                .map(Command::of)
                .collect(),
        }
    }
}

impl<'a> Command<'a> {
    fn of(command: &'a CommandRecord) -> Self {
        Command {
            name: &command.name,
            lines: &command.lines,
            duration_ms: command.duration_ms,
            exit_code: command.exit_code,
            output: &command.output,
            session_id: command.session_id.as_deref(),
        }
    }
}

impl<'a> Finding<'a> {
    fn of(record: &Record, entry: &'a Entry) -> Self {
        let found = &entry.finding;
        let triage = found.triage.as_ref();
        let plugin = Some(&found.action).filter(|action| !action.plugin.is_empty());
        Finding {
            r#type: found.finding_type,
            action: &found.action.id,
            category: &found.action.category,
            priority: found.priority,
            title: found.title(),
            fingerprint: found.fingerprint.as_str(),
            count: entry.count,
            expected: &found.expected,
            actual: &found.actual,
            exit_code: found.exit_code,
            output: &found.output,
            commands: &found.commands,
            session_id: found.session_id.as_deref(),
            seed: found.seed,
            region: &found.sandbox.region,
            runtime: &found.sandbox.runtime,
            sandbox_id: found.sandbox_id.as_deref(),
            known: found.known.is_some(),
            known_as: found.known.as_ref().map(|known| match known {
                Known::Task { .. } => "task",
                Known::Configured => "configured",
                Known::CliFault => "cli-fault",
            }),
            task_id: entry.task_id(),
            filing: entry.filing.as_ref().map(|filing| match filing {
                Filing::Created { .. } => "created",
                Filing::Reopened { .. } => "reopened",
                Filing::Tracked { .. } => "tracked",
                Filing::HeldBack => "held-back",
                Filing::Failed { .. } => "failed",
            }),
            standing: view::standing(record, entry),
            needs_grant: found.needs_grant.as_deref(),
            reproduced: triage.map(|triage| triage.reproduced),
            attempts: triage.map(|triage| triage.attempts),
            intermittent: triage.is_some_and(|triage| triage.intermittent()),
            blame: triage.and_then(|triage| triage.blame),
            minimal: triage
                .and_then(|triage| triage.minimal.as_ref())
                .map(|minimal| Minimal {
                    actions: minimal
                        .case
                        .steps
                        .iter()
                        .map(|step| step.action.id.as_str())
                        .collect(),
                    script: &minimal.script,
                    expected: &minimal.expected,
                    actual: &minimal.actual,
                }),
            plugin: plugin.map(|action| action.plugin.as_str()),
            plugin_sha256: plugin.map(|action| action.sha256.as_str()),
        }
    }
}
