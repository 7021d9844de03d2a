//! A standing case or a retest that did not test and pass leaves no job green.

use rustix::process::Signal;

use crate::support::{Cloud, World, at_once, bugs, case_in};

const RUN: &str = "run --driver api --pace off --region usw --no-triage";

/// The case of a bug of `exec`, saved in a world that has no other memory of it.
fn with_a_saved_case(cloud: &Cloud, flags: &str) -> World {
    let finder = World::on(cloud);
    cloud.plant(&["exit-code-zero"]);
    finder
        .run(&format!("{RUN} --actions A2 --no-file --out found {flags}"))
        .exits(1);
    let world = World::on(cloud);
    world
        .run(&format!("save {}", finder.path("found").display()))
        .exits(0);
    cloud.plant(&[]);
    world
}

#[test]
fn a_case_that_a_known_outage_keeps_from_its_point_gives_exit_2() {
    let cloud = Cloud::start("");
    let world = with_a_saved_case(&cloud, "");
    world.run(&format!("{RUN} --actions D2,D3")).exits(0);

    cloud.plant(&["outage"]);
    let report = World::on(&cloud).report(&format!("{RUN} --actions A1 --no-file"), 1);
    world.write(
        "fuzz-host.toml",
        format!("known = [{}]", bugs(&report)[0]["fingerprint"]),
    );
    for (actions, why) in [
        ("D2,D3", "could not be run"),
        ("D2,D3,A1", "because of an outage"),
    ] {
        world
            .run(&format!("{RUN} --actions {actions}"))
            .exits(2)
            .says(why);
    }
}

#[test]
fn a_case_whose_runtime_has_gone_gives_exit_2() {
    let world = with_a_saved_case(&Cloud::start(""), "--runtime node:22");
    let (cases, cloud) = (
        world.path("cases"),
        Cloud::start("--behaviour runtime-missing"),
    );
    World::on(&cloud)
        .run(&format!("{RUN} --actions A1 --cases {}", cases.display()))
        .exits(2)
        .says("does not offer its runtime");
    let doctor = format!("doctor --driver api --cases {}", cases.display());
    World::on(&cloud)
        .run(&doctor)
        .exits(2)
        .prints("needs node:22");
}

#[test]
fn a_case_from_another_service_does_not_pass_on_the_built_in_emulator() {
    let world = with_a_saved_case(&Cloud::start(""), "");
    world
        .run(&format!("{RUN} --local --actions A1"))
        .exits(0)
        .prints("not tested, because it was found on another service");
}

#[test]
fn a_retest_that_shows_its_bug_fails_the_job_under_fail_on_known() {
    let cloud = Cloud::start("--fault exit-code-zero");
    let (world, gate) = (World::on(&cloud), format!("{RUN} --actions A1 --no-file"));
    world
        .run(&format!("{RUN} --actions A2 --no-file --out found"))
        .exits(1);
    world.run(&format!("{gate} --fail-on-known")).exits(1);
    world.run("file found --driver api").exits(0);
    world.run(&gate).exits(0).prints("still there");
    world.run(&format!("{gate} --fail-on-known")).exits(1);
}

#[test]
fn a_bug_is_not_gone_while_another_check_that_met_it_cannot_run() {
    let (world, local) = (World::new(), "--local --driver api --pace off");
    let flags = "--seed 1 --actions B2,G3 --keep-going --fault mutant:WriteFiles:idle:500";
    world
        .run(&format!("run {local} {flags} --out found"))
        .exits(1);

    // Only the second check shows what is left of the bug, and it needs two sandboxes.
    let half_fixed = "--fault write-500-from-snapshot --conditions quota=1";
    world
        .run(&format!("replay found --local {half_fixed}"))
        .exits(2)
        .says("G3.works was skipped");
    let job = format!("run {local} --actions A1 {half_fixed}");
    let report = world.report(&job, 0);
    assert_eq!(report["retests"][0]["passes"], 0, "{report}");
    world.run("save found").exits(0);
    world.run(&job).exits(2).says("G3.works was skipped");
}

#[test]
fn a_job_that_is_stopped_while_its_case_fails_may_lack_findings() {
    at_once(&[Signal::KILL, Signal::TERM], |&signal| {
        let cloud = Cloud::start("--latency 300ms");
        let world = with_a_saved_case(&cloud, "");
        cloud.plant(&["exit-code-zero"]);
        let running = world.spawn(&format!("{RUN} --actions A1 --out stopped"));
        world.await_event("stopped", "failing");
        running.signal(signal);
        running.wait();
        world.run("file stopped").exits(2).says("may lack findings");
    });
}

#[test]
fn a_case_that_no_job_could_judge_is_not_saved_and_does_not_pass() {
    let world = World::new();
    let run = format!("{RUN} --local --actions A1");
    world
        .run(&format!("{run} --fault probe-500 --out found"))
        .exits(1);
    world.run("save found").exits(2).says("is not saved");

    let task = world.read("found/tasks.json");
    let case = case_in(&task);
    world.write("cases/by-hand.case", case);
    world.run(&run).exits(2).says("could not be run");
}

#[test]
fn a_bug_is_tried_again_in_each_region_and_runtime_that_showed_it() {
    let cloud = Cloud::start("--fault exit-code-zero");
    let world = World::on(&cloud);
    let run = "run --driver api --pace off --actions";
    world
        .run(&format!(
            "{run} A2 --region usw,usc --runtime base:latest,node:22 --out found"
        ))
        .exits(1);
    world
        .run(&format!(
            "{run} A15,A2 --keep-going --region use --runtime python:3.14"
        ))
        .exits(0);
    cloud.plant(&[]);

    world.run("replay found --out again").exits(0);
    let record = world.read("again/record.jsonl");
    for place in ["usw", "usc", "base:latest", "node:22"] {
        assert!(record.contains(&format!("\"{place}\"")), "{place}");
    }
    let retest = "run --driver api --pace off --actions A1";
    world
        .run(&format!("{retest} --region usw,usc --exclude A15"))
        .exits(0)
        .prints("does not use its region, use");
    let report = world.report(retest, 0);
    assert_eq!(report["retests"][0]["passes"], 5, "{report:#}");
}

#[test]
fn a_case_runs_in_any_region_where_its_bug_showed() {
    let cloud = Cloud::start("--fault exit-code-zero");
    let (world, run) = (World::on(&cloud), "run --driver api --pace off --no-file");
    world
        .run(&format!("{run} --actions A2 --out found"))
        .exits(1);
    world.run("save found").exits(0);
    for region in ["usw", "usc", "use"] {
        world
            .run(&format!("{run} --actions D2 --retests 0 --region {region}"))
            .exits(1);
    }
}

#[test]
fn a_fingerprint_is_saved_with_the_case_of_the_outside_service() {
    let cloud = Cloud::start("--fault exit-code-seven-bits");
    let (world, run) = (World::on(&cloud), format!("{RUN} --no-file --retests 0"));
    let served = world.report(&format!("{run} --actions A2 --seed 6"), 1);
    let local = world.report(
        &format!("{run} --actions A2 --local --fault exit-code-zero"),
        1,
    );
    let fingerprint = &bugs(&served)[0]["fingerprint"];
    assert_eq!(&bugs(&local)[0]["fingerprint"], fingerprint);
    world
        .run(&format!("save {fingerprint}"))
        .exits(0)
        .says(&cloud.url);
    world.run(&format!("{run} --actions D2")).exits(1);
}

#[test]
fn a_link_to_a_folder_that_has_moved_is_an_error() {
    for name in ["cases", "plugins"] {
        let world = World::new();
        std::os::unix::fs::symlink("moved", world.path(name)).unwrap();
        world
            .run(&format!("{RUN} --local --actions A1"))
            .exits(2)
            .says(name);
        world.run("doctor --local --driver api").exits(2);
    }
}

#[test]
fn doctor_refuses_a_case_whose_check_is_gone() {
    let world = World::new();
    let run = format!("{RUN} --local --fault env-delete-ignored --actions C3 --out found");
    world.run(&run).exits(1);
    let record = world.read("found/record.jsonl");
    world.write("old/record.jsonl", record.replace("C3.delete", "C3.old"));
    for (record, exit) in [("found", 0), ("old", 2)] {
        let cases = format!("--cases {record}-cases");
        world.run(&format!("save {record} {cases}")).exits(0);
        world
            .run(&format!("doctor --local --driver api {cases}"))
            .exits(exit);
    }
}

#[test]
fn save_refuses_a_bug_of_the_clean_up() {
    let world = World::new();
    world.run(&format!(
        "{RUN} --local --fault delete-fails --actions A1 --out found"
    ));
    world.run("save found").exits(2).says("during clean-up");
}
