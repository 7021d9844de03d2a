//! The bundled actions find what is planted, and nothing where nothing is.
//!
//! This is a seeded, quick part of what scripts/fault-matrix and scripts/false-alarms measure.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use crate::fast::filing::task_counts;
use crate::support::{Cloud, World, at_once, bugs, column, plugins, real_cli, write_program};

const RUN: &str = "run --local --pace off --no-triage --no-file";

/// One fault of each kind that needs no long wait, and an action that must find it.
const PLANTED: [(&str, &str); 22] = [
    ("heredoc-hangs", "A16"),
    ("second-pause-500", "D8"),
    ("output-cut-at-64k", "A11"),
    ("binary-upload-as-text", "B9"),
    ("write-500-from-snapshot", "G3"),
    ("missing-checkpoint-500", "F9"),
    ("job-stop-leaves-processes", "A18"),
    ("restore-drops-modes", "E5"),
    ("list-status-stale", "D7"),
    ("second-exec-500", "F11"),
    ("exit-code-seven-bits", "A11"),
    ("writes-lost-on-second-resume", "D8"),
    ("plus-becomes-space", "B11"),
    ("env-cut-at-newline", "C5"),
    ("long-poll-gives-up-at-once", "A12"),
    ("memory-ignored", "D7"),
    ("not-ready-after-restore", "E6"),
    ("paused-not-found", "D1"),
    ("large-upload-cut", "B12"),
    ("timeout-waits-for-children", "A17"),
    ("exec-runs-twice", "A11"),
    ("offset-skips-one", "F9"),
];

#[test]
fn a_fault_of_each_kind_is_found() {
    let listed = World::new().report("emulator --list", 0);
    let kinds = |wanted: &dyn Fn(&Value) -> bool| -> BTreeSet<String> {
        let faults = listed["faults"].as_array().unwrap().iter();
        faults
            .filter(|fault| wanted(fault))
            .map(|fault| fault["kind"].to_string())
            .collect()
    };
    assert_eq!(
        kinds(&|fault| PLANTED.iter().any(|(name, _)| fault["name"] == *name)),
        kinds(&|fault| fault["slow"] == false
            && fault["kind"] != "host-path"
            && fault["kind"] != "enhancement")
    );

    at_once(&PLANTED, |(fault, action)| {
        let world = World::new();
        world.write("fuzz-host.toml", "[limits]\ncommand_time = '20s'");
        let report = world.report(
            &format!("{RUN} --driver api --fault {fault} --actions {action}"),
            1,
        );
        assert_eq!(bugs(&report)[0]["action"], *action, "{fault}");
    });
}

#[test]
fn faults_that_hide_in_a_state_an_option_or_a_refusal_are_found() {
    let cases = [
        ("snapshot-of-paused-500", "J1.saving"),
        ("missing-program-unexplained", "A11.cannot-start"),
        ("paused-get-lacks-details", "J1.records"),
        ("exec-404-while-creating", "J2.commands"),
        ("refused-create-keeps-name", "J4.refused"),
        ("uploaded-links-become-copies", "J6.archives"),
        ("one-runtime-cannot-start", "J6.runtimes"),
        ("pause-500-with-bun-folder", "J6.tool-folders"),
        ("mutant:Mkdir:paused:500", "J1.writes"),
        ("mutant:Rm:paused:nothing", "J1.removals"),
        ("mutant:ListCheckpoints:paused:404", "J1.history"),
        ("mutant:SetEnv:paused:500", "J1.saving"),
        ("mutant:Rmdir:paused:twice", "J1.removals"),
        ("mutant:CreateCheckpoint:running:twice", "J1.saving"),
        ("mutant:Pause:running:nothing", "J1.late-changes"),
        ("mutant:GetJob:ended:past", "J2.ends-jobs"),
        ("mutant:ListSnapshots:any:ignore:sort", "J3.snapshot-order"),
        ("mutant:SetEnv:any:alter:env", "J5.variables"),
        ("mutant:GetExecution:any:alter:error", "J5.failed-execution"),
        ("mutant:Download:idle:past", "J5.archive"),
    ];
    each_is_found_by_its_check(&cases);
}

fn each_is_found_by_its_check(cases: &[(&str, &str)]) {
    at_once(cases, |(fault, check)| {
        let run =
            format!("{RUN} --driver api --region usw --seed 2 --fault {fault} --actions {check}");
        assert_eq!(
            bugs(&World::new().report(&run, 1))[0]["check"],
            *check,
            "{fault}"
        );
    });
}

#[test]
fn a_fault_in_each_of_the_less_usual_commands_and_options_is_found() {
    let cases = [
        ("build-without-files-500", "K1.no-files"),
        ("build-drops-variables", "K1.no-files"),
        ("build-drops-deep-files", "K1.files"),
        ("build-drops-dependencies", "K1.packages"),
        ("dependency-ignored", "K2.dependency"),
        ("stdin-dropped", "K3.data"),
        ("output-waits-for-stdin", "K4.open"),
        ("running-oneshot-outlives-delete", "K5.aborted-run"),
        ("follow-ends-after-a-line", "K5.follow"),
        ("lookup-misses-paused", "K5.profiles"),
        ("runtime-tool-dies", "J6.runtimes"),
        ("port-off-by-one", "K2.port"),
        ("restore-drops-modes", "K6.git"),
    ];
    each_is_found_by_its_check(&cases);
}

#[test]
fn a_listed_runtime_that_cannot_start_is_a_bug_even_if_the_run_itself_has_drawn_it() {
    let run = "run --local --pace off --driver api --fault one-runtime-cannot-start --actions A1";
    let report = World::new().report(run, 1);
    assert_eq!(bugs(&report)[0]["action"], "setup");
    // A bare create would leave its sandbox running once the bug is gone.
    let script = crate::fast::triage::script(bugs(&report)[0]);
    assert!(
        matches!(&script[..], [only] if only.starts_with("fuzz-host replay")),
        "{script:?}"
    );
}

#[test]
fn each_kind_of_enhancement_is_recognised_and_its_action_passes() {
    // Under `--json`, nothing that a service says makes the CLI warn.
    let warns = format!(
        "#!/bin/sh\necho 'warning: deprecated' >&2\nexec {} \"$@\"",
        real_cli("2.0.21")
    );
    let cases = [
        (
            "--fault error-omits-path",
            "F4",
            "should name what is at fault",
        ),
        ("--fault no-duration", "A1", "should have `durationMs`"),
        ("--fault no-session-id", "F4", "should carry a session id"),
        (
            "--fault rm-bare-success --cli CLI-1",
            "F5",
            "should say when there was nothing to remove",
        ),
        (
            "--fault timestamp-formats-differ",
            "D7",
            "should write `createdAt` the same way",
        ),
        (
            "--fault poor-default",
            "B8",
            "should not be writable by everyone",
        ),
        (
            "--behaviour cp-no-parents",
            "B7",
            "should create missing folders",
        ),
        (
            "--fault unclear-status",
            "A17",
            "should have the status `timeout`",
        ),
        (
            "--latency 150ms --config slow.toml",
            "D2",
            "get should be faster",
        ),
        ("--cli ./warns", "A1", "should not warn"),
    ];
    at_once(&cases, |(flags, action, title)| {
        let world = World::new();
        world.write("slow.toml", "slow_call = '100ms'");
        write_program(&world.path("warns"), &warns);
        let flags = flags.replace("CLI-1", &real_cli("1.0.64"));
        let report = world.report(&format!("{RUN} {flags} --actions {action}"), 0);
        assert_eq!(report["actions"][0]["result"], "pass", "{flags}");
        let titles = column(&report["findings"], "title");
        assert!(
            titles.iter().any(|found| found.contains(title)),
            "{flags}: {titles:#?}"
        );
    });
}

#[test]
fn the_hosts_own_rules_hold_for_an_action_that_asserts_nothing() {
    let cases = [
        ("exec-500", "exec answers 500 to a valid call", "high"),
        ("exec-hangs", "exec does not return", "low"),
    ];
    let world = World::new();
    world.write("plugins/bad.wasm", plugins::built("misbehaving"));
    world.write(
        "fuzz-host.toml",
        "[limits]\ncommand_time = '5s'\n[plugins.'bad.wasm']\ngrants = ['create']",
    );
    for (fault, title, priority) in cases {
        let report = world.report(
            &format!("{RUN} --driver api --fault {fault} --actions no-assertion"),
            1,
        );
        let bug = bugs(&report)[0];
        assert!(
            bug["title"].as_str().unwrap().contains(title) && bug["priority"] == priority,
            "{bug:#}"
        );
    }
    let crashed = world.report(
        &format!("{RUN} --driver api --fault stack-trace-errors --actions F4"),
        1,
    );
    assert!(column(&crashed["findings"], "title")[0].contains("prints a stack trace"));
}

#[test]
fn built_from_source_the_full_pass_reaches_every_cell_and_finds_no_bug_in_a_healthy_service() {
    let mut world = World::new().patient();
    world.env.push((
        "FUZZ_HOST_BUNDLED_DIR".into(),
        plugins::bundled_from_source(),
    ));
    // With latency, calls that are started together do overlap.
    let missed = ["", "--behaviour mixed"].map(|flags| {
        let report = world.report(
            &format!("{RUN} --driver api --actions all --jobs 16 --latency 50ms {flags}"),
            0,
        );
        let results = column(&report["actions"], "result");
        assert!(
            results.iter().filter(|result| *result == "pass").count() > 80,
            "{results:?}"
        );
        serde_json::from_value::<BTreeSet<String>>(report["coverage"]["cells"]["missed"].clone())
            .unwrap()
    });
    assert_eq!(&missed[0] & &missed[1], BTreeSet::new());
}

#[test]
fn five_runs_with_different_seeds_against_one_fault_leave_one_bug_task() {
    for fault in ["exec-500", "upload-corrupts"] {
        let cloud = Cloud::start(&format!("--fault {fault}"));
        let world = World::on(&cloud);
        let reports: Vec<_> = (1..=5)
            .map(|seed| {
                world
                    .run(&format!(
                        "run --driver api --pace off --no-triage --seed {seed} --format json"
                    ))
                    .json()
            })
            .collect();
        assert_eq!(
            task_counts(&cloud),
            (1, 1),
            "{fault}: {:#?}",
            column(&json!(cloud.tasks("bug")), "title")
        );
        let met = reports
            .iter()
            .filter(|report| report["findings"] != json!([]))
            .count();
        assert!(met > 1, "{fault} was met only once, which shows nothing");
    }
}

#[test]
fn a_call_that_wakes_the_sandbox_does_not_cover_for_a_resume_that_does_nothing() {
    // This seed draws a job as the call straight after the resume.
    let run = "run --local --driver api --pace off --no-file --no-triage --seed 3 --actions D1";
    World::new()
        .patient()
        .run(&format!("{run} --fault mutant:Resume:paused:nothing"))
        .exits(1)
        .prints("wrong status after");
}
