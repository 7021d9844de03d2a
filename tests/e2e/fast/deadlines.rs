//! A deadline hides no failure, and no call that hangs.

use std::sync::atomic::{AtomicBool, AtomicU32, Ordering};

use super::filing::RUN;
use crate::support::{Cloud, Proxy, World, at_once, endless_reply};

#[test]
fn a_deadline_hides_neither_a_failure_nor_that_nothing_passed() {
    let world = World::new();
    let run = format!("{RUN} --local --deadline 5s --fault exec-hangs,deleting-unset-variable-500");
    world
        .run(&format!("{run} --actions D2,C5.delete-unset"))
        .exits(2)
        .says("before a failure could be examined");
    world
        .run(&format!("{run} --actions A1,A2"))
        .exits(2)
        .says("before any check had passed");
}

#[test]
fn a_create_that_hangs_until_the_deadline_is_not_green() {
    let (cloud, creates) = (Cloud::start(""), AtomicU32::new(0));
    let proxy = Proxy::before(&cloud, move |request| {
        (request == "POST /sandbox" && creates.fetch_add(1, Ordering::Relaxed) == 1)
            .then(endless_reply)
    });
    proxy
        .world()
        .run(&format!("{RUN} --actions A1,B1 --jobs 2 --deadline 12s"))
        // Nobody can tell whether that create made a sandbox.
        .exits(3)
        .says("`create` had been waited for too long");
}

#[test]
fn a_failure_that_is_still_held_back_when_the_deadline_comes_is_not_green() {
    // The first is waiting for its repeat, and the second for the end of its input.
    let cases = [
        (
            "first-resume-502,files-lost-on-resume",
            "D7.files-survive",
            "/resume",
            "/pause",
        ),
        (
            "mutant:Mkdir:running:500",
            "J1.writes",
            "/fs/upload/",
            "/execute",
        ),
    ];
    at_once(&cases, |&(faults, check, once_seen, hangs)| {
        let cloud = Cloud::start(&format!("--fault {faults}"));
        let has_been_seen = AtomicBool::new(false);
        let proxy = Proxy::before(&cloud, move |request| {
            let is_due = has_been_seen.fetch_or(request.contains(once_seen), Ordering::Relaxed);
            (is_due && request.ends_with(hangs)).then(endless_reply)
        });
        let run = format!("{RUN} --no-file --deadline 15s --actions A1,{check}");
        proxy
            .world()
            .run(&run)
            .exits(2)
            .says("before a failure could be examined");
    });
}

#[test]
fn an_error_that_has_come_again_when_the_deadline_comes_is_not_green() {
    let (cloud, resumes) = (Cloud::start("--fault first-resume-502"), AtomicU32::new(0));
    let proxy = Proxy::before(&cloud, move |request| {
        // Two in the run itself, and two in the first fresh sandbox.
        let is_due = resumes.fetch_add(request.ends_with("/resume").into(), Ordering::Relaxed) >= 4;
        (is_due && request.ends_with("/pause")).then(endless_reply)
    });
    let run = format!("{RUN} --no-file --deadline 15s --actions D1");
    proxy
        .world()
        .run(&run)
        .exits(2)
        .says("could be examined: resume is answered with 502");
}
