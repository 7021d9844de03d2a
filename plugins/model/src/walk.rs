//! The random walk: its moves, and the checks that follow them.
//!
//! Each move is one span, and each check is a part that shrinking can drop, so a failure shrinks to
//! the few moves that cause it and the one check at the end.

use fuzz_host_checks::change::{ChangeKind, any_path, new_path, one_of};
use fuzz_host_checks::{Format, SandboxModel};
use fuzz_host_sdk::{Check, EntryKind, Step, draw, generate};

const MAX_MOVES: usize = 36;
/// The chance of another move. With [`MAX_MOVES`], a walk has about 22 moves on average.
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
    model: SandboxModel<'a>,
    checkpoints_made: usize,
    /// A walk switches to a new sandbox at most once, since a run may create only a few.
    has_moved: bool,
}

pub const WALK: Check = Check::new("walk", "The state is as a model predicts", |step| {
    let moves = MOVES.map(|(choice, weight, feature)| {
        let factor = if draw::feature(feature) { 3 } else { 1 };
        (factor * weight, choice)
    });
    let mut walk = Walk {
        step,
        model: SandboxModel::new(step),
        checkpoints_made: 0,
        has_moved: false,
    };
    for _ in 0..MAX_MOVES {
        let moved = draw::maybe(GO_ON, || {
            draw::span(|| walk.make(draw::weighted(&moves)));
            draw::part(|| walk.model.check());
            draw::maybe(0.3, || walk.check_file_api());
        });
        if moved.is_none() {
            break;
        }
    }
    walk.model.check();
});

impl Walk<'_> {
    /// A move that has nothing to act on does nothing.
    fn make(&mut self, choice: Move) -> Option<()> {
        let model = &mut self.model;
        match choice {
            Move::SetVariable => {
                model.set(&self.step.name(draw::pick(&VARIABLES)), &generate::value())
            }
            Move::DeleteVariable => model.try_env(&[], &[one_of(&model.variables())?]),
            Move::Change => model.change([draw::pick(&ChangeKind::ALL)
                .draw(model.tree())
                .or_else(|| ChangeKind::AddFile.draw(model.tree()))?]),
            Move::MakeFolder => model.make_folder(&new_path(model.tree())),
            Move::Upload => model.upload(
                &new_path(model.tree()),
                &generate::content(MAX_UPLOAD_BYTES),
            ),
            Move::Overwrite => model.upload(
                &one_of(&model.tree().paths(EntryKind::File))?,
                &generate::content(1_000),
            ),
            Move::UploadTree => model.upload_tree(
                &new_path(model.tree()),
                &generate::tree(1..=3),
                draw::pick(&Format::ARCHIVES),
            ),
            Move::Remove => model.remove(&any_path(model.tree())?),
            Move::PauseAndResume => {
                model.pause();
                if draw::boolean(0.2) {
                    model.wake();
                } else {
                    model.resume()
                }
                draw::part(|| model.check_checkpoints("pause and resume"));
            }
            Move::Checkpoint => {
                self.checkpoints_made += 1;
                model.checkpoint(&self.step.name(&format!("walk{}", self.checkpoints_made)));
            }
            Move::Restore => model.restore(&one_of(&model.checkpoints())?),
            Move::DeleteCheckpoint => model.delete_checkpoint(&one_of(&model.checkpoints())?),
            Move::Snapshot if self.has_moved || model.tree().is_empty() => {}
            Move::Snapshot => {
                let snapshot = model.snapshot(None);
                let booted = model.boot(&snapshot, &[]);
                model.check_manifest(&snapshot);
                (self.model, self.has_moved) = (booted, true);
            }
        }
        Some(())
    }

    /// Compares the files through `fs cp`, `fs ls` or `fs download`, and not from inside.
    fn check_file_api(&mut self) {
        let model = &mut self.model;
        let folder =
            one_of(&[vec![""], model.tree().paths(EntryKind::Folder)].concat()).unwrap_or_default();
        let Some(file) = one_of(&model.tree().paths(EntryKind::File)) else {
            return;
        };
        match draw::size(0..=4) {
            0 | 1 => model.check_download(&file),
            2 | 3 => drop(model.check_listing(&folder)),
            _ => model.check_tree_download(&folder, Format::Tar),
        }
    }
}
