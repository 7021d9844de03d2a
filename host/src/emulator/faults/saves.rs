//! Faults in checkpoints and snapshots.

use std::path::Path;
use std::sync::Arc;

use serde_json::Value;

use super::Fault;
use super::Kind::*;
use super::probes::*;
use crate::emulator::call::Call;
use crate::emulator::call::Op::*;
use crate::emulator::disk::{HOME, Unpacker};
use crate::emulator::sandbox::{Checkpoint, Event, Sandbox, Status};

#[rustfmt::skip]
pub const FAULTS: &[Fault] = &[
    Fault::new("restore-keeps-new-files", SnapshotFidelity, "Files made after a checkpoint survive its restore")
        .before(&[Restore], |call, _| {
            when(status(call)? == Status::Idle)?;
            let image = named_checkpoint(call)?.image;
            on_disk(call, |disk| Unpacker::new(disk, Path::new(HOME)).read_tar(image.open()?))?;
            call.sandbox().ok()?.update(|state| state.record(Event::Restore));
            pretend_if(true)
        }),
    Fault::new("restore-takes-latest", SnapshotFidelity, "A restore takes the newest checkpoint, whichever was named")
        .before(&[Restore], |call, _| {
            named_checkpoint(call)?;
            call.item = call.sandbox().ok()?.state().checkpoints.last()?.id.clone();
            None
        }),
    Fault::new("restore-drops-modes", SnapshotFidelity, "Every file has mode 0644 after a restore")
        .data(&[Restore], |call, _| each_entry(&*call.sandbox().ok()?, |place, entry| {
            if entry.metadata.is_file() { place.volume.set_mode(&place.path, 0o644) } else { Ok(()) }
        })),
    Fault::new("restore-drops-empty-folders", SnapshotFidelity, "Empty folders are gone after a restore")
        .data(&[Restore], |call, _| lose(&*call.sandbox().ok()?, |entry| entry.metadata.is_dir())),
    Fault::new("snapshot-drops-links", SnapshotFidelity, "A sandbox made from a snapshot lacks its symbolic links")
        .data(&[Create], |call, data| lose(&*booted(call, data)?, |entry| entry.metadata.is_symlink())),
    Fault::new("snapshot-drops-dotfiles", SnapshotFidelity, "A sandbox made from a snapshot lacks its hidden files")
        .data(&[Create], |call, data| lose(&*booted(call, data)?, |entry| is_hidden(&entry.path))),

    Fault::new("snapshot-500-without-tag", FailureOnValidInput, "Creating a snapshot without the optional tag answers 500")
        .before(&[CreateSnapshot], |call, _| crash_if(call.json["tag"].is_null())),
    Fault::new("snapshot-tag-ignored", OptionIgnored, "A new snapshot is tagged `latest`, whatever was asked")
        .before(&[CreateSnapshot], |call, _| pass(take(&mut call.json, "tag"))),
    Fault::new("parent-checkpoint-not-deleted", SilentFailure, "Deleting a checkpoint that has a child reports success and leaves it")
        .before(&[DeleteCheckpoint], |call, _| {
            let name = named_checkpoint(call)?.name;
            pretend_if(call.sandbox().ok()?.state().checkpoints.iter().any(|it| it.parent == name))
        }),
];

fn named_checkpoint(call: &Call) -> Option<Checkpoint> {
    call.sandbox()
        .ok()?
        .state()
        .checkpoints
        .iter()
        .find(|it| it.is_called(&call.item))
        .cloned()
}

/// The sandbox just created, if it was made from a snapshot.
fn booted(call: &Call, created: &Value) -> Option<Arc<Sandbox>> {
    sandbox_in(call, created).filter(|sandbox| sandbox.spec.snapshot.is_some())
}
