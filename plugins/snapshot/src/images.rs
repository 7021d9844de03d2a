//! What a snapshot holds, what a sandbox made from it can do, and the snapshot's own life.

use fuzz_host_checks::change::{Change, varied_tree};
use fuzz_host_checks::listing::{self, LAG};
use fuzz_host_checks::saved::{self, WRONG_TAG};
use fuzz_host_checks::{Mirror, lifecycle};
use fuzz_host_sdk::records::Snapshot;
use fuzz_host_sdk::{Fault, Kind, Sandbox, Step, check, draw, generate, org, poll};

const FILTER_IGNORED: Fault = Fault::new(
    Kind::InconsistentState,
    "`snapshot list --sandbox` shows another sandbox's snapshots",
);
const WRONG_DESCRIPTION: Fault = Fault::new(
    Kind::SilentFailure,
    "a snapshot does not have the description that it was given",
);

pub fn all(step: &Step) {
    let (sandbox, mut mirror) = (step.sandbox(), Mirror::new(step));
    let mut changes = Change::planting(&varied_tree());
    changes.extend(draw::part(|| {
        Change::Fill(
            "large".to_owned(),
            generate::printout_of(draw::size(1_050_000..=1_200_000)),
        )
    }));
    mirror.change(changes);
    mirror.add_oddities();
    // Either may be what the next snapshot is wrongly made from.
    draw::part(|| mirror.checkpoint(&step.name("before")));
    let first = draw::part(|| described(sandbox));
    mirror.change_everything();
    let image =
        mirror.snapshot(draw::maybe(0.5, || format!("v1.{}-x_y", generate::word())).as_deref());
    saved::snapshot_listed(sandbox, &image.record);
    mirror.change_everything();

    let given = draw::maybe(0.8, || (step.name("GIVEN"), generate::word()));
    let mut booted = mirror.boot(&image, given.as_slice());
    mirror.check_manifest(&image);
    draw::part(|| works(step, &mut booted));
    mirror.check();
    draw::part(|| {
        let others = booted.sandbox().snapshots().run().items;
        // The one that it came from could fairly count as its own.
        let stranger = others.iter().find(|other| other.id() != image.record.id());
        check::that(FILTER_IGNORED, stranger.is_none(), "none", stranger);
    });
    draw::part(|| retag(sandbox, &image.record.id()));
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
        org::snapshot(&image.record.id()).run();
        draw::part(|| {
            lifecycle::cannot_start(
                step,
                org::create().with("snapshot", first.id()),
                "a deleted snapshot",
            )
        });
    }
    let orphan = draw::maybe(0.6, || booted.snapshot(None));
    lifecycle::delete(booted.sandbox());
    if let Some(orphan) = orphan {
        saved::snapshot_recorded(&orphan.record);
    }
    // Neither that sandbox's writes and end nor the loss of an older snapshot have touched this one.
    draw::part(|| mirror.boot(&image, &[]));
    mirror.remove_oddities();
    mirror.remove("");
}

pub fn second_generation(step: &Step) {
    let mut mirror = Mirror::new(step);
    mirror.change(Change::planting(&generate::tree(1..=8)));
    for _ in 0..2 {
        mirror.change_everything();
        let image = mirror.snapshot(None);
        mirror = mirror.boot(&image, &[]);
    }
}

/// A snapshot has what a paused sandbox holds, and outlives that sandbox.
pub fn of_a_sandbox_that_ends(step: &Step) {
    let mut mirror = Mirror::of(step, lifecycle::create(org::create()));
    mirror.change(Change::planting(&generate::tree(1..=8)));
    mirror.pause();
    let asleep = mirror.try_snapshot();
    mirror.resume_if_paused();
    mirror.check();
    let image = asleep.unwrap_or_else(|| mirror.snapshot(None));
    lifecycle::delete(mirror.sandbox());
    // A service may forget an ended sandbox, and refuse to filter by it.
    if mirror.sandbox().get().attempt().is_ok() && mirror.sandbox().snapshots().attempt().is_ok() {
        saved::snapshot_listed(mirror.sandbox(), &image.record);
    }
    let mut booted = mirror.boot(&image, &[]);
    // The service may refuse to delete a snapshot that is in use, but not pull it away.
    let _ = org::delete_snapshot(&image.record.id()).attempt();
    booted.pause();
    booted.resume();
    booted.check();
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
fn works(step: &Step, booted: &mut Mirror) {
    booted.upload("new", &generate::content(1_000));
    booted.check();
    booted.check_download("new");
    booted.check_listing("");
    booted.set(&step.name("VALUE"), &generate::word());
    booted.change_everything();
    booted.check();
    draw::maybe(0.6, || {
        booted.pause();
        booted.resume();
        booted.check();
    });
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
