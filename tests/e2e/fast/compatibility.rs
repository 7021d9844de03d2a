//! What released versions wrote, and plugins built for them, keep working.
//!
//! The files in tests/fixtures are never regenerated. A new format version adds its own beside them.

use std::fs;

use serde_json::{Value, json};

use crate::support::{Cloud, World, checkout, column, plugins};

fn fixture(name: &str) -> Vec<u8> {
    fs::read(checkout().join("tests/fixtures").join(name)).unwrap()
}

fn text(name: &str) -> String {
    String::from_utf8(fixture(name)).unwrap()
}

/// Every field of `old` is in `new`, with its value. `new` may have more.
#[track_caller]
fn assert_kept(old: &Value, new: &Value, path: &str) {
    match old {
        Value::Object(fields) => {
            for (name, value) in fields {
                assert_kept(value, &new[name], &format!("{path}.{name}"));
            }
        }
        Value::Array(items) => {
            assert_eq!(Some(items.len()), new.as_array().map(Vec::len), "{path}");
            for (index, item) in items.iter().enumerate() {
                assert_kept(item, &new[index], &format!("{path}[{index}]"));
            }
        }
        _ => assert_eq!(old, new, "{path}"),
    }
}

#[test]
fn a_plugin_for_interface_1_0_0_runs_as_one_built_today_does() {
    for wasm in [fixture("plugin-1.0.0.wasm"), plugins::built("every-import")] {
        let world = World::new();
        world.write("plugins/fixture.wasm", wasm);
        world.write(
            "fuzz-host.toml",
            "[plugins.'fixture.wasm']\ngrants = ['create']",
        );
        let actions = "fixture-draws,fixture-commands,fixture-remarks,fixture-skip,fixture-fail";
        let ran = world.run(&format!(
            "run --local --driver api --pace off --actions {actions} --format json"
        ));

        let ran = ["note", "suggestion", "reason", "failure"]
            .iter()
            .fold(ran.exits(1), |ran, word| {
                ran.prints(&format!("the fixture's {word}"))
            });
        assert_eq!(
            column(&ran.json()["actions"], "result"),
            ["pass", "pass", "pass", "skip", "fail"]
        );
    }
}

#[test]
fn a_plugin_for_interface_1_1_0_has_its_named_checks() {
    for wasm in [fixture("plugin-1.1.0.wasm"), plugins::built("every-import")] {
        let world = World::new();
        world.write("plugins/fixture.wasm", wasm);
        let report = world.report(
            "run --local --driver api --actions fixture-checks,fixture-draws",
            0,
        );
        let checks = |index: usize| column(&report["actions"][index]["checks"], "id");
        assert_eq!(
            [checks(0), checks(1)],
            [["fixture-checks.parts"], ["fixture-draws"]]
        );
    }
}

#[test]
fn an_old_case_that_no_check_could_show_is_not_called_gone() {
    let world = World::new();
    let record = text("run-1.jsonl").replace(
        "a command's exit code is reported wrongly",
        "a label of the past",
    );
    world.write("old/record.jsonl", record);
    world
        .run("replay old --local")
        .exits(2)
        .says("none of its action's checks could have shown it");
}

#[test]
fn a_record_of_format_1_gives_the_report_that_it_gave() {
    for name in ["run", "campaign"] {
        let world = World::new();
        world.write("old/record.jsonl", fixture(&format!("{name}-1.jsonl")));
        let old = serde_json::from_str(&text(&format!("{name}-1.report.json"))).unwrap();
        assert_kept(&old, &world.report("report old", 1), name);
    }
}

#[test]
fn a_record_of_format_1_is_replayed_and_filed_under_the_fingerprint_that_a_run_gives_today() {
    let cloud = Cloud::start("--fault exit-code-zero");
    let world = World::on(&cloud);
    world.write("old/record.jsonl", fixture("run-1.jsonl"));

    world.run("replay old").exits(1);
    world.run("file old").exits(0);
    let today = world.report("run --driver api --actions A2", 0);
    assert_eq!(today["findings"][0]["task_id"], cloud.tasks("bug")[0]["id"]);
}

#[test]
fn a_case_of_format_1_is_replayed() {
    let replay = format!("replay --local --case {}", text("case-1.txt").trim());
    World::new()
        .run(&format!("{replay} --fault exit-code-zero"))
        .exits(1);
    World::new().run(&replay).exits(0);
}

#[test]
fn a_journal_of_format_1_is_cleaned_up_after() {
    let cloud = Cloud::start("");
    let world = World::on(&cloud);
    let journal = text("journal-1.jsonl").replace("http://127.0.0.1:4100", &cloud.url);
    world.write("state/journals/old.jsonl", &journal);
    let creating = journal
        .lines()
        .map(|line| serde_json::from_str::<Value>(line).unwrap()["creating"].take());
    for item in creating.filter(|item| !item.is_null()) {
        let collection = if item["resource"] == "sandbox" {
            "sandboxes"
        } else {
            "snapshots"
        };
        cloud.add(
            collection,
            json!({"name": item["name"], "region": item["region"]}),
        );
    }
    assert_eq!(cloud.live().len(), 3);

    world.run("cleanup --driver api").exits(0);
    // The journal says that this one was deleted, so a sandbox with its name is someone else's.
    assert_eq!(cloud.live(), ["fuzz-test-20260101-120000-0000abcd-1"]);
    assert!(!world.path("state/journals/old.jsonl").exists());
}

#[test]
fn a_record_of_a_later_format_asks_for_an_upgrade() {
    let world = World::new();
    let later = text("run-1.jsonl").replacen(r#""format_version":1"#, r#""format_version":999"#, 1);
    world.write("later/record.jsonl", later);
    world.run("report later").exits(2).says("upgrade fuzz-host");
}
