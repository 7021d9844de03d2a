//! Snapshots: saved homes that belong to an org, and outlive their sandbox.

use std::io::{self, BufRead, BufReader};
use std::path::Path;
use std::sync::Arc;

use cap_std::fs::MetadataExt;
use jiff::Timestamp;
use serde::Deserialize;
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use super::checkpoints::deleted;
use super::lifecycle::wake_or_refuse;
use super::paging::{self, SortKey};
use super::{account, is_plain};
use crate::call::{Call, Reply, without_nulls};
use crate::disk::{Files, HOME, MODE_BITS};
use crate::error::{ApiError, Result};
use crate::sandbox::Event;
use crate::service::{Snapshot, USER_ID};
use crate::support::{new_id, stamp};

const DEFAULT_TAG: &str = "latest";
/// The service's documented limit.
const LONGEST_TAG: usize = 128;

#[derive(Deserialize)]
struct Request {
    name: Option<String>,
    tag: Option<String>,
    description: Option<String>,
    #[serde(default)]
    public: bool,
}

/// A new snapshot with the name, tag and description that the request gives it, and nothing else.
pub fn requested(call: &Call) -> Result<Snapshot> {
    let request: Request = call.body()?;
    let name = request.name.unwrap_or_else(|| new_id("snapshot", 8));
    if !is_plain(&name, "_-") {
        return Err(ApiError::invalid(format!(
            "invalid snapshot name {name:?}: use letters, digits, `_` and `-`"
        )));
    }
    check_tag(request.tag.as_deref())?;
    Ok(Snapshot {
        id: new_id("snp", 32),
        name,
        tag: request.tag.or_else(|| Some(DEFAULT_TAG.to_owned())),
        description: request.description,
        public: request.public,
        lag: call.service.conditions.draw_lag(),
        ..Snapshot::default()
    })
}

pub async fn create(call: &Call) -> Result<Reply> {
    let (sandbox, requested) = (call.sandbox()?, requested(call)?);
    sandbox.act(|state| wake_or_refuse(&sandbox, state)).await?;
    let saved = sandbox.disk.run(|disk| Ok((disk.save()?, manifest(disk)?)));
    let failure = |error| ApiError::file("create snapshot", &requested.name, &error);
    let (image, files) = saved.await.map_err(failure)?;
    let mut snapshot = Snapshot {
        org: sandbox.spec.org.clone(),
        region: sandbox.spec.region.clone(),
        sandbox_id: Some(sandbox.id.clone()),
        runtime: sandbox.spec.runtime,
        created_at: Timestamp::now(),
        behaviours: sandbox.spec.behaviours,
        ..requested
    };
    snapshot.fill(Arc::new(image), files);
    let reply = Reply::data(with_files(&snapshot));
    call.service.registry().add_snapshot(snapshot)?;
    sandbox.update(|state| state.record(Event::Snapshot));
    Ok(reply)
}

/// Describes the regular files of the home.
pub fn manifest(disk: &Files) -> io::Result<Vec<Value>> {
    let tree = disk.tree(Path::new(HOME))?;
    let files = tree.entries.iter().filter(|entry| entry.metadata.is_file());
    files
        .map(|entry| {
            let (mut content, mut hash) = (BufReader::new(tree.content(entry)?), Sha256::new());
            while let chunk @ [_, ..] = content.fill_buf()? {
                let length = chunk.len();
                hash.update(chunk);
                content.consume(length);
            }
            Ok(json!({
                "path": entry.path.to_string_lossy(),
                "size": entry.metadata.len(),
                "sha256": hex::encode(hash.finalize()),
                "contentType": "application/octet-stream",
                "mode": entry.metadata.mode() & MODE_BITS,
            }))
        })
        .collect()
}

pub fn get(call: &Call) -> Result<Reply> {
    let snapshots = &call.service.registry().snapshots;
    let snapshot = &snapshots[position(call, snapshots)?];
    Ok(Reply::data(with_files(snapshot)))
}

pub fn list(call: &Call) -> Result<Reply> {
    let keys: [SortKey<&Snapshot>; 4] = [
        ("created", |a, b| a.created_at.cmp(&b.created_at)),
        ("name", |a, b| a.name.cmp(&b.name)),
        ("size", |a, b| a.size_bytes.cmp(&b.size_bytes)),
        ("files", |a, b| a.files.len().cmp(&b.files.len())),
    ];
    let org = call.required_org()?;
    let is_listed = |it: &&Snapshot| {
        let lags = it.created_at + it.lag.max(it.behaviours.listing_lag()) > Timestamp::now();
        let source = call.text("sandboxId");
        it.org == org && !lags && source.is_none_or(|id| it.sandbox_id.as_deref() == Some(id))
    };
    let registry = call.service.registry();
    let mut listed: Vec<_> = registry.snapshots.iter().filter(is_listed).collect();
    paging::sort(call, &mut listed, &keys)?;
    paging::reply(call, "snapshots", &listed, |snapshot| view(snapshot))
}

pub fn tag(call: &Call) -> Result<Reply> {
    let tag = call.body::<Request>()?.tag;
    check_tag(tag.as_deref())?;
    let mut registry = call.service.registry();
    let index = position(call, &registry.snapshots)?;
    registry.snapshots[index].tag = tag;
    let tagged = registry.snapshots[index].clone();
    registry.release_tag(&tagged);
    Ok(Reply::data(view(&tagged)))
}

pub fn delete(call: &Call) -> Result<Reply> {
    let snapshots = &mut call.service.registry().snapshots;
    let removed = snapshots.remove(position(call, snapshots)?);
    Ok(deleted(removed.behaviours))
}

/// The newest snapshot that has this id, `name:tag`, name or tag.
pub fn resolve(call: &Call, wanted: &str) -> Result<Snapshot> {
    let is_wanted = |it: &&Snapshot| {
        let tag = it.tag.as_deref();
        let is_named = match wanted.split_once(':') {
            Some((name, wanted_tag)) => it.name == name && tag == Some(wanted_tag),
            None => it.id == wanted || it.name == wanted || tag == Some(wanted),
        };
        is_named && call.sees(&it.org)
    };
    let snapshots = &call.service.registry().snapshots;
    let found = snapshots.iter().rfind(is_wanted).cloned();
    found.ok_or_else(|| ApiError::not_found("snapshot", wanted))
}

/// A snapshot as it appears in a sandbox that was made from it.
pub fn summary(snapshot: &Snapshot) -> Value {
    without_nulls(json!({
        "id": snapshot.id,
        "name": snapshot.name,
        "tag": snapshot.tag,
        "public": snapshot.public,
        "org": account::org(&snapshot.org),
        "user": {"id": USER_ID},
    }))
}

fn position(call: &Call, snapshots: &[Snapshot]) -> Result<usize> {
    let found = snapshots
        .iter()
        .position(|it| it.id == call.item && call.sees(&it.org));
    found.ok_or_else(|| ApiError::not_found("snapshot", &call.item))
}

fn check_tag(tag: Option<&str>) -> Result<()> {
    match tag {
        Some(tag) if !is_plain(tag, "._-") || tag.len() > LONGEST_TAG => {
            Err(ApiError::invalid(format!(
                "invalid snapshot tag {tag:?}: use at most {LONGEST_TAG} letters, digits, `.`, `_` and `-`"
            )))
        }
        _ => Ok(()),
    }
}

fn view(snapshot: &Snapshot) -> Value {
    json!({
        "snapshotId": snapshot.id,
        "runtimeId": account::runtime_id(snapshot.runtime),
        "name": snapshot.name,
        "description": snapshot.description,
        "tag": snapshot.tag,
        "sizeBytes": snapshot.size_bytes,
        "fileCount": snapshot.files.len(),
        "public": snapshot.public,
        "createdAt": stamp(snapshot.created_at),
    })
}

pub fn with_files(snapshot: &Snapshot) -> Value {
    let mut data = view(snapshot);
    data["files"] = json!(snapshot.files);
    data
}
