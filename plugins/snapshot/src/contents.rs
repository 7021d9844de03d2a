//! What a snapshot holds, what a sandbox made from it can do, and the snapshot's own life.

use fuzz_host_checks::change::Change;
use fuzz_host_checks::listing::{self, LAG};
use fuzz_host_checks::saved::{self, WRONG_TAG};
use fuzz_host_checks::{SandboxModel, lifecycle};
use fuzz_host_sdk::records::Snapshot;
use fuzz_host_sdk::{Failure, Kind, Sandbox, Step, check, draw, generate, org, poll};

const FILTER_IGNORED: Failure = Failure::new(
    Kind::InconsistentState,
    "`snapshot list --sandbox` shows another sandbox's snapshots",
);
const WRONG_DESCRIPTION: Failure = Failure::new(
    Kind::SilentFailure,
    "a snapshot does not have the description that it was given",
);

pub fn all(step: &Step) {
    let (sandbox, mut model) = (step.sandbox(), SandboxModel::new(step));
    model.add_varied_files();
    // A buggy service may copy the last checkpoint or snapshot, not the live disk, so make both.
    draw::part(|| model.checkpoint(&step.name("before")));
    let first = draw::part(|| described(sandbox));
    model.change_everything();
    let tag = draw::maybe(0.5, || format!("v1.{}-x_y", generate::word()));
    let snapshot = model.snapshot(tag.as_deref());
    saved::snapshot_listed(sandbox, &snapshot.record);
    model.change_everything();

    let given = draw::maybe(0.8, || (step.name("GIVEN"), generate::word()));
    let mut booted = model.boot(&snapshot, given.as_slice());
    model.check_manifest(&snapshot);
    draw::part(|| works(step, &mut booted));
    model.check();
    draw::part(|| {
        let others = booted.sandbox().snapshots().run().items;
        // A service may list the snapshot that a sandbox started from among that sandbox's own.
        let foreign = others.iter().find(|it| it.id() != snapshot.record.id());
        check::that(FILTER_IGNORED, foreign.is_none(), "none", foreign);
    });
    draw::part(|| retag(sandbox, &snapshot.record.id()));
    for sort in [None, Some("name")] {
        draw::part(|| {
            let direction = sort.map(|_| draw::weighted(&[(3, "asc"), (1, "desc")]));
            let list = || {
                sandbox
                    .snapshots()
                    .with_each("sort", sort)
                    .with_each("direction", direction)
            };
            listing::pages(1, list, Snapshot::id);
        });
    }
    draw::part(|| sorted(sandbox));
    if let Some(first) = first {
        saved::delete_snapshot(step, sandbox, &first.id());
        org::snapshot(&snapshot.record.id()).run();
        draw::part(|| {
            let call = org::create().with("snapshot", first.id());
            lifecycle::cannot_start(step, call, "a deleted snapshot")
        });
    }
    let orphan = draw::maybe(0.6, || booted.snapshot(None));
    lifecycle::delete(booted.sandbox());
    if let Some(orphan) = orphan {
        saved::snapshot_recorded(&orphan.record);
    }
    // The booted sandbox's writes and the deletes above must not have changed the snapshot.
    draw::part(|| model.boot(&snapshot, &[]));
    model.remove_unusual_files();
    model.remove("");
}

pub fn second_generation(step: &Step) {
    let mut model = SandboxModel::new(step);
    model.change(Change::creating(&generate::tree(1..=8)));
    for _ in 0..2 {
        model.change_everything();
        let snapshot = model.snapshot(None);
        model = model.boot(&snapshot, &[]);
    }
}

/// A snapshot has what a paused sandbox holds, and outlives that sandbox.
pub fn of_a_sandbox_that_ends(step: &Step) {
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
}

fn sorted(sandbox: &Sandbox) {
    let newest_first = draw::boolean(0.5);
    let direction = if newest_first { "desc" } else { "asc" };
    let call = sandbox.snapshots().with("sort", "created");
    let listed = call.with("direction", direction).run().items;
    let times: Vec<String> = listed.iter().map(Snapshot::created_at).collect();
    listing::in_order("snapshot list", &times, newest_first);
}

fn described(sandbox: &Sandbox) -> Snapshot {
    let description = generate::dense_name();
    let call = sandbox.create_snapshot().with("description", &description);
    let snapshot = saved::create_snapshot(call, Some(&generate::word()));
    check::equal(
        WRONG_DESCRIPTION,
        Some(description),
        saved::snapshot_recorded(&snapshot).description(),
    );
    snapshot
}

/// A sandbox from a snapshot does all that a fresh one does.
fn works(step: &Step, booted: &mut SandboxModel) {
    booted.upload("new", &generate::content(1_000));
    booted.check();
    booted.check_download("new");
    booted.check_listing("");
    booted.set(&step.name("VALUE"), &generate::word());
    booted.change_everything();
    booted.check();
    draw::maybe(0.6, || booted.check_pause_and_resume());
    draw::maybe(0.6, || {
        booted.checkpoint(&step.name("booted"));
        booted.change_everything();
        booted.restore(&step.name("booted"));
        booted.check();
    });
}

fn retag(sandbox: &Sandbox, id: &str) {
    let tag = Some(generate::word());
    let read = || org::snapshot(id).run().tag();
    check::equal(
        WRONG_TAG,
        &tag,
        &org::tag_snapshot(id, tag.as_deref()).run(),
    );
    check::equal(WRONG_TAG, &tag, &poll(LAG, read, |now| *now == tag));
    let listed = || saved::listed(sandbox, id).and_then(|it| it.tag());
    check::equal(WRONG_TAG, &tag, &poll(LAG, listed, |now| *now == tag));
    org::tag_snapshot(id, None).run();
    let cleared = poll(LAG, read, |now| *now != tag);
    check::that(
        WRONG_TAG,
        cleared != tag,
        "no tag, or the service's default",
        cleared,
    );
}
