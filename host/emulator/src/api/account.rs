//! The user, their orgs and usage, and the regions and runtimes on offer.

use serde_json::{Value, json};

use super::paging::{self, SortKey};
use crate::call::{Call, Reply};
use crate::error::{ApiError, Result};
use crate::sandbox::{Event, Status};
use crate::service::REGIONS;

pub fn regions() -> Reply {
    let view = |(region, description)| json!({"region": region, "description": description});
    Reply::data(json!(REGIONS.map(view)))
}

pub fn orgs(call: &Call) -> Reply {
    Reply::data(org_list(call))
}

pub fn user(call: &Call) -> Reply {
    Reply::data(
        json!({"firstName": "Local", "lastName": "Emulator", "organizations": org_list(call)}),
    )
}

pub fn stats(call: &Call) -> Result<Reply> {
    if !call.service.orgs.contains(&call.item) {
        return Err(ApiError::not_found("organization", &call.item));
    }
    let registry = call.service.registry();
    let all = || registry.sandboxes.values();
    let known = || all().filter(|sandbox| sandbox.spec.org == call.item);
    let count = |status| known().filter(|sandbox| sandbox.status() == status).count();
    Ok(Reply::data(json!({"services": {"sandbox": {
        "totalActive": known().filter(|sandbox| !sandbox.status().has_ended()).count(),
        "running": count(Status::Running),
        "idle": count(Status::Idle),
        "creating": count(Status::Creating),
        "totalExecutions": registry.forgotten_executions.get(&call.item).unwrap_or(&0)
            + known().map(|sandbox| sandbox.state().count(Event::Execute)).sum::<usize>(),
        "totalCpuTimeMs": 0,
        "totalMemoryByteSec": 0,
        "totalNetworkEgressBytes": 0,
    }}})))
}

pub fn runtimes(call: &Call) -> Result<Reply> {
    let mut offered: Vec<_> = call.service.runtimes().enumerate().collect();
    // The default runtime counts as the newest, so that it comes first.
    let keys: [SortKey<(usize, &str)>; 2] = [
        ("created", |a, b| b.0.cmp(&a.0)),
        ("name", |a, b| a.1.cmp(b.1)),
    ];
    paging::sort(call, &mut offered, &keys)?;
    paging::reply(call, "runtimes", &offered, |(_, name)| runtime(name))
}

pub fn runtime(name: &str) -> Value {
    json!({"id": runtime_id(name), "name": name})
}

pub fn runtime_id(name: &str) -> String {
    format!("srt_{}", name.replace([':', '.'], "_"))
}

pub fn org(id: &str) -> Value {
    json!({"id": id, "name": org_name(id)})
}

pub fn org_name(id: &str) -> String {
    format!("Emulated {id}")
}

fn org_list(call: &Call) -> Value {
    call.service.orgs.iter().map(|id| org(id)).collect()
}
