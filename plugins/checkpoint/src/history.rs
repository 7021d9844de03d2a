//! Going back and forth between checkpoints of a tree that changes in every way.

use fuzz_host_checks::change::{Change, Sort, varied_tree};
use fuzz_host_checks::{Mirror, command, errors};
use fuzz_host_sdk::generate::{self, quote};
use fuzz_host_sdk::{Entry, Step, draw};

use crate::basic::CREATE;

pub fn all(step: &Step) {
    let mut mirror = Mirror::new(step);
    // One name starts the other, which a loose match would confuse.
    let (first, second) = (step.name("v1-a"), step.name("v1"));
    let mut changes = Change::planting(&varied_tree());
    changes.extend(draw::part(|| {
        Change::Fill(
            "large".to_owned(),
            generate::printout_of(draw::size(1_050_000..=1_200_000)),
        )
    }));
    mirror.change(changes);
    mirror.add_oddities();
    mirror.checkpoint(&first);
    mirror.change_everything();
    draw::part(|| {
        mirror.upload("uploaded", &generate::content(1_000));
        mirror.check();
        mirror.checkpoint(&second);
        mirror.check_checkpoints(CREATE);
        there_and_back(&mut mirror, &second);
    });
    draw::part(|| {
        errors::rejects(
            step.sandbox().create_checkpoint(&first),
            "a name that is taken",
            &first,
        );
        mirror.check_checkpoints(CREATE);
    });
    mirror.restore(&first);
    mirror.check();
    // Forwards too, unless the service drops what is later than a restored checkpoint.
    draw::part(|| {
        if mirror.checkpoints().contains(&second.as_str()) {
            mirror.restore(&second);
            mirror.check();
        }
    });
    draw::part(|| keep_working(&mut mirror));
    draw::part(|| {
        mirror.pause();
        mirror.resume();
        mirror.check();
        mirror.check_checkpoints("pause and resume");
    });
    draw::part(|| there_and_back(&mut mirror, &first));
    draw::part(|| delete_the_older(step, &mut mirror, &first));
    draw::part(|| unusual_name(&mut mirror, &step.name(&generate::dense_name())));
    mirror.remove_oddities();
    mirror.remove("");
}

/// A service may keep only so many, but must say so, and not drop the oldest in silence.
pub fn many_checkpoints(step: &Step) {
    let mut mirror = Mirror::new(step);
    let names = (1..=draw::size(11..=26)).map(|number| step.name(&format!("n{number}")));
    for name in names {
        draw::part(|| {
            mirror.change(Sort::AddFile.draw(mirror.tree()));
            mirror.try_checkpoint(&name);
        });
    }
    mirror.check_checkpoints(CREATE);
    let made: Vec<String> = mirror
        .checkpoints()
        .into_iter()
        .map(str::to_owned)
        .collect();
    for name in made.iter().rev() {
        draw::maybe(0.4, || {
            mirror.restore(name);
            mirror.check();
        });
        mirror.delete_checkpoint(name);
    }
}

pub fn many_restores(step: &Step) {
    let (mut mirror, name) = (Mirror::new(step), step.name("often"));
    mirror.change(Change::planting(&generate::tree(1..=4)));
    mirror.checkpoint(&name);
    for _ in 0..20 {
        draw::part(|| {
            mirror.change(Sort::AddFile.draw(mirror.tree()));
            mirror.restore(&name);
            mirror.check();
        });
    }
}

/// The file also has a hard link, so that a backup that skips those loses one of the two.
pub fn over_a_pipe(step: &Step) {
    let (mut mirror, name) = (Mirror::new(step), step.name("pipe"));
    let file = Entry::file(generate::word());
    mirror.change(["file", "twin"].map(|path| Change::Put(path.to_owned(), file.clone())));
    let [path, twin] = ["file", "twin"].map(|path| quote(&mirror.path(path)));
    command::shell(step.sandbox(), &format!("ln -f {path} {twin}"));
    mirror.checkpoint(&name);
    command::shell(step.sandbox(), &format!("rm {path} && mkfifo {path}"));
    mirror.restore(&name);
    mirror.check();
}

fn there_and_back(mirror: &mut Mirror, name: &str) {
    mirror.change_everything();
    mirror.restore(name);
    mirror.check();
}

/// The file API sees the restored tree, and can write to it.
fn keep_working(mirror: &mut Mirror) {
    mirror.check_listing("");
    mirror.upload("afterwards", &generate::content(1_000));
    mirror.check();
    mirror.check_download("afterwards");
}

/// A checkpoint does not depend on the one before it, and a deleted one cannot be restored.
fn delete_the_older(step: &Step, mirror: &mut Mirror, older: &str) {
    let newer = step.name("v2");
    mirror.change(Sort::AddFile.draw(mirror.tree()));
    mirror.checkpoint(&newer);
    mirror.delete_checkpoint(older);
    errors::refuses(
        step.sandbox().restore(older),
        "a checkpoint that does not exist",
        older,
    );
    mirror.after_refusal();
    mirror.check();
    there_and_back(mirror, &newer);
    draw::part(|| unusual_name(mirror, older));
}

/// The service may refuse a name that is odd, or that was once in use. One that it takes works.
fn unusual_name(mirror: &mut Mirror, name: &str) {
    mirror.change(Sort::AddFile.draw(mirror.tree()));
    if mirror.try_checkpoint(name) {
        there_and_back(mirror, name);
        mirror.delete_checkpoint(name);
    }
}
