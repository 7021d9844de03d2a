//! Calls that cannot be done. Each must fail clearly, and change nothing.

use fuzz_host_checks::change::Change;
use fuzz_host_checks::selection::CHECKLIST;
use fuzz_host_checks::{SandboxModel, command, errors, lifecycle};
use fuzz_host_sdk::{Call, Check, Entry, Invalid, Step, Tree, check, draw, generate, org};

use crate::basic::finds_nothing;

const MISSING: &str = "a missing path";
const UNKNOWN: &str = "an id that never existed";

pub const MISSING_PATHS: Check =
    Check::new("missing-paths", "A missing path is not found", |step| {
        let (sandbox, name) = (step.sandbox(), generate::word());
        let path = step.path(&name);
        check::input("`fs ls`", || {
            errors::refuses(sandbox.list(&path), MISSING, &name)
        });
        check::input("`fs cp`", || {
            errors::refuses(sandbox.read(&path), MISSING, &name)
        });
        check::input("`fs rm`", || {
            finds_nothing(sandbox.remove_file(&path), &name)
        });
    })
    .promised_by("the `sandbox-test` checklist, and the API reference, Read File");

pub const MISSING_FOLDERS: Check =
    Check::new("missing-folders", "Errors name a missing folder", |step| {
        let (sandbox, name) = (step.sandbox(), generate::word());
        let path = step.path(&name);
        check::input("`fs download`", || {
            errors::refuses(sandbox.download_archive(&path), MISSING, &name)
        });
        check::input("`fs rmdir`", || {
            errors::may_refuse(sandbox.remove_folder(&path), &name)
        });
    });

pub const FULL_FOLDERS: Check =
    Check::new("full-folders", "A full folder is not removed", |step| {
        let (mut model, sandbox) = (with_files(step), step.sandbox());
        for name in ["full", "dotted"] {
            let call = sandbox.remove_folder(&model.path(name));
            check::input(&format!("the folder {name:?}"), || {
                errors::refuses(call, "a full folder", name)
            });
        }
        model.after_refusal();
        model.check();
    })
    .promised_by(CHECKLIST);

pub const WRONG_TYPES: Check =
    Check::new("wrong-types", "A file is not taken for a folder", |step| {
        let (mut model, sandbox) = (with_files(step), step.sandbox());
        let [full, plain, below] = ["full", "plain", "plain/below"].map(|name| model.path(name));
        check::input("`fs rm`", || {
            errors::refuses(sandbox.remove_file(&full), "a folder", "full")
        });
        check::input("`fs cp` out", || {
            errors::may_refuse(sandbox.read(&full), "full")
        });
        check::input("`fs mkdir`", || {
            errors::refuses(sandbox.make_folder(&plain), "a file", "plain")
        });
        let write = || errors::refuses(sandbox.write(&below, "x"), "a path below a file", "plain");
        check::input("`fs cp` in", write);
        model.after_refusal();
        model.check();
    });

pub const OVER_A_FOLDER: Check =
    Check::new("over-a-folder", "A refused write leaves nothing", |step| {
        let mut model = with_files(step);
        // The service may put the file inside the folder, as `cp` does.
        if errors::may_refuse(step.sandbox().write(&model.path("dotted"), "x"), "dotted").is_some()
        {
            let script = format!(
                "cat {0} {0}/* 2>/dev/null",
                command::quote(&model.path("dotted"))
            );
            if command::read(step.sandbox(), &script) != "x" {
                check::skip("the write was neither refused nor made");
            }
            model.change([Change::Remove("dotted".to_owned())]);
        }
        model.after_refusal();
        model.check();
    });

pub const MKDIR_AGAIN: Check = Check::new("mkdir-again", "`fs mkdir` harms no folder", |step| {
    let mut model = with_files(step);
    let again = step.sandbox().make_folder(&model.path("full"));
    check::input("--parents, where it exists", || {
        again.switch("parents").run()
    });
    check::input("where it exists", || model.try_make_folder("full"));
    check::input("without its parent", || model.try_make_folder("no/parent"));
    model.check();
});

pub const UNKNOWN_IDS: Check =
    Check::new("unknown-ids", "An unknown id gets a clear 4xx", |step| {
        let (sandbox, mark) = (step.sandbox(), Invalid::MARK);
        let calls = [
            sandbox.get().map(drop),
            sandbox.exec(["true"]).map(drop),
            org::execution(mark).map(drop),
            org::snapshot(mark).map(drop),
            sandbox.job(mark).map(drop),
            sandbox.pause(),
            sandbox.executions().map(drop),
            org::tag_snapshot(mark, Some("v1")).map(drop),
        ];
        for call in calls {
            let kind = format!("`{}`", call.name());
            check::input(&kind, || {
                errors::rejects(call.spoil(Invalid::UnknownId), UNKNOWN, mark)
            });
        }
    })
    .promised_by("the API reference, which gives 404 for each");

pub const UNKNOWN_CHECKPOINT: Check = Check::new(
    "unknown-checkpoint",
    "A failed restore is harmless",
    |step| {
        let name = step.name("never");
        errors::refuses(
            step.sandbox().restore(&name),
            "a checkpoint that does not exist",
            &name,
        );
        command::answers(step.sandbox());
    },
)
.promised_by("the API reference, Restore Checkpoint");

fn with_files(step: &Step) -> SandboxModel<'_> {
    let files = ["full/kept", "dotted/.kept", "plain"].map(|path| (path, Entry::file(path)));
    let mut model = SandboxModel::new(step);
    model.change(Change::creating(&Tree::from_iter(files)));
    model
}

pub const BAD_CREATE: Check = Check::new("bad-create", "A refused create leaves nothing", |step| {
    let call = org::create().spoil(Invalid::BadDuration);
    lifecycle::cannot_start(step, call, "a time-out that is no duration");
});

pub const USAGE: Check = Check::new("usage", "A usage error is one JSON document", |step| {
    errors::needs_cli(step);
    let command = || {
        Call::new(draw::pick(&[
            "get",
            "pause",
            "execution list",
            "checkpoint list",
            "fs ls",
        ]))
    };
    check::input("an unknown option", || {
        errors::refuses(
            command().spoil(Invalid::UnknownFlag),
            "an unknown option",
            Invalid::MARK,
        )
    });
    check::input("a missing argument", || {
        errors::refuses(
            command().spoil(Invalid::MissingArgument),
            "a missing argument",
            "",
        )
    });
    check::input("a bad choice", || {
        errors::refuses(
            step.sandbox().snapshots().spoil(Invalid::BadChoice),
            "a bad choice",
            "",
        )
    });
})
.promised_by("the fix of agentuity/sdk#1207");
