//! What seeds and settings select of the bundled actions.

use std::collections::BTreeSet;

use serde_json::Value;

use crate::support::{World, column};

fn checks(actions: &Value) -> Vec<&Value> {
    let actions = actions.as_array().unwrap().iter();
    actions
        .flat_map(|action| action["checks"].as_array().unwrap())
        .collect()
}

pub fn check_ids(actions: &Value) -> BTreeSet<String> {
    checks(actions)
        .iter()
        .map(|it| it["id"].as_str().unwrap().to_owned())
        .collect()
}

#[test]
fn every_bundled_check_has_a_name_and_a_measured_cost() {
    let costs: Value = serde_json::from_str(include_str!("../../../host/costs.json")).unwrap();
    for id in check_ids(&World::new().report("list", 0)["actions"]) {
        assert!(
            id.contains('.') && costs[&id].is_object(),
            "{id}: run scripts/measure-costs"
        );
    }
}

#[test]
fn always_is_in_every_run_unless_it_is_excluded() {
    let world = World::new();
    world.write("fuzz-host.toml", "always = 'g3.retag, D5'");
    let plans = world.report("campaign --runs 20 --dry-run", 0);
    for plan in plans["runs"].as_array().unwrap() {
        let ids = check_ids(&plan["actions"]);
        assert!(
            ids.contains("G3.retag") && ids.contains("D5.stats"),
            "{ids:?}"
        );
        assert_eq!(column(&plan["actions"], "id").len(), 10);
    }
    let plan = world.report("run --dry-run --exclude D5", 0);
    assert!(!check_ids(&plan["actions"]).contains("D5.stats"));
}

#[test]
fn promised_only_leaves_out_exactly_the_expected_checks() {
    let world = World::new();
    let listed = world.report("list", 0);
    let (promised, expected): (Vec<_>, Vec<_>) = checks(&listed["actions"])
        .into_iter()
        .partition(|it| it["evidence"] == "promised");
    assert!(promised.iter().all(|it| it["source"].is_string()) && !expected.is_empty());
    let plan = world.report("run --dry-run --actions all,slow --promised-only", 0);
    let promised = promised
        .iter()
        .map(|it| it["id"].as_str().unwrap().to_owned());
    assert_eq!(check_ids(&plan["actions"]), promised.collect());
}

#[test]
fn an_unknown_check_gets_the_nearest_name_wherever_it_stands() {
    let nearest = "did you mean `B9.sizes`?";
    let world = World::new();
    for flag in ["--actions", "--exclude"] {
        world
            .run(&format!("run --dry-run {flag} B9.size"))
            .exits(2)
            .says(nearest);
    }
    for key in ["always", "known"] {
        world.write("fuzz-host.toml", format!("{key} = 'B9.size'"));
        world.run("run --dry-run").exits(2).says(nearest);
    }
}
