//! Snapshots that are built from an archive, in three requests: start, upload and finish.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

use jiff::Timestamp;
use serde::Deserialize;
use serde_json::json;

use super::{create, packages, snapshots};
use crate::call::{Call, Reply};
use crate::disk::{Disk, HOME, Unpacker};
use crate::error::{ApiError, Result};
use crate::limits::{DISK_BYTES, PENDING_BUILDS};
use crate::service::{Registry, Snapshot};
use crate::support::{blocking, new_id};

pub fn start(call: &Call) -> Result<Reply> {
    #[derive(Deserialize)]
    struct Request {
        runtime: String,
    }
    let runtime = create::offered_runtime(call, &call.body::<Request>()?.runtime)?;
    let snapshot = Snapshot {
        org: call.required_org()?.to_owned(),
        region: call.region.clone(),
        runtime,
        behaviours: call.service.behaviours.for_sandbox(&call.json),
        ..snapshots::requested(call)?
    };
    let data = json!({"snapshotId": snapshot.id, "uploadUrl": format!("{}/uploads/{}", call.service.url, snapshot.id)});
    let builds = &mut call.service.registry().builds;
    if builds.len() == PENDING_BUILDS {
        builds.pop_front();
    }
    builds.push_back(snapshot);
    Ok(Reply::data(data))
}

pub async fn upload(call: &Call) -> Result<Reply> {
    position(call, &call.service.registry())?;
    let (storage, archive) = (call.service.storage.clone(), call.archive.clone());
    let unpacked = blocking(move || {
        let disk = Disk::create(&storage, &new_id("build", 32), DISK_BYTES, false)?;
        let saved = disk.with(|files| {
            Unpacker::new(files, Path::new(HOME)).unpack(&archive, None)?;
            Ok((files.save()?, snapshots::manifest(files)?))
        });
        disk.remove();
        saved
    });
    let (image, files) = unpacked
        .await
        .map_err(|error| ApiError::file("unpack", "the archive", &error))?;
    let mut registry = call.service.registry();
    let index = position(call, &registry)?;
    registry.builds[index].fill(Arc::new(image), files);
    Ok(Reply::done())
}

pub fn finish(call: &Call) -> Result<Reply> {
    #[derive(Default, Deserialize)]
    #[serde(default)]
    struct Request {
        env: BTreeMap<String, String>,
        dependencies: Vec<String>,
    }
    let Request { env, dependencies } = call.body()?;
    packages::require_known(&dependencies)?;
    let mut registry = call.service.registry();
    let index = position(call, &registry)?;
    if registry.builds[index].image.is_none() {
        return Err(ApiError::invalid(format!(
            "nothing has been uploaded for snapshot {}",
            call.item
        )));
    }
    let snapshot = Snapshot {
        env,
        packages: dependencies,
        created_at: Timestamp::now(),
        ..registry.builds.remove(index).expect("it was just found")
    };
    let reply = Reply::data(snapshots::with_files(&snapshot));
    registry.add_snapshot(snapshot)?;
    Ok(reply)
}

fn position(call: &Call, registry: &Registry) -> Result<usize> {
    let found = registry
        .builds
        .iter()
        .position(|it| it.id == call.item && call.sees(&it.org));
    found.ok_or_else(|| ApiError::not_found("unfinished snapshot", &call.item))
}
