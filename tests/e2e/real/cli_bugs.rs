//! The bugs of each real CLI are those that docs/cli-bugs.md lists. They are filed, and fail no run.

use std::collections::BTreeSet;

use crate::support::{World, bugs, checkout, real_cli};

#[track_caller]
fn finds_the_documented_bugs_of(version: &str) {
    let world = World::new().patient();
    world.write("fuzz-host.toml", "max_tasks = 30");
    let run = format!(
        "run --local --pace off --jobs 3 --actions cli --cli {}",
        real_cli(version)
    );
    let report = world.report(&run, 0);
    let found = bugs(&report).into_iter().map(|bug| {
        assert!(
            bug["known_as"] == "cli-fault" && bug["filing"] == "created",
            "{bug:#}"
        );
        bug["action"].as_str().unwrap()
    });

    let page = std::fs::read_to_string(checkout().join("docs/cli-bugs.md")).unwrap();
    let rows = page
        .lines()
        .filter(|line| line.starts_with("| I"))
        .map(|row| row.split('|').map(str::trim).collect::<Vec<_>>());
    let rows = rows.filter(|cells| cells[2] == "all" || cells[2].contains(version));
    let documented: BTreeSet<_> = rows.map(|cells| cells[1]).collect();
    assert!(documented.len() >= 8);
    assert_eq!(found.collect::<BTreeSet<_>>(), documented, "{version}");
}

#[test]
fn the_documented_bugs_of_2_0_21_are_found() {
    finds_the_documented_bugs_of("2.0.21");
}

#[test]
fn the_documented_bugs_of_1_0_64_are_found() {
    finds_the_documented_bugs_of("1.0.64");
}

#[test]
fn the_documented_bugs_of_1_0_54_are_found() {
    finds_the_documented_bugs_of("1.0.54");
}
