//! The JSON report.
//!
//! Other programs read it, so its fields are spelled out here and not taken from the record's
//! types. A field may be added, and none renamed or removed without a new `format_version`.

use engine::check::Check;
use engine::finding::{Filing, Known, Minimal};
use engine::history::Change;
use engine::record::{CommandRecord, Leftover, Retest, Sweep};
use serde_json::{Value, json};

use crate::view::{CheckRow, CoverageView, FindingView, Latency, Row, View};

const FORMAT_VERSION: u32 = 1;

pub fn render(view: &View) -> String {
    printable(&report(view))
}

pub fn printable(document: &Value) -> String {
    let json = format!("{document:#}\n");
    // JSON allows some invisible characters unescaped, but a terminal would act on them.
    let mut safe = String::with_capacity(json.len());
    for c in json.chars() {
        if text::is_hidden(c) {
            safe.push_str(&format!("\\u{:04x}", u32::from(c)));
        } else {
            safe.push(c);
        }
    }
    safe
}

fn report(view: &View) -> Value {
    let header = view.header;
    let probe = json!({ "result": view.probe.result, "details": view.probe.details });
    let runs = (view.runs.iter())
        .map(|run| json!({ "number": run.number, "seed": run.seed, "status": run.status }));
    json!({
        "format_version": FORMAT_VERSION,
        "status": view.status,
        "exit_code": view.exit.code(),
        "summary": view.summary,
        "kind": view.kind,
        "id": header.id,
        "seed": header.seed,
        "shard": header.shard,
        "label": header.label,
        "started_at": header.started_at,
        "wall_ms": view.wall_ms,
        "command_ms": view.command_ms,
        "interrupted": view.interrupted,
        "tool_version": header.tool_version,
        "driver": header.driver,
        "cli_version": header.cli_version,
        "sdk_version": header.sdk_version,
        "cli_untested": header.is_cli_untested,
        "endpoint": header.endpoint,
        "local": view.local,
        "test_org": header.test_org,
        "file_org": header.file_org,
        "region": view.only_run.map(|run| &run.plan.sandbox.region),
        "runtime": view.only_run.map(|run| &run.plan.sandbox.runtime),
        "sandbox_id": view.only_run.and_then(|run| run.sandbox_ids.first()),
        "sandboxes": view.sandboxes,
        "sandbox_minutes": view.sandbox_minutes,
        "epic_id": view.epic.ok(),
        "actions": view.rows.iter().map(action).collect::<Value>(),
        "findings": view.findings.iter().map(finding).collect::<Value>(),
        "probe": probe,
        "orphans": orphans(view.sweep),
        "notes": view.notes,
        "problems": view.problems,
        "leftovers": view.leftovers.iter().map(leftover).collect::<Value>(),
        "coverage": coverage(&view.coverage),
        "latency": view.latency.iter().map(|it| (it.command, latency(it))).collect::<Value>(),
        "calls": view.calls,
        "retried": view.retried,
        "not_reached": view.not_reached().collect::<Value>(),
        "runs": runs.collect::<Value>(),
        "retests": view.retests.iter().map(retest).collect::<Value>(),
        "changes": view.changes.map(|all| all.iter().map(change).collect::<Value>()),
    })
}

fn action(row: &Row) -> Value {
    let fingerprints = row.bugs.iter().map(|bug| bug.finding.fingerprint.as_str());
    let commands = row.step.into_iter().flat_map(|step| &step.commands);
    json!({
        "id": row.action.id,
        "category": row.action.category,
        "description": row.action.description,
        "result": row.result,
        "reason": row.reason,
        "duration_ms": row.duration_ms,
        "known": row.known(),
        "fingerprints": fingerprints.collect::<Value>(),
        "checks": row.checks.iter().map(|it| check(it, row)).collect::<Value>(),
        "commands": commands.map(command).collect::<Value>(),
    })
}

fn check(check: &CheckRow, row: &Row) -> Value {
    let fingerprints = check
        .bugs
        .iter()
        .map(|bug| bug.finding.fingerprint.as_str());
    let mut recorded = row
        .step
        .into_iter()
        .flat_map(|it| &it.end)
        .flat_map(|it| &it.checks);
    json!({
        "id": check.id,
        "result": check.result,
        "reason": check.reason,
        "duration_ms": check.duration_ms,
        "fingerprints": fingerprints.collect::<Value>(),
        "failed_inputs": check.failed_inputs,
        "set_ups": recorded.find(|it| it.id == check.id).map_or(&[][..], |it| &it.set_ups),
    })
}

fn command(command: &CommandRecord) -> Value {
    json!({
        "name": command.name,
        "check": command.check,
        "set_up": command.set_up,
        "incidental": command.is_incidental,
        "state": command.state,
        "lines": command.lines,
        "duration_ms": command.duration_ms,
        "exit_code": command.exit_code,
        "output": command.output,
        "session_id": command.session_id,
    })
}

fn finding(found: &FindingView) -> Value {
    let FindingView { finding, entry, .. } = found;
    let triage = finding.triage.as_ref();
    let plugin = Some(&finding.action).filter(|action| !action.plugin.is_empty());
    let known_as = finding.known.as_ref().map(|known| match known {
        Known::Task { .. } => "task",
        Known::Configured => "configured",
        Known::CliBug => "cli-fault",
    });
    let filing = entry.filing.as_ref().map(|filing| match filing {
        Filing::Created { .. } => "created",
        Filing::Reopened { .. } => "reopened",
        Filing::Tracked { .. } => "tracked",
        Filing::HeldBack => "held-back",
        Filing::Failed { .. } => "failed",
    });
    json!({
        "type": finding.finding_type,
        "action": finding.action.id,
        "check": finding.check.as_ref().map(|it| &it.id),
        "evidence": finding.check.as_ref().map(Check::evidence),
        "failed_inputs": entry.inputs,
        "category": finding.category(),
        "priority": finding.priority,
        "title": finding.title(),
        "fingerprint": finding.fingerprint.as_str(),
        "count": entry.count,
        "expected": finding.expected,
        "actual": finding.actual,
        "exit_code": finding.exit_code,
        "output": finding.output,
        "commands": finding.commands,
        "session_id": finding.session_id,
        "seed": finding.seed,
        "region": finding.sandbox.region,
        "runtime": finding.sandbox.runtime,
        "sandbox_id": finding.sandbox_id,
        "known": finding.known.is_some(),
        "known_as": known_as,
        "regression": finding.is_regression,
        "task_id": entry.task_id(),
        "filing": filing,
        "standing": found.standing,
        "needs_grant": finding.needs_grant,
        "reproduced": triage.map(|triage| triage.reproduced),
        "attempts": triage.map(|triage| triage.attempts),
        "intermittent": triage.is_some_and(|triage| triage.intermittent()),
        "blame": triage.and_then(|triage| triage.blame),
        "places": triage.map_or(&[][..], |triage| &triage.places),
        "minimal": found.minimal.map(minimal),
        "plugin": plugin.map(|action| &action.plugin),
        "plugin_sha256": plugin.map(|action| &action.sha256),
    })
}

fn minimal(minimal: &Minimal) -> Value {
    let actions = minimal.case.steps.iter().map(|it| it.action.id.as_str());
    json!({
        "actions": actions.collect::<Value>(),
        "checks": minimal.case.steps.iter().flat_map(|it| it.selection.checks.clone()).collect::<Value>(),
        "script": minimal.script,
        "typescript": minimal.typescript,
        "needs_fuzz_host": !minimal.has_verdict,
        "was_run": minimal.was_run,
        "expected": minimal.expected,
        "actual": minimal.actual,
    })
}

fn retest(retest: &Retest) -> Value {
    json!({
        "name": retest.name,
        "fingerprint": retest.fingerprint,
        "result": retest.result(),
        "passes": retest.passes,
        "reason": retest.doubt,
    })
}

pub fn change(change: &Change) -> Value {
    json!({
        "kind": change.kind,
        "subject": change.subject,
        "text": change.text,
        "task_id": change.task,
        "at": change.at,
        "job": change.job,
        "label": change.label,
    })
}

fn orphans(sweep: &Sweep) -> Value {
    let regions = sweep.regions.iter().map(|(region, it)| {
        let counts = json!({ "found": it.found, "deleted": it.deleted, "failed": it.failed });
        (region, counts)
    });
    json!({
        "regions": regions.collect::<Value>(),
        "snapshots_deleted": sweep.snapshots_deleted,
        "failures": sweep.failures,
    })
}

fn leftover(left: &Leftover) -> Value {
    json!({
        "type": left.resource.to_string(),
        "name": left.name,
        "id": left.id,
        "region": left.region,
        "reason": left.reason,
    })
}

fn coverage(coverage: &CoverageView) -> Value {
    json!({
        "actions": coverage.by_action,
        "regions": coverage.by_region,
        "runtimes": coverage.by_runtime,
        "not_run": coverage.not_run,
        "checks": coverage.by_check,
        "checks_not_run": coverage.checks_not_run,
        "cells": {
            "reached": coverage.reached,
            "missed": coverage.missed().collect::<Vec<_>>(),
            "left_out": coverage.not_reached.iter().filter_map(|it| Some((&it.name, it.reason?))).collect::<Value>(),
        },
    })
}

fn latency(latency: &Latency) -> Value {
    let [p50, p90, p99, max] = latency.percentiles_ms;
    json!({ "calls": latency.calls, "p50_ms": p50, "p90_ms": p90, "p99_ms": p99, "max_ms": max })
}
