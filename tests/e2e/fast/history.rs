//! What jobs remember of one another, and whom they tell.

use std::fs;
use std::sync::{Arc, Barrier, atomic::AtomicU32, atomic::Ordering::SeqCst};

use axum::http::StatusCode;
use axum::response::IntoResponse;
use itertools::Itertools;
use rustix::process::Signal;
use serde_json::{Value, json};

use crate::support::webhook::{SECRET, Webhook};
use crate::support::{BINARY, Cloud, Finish, Proxy, World, at_once, checkout, column};

const RUN: &str = "run --driver api --pace off --region usw";
const NOTHING: [&str; 0] = [];

fn bugs_by_check(status: &Value) -> Vec<String> {
    let name = |bug: &Value| match bug["title"].to_string().contains("to many commands") {
        true => "outage".to_owned(),
        false => bug["check"].as_str().unwrap()[..2].to_owned(),
    };
    let bugs = status["bugs"].as_array().unwrap().iter();
    bugs.map(|bug| format!("{} {}", name(bug), bug["state"].as_str().unwrap()))
        .sorted()
        .collect()
}

#[test]
fn a_week_with_a_fix_a_regression_a_cancelled_bug_and_two_outages() {
    let (cloud, webhook) = (Cloud::start(""), Webhook::start());
    let world = webhook.hears(World::on(&cloud));
    let job = |label: &str, faults: &[&str], exit, news: &[&str], bugs: &[&str], tasks: &[&str]| {
        cloud.plant(faults);
        let report = world.report(
            &format!("{RUN} --actions A1,D2,A2,C3 --keep-going --assignee user_7 --label {label}"),
            exit,
        );
        assert_eq!(webhook.news(), news, "{label}");
        assert_eq!(bugs_by_check(&world.report("status", 0)), bugs, "{label}");
        assert_eq!(cloud.bug_states(), tasks, "{label}");
        report
    };
    let (zero, env) = ("exit-code-zero", "env-delete-ignored");

    job("mon-1", &[], 0, &[], &[], &[]);
    let first = job("mon-2", &[zero], 1, &["New bug"], &["A2 new"], &["open"]);
    assert_eq!(column(&first["changes"], "kind"), ["new"]);
    job("mon-3", &[zero], 0, &[], &["A2 ongoing"], &["open"]);
    let task = &cloud.tasks("bug")[0];
    assert_eq!(task["assigned_id"], "user_7");
    let description = format!("{}\n\nI am on it.", task["description"].as_str().unwrap());
    cloud.edit_task(
        task,
        json!({ "description": description, "status": "in_progress" }),
    );

    job("tue-1", &[], 0, &[], &["A2 ongoing"], &["in_progress"]);
    webhook.set_down(true);
    let unheard = job("tue-2", &[], 0, &[], &["A2 fixed"], &["done"]);
    assert!(
        unheard["notes"]
            .to_string()
            .contains("webhook has not been told")
    );
    webhook.set_down(false);

    job(
        "wed-1",
        &[env],
        1,
        &["Fixed", "New bug"],
        &["A2 fixed", "C3 new"],
        &["done", "open"],
    );
    cloud.edit_task(&cloud.tasks("bug")[1], json!({ "status": "cancelled" }));
    job(
        "wed-2",
        &[env],
        0,
        &[],
        &["A2 fixed", "C3 muted"],
        &["done", "cancelled"],
    );

    let back = job(
        "thu",
        &[zero],
        1,
        &["Regressed"],
        &["A2 regressed", "C3 muted"],
        &["open", "cancelled"],
    );
    assert_eq!(
        (
            &back["findings"][0]["regression"],
            &back["findings"][0]["filing"]
        ),
        (&json!(true), &json!("reopened"))
    );
    let description = cloud.tasks("bug")[0]["description"].to_string();
    let places =
        ["I am on it.", "## Fixed", "## Regression"].map(|it| description.find(it).unwrap());
    assert!(places.is_sorted());

    let (bugs, tasks) = (
        ["A2 regressed", "C3 muted", "outage new"],
        ["open", "cancelled", "open"],
    );
    job(
        "fri-1",
        &[zero, "outage"],
        1,
        &["Outage started"],
        &bugs,
        &tasks,
    );
    assert_eq!(world.report("status", 0)["outage"]["label"], "fri-1");
    let bugs = ["A2 regressed", "C3 muted", "outage ongoing"];
    job("fri-2", &[zero, "outage"], 2, &[], &bugs, &tasks);
    job("fri-3", &[zero], 0, &["Outage ended"], &bugs, &tasks);
    job(
        "sat",
        &[zero],
        0,
        &[],
        &["A2 regressed", "C3 muted", "outage fixed"],
        &["open", "cancelled", "done"],
    );
    let bugs = ["A2 regressed", "C3 muted", "outage regressed"];
    job(
        "sun-1",
        &[zero, "outage"],
        1,
        &["Outage started"],
        &bugs,
        &tasks,
    );
    job("sun-2", &[zero], 0, &["Outage ended"], &bugs, &tasks);

    let between = world.report("status --since mon-3 --until thu", 0);
    assert_eq!(
        column(&between["changes"], "kind"),
        ["fixed", "new", "regressed"]
    );
    world
        .run("status --since tusday")
        .exits(2)
        .says("latest labels are: sun-2, sun-1");
    let facts = |status: Value| {
        ["bugs", "checks", "changes", "days", "jobs"].map(|field| status[field].clone())
    };
    let before = facts(world.report("status", 0));
    fs::remove_file(world.path("state/history.sqlite")).unwrap();
    assert_eq!(facts(world.report("status", 0)), before);
    world
        .program("grep")
        .args(["-rq", SECRET, "."])
        .finish()
        .exits(1);
    assert_eq!(cloud.live(), NOTHING);
}

#[test]
fn a_task_stays_open_if_closing_is_off_and_its_regression_still_fails_the_job() {
    let cloud = Cloud::start("--fault exit-code-zero");
    let world = World::on(&cloud);
    let run = format!("{RUN} --actions A2 --no-close");
    world.run(&run).exits(1);
    cloud.plant(&[]);
    world.run(&run).exits(0).prints("passed 5 times");
    world
        .run(&format!("{run} --retests 0"))
        .exits(0)
        .prints("Nothing has changed");
    world.run(&run).exits(0).prints("Fixed, after 10 passes");
    assert_eq!(cloud.bug_states(), ["open"]);
    cloud.plant(&["exit-code-zero"]);
    world.run(&run).exits(1).prints("Regressed");
    world.run(&run).exits(0);
    assert_eq!(cloud.bug_states(), ["open"]);
}

#[test]
fn a_task_is_not_closed_for_a_finding_that_only_another_history_knows() {
    let cloud = Cloud::start("--fault output-cut-at-64k");
    let (ci, laptop) = (World::on(&cloud), World::on(&cloud));
    ci.run(&format!("{RUN} --actions A11.long-output")).exits(1);
    laptop
        .run(&format!("{RUN} --actions A11.full-stderr --out found"))
        .exits(1);
    cloud.plant(&[]);
    let retest = format!("{RUN} --actions D2 --retests 40");
    ci.run(&retest).exits(0);
    ci.run(&retest).exits(0).prints("Fixed, after 10 passes");
    assert_eq!(cloud.bug_states(), ["open"]);
    ci.run(&format!("import {}", laptop.path("found").display()))
        .exits(0);
    ci.run(&retest).exits(0);
    ci.run(&retest).exits(0);
    assert_eq!(cloud.bug_states(), ["done"]);
}

#[test]
fn under_fail_on_known_a_retest_fails_the_job_even_if_its_plugin_may_not_file() {
    let world = World::new();
    world.write(
        "plugins/mine.wasm",
        crate::support::plugins::built("example"),
    );
    let run = format!("{RUN} --local --fault upload-corrupts");
    world.run(&format!("{run} --actions rs-overwrite")).exits(1);
    world.run(&format!("{run} --actions A1")).exits(0);
    world
        .run(&format!("{run} --actions A1 --fail-on-known"))
        .exits(1);
}

#[test]
fn a_bug_is_not_fixed_while_a_check_that_met_it_in_another_job_fails() {
    let cloud = Cloud::start("--fault env-cut-at-space,env-cut-at-newline");
    let world = World::on(&cloud);
    world.run(&format!("{RUN} --seed 1 --actions C4")).exits(1);
    world
        .run(&format!("{RUN} --seed 1 --actions C5.values"))
        .exits(0);
    cloud.plant(&["env-cut-at-newline"]);
    world
        .run(&format!("{RUN} --actions A1"))
        .exits(0)
        .prints("still there");
}

#[test]
fn a_history_that_cannot_be_written_is_not_green() {
    let cloud = Cloud::start("");
    let world = World::on(&cloud);
    world.write("state/awaited", "");
    world
        .run(&format!("{RUN} --actions A1"))
        .exits(2)
        .says("cannot keep a history");
}

#[test]
fn a_regression_fails_each_job_until_its_task_is_reopened() {
    let cloud = Cloud::start("--fault exit-code-zero");
    let world = World::on(&cloud);
    let run = format!("{RUN} --actions A2");
    let gate = format!("{run} --no-file");
    world.run(&run).exits(1);
    cloud.plant(&[]);
    cloud.edit_task(&cloud.tasks("bug")[0], json!({ "status": "done" }));
    world.run(&gate).exits(0);
    world.run(&gate).exits(0).prints("Fixed, after 10 passes");
    cloud.plant(&["exit-code-zero"]);
    for job in [&gate, &gate, &run] {
        world.run(job).exits(1);
    }
    assert_eq!(cloud.bug_states(), ["open"]);
    // Done once more, it is given time for its next fix to arrive.
    cloud.edit_task(&cloud.tasks("bug")[0], json!({ "status": "done" }));
    world.run(&run).exits(0);
}

#[test]
fn a_retest_that_fails_in_another_way_is_no_pass() {
    let cloud = Cloud::start("--fault exit-code-zero");
    let world = World::on(&cloud);
    world.run(&format!("{RUN} --actions A2")).exits(1);
    cloud.plant(&["exec-500"]);
    let report = world.report(&format!("{RUN} --actions D2"), 1);
    assert_eq!(column(&report["retests"], "result"), ["skip"]);
    let bugs = world.report("status", 0)["bugs"].take();
    assert_eq!(
        (&bugs[0]["passes"], &bugs[1]["passes"]),
        (&json!(0), &json!(0))
    );
}

#[test]
fn cases_that_need_sandboxes_of_their_own_do_not_starve_each_other() {
    let cloud = Cloud::start("--fault memory-ignored,run-exit-code-lost,exec-404-while-creating");
    let world = World::on(&cloud);
    world
        .run(&format!(
            "{RUN} --no-triage --keep-going --actions D7.options,A19.run-exit-code,J2.commands"
        ))
        .exits(1);
    cloud.plant(&[]);
    let report = world.report(
        &format!("{RUN} --actions D2 --max-sandboxes 3 --retests 12"),
        0,
    );
    let reasons = report["retests"]
        .as_array()
        .unwrap()
        .iter()
        .map(|it| &it["reason"])
        .collect_vec();
    assert_eq!(reasons, [&Value::Null; 3]);
}

#[test]
fn eight_jobs_at_once_file_and_tell_once() {
    let (cloud, webhook) = (Cloud::start("--fault exit-code-zero"), Webhook::start());
    let world = webhook.hears(World::on(&cloud));
    let jobs =
        (1..=8).map(|seed| world.spawn(&format!("{RUN} --actions A2 --no-triage --seed {seed}")));
    for job in jobs.collect_vec() {
        assert!(matches!(job.wait().code, Some(0 | 1)));
    }
    let status = world.report("status", 0);
    assert_eq!(
        (&status["jobs"], &status["bugs"][0]["jobs"]),
        (&json!(8), &json!(8))
    );
    assert_eq!(
        (webhook.news(), cloud.bug_states()),
        (vec!["New bug".to_owned()], vec!["open".to_owned()])
    );
}

#[test]
fn a_job_that_is_killed_at_any_stage_is_counted_filed_and_told_once() {
    let stages = ["planned", "seen", "run-ended", "epic", "filed", "changed"];
    at_once(&stages, |stage| {
        let (cloud, webhook) = (
            Cloud::start("--fault exit-code-zero --latency 20ms"),
            Webhook::start(),
        );
        let world = webhook.hears(World::on(&cloud));
        let killed = world.spawn(&format!("{RUN} --actions A2 --no-triage --out killed"));
        world.await_event("killed", stage);
        killed.signal(Signal::KILL);
        killed.wait();
        // The bug is no part of this job's own checks, unless the first died before it met it.
        let action = if *stage == "planned" { "A2" } else { "D2" };
        world.run(&format!("{RUN} --actions {action} --no-triage"));
        assert_eq!(world.report("status", 0)["jobs"], 2, "{stage}");
        let mut news = webhook.news();
        if ["filed", "changed"].contains(stage) {
            // The signal may come just after the delivery, which the next job then repeats.
            news.dedup();
        }
        assert_eq!(
            (news, cloud.bug_states()),
            (vec!["New bug".to_owned()], vec!["open".to_owned()]),
            "{stage}"
        );
        assert_eq!(cloud.live(), NOTHING);
    });
}

#[test]
fn two_machines_that_file_at_the_same_moment_leave_one_open_task() {
    let (cloud, webhook) = (Cloud::start("--fault exit-code-zero"), Webhook::start());
    // Neither creates its epic until both have read the tasks and found none.
    let both = Arc::new(Barrier::new(2));
    let proxies = [(); 2].map(|()| {
        let (both, creates) = (both.clone(), AtomicU32::new(0));
        Proxy::before(&cloud, move |request| {
            if request == "POST /task" && creates.fetch_add(1, SeqCst) == 0 {
                both.wait();
            }
            None
        })
    });
    let machines = proxies.each_ref().map(|proxy| webhook.hears(proxy.world()));
    for job in machines
        .each_ref()
        .map(|it| it.spawn(&format!("{RUN} --actions A2 --no-triage")))
    {
        job.wait().exits(1);
    }
    // Of two that were made in the same millisecond, either may stay.
    let mut tasks = cloud.tasks("bug");
    tasks.sort_by_key(|it| it["status"] != "open");
    assert_eq!(column(&json!(tasks), "status"), ["open", "cancelled"]);
    assert_eq!(webhook.news(), ["New bug"]);
    for machine in &machines {
        assert_eq!(
            machine.report("status", 0)["bugs"][0]["task_id"],
            tasks[0]["id"]
        );
    }
}

#[test]
fn with_a_damaged_or_locked_history_the_job_still_tests_cleans_up_and_files() {
    let cloud = Cloud::start("--fault exit-code-zero");
    let world = World::on(&cloud);
    let damaged = "This is no database, but someone may want it back.";
    world.write("state/history.sqlite", damaged);
    world
        .run(&format!("{RUN} --actions A2"))
        .exits(1)
        .says("is damaged");
    world.run("status").exits(2).says("move it away");
    assert_eq!(
        (
            world.read("state/history.sqlite"),
            cloud.bug_states().len(),
            cloud.live().len()
        ),
        (damaged.to_owned(), 1, 0)
    );

    fs::remove_file(world.path("state/history.sqlite")).unwrap();
    assert_eq!(bugs_by_check(&world.report("status", 0)), ["A2 new"]);
    let other = rusqlite::Connection::open(world.path("state/history.sqlite")).unwrap();
    other.execute_batch("BEGIN EXCLUSIVE").unwrap();
    world
        .run(&format!("{RUN} --actions A2"))
        .exits(2)
        .says("locked by another program");
    drop(other);
    assert_eq!(bugs_by_check(&world.report("status", 0)), ["A2 ongoing"]);
}

#[test]
fn a_leak_is_told_once() {
    let (cloud, webhook) = (Cloud::start(""), Webhook::start());
    let refuse = |request: &str| {
        request
            .starts_with("DELETE")
            .then(|| StatusCode::FORBIDDEN.into_response())
    };
    let proxy = Proxy::before(&cloud, refuse);
    webhook
        .hears(proxy.world())
        .run(&format!("{RUN} --actions D2 --no-file"))
        .exits(3);
    assert_eq!(
        webhook
            .news()
            .iter()
            .filter(|it| *it == "May still exist")
            .count(),
        1
    );
}

#[test]
fn records_of_other_machines_and_of_the_first_release_are_taken_in_once() {
    let (here, there) = (World::new(), World::new());
    there
        .run(&format!(
            "{RUN} --local --fault exit-code-zero --actions A2 --no-triage"
        ))
        .exits(1);
    here.write(
        "released/record.jsonl",
        fs::read(checkout().join("tests/fixtures/run-1.jsonl")).unwrap(),
    );
    let import = format!("import {} released", there.path("state").display());
    here.run(&import).exits(0).prints("Added 2 jobs");
    here.run(&import).exits(0).prints("Added 0 jobs");
    assert!(
        bugs_by_check(&here.report("status --local", 0))
            .iter()
            .any(|it| it.starts_with("A2"))
    );
    here.run("import home").exits(2).says("holds no record");
    // Unlike a mode, a loop of links stops root too.
    std::os::unix::fs::symlink("unreadable", there.path("state/records/unreadable")).unwrap();
    here.run(&import).exits(2).says("unreadable");
}

#[test]
fn each_version_of_the_history_and_of_digests_opens() {
    for stored in ["v1/history.sqlite", "v1/digests", "v2/history.sqlite"] {
        let world = World::new();
        fs::create_dir(world.path("state")).unwrap();
        let fixture = checkout().join(format!("tests/fixtures/history-{stored}"));
        world
            .program("cp")
            .arg("-r")
            .arg(fixture)
            .arg("state")
            .finish()
            .exits(0);
        let status = world.report("status --since 2026-01-01", 0);
        assert_eq!(bugs_by_check(&status), ["A2 fixed"], "{stored}");
        assert_eq!(column(&status["changes"], "label"), ["broken", "mended"]);
    }
}

#[test]
fn a_saved_case_runs_in_every_job_and_its_bug_is_filed() {
    let cloud = Cloud::start("--fault exit-code-zero");
    let (finder, keeper) = (World::on(&cloud), World::on(&cloud));
    let report = finder.report(&format!("{RUN} --actions A2 --no-file"), 1);
    let saved = finder
        .run(&format!("save {}", report["findings"][0]["fingerprint"]))
        .exits(0)
        .stdout;
    // As an editor on Windows would leave it, with its long line wrapped.
    let text = finder
        .read(saved.trim())
        .replace("case1.", "case1.\n  ")
        .replace('\n', "\r\n");
    keeper.write("cases/zero.case", format!("\u{feff}{text}"));

    cloud.plant(&[]);
    let run = format!("{RUN} --actions D2");
    assert_eq!(
        column(&keeper.report(&run, 0)["retests"], "result"),
        ["pass"]
    );
    cloud.plant(&["exit-code-zero"]);
    let found = keeper.report(&format!("{run} --out red"), 1);
    assert_eq!(
        (
            &found["findings"][0]["reproduced"],
            cloud.bug_states().len()
        ),
        (&json!(3), 1)
    );
    assert!(keeper.read("red/junit.xml").contains("<failure"));

    keeper.write("cases/cut.case", &text[..text.len() - 30]);
    keeper
        .run(&run)
        .exits(2)
        .says("cut.case: the case is damaged or cut short");
    assert_eq!(cloud.live(), NOTHING);
}

#[test]
fn the_script_of_the_indexed_job_runs_twice_on_one_volume() {
    let example = fs::read_to_string(checkout().join("docs/examples/indexed-job.yaml")).unwrap();
    let (_, rest) = example.split_once("- |\n").unwrap();
    let script = rest
        .split_once("  env:\n")
        .unwrap()
        .0
        .replace("fuzz-host ", &format!("{BINARY} "));
    let cloud = Cloud::start("--fault exit-code-zero");
    let world = World::on(&cloud);
    for uid in ["first", "second"] {
        at_once(&["0", "1", "2", "3"], |index| {
            let settings = [
                ("DRIVER", "api"),
                ("RUNS", "4"),
                ("ACTIONS", "A2"),
                ("NO_TRIAGE", "1"),
            ];
            let mut pod = world.program("sh");
            pod.envs(settings.map(|(name, value)| (format!("FUZZ_HOST_{name}"), value)));
            pod.envs([("JOB_UID", uid), ("JOB_COMPLETION_INDEX", index)])
                .args(["-c", &script])
                .finish();
        });
        assert!(
            world
                .read(&format!("{uid}/merged/report.md"))
                .contains("in 4 runs from 4 records")
        );
    }
    assert_eq!(
        (
            world.report("status", 0)["jobs"].take(),
            cloud.bug_states().len()
        ),
        (json!(8), 1)
    );
}
