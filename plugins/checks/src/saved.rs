//! What must hold of the records of checkpoints and snapshots.

use fuzz_host_sdk::records::{Checkpoint, Snapshot};
use fuzz_host_sdk::{Call, Failure, Judgement, Kind, Sandbox, Step, check, org, poll};

use crate::listing::{LAG, MAX_PAGE};

const CHECKPOINT_STAYS: Failure = Failure::new(
    Kind::InconsistentState,
    "a deleted checkpoint is still listed",
);
const SNAPSHOT_UNLISTED: Failure = Failure::new(
    Kind::InconsistentState,
    "a snapshot is missing from `snapshot list`",
);
const SNAPSHOT_STAYS: Failure =
    Failure::new(Kind::InconsistentState, "a deleted snapshot is still there");
const SNAPSHOT_DISAGREES: Failure = Failure::new(
    Kind::InconsistentState,
    "a snapshot's record changes between commands",
);
const SNAPSHOT_MISNAMED: Failure = Failure::new(
    Kind::InconsistentState,
    "a snapshot does not get the name that it was given",
);
pub const WRONG_TAG: Failure = Failure::new(
    Kind::InconsistentState,
    "a snapshot does not have the tag that it was given",
);
const EMPTY_REPLY: Failure = Failure::new(
    Kind::MalformedReply,
    "the CLI fails on a delete that is answered with 204",
);

/// Each of `present` is listed once, and none of `absent` is. `after` names the preceding event,
/// for the label. Gives all the listed names.
pub fn checkpoints_are(
    sandbox: &Sandbox,
    present: &[&str],
    absent: &[&str],
    after: &str,
) -> Vec<String> {
    let count =
        |names: &[String], name: &str| names.iter().filter(|listed| *listed == name).count();
    let has_all = |names: &[String]| present.iter().all(|name| count(names, name) == 1);
    let has_none = |names: &[String]| absent.iter().all(|name| count(names, name) == 0);
    let read = || {
        sandbox
            .checkpoints()
            .run()
            .iter()
            .map(Checkpoint::name)
            .collect::<Vec<_>>()
    };
    let names = poll(LAG, read, |names| has_all(names) && has_none(names));
    let failure = Failure::composed(
        Kind::InconsistentState,
        format!("a checkpoint is not listed once after {after}"),
    );
    let missing = present.iter().find(|name| count(&names, name) != 1);
    let staying = absent.iter().find(|name| count(&names, name) != 0);
    check::that(
        failure.judged(missing.map(|name| Judgement::listed("checkpoints", ("name", name)))),
        has_all(&names),
        format_args!("a listing with {present:?}"),
        &names,
    );
    check::that(
        CHECKPOINT_STAYS
            .judged(staying.map(|name| Judgement::unlisted("checkpoints", ("name", name)))),
        has_none(&names),
        format_args!("a listing without {absent:?}"),
        &names,
    );
    names
}

/// Deletes a checkpoint or a snapshot. The API's reference gives 204 as the reply, on which the CLI
/// fails although the delete is done. That bug is the CLI's, so it has a label of its own.
pub fn delete(step: &Step, call: Call<()>) {
    if !step.uses_cli() {
        return call.run();
    }
    let label = format!("`{}` fails on valid input", call.name());
    if let Err(refusal) = call.attempt() {
        let answered_with_error = refusal.status().is_some_and(|status| status >= 400);
        let failure = if answered_with_error {
            Failure::composed(Kind::InconsistentState, label)
        } else {
            EMPTY_REPLY
        };
        check::fail(
            failure.judged(Judgement::succeeds()),
            "success",
            refusal.message(),
        );
    }
}

/// Creates a snapshot, which gets the host's name and the tag, if there is one.
pub fn create_snapshot(call: Call<(String, Snapshot)>, tag: Option<&str>) -> Snapshot {
    let (name, snapshot) = call.with_each("tag", tag).run();
    check::equal(SNAPSHOT_MISNAMED, name, snapshot.name());
    // Without a tag, the service may choose one, such as `latest`.
    if tag.is_some() {
        check::equal(
            WRONG_TAG.judged(Judgement::field("tag", [tag])),
            tag,
            snapshot.tag().as_deref(),
        );
    }
    snapshot
}

/// `snapshot get` says what `snapshot create` said. Gives the reply.
pub fn snapshot_recorded(created: &Snapshot) -> Snapshot {
    let got = org::snapshot(&created.id()).run();
    same_snapshot(created, &got);
    got
}

/// The sandbox's `snapshot list` says what `snapshot create` said.
pub fn snapshot_listed(sandbox: &Sandbox, created: &Snapshot) {
    match poll(LAG, || listed(sandbox, &created.id()), Option::is_some) {
        Some(entry) => same_snapshot(created, &entry),
        None => check::fail(
            SNAPSHOT_UNLISTED.judged(Judgement::listed(
                "snapshots",
                ("snapshotId", &created.id()),
            )),
            format_args!("an entry for {}", created.id()),
            "none",
        ),
    }
}

/// Deletes a snapshot, and sees that it is gone.
pub fn delete_snapshot(step: &Step, sandbox: &Sandbox, id: &str) {
    delete(step, org::delete_snapshot(id));
    let found = poll(
        LAG,
        || listed(sandbox, id).or_else(|| org::snapshot(id).attempt().ok()),
        Option::is_none,
    );
    let judgement = found.as_ref().map(|it| match it.fields().command() {
        "snapshot get" => Judgement::is_refused(),
        _ => Judgement::unlisted("snapshots", ("snapshotId", id)),
    });
    check::that(
        SNAPSHOT_STAYS.judged(judgement),
        found.is_none(),
        "it is neither listed nor found",
        found,
    );
}

/// The snapshot's entry in its sandbox's `snapshot list`.
pub fn listed(sandbox: &Sandbox, id: &str) -> Option<Snapshot> {
    let page = sandbox.snapshots().with("limit", MAX_PAGE).run();
    page.items.into_iter().find(|snapshot| snapshot.id() == id)
}

fn same_snapshot(created: &Snapshot, later: &Snapshot) {
    let facts = |snapshot: &Snapshot| {
        (
            snapshot.id(),
            snapshot.name(),
            snapshot.size_bytes(),
            snapshot.file_count(),
        )
    };
    check::equal(WRONG_TAG, created.tag(), later.tag());
    check::equal(SNAPSHOT_DISAGREES, facts(created), facts(later));
    // Reading the field fails the step if either record lacks it.
    let _ = (created.created_at(), later.created_at());
    fuzz_host_sdk::advice::same_format("createdAt", created.fields(), later.fields());
}
