//! The control API under `/_emulator`, with which tests inspect and arrange a running emulator.

use std::sync::Arc;
use std::time::Duration;

use axum::extract::State;
use axum::routing::{get, post, put};
use axum::{Json, Router};
use itertools::Itertools;
use jiff::Timestamp;
use serde::Deserialize;
use serde_json::{Value, json};

use super::Server;
use crate::error::{ApiError, Result};
use crate::sandbox::{Spec, Status};
use crate::service::{DEFAULT_REGION, RUNTIMES, Service, Snapshot};
use crate::support::{new_id, stamp};

type Shared = State<Arc<Server>>;

pub fn routes() -> Router<Arc<Server>> {
    Router::new()
        .route("/state", get(state))
        .route("/sandboxes", post(add_sandbox))
        .route("/snapshots", post(add_snapshot))
        .route("/faults", put(set_faults))
        .route(
            "/mutants",
            get(async |State(server): Shared| Json(server.faults.mutants()))
                .put(async |State(server): Shared| server.faults.start_survey()),
        )
        .route(
            "/requests",
            get(async |State(server): Shared| Json(server.log.entries()))
                .put(async |State(server): Shared| server.log.reset(true))
                .delete(async |State(server): Shared| server.log.reset(false)),
        )
}

async fn state(State(server): Shared) -> Json<Value> {
    let registry = server.service.registry();
    let sandboxes = registry
        .sandboxes
        .values()
        .sorted_by_key(|it| it.spec.created_at)
        .map(|it| {
            json!({
                "id": it.id,
                "name": it.spec.name,
                "description": it.spec.description,
                "org": it.spec.org,
                "region": it.spec.region,
                "runtime": it.spec.runtime,
                "status": it.status(),
                "live": !it.status().has_ended(),
                "created_at": stamp(it.spec.created_at),
                "settings": it.spec.echoed,
                "behaviours": it.spec.behaviours.names(),
            })
        });
    let snapshots = registry.snapshots.iter().map(|it| {
        json!({"id": it.id, "name": it.name, "tag": it.tag, "org": it.org, "region": it.region, "created_at": stamp(it.created_at)})
    });
    Json(json!({
        "sandboxes": sandboxes.collect::<Value>(),
        "snapshots": snapshots.collect::<Value>(),
        "tasks": server.service.tasks.all(),
        "live": registry.live().count(),
        "peak_live": registry.peak_live,
        "total_created": registry.total_created,
        "faults": server.faults.names(),
    }))
}

/// A sandbox or snapshot to add.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Addition {
    name: String,
    org: Option<String>,
    region: Option<String>,
    #[serde(default, with = "humantime_serde")]
    age: Duration,
    status: Option<Status>,
}

impl Addition {
    fn spec(self, service: &Service) -> Result<Spec> {
        let org = self.org.unwrap_or_else(|| service.orgs[0].clone());
        let region = self.region.unwrap_or_else(|| DEFAULT_REGION.to_owned());
        let behaviours = service.behaviours.for_sandbox(&json!({"name": self.name}));
        Ok(Spec {
            name: Some(self.name),
            created_at: Timestamp::now()
                .checked_sub(self.age)
                .map_err(|_| ApiError::invalid("the age is too great"))?,
            idle_timeout: Duration::MAX,
            ..Spec::new(org, region, RUNTIMES[0], behaviours)
        })
    }
}

async fn add_sandbox(State(server): Shared, Json(addition): Json<Addition>) -> Result<Json<Value>> {
    let status = addition.status.unwrap_or(Status::Idle);
    let spec = addition.spec(&server.service)?;
    let sandbox = server.service.create(spec, |_| Ok(())).await?;
    sandbox.update(|state| state.enter(status));
    Ok(Json(json!({"id": sandbox.id})))
}

async fn add_snapshot(State(server): Shared, Json(new): Json<Addition>) -> Result<Json<Value>> {
    let (id, spec) = (new_id("snp", 32), new.spec(&server.service)?);
    server.service.registry().add_snapshot(Snapshot {
        id: id.clone(),
        org: spec.org,
        region: spec.region,
        runtime: spec.runtime,
        name: spec.name.unwrap_or_default(),
        created_at: spec.created_at,
        behaviours: spec.behaviours,
        ..Snapshot::default()
    })?;
    Ok(Json(json!({"id": id})))
}

async fn set_faults(State(server): Shared, Json(names): Json<Vec<String>>) -> Result<()> {
    server.faults.set(&names).map_err(ApiError::invalid)
}
