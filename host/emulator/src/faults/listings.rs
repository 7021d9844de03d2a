//! Faults in finding things: listings, their pages and filters, and look-ups.

use serde_json::{Value, json};

use super::Fault;
use super::Kind::*;
use super::helpers::*;
use crate::api;
use crate::call::Op::{self, *};
use crate::call::Reply;
use crate::error::Result;
use crate::sandbox::{Event, Status};
use crate::service::DEFAULT_REGION;

const PAGED: &[Op] = &[List, ListSnapshots, Runtimes];

#[rustfmt::skip]
pub const FAULTS: &[Fault] = &[
    Fault::new("paused-not-listed", StaleListing, "Paused sandboxes are missing from listings")
        .data(&[List], |_, data| {
            data["sandboxes"].as_array_mut()?.retain(|row| !is_asleep(row));
            None
        }),
    Fault::new("list-status-stale", StaleListing, "Listings show a paused sandbox as idle")
        .data(&[List], |_, data| {
            rows(data, "sandboxes").iter_mut().filter(|row| is_asleep(row)).for_each(|row| row["status"] = json!("idle"));
            None
        }),
    Fault::new("execution-list-stale", StaleListing, "The execution list stops growing after five")
        .data(&[ListExecutions], |call, data| {
            let first: Vec<_> = call.sandbox().ok()?.state().executions.iter().take(5).map(|it| json!(it.id)).collect();
            data["executions"].as_array_mut()?.retain(|it| first.contains(&it["executionId"]));
            None
        }),
    Fault::new("job-list-stale", StaleListing, "The job list shows ended jobs as running")
        .data(&[ListJobs], |_, data| {
            rows(data, "jobs").iter_mut().for_each(|job| job["status"] = json!("running"));
            None
        }),
    Fault::new("woken-sandbox-listed-paused", StaleListing, "A sandbox woken by an exec, not by `resume`, is shown as paused in listings until its next pause")
        .before(&[Exec], |call, memory| {
            let asleep = status(call).filter(|status| status.is_asleep())?;
            memory.note(&format!("{} {}", call.sandbox_id, count(call, Event::Pause)), json!(asleep));
            None
        })
        .after(&[List], |call, reply, memory| edit_rows(reply, "sandboxes", |row| {
            let sandbox = call.service.sandbox(row["id"].as_str()?).filter(|it| !it.status().has_ended())?;
            let pauses = sandbox.state().count(Event::Pause);
            row["status"] = memory.recall(&format!("{} {pauses}", sandbox.id))?;
            None
        })),
    Fault::new("snapshot-list-keeps-first-tag", StaleListing, "`snapshot list` shows the tag that a snapshot was created with, even after `snapshot tag`")
        .after(&[CreateSnapshot], |_, reply, memory| {
            let data = data_of(reply)?;
            memory.note(data["snapshotId"].as_str()?, data["tag"].clone());
            None
        })
        .after(&[ListSnapshots], |_, reply, memory| edit_rows(reply, "snapshots", |row| {
            row["tag"] = memory.recall(row["snapshotId"].as_str()?)?;
            None
        })),

    Fault::new("offset-ignored", Paging, "Every page is the first")
        .before(PAGED, |call, _| pass(call.query.remove("offset"))),
    Fault::new("offset-skips-one", Paging, "Each page but the first starts one item late")
        .before(PAGED, |call, _| {
            let offset = call.parsed::<usize>("offset").ok()?.filter(|offset| *offset > 0)?;
            pass(call.query.insert("offset".into(), offset.saturating_add(1).to_string()))
        }),
    Fault::new("total-counts-page", Paging, "A listing's total counts only the page")
        .data(PAGED, |_, data| {
            let page = data.as_object()?.values().find_map(Value::as_array)?.len();
            data["total"] = json!(page);
            None
        }),
    Fault::new("execution-limit-ignored", Paging, "The limit of an execution or event list has no effect")
        .before(&[ListExecutions, Events], |call, _| pass(call.query.remove("limit"))),
    Fault::new("sorted-after-paging", Paging, "With `--sort name`, a page is cut from the newest-first order and only then sorted by name")
        .before(&[List, ListSnapshots], |call, _| {
            when(call.text("sort") == Some("name") && matches!(call.text("direction"), None | Some("asc" | "desc")))?;
            call.query.remove("sort");
            let direction = call.query.remove("direction").unwrap_or_default();
            pass(call.query.insert("pageDirection".into(), direction))
        })
        .data(&[List, ListSnapshots], |call, data| {
            let direction = call.query.get("pageDirection")?;
            let rows = rows(data, if call.op == List { "sandboxes" } else { "snapshots" });
            rows.sort_by(|a, b| a["name"].as_str().cmp(&b["name"].as_str()));
            (direction != "asc").then(|| rows.reverse())
        }),

    Fault::new("status-filter-ignored", OptionIgnored, "`list --status` has no effect")
        .before(&[List], |call, _| pass(call.query.remove("status"))),

    Fault::new("paused-not-found", ScopeResolution, "Looking up a paused sandbox answers 404")
        .before(&[Lookup, Get], |call, _| {
            when(status(call)?.is_asleep())?;
            refuse(404, format!("sandbox {} not found", call.sandbox_id))
        }),
    Fault::new("events-404-after-delete", ScopeResolution, "An ended sandbox has a record, but its events answer 404")
        .before(&[Events], |call, _| {
            when(status(call)?.has_ended())?;
            refuse(404, format!("sandbox {} not found", call.sandbox_id))
        }),
    Fault::new("snapshot-get-wrong-region", ScopeResolution, "`snapshot get` finds only the snapshots of the default region")
        .before(&[GetSnapshot], |call, _| {
            when(call.service.registry().snapshots.iter().any(|it| it.id == call.item && it.region != DEFAULT_REGION))?;
            refuse(404, format!("snapshot {} not found", call.item))
        }),
    Fault::new("executions-of-other-sandboxes", ScopeResolution, "An execution list includes the org's other sandboxes")
        .data(&[ListExecutions], |call, data| {
            let sandboxes: Vec<_> = call.service.registry().sandboxes.values().cloned().collect();
            let others = sandboxes.iter().filter(|it| it.id != call.sandbox_id && call.sees(&it.spec.org));
            let latest = others.filter_map(|other| other.state().executions.back().cloned()).max_by_key(|it| it.started_at)?;
            data["executions"].as_array_mut()?.push(api::execution(call, &latest));
            None
        }),
];

fn is_asleep(row: &Value) -> bool {
    let status = row["status"].as_str().unwrap_or_default();
    status.parse().is_ok_and(Status::is_asleep)
}

/// The reply, with each item of this list edited.
fn edit_rows(
    reply: &Result<Reply>,
    list: &str,
    edit: impl Fn(&mut Value) -> Option<()>,
) -> Option<Result<Reply>> {
    let mut data = data_of(reply)?.clone();
    for row in rows(&mut data, list) {
        edit(row);
    }
    Some(Ok(Reply::data(data)))
}
