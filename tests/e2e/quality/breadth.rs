//! How much of the checks, commands and options the full pass and a week of default runs reach.

use std::collections::BTreeSet;

use agentuity::command::{Access, Op, Place};
use engine::run::CONTROLS;
use itertools::Itertools;
use serde_json::Value;
use strum::IntoEnumIterator;

use crate::fast::selection::check_ids;
use crate::support::{World, column};

/// Those that only the host sends, or that it has no use for in a check, each with the reason.
const NEVER_UNDER_TEST: [(&str, &str); 1] = [(
    "--network",
    "the host's own create has it, and that goes through the CLI",
)];

#[test]
fn the_full_pass_fits_its_estimate_and_has_every_command_and_option_under_test() {
    let (world, run) = (
        World::new(),
        "run --driver api --pace off --no-file --no-triage --local --actions all --keep-going --jobs 8",
    );
    let estimate = world.report(&format!("{run} --dry-run"), 0)["estimate"].take();
    let report = world.report(run, 0);
    for figure in ["calls", "sandboxes"] {
        let ratio = estimate[figure].as_f64().unwrap() / report[figure].as_f64().unwrap();
        assert!(
            (0.75..=1.25).contains(&ratio),
            "{figure}: {estimate}, and {}",
            report[figure]
        );
    }
    let skipped = report["actions"]
        .as_array()
        .unwrap()
        .iter()
        .filter(|it| it["result"] != "pass");
    assert!(skipped.clone().all(|it| it["id"] == "F7"
        || it["id"] == "K7"
        || it["reason"] == "it tests the CLI itself"));

    let commands = report["actions"]
        .as_array()
        .unwrap()
        .iter()
        .flat_map(|it| it["commands"].as_array().unwrap());
    let tested: Vec<_> = commands.filter(|it| it["incidental"] == false).collect();
    let mut missing = BTreeSet::new();
    for op in Op::iter().filter(|op| op.spec().access != Access::HostOnly) {
        let calls = tested.iter().filter(|it| it["name"] == op.to_string());
        let lines: String = calls.map(|it| it["lines"].to_string()).collect();
        let options = op
            .spec()
            .params
            .iter()
            .filter(|it| it.place == Place::Option)
            .map(|it| format!("--{}", it.name));
        let wanted = options
            .chain(["--json".to_owned()])
            .filter(|it| NEVER_UNDER_TEST.iter().all(|(name, _)| name != it));
        missing.extend(
            wanted
                .filter(|option| !lines.contains(option))
                .map(|option| format!("{op} {option}")),
        );
    }
    assert_eq!(missing, BTreeSet::new());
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

/// With one job an action runs as one step, so that its checks share the limits of a step.
#[test]
fn the_actions_that_create_most_keep_within_a_steps_limits() {
    let run = "run --local --driver api --pace off --no-file --actions J3,J4,J6,K1,K6 --jobs 1";
    let report = World::new().report(run, 0);
    assert_eq!(column(&report["actions"], "result"), ["pass"; 5]);
}

#[test]
fn each_command_has_a_control_in_which_it_succeeds() {
    let checks = CONTROLS.iter().map(|(_, check)| check).unique().join(",");
    let run = format!("run --driver api --pace off --no-file --local --jobs 4 --actions {checks}");
    let report = World::new().report(&run, 0);
    let actions = report["actions"].as_array().unwrap().iter();
    let commands = actions
        .flat_map(|it| it["commands"].as_array().unwrap())
        .collect_vec();
    let is_shown_to_work = |op: &Op| {
        let check = CONTROLS
            .iter()
            .find(|it| it.0 == *op)
            .map_or("none", |it| it.1);
        (commands.iter())
            .any(|it| it["check"] == check && it["name"] == op.to_string() && it["exit_code"] == 0)
    };
    let open = Op::iter().filter(|op| op.spec().access != Access::HostOnly);
    // The host itself needs the first three, and the last is no call of the service's API.
    assert_eq!(
        open.filter(|op| !is_shown_to_work(op)).collect_vec(),
        [Op::Create, Op::Get, Op::Delete, Op::Fetch]
    );
}
