//! A service that is slow, noisy or behind gives no false bug and keeps no sandbox.

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};

use axum::http::StatusCode;
use axum::response::IntoResponse;
use reqwest::Method;
use serde_json::{Value, json};

use crate::support::{Cloud, Proxy, World, at_once, bugs, column};

const RUN: &str = "run --driver api --pace off --no-file";

/// The report of a run that must be clean, and leave nothing.
#[track_caller]
fn clean(emulator: &str, flags: &str) -> Value {
    let cloud = Cloud::start(emulator);
    let report = World::on(&cloud).report(&format!("{RUN} {flags}"), 0);
    assert_eq!(cloud.live(), [""; 0], "{emulator}");
    report
}

fn results(report: &Value) -> Vec<String> {
    let checks = report["actions"].as_array().unwrap().iter();
    checks
        .flat_map(|action| column(&action["checks"], "result"))
        .collect()
}

#[test]
fn a_main_api_that_is_behind_hides_no_new_sandbox() {
    let report = clean(
        "--conditions lag=1 --behaviour creating-first",
        "--actions A1,D3,D10.delete-starting,F4",
    );
    assert_eq!(results(&report), ["pass"; 4]);
}

#[test]
fn restarts_and_stray_errors_are_retried_and_counted() {
    let cases = [("restarts=10,speed=3", "503"), ("stray-errors=3", "502")];
    at_once(&cases, |(conditions, status)| {
        let actions = if *status == "503" { "A1,B2,C1" } else { "core" };
        let cloud = Cloud::start(&format!("--conditions {conditions}"));
        let world = World::on(&cloud);
        world.write("fuzz-host.toml", "max_error_rate = '50%'");
        let report = world.report(&format!("{RUN} --actions {actions} --out record"), 0);
        assert!(
            report["retried"][status].as_u64() > Some(0),
            "{conditions}: {}",
            report["retried"]
        );
        assert!(
            world
                .read("record/report.md")
                .contains(&format!("\n| {status} | "))
        );
        assert_eq!(cloud.live(), [""; 0]);
    });
}

#[test]
fn a_call_that_takes_effect_twice_is_no_bug_and_leaves_no_twin() {
    let report = clean("--fault create-reply-lost --conditions lag", "--actions A1");
    assert_eq!(report["retried"]["502"], 1);
    let report = clean("--fault exec-reply-lost", "--actions A11.runs-once");
    assert_eq!(
        (results(&report), &report["sandboxes"]),
        (vec!["pass".to_owned()], &json!(2))
    );
    let notes = report["notes"].to_string();
    assert!(notes.contains("sent twice may be why"), "{notes}");
}

#[test]
fn a_rate_limit_slows_all_lanes_down_and_ends_none() {
    let report = clean(
        "--conditions rate-limit=20",
        "--actions A1,A2,A3,A5,A6,B2,B4,C1,C2,E1,E2,F1 --jobs 4",
    );
    assert_eq!(results(&report), ["pass"; 12]);
    let limited = report["retried"]["429"].as_u64().unwrap();
    assert!(
        limited > 0 && limited * 2 < report["calls"].as_u64().unwrap(),
        "{limited}"
    );
}

#[test]
fn wrong_data_is_a_bug_even_if_it_is_seen_once() {
    let (cloud, is_first) = (Cloud::start(""), AtomicBool::new(true));
    let proxy = Proxy::before(&cloud, move |request| {
        (request.starts_with("GET /fs/sbx_") && is_first.swap(false, Relaxed))
            .then(|| "other bytes".into_response())
    });
    let report = proxy.world().report(&format!("{RUN} --actions B2"), 1);
    assert_eq!(
        (
            &bugs(&report)[0]["reproduced"],
            &bugs(&report)[0]["attempts"]
        ),
        (&json!(0), &json!(3))
    );
}

#[test]
fn a_conflict_or_a_501_that_passes_is_retried_as_the_cli_does() {
    for status in [StatusCode::CONFLICT, StatusCode::NOT_IMPLEMENTED] {
        let (cloud, tries) = (Cloud::start(""), AtomicUsize::new(0));
        let proxy = Proxy::before(&cloud, move |request| {
            (request.ends_with("/execute") && tries.fetch_add(1, Relaxed) < 3)
                .then(|| status.into_response())
        });
        let report = proxy.world().report(&format!("{RUN} --actions A1"), 0);
        assert_eq!(report["retried"][status.as_str()], 1);
    }
}

#[test]
fn busybox_passes_and_a_missing_tool_is_a_skip() {
    let actions =
        "--actions A4,A11.arguments,B3,B9.odd-listing,B9.refusable-names,E5.changes,E5.details,A1";
    assert_eq!(results(&clean("--behaviour busybox", actions)), ["pass"; 8]);
    let report = clean("--behaviour posix-only", "--actions A1,A2,A4");
    assert_eq!(results(&report), ["pass", "pass", "skip"]);
    assert_eq!(
        report["actions"][2]["reason"],
        "the runtime's `seq` is missing or fails"
    );
}

#[test]
fn a_missing_tool_excuses_nothing_until_a_fresh_sandbox_lacks_it_too() {
    for jobs in [1, 2] {
        let flags = "--local --behaviour posix-only --max-sandboxes 1 --actions A1,A2,A4";
        World::new()
            .run(&format!("{RUN} {flags} --jobs {jobs}"))
            .exits(2)
            .says("no fresh sandbox could be had");
    }
}

#[test]
fn a_wrong_variable_is_a_bug_in_an_image_without_printenv() {
    let flags =
        "--local --no-triage --fault env-cut-at-space --behaviour busybox --actions A1,C3,C4";
    let report = World::new().report(&format!("{RUN} {flags}"), 1);
    assert_eq!(results(&report), ["pass", "pass", "fail"]);
}

#[test]
fn runtimes_are_drawn_from_the_services_list() {
    let campaign = "campaign --local --driver api --no-file --runs 24 --actions D2 --behaviour runtime-missing";
    let report = World::new().report(campaign, 0);
    let used: Vec<_> = report["coverage"]["runtimes"]
        .as_object()
        .unwrap()
        .keys()
        .collect();
    assert_eq!(used, ["base:latest", "bun:1", "python:3.14"]);
    assert_eq!(report["notes"], json!([]));
}

#[test]
fn only_our_own_tasks_are_listed_and_a_deleted_one_is_not_filed_again() {
    let cloud = Cloud::start("--fault exit-code-zero");
    let (world, run) = (
        World::on(&cloud),
        "run --driver api --no-triage --actions A2",
    );
    world.run(run).exits(1);
    let id = cloud.tasks("bug")[0]["id"].as_str().unwrap().to_owned();
    cloud.request(Method::POST, &format!("/task/delete/{id}"), None);
    cloud.request(Method::PUT, "/_emulator/requests", None);
    let report = world.report(run, 0);
    assert_eq!(
        (
            bugs(&report)[0]["standing"].as_str(),
            cloud.tasks("bug").len()
        ),
        (Some("its task was deleted"), 1)
    );
    let requests = cloud.request(Method::GET, "/_emulator/requests", None);
    let listings = requests
        .as_array()
        .unwrap()
        .iter()
        .filter(|it| it["path"] == "/task");
    let creators: Vec<_> = listings
        .map(|it| it["query"]["created_id"].as_str())
        .collect();
    assert_eq!(creators, [Some("sandbox-fuzz-tester"); 4]);
}

#[test]
fn tasks_that_were_closed_in_bulk_stay_closed() {
    let cloud = Cloud::start(
        "--fault exit-code-zero,upload-corrupts,env-delete-ignored,rmdir-always-recursive,missing-folder-lists-empty",
    );
    let (world, run) = (
        World::on(&cloud),
        "run --driver api --no-triage --keep-going --pace off --actions A2,F2,C3,F6,F4",
    );
    world.write("fuzz-host.toml", "regression_grace = 0");
    world.run(run).exits(1);
    let tasks = cloud.tasks("bug");
    assert!(tasks.len() >= 5, "{}", tasks.len());
    tasks
        .iter()
        .for_each(|task| cloud.edit_task(task, json!({"status": "done"})));
    world.run(run).exits(0).prints("closed in bulk");
    assert!(
        column(&json!(cloud.tasks("bug")), "status")
            .iter()
            .all(|it| it == "done")
    );
}

#[test]
fn no_command_takes_a_lagging_look_up_for_a_missing_sandbox() {
    let run = "run --local --driver api --conditions lag=0.4 --behaviour creating-first";
    World::new()
        .run(&format!("{run} --jobs 6 --actions J2"))
        .exits(0);
}
