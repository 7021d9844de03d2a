//! Calls that cannot be done. Each must fail clearly, and change nothing.

use fuzz_host_checks::change::Change;
use fuzz_host_checks::{SandboxModel, errors, lifecycle};
use fuzz_host_sdk::{Call, Entry, Invalid, Step, Tree, draw, generate, org};

use crate::basic::finds_nothing;

const MISSING: &str = "a missing path";
const UNKNOWN: &str = "an id that never existed";

pub fn missing_paths(model: &mut SandboxModel) {
    model.make_folder("");
    let (sandbox, name) = (model.sandbox(), generate::word());
    let path = model.path(&name);
    draw::part(|| errors::refuses(sandbox.list(&path), MISSING, &name));
    draw::part(|| errors::refuses(sandbox.read(&path), MISSING, &name));
    draw::part(|| errors::refuses(sandbox.download_archive(&path), MISSING, &name));
    draw::part(|| finds_nothing(sandbox.remove_file(&path), &name));
    draw::part(|| errors::may_refuse(sandbox.remove_folder(&path), &name));
}

pub fn wrong_types(model: &mut SandboxModel) {
    let files = ["full/kept", "dotted/.kept", "plain"].map(|path| (path, Entry::file(path)));
    model.change(Change::creating(&Tree::from_iter(files)));
    let sandbox = model.sandbox().clone();
    let [full, dotted, plain] = ["full", "dotted", "plain"].map(|name| model.path(name));
    draw::part(|| errors::refuses(sandbox.remove_folder(&full), "a full folder", "full"));
    draw::part(|| errors::refuses(sandbox.remove_folder(&dotted), "a full folder", "dotted"));
    draw::part(|| errors::refuses(sandbox.remove_file(&full), "a folder", "full"));
    draw::part(|| errors::may_refuse(sandbox.read(&full), "full"));
    draw::part(|| errors::refuses(sandbox.make_folder(&plain), "a file", "plain"));
    draw::part(|| {
        errors::refuses(
            sandbox.write(&format!("{plain}/below"), "x"),
            "a path below a file",
            "plain",
        )
    });
    model.after_refusal();
    model.check();
    draw::part(|| {
        // The service may put the file inside the folder, as `cp` does.
        if errors::may_refuse(sandbox.write(&dotted, "x"), "dotted").is_some() {
            model.change([Change::Remove("dotted".to_owned())]);
        }
        model.after_refusal();
        model.check();
    });
    draw::part(|| sandbox.make_folder(&full).switch("parents").run());
    draw::part(|| model.try_make_folder("full"));
    draw::part(|| model.try_make_folder("no/parent"));
    model.check();
}

pub fn unknown_ids(step: &Step) {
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
        draw::part(|| errors::rejects(call.spoil(Invalid::UnknownId), UNKNOWN, mark));
    }
    let name = step.name("never");
    draw::part(|| {
        errors::refuses(
            sandbox.restore(&name),
            "a checkpoint that does not exist",
            &name,
        )
    });
}

pub fn create(step: &Step) {
    let call = org::create().spoil(Invalid::BadDuration);
    lifecycle::cannot_start(step, call, "a time-out that is no duration");
}

pub fn usage(step: &Step) {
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
    draw::part(|| {
        errors::refuses(
            command().spoil(Invalid::UnknownFlag),
            "an unknown option",
            Invalid::MARK,
        )
    });
    draw::part(|| {
        errors::refuses(
            command().spoil(Invalid::MissingArgument),
            "a missing argument",
            "",
        )
    });
    draw::part(|| {
        errors::refuses(
            step.sandbox().snapshots().spoil(Invalid::BadChoice),
            "a bad choice",
            "",
        )
    });
}
