//! A failing case shrinks to its known minimum, and its script is short and gives a verdict.
//!
//! This is a seeded part of what scripts/filed-cases measures.

use std::sync::Mutex;

use itertools::Itertools;
use serde_json::{Value, json};

use crate::fast::triage::{RUN, script};
use crate::real::triage::paste;
use crate::support::{Cloud, World, at_once, bugs};

/// A fault, the actions that meet it, and the fewest calls that show it in a fresh sandbox.
#[rustfmt::skip]
const MINIMA: &[(&str, &str, &str)] = &[
    ("exit-code-zero", "A11", "exec"),
    ("exit-code-seven-bits", "A11", "exec"),
    ("argv-resplit", "A11", "exec"),
    ("last-line-dropped", "A11", "exec"),
    ("exec-500", "B9", "exec"),
    ("env-lost-on-resume", "C5", "env, pause, resume, exec"),
    ("env-cut-at-space", "C5", "env, exec"),
    ("env-delete-ignored", "C5", "env, env, exec"),
    ("upload-corrupts", "B9", "fs mkdir, fs cp, exec"),
    ("restore-keeps-new-files", "E5", "exec, checkpoint create, exec, checkpoint restore, exec"),
    ("empty-file-read-500", "B9", "exec, fs cp"),
    ("snapshot-tag-ignored", "G2", "snapshot create"),
    ("deleting-unset-variable-500", "C5", "env"),
    ("job-exit-code-one", "A18", "job create, job get"),
    ("missing-checkpoint-500", "F9", "checkpoint restore"),
    ("mkdir-parents-existing-500", "F9", "fs mkdir, fs mkdir"),
    ("run-exit-code-lost", "A19", "run"),
    ("nested-metadata-500", "D7", ""),
    ("overwrite-ignored", "B9", "fs mkdir, fs cp, fs cp, exec"),
    ("dangling-link-500", "B9", "exec, fs ls"),
];

/// The commands that a script runs while its bug is there, apart from creating sandboxes and cleaning up.
fn commands(bug: &Value) -> Vec<String> {
    let name = |line: &String| {
        let (_, call) = line.split_once("cloud sandbox ")?;
        Some(
            call.split(' ')
                .take_while(|word| !word.starts_with('-'))
                .join(" "),
        )
    };
    let lines = script(bug);
    let calls = lines.iter().filter(|line| !line.starts_with("clean_up"));
    calls
        .take_while(|line| !line.ends_with("|| exit 1"))
        .filter_map(name)
        .filter(|name| name != "create")
        .collect()
}

#[test]
fn faults_shrink_to_their_minimum_and_their_scripts_are_short() {
    let lengths = Mutex::new(Vec::new());
    at_once(MINIMA, |(fault, actions, minimum)| {
        let report = World::new().report(
            &format!("{RUN} --local --fault {fault} --actions {actions}"),
            1,
        );
        let bug = bugs(&report)[0];
        let (found, script) = (commands(bug), script(bug).join("\n"));
        // A file can be made by `exec` or by `fs cp`, so it is the number that counts.
        let is_minimal = found.len() <= minimum.split_terminator(", ").count();
        assert!(
            is_minimal && bug["minimal"]["needs_fuzz_host"] == false,
            "{fault}:\n{script}"
        );
        lengths.lock().unwrap().push(script.len());
    });
    let lengths = lengths
        .into_inner()
        .unwrap()
        .into_iter()
        .sorted()
        .collect_vec();
    assert!(
        lengths[lengths.len() / 2] <= 1200 && lengths[lengths.len() - 1] <= 2500,
        "{lengths:?}"
    );
}

#[test]
fn through_the_cli_a_script_exits_1_with_its_fault_and_0_without() {
    let cases = [
        ("env-cut-at-space", "C4"),
        ("paused-not-found", "D1"),
        ("snapshot-tag-ignored", "G2"),
        ("job-exit-code-one", "A18"),
        ("nested-metadata-500", "D7.options"),
    ];
    at_once(&cases, |(fault, action)| {
        let cloud = Cloud::start(&format!("--fault {fault}"));
        let world = World::on(&cloud);
        let report = world.report(&format!("{RUN} --region usc --actions {action}"), 1);
        let bug = bugs(&report)[0];
        paste(&world, bug).exits(1).prints("expected");
        cloud.plant(&[]);
        paste(&world, bug).exits(0);
        assert_eq!(
            (cloud.live(), &cloud.state()["snapshots"]),
            (vec![], &json!([]))
        );
    });
}

#[test]
fn a_walk_that_loses_variables_comes_down_to_set_pause_resume_read() {
    let world = World::new();
    let run = format!("{RUN} --local --retests 0 --fault env-lost-on-resume --actions H1.walk");
    let is_long = |seed: &u32| {
        let report = world
            .run(&format!("{run} --no-triage --seed {seed} --format json"))
            .json();
        report["findings"][0]["commands"]
            .as_array()
            .is_some_and(|commands| commands.len() >= 30)
    };
    let seed = (1..=40).find(is_long).unwrap();
    let report = world.report(&format!("{run} --seed {seed}"), 1);
    assert_eq!(
        commands(&report["findings"][0]),
        ["env", "pause", "resume", "exec"]
    );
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
