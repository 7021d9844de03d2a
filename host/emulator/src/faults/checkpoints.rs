//! Faults in checkpoints and their restores.

use std::path::Path;

use cap_std::fs::MetadataExt;

use super::Kind::*;
use super::helpers::*;
use super::{Detour, Fault};
use crate::api;
use crate::call::Call;
use crate::call::Op::*;
use crate::disk::{HOME, Place, Unpacker};
use crate::process::End;
use crate::sandbox::{Checkpoint, Event, Status};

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
    Fault::new("restore-empties-hard-links", SnapshotFidelity, "After a restore, all names of a hard-linked file but one are empty files")
        .data(&[Restore], |call, _| each_entry(&*call.sandbox().ok()?, |Place { volume, path }, entry| {
            if entry.metadata.is_file() && volume.stat(path)?.nlink() > 1 {
                volume.remove_file(path)?;
                volume.write(path, std::io::empty())?;
            }
            Ok(())
        })),
    Fault::new("restore-skips-same-size", SnapshotFidelity, "A restore leaves the new content in a file of up to 64 KiB that has changed but kept its size")
        .before(&[Restore], |call, _| {
            const MOST: u64 = 64 * 1024;
            let before: Vec<_> = on_disk(call, |disk| {
                let files = disk.tree(Path::new(HOME))?.entries.into_iter().filter(|entry| entry.metadata.is_file());
                Ok(files.filter_map(|entry| small_file(disk, &entry.path, MOST).map(|content| (entry.path, content))).collect())
            })?;
            let reply = wait(api::answer(call));
            for (path, content) in before.iter().filter(|_| reply.is_ok()) {
                on_disk(call, |disk| match small_file(disk, path, MOST) {
                    Some(restored) if restored.len() == content.len() && restored != *content => disk.write(path, content, false),
                    _ => Ok(()),
                });
            }
            Some(Detour::Answer(reply))
        }),

    Fault::new("deleted-head-wedges-checkpoints", LifecycleWedge, "Once the checkpoint last made or restored is deleted, creating another in that sandbox answers 500")
        .before(&[DeleteCheckpoint], |call, memory| {
            let name = named_checkpoint(call)?.name;
            when(!status(call)?.is_asleep() && call.sandbox().ok()?.state().head == name)?;
            flag(call, memory)
        })
        .before(&[CreateCheckpoint], |call, memory| crash_if(is_flagged(call, memory) && status(call)? == Status::Idle)),
    Fault::new("failed-restore-keeps-lock", LifecycleWedge, "After a restore of a checkpoint that does not exist, every exec, pause and restore answers 409 busy, though the sandbox is idle")
        .after(&[Restore], |call, reply, memory| when(failed_with(reply, 404)).and_then(|()| flag(call, memory)))
        .before(&[Exec, Pause, Restore], |call, memory| {
            when(is_flagged(call, memory) && status(call)? == Status::Idle)?;
            Some(Detour::Answer(Err(call.sandbox().ok()?.busy())))
        }),

    Fault::new("checkpoint-after-timeout-hangs", Hang, "Creating a checkpoint or pausing is never answered while the sandbox's latest exec is one that timed out")
        .before(&[CreateCheckpoint, Pause], |call, _| {
            (status(call)? == Status::Idle && latest_execution(call)?.outcome()?.0 == End::TimedOut).then_some(HANG)
        }),

    Fault::new("parent-checkpoint-not-deleted", SilentFailure, "Deleting a checkpoint that has a child reports success and leaves it")
        .before(&[DeleteCheckpoint], |call, _| {
            let name = named_checkpoint(call)?.name;
            pretend_if(call.sandbox().ok()?.state().checkpoints.iter().any(|it| it.parent == name))
        }),
];

fn named_checkpoint(call: &Call) -> Option<Checkpoint> {
    let checkpoints = call.sandbox().ok()?.state().checkpoints.clone();
    checkpoints.into_iter().find(|it| it.is_called(&call.item))
}
