//! The parts of `fs cp` that the CLI implements itself.

use fuzz_host_checks::{command, errors};
use fuzz_host_sdk::generate::quote;
use fuzz_host_sdk::{Check, Entry, Failure, Kind, Tree, check, generate};

const LINK_DROPPED: Failure = Failure::new(
    Kind::SilentFailure,
    "`fs cp --recursive` leaves out a link without a word",
);
const FALSE_FOLDERS: Failure = Failure::new(
    Kind::MalformedReply,
    "`fs cp` says that it created a folder that already existed",
);
const LINK_BREAKS_COPY: Failure = Failure::new(
    Kind::VagueError,
    "`fs cp --recursive` fails on an absolute link, and does not name it",
);

/// The link arrives, as a link or as its target's content, or the copy is refused.
pub const LINK_IN: Check = Check::new("link-in", "No link is dropped in silence", |step| {
    errors::needs_cli(step);
    let (sandbox, text) = (step.sandbox(), generate::word());
    let tree = Tree::from_iter([
        ("file", Entry::file(text.clone())),
        ("link", Entry::link("file")),
    ]);

    if errors::may_refuse(sandbox.write_tree(step.folder(), &tree), "link").is_some() {
        let script = format!("cat {} 2>/dev/null; true", quote(&step.path("link")));
        check::equal(LINK_DROPPED, text, command::shell(sandbox, &script));
    }
});

pub const EXISTING_FOLDER: Check = Check::new(
    "existing-folder",
    "Only new folders are called new",
    |step| {
        errors::needs_cli(step);
        let copied = step
            .sandbox()
            .write(&step.path(&generate::word()), "text")
            .run();
        check::equal(
            FALSE_FOLDERS,
            [""; 0].as_slice(),
            copied.folders_created().unwrap_or_default(),
        );
    },
)
.promised_by("the schema of the reply of `fs cp`");

/// Copies out a tree with an absolute link, such as a Python virtual environment has.
pub const LINK_OUT: Check = Check::new("link-out", "A link is copied or named", |step| {
    let (sandbox, name) = (step.sandbox(), generate::word());
    let script = format!(
        "cd {} && touch file && ln -s /bin/sh {name}",
        quote(step.folder())
    );
    command::shell(sandbox, &script);

    let refusal = sandbox.read_tree(step.folder()).attempt().err();
    let unexplained = refusal.filter(|refusal| !refusal.message().contains(&name));
    check::that(
        LINK_BREAKS_COPY,
        unexplained.is_none(),
        "a copy, or an error that names the link",
        unexplained,
    );
});
