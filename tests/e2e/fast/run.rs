//! `fuzz-host run` through the `api` driver: verdicts, tasks, and bad input.

use reqwest::Method;
use serde_json::{Value, json};

use crate::support::{Cloud, FILE_ORG, Finish, TEST_ORG, World, column, plugins};

#[test]
fn a_bug_is_filed_under_an_epic_that_lists_it() {
    files_a_bug_under_an_epic_that_lists_it("run --driver api --pace off");
}

/// `run` is the subcommand, with the flags that choose a driver.
pub fn files_a_bug_under_an_epic_that_lists_it(run: &str) {
    let cloud = Cloud::start("--fault exec-500");
    let ran = World::on(&cloud)
        .run(&format!(
            "{run} --actions A1,B1 --seed 7 --region USE --no-triage"
        ))
        .exits(1);
    let ([epic], [bug]) = (&cloud.tasks("epic")[..], &cloud.tasks("bug")[..]) else {
        panic!("{:#}", cloud.state())
    };
    let text = |value: &Value| value.as_str().unwrap().to_owned();

    for task in [epic, bug] {
        assert_eq!(task["org_id"], FILE_ORG);
        assert_eq!(column(&task["tags"], "name"), ["sandbox"]);
        assert_eq!(
            (&task["creator"]["name"], &task["creator"]["type"]),
            (&json!("sandbox-fuzz-tester"), &json!("agent"))
        );
        for (field, value) in [
            ("source", "sandbox-fuzz-test"),
            ("seed", "7"),
            ("region", "use"),
        ] {
            assert_eq!(task["metadata"][field], value);
        }
        assert_eq!(
            task["metadata"]["sandbox_id"],
            cloud.state()["sandboxes"][0]["id"]
        );
    }
    assert!(
        text(&epic["title"]).starts_with("Sandbox Fuzz Test Session: 20")
            && text(&epic["title"]).ends_with(" - 1 issues found")
    );
    assert_eq!(
        (&epic["priority"], &bug["priority"], &bug["parent_id"]),
        (&json!("medium"), &json!("high"), &epic["id"])
    );
    let title = format!(
        "[sandbox-fuzz] Execution: exec answers 500 to a valid call [{}]",
        text(&bug["metadata"]["fingerprint"])
    );
    assert_eq!(bug["title"], title);
    assert!(text(&epic["description"]).contains(&format!(
        "## Child Issues\n\n- [`{0}`](https://app.agentuity.com/services/task/{0}) — {title} (bug, high)",
        text(&bug["id"])
    )));
    assert_eq!(
        (&bug["metadata"]["action_id"], &bug["metadata"]["category"]),
        (&json!("A1"), &json!("Execution"))
    );

    let (session, description) = (
        text(&bug["metadata"]["session_id"]),
        text(&bug["description"]),
    );
    assert!(
        session.starts_with("sess_")
            && description.contains(&format!("## Session ID\n\n`{session}`"))
    );
    let headings: Vec<_> = description
        .lines()
        .filter_map(|line| line.strip_prefix("## "))
        .collect();
    let expected = "Reproduction,Commands Executed,Expected Behavior,Actual Behavior,Exit Code,Output,Session ID,Environment,Replay";
    assert_eq!(headings.join(","), expected);

    ran.prints("**Actions Attempted**: 1 / 2")
        .prints("**Bugs Filed**: 1")
        .prints(&format!("**Session ID**: {session}"));
    assert_eq!(cloud.live(), [""; 0]);
}

#[test]
fn a_failing_probe_joins_the_epic_of_the_runs_other_findings() {
    let cloud = Cloud::start("--fault probe-500,exit-code-zero");
    World::on(&cloud)
        .run("run --driver api --actions A2")
        .exits(1)
        .prints("**Bugs Filed**: 2");
    let [epic] = &cloud.tasks("epic")[..] else {
        panic!("{:#}", cloud.state())
    };
    assert!(epic["title"].as_str().unwrap().ends_with("2 issues found"));
    assert!(cloud.tasks("bug").iter().all(|bug| {
        epic["description"]
            .as_str()
            .unwrap()
            .contains(bug["id"].as_str().unwrap())
    }));
}

#[test]
fn each_kind_of_bug_has_its_priority() {
    let cases = [
        ("upload-corrupts", "B2", "high"),
        ("exit-code-zero", "A2", "medium"),
        ("vague-errors", "F4", "low"),
        ("create-500", "A1", "high"),
    ];
    for (fault, action, priority) in cases {
        let world = World::new();
        let run = format!("run --local --driver api --fault {fault} --actions {action}");
        world
            .run(&format!("{run} --no-triage --out record"))
            .exits(1);
        let tasks: Value = serde_json::from_str(&world.read("record/tasks.json")).unwrap();
        assert_eq!(tasks[1]["priority"], priority, "{fault}: {tasks:#}");
    }
}

#[test]
fn bad_input_names_the_cause_and_the_remedy_and_creates_nothing() {
    let cloud = Cloud::start("");
    let mut world = World::on(&cloud);
    world.run("run").exits(2).says("no CLI found").says("--cli");
    world
        .run("run --local --cli ./nowhere")
        .exits(2)
        .says("./nowhere");
    world
        .run("run --driver api --actions A1,Z9")
        .exits(2)
        .says("`Z9`")
        .says("fuzz-host list");
    world
        .run("run --driver api --region mars")
        .exits(2)
        .says("no region `mars`");
    world
        .run("run --driver api --test-org org_other")
        .exits(2)
        .says("org_other")
        .says("--test-org");
    world
        .run("run --driver api --fault exec-500")
        .exits(2)
        .says("add --local");
    world
        .run("run --driver api --plugins nowhere")
        .exits(2)
        .says("nowhere");

    world.env.retain(|(name, _)| name.ends_with("_URL"));
    world.run("run --driver api").exits(2).says("login");

    assert_eq!(
        (&cloud.state()["total_created"], &cloud.state()["tasks"]),
        (&json!(0), &json!([]))
    );
}

#[test]
fn a_dry_run_calls_nothing_and_shows_the_plan_that_the_seed_then_follows() {
    let cloud = Cloud::start("");
    let world = World::on(&cloud);
    cloud.request(Method::PUT, "/_emulator/requests", None);
    world.write("fuzz-host.toml", "runtimes = 'bun:1, node:22'");
    let plan = world.report("run --seed 11 --pace off --dry-run", 0);
    assert_eq!(
        cloud.request(Method::GET, "/_emulator/requests", None),
        json!([])
    );

    let report = world.report("run --seed 11 --pace off --driver api", 0);
    assert_eq!(
        column(&report["actions"], "id"),
        column(&plan["actions"], "id")
    );
    let sandbox = &cloud.state()["sandboxes"][0];
    assert_eq!(
        (&sandbox["org"], &sandbox["runtime"]),
        (&json!(TEST_ORG), &plan["runtime"])
    );
    assert!(sandbox["name"].as_str().unwrap().starts_with("fuzz-test-"));
    assert!(sandbox["description"].as_str().unwrap().contains("seed 11"));
    assert_eq!(cloud.state()["tasks"], json!([]));
}

#[test]
fn without_a_seed_each_run_draws_its_own() {
    let world = World::new();
    let seed = || {
        let mut command = world.command("run --dry-run --format json");
        command
            .env_remove("FUZZ_HOST_SEED")
            .finish()
            .exits(0)
            .json()["seed"]
            .take()
    };
    assert_ne!(seed(), seed());
}

#[test]
fn a_configured_runtime_that_is_not_offered_gives_way_to_another() {
    let world = World::new();
    world.write("fuzz-host.toml", "runtimes = 'bun:1, node:22'");
    let wants_node = |seed: &u32| {
        world.report(&format!("run --seed {seed} --dry-run"), 0)["runtime"] == "node:22"
    };
    let seed = (1..50).find(wants_node).unwrap();
    let report = world.report(
        &format!("run --local --behaviour runtime-missing --seed {seed} --actions A1"),
        0,
    );
    assert_eq!(
        (&report["runtime"], &report["driver"]),
        (&json!("bun:1"), &json!("api"))
    );
    assert!(report["notes"][0].as_str().unwrap().contains("node:22"));
}

#[test]
fn keep_going_continues_in_a_fresh_sandbox() {
    let run =
        "run --local --driver api --pace off --fault exit-code-zero --actions A1,A2,B1 --no-triage";
    assert_eq!(
        column(&World::new().report(run, 1)["actions"], "result"),
        ["pass", "fail"]
    );
    let report = World::new().report(&format!("{run} --keep-going"), 1);
    assert_eq!(
        column(&report["actions"], "result"),
        ["pass", "fail", "pass"]
    );
    assert_eq!(report["sandboxes"], 2);
}

#[test]
fn a_sandbox_that_someone_else_deletes_is_no_finding() {
    let report = World::new().report(
        "run --local --driver api --pace off --fault deleted-by-other --actions A1,B2",
        0,
    );
    assert_eq!(
        (column(&report["actions"], "result"), &report["findings"]),
        (vec!["pass".to_owned(); 2], &json!([]))
    );
}

#[test]
fn a_record_is_never_overwritten() {
    let world = World::new();
    world
        .run("run --local --actions A1 --out record")
        .exits(0)
        .says("api driver");
    let before = world.read("record/record.jsonl");
    world
        .run("run --local --actions A1 --out record")
        .exits(2)
        .says("already holds a record");
    assert_eq!(world.read("record/record.jsonl"), before);
}

#[test]
fn a_quota_names_any_loaded_category_or_its_letter() {
    let world = World::new();
    world.write("plugins/hedge.wasm", plugins::built("misbehaving"));
    world.write("fuzz-host.toml", "count = 10\n[quotas]\nH = 1\nHedge = 1");
    for seed in 1..=5 {
        let plan = world.report(
            &format!("run --seed {seed} --dry-run --exclude undeclared"),
            0,
        );
        let categories = column(&plan["actions"], "category");
        for wanted in ["Model", "Hedge"] {
            assert!(categories.iter().any(|it| it == wanted), "{categories:?}");
        }
    }
    world.write("fuzz-host.toml", "[quotas]\nFiels = 1");
    world
        .run("run --dry-run")
        .exits(2)
        .says("line 2: unknown category `Fiels`; did you mean `Files`?");
    world.write("fuzz-host.toml", "[quotas]\nBilling = 1");
    world
        .run("run --dry-run")
        .exits(0)
        .says("`Billing` has no effect");
}
