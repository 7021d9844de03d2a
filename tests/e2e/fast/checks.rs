//! The named check is the unit that is chosen, drawn for, judged, muted and replayed.

use serde_json::{Value, json};

use super::containment::misbehaving;
use super::filing::RUN;
use crate::support::{Cloud, World, column};

fn results(report: &Value) -> String {
    column(&report["actions"][0]["checks"], "result").join(" ")
}

fn configure(world: &World, lines: &str) {
    world.write(
        "fuzz-host.toml",
        format!("{lines}\n{}", world.read("fuzz-host.toml")),
    );
}

#[test]
fn a_failure_ends_only_its_own_check_once_it_is_known_or_the_run_keeps_going() {
    let cloud = Cloud::start("");
    let world = misbehaving(&cloud, "");
    let run = format!("{RUN} --actions mixed");
    assert_eq!(
        results(&world.report(&format!("{run} --no-file"), 1)),
        "pass fail"
    );

    let all = "pass fail skip fail fail fail skip pass";
    let report = world.report(&format!("{run} --keep-going --out record"), 1);
    assert_eq!(results(&report), all);
    assert_eq!(
        column(&report["findings"], "check"),
        [
            "mixed.promised",
            "mixed.expected",
            "mixed.inputs",
            "mixed.set-up"
        ]
    );
    assert_eq!(
        column(&report["findings"], "priority"),
        ["high", "low", "low", "low"]
    );
    assert_eq!(
        report["findings"][2]["failed_inputs"],
        json!(["first", "third"])
    );
    assert_eq!(report["coverage"]["checks"]["mixed.draws"]["pass"], 1);
    for file in ["report.md", "report.html", "junit.xml"] {
        let text = world.read(&format!("record/{file}"));
        assert!(
            text.contains("mixed.draws") && text.contains("its set-up failed"),
            "{text}"
        );
    }
    let tasks = column(&json!(cloud.tasks("bug")), "description");
    assert!(tasks[0].contains("Promised by a test") && tasks[1].contains("No source promises"));

    assert_eq!(results(&world.report(&run, 0)), all);
    assert_eq!(cloud.live(), [""; 0]);
}

#[test]
fn a_checks_draws_do_not_depend_on_the_others() {
    let cloud = Cloud::start("");
    let world = misbehaving(&cloud, "");
    let drawn =
        |flags: &str, exit| world.report(&format!("{RUN} --no-file {flags}"), exit)["notes"].take();
    let alone = drawn("--actions mixed.draws", 0);
    assert_eq!(alone, drawn("--actions mixed --keep-going", 1));
    assert_ne!(alone, drawn("--actions mixed.draws --seed 2", 0));
}

#[test]
fn muting_a_check_mutes_no_other_that_meets_the_same_bug() {
    let cloud = Cloud::start("");
    let world = misbehaving(&cloud, "");
    configure(&world, "known = 'same-bug.hoped'");
    world
        .run(&format!("{RUN} --actions same-bug.hoped"))
        .exits(0);
    assert_eq!(cloud.tasks("bug"), [Value::Null; 0]);
    let report = world.report(&format!("{RUN} --actions same-bug"), 1);
    assert_eq!(column(&report["findings"], "check"), ["same-bug.promised"]);
}

#[test]
fn a_bug_that_also_breaks_a_promise_has_that_priority() {
    let cloud = Cloud::start("");
    misbehaving(&cloud, "")
        .run(&format!("{RUN} --actions same-bug --keep-going"))
        .exits(1);
    assert_eq!(column(&json!(cloud.tasks("bug")), "priority"), ["high"]);
}

#[test]
fn a_known_bug_blinds_no_other_check_of_its_action() {
    let cloud = Cloud::start("--fault restore-drops-modes");
    let world = World::on(&cloud);
    let run = format!("{RUN} --actions E5 --exclude E5.files,E5.across-a-pause");
    world.run(&format!("{run} --keep-going")).exits(1);
    for task in cloud.tasks("bug") {
        cloud.edit_task(&task, json!({"status": "cancelled"}));
    }
    world.run(&run).exits(0);
    for fault in [
        "deleted-head-wedges-checkpoints",
        "parent-checkpoint-not-deleted",
        "duplicate-checkpoint-sql-error",
    ] {
        cloud.plant(&["restore-drops-modes", fault]);
        world.run(&run).exits(1);
    }
}

#[test]
fn one_failing_value_hides_no_other() {
    let faults = "--fault env-cut-at-newline,env-dollars-expanded";
    let report = World::new().report(
        &format!("{RUN} --local {faults} --actions C5.values --keep-going"),
        1,
    );
    let failed = report["actions"][0]["checks"][0]["failed_inputs"].to_string();
    assert!(
        failed.contains("line-breaks")
            && failed.contains("expansions")
            && !failed.contains("unicode"),
        "{failed}"
    );
}

#[test]
fn a_case_comes_down_to_its_check_and_a_replay_needs_that_very_one() {
    let cloud = Cloud::start("--fault plus-becomes-space");
    let world = World::on(&cloud);
    let run = "run --driver api --pace off --no-file --actions A1,B9.contents,B9.names --out found";
    assert_eq!(
        world.report(run, 1)["findings"][0]["minimal"]["checks"],
        json!(["B9.names"])
    );
    world.run("replay found").exits(1);
    cloud.plant(&[]);
    world.run("replay found").exits(0);

    let record = world.read("found/record.jsonl");
    let hash = column(&world.report("list", 0)["actions"], "sha256");
    let changed = hash.iter().fold(record.clone(), |record, hash| {
        record.replace(hash, &"0".repeat(64))
    });
    for (record, doubt) in [
        (record.replace("B9.names", "B9.gone"), "no check B9.gone"),
        (
            record.replace("all kinds at once", "another"),
            "is not tried any more",
        ),
        (
            changed.replace(r#"at once":["#, r#"at once":[{"extra":9,"seed":9},"#),
            "no longer fit",
        ),
    ] {
        world.write("edited/record.jsonl", record);
        world.run("replay edited").exits(2).says(doubt);
    }
}
