//! New bugs are confirmed, and can be replayed.

use serde_json::Value;

use crate::support::{Cloud, World};

pub const RUN: &str = "run --driver api --pace off";

pub fn script(finding: &Value) -> Vec<String> {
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
        .says("A2.exit-code now fails in another way");
}

/// The CLI saves a damaged archive and reports a success, so its reply tells a script nothing.
#[test]
fn a_bug_that_only_the_host_can_see_is_judged_by_a_replay() {
    let flags = "--local --fault archive-format-ignored --actions B10.download --no-file";
    let report = World::new().report(&format!("{RUN} {flags}"), 1);
    let bug = &report["findings"][0];
    assert_eq!(bug["expected"], "A valid archive");
    assert_eq!(bug["minimal"]["needs_fuzz_host"], true);
}
