//! Each field of the records of checkpoints and snapshots, against what happened and against their other views.

use fuzz_host_checks::fields::{agree, is, is_recent, wrong, year};
use fuzz_host_checks::listing::{self, LAG, MAX_PAGE};
use fuzz_host_checks::{command, lifecycle, saved};
use fuzz_host_sdk::records::Phase;
use fuzz_host_sdk::{Call, Check, Failure, Fields, Kind, check, incidentally, org, poll};

const TWINS: Failure = Failure::new(
    Kind::InconsistentState,
    "`snapshot create` makes more than one snapshot",
);

pub const CHECKPOINT: Check = Check::new("checkpoint", "A checkpoint's record is true", |step| {
    let (sandbox, names, year) = (
        step.sandbox(),
        ["first", "second"].map(|it| step.name(it)),
        year(step.sandbox()),
    );
    let [first, second] = names
        .each_ref()
        .map(|name| sandbox.create_checkpoint(name).run());
    let parent = second.fields().get::<String>("parent");
    check::that(
        wrong(second.fields(), "parent"),
        [first.name(), first.id()].contains(&parent),
        first.name(),
        parent,
    );
    is_recent(second.fields(), &["createdAt"], year);
    saved::checkpoints_are(sandbox, &[&names[1]], &[], "`checkpoint create`");
    for entry in sandbox
        .checkpoints()
        .run()
        .iter()
        .filter(|it| it.name() == names[1])
    {
        is(entry.fields(), "id", second.id());
        agree(entry.fields(), second.fields(), &["parent"]);
        is_recent(entry.fields(), &["createdAt"], year);
    }
})
.promised_by("the schema of the replies of `checkpoint`");

pub const SNAPSHOT: Check = Check::new(
    "snapshot",
    "A snapshot's record is true, and so is its sandboxes'",
    |step| {
        let (sandbox, year) = (step.sandbox(), year(step.sandbox()));
        command::shell(
            sandbox,
            &format!(
                "cd {} && printf text > file && chmod 640 file",
                step.folder()
            ),
        );
        let made = saved::create_snapshot(
            sandbox.create_snapshot().with("description", "kept"),
            Some("v1"),
        );
        // An answer from before the sandbox would then be wrong.
        org::snapshot(&made.id()).incidental().run();
        let booted = lifecycle::ready(org::create().with("snapshot", made.id()).incidental());
        let users = |it: &Fields| {
            it.get::<Option<Vec<Fields>>>("sandboxes")
                .unwrap_or_default()
        };
        let got = poll(
            LAG,
            || org::snapshot(&made.id()).run(),
            |it| !users(it.fields()).is_empty() || step.uses_sdk(),
        );
        let ids = Vec::from_iter(
            users(got.fields())
                .iter()
                .map(|it| it.get::<String>("sandboxId")),
        );
        // The CLI adds this field, from a listing of its own.
        if !step.uses_sdk() {
            check::equal(wrong(got.fields(), "sandboxes"), vec![booted.id()], ids);
            is_recent(&users(got.fields())[0], &["createdAt"], year);
        }
        let entry = poll(LAG, || saved::listed(sandbox, &made.id()), Option::is_some);
        let all = sandbox
            .snapshots()
            .with("limit", MAX_PAGE)
            .incidental()
            .run()
            .items;
        let namesakes = all.iter().filter(|it| it.name() == made.name()).count();
        check::that(TWINS, namesakes <= 1, "one snapshot of its name", namesakes);
        for record in [&made, &got]
            .into_iter()
            .chain(&entry)
            .map(|it| it.fields())
        {
            is_recent(record, &["createdAt"], year);
            is(record, "description", "kept");
            is(record, "public", false);
        }
        let files = got
            .fields()
            .get::<Option<Vec<Fields>>>("files")
            .unwrap_or_default();
        let ending = format!(
            "{}/file",
            step.folder_path().rsplit('/').next().unwrap_or_default()
        );
        for file in files
            .iter()
            .filter(|it| it.get::<String>("path").ends_with(&ending))
        {
            check::equal(wrong(file, "mode"), 0o640, file.get::<u64>("mode") & 0o777);
        }
        let origin = booted.get().run();
        for (field, right) in [
            ("snapshot.id", made.id()),
            ("snapshot.name", made.name()),
            ("snapshot.tag", "v1".to_owned()),
        ] {
            is(origin.fields(), field, right);
        }
        is(origin.fields(), "snapshot.public", false);
        let owner = &origin.fields().json()["snapshot"]["org"];
        let listed = incidentally(|| listing::shows(&booted, Phase::Ready));
        is(listed.fields(), "orgId", owner["id"].clone());
        is(listed.fields(), "orgName", owner["name"].clone());
        is(
            &Call::new("snapshot tag")
                .with("snapshot", made.id())
                .with("tag", "v2")
                .run()
                .fields(),
            "snapshotId",
            made.id(),
        );
        incidentally(|| lifecycle::delete(&booted));
    },
);
