//! Green means that the service was tested and passed, and red that it is at fault.

use std::collections::BTreeSet;
use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::{Arc, Mutex};

use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use rustix::process::Signal;
use serde_json::json;

use super::filing::{RUN, task_counts, with_filed_bug};
use crate::support::{Cloud, Proxy, World, bugs, column, cut_reply, plugins, refusal};

#[track_caller]
fn assert_red(world: &World, record: &str) {
    let junit = world.read(&format!("{record}/junit.xml"));
    assert!(
        junit.contains("<error") || junit.contains("<failure"),
        "{junit}"
    );
}

#[test]
fn a_known_cause_that_stops_most_steps_is_no_success() {
    for fault in ["outage", "exec-500"] {
        let cloud = Cloud::start(&format!("--fault {fault}"));
        let world = World::on(&cloud);
        let run = format!("{RUN} --region usw --actions A1,A2,A3,C1");
        world.run(&format!("{run} --keep-going")).exits(1);
        world
            .run(&format!("{run} --out again"))
            .exits(2)
            .prints("**Status**: FAILURE")
            .prints("too little was tested");
        assert_red(&world, "again");
        world
            .run(&run.replace("run ", "campaign --runs 2 "))
            .exits(2)
            .prints("too little was tested");
    }
}

#[test]
fn a_step_that_meets_its_own_known_bug_has_tested_something() {
    let (_cloud, world, _) = with_filed_bug();
    world.run(&format!("{RUN} --actions A2")).exits(0);
}

#[test]
fn a_job_whose_actions_were_all_skipped_is_no_success() {
    let world = World::new();
    for job in ["run", "campaign --runs 2"] {
        world
            .run(&format!(
                "{job} --local --driver api --actions F7 --out '{job}'"
            ))
            .exits(2)
            .prints("every action was skipped");
        assert_red(&world, job);
    }
}

#[test]
fn a_runtime_that_was_asked_for_is_never_replaced() {
    let run = "run --local --driver api --behaviour runtime-missing --actions A1";
    let world = World::new();
    world
        .run(&format!("{run} --runtime node:22"))
        .exits(2)
        .says("does not offer the runtime `node:22`");
    world.write("fuzz-host.toml", "runtimes = 'node:22'");
    world.run(run).exits(2).says("`node:22`");
}

#[test]
fn a_dead_runs_sandbox_that_cannot_be_deleted_is_exit_3() {
    let cloud = Cloud::start("--fault exec-hangs");
    let broken_delete = std::sync::Arc::new(std::sync::OnceLock::<String>::new());
    let broken = broken_delete.clone();
    let proxy = Proxy::before(&cloud, move |request| {
        (broken.get()? == request).then(|| refusal(StatusCode::INTERNAL_SERVER_ERROR, "no"))
    });
    let world = proxy.world();
    let killed = world.spawn(&format!("{RUN} --actions A1 --out killed"));
    world.await_event("killed", "step-started");
    killed.signal(Signal::KILL);
    killed.wait();
    let id = column(&cloud.state()["sandboxes"], "id").remove(0);
    broken_delete.set(format!("DELETE /sandbox/{id}")).unwrap();
    cloud.plant(&[]);

    let report = world.report(&format!("{RUN} --actions A1 --out next"), 3);
    assert_eq!(column(&report["leftovers"], "id"), [id]);
    assert_red(&world, "next");
}

#[test]
fn a_report_of_several_records_fails_if_any_of_them_did() {
    let cloud = Cloud::start("--fault exit-code-zero");
    let world = World::on(&cloud);
    world
        .run(&format!("{RUN} --actions A2 --no-file --out first"))
        .exits(1);
    cloud.plant(&["upload-corrupts"]);
    world.run("replay first --out replay").exits(0);
    world
        .run(&format!("{RUN} --actions B2 --no-file --out run"))
        .exits(1);
    for order in ["replay run", "run replay"] {
        world
            .run(&format!("report {order}"))
            .exits(1)
            .prints("FAILURE");
    }
}

#[test]
fn a_finding_that_is_named_and_gets_no_task_is_not_filed_green() {
    let world = World::new();
    world.write("fuzz-host.toml", "known = ['A2.exit-code']");
    world
        .run(&format!(
            "{RUN} --local --fault exit-code-zero --actions A2 --out muted"
        ))
        .exits(0);
    world
        .run("file muted --only A2")
        .exits(2)
        .says("listed under `known`");
}

#[test]
fn a_revoked_key_or_a_cut_reply_is_no_bug() {
    let revoked = || refusal(StatusCode::FORBIDDEN, "API key has been revoked");
    for answer in [revoked as fn() -> Response, cut_reply] {
        let cloud = Cloud::start("");
        let proxy = Proxy::before(&cloud, move |request| {
            request.ends_with("/execute").then(answer)
        });
        let report = proxy.world().report(&format!("{RUN} --actions A1"), 2);
        assert_eq!((bugs(&report), cloud.live()), (vec![], vec![]));
    }
}

#[test]
fn one_cut_reply_costs_only_another_try() {
    let (cloud, execs) = (Cloud::start(""), AtomicU32::new(0));
    let proxy = Proxy::before(&cloud, move |request| {
        let is_first = request.ends_with("/execute") && execs.fetch_add(1, Ordering::Relaxed) == 0;
        is_first.then(cut_reply)
    });
    proxy.world().run(&format!("{RUN} --actions A1")).exits(0);
}

#[test]
fn a_failed_listing_of_tasks_is_not_remembered() {
    let (cloud, ..) = with_filed_bug();
    let listings = AtomicU32::new(0);
    let proxy = Proxy::before(&cloud, move |request| {
        let fails = request == "GET /task" && listings.fetch_add(1, Ordering::Relaxed) < 2;
        fails.then(|| refusal(StatusCode::INTERNAL_SERVER_ERROR, "no"))
    });
    let campaign = "campaign --driver api --runs 3 --jobs 1 --no-triage --actions A2";
    let report = proxy.world().report(campaign, 0);
    assert_eq!(report["findings"][0]["known"], true);
    assert_eq!(task_counts(&cloud), (1, 1));
}

#[test]
fn check_with_a_fault_tells_catching_it_from_a_false_alarm() {
    let world = World::new();
    world.write("bad.wasm", plugins::built("misbehaving"));
    let check = "check bad.wasm --seeds 4 --fault exec-500 --actions";
    world
        .run(&format!("{check} honest"))
        .exits(0)
        .prints("OK, and catches the fault");
    world
        .run("check bad.wasm --seeds 1 --fault restore-drops-modes --actions honest")
        .exits(0)
        .prints("does not catch the fault");
    world
        .run(&format!("{check} false-alarm"))
        .exits(1)
        .prints("False alarm");
    world
        .run("check bad.wasm --seeds 1 --actions wasi-random")
        .exits(2)
        .prints("NOT TESTED");
}

#[test]
fn every_format_names_the_service() {
    let cloud = Cloud::start("--fault exit-code-zero");
    let world = World::on(&cloud);
    world
        .run(&format!("{RUN} --actions A2 --out record"))
        .exits(1);
    let port = cloud.url.rsplit(':').next().unwrap();
    let files = ["report.md", "report.json", "report.html", "junit.xml"];
    let reports = files.map(|file| world.read(&format!("record/{file}")));
    for text in reports
        .into_iter()
        .chain([cloud.tasks("bug")[0].to_string()])
    {
        assert!(text.contains(&format!("127.0.0.1:{port}")), "{text}");
    }
}

#[test]
fn merged_shards_must_be_the_whole_campaign() {
    let world = World::new();
    for (shard, out) in [(1, "a"), (1, "again"), (2, "b"), (0, "c")] {
        let campaign = "campaign --local --driver api --actions A1 --runs 3";
        world
            .run(&format!("{campaign} --shard {shard}/3 --out {out}"))
            .exits(0);
    }
    world.run("report a b c").exits(0);
    world.run("file a c").exits(0).prints("shard 2/3 of");
    world
        .run("report a c")
        .exits(2)
        .prints("shard 2/3 of the campaign with seed 1 is missing");
    world
        .run("report a again b c")
        .exits(2)
        .prints("more than once");
    world
        .run("campaign --local --driver api --actions B1 --runs 3 --shard 2/3 --out other")
        .exits(0);
    world.run("report a other c").exits(2).prints("is missing");
    world
        .run("campaign --local --driver api --actions A1 --runs 6 --shard 2/3 --out longer")
        .exits(0);
    world.run("report a longer c").exits(2).prints("is missing");
    world.run("campaign --local --driver api --actions A1 --runs 3 --shard 2/3 --test-org org_other --out elsewhere");
    world
        .run("report a elsewhere c")
        .exits(2)
        .prints("is missing");
}

#[test]
fn a_known_outage_is_no_success_even_if_the_first_look_up_of_tasks_fails() {
    let cloud = Cloud::start("--fault outage");
    let run = format!("{RUN} --region usc --actions A1,A2,B1,B2,C1,E1");
    World::on(&cloud).run(&run).exits(1);
    for flag in ["--keep-going", ""] {
        let listings = AtomicU32::new(0);
        let proxy = Proxy::before(&cloud, move |request| {
            (request == "GET /task" && listings.fetch_add(1, Ordering::Relaxed) < 2)
                .then(|| refusal(StatusCode::INTERNAL_SERVER_ERROR, "no"))
        });
        proxy
            .world()
            .run(&format!("{run} {flag}"))
            .exits(2)
            .says("too little was tested");
    }
}

#[test]
fn a_replay_that_could_not_tell_is_not_replayed_green() {
    let (_cloud, world, _) = with_filed_bug();
    world
        .run(&format!("{RUN} --actions A2 --out found"))
        .exits(0);
    world
        .run("replay found --local --out unsure")
        .exits(2)
        .says("the result is about the built-in emulator");
    world.run("replay unsure").exits(2).says("could not tell");

    // This one's record holds a bug, but only the one that was in its way.
    world
        .run("replay found --local --fault create-500 --out blocked")
        .exits(2);
    world
        .run("replay blocked --local")
        .exits(2)
        .says("could not tell");
}

#[test]
fn a_report_that_cannot_be_written_makes_the_others_and_the_record_red() {
    let mut world = World::new();
    world
        .env
        .push(("GITHUB_STEP_SUMMARY".into(), "missing/summary.md".into()));
    world
        .run("run --local --driver api --pace off --actions A1 --out out")
        .exits(2);
    assert!(
        world
            .read("out/junit.xml")
            .contains("cannot write the step summary")
    );
    world.env.clear();
    world.run("report out").exits(2);
}

#[test]
fn a_run_goes_on_past_a_bug_that_it_could_not_look_up() {
    let cloud = Cloud::start("--fault exit-code-zero");
    let refusals = Arc::new(AtomicU32::new(0));
    let left = refusals.clone();
    let proxy = Proxy::before(&cloud, move |request| {
        let fails = request == "GET /task"
            && left
                .try_update(Ordering::Relaxed, Ordering::Relaxed, |it| it.checked_sub(1))
                .is_ok();
        fails.then(|| StatusCode::INTERNAL_SERVER_ERROR.into_response())
    });
    let world = proxy.world();
    world
        .run("run --driver api --pace off --region usc --actions A2 --out first")
        .exits(1);
    world.run("save first --cases cases").exits(0);
    refusals.store(2, Ordering::Relaxed);
    let run = "run --driver api --pace off --region usc --actions A2,B1 --cases cases";
    assert_eq!(
        column(&world.report(run, 0)["actions"], "result"),
        ["fail", "pass"]
    );
}

#[test]
fn a_failure_that_shows_only_while_an_error_is_tried_again_is_a_bug() {
    let (cloud, pauses) = (Cloud::start("--fault first-resume-502"), AtomicU32::new(0));
    let proxy = Proxy::before(&cloud, move |request| {
        (request.ends_with("/pause") && pauses.fetch_add(1, Ordering::Relaxed) > 0)
            .then(|| refusal(StatusCode::BAD_REQUEST, "this sandbox cannot be paused"))
    });
    let run = format!("{RUN} --no-file --no-triage --actions D1");
    let report = proxy.world().report(&run, 1);
    assert_eq!(column(&report["actions"], "result"), ["pass"]);
    assert!(
        bugs(&report)[0]["title"]
            .to_string()
            .contains("pause refuses a valid call")
    );
}

#[test]
fn a_failure_of_create_that_may_yet_be_known_is_a_problem_of_its_own() {
    let cloud = Cloud::start("--fault mutant:Create:any:500");
    let run = format!("{RUN} --no-triage --actions A1");
    World::on(&cloud).run(&run).exits(1);
    let listings = AtomicU32::new(0);
    let proxy = Proxy::before(&cloud, move |request| {
        (request == "GET /task" && listings.fetch_add(1, Ordering::Relaxed) < 2)
            .then(|| refusal(StatusCode::INTERNAL_SERVER_ERROR, "no"))
    });
    proxy
        .world()
        .run(&run)
        .exits(1)
        .says("no sandbox could be created");
}

#[test]
fn a_known_failure_of_a_shared_set_up_has_tested_nothing() {
    let cloud = Cloud::start("--fault nested-metadata-500");
    let (world, run) = (
        World::on(&cloud),
        format!("{RUN} --no-triage --actions D7.files-survive"),
    );
    world.run(&run).exits(1);
    world.run(&run).exits(2).says("too little was tested");
}

#[test]
fn stray_errors_do_not_crowd_out_one_that_always_comes() {
    let (cloud, seen) = (
        Cloud::start("--fault first-resume-502"),
        Mutex::new(BTreeSet::new()),
    );
    let proxy = Proxy::before(&cloud, move |request| {
        let route = [
            "/fs/mkdir/",
            "/fs/rm/",
            "/fs/rmdir/",
            "/fs/list/",
            "/sandbox/env/",
        ]
        .into_iter()
        .find(|it| request.contains(it))?;
        seen.lock()
            .unwrap()
            .insert(route)
            .then(|| refusal(StatusCode::BAD_GATEWAY, "no"))
    });
    let run = format!("{RUN} --no-file --no-triage --actions B1,B4,B5,B3,C1,D1");
    assert_eq!(
        column(&json!(bugs(&proxy.world().report(&run, 1))), "check"),
        ["D1.pause"]
    );
}
