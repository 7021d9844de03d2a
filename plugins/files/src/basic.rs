//! The core checks of the file commands.

use fuzz_host_checks::SandboxModel;
use fuzz_host_checks::change::Change;
use fuzz_host_checks::selection::CHECKLIST;
use fuzz_host_sdk::{Check, Failure, Kind, advice, check, draw, generate};

const STRICT_IGNORED: Failure = Failure::new(
    Kind::SilentFailure,
    "`fs cp --strict` copies into a missing folder",
);

pub const NESTED_FOLDERS: Check =
    Check::new("nested-folders", "The leaf is listed as a folder", |step| {
        let (parent, leaf) = (generate::path(1..=4), generate::name());
        let mut model = SandboxModel::new(step);
        model.make_folder(&format!("{parent}/{leaf}"));
        model.check_listing(&parent);
    })
    .promised_by(CHECKLIST);

pub const ROUND_TRIP: Check = Check::new("round-trip", "A file keeps its bytes", |step| {
    let (name, content) = (generate::name(), generate::content(1 << 17));
    let mut model = SandboxModel::new(step);
    model.upload(&name, &content);
    model.check_download(&name);
})
.promised_by(CHECKLIST);

pub const LISTING: Check = Check::new(
    "listing",
    "Entries have their mode, time and size",
    |step| {
        let mut model = SandboxModel::new(step);
        model.change(Change::creating(&generate::tree(2..=6)));
        model.check_listing("");
    },
)
.promised_by(CHECKLIST);

pub const REMOVE_FILE: Check = Check::new("remove-file", "A removed file is not listed", |step| {
    let name = generate::name();
    let mut model = SandboxModel::new(step);
    model.upload(&name, &generate::content(1_000));
    model.remove(&name);
    model.check_listing("");
})
.promised_by(CHECKLIST);

pub const REMOVE_TREE: Check = Check::new("remove-tree", "A removed tree is gone", |step| {
    let top = generate::name();
    let mut model = SandboxModel::new(step);
    model.upload(
        &format!("{top}/{}", generate::path(1..=4)),
        &generate::content(1_000),
    );
    model.remove(&top);
    model.check_listing("");
})
.promised_by(CHECKLIST);

pub const SPACES: Check = Check::new("spaces", "A name with spaces is listed", |step| {
    let name = draw::list(2..=4, generate::word).join(" ");
    let mut model = SandboxModel::new(step);
    model.make_folder(&name);
    model.check_listing("");
})
.promised_by(CHECKLIST);

pub const MISSING_FOLDER: Check = Check::new(
    "missing-folder",
    "The file is there, or the error is clear",
    |step| {
        let (path, content) = (generate::path(2..=4), generate::content(1_000));
        let mut model = SandboxModel::new(step);
        let strict = step
            .sandbox()
            .write(&model.path(&path), &content)
            .switch("strict")
            .attempt();
        if strict.is_ok() {
            // The CLI asks a command whether the folder is there.
            fuzz_host_checks::command::rule_out_exit_code(step.sandbox(), 1);
        }
        check::that(STRICT_IGNORED, strict.is_err(), "a refusal", strict);
        if let Some(refusal) = model.try_upload(&path, &content) {
            advice::missing_convenience(&refusal, "create missing folders");
        }
        model.check();
    },
)
.promised_by(CHECKLIST);

pub const EMPTY_FILE: Check = Check::new(
    "empty-file",
    "An empty file is listed with size 0",
    |step| {
        let mut model = SandboxModel::new(step);
        model.upload(&generate::name(), b"");
        model
            .check_listing("")
            .iter()
            .for_each(advice::default_mode);
    },
)
.promised_by(CHECKLIST);
