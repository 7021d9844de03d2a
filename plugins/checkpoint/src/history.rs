//! Going back and forth between checkpoints of a tree that changes in every way.

use fuzz_host_checks::change::{Change, ChangeKind, DETAIL_KINDS, REGULAR_KINDS};
use fuzz_host_checks::lifecycle::{self, First};
use fuzz_host_checks::{SandboxModel, command, errors, inputs};
use fuzz_host_sdk::generate::{self, quote};
use fuzz_host_sdk::records::Phase;
use fuzz_host_sdk::{Check, Entry, Step, check, draw, incidentally};

use crate::basic::AFTER_CREATE;

const RESTORE: &str = "the API reference, Restore Checkpoint";
pub const CREATING: &str = "the API reference, Create Checkpoint";

pub const FILES: Check = Check::new("files", "A restore brings back every file", |step| {
    let (mut model, name) = (SandboxModel::new(step).plain(), step.name("files"));
    model.add_regular_files();
    model.checkpoint(&name);
    model.clear();
    model.restore(&name);
    model.check_kinds(REGULAR_KINDS);
    model.clear();
})
.promised_by(RESTORE);

pub const CHANGES: Check = Check::new("changes", "A restore undoes every change", |step| {
    let mut model = SandboxModel::new(step).plain();
    let kinds = ChangeKind::ALL.map(|kind| (kind.name(), kind));
    let mut names = (1..).map(|number| step.name(&format!("n{number}")));
    inputs::together_or_apart(&kinds, |kinds| {
        let name = names.next().unwrap_or_default();
        model.change(["a", "b", "c", "d"].map(|path| Change::file(path, generate::word())));
        model.checkpoint(&name);
        model.change_by(kinds);
        model.restore(&name);
        model.check();
    });
})
.promised_by(RESTORE);

pub const SAME_SIZE: Check = Check::new(
    "same-size",
    "A restore sees a change of bytes alone",
    |step| {
        let (mut model, name) = saved(step, "before");
        model.change_by(&[ChangeKind::Rewrite]);
        model.restore(&name);
        model.check();
    },
)
.promised_by(RESTORE);

/// One name is a prefix of the other, to catch a service that matches names by prefix.
pub const BACK_AND_FORTH: Check = Check::new(
    "back-and-forth",
    "Each checkpoint has its own state",
    |step| {
        let ((mut model, first), second) = (saved(step, "v1-a"), step.name("v1"));
        model.change([Change::file("file", "the second content, which is longer")]);
        model.checkpoint(&second);
        model.check_checkpoints(AFTER_CREATE);
        model.restore(&first);
        model.check();
        // Restoring the earlier one may have made the service drop the later.
        if model.checkpoints().contains(&second.as_str()) {
            model.restore(&second);
            model.check();
        }
    },
)
.promised_by(RESTORE);

pub const KEEPS_WORKING: Check =
    Check::new("keeps-working", "The file API sees a restore", |step| {
        let (mut model, name) = saved(step, "before");
        model.upload("file", b"uploaded after the checkpoint");
        model.check();
        model.restore(&name);
        model.check_listing("");
        model.upload("afterwards", b"text");
        model.check();
        model.check_download("afterwards");
    })
    .promised_by(RESTORE);

pub const FIRST_CALL: Check =
    Check::new("first-call", "A restored sandbox takes any call", |step| {
        let (_, name) = saved(step, "before");
        for (kind, calls) in First::KINDS {
            check::input(kind, || {
                step.sandbox().restore(&name).run();
                let after = "checkpoint restore";
                lifecycle::first_call(
                    step.sandbox(),
                    draw::pick(&calls),
                    step.folder_path(),
                    false,
                    after,
                );
                lifecycle::reaches(step.sandbox(), Phase::Ready, after);
            });
        }
    });

pub const ACROSS_A_PAUSE: Check =
    Check::new("across-a-pause", "A restore works after a pause", |step| {
        let (mut model, name) = saved(step, "before");
        model.check_pause_and_resume();
        model.check_checkpoints("pause and resume");
        change_and_restore(&mut model, &name);
    })
    .promised_by(CREATING);

pub const DETAILS: Check = Check::new("details", "A restore brings back links and modes", |step| {
    let (mut model, name) = (SandboxModel::new(step).plain(), step.name("details"));
    model.add_details();
    model.checkpoint(&name);
    model.clear();
    model.restore(&name);
    model.check_kinds(DETAIL_KINDS);
    model.check_unusual_kinds();
    model.clear();
});

/// A service may limit the number of checkpoints, but must then refuse, not drop the oldest.
pub const LONG_CHAIN: Check = Check::new("long-chain", "A long chain can be taken apart", |step| {
    let mut model = SandboxModel::new(step);
    let names = (1..=draw::size(11..=26)).map(|number| step.name(&format!("n{number}")));
    for name in names {
        draw::part(|| {
            model.change(ChangeKind::AddFile.draw(model.tree()));
            model.try_checkpoint(&name);
        });
    }
    model.check_checkpoints(AFTER_CREATE);
    let made: Vec<String> = model.checkpoints().into_iter().map(str::to_owned).collect();
    errors::needs_one_accepted(made.len());
    for name in made.iter().rev() {
        draw::maybe(0.4, || {
            model.restore(name);
            model.check();
        });
        model.delete_checkpoint(name);
    }
});

pub const MANY_RESTORES: Check =
    Check::new("many-restores", "Each of many restores works", |step| {
        let (mut model, name) = (SandboxModel::new(step), step.name("often"));
        model.change(Change::creating(&generate::tree(1..=4)));
        model.checkpoint(&name);
        for _ in 0..20 {
            draw::part(|| {
                model.change(ChangeKind::AddFile.draw(model.tree()));
                model.restore(&name);
                model.check();
            });
        }
    });

/// Restores a file that has since become a pipe. The file also has a hard link, to catch a backup
/// that skips those.
pub const OVER_A_PIPE: Check = Check::new("over-a-pipe", "A restore replaces a pipe", |step| {
    let (mut model, name) = (SandboxModel::new(step), step.name("pipe"));
    let file = Entry::file(generate::word());
    model.change(["file", "twin"].map(|path| Change::Put(path.to_owned(), file.clone())));
    let [path, twin] = ["file", "twin"].map(|path| quote(&model.path(path)));
    command::shell(step.sandbox(), &format!("ln -f {path} {twin}"));
    model.checkpoint(&name);
    command::shell(step.sandbox(), &format!("rm {path} && mkfifo {path}"));
    model.restore(&name);
    model.check();
});

/// A model with one file, and the name of a checkpoint that holds it.
pub fn saved<'a>(step: &'a Step, suffix: &str) -> (SandboxModel<'a>, String) {
    let (mut model, name) = (SandboxModel::new(step).plain(), step.name(suffix));
    model.write("file");
    incidentally(|| model.checkpoint(&name));
    (model, name)
}

pub fn change_and_restore(model: &mut SandboxModel, name: &str) {
    model.change([Change::file("file", "changed after the checkpoint")]);
    model.restore(name);
    model.check();
}
