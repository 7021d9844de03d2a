//! One cause makes one task, and two causes make two.
//!
//! This is a part of what `scripts/filed-cases --tasks` measures.

use serde_json::json;

use crate::fast::triage::RUN;
use crate::support::{Cloud, World, at_once, bugs, column};

/// A fault, and checks that each meet it. These are told alike by their minimal cases or by a plainer call.
#[rustfmt::skip]
const SHRUNK: &[(&str, &str)] = &[
    ("create-env-ignored", "A19.run-input,D7.create-env,G3.works,J3.run"),
    ("exit-code-zero", "A2,A11.killed,A11.cannot-start,B7,A19.run-exit-code"),
    ("empty-arguments-dropped", "A11.arguments,A18.job-input"),
    ("env-cut-at-space", "C4,A19.run-input"),
    ("multibyte-split", "A11.unicode,A18.job-logs"),
    ("restore-drops-empty-folders", "E5.details,K6.git"),
    ("second-exec-500", "F9.two-commands,J1.commands"),
];

/// These need no minimal case.
#[rustfmt::skip]
const AS_MET: &[(&str, &str)] = &[
    ("stack-trace-errors", "F4,F9.unknown-checkpoint,F9.missing-folders"),
    ("vague-errors", "F4,F9.missing-folders,J1.history"),
    ("files-lost-on-resume", "D7.files-survive,J1.reads"),
    ("job-stop-leaves-processes", "A18.job-children,J5.signals"),
    ("dependency-ignored", "K2.dependency"),
    ("new-snapshot-not-bootable", "G3.files,A19.run-options"),
    ("not-ready-after-create", "J2.writes,J3.default-paths"),
    ("failed-restore-keeps-lock", "F9.unknown-checkpoint,J4.checkpoints"),
    ("offset-ignored", "F9.runtime-pages,J3.limits,D7.pages"),
    ("output-cut-at-64k", "A11.long-output,A11.full-stderr"),
    ("upload-corrupts", "B9.contents,F6"),
];

fn bug_tasks(faults: &str, flags: &str) -> (usize, serde_json::Value) {
    let cloud = Cloud::start(&format!("--fault {faults}"));
    let world = World::on(&cloud);
    let report = world
        .patient()
        .report(&format!("{RUN} --keep-going {flags}"), 1);
    (cloud.tasks("bug").len(), report)
}

#[test]
fn findings_with_one_cause_are_one_task() {
    for (cases, triage) in [(SHRUNK, ""), (AS_MET, "--no-triage")] {
        at_once(cases, |(fault, checks)| {
            let (tasks, report) = bug_tasks(fault, &format!("--actions {checks} {triage}"));
            let found = bugs(&report);
            let times_met: u64 = found.iter().filter_map(|it| it["count"].as_u64()).sum();
            assert!(
                times_met > 1 && tasks == 1,
                "{fault}: {times_met}, {:?}",
                column(&json!(found), "title")
            );
        });
    }
}

#[test]
fn faults_that_look_alike_get_a_task_each() {
    #[rustfmt::skip]
    let cases = [
        ("deleting-unset-variable-500,mkdir-parents-existing-500,not-ready-after-create", "C5.delete-unset,F9.mkdir-again,J3.default-paths"),
        ("restore-drops-modes,restore-drops-empty-folders,snapshot-drops-links", "E5.details,G3.details"),
        ("missing-file-reads-empty,missing-folder-lists-empty", "F9.missing-paths"),
        ("carriage-returns-dropped,output-cut-at-64k", "A11.exact-output,A11.long-output"),
    ];
    at_once(&cases, |(faults, checks)| {
        let (tasks, report) = bug_tasks(faults, &format!("--actions {checks} --no-triage"));
        let titles = column(&json!(bugs(&report)), "title");
        assert_eq!(tasks, faults.split(',').count(), "{faults}: {titles:?}");
    });
}

#[test]
fn a_later_finding_joins_the_task_that_explains_it_with_its_own_replay() {
    let cloud = Cloud::start("--fault output-cut-at-64k");
    let world = World::on(&cloud);
    for check in ["A11.long-output", "A11.full-stderr"] {
        world
            .run(&format!("{RUN} --no-triage --actions {check}"))
            .exits(1);
    }
    let [task] = &cloud.tasks("bug")[..] else {
        panic!("{:?}", cloud.tasks("bug"));
    };
    let (_, alias) = (task["description"]
        .as_str()
        .unwrap()
        .split_once("Also seen as"))
    .unwrap();
    let replay = alias.lines().find_map(|it| it.strip_prefix("fuzz-host "));
    world.run(replay.unwrap()).exits(1).prints("stderr is lost");
}
