//! Each command of a snapshot, in each of its states and by each of its names.

use fuzz_host_checks::listing::LAG;
use fuzz_host_checks::{command, errors, file_not_in_snapshot, lifecycle, saved};
use fuzz_host_sdk::records::Snapshot;
use fuzz_host_sdk::{Check, Failure, Kind, Step, check, generate, incidentally, org, poll};

use crate::names::reuse;
use crate::states::at_once;

const TAG: &str = "v1";

/// `printed` is what a sandbox from the snapshot has in the file that tells it from all others.
fn is_from_it(word: &str, printed: &str) {
    let failure = Failure::new(
        Kind::CorruptData,
        "a sandbox does not start from the snapshot that it names",
    );
    check::equal(
        failure.explained_by([file_not_in_snapshot()]),
        word,
        printed.trim_end(),
    );
}

/// A snapshot, the file that tells it from all others, and that file's text.
fn take(step: &Step) -> (Snapshot, String, String) {
    let (file, word) = (step.path("file"), generate::word());
    command::shell(step.sandbox(), &format!("echo {word} > {file}"));
    (
        saved::create_snapshot(step.sandbox().create_snapshot().incidental(), Some(TAG)),
        file,
        word,
    )
}

/// `run` from the snapshot finds the file, if it is accepted.
fn runs(reference: &str, file: &str, word: &str) {
    if let Some((_, output)) =
        errors::may_refuse(org::run(["cat", file]).with("snapshot", reference), "")
    {
        is_from_it(word, &output.combined());
    }
}

/// A service may take only ids and tags.
pub const BY_NAME: Check = Check::new("snapshot-names", "A snapshot's name leads to it", |step| {
    let (old, ..) = take(step);
    let (file, word) = (step.path("file"), "newer");
    incidentally(|| saved::delete_snapshot(step, step.sandbox(), &old.id()));
    command::shell(step.sandbox(), &format!("echo {word} > {file}"));
    let (name, _) = reuse(
        step.sandbox().create_snapshot().with("tag", TAG),
        &old.name(),
        "its snapshot is deleted",
    );
    for (kind, reference) in [
        ("its name", name.clone()),
        ("its name and tag", format!("{name}:{TAG}")),
    ] {
        check::input(kind, || {
            if let Some(sandbox) =
                errors::may_refuse(org::create().with("snapshot", &reference), "")
            {
                lifecycle::settles(&sandbox);
                is_from_it(
                    word,
                    &command::read(&sandbox, &format!("cat {file} 2>/dev/null")),
                );
                incidentally(|| lifecycle::delete(&sandbox));
            }
            runs(&reference, &file, word);
        });
    }
});

pub const STATES: Check = Check::new(
    "snapshot-states",
    "A snapshot works while in use, and not once deleted",
    |step| {
        const GONE: &str = "a deleted snapshot";
        let (snapshot, file, word) = take(step);
        let id = snapshot.id();
        let user = lifecycle::ready(org::create().with("snapshot", &id).incidental());
        saved::snapshot_recorded(&snapshot);
        errors::may_put_off(org::tag_snapshot(&id, Some("v2")));
        runs(&id, &file, &word);
        let deleted_in_use = errors::may_put_off(org::delete_snapshot(&id).incidental()).is_some();
        is_from_it(
            &word,
            &command::read(&user, &format!("cat {file} 2>/dev/null")),
        );
        incidentally(|| lifecycle::delete(&user));
        if !deleted_in_use {
            saved::delete(step, org::delete_snapshot(&id));
        }
        poll(
            LAG,
            || org::snapshot(&id).incidental().attempt(),
            Result::is_err,
        )
        .ok();
        check::input("`snapshot get`", || {
            errors::refuses(org::snapshot(&id), GONE, "")
        });
        check::input("`snapshot tag`", || {
            errors::refuses(org::tag_snapshot(&id, Some("v3")), GONE, "")
        });
        check::input("`snapshot delete`", || {
            errors::may_refuse(org::delete_snapshot(&id).incidental(), "")
        });
        check::input("`run`", || {
            errors::refuses(org::run(["true"]).with("snapshot", &id), GONE, "")
        });
    },
);

pub const AT_ONCE: Check = Check::new("at-once", "Tags, runs and deletes can overlap", |step| {
    let (snapshot, file, word) = take(step);
    let id = snapshot.id();
    let tagged = Vec::from_iter(
        at_once(
            ["a", "b"]
                .map(|tag| org::tag_snapshot(&id, Some(tag)))
                .into(),
        )
        .into_iter()
        .flatten(),
    );
    errors::needs_one_accepted(tagged.len());
    let is_one = |tag: &Option<String>| tagged.contains(tag);
    let tag = poll(LAG, || org::snapshot(&id).run().tag(), is_one);
    check::that(
        saved::WRONG_TAG,
        is_one(&tag),
        format_args!("one of {tagged:?}"),
        tag,
    );
    for (sandbox, output) in at_once(
        [(); 2]
            .map(|()| org::run(["cat", &file]).with("snapshot", &id))
            .into(),
    )
    .into_iter()
    .flatten()
    {
        is_from_it(&word, &output.combined());
        lifecycle::ends(&sandbox);
    }
    at_once(
        [(); 2]
            .map(|()| org::delete_snapshot(&id).incidental())
            .into(),
    );
});
