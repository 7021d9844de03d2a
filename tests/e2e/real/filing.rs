//! Finding, reopening and creating tasks through the real CLIs.

use reqwest::Method;
use serde_json::json;

use crate::fast::filing::{RUN, task_counts, with_filed_bug};
use crate::support::{Cloud, World, real_cli};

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
