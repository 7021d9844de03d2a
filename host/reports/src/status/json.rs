//! The status as JSON. A field may be added, and none renamed or removed.

use engine::history::{Bug, CheckRow, Day, Status};
use serde_json::{Value, json};

use super::words;
use crate::json::{change, printable};

pub fn json(status: &Status) -> String {
    let latency = status
        .timings
        .iter()
        .map(|it| (&it.command, json!(it.by_day_ms)));
    printable(&json!({
        "format_version": 1,
        "service": status.scope.service,
        "test_org": status.scope.org,
        "emulator": status.scope.is_emulator,
        "jobs": status.jobs,
        "last_job": status.last_job,
        "problem": status.problem,
        "outage": status.outage.as_ref().map(change),
        "bugs": status.bugs.iter().map(bug).collect::<Value>(),
        "since": status.period.since,
        "until": status.period.until,
        "changes": status.changes.iter().map(change).collect::<Value>(),
        "untold": status.untold,
        "grid_days": status.grid_days,
        "checks": words::checks_in_order(status).into_iter().map(check).collect::<Value>(),
        "days": status.days.iter().map(day).collect::<Value>(),
        "median_ms_by_day": latency.collect::<Value>(),
        "sandbox_minutes": words::sandbox_minutes(status),
        "others": status.others.iter().map(|it| json!({ "service": it.service, "test_org": it.org })).collect::<Value>(),
    }))
}

fn bug(bug: &Bug) -> Value {
    json!({
        "fingerprint": bug.fingerprint,
        "title": bug.about.title,
        "state": bug.state(),
        "priority": bug.about.priority,
        "check": bug.about.found_by,
        "rate": bug.rate(),
        "jobs": bug.jobs,
        "task_id": bug.task,
        "first_seen": bug.first_seen,
        "last_seen": bug.last_seen,
        "last_pass": bug.last_pass,
        "passes": bug.passes,
        "passes_needed": bug.passes_needed(),
        "fixed_at": bug.fixed_at,
        "regressions": bug.regressions,
    })
}

fn check(check: &CheckRow) -> Value {
    json!({
        "id": check.id,
        "health": check.health,
        "last_tested": check.last_tested,
        "by_day": check.by_day,
        "by_region": check.by_region,
    })
}

fn day(day: &Day) -> Value {
    json!({
        "date": day.date,
        "jobs": day.jobs,
        "calls": day.calls as u64,
        "error_rate": day.error_rate(),
        "sandbox_minutes": day.sandbox_minutes,
    })
}
