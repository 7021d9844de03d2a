//! Reading about sandboxes: one, all, and the events of one.

use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use serde_json::{Value, json};

use super::paging::{self, Page, SortKey};
use super::{account, ports};
use crate::behaviour::Behaviour;
use crate::call::{Call, Op, Reply, without_nulls};
use crate::error::{ApiError, Result};
use crate::limits::LONG_POLL;
use crate::sandbox::{Event, Sandbox, Status};
use crate::support::stamp;

/// The sandbox in the path, unless it has ended and the service forgets those.
pub fn known_sandbox(call: &Call) -> Result<Arc<Sandbox>> {
    let sandbox = call.sandbox()?;
    if sandbox.status().has_ended() && sandbox.has(Behaviour::ForgetsDeleted) {
        return Err(ApiError::not_found("sandbox", &sandbox.id));
    }
    Ok(sandbox)
}

/// Tells the CLI a sandbox's region and org.
pub fn lookup(call: &Call) -> Result<Reply> {
    let sandbox = known_sandbox(call)?;
    if sandbox.age() < sandbox.spec.lag {
        return Err(ApiError::not_found("sandbox", &sandbox.id));
    }
    Ok(Reply::data(brief(&sandbox, sandbox.status())))
}

pub async fn get(call: &Call) -> Result<Reply> {
    wait(call).await?;
    let sandbox = known_sandbox(call)?;
    let mut data = full(&sandbox, sandbox.status());
    if sandbox.status() == Status::Terminated && sandbox.has(Behaviour::StatusDeleted) {
        data["status"] = json!("deleted");
    }
    data["url"] = json!(ports::url(call, &sandbox));
    Ok(Reply::data(without_nulls(data)))
}

pub async fn status(call: &Call) -> Result<Reply> {
    wait(call).await?;
    let sandbox = call.sandbox()?;
    let data = json!({"sandboxId": sandbox.id, "status": sandbox.status(), "exitCode": exit_code(&sandbox)});
    Ok(Reply::data(without_nulls(data)))
}

/// The long poll for a status. It also returns when the sandbox ends, since that status is final.
async fn wait(call: &Call) -> Result<()> {
    let Some(wanted) = call.text("waitForStatus") else {
        return Ok(());
    };
    let longest_wait = call
        .parsed("waitMs")?
        .map_or(LONG_POLL, Duration::from_millis)
        .min(LONG_POLL);
    let is_wanted = |status: Status| {
        status.has_ended() || wanted.split(',').any(|name| name.parse() == Ok(status))
    };
    let _ = tokio::time::timeout(longest_wait, call.sandbox()?.wait_for(is_wanted)).await;
    Ok(())
}

/// A sandbox, and a copy of the state that it is sorted by, which must not change during the sort.
struct Row {
    sandbox: Arc<Sandbox>,
    status: Status,
    executions: usize,
    updated: Option<Timestamp>,
}

const SORT_KEYS: [SortKey<Row>; 6] = [
    ("created", |a, b| {
        (a.sandbox.spec.created_at, &a.sandbox.id).cmp(&(b.sandbox.spec.created_at, &b.sandbox.id))
    }),
    ("name", |a, b| a.sandbox.spec.name.cmp(&b.sandbox.spec.name)),
    ("updated", |a, b| a.updated.cmp(&b.updated)),
    ("status", |a, b| <&str>::from(a.status).cmp(b.status.into())),
    ("mode", |a, b| mode(&a.sandbox).cmp(mode(&b.sandbox))),
    ("execution_count", |a, b| a.executions.cmp(&b.executions)),
];

pub fn list(call: &Call) -> Result<Reply> {
    let wanted = call.parsed::<Status>("status")?;
    let row = |sandbox: &Arc<Sandbox>| {
        let status = listed_status(sandbox)?;
        let lists_ended = sandbox.has(Behaviour::ListsDeleted) || wanted.is_some();
        let is_shown =
            !status.has_ended() || (lists_ended && !sandbox.has(Behaviour::ForgetsDeleted));
        let state = sandbox.state();
        (is_shown && wanted.is_none_or(|wanted| wanted == status)).then(|| Row {
            sandbox: sandbox.clone(),
            status,
            executions: state.count(Event::Execute),
            updated: state.events.back().map(|event| event.2),
        })
    };
    let mut rows: Vec<_> = {
        let registry = call.service.registry();
        let matching = registry.sandboxes.values().filter(|it| matches(call, it));
        matching.filter_map(row).collect()
    };
    paging::sort(call, &mut rows, &SORT_KEYS)?;
    let view = if call.op == Op::List { brief } else { full };
    paging::reply(call, "sandboxes", &rows, |it| view(&it.sandbox, it.status))
}

fn matches(call: &Call, sandbox: &Sandbox) -> bool {
    let spec = &sandbox.spec;
    let allows =
        |filter, value: Option<&str>| call.text(filter).is_none_or(|wanted| Some(wanted) == value);
    let name = spec.name.as_deref().unwrap_or_default();
    let exact = sandbox.has(Behaviour::NameFilterExact);
    let is_named = |part| name == part || (!exact && name.contains(part));
    call.sees(&spec.org)
        && call.text("name").is_none_or(is_named)
        && allows("mode", Some(mode(sandbox)))
        && allows("projectId", spec.project.as_deref())
        && allows("snapshotId", spec.snapshot.as_deref())
}

/// The status in a listing, or none if the listing has not caught up with the sandbox.
fn listed_status(sandbox: &Sandbox) -> Option<Status> {
    let state = sandbox.state();
    let lag = sandbox.spec.lag.max(sandbox.spec.behaviours.listing_lag());
    let age = sandbox.age();
    let in_phase = state.phase_since.elapsed();
    // A lagging listing shows the previous status, but only if that was listed before. Otherwise
    // a sandbox that was deleted at once would first appear, as live, after its deletion.
    let shows_previous = in_phase < lag && age > in_phase + lag;
    (age >= lag).then(|| {
        if shows_previous {
            state.previous_phase
        } else {
            state.status()
        }
    })
}

pub fn events(call: &Call) -> Result<Reply> {
    let sandbox = known_sandbox(call)?;
    let mut events = Vec::from(sandbox.state().events.clone());
    if paging::is_descending(call)? == Some(true) {
        events.reverse();
    }
    let view = |(id, event, time): (String, Event, Timestamp)| json!({"eventId": id, "sandboxId": sandbox.id, "type": <&str>::from(event), "event": {}, "createdAt": stamp(time)});
    Ok(Reply::data(
        json!({"events": Page::of(call)?.cut(events).map(view).collect::<Vec<_>>()}),
    ))
}

/// A sandbox as the main API shows it, where a missing field is null.
fn brief(sandbox: &Sandbox, status: Status) -> Value {
    let spec = &sandbox.spec;
    json!({
        "id": sandbox.id,
        "name": spec.name,
        "description": spec.description,
        "status": status,
        "region": spec.region,
        "createdAt": stamp(spec.created_at),
        "orgId": spec.org,
        "orgName": account::org_name(&spec.org),
        "projectId": spec.project,
    })
}

/// A sandbox as the regional API shows it, where a missing field is absent.
fn full(sandbox: &Sandbox, status: Status) -> Value {
    let spec = &sandbox.spec;
    let executions = sandbox.state().count(Event::Execute);
    let mut data = json!({
        "sandboxId": sandbox.id,
        "name": spec.name,
        "description": spec.description,
        "status": status,
        "mode": mode(sandbox),
        "createdAt": stamp(spec.created_at),
        "region": spec.region,
        "runtime": account::runtime(spec.runtime),
        "org": account::org(&spec.org),
        "executions": executions,
        "exitCode": exit_code(sandbox),
    });
    for (name, value) in spec.echoed.as_object().into_iter().flatten() {
        data[name] = value.clone();
    }
    without_nulls(data)
}

fn mode(sandbox: &Sandbox) -> &'static str {
    if sandbox.spec.oneshot {
        "oneshot"
    } else {
        "interactive"
    }
}

fn exit_code(sandbox: &Sandbox) -> Option<i32> {
    let last = sandbox.state().executions.back()?.clone();
    last.exit_code().filter(|_| sandbox.spec.oneshot)
}
