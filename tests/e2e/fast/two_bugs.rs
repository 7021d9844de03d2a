//! One bug hides no other in the same check, and makes none look fixed.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU32};

use axum::Json;
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use serde_json::json;

use super::filing::RUN;
use crate::support::{Cloud, Proxy, World, bugs, cut_reply, refusal};

fn refused() -> Response {
    refusal(StatusCode::NOT_FOUND, "no route for archives")
}

fn swallowed() -> Response {
    Json(json!({ "success": true })).into_response()
}

#[test]
fn a_5xx_is_reported_although_its_input_then_fails_for_another_call() {
    let cloud = Cloud::start("--fault mutant:Mkdir:paused:500");
    // A mutant has to be planted alone, so a proxy plays the second bug.
    let proxy = Proxy::before(&cloud, |request| {
        request.contains("/fs/upload/").then(refused)
    });
    let run = "run --driver api --pace off --seed 1 --actions J1.writes --keep-going";
    let report = proxy.world().report(run, 1);
    let is_it = |bug: &&serde_json::Value| bug["title"].to_string().contains("mkdir answers 500");
    let bug = bugs(&report).into_iter().find(is_it);
    assert!(
        bug.is_some_and(|it| it["minimal"].is_object()),
        "{report:#}"
    );
}

#[test]
fn a_call_that_does_nothing_in_every_state_is_a_bug_and_no_skip() {
    let flags = "--local --fault mutant:Upload:any:nothing --actions A1,J1.writes";
    World::new()
        .run(&format!("{RUN} {flags}"))
        .exits(1)
        .prints("in a sandbox that is idle");
}

#[test]
fn a_retest_passes_beside_another_bug_only_if_the_inputs_that_met_its_own_do() {
    for answer in [refused, swallowed] {
        let cloud = Cloud::start("--fault mutant:Mkdir:any:500");
        let is_broken = Arc::new(AtomicBool::new(false));
        let uploads_fail = is_broken.clone();
        let proxy = Proxy::before(&cloud, move |request| {
            (uploads_fail.load(Relaxed) && request.contains("/fs/upload/")).then(answer)
        });
        let world = proxy.world();
        let flags = "--seed 1 --actions B1,J1.writes --keep-going --out found";
        world.run(&format!("{RUN} {flags}")).exits(1);

        // The bug is fixed now, and yet J1.writes cannot show that.
        cloud.plant(&[]);
        is_broken.store(true, Relaxed);
        world.run("replay found").exits(2).says("J1.writes");
        let report = world.report(&format!("{RUN} --actions A1"), 1);
        assert_eq!(report["retests"][0]["passes"], 0, "{report:#}");
    }
}

#[test]
fn a_bug_on_another_input_does_not_keep_a_fixed_one_open() {
    let (cloud, faults) = (
        Cloud::start(""),
        ["exit-124-taken-for-timeout", "missing-program-unexplained"],
    );
    let world = World::on(&cloud);
    cloud.plant(&faults);
    world
        .run(&format!(
            "{RUN} --seed 1 --actions A11.exit-codes --keep-going"
        ))
        .exits(1);
    cloud.plant(&faults[1..]);
    let report = world.report(&format!("{RUN} --actions A1"), 0);
    let retests = report["retests"].as_array().unwrap().iter();
    let passed = retests.filter(|it| it["passes"].as_u64() > Some(0));
    assert_eq!(passed.count(), 1, "{report:#}");
}

#[test]
fn a_5xx_that_a_check_let_pass_outlives_a_cut_reply() {
    let (cloud, listings) = (Cloud::start(""), AtomicU32::new(0));
    let proxy = Proxy::before(&cloud, move |request| {
        // The fourth has a limit of 0, which may be refused.
        match request
            .ends_with("/executions")
            .then(|| listings.fetch_add(1, Relaxed))?
        {
            3 => Some(refusal(
                StatusCode::INTERNAL_SERVER_ERROR,
                "internal server error",
            )),
            4 => Some(cut_reply()),
            _ => None,
        }
    });
    let ran = proxy
        .world()
        .run("run --driver api --actions J3.limits --no-file --no-triage");
    ran.exits(1).prints("answers 500");
}
