//! Each finding is filed once, and none is lost.

use serde_json::{Value, json};

use crate::support::{Cloud, FILE_ORG, TEST_ORG, World, column, plugins};

pub const RUN: &str = "run --driver api --pace off --no-triage";

/// A cloud with one fault, whose bug has been filed.
pub fn with_filed_bug() -> (Cloud, World, Value) {
    let cloud = Cloud::start("--fault exit-code-zero");
    let world = World::on(&cloud);
    world.run(&format!("{RUN} --actions A2")).exits(1);
    let bug = cloud.tasks("bug").remove(0);
    (cloud, world, bug)
}

pub fn task_counts(cloud: &Cloud) -> (usize, usize) {
    (cloud.tasks("epic").len(), cloud.tasks("bug").len())
}

#[test]
fn an_open_task_makes_a_bug_known_so_it_costs_no_triage_and_fails_nothing() {
    let (cloud, world, bug) = with_filed_bug();
    let report = world.report("run --driver api --pace off --actions A2,A1", 0);
    let finding = &report["findings"][0];
    assert_eq!(
        (&finding["known"], &finding["task_id"], &finding["attempts"]),
        (&json!(true), &bug["id"], &Value::Null)
    );
    assert_eq!(column(&report["actions"], "result"), ["fail", "pass"]);
    assert_eq!(
        (&report["status"], &report["sandboxes"]),
        (&json!("SUCCESS"), &json!(2))
    );

    let strict = world.report(&format!("{RUN} --actions A2,A1 --fail-on-known"), 1);
    assert_eq!(column(&strict["actions"], "result"), ["fail"]);
    assert_eq!(task_counts(&cloud), (1, 1));
}

#[test]
fn a_record_from_before_the_fix_reopens_nothing() {
    let cloud = Cloud::start("--fault exit-code-zero");
    let world = World::on(&cloud);
    world.write("fuzz-host.toml", "regression_grace = '0s'");
    world
        .run(&format!("{RUN} --actions A2 --no-file --out old"))
        .exits(1);
    world.run(&format!("{RUN} --actions A2")).exits(1);
    cloud.edit_task(&cloud.tasks("bug")[0], json!({"status": "done"}));
    // Nor does it when a newer record comes first.
    world
        .run(&format!("{RUN} --actions A1 --retests 0 --out new"))
        .exits(0);
    world.run("file new old").exits(0);
    assert_eq!(column(&json!(cloud.tasks("bug")), "status"), ["done"]);
}

#[test]
fn a_record_that_is_filed_already_hides_no_regression_in_another() {
    for order in ["old new", "new old"] {
        let cloud = Cloud::start("--fault exit-code-zero");
        let (world, run) = (World::on(&cloud), format!("{RUN} --actions A2"));
        world.write("fuzz-host.toml", "regression_grace = '0s'");
        world.run(&format!("{run} --out old")).exits(1);
        cloud.edit_task(&cloud.tasks("bug")[0], json!({"status": "done"}));
        world.run(&format!("{run} --no-file --out new")).exits(1);
        world.run(&format!("file {order}")).exits(0);
        assert_eq!(column(&json!(cloud.tasks("bug")), "status"), ["open"]);
    }
}

#[test]
fn a_cancelled_task_keeps_its_bug_quiet() {
    let (cloud, world, bug) = with_filed_bug();
    world.write("fuzz-host.toml", "regression_grace = '0s'");
    cloud.edit_task(&bug, json!({"status": "cancelled"}));
    let before = cloud.state()["tasks"].take();
    world.run(&format!("{RUN} --actions A2")).exits(0);
    assert_eq!(cloud.state()["tasks"], before);
}

#[test]
fn a_finding_listed_as_known_is_reported_and_never_filed() {
    let cloud = Cloud::start("--fault exit-code-zero");
    let world = World::on(&cloud);
    let report = world.report(&format!("{RUN} --actions A2 --no-file"), 1);
    world.write(
        "fuzz-host.toml",
        format!("known = [{}]", report["findings"][0]["fingerprint"]),
    );
    assert_eq!(
        world.report(&format!("{RUN} --actions A2"), 0)["findings"][0]["known"],
        true
    );
    assert_eq!(task_counts(&cloud), (0, 0));
}

#[test]
fn an_outage_that_breaks_twenty_actions_is_one_task() {
    let cloud = Cloud::start("--fault outage");
    let report = World::on(&cloud).report(
        &format!("{RUN} --actions core --keep-going --region usw"),
        1,
    );
    assert!(report["findings"][0]["count"].as_u64().unwrap() >= 20);
    let titles = column(&json!(cloud.tasks("bug")), "title");
    assert!(
        matches!(&titles[..], [title] if title.contains("answers 500 to many commands in usw")),
        "{titles:#?}"
    );
}

#[test]
fn the_cap_holds_back_the_least_urgent_and_file_completes_them() {
    let cloud = Cloud::start("--fault exit-code-zero,upload-corrupts");
    let world = World::on(&cloud);
    world.write("fuzz-host.toml", "max_tasks = 1");
    world
        .run(&format!("{RUN} --actions A2,B2 --keep-going --out record"))
        .exits(1)
        .prints("held back");
    assert_eq!(column(&json!(cloud.tasks("bug")), "priority"), ["high"]);
    world.run("file record").exits(0);
    assert_eq!(task_counts(&cloud), (1, 2));
    assert!(
        cloud.tasks("epic")[0]["title"]
            .as_str()
            .unwrap()
            .ends_with("2 issues found")
    );
}

#[test]
fn completing_one_record_keeps_the_others_children_in_their_epic() {
    let cloud = Cloud::start("--fault exit-code-zero,upload-corrupts");
    let world = World::on(&cloud);
    world.write("fuzz-host.toml", "max_tasks = 1");
    for action in ["A2", "B2"] {
        world
            .run(&format!(
                "{RUN} --actions {action} --no-file --out {action}"
            ))
            .exits(1);
    }
    world.run("file A2 B2").exits(0);
    world.run("file A2").exits(0);
    let epic = cloud.tasks("epic").remove(0).to_string();
    let bugs = column(&json!(cloud.tasks("bug")), "id");
    assert!(
        bugs.len() == 2
            && bugs.iter().all(|id| epic.contains(id))
            && epic.contains("2 issues found"),
        "{epic}"
    );
}

#[test]
fn a_real_services_record_is_not_filed_in_an_emulator() {
    let cloud = Cloud::start("--fault exit-code-zero");
    let world = World::on(&cloud);
    world
        .run(&format!("{RUN} --actions A2 --no-file --out record"))
        .exits(1);
    let record = world.read("record/record.jsonl");
    world.write(
        "record/record.jsonl",
        record.replace(&cloud.url, "https://catalyst.example.test"),
    );
    world
        .run("file record")
        .exits(2)
        .says("from a real service");
    assert_eq!(task_counts(&cloud), (0, 0));
}

#[test]
fn only_files_the_chosen_findings() {
    let cloud = Cloud::start("--fault exit-code-zero,upload-corrupts");
    let world = World::on(&cloud);
    world
        .run(&format!(
            "{RUN} --actions A2,B2 --keep-going --no-file --out record"
        ))
        .exits(1);
    world.run("file record --only C1").exits(2).says("`C1`");
    assert_eq!(task_counts(&cloud), (0, 0));
    world.run("file record --only a2").exits(0);
    assert_eq!(column(&json!(cloud.tasks("bug")), "priority"), ["medium"]);
}

#[test]
fn a_failed_filing_is_completed_later() {
    let cloud = Cloud::start("--fault exit-code-zero,task-create-fails");
    let world = World::on(&cloud);
    world
        .run(&format!("{RUN} --actions A2 --out record"))
        .exits(1)
        .prints("fuzz-host file");
    world.run("file record").exits(2);
    cloud.plant(&[]);
    let report = world.report("file record", 0);
    assert_eq!(
        (task_counts(&cloud), &report["findings"][0]["task_id"]),
        ((1, 1), &cloud.tasks("bug")[0]["id"])
    );
    assert!(world.read("record/report.md").contains("**Bugs Filed**: 1"));
}

#[test]
fn runs_that_end_together_file_a_bug_once() {
    let cloud = Cloud::start("--fault exit-code-zero --latency 30ms");
    let world = World::on(&cloud);
    let runs: Vec<_> = (0..3)
        .map(|_| world.spawn(&format!("{RUN} --actions A2")))
        .collect();
    runs.into_iter().for_each(|run| drop(run.wait()));
    assert_eq!(task_counts(&cloud), (1, 1));
}

#[test]
fn a_local_record_is_filed_beside_itself_and_never_in_the_service() {
    let cloud = Cloud::start("");
    let world = World::on(&cloud);
    world
        .run(&format!(
            "{RUN} --local --fault exit-code-zero --actions A2 --no-file --out record"
        ))
        .exits(1);
    world.run("file record").exits(0);
    assert!(
        world
            .read("record/tasks.json")
            .contains("[sandbox-fuzz] Execution")
    );
    assert_eq!(task_counts(&cloud), (0, 0));
}

#[test]
fn each_record_is_filed_in_its_own_org() {
    let cloud = Cloud::start("--fault exit-code-zero,upload-corrupts");
    let world = World::on(&cloud);
    for (action, org) in [("A2", FILE_ORG), ("B2", TEST_ORG)] {
        let run = format!("{RUN} --actions {action} --file-org {org} --no-file --out {action}");
        world.run(&run).exits(1);
    }
    world.run("file A2 B2").exits(0);
    let filed = |bug: &Value| [bug["metadata"]["action_id"].clone(), bug["org_id"].clone()];
    let filed: Vec<_> = cloud.tasks("bug").iter().map(filed).collect();
    assert_eq!(filed, [["A2", FILE_ORG], ["B2", TEST_ORG]]);
}

/// Puts the misbehaving plugin there under this name, with this table in the configuration.
fn install(world: &World, name: &str, table: &str) {
    world.write(&format!("plugins/{name}"), plugins::built("misbehaving"));
    world.write("fuzz-host.toml", format!("[plugins.'{name}']\n{table}"));
}

#[test]
fn a_grant_that_is_given_later_lets_the_record_be_filed() {
    let cloud = Cloud::start("");
    let world = World::on(&cloud);
    install(&world, "a.wasm", "grants = 'create'");
    world
        .run(&format!("{RUN} --actions ci-commands --out record"))
        .exits(1);
    world.run("file record").exits(0);
    world
        .run("file record --only ci-commands")
        .exits(2)
        .says("may not file");
    assert_eq!(task_counts(&cloud), (0, 0));
    install(&world, "a.wasm", "grants = 'file'");
    world.run("file record").exits(0);
    assert_eq!(task_counts(&cloud), (1, 1));
}

#[test]
fn a_renamed_plugin_keeps_its_tasks_and_another_plugin_cannot_use_them() {
    let cloud = Cloud::start("");
    let (run, grants) = (
        format!("{RUN} --actions ci-commands"),
        "grants = 'create, file'",
    );
    for (name, exit) in [("a.wasm", 1), ("b.wasm", 0)] {
        let world = World::on(&cloud);
        install(&world, name, grants);
        world.run(&run).exits(exit);
    }
    assert_eq!(task_counts(&cloud), (1, 1));

    // An empty custom section makes it another file with the same actions and labels.
    let other = [plugins::built("misbehaving"), vec![0, 2, 1, b'x']].concat();
    for (table, exit) in [("first_name = 'a.wasm'", 0), ("", 1)] {
        let world = World::on(&cloud);
        install(&world, "c.wasm", &format!("{grants}\n{table}"));
        world.write("plugins/c.wasm", &other);
        world.run(&run).exits(exit);
    }
    assert_eq!(cloud.tasks("bug").len(), 2);
}

#[test]
fn a_report_of_several_records_fails_for_a_failed_filing_in_any_order() {
    let world = World::new();
    let run = "run --local --driver api --pace off --no-triage --actions A1,A2,B1,B2,B3,B4";
    world
        .run(&format!(
            "{run} --fault no-duration,task-create-fails --out a"
        ))
        .exits(2);
    world
        .run(&format!("{run} --fault no-duration --out b"))
        .exits(0);
    world.run("report a b").exits(2).prints("its filing failed");
    world.run("report b a").exits(2);
}
