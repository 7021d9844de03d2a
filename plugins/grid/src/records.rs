//! Each field of the records of a live sandbox, against what happened and against their other views.

use std::time::Duration;

use fuzz_host_checks::change::Change;
use fuzz_host_checks::fields::{agree, is, is_recent, wrong, year};
use fuzz_host_checks::heartbeat::Heartbeat;
use fuzz_host_checks::listing::{self, LAG, MAX_PAGE};
use fuzz_host_checks::{Format, SandboxModel, command, errors, executions, jobs, lifecycle};
use fuzz_host_sdk::records::{Event, Execution, Phase};
use fuzz_host_sdk::{Check, Entry, Failure, Judgement, Kind, check, org, poll};
use serde_json::json;

use crate::probes::has_same_details;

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

        let paused = sandbox.call("pause").run();
        is_recent(&paused.fields(), &["terminatesAt"], year);
        lifecycle::reaches(&sandbox, Phase::Asleep, "pause");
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
        sandbox.resume().run();
        lifecycle::reaches(&sandbox, Phase::Ready, "resume");
        let awake = poll(LAG, || sandbox.events().run(), |it| it.len() >= later.len());
        check::that(
            wrong(later[0].fields(), "events"),
            awake.len() >= later.len(),
            "all that it had while paused",
            awake,
        );
        let _ = sandbox.delete().attempt();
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
    let entry = executions::entry(sandbox, &id);
    agree(
        entry.fields(),
        record,
        &["durationMs", "startedAt", "completedAt"],
    );
})
.promised_by("the API reference, Get Execution");

pub const FAILED_EXECUTION: Check = Check::new(
    "failed-execution",
    "An execution that fails has one reason",
    |step| {
        let sandbox = step.sandbox();
        let id = sandbox
            .exec(["sleep", "3"])
            .with("timeout", "1s")
            .run()
            .execution_id();
        let record = poll(LAG, || org::execution(&id).run(), Execution::is_finished);
        let is_as_far = |it: &Execution| it.status() == record.status();
        let entry = poll(LAG, || executions::entry(sandbox, &id), is_as_far);
        if !is_as_far(&entry) {
            check::skip("the listing gives the execution another status");
        }
        agree(entry.fields(), record.fields(), &["error"]);
    },
);

pub const VARIABLES: Check =
    Check::new("variables", "`env` answers with what it has set", |step| {
        let name = step.name("shown");
        let reply = step.sandbox().set_env([(&name, "yes")]).run();
        if reply.get::<Option<String>>(&name).is_none() {
            // If it was never set, the bug is a plainer one.
            let mut model = SandboxModel::new(step);
            model.set(&name, "yes");
            model.check();
            check::fail(
                wrong(&reply, "env"),
                format_args!("it has {name}"),
                format_args!("{reply:?}"),
            );
        }
    });

pub const UNDER_WAY: Check = Check::new(
    "under-way",
    "A record that is read early is right later",
    |step| {
        let sandbox = step.sandbox();
        let running = sandbox.exec(["sleep", "1"]).start();
        fuzz_host_sdk::sleep(Duration::from_millis(300));
        let listed = sandbox.executions().with("limit", MAX_PAGE).run();
        for execution in listed.iter().filter(|it| !it.is_finished()) {
            org::execution(&execution.id()).run();
        }
        let output = running.wait();
        command::exits(&output, 0);
        executions::recorded(&output);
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
    // A wrong code in `job get` is for `job-exit-code` to report.
    let again = errors::may_refuse(sandbox.destroy_job(&failed.id()).incidental(), "");
    if let Some(again) = again.filter(|_| failed.exit_code() == Some(3)) {
        agree(again.fields(), failed.fields(), &["exitCode"]);
    }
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
                if !heartbeat.has_started() {
                    check::skip("the job did not start");
                }

                sandbox
                    .destroy_job(&job.id())
                    .with_each("force", force.then_some("true"))
                    .run();
                jobs::end_of(sandbox, &job);
                let got = command::read(sandbox, &format!("cat {file} 2>/dev/null || echo KILL"));
                let signal = if force { "KILL" } else { "TERM" };
                if got.trim() != signal {
                    // If no signal came at all, that is the bug.
                    heartbeat.stops(jobs::ORPHAN);
                }
                check::equal(WRONG_SIGNAL, signal, got.trim());
            });
        }
    },
);

pub const FILE: Check = Check::new("file", "A new file is listed with its time", |step| {
    let (mut model, year) = (SandboxModel::new(step), year(step.sandbox()));
    model.change([
        Change::file("new", "text"),
        Change::Put("link".to_owned(), Entry::link("new")),
    ]);
    for file in model.check_listing("") {
        is_recent(file.fields(), &["modTime"], year);
        if file.link_target().is_some_and(|it| !it.is_empty()) {
            is(file.fields(), "isSymlink", true);
        }
    }
})
.promised_by("the schema of the reply of `fs ls`");

pub const ARCHIVE: Check = Check::new(
    "archive",
    "A second download shows what has changed",
    |step| {
        let mut model = SandboxModel::new(step);
        for name in ["first", "second"] {
            model.write(name);
            model.check_tree_download("", Format::Tar);
        }
    },
)
.promised_by("the help of `fs download`");
