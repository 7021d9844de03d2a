//! A standing case or a retest that did not test and pass leaves no job green.

use crate::support::{Cloud, World, bugs};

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
