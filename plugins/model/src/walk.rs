//! The walk: its moves, and the looks that follow them.
//!
//! Each move is one span, and each look is a part that shrinking can drop, so a failure comes down
//! to the few moves that cause it and the one look at the end.

use fuzz_host_checks::change::{Sort, new_path, one_of};
use fuzz_host_checks::{Format, Mirror};
use fuzz_host_sdk::{EntryKind, Step, draw, generate};

use crate::burst::burst;

const MAX_MOVES: usize = 36;
/// With [`MAX_MOVES`], this gives about 22 moves, and seldom few.
const GO_ON: f64 = 0.97;
const MAX_UPLOAD_BYTES: usize = 1 << 17;
/// Few names, so that the walk often overwrites and deletes.
const VARIABLES: [&str; 4] = ["A", "B", "AB", "C"];

#[derive(Clone, Copy)]
enum Move {
    SetVariable,
    PauseAndResume,
    Upload,
    Change,
    Checkpoint,
    Restore,
    DeleteVariable,
    MakeFolder,
    Overwrite,
    Remove,
    UploadTree,
    DeleteCheckpoint,
    Snapshot,
}

/// Each move, its weight, and the feature that makes it three times as likely.
const MOVES: [(Move, u32, &str); 13] = [
    (Move::SetVariable, 5, "variables"),
    (Move::PauseAndResume, 5, "pauses"),
    (Move::Upload, 5, "file-api"),
    (Move::Change, 8, "shell"),
    (Move::Checkpoint, 4, "checkpoints"),
    (Move::Restore, 5, "checkpoints"),
    (Move::DeleteVariable, 2, "variables"),
    (Move::MakeFolder, 2, "file-api"),
    (Move::Overwrite, 3, "file-api"),
    (Move::Remove, 3, "file-api"),
    (Move::UploadTree, 1, "file-api"),
    (Move::DeleteCheckpoint, 1, "checkpoints"),
    (Move::Snapshot, 1, "snapshots"),
];

struct Walk<'a> {
    step: &'a Step,
    mirror: Mirror<'a>,
    checkpoints_made: usize,
    /// A walk moves to a new sandbox at most once, since sandboxes are budgeted.
    has_moved: bool,
}

pub fn walk(step: &Step) {
    let moves = MOVES.map(|(choice, weight, feature)| {
        (
            if draw::feature(feature) {
                3 * weight
            } else {
                weight
            },
            choice,
        )
    });
    let mut walk = Walk {
        step,
        mirror: Mirror::new(step),
        checkpoints_made: 0,
        has_moved: false,
    };
    for _ in 0..MAX_MOVES {
        let moved = draw::maybe(GO_ON, || {
            draw::span(|| walk.make(draw::weighted(&moves)));
            draw::part(|| walk.mirror.check());
            draw::maybe(0.3, || walk.look_from_outside());
        });
        if moved.is_none() {
            break;
        }
    }
    walk.mirror.check();
    draw::part(|| burst(step, &mut walk.mirror));
}

impl Walk<'_> {
    /// A move that has nothing to act on does nothing.
    fn make(&mut self, choice: Move) -> Option<()> {
        let mirror = &mut self.mirror;
        match choice {
            Move::SetVariable => {
                mirror.set(&self.step.name(draw::pick(&VARIABLES)), &generate::value())
            }
            Move::DeleteVariable => mirror.try_env(&[], &[one_of(&mirror.variables())?]),
            Move::Change => mirror.change([draw::pick(&Sort::ALL)
                .draw(mirror.tree())
                .or_else(|| Sort::AddFile.draw(mirror.tree()))?]),
            Move::MakeFolder => mirror.make_folder(&new_path(mirror.tree())),
            Move::Upload => mirror.upload(
                &new_path(mirror.tree()),
                &generate::content(MAX_UPLOAD_BYTES),
            ),
            Move::Overwrite => mirror.upload(
                &one_of(&mirror.tree().paths(EntryKind::File))?,
                &generate::content(1_000),
            ),
            Move::UploadTree => mirror.upload_tree(
                &new_path(mirror.tree()),
                &generate::tree(1..=3),
                draw::pick(&Format::ALL[..2]),
            ),
            Move::Remove => mirror.remove(&one_of(
                &mirror
                    .tree()
                    .iter()
                    .map(|(path, _)| path)
                    .collect::<Vec<_>>(),
            )?),
            Move::PauseAndResume => {
                mirror.pause();
                if draw::boolean(0.2) {
                    mirror.wake()
                } else {
                    mirror.resume()
                }
                draw::part(|| mirror.check_checkpoints("pause and resume"));
            }
            Move::Checkpoint => {
                self.checkpoints_made += 1;
                mirror.checkpoint(&self.step.name(&format!("walk{}", self.checkpoints_made)));
            }
            Move::Restore => mirror.restore(&one_of(&mirror.checkpoints())?),
            Move::DeleteCheckpoint => mirror.delete_checkpoint(&one_of(&mirror.checkpoints())?),
            Move::Snapshot if self.has_moved || mirror.tree().is_empty() => {}
            Move::Snapshot => {
                let image = mirror.snapshot(None);
                let booted = mirror.boot(&image, &[]);
                mirror.check_manifest(&image);
                (self.mirror, self.has_moved) = (booted, true);
            }
        }
        Some(())
    }

    /// The second channel: the file API.
    fn look_from_outside(&mut self) {
        let mirror = &mut self.mirror;
        let folder = one_of(&[vec![""], mirror.tree().paths(EntryKind::Folder)].concat())
            .unwrap_or_default();
        let Some(file) = one_of(&mirror.tree().paths(EntryKind::File)) else {
            return;
        };
        match draw::size(0..=4) {
            0 | 1 => mirror.check_download(&file),
            2 | 3 => drop(mirror.check_listing(&folder)),
            _ => mirror.check_tree_download(&folder, Format::Tar),
        }
    }
}
