//! The core checks of the file commands.

use fuzz_host_checks::Mirror;
use fuzz_host_checks::change::Change;
use fuzz_host_sdk::{Fault, Kind, Step, advice, check, draw, generate};

const STRICT_IGNORED: Fault = Fault::new(
    Kind::SilentFailure,
    "`fs cp --strict` copies into a missing folder",
);

pub fn nested_folders(step: &Step) {
    let (parent, leaf) = (generate::path(1..=4), generate::name());
    let mut mirror = Mirror::new(step);
    mirror.make_folder(&format!("{parent}/{leaf}"));
    mirror.check_listing(&parent);
}

pub fn round_trip(step: &Step) {
    let (name, content) = (generate::name(), generate::content(1 << 17));
    let mut mirror = Mirror::new(step);
    mirror.upload(&name, &content);
    mirror.check_download(&name);
}

pub fn listing(step: &Step) {
    let mut mirror = Mirror::new(step);
    mirror.change(Change::planting(&generate::tree(2..=6)));
    mirror.check_listing("");
}

pub fn remove_file(step: &Step) {
    let name = generate::name();
    let mut mirror = Mirror::new(step);
    mirror.upload(&name, &generate::content(1_000));
    mirror.remove(&name);
    mirror.check_listing("");
}

pub fn remove_tree(step: &Step) {
    let top = generate::name();
    let mut mirror = Mirror::new(step);
    mirror.upload(
        &format!("{top}/{}", generate::path(1..=4)),
        &generate::content(1_000),
    );
    mirror.remove(&top);
    mirror.check_listing("");
}

pub fn spaces(step: &Step) {
    let name = draw::list(2..=4, generate::word).join(" ");
    let mut mirror = Mirror::new(step);
    mirror.make_folder(&name);
    mirror.check_listing("");
}

pub fn missing_folder(step: &Step) {
    let (path, content) = (generate::path(2..=4), generate::content(1_000));
    let mut mirror = Mirror::new(step);
    let strict = step
        .sandbox()
        .write(&mirror.path(&path), &content)
        .switch("strict")
        .attempt();
    check::that(STRICT_IGNORED, strict.is_err(), "a refusal", strict);
    if let Some(refusal) = mirror.try_upload(&path, &content) {
        advice::missing_convenience(&refusal, "create missing folders");
    }
    mirror.check();
}

pub fn empty_file(step: &Step) {
    let mut mirror = Mirror::new(step);
    mirror.upload(&generate::name(), b"");
    mirror
        .check_listing("")
        .iter()
        .for_each(advice::default_mode);
}
