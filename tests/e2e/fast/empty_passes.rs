//! A check that has nothing left to compare does not pass.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering};

use axum::http::StatusCode;
use axum::response::IntoResponse;
use serde_json::json;

use super::filing::RUN;
use crate::support::{Cloud, Proxy, World, refusal};

/// Deletes the sandbox of each of the first `times` listings, just before it is answered.
fn ending_sandboxes_that_list(cloud: &Arc<Cloud>, times: u32) -> Proxy {
    let (behind, listings) = (cloud.clone(), AtomicU32::new(0));
    Proxy::before(cloud, move |request| {
        let id = request.strip_prefix("GET /fs/list/")?;
        if listings.fetch_add(1, Ordering::Relaxed) < times {
            behind.delete_behind_proxy(&format!("/sandbox/{id}"));
        }
        None
    })
}

#[test]
fn a_check_that_expects_a_refusal_does_not_pass_for_that_of_a_sandbox_which_is_gone() {
    let cloud = Arc::new(Cloud::start("--fault missing-folder-lists-empty"));
    let run = format!("{RUN} --no-file --actions F4");
    let once = ending_sandboxes_that_list(&cloud, 1);
    let mut world = once.world();
    let ran = world.run(&format!("{run} --out record"));
    ran.exits(1).prints("succeeds on").prints("disappeared");

    let always = ending_sandboxes_that_list(&cloud, u32::MAX);
    world.env = always.world().env.clone();
    world.run("replay record").exits(2).says("cannot tell");
    world.run(&run).exits(1).prints("finds its sandbox gone");
}

/// The check is all that the job runs, so its skip leaves nothing tested.
#[track_caller]
fn is_skipped(proxy: &Proxy, check: &str, reason: &str) {
    let run = format!("{RUN} --no-file --seed 1 --actions {check}");
    proxy.world().run(&run).exits(2).prints(reason);
}

#[test]
fn output_that_is_flagged_as_truncated_passes_only_with_its_start() {
    let cloud = Cloud::start("--fault output-cut-at-64k");
    let flagging = |garbles: bool| {
        let answer = move |request: &str| {
            (garbles && request.starts_with("GET /streams")).then(|| "GARBAGE".into_response())
        };
        Proxy::rewriting(&cloud, answer, |data| {
            if data.contains_key("executionId") {
                data.insert("outputTruncated".into(), json!(true));
            }
        })
    };
    let check = "A11.long-then-fails";
    let honest = flagging(false);
    (honest.world().run(&format!("{RUN} --actions {check}"))).exits(0);
    for check in [check, "A11.full-stderr"] {
        is_skipped(&flagging(true), check, "what arrived is not its start");
    }
}

#[test]
fn a_bug_in_a_jobs_log_is_not_gone_because_the_job_has_no_log() {
    let cloud = Cloud::start("--fault quick-job-logs-lost");
    let mut world = World::on(&cloud);
    let run = format!("{RUN} --actions A18.job-logs --out record");
    world.run(&run).exits(1);

    let proxy = Proxy::rewriting(
        &cloud,
        |_| None,
        |data| {
            if data.contains_key("jobId") {
                data.retain(|key, _| !key.ends_with("StreamUrl"));
            }
        },
    );
    world.env = proxy.world().env.clone();
    world.run("replay record").exits(2).says("no log to read");
    for check in ["A18.job-logs-again", "A18.destroyed-logs"] {
        is_skipped(&proxy, check, "no log to read");
    }
}

#[test]
fn a_snapshots_list_of_files_does_not_pass_by_being_empty() {
    let cloud = Cloud::start("");
    let proxy = Proxy::rewriting(
        &cloud,
        |_| None,
        |data| {
            if data.contains_key("snapshotId") {
                data.insert("files".into(), json!([]));
            }
        },
    );
    is_skipped(&proxy, "G3.manifest", "no list of files");
}

#[test]
fn calls_at_once_do_not_pass_if_each_is_refused() {
    let cloud = Cloud::start("");
    let proxy = Proxy::before(&cloud, |request| {
        let is_a_change = request.contains("/env") || request.contains("checkpoint");
        is_a_change.then(|| refusal(StatusCode::CONFLICT, "the sandbox is busy"))
    });
    for check in ["F9.env-at-once", "F9.checkpoints-at-once"] {
        is_skipped(&proxy, check, "refused each call");
    }
}

#[test]
fn a_call_that_has_to_be_refused_is_not_tested_by_a_service_that_is_busy() {
    let cloud = Cloud::start("");
    let proxy = Proxy::before(&cloud, |request| {
        (request.contains("/fs/list/"))
            .then(|| refusal(StatusCode::CONFLICT, "the sandbox is busy"))
    });
    is_skipped(&proxy, "F4", "put the call off");
}

/// Refuses each request to the route, once the flag is set.
fn with_a_switch(cloud: &Cloud, route: &'static str) -> (Proxy, Arc<AtomicBool>) {
    let switch = Arc::new(AtomicBool::new(false));
    let is_off = switch.clone();
    let proxy = Proxy::before(cloud, move |request| {
        let why = "this feature is switched off for maintenance";
        (is_off.load(Ordering::Relaxed) && request.contains(route))
            .then(|| refusal(StatusCode::BAD_REQUEST, why))
    });
    (proxy, switch)
}

#[test]
fn a_bug_is_not_gone_because_its_command_is_always_refused() {
    for (fault, check, route) in [
        ("rmdir-always-recursive", "F6", "/fs/rmdir"),
        ("mutant:SetEnv:idle:nothing", "C5.extremes", "/env/"),
    ] {
        let cloud = Cloud::start(&format!("--fault {fault}"));
        let (proxy, is_off) = with_a_switch(&cloud, route);
        let world = proxy.world();
        let run = format!("{RUN} --seed 1 --actions {check} --out record");
        world.run(&run).exits(1);

        is_off.store(true, Ordering::Relaxed);
        world
            .run("replay record")
            .exits(2)
            .says("only ever refused");
        // The check that is to show the command working has found a bug of its own.
        let report = world.report(&format!("{RUN} --actions D2 --retests 5"), 1);
        assert_eq!(report["retests"][0]["passes"], 0, "{report:#}");
    }
}

#[test]
fn the_probe_passes_only_on_an_error_that_says_that_the_sandbox_is_gone() {
    let cloud = Cloud::start("--fault probe-succeeds");
    let (proxy, is_off) = with_a_switch(&cloud, "/execute");
    let world = proxy.world();
    world
        .run(&format!("{RUN} --actions D2 --out record"))
        .exits(1);

    is_off.store(true, Ordering::Relaxed);
    world.run("replay record").exits(2).says("cannot tell");
    let report = world.report(&format!("{RUN} --actions D2 --retests 0"), 0);
    assert_eq!(report["probe"]["result"], "skip");
}

#[test]
fn a_command_that_was_only_refused_has_to_pass_its_plain_check() {
    let world = World::new();
    let run = format!("{RUN} --local --fault missing-file-reads-empty --seed 1");
    world
        .run(&format!("{run} --actions F9.missing-paths --out record"))
        .exits(1);
    let replay = "replay record --local --driver api";
    world.run(replay).exits(0).prints("The bug is gone");
    let spoilt = world.run(&format!("{replay} --fault upload-corrupts"));
    spoilt.exits(2).says("`fs cp out` was only ever refused");
}

#[test]
fn a_check_does_not_pass_if_the_call_that_it_is_about_does_nothing() {
    for (check, mutant, exit) in [
        ("C3", "SetEnv:idle", 1),
        ("F12.two-sandboxes", "SetEnv:idle", 1),
        ("F9.over-a-folder", "WriteFiles:idle", 2),
    ] {
        let run = format!("{RUN} --no-file --local --fault mutant:{mutant}:nothing");
        World::new()
            .run(&format!("{run} --actions {check}"))
            .exits(exit);
    }
}
