//! A failing case shrinks to its known minimum.

use serde_json::json;

use crate::fast::triage::{RUN, script};
use crate::support::World;

#[test]
fn a_walk_that_loses_variables_comes_down_to_set_pause_resume_read() {
    let world = World::new();
    let run = format!("{RUN} --local --fault env-lost-on-resume --actions H1");
    let reports = (1..=40).map(|seed| {
        (
            seed,
            world
                .run(&format!("{run} --no-triage --seed {seed} --format json"))
                .json(),
        )
    });
    let long = reports.filter(|(_, report)| {
        report["findings"][0]["commands"]
            .as_array()
            .is_some_and(|commands| commands.len() >= 30)
    });
    let seeds: Vec<_> = long.map(|(seed, _)| seed).take(3).collect();
    assert_eq!(seeds.len(), 3);

    for seed in seeds {
        let report = world.report(&format!("{run} --seed {seed}"), 1);
        let script = script(&report["findings"][0]);
        let commands: Vec<_> = script
            .iter()
            .filter_map(|line| line.split("cloud sandbox ").nth(1)?.split(' ').next())
            .collect();
        // `get` is how a step waits for the new status.
        let acts: Vec<_> = commands
            .into_iter()
            .filter(|command| *command != "get")
            .collect();
        assert_eq!(
            acts,
            ["create", "env", "pause", "resume", "exec", "delete"],
            "seed {seed}: {script:#?}"
        );
        assert!(report["sandboxes"].as_u64().unwrap() <= 16);
    }
}

#[test]
fn a_bug_that_needs_earlier_steps_keeps_only_enough_of_them() {
    // Pausing fails once there is a link in the home, and I11 alone leaves one.
    let run =
        format!("{RUN} --local --fault pause-500-with-links --actions B1,I11,B4,D2,D1 --seed 1");
    assert_eq!(
        World::new().report(&run, 1)["findings"][0]["minimal"]["actions"],
        json!(["I11", "D1"])
    );
}
