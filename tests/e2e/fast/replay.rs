//! A replay or a retest calls a bug gone only if it could have seen it.

use std::sync::atomic::{AtomicU32, Ordering};

use axum::http::StatusCode;
use serde_json::{Value, json};

use super::containment::misbehaving;
use super::filing::RUN;
use crate::support::{Cloud, Proxy, World, bugs, case_in, column, cut_reply, plugins, refusal};

#[test]
fn a_replay_that_could_not_have_seen_the_bug_does_not_call_it_gone() {
    let cloud = Cloud::start("--fault exit-code-zero");
    let world = World::on(&cloud);
    world
        .run(&format!("{RUN} --actions A2 --no-file --out found"))
        .exits(1);
    cloud.plant(&[]);
    let record = world.read("found/record.jsonl");
    let through_cli = record.replace(
        r#""driver":"api","cli_version":null"#,
        r#""driver":"cli","cli_version":"2.0.21""#,
    );
    world.write("cli/record.jsonl", through_cli);
    let remote = record.replace(&cloud.url, "https://catalyst.example.test");
    world.write("remote/record.jsonl", remote);

    world.run("replay found").exits(0);
    world
        .run("replay cli --driver api")
        .exits(2)
        .says("--driver cli");
    world
        .run("replay remote --local")
        .exits(2)
        .says("another service");
}

#[test]
fn a_bug_that_was_never_confirmed_must_stay_away_many_times() {
    let cloud = Cloud::start("--fault exit-code-zero");
    let world = World::on(&cloud);
    world
        .run(&format!("{RUN} --actions A2 --no-file --out found"))
        .exits(1);
    cloud.plant(&[]);
    // The last is the whole check.
    assert_eq!(
        column(&world.report("replay found", 0)["actions"], "id"),
        ["A2"; 17 + 1]
    );
    cloud.plant(&["probe-500"]);
    world
        .run("replay found")
        .exits(0)
        .prints("the replay met another");
}

#[test]
fn a_bug_of_the_probe_is_not_called_gone_if_an_unused_sandbox_never_showed_it() {
    let (cloud, stage) = (Cloud::start(""), AtomicU32::new(0));
    let proxy = Proxy::before(&cloud, move |request| {
        let advances = |from| {
            stage
                .compare_exchange(from, from + 1, Ordering::Relaxed, Ordering::Relaxed)
                .is_ok()
        };
        // Only the first exec after the first delete.
        if request.starts_with("DELETE /sandbox/") {
            advances(0);
        }
        (request.ends_with("/execute") && advances(1))
            .then(|| refusal(StatusCode::BAD_REQUEST, "error"))
    });
    let world = proxy.world();
    world
        .run(&format!("{RUN} --no-file --actions A1 --out found"))
        .exits(1)
        .prints("deleted sandbox");
    world
        .run("replay found")
        .exits(2)
        .says("a sandbox that had been used");
    let report = world.report(&format!("{RUN} --no-file --actions D2 --retests 5"), 0);
    assert!(
        report["retests"][0]["reason"]
            .as_str()
            .unwrap()
            .contains("had been used")
    );
}

#[test]
fn a_bug_of_the_clean_up_is_not_called_gone_because_an_unused_sandbox_can_be_deleted() {
    let cloud = Cloud::start("--fault delete-fails");
    let world = World::on(&cloud);
    world
        .run(&format!("{RUN} --actions A1 --out found"))
        .exits(3);
    cloud.plant(&[]);
    world
        .run("replay found")
        .exits(2)
        .says("met during clean-up");
}

#[test]
fn a_retest_that_meets_another_bug_and_a_standing_case_that_cannot_run_are_not_green() {
    let cloud = Cloud::start("--fault exit-code-zero");
    let (world, run) = (World::on(&cloud), format!("{RUN} --region usw"));
    world
        .run(&format!("{run} --actions A2 --out found"))
        .exits(1);
    cloud.plant(&["exec-500"]);
    assert_eq!(
        bugs(&world.report(&format!("{run} --actions D2"), 1))[0]["filing"],
        "created"
    );

    world.run("save found").exits(0);
    cloud.plant(&[]);
    let proxy = Proxy::before(&cloud, |request| {
        request.ends_with("/execute").then(cut_reply)
    });
    let cases = world.path("cases");
    proxy
        .world()
        .run(&format!("{run} --actions D2 --cases {}", cases.display()))
        .exits(2)
        .says("could not be run");
}

#[test]
fn a_retest_that_meets_another_bug_under_the_same_label_fails_the_job() {
    let cloud = Cloud::start("--fault exec-500");
    let world = World::on(&cloud);
    let first = world.report("run --driver api --pace off --actions A2", 1);
    cloud.plant(&["echoes-key"]);
    let second = world.report("run --driver api --pace off --actions B1", 1);
    let fingerprints = [first, second].map(|it| column(&it["findings"], "fingerprint"));
    assert_ne!(fingerprints[0], fingerprints[1]);
}

#[test]
fn a_replay_says_that_it_leaves_known_bugs_out() {
    let cloud = Cloud::start("--fault exit-code-zero,env-delete-ignored");
    let world = World::on(&cloud);
    world
        .run(&format!("{RUN} --no-triage --actions A2"))
        .exits(1);
    world
        .run(&format!("{RUN} --no-triage --actions A2,C3 --out both"))
        .exits(1);
    cloud.plant(&["exit-code-zero"]);
    world
        .run("replay both")
        .exits(0)
        .prints("Known ones that are left out: 1");
}

#[test]
fn a_retest_reopens_the_task_of_a_bug_that_was_filed_after_its_job() {
    let cloud = Cloud::start("--fault exit-code-zero");
    let (world, run) = (World::on(&cloud), format!("{RUN} --no-triage --region usw"));
    world.write("fuzz-host.toml", "regression_grace = '0s'");
    world
        .run(&format!("{run} --actions A2 --no-file --out found"))
        .exits(1);
    world.run("file found").exits(0);
    cloud.edit_task(&cloud.tasks("bug")[0], json!({"status": "done"}));
    world.run(&format!("{run} --actions A1")).exits(1);
    assert_eq!(column(&json!(cloud.tasks("bug")), "status"), ["open"]);
}

#[test]
fn a_replay_whose_draw_gives_another_runtime_cannot_tell() {
    let world = World::new();
    let run = format!("{RUN} --local --fault one-runtime-cannot-start --actions A19.run-options");
    let finds = |seed: &u32| {
        let report = world
            .run(&format!(
                "{run} --no-triage --retests 0 --seed {seed} --out {seed} --format json"
            ))
            .json();
        report["findings"][0]["check"] == "A19.run-options"
    };
    let seed = (1..30).find(finds).unwrap();
    world.write("fuzz-host.toml", "runtimes = ['python:3.14']");
    world
        .run(&format!("replay {seed}"))
        .exits(2)
        .says("did not use the runtime");
}

#[test]
fn a_muted_check_does_not_clear_the_same_failure_of_another_plugin() {
    let world = World::new();
    world.write("plugins/example.wasm", plugins::built("example"));
    world.write("fuzz-host.toml", "known = ['B2.round-trip']");
    for actions in ["rs-overwrite,B2", "B2,rs-overwrite"] {
        let flags = "--local --no-triage --keep-going --retests 0 --fault mutant:ReadFile:idle:500";
        world
            .run(&format!("{RUN} {flags} --actions {actions},A1,A2,A3"))
            .exits(1);
    }
}

/// The first plan in a record.
fn plan(world: &World, record: &str) -> Value {
    let lines = world.read(&format!("{record}/record.jsonl"));
    let event = |line| serde_json::from_str::<Value>(line).unwrap();
    let planned = lines
        .lines()
        .map(event)
        .find(|it| it["planned"].is_object());
    planned.unwrap()["planned"]["plan"].take()
}

#[test]
fn a_replay_pauses_where_its_run_did_unless_the_bug_needs_no_pause() {
    let world = World::new();
    let run =
        "run --local --driver api --fault exit-code-zero --actions A1,A2 --seed 2 --retests 0";
    let last_pause = |record| {
        let steps = plan(&world, record)["steps"].take();
        steps.as_array().unwrap().last().unwrap()["pause_ms"]
            .as_u64()
            .unwrap()
    };
    world
        .run(&format!("{run} --no-triage --out found"))
        .exits(1);
    world.run("replay found --out again").exits(1);
    assert!(last_pause("found") > 0 && last_pause("again") == last_pause("found"));

    world.run(&format!("{run} --out shrunk")).exits(1);
    world.run("replay shrunk --out quick").exits(1);
    assert_eq!(last_pause("quick"), 0);

    world
        .run(&format!(
            "{} --out clean",
            run.replace("--fault exit-code-zero ", "")
        ))
        .exits(0);
    world.run("replay clean --out same").exits(0);
    assert_eq!(last_pause("same"), last_pause("found"));
}

#[test]
fn a_failed_create_is_repeated_without_the_network_that_it_lacked() {
    let cloud = Cloud::start("--fault mutant:Create:any:500");
    let world = misbehaving(&cloud, "");
    let report = world.report(&format!("{RUN} --no-file --actions honest --out found"), 1);
    let replayed = world.report("replay found", 1);
    for report in [report, replayed] {
        let create = bugs(&report)[0]["commands"].to_string();
        assert!(
            create.contains(" create ") && !create.contains("--network"),
            "{create}"
        );
    }
}

#[test]
fn a_fix_for_one_of_a_bugs_checks_does_not_clear_it() {
    let cloud = Cloud::start("--fault env-cut-at-space,env-cut-at-newline");
    let world = World::on(&cloud);
    let flags = "--actions C4,C5.values --keep-going --no-triage --seed 1 --out found";
    world.run(&format!("{RUN} {flags}")).exits(1);
    cloud.plant(&["env-cut-at-newline"]);
    world.run("replay found").exits(1);
    let retest = format!("{RUN} --actions A1 --retests 40");
    world.run(&retest).exits(0).prints("still there");
    cloud.plant(&[]);
    world.run("replay found").exits(0);
}

#[test]
fn a_run_that_its_deadline_cut_off_is_not_replayed_without_its_draws() {
    let world = World::new();
    let flags = "--local --fault long-command-line-hangs --actions A11.long-arguments --seed 1";
    world
        .run(&format!("{RUN} {flags} --deadline 8s --out gate"))
        .exits(2);
    world.run("replay gate").exits(2).says("run --seed 1");
}

#[test]
fn a_fix_that_breaks_another_input_of_the_check_is_not_green() {
    let world = World::new();
    let flags = "--local --fault exit-124-taken-for-timeout --actions A11.exit-codes";
    world
        .run(&format!("{RUN} {flags} --seed 1 --no-file --out found"))
        .exits(1);
    world
        .run("replay found --local --fault exit-code-seven-bits")
        .exits(2)
        .says("A11.exit-codes now fails in another way");
}

#[test]
fn the_record_of_a_replay_keeps_the_other_checks_that_met_its_bug() {
    let world = World::new();
    let flags = "--seed 1 --keep-going --fault exit-code-zero --actions A2,A11.exit-codes";
    world
        .run(&format!("{RUN} --local {flags} --out found"))
        .exits(1);
    world.run("replay found --out again").exits(1);
    world
        .run("replay again --local --fault exit-code-seven-bits")
        .exits(1);
}

#[test]
fn a_fix_for_the_shrunk_case_alone_does_not_clear_a_check_without_named_inputs() {
    let world = World::new();
    let run = "run --local --driver api --pace off --seed 3 --actions A15 --fault exit-code-zero";
    world.run(&format!("{run} --out found")).exits(1);
    let task = world.read("found/tasks.json");
    let case = case_in(&task);
    let replay = format!("replay --case {case}");
    world.run(&format!("{replay} --local")).exits(0);
    world
        .run(&format!("{replay} --local --fault exit-code-seven-bits"))
        .exits(1);
}

#[test]
fn a_fix_for_one_of_a_bugs_inputs_does_not_clear_it() {
    let faults = ["env-cut-at-space", "env-cut-at-newline"];
    let cloud = Cloud::start(&format!("--fault {}", faults.join(",")));
    let world = World::on(&cloud);
    world
        .run(&format!(
            "{RUN} --actions C5.values --seed 4 --keep-going --out found"
        ))
        .exits(1);
    let task = cloud.tasks("bug")[0]["description"].to_string();
    let case = case_in(&task);
    world.run("save found").exits(0);
    for fault in faults {
        cloud.plant(&[fault]);
        world.run(&format!("replay --case {case}")).exits(1);
        world
            .run(&format!(
                "{RUN} --actions A1 --retests 0 --no-file --fail-on-known"
            ))
            .exits(1);
    }
    cloud.plant(&[]);
    world.run(&format!("replay --case {case}")).exits(0);
}

#[test]
fn a_clean_run_whose_check_finds_no_room_is_not_replayed_whole() {
    let world = World::new();
    world
        .run("run --local --driver api --pace off --actions A1,D7.pages --out clean")
        .exits(0);
    let ran = world.run("replay clean --local --conditions quota=1");
    ran.exits(2).says("D7.pages could not be run");
}
