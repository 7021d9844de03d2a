//! The parts of `fs cp` that the CLI implements itself.

use fuzz_host_checks::{command, errors};
use fuzz_host_sdk::generate::quote;
use fuzz_host_sdk::{Check, Entry, Failure, Judgement, Kind, Step, Tree, check, generate};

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

const CP_HELP: &str = "the help of `fs cp`";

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

pub const TO_THE_ROOT: Check = Check::new(
    "to-the-root",
    "A copy to `/` goes there, or is refused",
    |step| {
        const ELSEWHERE: Failure = Failure::new(
            Kind::SilentFailure,
            "`fs cp --recursive` to `/` writes somewhere else",
        );
        errors::needs_cli(step);
        let (sandbox, name) = (step.sandbox(), step.name("file"));
        if sandbox
            .write_tree("/", &Tree::from_iter([(&name, Entry::file("text"))]))
            .attempt()
            .is_ok()
        {
            check::equal(
                ELSEWHERE,
                "text",
                command::read(sandbox, &format!("cat /{name} 2>/dev/null")),
            );
        }
    },
)
.promised_by(CP_HELP);

pub const EMPTY_FOLDER_IN: Check =
    Check::new("empty-folder-in", "A tree's empty folder arrives", |step| {
        const DROPPED: Failure = Failure::new(
            Kind::SilentFailure,
            "`fs cp --recursive` leaves out an empty folder without a word",
        );
        errors::needs_cli(step);
        let tree = Tree::from_iter([("file", Entry::file("text")), ("empty", Entry::folder())]);
        step.sandbox().write_tree(step.folder(), &tree).run();
        check::equal(
            DROPPED,
            "empty\nfile\n",
            command::read(step.sandbox(), &format!("ls {}", step.folder())),
        );
    })
    .promised_by(CP_HELP);

pub const EMPTY_FOLDER_OUT: Check = Check::new(
    "empty-folder-out",
    "An empty folder can be copied out",
    |step| {
        copies_out(step, "true", "an empty folder");
    },
)
.promised_by(CP_HELP);

pub const LINK_TO_LINK: Check = Check::new(
    "link-to-link",
    "A link to a link can be copied out",
    |step| {
        copies_out(
            step,
            "echo a > f; ln -s f l1; ln -s l1 l2",
            "a link to a link",
        );
    },
);

pub const COLON: Check = Check::new("colon", "A name is not taken for a Windows drive", |step| {
    copies_out(step, "echo a > c:x", "a name with a colon");
})
.promised_by(CP_HELP);

/// A refusal that the service has no part in is the CLI's.
fn copies_out(step: &Step, script: &str, what: &str) {
    errors::needs_cli(step);
    command::shell(
        step.sandbox(),
        &format!("cd {} && {{ {script}; }}", quote(step.folder())),
    );
    let refusal = step.sandbox().read_tree(step.folder()).attempt().err();
    if refusal.as_ref().is_some_and(|it| it.status().is_some()) {
        check::skip("the service refused the copy");
    }
    let failure = Failure::composed(
        Kind::Unresponsive,
        format!("`fs cp --recursive` cannot copy out {what}"),
    );
    check::that(
        failure.judged(Judgement::succeeds()),
        refusal.is_none(),
        "a copy",
        refusal,
    );
}
