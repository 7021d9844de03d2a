//! A task is closed only by its own case, and no job misses that its bug is back.

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Barrier};

use axum::http::StatusCode;
use rustix::process::Signal;
use serde_json::json;

use crate::support::{Cloud, Proxy, TEST_ORG, World, bugs, case_in, cut_reply, plugins, refusal};

const RUN: &str = "run --driver api --pace off --region usw";

/// As many as it takes to fix a bug that always showed.
fn retest(world: &World) {
    for _ in 0..2 {
        world.run(&format!("{RUN} --actions D2")).exits(0);
    }
}

#[test]
fn a_later_case_from_another_plugin_does_not_replace_the_filed_one() {
    let cloud = Cloud::start("--fault exit-code-seven-bits");
    let world = World::on(&cloud);
    let filed = world.report(&format!("{RUN} --actions A2 --seed 6"), 1);
    cloud.plant(&["exit-code-zero"]);
    let known = world.report(&format!("{RUN} --actions B7"), 0);
    assert_eq!(
        bugs(&known)[0]["fingerprint"],
        bugs(&filed)[0]["fingerprint"]
    );

    cloud.plant(&["exit-code-seven-bits"]);
    retest(&world);
    assert_eq!(cloud.bug_states(), ["open"]);
    cloud.plant(&[]);
    retest(&world);
    assert_eq!(cloud.bug_states(), ["done"]);
}

#[test]
fn a_job_that_began_before_the_fix_was_seen_still_tells_a_regression() {
    let cloud = Cloud::start("--fault exit-code-zero");
    let (holds, gate) = (Arc::new(AtomicBool::new(false)), Arc::new(Barrier::new(2)));
    let (is_held, its_gate) = (holds.clone(), gate.clone());
    let proxy = Proxy::before(&cloud, move |request| {
        if request == "POST /sandbox" && is_held.swap(false, SeqCst) {
            tokio::task::block_in_place(|| [its_gate.wait(), its_gate.wait()]);
        }
        None
    });
    let world = proxy.world();
    world.run(&format!("{RUN} --actions A2")).exits(1);

    cloud.plant(&[]);
    holds.store(true, SeqCst);
    let long = world.spawn(&format!("{RUN} --actions A2"));
    gate.wait();
    retest(&world);
    assert_eq!(cloud.bug_states(), ["done"]);
    cloud.plant(&["exit-code-zero"]);
    gate.wait();
    long.wait().exits(1);
    assert_eq!(cloud.bug_states(), ["open"]);
    assert_eq!(world.report("status", 0)["bugs"][0]["state"], "regressed");
}

#[test]
fn a_listing_is_tested_with_items_of_the_checks_own() {
    for listing in ["List", "ListSnapshots"] {
        for option in ["limit", "offset"] {
            let fault = format!("--fault mutant:{listing}:any:ignore:{option}");
            let run = format!("{RUN} --local --no-triage --actions J3.limits {fault}");
            World::new().run(&run).exits(1);
        }
    }
}

#[test]
fn a_plugin_that_takes_over_an_id_cannot_call_that_actions_bug_gone() {
    let cloud = Cloud::start("--fault exit-code-zero");
    let world = World::on(&cloud);
    world
        .run(&format!("{RUN} --actions A2 --out found"))
        .exits(1);
    world.write("plugins/mine.wasm", plugins::with_short_id("A2"));
    world.write(
        "fuzz-host.toml",
        "[plugins.'mine.wasm']\noverrides = ['A2']",
    );
    let ran = world.run(&format!("{RUN} --actions D2"));
    ran.exits(0).prints("another plugin has its action's id");
    world.run("replay found").exits(2);
}

const CUT: &str = "env-cut-at-newline";

/// Two checks meet two faults with one fingerprint.
const OF_THE_TASK: &str = "--actions C6.drawn-values";
const BOTH_FAULTS: [&str; 2] = [CUT, "env-dollars-expanded"];

#[test]
fn a_history_that_did_not_file_a_task_runs_its_case_before_closing_it() {
    let cloud = Cloud::start(&format!("--fault {CUT}"));
    World::on(&cloud)
        .run(&format!("{RUN} {OF_THE_TASK}"))
        .exits(1);
    cloud.plant(&BOTH_FAULTS);
    let other = World::on(&cloud);
    other
        .run(&format!("{RUN} --actions C2.several --seed 11"))
        .exits(0);
    cloud.plant(&[CUT]);
    retest(&other);
    assert_eq!(cloud.bug_states(), ["open"]);
    cloud.plant(&[]);
    retest(&other);
    assert_eq!(cloud.bug_states(), ["done"]);
}

#[test]
fn a_reopened_task_stays_open_while_any_of_its_cases_fails() {
    let (first, second) = (
        format!("{RUN} {OF_THE_TASK}"),
        format!("{RUN} --actions C2.several --seed 11"),
    );
    for left in BOTH_FAULTS {
        let cloud = Cloud::start(&format!("--fault {CUT}"));
        let world = World::on(&cloud);
        world.run(&first).exits(1);
        cloud.plant(&[]);
        retest(&world);
        cloud.plant(&BOTH_FAULTS);
        world.run(&second).exits(1);
        cloud.plant(&[left]);
        retest(&world);
        assert_eq!(cloud.bug_states(), ["open"], "{left}");
    }
}

#[test]
fn an_outage_is_not_gone_while_another_check_still_meets_it() {
    let (cloud, is_half_over) = (
        Cloud::start("--fault outage"),
        Arc::new(AtomicBool::new(false)),
    );
    let fails = is_half_over.clone();
    let proxy = Proxy::before(&cloud, move |request| {
        let is_hit = request.contains("/fs/list") || request.contains("checkpoint");
        (is_hit && fails.load(SeqCst))
            .then(|| refusal(StatusCode::INTERNAL_SERVER_ERROR, "internal server error"))
    });
    let world = proxy.world();
    world
        .run(&format!(
            "{RUN} --actions A1,B3,E1 --keep-going --out found"
        ))
        .exits(1);
    cloud.plant(&[]);
    is_half_over.store(true, SeqCst);
    world.run("replay found").exits(1);
}

#[test]
fn to_mute_one_check_leaves_a_bug_open_that_another_meets() {
    let cloud = Cloud::start("--fault exit-code-zero");
    let world = World::on(&cloud);
    world.write("fuzz-host.toml", "known = ['B7.missing-folder']");
    world.run(&format!("{RUN} --actions A2")).exits(1);
    world.run(&format!("{RUN} --actions B7")).exits(0);
    assert_eq!(world.report("status", 0)["bugs"][0]["state"], "ongoing");
    world
        .run(&format!("{RUN} --actions D2 --fail-on-known"))
        .exits(1);
}

#[test]
fn a_bug_is_not_gone_for_a_job_that_leaves_out_a_runtime_that_met_it() {
    let (cloud, is_half_fixed) = (Cloud::start(""), Arc::new(AtomicBool::new(false)));
    let has_bun = is_half_fixed.clone();
    let proxy = Proxy::before_bodies(&cloud, move |request, body| {
        let asks_for = |runtime| String::from_utf8_lossy(body).contains(runtime);
        let is_broken = asks_for("node:22") || (asks_for("bun:1") && !has_bun.load(SeqCst));
        (request == "POST /sandbox" && is_broken)
            .then(|| refusal(StatusCode::INTERNAL_SERVER_ERROR, "no image"))
    });
    let world = proxy.world();
    world
        .run(&format!(
            "{RUN} --actions J6.runtimes --keep-going --no-triage --out found"
        ))
        .exits(1);
    is_half_fixed.store(true, SeqCst);
    world.run("replay found").exits(1);
    world.write("fuzz-host.toml", "runtimes = ['base:latest', 'bun:1']");
    world
        .run("replay found")
        .exits(2)
        .says("a runtime that this job leaves out");
}

#[test]
fn a_task_is_not_closed_by_a_history_that_knows_fewer_of_its_regions() {
    let cloud = Cloud::start("--fault exit-code-zero");
    World::on(&cloud)
        .run("run --driver api --pace off --actions A2")
        .exits(1);
    let (other, task) = (World::on(&cloud), cloud.tasks("bug")[0].to_string());
    other.run(&format!("save {}", case_in(&task))).exits(0);
    other.run(&format!("{RUN} --actions D2")).exits(0);
    cloud.plant(&[]);
    retest(&other);
    other
        .run(&format!("{RUN} --actions D2"))
        .prints("does not use its region");
    assert_eq!(cloud.bug_states(), ["open"]);
}

#[test]
fn a_job_with_another_filing_org_closes_no_task_whose_cases_it_cannot_read() {
    let cloud = Cloud::start("--fault exit-code-zero");
    let mut world = World::on(&cloud);
    world.run(&format!("{RUN} --actions A2")).exits(1);
    cloud.plant(&[]);
    world
        .env
        .push(("FUZZ_HOST_FILE_ORG".into(), TEST_ORG.into()));
    retest(&world);
    assert_eq!(cloud.bug_states(), ["open"]);
}

#[test]
fn a_task_with_a_case_that_is_cut_short_is_not_closed() {
    let cloud = Cloud::start("--fault exit-code-zero");
    let world = World::on(&cloud);
    world.run(&format!("{RUN} --actions A2")).exits(1);
    cloud.edit_task(
        &cloud.tasks("bug")[0],
        json!({ "description": "fuzz-host replay --case case1.eNp" }),
    );
    cloud.plant(&[]);
    retest(&world);
    assert_eq!(cloud.bug_states(), ["open"]);
}

#[test]
fn the_record_of_an_interrupted_replay_shows_no_bug_gone() {
    let world = World::new();
    let faults = "--fault exit-code-zero,env-delete-ignored";
    world
        .run(&format!(
            "{RUN} --local {faults} --actions A2,C3 --keep-going --out found"
        ))
        .exits(1);
    let replay =
        world.spawn("replay found --local --fault env-delete-ignored --latency 50ms --out cut");
    world.await_event("cut", "run-ended");
    replay.signal(Signal::TERM);
    replay
        .wait()
        .exits(143)
        .says("because the replay was stopped");
    world.run("replay cut").exits(2);
}

/// Answers each sandbox's second pause with a 500, or with a cut reply.
fn with_failing_pauses(cloud: &Cloud, is_cut: Arc<AtomicBool>) -> Proxy {
    let pauses = std::sync::Mutex::new(Vec::new());
    Proxy::before(cloud, move |request| {
        let mut pauses = pauses.lock().unwrap();
        pauses.extend(request.ends_with("/pause").then(|| request.to_owned()));
        let number = pauses.iter().filter(|it| *it == request).count();
        (number == 2).then(|| match is_cut.load(SeqCst) {
            true => cut_reply(),
            false => refusal(StatusCode::INTERNAL_SERVER_ERROR, "internal server error"),
        })
    })
}

#[test]
fn a_case_whose_last_check_passes_only_without_the_first_is_not_gone() {
    let (cloud, is_cut) = (Cloud::start(""), Arc::new(AtomicBool::new(false)));
    let proxy = with_failing_pauses(&cloud, is_cut.clone());
    let world = proxy.world();
    world
        .run(&format!("{RUN} --actions D1,C5.across-a-pause --out found"))
        .exits(1);
    is_cut.store(true, SeqCst);
    world
        .run("replay found")
        .exits(2)
        .says("without the checks before it");
}

#[test]
fn a_bug_that_ends_its_sandbox_every_other_time_is_not_gone() {
    let (cloud, pauses) = (Arc::new(Cloud::start("")), AtomicUsize::new(0));
    let behind = cloud.clone();
    let proxy = Proxy::before(&cloud, move |request| {
        let path = request.strip_prefix("POST ")?.strip_suffix("/pause")?;
        let number = pauses.fetch_add(1, SeqCst);
        (number == 0 || number % 2 == 1).then(|| {
            behind.delete_behind_proxy(path);
            refusal(StatusCode::INTERNAL_SERVER_ERROR, "internal server error")
        })
    });
    let world = proxy.world();
    world
        .run(&format!("{RUN} --actions D1 --no-triage --out found"))
        .exits(1);
    world.run("replay found").exits(2).says("in that very way");
}
