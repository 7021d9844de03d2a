//! Faults in snapshots and the sandboxes made from them.

use std::sync::Arc;

use jiff::Timestamp;
use serde_json::Value;

use super::Fault;
use super::Kind::*;
use super::helpers::*;
use crate::api::resolve_snapshot;
use crate::call::Call;
use crate::call::Op::*;
use crate::sandbox::Sandbox;

#[rustfmt::skip]
pub const FAULTS: &[Fault] = &[
    Fault::new("snapshot-drops-links", SnapshotFidelity, "A sandbox made from a snapshot lacks its symbolic links")
        .data(&[Create], |call, data| lose(&*booted(call, data)?, |entry| entry.metadata.is_symlink())),
    Fault::new("snapshot-drops-dotfiles", SnapshotFidelity, "A sandbox made from a snapshot lacks its hidden files")
        .data(&[Create], |call, data| lose(&*booted(call, data)?, |entry| is_hidden(&entry.path))),
    Fault::new("snapshot-takes-last-checkpoint", SnapshotFidelity, "A snapshot of a sandbox that has checkpoints boots with the files of the one last made or restored, not the current files")
        .data(&[CreateSnapshot], |call, data| {
            let image = {
                let sandbox = call.sandbox().ok()?;
                let state = sandbox.state();
                state.checkpoints.iter().find(|it| it.name == state.head)?.image.clone()
            };
            call.service.registry().snapshots.iter_mut().find(|it| data["snapshotId"] == it.id)?.image = Some(image);
            None
        }),

    Fault::new("snapshot-500-without-tag", FailureOnValidInput, "Creating a snapshot without the optional tag answers 500")
        .before(&[CreateSnapshot], |call, _| crash_if(call.json["tag"].is_null())),

    Fault::new("snapshot-tag-ignored", OptionIgnored, "A new snapshot is tagged `latest`, whatever was asked")
        .before(&[CreateSnapshot], |call, _| pass(take(&mut call.json, "tag"))),

    Fault::new("tag-clear-not-saved", SilentFailure, "`snapshot tag --clear` answers with no tag, but the snapshot keeps it")
        .before(&[TagSnapshot], |call, _| pass(call.json["tag"].is_null().then(|| call.op = GetSnapshot)))
        .data(&[TagSnapshot], |call, data| (call.op == GetSnapshot).then(|| data["tag"] = Value::Null)),

    Fault::new("new-snapshot-not-bootable", ReadinessRace, "For 2 s after a snapshot is created, making a sandbox from it answers 404")
        .before(&[Create], |call, _| {
            let wanted = call.json["snapshot"].as_str()?;
            let created_at = resolve_snapshot(call, wanted).ok()?.created_at;
            when(Timestamp::now().duration_since(created_at).as_secs() < 2)?;
            refuse(404, format!("snapshot {wanted} not found"))
        }),

    Fault::new("snapshot-resolved-through-source", ScopeResolution, "Once its source sandbox has ended, a snapshot is still listed, but getting it or booting from it answers 404")
        .before(&[GetSnapshot, Create], |call, _| {
            let wanted = if call.op == Create { call.json["snapshot"].as_str()? } else { &call.item };
            let source = resolve_snapshot(call, wanted).ok()?.sandbox_id?;
            when(call.service.sandbox(&source).is_none_or(|it| it.status().has_ended()))?;
            refuse(404, format!("snapshot {wanted} not found"))
        }),
    Fault::new("snapshot-of-paused-500", ErrorShape, "A snapshot of a paused sandbox answers a well-worded 500")
        .before(&[CreateSnapshot], |call, _| {
            when(status(call)?.is_asleep())?;
            refuse(500, "cannot snapshot the sandbox: its container is not running")
        }),
];

/// The sandbox just created, if it was made from a snapshot.
fn booted(call: &Call, created: &Value) -> Option<Arc<Sandbox>> {
    sandbox_in(call, created).filter(|sandbox| sandbox.spec.snapshot.is_some())
}
