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
    // The first may hide a cache that the second would be served from.
    let first = draw::part(|| described(sandbox));
    mirror.change_everything();
    let image =
        mirror.snapshot(draw::maybe(0.5, || format!("v1.{}-x_y", generate::word())).as_deref());
    saved::snapshot_listed(sandbox, &image.record);
    mirror.change_everything();

    let mut booted = mirror.boot(&image);
    mirror.check_manifest(&image);
    draw::part(|| works(step, &mut booted));
    mirror.check();
    draw::part(|| {
        let others = booted.sandbox().snapshots().run().items;
        // The one that it came from could fairly count as its own.
        let stranger = others.iter().find(|other| other.id() != image.record.id());
        check::that(FILTER_IGNORED, stranger.is_none(), "none", stranger);
    });
    draw::part(|| retag(&image.record.id()));
    draw::part(|| listing::pages(1, || sandbox.snapshots(), Snapshot::id));
    if let Some(first) = first {
        saved::delete_snapshot(step, sandbox, &first.id());
        org::snapshot(&image.record.id()).run();
    }
    lifecycle::delete(booted.sandbox());
    mirror.remove("");
}

pub fn second_generation(step: &Step) {
    let mut mirror = Mirror::new(step);
    mirror.change(Change::planting(&generate::tree(1..=8)));
    for _ in 0..2 {
        mirror.change_everything();
        let image = mirror.snapshot(None);
        mirror = mirror.boot(&image);
    }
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

fn retag(id: &str) {
    let tag = Some(generate::word());
    let read = || org::snapshot(id).run().tag();
    check::equal(
        WRONG_TAG,
        &tag,
        &org::tag_snapshot(id, tag.as_deref()).run(),
    );
    check::equal(WRONG_TAG, &tag, &poll(LAG, read, |now| *now == tag));
    org::tag_snapshot(id, None).run();
    let cleared = poll(LAG, read, |now| *now != tag);
    check::that(
        WRONG_TAG,
        cleared != tag,
        "no tag, or the service's default",
        cleared,
    );
}
