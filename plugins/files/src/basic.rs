//! The core checks of the file commands.

use fuzz_host_checks::SandboxModel;
use fuzz_host_checks::change::Change;
use fuzz_host_sdk::{Failure, Kind, Step, advice, check, draw, generate};

const STRICT_IGNORED: Failure = Failure::new(
    Kind::SilentFailure,
    "`fs cp --strict` copies into a missing folder",
);

pub fn nested_folders(step: &Step) {
    let (parent, leaf) = (generate::path(1..=4), generate::name());
    let mut model = SandboxModel::new(step);
    model.make_folder(&format!("{parent}/{leaf}"));
    model.check_listing(&parent);
}

pub fn round_trip(step: &Step) {
    let (name, content) = (generate::name(), generate::content(1 << 17));
    let mut model = SandboxModel::new(step);
    model.upload(&name, &content);
    model.check_download(&name);
}

pub fn listing(step: &Step) {
    let mut model = SandboxModel::new(step);
    model.change(Change::creating(&generate::tree(2..=6)));
    model.check_listing("");
}

pub fn remove_file(step: &Step) {
    let name = generate::name();
    let mut model = SandboxModel::new(step);
    model.upload(&name, &generate::content(1_000));
    model.remove(&name);
    model.check_listing("");
}

pub fn remove_tree(step: &Step) {
    let top = generate::name();
    let mut model = SandboxModel::new(step);
    model.upload(
        &format!("{top}/{}", generate::path(1..=4)),
        &generate::content(1_000),
    );
    model.remove(&top);
    model.check_listing("");
}

pub fn spaces(step: &Step) {
    let name = draw::list(2..=4, generate::word).join(" ");
    let mut model = SandboxModel::new(step);
    model.make_folder(&name);
    model.check_listing("");
}

pub fn missing_folder(step: &Step) {
    let (path, content) = (generate::path(2..=4), generate::content(1_000));
    let mut model = SandboxModel::new(step);
    let strict = step
        .sandbox()
        .write(&model.path(&path), &content)
        .switch("strict")
        .attempt();
    check::that(STRICT_IGNORED, strict.is_err(), "a refusal", strict);
    if let Some(refusal) = model.try_upload(&path, &content) {
        advice::missing_convenience(&refusal, "create missing folders");
    }
    model.check();
}

pub fn empty_file(step: &Step) {
    let mut model = SandboxModel::new(step);
    model.upload(&generate::name(), b"");
    model
        .check_listing("")
        .iter()
        .for_each(advice::default_mode);
}
