//! What the service says about snapshots: tags, listings and deletes.

use std::cell::RefMut;

use fuzz_host_checks::lifecycle;
use fuzz_host_checks::listing::{self, LAG};
use fuzz_host_checks::saved::{self, WRONG_TAG};
use fuzz_host_sdk::records::Snapshot;
use fuzz_host_sdk::{Check, Failure, Kind, Step, check, draw, generate, org, poll};

use crate::contents::{booted, taken};

const FILTER_IGNORED: Failure = Failure::new(
    Kind::InconsistentState,
    "`snapshot list --sandbox` shows another sandbox's snapshots",
);
const WRONG_DESCRIPTION: Failure = Failure::new(
    Kind::SilentFailure,
    "a snapshot does not have the description that it was given",
);

const LIST: &str = "the API reference, List Snapshots";

/// A second snapshot of the same sandbox, with the tag and the description that it was given.
fn second(step: &Step) -> RefMut<'static, (Snapshot, String, String)> {
    step.shared("second", |step| {
        drop(taken(step));
        let (tag, description) = (
            format!("v1.{}-x_y", generate::word()),
            generate::dense_name(),
        );
        let call = step.sandbox().create_snapshot().with("tag", &tag);
        (
            call.with("description", &description).run().1,
            tag,
            description,
        )
    })
}

pub const DESCRIBED: Check = Check::new(
    "described",
    "A snapshot has its tag and description",
    |step| {
        let (snapshot, tag, description) = &*second(step);
        check::input("tag", || {
            check::equal(WRONG_TAG, Some(tag), snapshot.tag().as_ref())
        });
        let recorded = saved::snapshot_recorded(snapshot).description();
        check::equal(WRONG_DESCRIPTION, Some(description), recorded.as_ref());
        saved::snapshot_listed(step.sandbox(), snapshot);
    },
)
.promised_by("the help of `snapshot create`");

pub const FILTER: Check = Check::new("filter", "A sandbox lists only its own snapshots", |step| {
    drop(second(step));
    let listed = booted(step).sandbox().snapshots().run().items;
    // A service may list the snapshot that a sandbox started from among that sandbox's own.
    let foreign = listed
        .iter()
        .find(|it| it.id() != taken(step).1.record.id());
    check::that(FILTER_IGNORED, foreign.is_none(), "none", foreign);
})
.promised_by(LIST);

pub const PAGES: Check = Check::new("pages", "`snapshot list` sorts, and then pages", |step| {
    drop(second(step));
    let all = || step.sandbox().snapshots();
    check::input("unsorted", || listing::pages(1, all, Snapshot::id));
    for direction in ["asc", "desc"] {
        let by_name = || all().with("sort", "name").with("direction", direction);
        check::input(&format!("by name, {direction}"), || {
            listing::pages(1, by_name, Snapshot::id)
        });
    }
    let direction = draw::pick(&["asc", "desc"]);
    let listed = all()
        .with("sort", "created")
        .with("direction", direction)
        .run()
        .items;
    let times: Vec<String> = listed.iter().map(Snapshot::created_at).collect();
    listing::in_order("snapshot list", &times, direction == "desc");
})
.promised_by(LIST);

pub const RETAG: Check = Check::new("retag", "A tag can be changed and cleared", |step| {
    let (id, tag) = (taken(step).1.record.id(), Some(generate::word()));
    let read = || org::snapshot(&id).run().tag();
    check::equal(
        WRONG_TAG,
        &tag,
        &org::tag_snapshot(&id, tag.as_deref()).run(),
    );
    check::equal(WRONG_TAG, &tag, &poll(LAG, read, |now| *now == tag));
    let listed = || saved::listed(step.sandbox(), &id).and_then(|it| it.tag());
    check::input("the listing", || {
        check::equal(WRONG_TAG, &tag, &poll(LAG, listed, |now| *now == tag))
    });
    org::tag_snapshot(&id, None).run();
    let cleared = poll(LAG, read, |now| *now != tag);
    check::that(
        WRONG_TAG,
        cleared != tag,
        "no tag, or the service's default",
        cleared,
    );
})
.promised_by("the help of `snapshot tag`");

/// It comes after the other checks of the second snapshot.
pub const DELETED: Check = Check::new("deleted", "A deleted snapshot starts nothing", |step| {
    let id = second(step).0.id();
    saved::delete_snapshot(step, step.sandbox(), &id);
    org::snapshot(&taken(step).1.record.id()).run();
    lifecycle::cannot_start(
        step,
        org::create().with("snapshot", id),
        "a deleted snapshot",
    );
})
.promised_by("the API reference, Delete Snapshot");
