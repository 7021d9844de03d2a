//! Campaigns: seeds, shards, back-off, and the cap on live sandboxes.

use std::collections::BTreeSet;

use rustix::process::Signal;
use serde_json::json;

use crate::support::{Cloud, World, column, wait_until};

const CAMPAIGN: &str = "campaign --driver api --pace off --no-triage";

#[test]
fn each_distinct_finding_is_filed_once_with_its_count_under_one_epic() {
    let cloud = Cloud::start("--fault exit-code-zero,upload-corrupts");
    let world = World::on(&cloud);
    cloud.add(
        "sandboxes",
        json!({"name": "fuzz-test-orphan", "age": "1h"}),
    );
    let report = world.report(
        &format!("{CAMPAIGN} --runs 9 --seed 1 --actions A1,A2,B2 --keep-going"),
        1,
    );
    assert_eq!(column(&report["findings"], "count"), ["9", "9"]);
    assert_eq!(
        (
            cloud.tasks("epic").len(),
            cloud.tasks("bug").len(),
            cloud.live()
        ),
        (1, 2, vec![])
    );
    assert_eq!(report["coverage"]["actions"]["A1"]["pass"], 9);
    for spread in ["regions", "runtimes"] {
        assert!(report["coverage"][spread].as_object().unwrap().len() > 1);
    }
    assert!(report["latency"]["exec"].is_object());
}

#[test]
fn any_run_can_be_repeated_alone_from_its_seed() {
    let world = World::new();
    let options =
        "--local --driver api --pace off --no-triage --fault exit-code-seven-bits --actions A2";
    let report = world.report(&format!("campaign {options} --runs 12 --seed 5"), 1);
    let statuses = column(&report["runs"], "status");
    assert_eq!(
        statuses.iter().collect::<BTreeSet<_>>().len(),
        2,
        "the fault shows on some inputs only"
    );
    let alone = |seed: &String| {
        world
            .run(&format!("run {options} --seed {seed} --format json"))
            .json()["status"]
            .take()
    };
    assert_eq!(
        column(&report["runs"], "seed")
            .iter()
            .map(alone)
            .collect::<Vec<_>>(),
        statuses
    );
}

#[test]
fn shards_split_the_seeds_file_nothing_and_merge_into_one_filing() {
    let cloud = Cloud::start("--fault exit-code-zero");
    let world = World::on(&cloud);
    let campaign = format!("{CAMPAIGN} --runs 7 --seed 9 --actions A2");
    for shard in 1..=3 {
        world
            .run(&format!("{campaign} --shard {shard}/3 --out s{shard}"))
            .exits(1);
    }
    assert_eq!(cloud.state()["tasks"], json!([]));

    let merged = world.report("report s1 s2 s3 --out merged", 1);
    assert_eq!(
        column(&merged["runs"], "seed"),
        column(
            &world.report(&format!("{campaign} --dry-run"), 0)["runs"],
            "seed"
        )
    );
    assert_eq!(column(&merged["findings"], "count"), ["7"]);
    assert!(world.read("merged/report.html").contains("A2"));
    world.run("report s1 s1").exits(2).says("named twice");

    for records in ["s1 s2 s3", "s3", "s2 s1"] {
        world.run(&format!("file {records}")).exits(0);
        assert_eq!(
            (cloud.tasks("epic").len(), cloud.tasks("bug").len()),
            (1, 1)
        );
    }
}

#[test]
fn rate_limits_and_quotas_slow_it_down_and_are_no_findings() {
    for fault in ["rate-limit", "quota"] {
        let cloud = Cloud::start(&format!("--fault {fault}"));
        let report =
            World::on(&cloud).report(&format!("{CAMPAIGN} --runs 8 --jobs 4 --actions A1,B2"), 0);
        assert_eq!(
            (
                &report["coverage"]["actions"]["A1"]["pass"],
                &report["findings"]
            ),
            (&json!(8), &json!([])),
            "{fault}"
        );
        assert_eq!(cloud.live(), [""; 0]);
    }
}

#[test]
fn it_stops_when_the_service_is_plainly_down() {
    let cloud = Cloud::start("--fault outage");
    let report = World::on(&cloud).report(
        &format!("{CAMPAIGN} --runs 500 --jobs 2 --actions A1 --region usc"),
        1,
    );
    assert!(report["runs"].as_array().unwrap().len() <= 7);
    assert!(
        report["problems"][0]
            .as_str()
            .unwrap()
            .contains("the service is down")
    );
    assert_eq!((cloud.tasks("bug").len(), cloud.live()), (1, vec![]));
}

#[test]
fn it_keeps_under_its_cap_on_live_sandboxes() {
    let cloud = Cloud::start("--latency 20ms");
    World::on(&cloud)
        .run(&format!(
            "{CAMPAIGN} --runs 12 --jobs 8 --max-sandboxes 3 --actions A1"
        ))
        .exits(0);
    assert_eq!(
        (&cloud.state()["peak_live"], &cloud.state()["total_created"]),
        (&json!(3), &json!(12))
    );
}

#[test]
fn a_duration_ends_it() {
    let cloud = Cloud::start("--latency 50ms");
    let campaign = format!("{CAMPAIGN} --duration 4s --runs 40 --jobs 1 --actions A1");
    let report = World::on(&cloud).report(&campaign, 0);
    // A run waits for at least eight replies in turn, so no more than ten can start in time.
    let runs = column(&report["runs"], "status");
    assert!((2..=10).contains(&runs.len()), "{runs:?}");
    assert!(
        report["wall_ms"].as_u64().unwrap() >= 4000,
        "it ended early"
    );
    let notes = report["notes"].to_string();
    assert!(
        notes.contains("The duration was up before all runs had started."),
        "{notes}"
    );
    // The run that is under way when time is up is completed.
    assert_eq!(report["coverage"]["actions"]["A1"]["pass"], runs.len());
    assert_eq!(cloud.live(), [""; 0]);
}

#[test]
fn an_interrupt_tears_down_every_sandbox() {
    let cloud = Cloud::start("--fault exec-hangs");
    let world = World::on(&cloud);
    let campaign = world.spawn(&format!("{CAMPAIGN} --duration 1h --jobs 8 --actions A1"));
    wait_until("eight sandboxes", || cloud.live().len() == 8);
    campaign.signal(Signal::INT);
    campaign.wait().exits(130);
    assert_eq!(cloud.live(), [""; 0]);
}
