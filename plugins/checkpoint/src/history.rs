//! Going back and forth between checkpoints of a tree that changes in every way.

use fuzz_host_checks::change::{Change, ChangeKind};
use fuzz_host_checks::{SandboxModel, command, errors};
use fuzz_host_sdk::generate::{self, quote};
use fuzz_host_sdk::{Entry, Step, draw};

use crate::basic::CREATE;

pub fn all(step: &Step) {
    let mut model = SandboxModel::new(step);
    // One name is a prefix of the other, to catch a service that matches names by prefix.
    let (first, second) = (step.name("v1-a"), step.name("v1"));
    model.add_varied_files();
    model.checkpoint(&first);
    model.change_everything();
    draw::part(|| {
        model.upload("uploaded", &generate::content(1_000));
        model.check();
        model.checkpoint(&second);
        model.check_checkpoints(CREATE);
        change_and_restore(&mut model, &second);
    });
    draw::part(|| {
        errors::rejects(
            step.sandbox().create_checkpoint(&first),
            "a name that is taken",
            &first,
        );
        model.check_checkpoints(CREATE);
    });
    model.restore(&first);
    model.check();
    // Restore the later checkpoint too, unless restoring the earlier one made the service drop it.
    draw::part(|| {
        if model.checkpoints().contains(&second.as_str()) {
            model.restore(&second);
            model.check();
        }
    });
    draw::part(|| keep_working(&mut model));
    draw::part(|| {
        model.check_pause_and_resume();
        model.check_checkpoints("pause and resume");
    });
    draw::part(|| change_and_restore(&mut model, &first));
    draw::part(|| delete_the_older(step, &mut model, &first));
    draw::part(|| unusual_name(&mut model, &step.name(&generate::dense_name())));
    model.remove_unusual_files();
    model.remove("");
}

/// A service may limit the number of checkpoints, but must then refuse, not drop the oldest.
pub fn many_checkpoints(step: &Step) {
    let mut model = SandboxModel::new(step);
    let names = (1..=draw::size(11..=26)).map(|number| step.name(&format!("n{number}")));
    for name in names {
        draw::part(|| {
            model.change(ChangeKind::AddFile.draw(model.tree()));
            model.try_checkpoint(&name);
        });
    }
    model.check_checkpoints(CREATE);
    let made: Vec<String> = model.checkpoints().into_iter().map(str::to_owned).collect();
    for name in made.iter().rev() {
        draw::maybe(0.4, || {
            model.restore(name);
            model.check();
        });
        model.delete_checkpoint(name);
    }
}

pub fn many_restores(step: &Step) {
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
}

/// Restores a file that has since become a pipe. The file also has a hard link, to catch a backup
/// that skips those.
pub fn over_a_pipe(step: &Step) {
    let (mut model, name) = (SandboxModel::new(step), step.name("pipe"));
    let file = Entry::file(generate::word());
    model.change(["file", "twin"].map(|path| Change::Put(path.to_owned(), file.clone())));
    let [path, twin] = ["file", "twin"].map(|path| quote(&model.path(path)));
    command::shell(step.sandbox(), &format!("ln -f {path} {twin}"));
    model.checkpoint(&name);
    command::shell(step.sandbox(), &format!("rm {path} && mkfifo {path}"));
    model.restore(&name);
    model.check();
}

fn change_and_restore(model: &mut SandboxModel, name: &str) {
    model.change_everything();
    model.restore(name);
    model.check();
}

/// The file API sees the restored tree, and can write to it.
fn keep_working(model: &mut SandboxModel) {
    model.check_listing("");
    model.upload("afterwards", &generate::content(1_000));
    model.check();
    model.check_download("afterwards");
}

/// A checkpoint still works after the one before it is deleted. The deleted one cannot be restored.
fn delete_the_older(step: &Step, model: &mut SandboxModel, older: &str) {
    let newer = step.name("v2");
    model.change(ChangeKind::AddFile.draw(model.tree()));
    model.checkpoint(&newer);
    model.delete_checkpoint(older);
    errors::refuses(
        step.sandbox().restore(older),
        "a checkpoint that does not exist",
        older,
    );
    model.after_refusal();
    model.check();
    change_and_restore(model, &newer);
    draw::part(|| unusual_name(model, older));
}

/// The service may refuse an odd or reused name. If it accepts one, the checkpoint must work.
fn unusual_name(model: &mut SandboxModel, name: &str) {
    model.change(ChangeKind::AddFile.draw(model.tree()));
    if model.try_checkpoint(name) {
        change_and_restore(model, name);
        model.delete_checkpoint(name);
    }
}
