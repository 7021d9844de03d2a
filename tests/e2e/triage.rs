//! New bugs are confirmed, shrunk and attributed, and can be replayed.

use std::os::unix::fs::symlink;

use serde_json::{Value, json};

use crate::support::{Cloud, Ran, World, real_cli};

const RUN: &str = "run --driver api --pace off";

fn script(finding: &Value) -> Vec<String> {
    serde_json::from_value(finding["minimal"]["script"].clone()).unwrap()
}

/// The first report with a bug, of runs with seeds from 1 up.
fn first_failing(world: &World, run: &str) -> Value {
    let reports = (1..=60).map(|seed| {
        world
            .run(&format!("{run} --seed {seed} --format json"))
            .json()
    });
    reports
        .into_iter()
        .find(|report| report["exit_code"] == 1)
        .expect("some seed meets the fault")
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
    symlink(real_cli("2.0.21"), world.path("home/agentuity")).unwrap();
    let pasted = format!("set -e; PATH=$HOME:$PATH\n{}", script(finding).join("\n"));
    Ran::from(
        world
            .program("bash")
            .args(["-c", &pasted])
            .output()
            .unwrap(),
    )
    .exits(0)
    .prints("bytesTransferred");
    assert_eq!(
        (cloud.live(), &cloud.state()["total_created"]),
        (vec![], &json!(created + 1))
    );
}

#[test]
fn a_walk_that_loses_variables_comes_down_to_set_pause_resume_read() {
    let world = World::new();
    let run = format!("{RUN} --local --fault env-lost-on-resume --actions H1");
    let reports = (1..=40).map(|seed| {
        (
            seed,
            world
                .run(&format!("{run} --no-triage --seed {seed} --format json"))
                .json(),
        )
    });
    let long = reports.filter(|(_, report)| {
        report["findings"][0]["commands"]
            .as_array()
            .is_some_and(|commands| commands.len() >= 30)
    });
    let seeds: Vec<_> = long.map(|(seed, _)| seed).take(3).collect();
    assert_eq!(seeds.len(), 3);

    for seed in seeds {
        let report = world.report(&format!("{run} --seed {seed}"), 1);
        let script = script(&report["findings"][0]);
        let commands: Vec<_> = script
            .iter()
            .filter_map(|line| line.split("cloud sandbox ").nth(1)?.split(' ').next())
            .collect();
        // `get` is how a step waits for the new status.
        let acts: Vec<_> = commands
            .into_iter()
            .filter(|command| *command != "get")
            .collect();
        assert_eq!(
            acts,
            ["create", "env", "pause", "resume", "exec", "delete"],
            "seed {seed}: {script:#?}"
        );
        assert!(report["sandboxes"].as_u64().unwrap() <= 16);
    }
}

#[test]
fn a_bug_that_needs_earlier_steps_keeps_only_enough_of_them() {
    // Pausing fails once there is a link in the home, and I11 alone leaves one.
    let run =
        format!("{RUN} --local --fault pause-500-with-links --actions B1,I11,B4,D2,D1 --seed 1");
    assert_eq!(
        World::new().report(&run, 1)["findings"][0]["minimal"]["actions"],
        json!(["I11", "D1"])
    );
}

#[test]
fn an_intermittent_bug_is_filed_and_marked() {
    let world = World::new();
    let run = format!("{RUN} --local --fault exec-flaky --actions A1");
    let report = (0..20)
        .map(|_| first_failing(&world, &run))
        .find(|report| report["findings"][0]["intermittent"] == true)
        .unwrap();
    assert!(report["findings"][0]["task_id"].is_string());
    assert!(
        world
            .read(&format!(
                "state/records/{}/tasks.json",
                report["id"].as_str().unwrap()
            ))
            .contains(" of 3 (intermittent)")
    );
}

#[test]
fn a_fault_that_direct_requests_share_is_the_services() {
    let report = World::new().report(
        &format!(
            "run --local --fault exit-code-zero --actions A2 --no-file --cli {}",
            real_cli("2.0.21")
        ),
        1,
    );
    assert_eq!(report["findings"][0]["blame"], "service");
    assert!(script(&report["findings"][0])[1].contains("'exit 1'"));
}

#[test]
fn replay_says_whether_the_bug_is_still_there_and_files_nothing() {
    let cloud = Cloud::start("--fault exit-code-zero");
    let world = World::on(&cloud);
    world
        .run(&format!("{RUN} --actions A1,A2 --out record"))
        .exits(1);
    let tasks = cloud.state()["tasks"].take();
    let from_task = tasks[1]["description"]
        .as_str()
        .unwrap()
        .lines()
        .find_map(|line| line.strip_prefix("fuzz-host "))
        .unwrap();
    let elsewhere = World::on(&cloud);

    world.run("replay record").exits(1).prints("still there");
    elsewhere.run(from_task).exits(1);
    cloud.plant(&[]);
    world.run("replay record").exits(0).prints("gone");
    elsewhere.run(from_task).exits(0);
    elsewhere
        .run(&from_task[..from_task.len() - 20])
        .exits(2)
        .says("cut short");
    assert_eq!(
        (cloud.state()["tasks"].take(), cloud.live()),
        (tasks, vec![])
    );
}

#[test]
fn replay_does_not_call_a_bug_gone_when_its_step_fails_in_another_way() {
    let cloud = Cloud::start("--fault exit-code-zero");
    let world = World::on(&cloud);
    world
        .run(&format!("{RUN} --actions A2 --out record"))
        .exits(1);

    cloud.plant(&["exec-500"]);
    world
        .run("replay record")
        .exits(2)
        .says("A2 now fails in another way");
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
