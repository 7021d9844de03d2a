//! What seeds and settings select of the bundled actions.

use std::collections::BTreeSet;

use itertools::Itertools;
use serde_json::Value;

use crate::support::{World, column};

fn checks(actions: &Value) -> Vec<&Value> {
    let actions = actions.as_array().unwrap().iter();
    actions
        .flat_map(|action| action["checks"].as_array().unwrap())
        .collect()
}

fn check_ids(actions: &Value) -> BTreeSet<String> {
    checks(actions)
        .iter()
        .map(|it| it["id"].as_str().unwrap().to_owned())
        .collect()
}

#[test]
fn runs_vary_have_core_actions_and_reach_every_check_in_a_week() {
    let world = World::new();
    let plans: Vec<_> = (0..300)
        .map(|seed| world.report(&format!("run --dry-run --seed {seed}"), 0))
        .inspect(|plan| assert!(plan["estimate"]["calls"].as_u64().unwrap() <= 300))
        .map(|mut plan| plan["actions"].take())
        .collect();
    let ids = |actions: &Value| BTreeSet::from_iter(column(actions, "id"));
    let sets = plans.iter().map(ids).collect_vec();
    let core = ids(&world.report("run --dry-run --actions core", 0)["actions"]);

    assert!(sets.iter().unique().count() >= 297);
    let shared: usize = sets
        .iter()
        .tuple_windows()
        .map(|(a, b)| (a & b).len())
        .sum();
    assert!(shared <= 4 * 299, "{shared}");
    let of_core: usize = sets.iter().map(|set| (set & &core).len()).sum();
    assert!(of_core >= 2 * 300, "{of_core}");
    let reached = plans[1..=168].iter().flat_map(check_ids).collect();
    let all = check_ids(&world.report("run --dry-run --actions all", 0)["actions"]);
    assert_eq!(&all - &reached, BTreeSet::new());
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
