use itertools::Itertools;
use proptest::prelude::*;

use super::*;
use crate::action::Tier;
use crate::check::Check;

fn candidate(id: &str, category: &str, weight: u32, tier: Tier) -> Candidate {
    let action = ActionRef {
        category: category.to_owned(),
        ..ActionRef::phase(id, "")
    };
    let check = |name| Check {
        id: format!("{id}.{name}"),
        claim: String::new(),
        source: None,
    };
    Candidate {
        action,
        checks: ["one", "two"].map(check).into(),
        weight,
        tier,
        runnable: true,
    }
}

/// The shape of the core set, with one heavy and one slow action added to each category.
fn loaded() -> Vec<Candidate> {
    let categories = [
        ('A', "Execution", 10),
        ('B', "Files", 8),
        ('C', "Environment", 4),
        ('D', "Lifecycle", 6),
        ('E', "Checkpoint", 4),
        ('F', "Edge", 8),
        ('G', "Snapshot", 2),
    ];
    let mut all = Vec::new();
    for (letter, category, count) in categories {
        all.extend(
            (1..=count).map(|n| candidate(&format!("{letter}{n}"), category, 1, Tier::Core)),
        );
        all.push(candidate(
            &format!("{letter}20"),
            category,
            1000,
            Tier::Standard,
        ));
        all.push(candidate(&format!("{letter}30"), category, 10, Tier::Slow));
    }
    all
}

/// With the regions, runtimes and quotas of the protocol.
fn by_protocol(choice: Choice) -> Planner {
    let quotas = [
        ("Execution", 2),
        ("Files", 2),
        ("Environment", 1),
        ("Lifecycle", 1),
        ("Checkpoint", 1),
        ("Edge", 1),
        ("Snapshot", 0),
    ];
    let quota = |min| Quota {
        min,
        max: (min == 0).then_some(1),
    };
    Planner {
        choice,
        regions: ["usw", "usc", "use"].map(String::from).into(),
        runtimes: ["bun:1", "python:3.14", "node:22"].map(String::from).into(),
        count: 10,
        quotas: quotas
            .map(|(name, min)| (name.to_owned(), quota(min)))
            .into(),
        pace: Pace::Seeded,
        costs: Costs::default(),
    }
}

fn planner(wanted: &str, excluded: &str) -> anyhow::Result<Planner> {
    let words = |list: &str| list.split_whitespace().map(String::from).collect_vec();
    Ok(by_protocol(Choice::new(
        &loaded(),
        &words(wanted),
        &words(excluded),
        &[],
    )?))
}

fn ids(plan: &Plan) -> Vec<&str> {
    plan.steps
        .iter()
        .map(|step| step.action.id.as_str())
        .collect()
}

proptest! {
    #[test]
    fn the_quotas_hold_for_any_seed(seed: u64) {
        let plan = planner("", "").unwrap().plan(Seed(seed));
        let ids = ids(&plan);
        prop_assert_eq!(ids.len(), 10);
        prop_assert!(ids.iter().all_unique() && !ids.iter().any(|id| id.ends_with("30")));
        let from = |letter| ids.iter().filter(|id| id.starts_with(letter)).count();
        for (letter, least) in [('A', 2), ('B', 2), ('C', 1), ('D', 1), ('E', 1), ('F', 1)] {
            prop_assert!(from(letter) >= least, "{:?}", ids);
        }
        prop_assert!(from('G') <= 1);
    }

    #[test]
    fn any_count_is_met_as_far_as_the_actions_go(seed: u64, count in 1..60_usize) {
        let mut planner = planner("", "c").unwrap();
        planner.count = count;
        let plan = planner.plan(Seed(seed));
        // 49 quick actions, less the five excluded and two snapshot actions over the quota.
        prop_assert_eq!(plan.steps.len(), count.min(42));
        prop_assert!(!ids(&plan).iter().any(|id| id.starts_with('C')));
    }

    #[test]
    fn fixing_the_region_changes_nothing_else(seed: u64) {
        let mut planner = planner("", "").unwrap();
        let mut expected = planner.plan(Seed(seed));
        expected.sandbox.region = "use".into();
        planner.regions = vec!["use".into()];
        prop_assert_eq!(planner.plan(Seed(seed)), expected);
    }
}

#[test]
fn a_pinned_seed_gives_a_pinned_plan() {
    let plan = planner("", "").unwrap().plan(Seed(42));
    let SandboxSpec {
        region,
        runtime,
        memory,
        cpu,
        disk,
        ..
    } = &plan.sandbox;
    let steps = plan
        .steps
        .iter()
        .map(|step| format!("{}+{}", step.action.id, step.pause_ms))
        .join(" ");
    assert_eq!(
        format!(
            "{region} {runtime} {memory} {cpu} {disk} {}: {steps}",
            plan.focus
        ),
        "use python:3.14 500Mi 750m 500Mi even: E20+0 F20+0 A20+0 A4+0 C20+0 B3+0 B20+0 G20+0 B6+0 D20+0"
    );
}

#[test]
fn named_actions_run_once_each_in_the_order_given() {
    assert_eq!(
        ids(&planner("b2 A30 a1 B2", "").unwrap().plan(Seed(1))),
        ["B2", "A30", "A1"]
    );
}

#[test]
fn groups_leave_out_slow_actions_unless_asked() {
    let count = |wanted, excluded| planner(wanted, excluded).unwrap().plan(Seed(1)).steps.len();
    assert_eq!(count("core", ""), 42);
    assert_eq!(count("all", ""), 49);
    assert_eq!(count("all slow", ""), 56);
    assert_eq!(count("core", "A1 F files"), 42 - 1 - 8 - 8);
}

#[test]
fn an_unknown_action_or_an_empty_choice_is_refused() {
    assert!(
        planner("A1 Z9", "")
            .unwrap_err()
            .to_string()
            .contains("`Z9`")
    );
    assert!(planner("", "Z").unwrap_err().to_string().contains("`Z`"));
    assert!(
        planner("A1", "A")
            .unwrap_err()
            .to_string()
            .contains("no action is left")
    );
}

#[test]
fn a_dropped_in_action_is_in_most_runs() {
    let mut all = loaded();
    all.push(candidate("X1", "Custom", 10, Tier::Standard));
    all.last_mut().unwrap().action.bundled = false;
    let planner = by_protocol(Choice::new(&all, &[], &[], &[]).unwrap());
    assert!(
        (0..200)
            .filter(|&seed| ids(&planner.plan(Seed(seed))).contains(&"X1"))
            .count()
            > 120
    );
}

fn checks(plan: &Plan) -> Vec<&str> {
    let checks = plan.steps.iter().flat_map(|step| &step.selection.checks);
    checks.map(String::as_str).collect()
}

#[test]
fn a_check_can_stand_wherever_an_action_can() {
    let plan = planner("b2.TWO A1 B2.one B3", "A1.one B3.one B3.two")
        .unwrap()
        .plan(Seed(1));
    assert_eq!(checks(&plan), ["B2.one", "B2.two", "A1.two"]);
    for (wanted, excluded) in [("B2.tow", ""), ("", "B2.tow")] {
        let error = planner(wanted, excluded).unwrap_err().to_string();
        assert!(error.contains("did you mean `B2.two`?"), "{error}");
    }
}

#[test]
fn a_run_over_its_budget_loses_checks_but_no_action_and_nothing_of_always() {
    let always = ["G1.two".to_owned(), "A30".to_owned()];
    let mut planner = by_protocol(Choice::new(&loaded(), &[], &[], &always).unwrap());
    let cost = |id: &String| (id.clone(), serde_json::json!({"calls": {"exec": 100}}));
    let costs = loaded()
        .iter()
        .flat_map(Candidate::check_ids)
        .map(cost)
        .collect();
    planner.costs = serde_json::from_value(costs).unwrap();
    let quotas = planner.quotas.clone();
    let pool = planner.choice.candidates().cloned().collect_vec();
    for plan in planner.plans(Seed(1)).take(50) {
        let checks = checks(&plan);
        let has_both = select::in_turn(&pool, &quotas, plan.seed).unwrap() == "G1.one";
        assert_eq!(
            (plan.steps.len(), checks.len()),
            (10, 11 + usize::from(has_both))
        );
        assert!(
            ["G1.two", "A30.one", "A30.two"]
                .iter()
                .all(|id| checks.contains(id)),
            "{checks:?}"
        );
    }
}
