//! Minimal cases, blame and replay with the real CLI.

use std::os::unix::fs::symlink;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use axum::http::StatusCode;
use axum::response::IntoResponse;
use serde_json::{Value, json};

use crate::fast::triage::{RUN, script};
use crate::support::{Cloud, Finish, Proxy, Ran, World, at_once, bugs, real_cli, write_program};

/// Runs a bug's script as its reader would, with the real CLI.
pub fn paste(world: &World, bug: &Value) -> Ran {
    let cli = world.path("home/agentuity");
    if !cli.exists() {
        symlink(real_cli("2.0.21"), cli).unwrap();
    }
    let pasted = format!("PATH=$HOME:$PATH\n{}", script(bug).join("\n"));
    world.program("bash").args(["-c", &pasted]).finish()
}

#[test]
fn earlier_steps_are_dropped_and_the_minimal_case_can_be_pasted() {
    let cloud = Cloud::start("--fault upload-corrupts");
    let world = World::on(&cloud);
    let report = world.report(&format!("{RUN} --actions A1,C1,B2 --seed 3"), 1);
    let finding = &report["findings"][0];
    assert_eq!(
        (
            &finding["reproduced"],
            &finding["attempts"],
            &finding["blame"]
        ),
        (&json!(3), &json!(3), &json!("service"))
    );
    assert_eq!(finding["minimal"]["actions"], json!(["B2"]));
    assert!(report["sandboxes"].as_u64().unwrap() <= 16);
    let description = cloud.tasks("bug")[0]["description"]
        .as_str()
        .unwrap()
        .to_owned();
    assert!(description.starts_with(&format!(
        "## Minimal Case\n\n```sh\n{}\n```",
        script(finding).join("\n")
    )));
    assert!(description.contains("reproduced 3 of 3"));

    let created = cloud.state()["total_created"].as_u64().unwrap();
    paste(&world, finding).exits(1);
    assert_eq!(
        (cloud.live(), &cloud.state()["total_created"]),
        (vec![], &json!(created + 1))
    );
}

#[test]
fn a_bug_that_the_api_driver_also_meets_is_blamed_on_the_service() {
    let report = World::new().report(
        &format!(
            "run --local --fault exit-code-zero --actions A2 --no-file --cli {}",
            real_cli("2.0.21")
        ),
        1,
    );
    assert_eq!(report["findings"][0]["blame"], "service");
    assert!(script(&report["findings"][0]).concat().contains("'exit 1'"));
}

#[test]
fn replay_repeats_the_recorded_draws_and_warns_of_what_has_changed() {
    let world = World::new();
    let original = world.report(&format!("{RUN} --local --actions A1 --out record"), 0);
    let record = world.read("record/record.jsonl");
    let listed = world.report("list", 0);
    let hash = listed["actions"][0]["sha256"].as_str().unwrap();
    world.write("record/record.jsonl", record.replace(hash, &"0".repeat(64)));

    let ran = world
        .run(&format!(
            "replay record --format json --driver cli --cli {}",
            real_cli("2.0.21")
        ))
        .exits(0);
    let replayed = ran
        .says("plugin execution.wasm has changed")
        .says("CLI has changed")
        .json();
    let echoed = |report: &Value| {
        report["actions"][0]["commands"][0]["lines"][0]
            .as_str()
            .unwrap()
            .split_once(" echo ")
            .unwrap()
            .1
            .to_owned()
    };
    assert_eq!(echoed(&replayed), echoed(&original));
}

#[test]
fn a_script_cannot_tell_if_its_last_call_fails_for_another_reason() {
    let cases = [
        (
            "mkdir-parents-existing-500",
            "F9.mkdir-again",
            "/fs/mkdir/",
            StatusCode::PAYMENT_REQUIRED,
        ),
        (
            "missing-folder-lists-empty",
            "F4",
            "/fs/list/",
            StatusCode::INTERNAL_SERVER_ERROR,
        ),
    ];
    at_once(&cases, |&(fault, action, route, status)| {
        let cloud = Cloud::start(&format!("--fault {fault}"));
        let report = World::on(&cloud).report(&format!("{RUN} --region usc --actions {action}"), 1);
        let calls = AtomicU32::new(0);
        let proxy = Proxy::before(&cloud, move |request| {
            (request.contains(route) && calls.fetch_add(1, Relaxed) == 0)
                .then(|| status.into_response())
        });
        let (world, bug) = (proxy.world(), bugs(&report)[0]);
        paste(&world, bug).exits(2).prints("error");
        cloud.plant(&[]);
        paste(&world, bug).exits(0);
    });
}

#[test]
fn an_older_cli_does_not_clear_a_bug_of_a_newer_one() {
    let world = World::new();
    let run = "run --local --pace off --no-triage --no-file --fault exit-code-zero --actions A2";
    world
        .run(&format!("{run} --cli {} --out found", real_cli("2.0.21")))
        .exits(1);
    let replay = format!("replay found --local --cli {}", real_cli("1.0.64"));
    world.run(&replay).exits(2).says("a newer CLI");
}

/// A world in which `fs mkdir` fails only for the calls that avoid the CLI, as in a short race.
fn with_a_race(cloud: &Cloud) -> (Proxy, World) {
    let proxy = Proxy::before(cloud, move |request| {
        request
            .starts_with("POST /fs/mkdir/")
            .then(|| StatusCode::INTERNAL_SERVER_ERROR.into_response())
    });
    let mut world = proxy.world();
    let (cli, url) = (world.path("past-the-proxy"), &cloud.url);
    let script = format!(
        "#!/bin/sh\nAGENTUITY_CATALYST_URL={url} exec {} \"$@\"",
        real_cli("2.0.21")
    );
    write_program(&cli, &script);
    world
        .env
        .push(("FUZZ_HOST_CLI".to_owned(), cli.display().to_string()));
    (proxy, world)
}

#[test]
fn the_cli_does_not_clear_a_race_that_was_found_without_it() {
    let cloud = Cloud::start("");
    let (_proxy, world) = with_a_race(&cloud);
    world
        .run(&format!(
            "{RUN} --no-file --no-triage --actions B1 --out found"
        ))
        .exits(1);
    world.run("replay found --driver cli").exits(1);
}

#[test]
fn the_cli_does_not_clear_a_race_that_a_short_cut_met() {
    let cloud = Cloud::start("");
    let (_proxy, world) = with_a_race(&cloud);
    world
        .run("run --pace off --no-file --no-triage --actions B4 --out found")
        .exits(1);
    world
        .run("replay found --all-cli")
        .exits(2)
        .says("too slow");
    world.run("replay found").exits(1);
}

#[test]
fn a_script_cannot_tell_if_a_valid_calls_5xx_has_become_a_refusal() {
    let cloud = Cloud::start("--fault mutant:Mkdir:idle:500");
    let world = World::on(&cloud);
    let run = "run --driver api --pace off --region usc --seed 1 --no-file --actions B1";
    let report = world.report(run, 1);
    let bug = &report["findings"][0];
    paste(&world, bug).exits(1);
    cloud.plant(&["mutant:Mkdir:idle:404"]);
    paste(&world, bug).exits(2);
    cloud.plant(&[]);
    paste(&world, bug).exits(0);
}

#[test]
fn an_older_cli_that_sends_other_requests_does_not_call_a_bug_of_the_service_gone() {
    let cloud = Cloud::start("--fault mutant:Upload:idle:500");
    let world = World::on(&cloud).with_tools().patient();
    world
        .run("run --pace off --actions B13 --seed 8 --no-file --out found")
        .exits(1);
    let replay = format!("replay found --cli {}", real_cli("1.0.64"));
    world.run(&replay).exits(1);
    world.run(&format!("{replay} --all-cli")).exits(2);
}

#[test]
fn a_bug_that_was_last_met_through_the_cli_is_fixed_only_through_the_cli() {
    let cloud = Cloud::start("--fault exit-code-zero");
    let world = World::on(&cloud).with_tools();
    let run = "run --pace off --region usw --actions";
    world.run(&format!("{run} A2 --driver api")).exits(1);
    world.run(&format!("{run} A2")).exits(0);
    cloud.plant(&[]);
    world
        .run(&format!("{run} D2 --driver api"))
        .exits(0)
        .prints("last met through the CLI");
    world
        .run(&format!("{run} D2 --retests 1"))
        .exits(0)
        .prints("passed 1 time");
}
