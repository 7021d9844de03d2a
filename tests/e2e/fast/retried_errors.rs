//! An error that a retry got over is a bug only if it is no chance, and its second look hides nothing.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};

use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use serde_json::json;

use crate::support::{Cloud, Proxy, World, bugs, column, cut_reply, endless_reply, refusal};

const RUN: &str = "run --driver api --pace off --no-file";

#[test]
fn too_many_retried_errors_are_one_finding() {
    let run = format!("{RUN} --local --conditions stray-errors=15 --actions core --exclude D1,E,G");
    let report = World::new().report(&run, 1);
    let titles = column(&json!(bugs(&report)), "title");
    assert!(
        matches!(&titles[..], [only] if only.contains("too many calls are answered with 502 or 503")),
        "{titles:?}"
    );
}

#[test]
fn an_error_that_always_comes_at_one_point_is_a_finding_and_replays() {
    let world = World::new();
    let run = format!("{RUN} --local --fault first-resume-502 --actions A1,D1 --out record");
    let report = world.report(&run, 1);
    let [bug] = bugs(&report)[..] else {
        panic!("{report:#}")
    };
    assert!(
        bug["title"]
            .as_str()
            .unwrap()
            .contains("resume is answered with 502 or 503 at first, whenever it follows pause")
    );
    assert_eq!(
        (&bug["check"], &bug["reproduced"]),
        (&json!("D1.pause"), &json!(3))
    );
    world
        .run("replay record --local --driver api --fault first-resume-502")
        .exits(1);
    world.run("replay record --local --driver api").exits(0);
}

#[test]
fn an_error_that_the_deadline_keeps_from_being_tried_again_is_named() {
    let run = "--local --fault first-resume-502 --no-triage --actions D1,D11 --deadline 8s";
    let notes = World::new().report(&format!("{RUN} {run}"), 0)["notes"].to_string();
    assert!(notes.contains("could not be examined: resume"), "{notes}");
}

#[test]
fn an_error_that_always_comes_is_confirmed_in_a_check_of_many_sandboxes() {
    let run = "--local --fault first-resume-502 --no-triage --actions J2.delete --seed 2";
    World::new()
        .run(&format!("{RUN} {run}"))
        .exits(1)
        .prints("is answered with 502");
}

/// Each exec that follows an `fs rm` meets a 502 at first. With `one_create`, later creates get a 500.
fn with_a_502_after_each_rm(cloud: &Cloud, one_create: bool) -> Proxy {
    let (has_removed, creates) = (AtomicBool::new(false), AtomicUsize::new(0));
    Proxy::before(cloud, move |request| {
        has_removed.fetch_or(request.contains("/fs/rm/"), Relaxed);
        if request == "POST /sandbox" && creates.fetch_add(1, Relaxed) > 0 && one_create {
            return Some(refusal(
                StatusCode::INTERNAL_SERVER_ERROR,
                "internal server error",
            ));
        }
        let follows = !request.starts_with("GET")
            && !request.contains("/fs/rm/")
            && has_removed.swap(false, Relaxed);
        (follows && request.ends_with("/execute")).then(|| StatusCode::BAD_GATEWAY.into_response())
    })
}

#[test]
fn an_error_that_always_comes_is_not_cleared_by_a_trial_that_lacks_its_first_command() {
    let cloud = Cloud::start("");
    let proxy = with_a_502_after_each_rm(&cloud, false);
    let ran = proxy
        .world()
        .run(&format!("{RUN} --no-triage --actions B9"));
    ran.exits(1).prints("whenever it follows fs rm");
}

#[test]
fn a_create_that_fails_in_the_trial_of_an_error_is_not_green() {
    let cloud = Cloud::start("");
    let proxy = with_a_502_after_each_rm(&cloud, true);
    let ran = proxy
        .world()
        .run(&format!("{RUN} --no-triage --actions B9.names"));
    ran.exits(2).says("internal server error");
}

/// The first resume meets a stray 502. `in_trial` gets the count of those that follow its retry, and
/// their sandbox's path.
fn with_a_stray_502(
    cloud: &Cloud,
    in_trial: impl Fn(usize, &str) -> Option<Response> + Send + Sync + 'static,
) -> Proxy {
    let resumes = AtomicUsize::new(0);
    Proxy::before(cloud, move |request| {
        let path = request.strip_prefix("POST ")?.strip_suffix("/resume")?;
        match resumes.fetch_add(1, Relaxed) {
            0 => Some(StatusCode::BAD_GATEWAY.into_response()),
            1 => None,
            number => in_trial(number - 1, path),
        }
    })
}

#[test]
fn a_sandbox_that_vanishes_in_the_trial_of_an_error_is_a_bug_only_if_the_next_does_too() {
    for (vanishings, exit, expected) in [(1, 0, "since a sandbox disappeared"), (2, 1, "resume")] {
        let cloud = Arc::new(Cloud::start(""));
        let behind = cloud.clone();
        let proxy = with_a_stray_502(&cloud, move |count, path| {
            if count <= vanishings {
                behind.delete_behind_proxy(path);
            }
            None
        });
        let run = format!("{RUN} --no-triage --actions D1.pause");
        proxy.world().run(&run).exits(exit).prints(expected);
    }
}

#[test]
fn a_lost_login_in_the_trial_of_an_error_is_not_green() {
    let cloud = Cloud::start("");
    let proxy = with_a_stray_502(&cloud, |count, _| {
        (count == 1).then(|| refusal(StatusCode::UNAUTHORIZED, "the key has expired"))
    });
    let ran = proxy.world().run(&format!("{RUN} --actions D1.pause"));
    ran.exits(2).says("D1.pause");
}

#[test]
fn a_reply_that_is_cut_in_the_trial_of_an_error_counts_only_if_it_always_is() {
    for (cuts, exit) in [(1, 0), (5, 2)] {
        let (cloud, cut) = (Cloud::start(""), parking_lot::Mutex::new(Vec::new()));
        // Once for each sandbox, so that its clean-up can still resume it.
        let proxy = with_a_stray_502(&cloud, move |_, path| {
            let mut cut = cut.lock();
            let is_due = cut.len() < cuts && !cut.contains(&path.to_owned());
            cut.extend(is_due.then(|| path.to_owned()));
            is_due.then(cut_reply)
        });
        let ran = proxy.world().run(&format!("{RUN} --actions D1.pause"));
        ran.exits(exit).prints("D1.pause was repeated");
    }
}

#[test]
fn a_call_that_hangs_in_the_trial_of_an_error_is_not_green() {
    let cloud = Cloud::start("");
    let proxy = with_a_stray_502(&cloud, |count, _| (count == 1).then(endless_reply));
    let world = proxy.world();
    world.write("fuzz-host.toml", "slow_call = \"2s\"");
    let ran = world.run(&format!("{RUN} --actions D1.pause --deadline 12s"));
    ran.exits(2).says("when the deadline came");
}
