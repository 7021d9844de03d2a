//! What someone who only watches the status and the metrics learns of jobs that could not test.

use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering::SeqCst};

use axum::http::StatusCode;

use crate::support::{Cloud, Proxy, World, endless_reply, refusal};

const FLAGS: &str = "--driver api --pace off --no-triage --metrics-file metrics";

/// `outage` and `last_job_incomplete`.
fn gauges(world: &World) -> [bool; 2] {
    let metrics = world.read("metrics");
    ["outage", "last_job_incomplete"].map(|name| {
        let start = format!("fuzz_host_{name}{{");
        let line = metrics.lines().find(|it| it.starts_with(&start));
        line.unwrap().ends_with(" 1")
    })
}

#[test]
fn a_job_that_could_not_start_shows_until_the_next_has_tested() {
    let cloud = Cloud::start("");
    let world = World::on(&cloud);
    world
        .run(&format!("run {FLAGS} --actions A1 --region mars"))
        .exits(2);
    assert_eq!(gauges(&world), [false, true]);
    world
        .run("status")
        .exits(0)
        .prints("was not done in full: there is no region");
    world.run(&format!("run {FLAGS} --actions A1")).exits(0);
    assert_eq!(gauges(&world), [false, false]);
}

#[test]
fn a_service_that_hangs_until_the_deadline_is_an_outage() {
    let cloud = Cloud::start("");
    let proxy = Proxy::before(&cloud, |_| Some(endless_reply()));
    let world = proxy.world();
    let ran = world.run(&format!("run {FLAGS} --actions A1 --deadline 14s"));
    ran.exits(2).says("had not answered at all");
    assert_eq!(gauges(&world), [true, true]);
}

#[test]
fn a_campaign_that_gives_up_after_many_good_runs_is_an_outage() {
    let (cloud, creates) = (Cloud::start(""), Arc::new(AtomicU32::new(0)));
    let proxy = Proxy::before(&cloud, move |request| {
        let is_late = request == "POST /sandbox" && creates.fetch_add(1, SeqCst) >= 8;
        is_late.then(|| refusal(StatusCode::UNAUTHORIZED, "the key has expired"))
    });
    let world = proxy.world();
    let ran = world.run(&format!("campaign {FLAGS} --actions D2 --jobs 1 --runs 20"));
    ran.exits(2).says("the service is down");
    assert_eq!(gauges(&world), [true, true]);
}

#[test]
fn a_job_that_tested_too_little_ends_no_outage() {
    let cloud = Cloud::start("--fault outage");
    let world = World::on(&cloud);
    let run = format!("run {FLAGS} --actions A1,A2,A3,D2 --keep-going --region usw");
    world.run(&run).exits(1);
    cloud.plant(&["mutant:Exec:idle:500"]);
    world.run(&run).exits(1).says("too little was tested");
    assert_eq!(gauges(&world), [true, true]);
    cloud.plant(&[]);
    world.run(&run).exits(0);
    assert_eq!(gauges(&world), [false, false]);
}

#[test]
fn a_run_that_stops_at_its_first_check_ends_no_outage() {
    let cloud = Cloud::start("--fault unauthorized");
    let (world, run) = (
        World::on(&cloud),
        format!("run {FLAGS} --actions A1,D2 --no-file"),
    );
    world.run(&run).exits(2);
    cloud.plant(&["mutant:Exec:any:404"]);
    world.run(&run).exits(1);
    assert!(gauges(&world)[0]);
}

#[test]
fn a_shard_that_failed_shows_beside_a_later_one_until_it_is_run_again() {
    let cloud = Cloud::start("--fault unauthorized");
    let world = World::on(&cloud);
    let shard = |number, exit| {
        let campaign = format!("campaign {FLAGS} --actions A1 --runs 2 --shard {number}/2");
        world.run(&campaign).exits(exit);
        gauges(&world)[1]
    };
    assert!(shard(1, 2));
    cloud.plant(&[]);
    assert!(shard(2, 0));
    assert!(!shard(1, 0));
}

#[test]
fn a_later_filing_shows_whether_it_failed() {
    let cloud = Cloud::start("--fault exit-code-zero,task-create-fails");
    let world = World::on(&cloud);
    world
        .run(&format!("run {FLAGS} --actions A2 --no-file --out found"))
        .exits(1);
    world.run("file found --metrics-file metrics").exits(2);
    assert_eq!(gauges(&world), [false, true]);
    cloud.plant(&[]);
    world.run("file found --metrics-file metrics").exits(0);
    assert_eq!(gauges(&world), [false, false]);
}

#[test]
fn a_record_from_a_clock_that_is_ahead_hides_no_later_job() {
    let cloud = Cloud::start("");
    let (there, here, run) = (
        World::on(&cloud),
        World::on(&cloud),
        format!("run {FLAGS} --actions A1"),
    );
    there.run(&format!("{run} --out record")).exits(0);
    let record = there.read("record/record.jsonl");
    here.write(
        "ahead/record.jsonl",
        record.replacen(r#""started_at":"20"#, r#""started_at":"21"#, 1),
    );
    here.run("import ahead").exits(0);
    cloud.plant(&["unauthorized"]);
    here.run(&run).exits(2);
    assert_eq!(gauges(&here), [true, true]);
}

#[test]
fn doctor_refuses_a_damaged_history() {
    let world = World::new();
    world.write("state/history.sqlite", "junk ".repeat(100));
    world
        .run("doctor --local --driver api")
        .exits(2)
        .prints("is damaged");
}

#[test]
fn doctor_refuses_a_state_folder_that_cannot_hold_a_journal() {
    let world = World::new();
    world.write("blocked/journals", "");
    let ran = world.run("doctor --local --driver api --state-dir blocked");
    ran.exits(2).prints("journals");
}
