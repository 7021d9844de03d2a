//! Checks that run side by side, a deadline, and estimates.

use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use serde_json::{Value, json};

use crate::support::{Cloud, Proxy, World, bugs, column, cut_reply, endless_reply};

const RUN: &str = "run --driver api --pace off --no-file --no-triage";

/// All of a report that does not depend on time or on ids.
fn outcome(report: &Value) -> Value {
    let checks = report["actions"]
        .as_array()
        .unwrap()
        .iter()
        .flat_map(|it| it["checks"].as_array().unwrap());
    let checks = checks.map(|it| {
        json!([
            it["id"],
            it["result"],
            it["fingerprints"],
            it["failed_inputs"]
        ])
    });
    let findings = report["findings"].as_array().unwrap().iter();
    let findings = findings.map(|it| json!([it["fingerprint"], it["check"], it["count"]]));
    json!([checks.collect::<Value>(), findings.collect::<Value>()])
}

#[test]
fn results_and_their_order_do_not_depend_on_the_number_of_jobs() {
    let run = format!(
        "{RUN} --local --fault env-lost-on-resume,exit-code-seven-bits --actions A1,C5,B2,A11.exit-codes,A15,G3.pauses,E2"
    );
    for stopping in ["", "--keep-going"] {
        let [one, six] =
            [1, 6].map(|jobs| World::new().report(&format!("{run} {stopping} --jobs {jobs}"), 1));
        assert_eq!(outcome(&one), outcome(&six), "{stopping}");
        assert_eq!(bugs(&six).len() > 1, stopping == "--keep-going");
    }
}

#[test]
fn jobs_keep_to_the_cap_and_to_the_quota_and_still_run_every_check() {
    for (emulator, cap, most) in [
        ("", "--max-sandboxes 3", 3),
        ("--conditions quota=3", "", 3),
        ("", "", 12),
    ] {
        let cloud = Cloud::start(&format!("--latency 20ms {emulator}"));
        let run = format!(
            "{RUN} --jobs 6 {cap} --actions A1,A2,B2,C1,E1,F12.two-sandboxes,D10.delete-paused,A19.run-input"
        );
        let report = World::on(&cloud).report(&run, 0);
        assert_eq!(
            column(&report["actions"], "result"),
            ["pass"; 8],
            "{emulator}{cap}"
        );
        let peak = cloud.state()["peak_live"].as_u64().unwrap();
        assert!(
            (most / 2 + 1..=most).contains(&peak) || (most == 12 && peak >= 6),
            "{emulator}{cap}: {peak}"
        );
        assert_eq!(cloud.live(), [""; 0]);
    }
}

#[test]
fn a_deadline_puts_the_core_checks_first_and_lists_what_it_cut_off() {
    let cloud = Cloud::start("");
    let world = World::on(&cloud);
    let report = world.report(
        &format!("{RUN} --deadline 6s --actions A21,A1 --out record"),
        0,
    );
    assert_eq!(column(&report["actions"], "result"), ["skip", "pass"]);
    assert_eq!(report["not_reached"], json!(["A21.five-minutes"]));
    assert!(
        world
            .read("record/report.md")
            .contains("Not reached before the deadline: A21.five-minutes.")
    );
    assert!(
        world
            .read("record/junit.xml")
            .contains(r#"<skipped message="not reached before the deadline""#)
    );
    assert_eq!(cloud.live(), [""; 0]);
}

#[test]
fn a_call_that_hangs_until_the_deadline_is_not_green_and_leaves_nothing() {
    for job in ["run --jobs 2", "campaign"] {
        let cloud = Cloud::start("--fault exec-hangs");
        let ran = World::on(&cloud).run(&format!(
            "{job} --driver api --pace off --deadline 10s --actions D2,A1"
        ));
        ran.exits(2).says("`exec` had not answered for");
        assert_eq!(cloud.live(), [""; 0]);
    }
}

#[test]
fn a_wrong_state_that_is_polled_until_the_deadline_is_not_green() {
    let world = World::new();
    world.write("fuzz-host.toml", "slow_call = '3s'");
    let run =
        format!("{RUN} --local --fault mutant:Pause:idle:nothing --actions A1,D1 --deadline 12s");
    world.run(&run).exits(2).says("polled in vain");
}

#[test]
fn a_check_that_is_repeated_until_the_deadline_is_not_green() {
    let (cloud, execs) = (Cloud::start(""), AtomicU32::new(0));
    // The third start is under way, and not yet stuck, when the deadline comes.
    let proxy = Proxy::before(&cloud, move |request| {
        let number = request
            .ends_with("/execute")
            .then(|| execs.fetch_add(1, Relaxed))?;
        match number {
            0 | 1 => Some(cut_reply()),
            2 => Some(endless_reply()),
            _ => None,
        }
    });
    let ran = proxy
        .world()
        .run(&format!("{RUN} --actions A1 --deadline 6s"));
    ran.exits(2).says("was still being repeated");
}

#[test]
fn a_deadline_too_short_for_anything_is_refused() {
    World::new()
        .run("run --local --deadline 1s")
        .exits(2)
        .says("at least 5s");
}

#[test]
fn more_starts_of_the_cli_than_there_are_cores_are_not_taken_to_be_free() {
    let minutes = |jobs: u32| {
        let campaign = format!(
            "campaign --dry-run --local --all-cli --pace off --seed 1 --runs {jobs} --jobs {jobs}"
        );
        World::new().report(&campaign, 0)["estimate"]["minutes"]
            .as_f64()
            .unwrap()
    };
    let cores = std::thread::available_parallelism().unwrap().get() as u32;
    assert!(minutes(cores * 8) > 4.0 * minutes(cores));
}

#[test]
fn a_campaigns_dry_run_is_a_summary_that_grows_with_its_runs() {
    let world = World::new();
    let printed = world
        .run("campaign --dry-run --runs 200")
        .exits(0)
        .prints("**Estimate**: about ");
    assert!(printed.stdout.lines().count() < 12);
    let [few, many] =
        [20, 200].map(|runs| world.report(&format!("campaign --dry-run --runs {runs}"), 0));
    let ratio =
        many["estimate"]["calls"].as_f64().unwrap() / few["estimate"]["calls"].as_f64().unwrap();
    assert!((9.0..11.0).contains(&ratio), "{ratio}");
}
