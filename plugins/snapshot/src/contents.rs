//! What a snapshot holds, and what a sandbox made from it can do.

use std::cell::RefMut;

use fuzz_host_checks::change::{Change, DETAIL_KINDS, REGULAR_KINDS};
use fuzz_host_checks::{SandboxModel, SavedSnapshot, lifecycle, saved};
use fuzz_host_sdk::{Check, Step, check, draw, generate, org};

const SNAPSHOT: &str = "the API reference, Create Snapshot";

/// A snapshot of every kind of file, and the model of the sandbox, which has changed since.
pub fn taken(step: &Step) -> RefMut<'static, (SandboxModel<'static>, SavedSnapshot)> {
    step.shared("taken", |step| {
        let mut model = SandboxModel::new(step).plain();
        // A buggy service may copy the last checkpoint, and not the live disk.
        draw::part(|| model.checkpoint(&step.name("before")));
        model.add_regular_files();
        model.add_details();
        let (_, record) = step
            .sandbox()
            .create_snapshot()
            .with("tag", generate::word())
            .run();
        let snapshot = model.with_state(record);
        model.clear();
        model.write("later");
        (model, snapshot)
    })
}

/// A sandbox that started from that snapshot.
pub fn booted(step: &Step) -> RefMut<'static, SandboxModel<'static>> {
    step.shared("booted", |step| {
        let (model, snapshot) = &*taken(step);
        model.boot_unchecked(snapshot, &[])
    })
}

/// An empty model in that sandbox.
fn in_booted(step: &Step) -> SandboxModel<'_> {
    SandboxModel::of(step, booted(step).sandbox().clone()).plain()
}

pub const FILES: Check = Check::new("files", "A snapshot holds every file", |step| {
    booted(step).check_kinds(REGULAR_KINDS);
})
.promised_by(SNAPSHOT);

pub const DETAILS: Check = Check::new("details", "A snapshot holds links and modes", |step| {
    let booted = booted(step);
    booted.check_kinds(DETAIL_KINDS);
    booted.check_unusual_kinds();
});

pub const MANIFEST: Check = Check::new("manifest", "A snapshot's record fits its files", |step| {
    let (model, snapshot) = &*taken(step);
    model.check_manifest(snapshot);
    if !snapshot.lists_its_files() {
        check::skip("the record has no list of files");
    }
})
.promised_by("the schema of the reply of `snapshot get`");

pub const WORKS: Check = Check::new("works", "A sandbox from a snapshot takes writes", |step| {
    let mut model = in_booted(step);
    model.upload("new", &generate::content(1_000));
    model.check();
    model.check_download("new");
    model.check_listing("");
    model.set(&step.name("VALUE"), &generate::word());
    model.check();
})
.promised_by("the fix of agentuity/sdk#1120");

pub const PAUSES: Check = Check::new(
    "pauses",
    "A sandbox from a snapshot can be paused",
    |step| {
        let mut model = in_booted(step);
        model.write("new");
        model.set(&step.name("VALUE"), &generate::word());
        model.check();
        model.check_pause_and_resume();
    },
);

pub const RESTORES: Check = Check::new(
    "restores",
    "A sandbox from a snapshot can be restored",
    |step| {
        let mut model = SandboxModel::of(step, booted(step).sandbox().clone());
        model.add_details();
        model.checkpoint(&step.name("booted"));
        model.change_everything();
        model.restore(&step.name("booted"));
        model.check();
    },
);

/// It comes after the other checks of the booted sandbox, since it deletes that.
pub const OUTLIVES: Check = Check::new("outlives", "A snapshot outlives its sandbox", |step| {
    let mut model = in_booted(step);
    let untagged = model.snapshot(None);
    lifecycle::delete(model.sandbox());
    saved::snapshot_recorded(&untagged.record);
})
.promised_by("the fix of agentuity/sdk#1422, and the API reference, Get Snapshot");

pub const UNCHANGED: Check =
    Check::new("unchanged", "Using a snapshot does not change it", |step| {
        let (model, snapshot) = &*taken(step);
        let given = draw::maybe(0.8, || (step.name("GIVEN"), generate::word()));
        let again = model.boot_unchecked(snapshot, given.as_slice());
        again.check_kinds(&[]);
        let mut variables = SandboxModel::of(step, again.sandbox().clone());
        variables.created_with(given.as_slice());
        variables.check();
    })
    .promised_by(SNAPSHOT);

pub const SECOND_GENERATION: Check = Check::new(
    "second-generation",
    "A snapshot can be of a snapshot",
    |step| {
        let mut model = SandboxModel::new(step);
        model.change(Change::creating(&generate::tree(1..=8)));
        for _ in 0..2 {
            model.change_everything();
            let snapshot = model.snapshot(None);
            model = model.boot(&snapshot, &[]);
        }
    },
);

/// A snapshot has what a paused sandbox holds, and outlives that sandbox.
pub const OF_PAUSED: Check = Check::new("of-paused", "A paused sandbox can be saved", |step| {
    let mut model = SandboxModel::of(step, lifecycle::create(org::create()));
    model.change(Change::creating(&generate::tree(1..=8)));
    model.pause();
    let asleep = model.try_snapshot();
    model.resume_if_paused();
    model.check();
    let snapshot = asleep.unwrap_or_else(|| model.snapshot(None));
    lifecycle::delete(model.sandbox());
    // A service may forget an ended sandbox, and refuse to filter by it.
    if model.sandbox().get().attempt().is_ok() && model.sandbox().snapshots().attempt().is_ok() {
        saved::snapshot_listed(model.sandbox(), &snapshot.record);
    }
    let mut booted = model.boot(&snapshot, &[]);
    // Deleting a snapshot that is in use may be refused, but must not break the sandbox.
    let _ = org::delete_snapshot(&snapshot.record.id()).attempt();
    booted.check_pause_and_resume();
});
