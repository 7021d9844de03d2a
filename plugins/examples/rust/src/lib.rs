//! A plugin in Rust: one action that needs no grant to run, and one that does.

use std::time::Duration;

use fuzz_host_sdk::records::Snapshot;
use fuzz_host_sdk::{Action, Check, Failure, Grant, Kind, check, generate, plugin, poll};

const STALE_BYTES: Failure = Failure::new(
    Kind::CorruptData,
    "an overwritten file is not its new content",
);
const MISSING_SNAPSHOT: Failure =
    Failure::new(Kind::InconsistentState, "two snapshots are not both listed");

const SHORTER: Check = Check::new("shorter", "A file has its last content", |step| {
    let (sandbox, path) = (step.sandbox(), step.path(&generate::word()));
    let content = generate::content(50_000);
    let shorter = &content[content.len() / 2..];
    sandbox.write(&path, &content).run();
    sandbox.write(&path, shorter).run();
    check::same_bytes(STALE_BYTES, shorter, sandbox.read(&path).run());
})
.promised_by("the help of `fs cp`");

const LISTED: Check = Check::new("listed", "Both snapshots are listed", |step| {
    let sandbox = step.sandbox();
    let ids = [(); 2].map(|()| sandbox.create_snapshot().run().1.id());
    let has_both = |listed: &Vec<Snapshot>| {
        ids.iter()
            .all(|id| listed.iter().any(|snapshot| snapshot.id() == *id))
    };
    // A listing may lag, so it gets time to catch up.
    let listed = poll(
        Duration::from_secs(30),
        || sandbox.snapshots().run().items,
        has_both,
    );
    check::that(
        MISSING_SNAPSHOT,
        has_both(&listed),
        ids.join(" and "),
        listed,
    );
});

plugin! {
    "Files" => [Action::of_checks("rs-overwrite", "Overwrites a file with less", &[SHORTER]).needs(&[Grant::File])],
    "Snapshot" => [
        Action::of_checks("rs-snapshots", "Takes two snapshots", &[LISTED]).needs(&[Grant::Create, Grant::File]),
    ],
}
