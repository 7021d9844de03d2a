//! Each field of each record, against what happened and against the record's other views.
//!
//! A field that the schema makes optional may be missing. One that is there must be true.

use std::time::Duration;

use fuzz_host_checks::heartbeat::Heartbeat;
use fuzz_host_checks::listing::{self, LAG, MAX_PAGE};
use fuzz_host_checks::{SandboxModel, command, executions, jobs, lifecycle, saved};
use fuzz_host_sdk::records::{Event, Phase};
use fuzz_host_sdk::{
    Call, Check, Failure, Fields, Judgement, Kind, Sandbox, check, incidentally, org, poll,
};
use serde_json::{Value, json};

use crate::probes::has_same_details;

fn wrong(record: &Fields, field: &str) -> Failure {
    Failure::composed(
        Kind::InconsistentState,
        format!("`{}` gives a wrong `{field}`", record.command()),
    )
}

fn at<'a>(record: &'a Fields, field: &str) -> &'a Value {
    field
        .split('.')
        .fold(record.json(), |value, key| &value[key])
}

fn is(record: &Fields, field: &str, right: impl Into<Value>) {
    let (value, right) = (at(record, field), right.into());
    check::that(
        wrong(record, field),
        value.is_null() || right.is_null() || *value == right,
        &right,
        format_args!("{value}"),
    );
}

fn agree(record: &Fields, other: &Fields, fields: &[&str]) {
    fields
        .iter()
        .for_each(|field| is(record, field, at(other, field).clone()));
}

/// The year inside the sandbox. Only years are compared, so that no clock or time zone matters.
fn year(sandbox: &Sandbox) -> i32 {
    command::read(sandbox, "date +%Y")
        .trim()
        .parse()
        .unwrap_or_else(|_| check::skip("the runtime has no `date`"))
}

fn is_recent(record: &Fields, fields: &[&str], year: i32) {
    for field in fields {
        let time = at(record, field).as_str();
        let is_near = |time: &str| {
            time.get(..4)
                .and_then(|it| it.parse::<i32>().ok())
                .is_some_and(|it| it.abs_diff(year) <= 1)
        };
        check::that(
            wrong(record, field),
            time.is_none_or(is_near),
            format_args!("a time in {year}"),
            time,
        );
    }
}

pub const SANDBOX: Check = Check::new(
    "sandbox",
    "A sandbox's record is true in every state",
    |step| {
        let sandbox = lifecycle::ready(
            org::create()
                .with("metadata", r#"{"kept":true}"#)
                .with("description", "kept")
                .with("runtime", step.runtime()),
        );
        let (before, year) = (sandbox.get().run(), year(&sandbox));
        is_recent(before.fields(), &["createdAt"], year);
        let entry = listing::shows(&sandbox, Phase::Ready);
        is_recent(entry.fields(), &["createdAt"], year);
        let runtime = org::runtimes()
            .with("limit", MAX_PAGE)
            .run()
            .items
            .into_iter()
            .find(|it| it.name() == step.runtime());
        runtime
            .iter()
            .for_each(|it| is(before.fields(), "runtime.id", it.id()));
        // The service may count the command that it starts a sandbox with.
        let counted = poll(
            LAG,
            || sandbox.get().run(),
            |it| it.executions() > before.executions(),
        );
        let is_counted =
            counted.executions() == before.executions() + 1 && before.executions() <= 1;
        check::that(
            wrong(counted.fields(), "executions"),
            is_counted,
            "one more after one command",
            [before.executions(), counted.executions()],
        );
        let events = poll(LAG, || sandbox.events().run(), |it| !it.is_empty());
        events
            .iter()
            .for_each(|it| is_recent(it.fields(), &["createdAt"], year));

        lifecycle::pause(&sandbox);
        let asleep = sandbox.get().run();
        let failure = Failure::new(
            Kind::InconsistentState,
            "`get` succeeds, and goes wrong, in a sandbox that is paused",
        );
        let lost = ["runtime", "resources", "metadata"]
            .into_iter()
            .find(|it| asleep.fields().json()[it].is_null());
        let judgement = lost.map(|it| Judgement::field(it, [before.fields().json()[it].clone()]));
        check::that(
            failure.judged(judgement),
            has_same_details(&before, &asleep),
            format_args!("{before:?}"),
            &asleep,
        );
        let later = poll(LAG, || sandbox.events().run(), |it| it.len() > events.len());
        check::that(
            wrong(
                events.first().map_or(asleep.fields(), |it| it.fields()),
                "events",
            ),
            later.len() > events.len(),
            "an event of the pause",
            &later,
        );
        let times = |events: &[Event]| Vec::from_iter(events.iter().map(Event::created_at));
        let reversed = sandbox.events().switch("reverse").run();
        listing::in_order("events", &times(&reversed), true);
        sandbox.resume().incidental().run();
        lifecycle::reaches(&sandbox, Phase::Ready, "resume");
        let awake = poll(LAG, || sandbox.events().run(), |it| it.len() >= later.len());
        check::that(
            wrong(later[0].fields(), "events"),
            awake.len() >= later.len(),
            "all that it had while paused",
            awake,
        );
        let _ = sandbox.delete().incidental().attempt();
    },
);

pub const EXECUTION: Check = Check::new("execution", "An execution's record is true", |step| {
    let (sandbox, argv) = (step.sandbox(), ["sleep", "0.2"]);
    let (year, output) = (year(sandbox), sandbox.exec(argv).run());
    let (record, id) = (
        org::execution(&output.execution_id()).run(),
        output.execution_id(),
    );
    let record = record.fields();
    for (field, right) in [
        ("executionId", json!(id)),
        ("sandboxId", json!(sandbox.id())),
        ("command", json!(argv)),
    ] {
        is(record, field, right);
    }
    is_recent(record, &["startedAt", "completedAt"], year);
    let (took, most) = (
        record.get::<Option<u64>>("durationMs"),
        output.duration().as_millis() as u64 + 1_000,
    );
    check::that(
        wrong(record, "durationMs"),
        took.is_none_or(|it| (190..=most).contains(&it)),
        format_args!("200 to {most}"),
        took,
    );
    let listed = || {
        sandbox
            .executions()
            .with("limit", MAX_PAGE)
            .run()
            .into_iter()
            .find(|it| it.id() == id)
    };
    if let Some(entry) = listed() {
        agree(
            entry.fields(),
            record,
            &["durationMs", "startedAt", "completedAt"],
        );
    }
})
.promised_by("the API reference, Get Execution");

pub const UNDER_WAY: Check = Check::new(
    "under-way",
    "A record that is read early is right later",
    |step| {
        let sandbox = step.sandbox();
        let running = sandbox.exec(["sleep", "1"]).incidental().start();
        fuzz_host_sdk::sleep(Duration::from_millis(300));
        let listed = sandbox
            .executions()
            .with("limit", MAX_PAGE)
            .incidental()
            .run();
        for execution in listed.iter().filter(|it| !it.is_finished()) {
            org::execution(&execution.id()).incidental().run();
        }
        executions::recorded(&running.wait());
    },
);

pub const JOB: Check = Check::new("job", "A job's record is true in each reply", |step| {
    let (sandbox, year) = (step.sandbox(), year(step.sandbox()));
    let started = jobs::start(sandbox, "sleep 900");
    let (id, running) = (started.id(), sandbox.job(&started.id()).run());
    let (destroyed, ended) = (
        sandbox.destroy_job(&id).run(),
        jobs::end_of(sandbox, &started),
    );
    let failed = jobs::end_of(sandbox, &jobs::start(sandbox, "exit 3"));
    let listed = sandbox.jobs().with("limit", MAX_PAGE).run();
    let entry = listed.iter().find(|it| it.id() == id);
    for record in [&started, &running, &destroyed, &ended]
        .into_iter()
        .chain(entry)
        .map(|it| it.fields())
    {
        is(record, "sandboxId", sandbox.id());
        agree(
            record,
            started.fields(),
            &["jobId", "command", "stdoutStreamUrl", "stderrStreamUrl"],
        );
        is_recent(record, &["startedAt", "completedAt"], year);
    }
    let is_ended = destroyed.is_finished();
    agree(
        destroyed.fields(),
        ended.fields(),
        if is_ended {
            &["status", "exitCode"]
        } else {
            &[]
        },
    );
    listed
        .iter()
        .filter(|it| it.id() == failed.id())
        .for_each(|it| agree(it.fields(), failed.fields(), &["exitCode"]));
})
.promised_by("the schema of the replies of `job`");

pub const SIGNALS: Check = Check::new(
    "signals",
    "Only --force gives a job no time to end",
    |step| {
        const WRONG_SIGNAL: Failure =
            Failure::new(Kind::SilentFailure, "`job destroy` sends the wrong signal");
        for (kind, force) in [("with --force", true), ("without", false)] {
            check::input(kind, || {
                let (sandbox, file) = (step.sandbox(), step.path(&force.to_string()));
                let heartbeat = Heartbeat::new(sandbox, &format!("{file}-beats"));
                let job = jobs::start(
                    sandbox,
                    &format!(
                        "trap 'echo TERM > {file}; exit' TERM; {} wait",
                        heartbeat.start()
                    ),
                );
                if heartbeat.has_started() {
                    sandbox
                        .destroy_job(&job.id())
                        .with_each("force", force.then_some("true"))
                        .run();
                    jobs::end_of(sandbox, &job);
                    let got =
                        command::read(sandbox, &format!("cat {file} 2>/dev/null || echo KILL"));
                    check::equal(
                        WRONG_SIGNAL,
                        if force { "KILL" } else { "TERM" },
                        got.trim(),
                    );
                }
            });
        }
    },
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
        }
        let entry = poll(LAG, || saved::listed(sandbox, &made.id()), Option::is_some);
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

pub const FILE: Check = Check::new("file", "A new file is listed with its time", |step| {
    let (mut model, year) = (SandboxModel::new(step), year(step.sandbox()));
    model.write("new");
    model
        .check_listing("")
        .iter()
        .for_each(|it| is_recent(it.fields(), &["modTime"], year));
})
.promised_by("the schema of the reply of `fs ls`");
