//! `fuzz-host run` through the real CLIs: verdicts, tasks, and bad input.

use serde_json::{Value, json};

use crate::fast::run::files_a_bug_under_an_epic_that_lists_it;
use crate::support::{Cloud, World, bugs, column, real_cli};

fn through(version: &str) -> String {
    format!("run --pace off --cli {}", real_cli(version))
}

/// Two core actions of most categories. Each command meets the older CLIs in the drivers' tests.
const SAMPLE: &str = "A2,A4,B1,B4,C1,C2,D1,D2,E1,F5";

#[track_caller]
fn passes(version: &str, emulator: &str, flags: &str) -> Vec<String> {
    let cloud = Cloud::start(emulator);
    let report = World::on(&cloud)
        .patient()
        .report(&format!("{} {flags}", through(version)), 0);
    assert_eq!(bugs(&report), [] as [&Value; 0]);
    assert_eq!(report["probe"]["result"], "pass");
    assert_eq!(cloud.live(), [""; 0]);
    column(&report["actions"], "result")
}

#[test]
fn the_core_actions_are_clean_through_2_0_21_with_every_legitimate_behaviour() {
    let results = passes("2.0.21", "--behaviour all", "--actions core --seed 2");
    let passed = results.iter().filter(|it| *it == "pass").count();
    // F7 needs the internet.
    assert_eq!((results.len(), passed), (42, 41));
}

#[test]
fn a_sample_of_core_actions_is_clean_through_1_0_64() {
    let flags = format!("--actions {SAMPLE} --seed 3");
    assert_eq!(passes("1.0.64", "", &flags), ["pass"; 10]);
}

#[test]
fn through_1_0_54_only_its_exit_status_is_a_bug_and_the_cli_is_blamed() {
    let report = World::new().patient().report(
        &format!(
            "{} --local --actions {SAMPLE} --region usw --keep-going --seed 5",
            through("1.0.54")
        ),
        1,
    );
    let [bug] = bugs(&report)[..] else {
        panic!("{:#}", report["findings"])
    };
    assert_eq!(
        (&bug["action"], &bug["blame"], &bug["reproduced"]),
        (&json!("A2"), &json!("cli"), &json!(3))
    );
    assert_eq!(
        column(&report["actions"], "result")
            .iter()
            .filter(|result| *result == "pass")
            .count(),
        9
    );
}

#[test]
fn a_failing_probe_gets_an_epic_of_its_own() {
    let cloud = Cloud::start("--fault probe-succeeds");
    let report = World::on(&cloud).report(
        &format!("{} --actions A1 --no-triage", through("2.0.21")),
        1,
    );
    assert_eq!(
        (&report["actions"][0]["result"], &report["probe"]["result"]),
        (&json!("pass"), &json!("fail"))
    );
    let ([epic], [bug]) = (&cloud.tasks("epic")[..], &cloud.tasks("bug")[..]) else {
        panic!("{:#}", cloud.state())
    };
    assert!(
        bug["title"]
            .as_str()
            .unwrap()
            .contains("Lifecycle: exec on a deleted sandbox succeeds")
    );
    assert!(
        epic["description"]
            .as_str()
            .unwrap()
            .contains(bug["id"].as_str().unwrap())
    );
}

#[test]
fn a_failed_filing_is_reported_and_is_no_test_failure() {
    let cloud = Cloud::start("--fault task-create-fails,rm-bare-success");
    let ran = World::on(&cloud)
        .run(&format!("{} --actions F5", through("1.0.64")))
        .exits(2);
    ran.prints("**Status**: SUCCESS")
        .prints("**Parent Task**: None — ")
        .says("cannot file");
    assert_eq!(cloud.live(), [""; 0]);
}

#[test]
fn a_bug_is_filed_under_an_epic_that_lists_it() {
    files_a_bug_under_an_epic_that_lists_it(&through("2.0.21"));
}

#[test]
fn a_bad_region_or_login_names_the_remedy_and_creates_nothing() {
    let cloud = Cloud::start("");
    let mut world = World::on(&cloud);
    let cli = through("2.0.21");
    world
        .run(&format!("{cli} --region mars"))
        .exits(2)
        .says("no region `mars`")
        .says("usw");

    cloud.plant(&["unauthorized"]);
    world
        .run(&cli)
        .exits(2)
        .says("no valid login")
        .says("agentuity auth login");
    cloud.plant(&[]);
    world.env.retain(|(name, _)| name.ends_with("_URL"));
    world
        .run(&cli)
        .exits(2)
        .says("login")
        .says("AGENTUITY_API_KEY");

    assert_eq!(
        (&cloud.state()["total_created"], &cloud.state()["tasks"]),
        (&json!(0), &json!([]))
    );
}

#[test]
fn a_clean_run_is_not_replayed_whole_by_a_driver_that_skips_a_check_which_passed() {
    let world = World::new().patient();
    let run = format!("{} --local --actions A1,K5.text", through("2.0.21"));
    world.run(&format!("{run} --out record")).exits(0);
    let replay = world.run("replay record --driver api");
    replay.exits(2).says("K5.text could not be run");
}
