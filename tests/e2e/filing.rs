//! Each fault is filed once, nothing is lost, and no key leaks.

use reqwest::Method;
use serde_json::{Value, json};

use crate::support::{Cloud, World, column, real_cli};

/// Seeded, since a fault may spare some draws: an empty file cannot be corrupted.
const RUN: &str = "run --driver api --pace off --no-triage --seed 1";

/// A cloud with one fault that has been filed.
fn with_filed_bug() -> (Cloud, World, Value) {
    let cloud = Cloud::start("--fault exit-code-zero");
    let world = World::on(&cloud);
    world.run(&format!("{RUN} --actions A2")).exits(1);
    let bug = cloud.tasks("bug").remove(0);
    (cloud, world, bug)
}

fn task_counts(cloud: &Cloud) -> (usize, usize) {
    (cloud.tasks("epic").len(), cloud.tasks("bug").len())
}

#[test]
fn five_runs_with_different_seeds_against_one_fault_leave_one_bug_task() {
    for fault in ["exec-500", "env-lost-on-resume", "upload-corrupts"] {
        let cloud = Cloud::start(&format!("--fault {fault}"));
        let world = World::on(&cloud);
        let reports: Vec<_> = (1..=5)
            .map(|seed| {
                world
                    .run(&format!("{RUN} --seed {seed} --format json"))
                    .json()
            })
            .collect();
        assert_eq!(
            task_counts(&cloud),
            (1, 1),
            "{fault}: {:#?}",
            column(&json!(cloud.tasks("bug")), "title")
        );
        let met = reports
            .iter()
            .filter(|report| report["findings"] != json!([]))
            .count();
        assert!(met > 1, "{fault} was met only once, which shows nothing");
    }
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
fn a_retitled_task_beyond_the_first_page_is_found_by_every_cli() {
    let (cloud, world, bug) = with_filed_bug();
    cloud.edit_task(&bug, json!({"title": "Exit codes are off"}));
    for number in 0..110 {
        cloud.request(Method::POST, "/task", Some(json!({"title": format!("Chore {number}"), "type": "task", "created_id": "someone"})));
    }
    for version in ["2.0.21", "1.0.64"] {
        let report = world.report(&format!("run --actions A2 --cli {}", real_cli(version)), 0);
        assert_eq!(report["findings"][0]["task_id"], bug["id"], "{version}");
    }
}

#[test]
fn a_done_task_is_reopened_once_its_fix_has_had_time_to_deploy() {
    let (cloud, world, bug) = with_filed_bug();
    let description = "Fixed by a patch.\n\n```\nkeep `this` — all of it\n```";
    cloud.edit_task(&bug, json!({"status": "done", "description": description}));
    world.run(&format!("{RUN} --actions A2")).exits(0);
    assert_eq!(cloud.tasks("bug")[0]["status"], "done");

    world.write("fuzz-host.toml", "regression_grace = '0s'");
    world
        .run(&format!(
            "run --no-triage --actions A2 --cli {}",
            real_cli("2.0.21")
        ))
        .exits(1);
    let reopened = cloud.tasks("bug").remove(0);
    assert_eq!(
        (&reopened["status"], task_counts(&cloud)),
        (&json!("open"), (1, 1))
    );
    assert!(
        reopened["description"]
            .as_str()
            .unwrap()
            .starts_with(&format!("{description}\n\n## Regression\n"))
    );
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
    world.run(&format!("{RUN} --actions A1 --out new")).exits(0);
    world.run("file new old").exits(0);
    assert_eq!(column(&json!(cloud.tasks("bug")), "status"), ["done"]);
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
fn a_create_whose_reply_is_lost_makes_no_duplicate() {
    let cloud = Cloud::start("--fault exit-code-zero,task-reply-lost");
    let world = World::on(&cloud);
    world
        .run(&format!(
            "run --no-triage --actions A2 --out record --cli {}",
            real_cli("1.0.64")
        ))
        .exits(1)
        .prints("**Bugs Filed**: 1");
    world.run("file record --driver api").exits(0);
    assert_eq!(task_counts(&cloud), (1, 1));
}

#[test]
fn runs_that_end_together_file_a_fault_once() {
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
fn a_key_that_the_service_echoes_is_written_nowhere() {
    const KEY: &str = "plainlookingvalue0123456789";
    let cloud = Cloud::start("--fault echoes-key");
    let mut world = World::on(&cloud);
    world.env.extend([
        ("AGENTUITY_CLI_API_KEY".into(), KEY.into()),
        ("CI".into(), "true".into()),
    ]);
    let ran = world
        .run(&format!(
            "run -vv --actions A1 --no-triage --out record --cli {}",
            real_cli("2.0.21")
        ))
        .exits(1)
        .prints("[redacted]");

    let files = std::fs::read_dir(world.path("record"))
        .unwrap()
        .map(|file| std::fs::read_to_string(file.unwrap().path()).unwrap());
    let written: Vec<_> = files
        .chain([ran.stdout, ran.stderr, cloud.state()["tasks"].to_string()])
        .collect();
    assert_eq!((written.len(), task_counts(&cloud)), (8, (1, 1)));
    assert!(written.iter().all(|text| !text.contains(KEY)));
}
