//! Green means that the service was tested and passed, and red that it is at fault.

use std::collections::BTreeSet;
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering};
use std::sync::{Arc, Mutex};

use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use rustix::process::Signal;
use serde_json::json;

use super::filing::{RUN, task_counts, with_filed_bug};
use crate::support::{
    BINARY, Cloud, Finish, Proxy, World, at_once, bugs, column, cut_reply, endless_reply, plugins,
    refusal, wait_until,
};

#[track_caller]
fn assert_red(world: &World, record: &str) {
    let junit = world.read(&format!("{record}/junit.xml"));
    assert!(
        junit.contains("<error") || junit.contains("<failure"),
        "{junit}"
    );
}

#[test]
fn a_known_cause_that_stops_most_steps_is_no_success() {
    for fault in ["outage", "exec-500"] {
        let cloud = Cloud::start(&format!("--fault {fault}"));
        let world = World::on(&cloud);
        let run = format!("{RUN} --region usw --actions A1,A2,A3,C1");
        world.run(&format!("{run} --keep-going")).exits(1);
        world
            .run(&format!("{run} --out again"))
            .exits(2)
            .prints("**Status**: FAILURE")
            .prints("too little was tested");
        assert_red(&world, "again");
        world
            .run(&run.replace("run ", "campaign --runs 2 "))
            .exits(2)
            .prints("too little was tested");
    }
}

#[test]
fn a_step_that_meets_its_own_known_bug_has_tested_something() {
    let (_cloud, world, _) = with_filed_bug();
    world.run(&format!("{RUN} --actions A2")).exits(0);
}

#[test]
fn a_job_whose_actions_were_all_skipped_is_no_success() {
    let world = World::new();
    for job in ["run", "campaign --runs 2"] {
        world
            .run(&format!(
                "{job} --local --driver api --actions F7 --out '{job}'"
            ))
            .exits(2)
            .prints("every action was skipped");
        assert_red(&world, job);
    }
}

#[test]
fn a_runtime_that_was_asked_for_is_never_replaced() {
    let run = "run --local --driver api --behaviour runtime-missing --actions A1";
    let world = World::new();
    world
        .run(&format!("{run} --runtime node:22"))
        .exits(2)
        .says("does not offer the runtime `node:22`");
    world.write("fuzz-host.toml", "runtimes = 'node:22'");
    world.run(run).exits(2).says("`node:22`");
}

#[test]
fn a_dead_runs_sandbox_that_cannot_be_deleted_is_exit_3() {
    let cloud = Cloud::start("--fault exec-hangs");
    let broken_delete = std::sync::Arc::new(std::sync::OnceLock::<String>::new());
    let broken = broken_delete.clone();
    let proxy = Proxy::before(&cloud, move |request| {
        (broken.get()? == request).then(|| refusal(StatusCode::INTERNAL_SERVER_ERROR, "no"))
    });
    let world = proxy.world();
    let killed = world.spawn(&format!("{RUN} --actions A1 --out killed"));
    world.await_event("killed", "step-started");
    killed.signal(Signal::KILL);
    killed.wait();
    let id = column(&cloud.state()["sandboxes"], "id").remove(0);
    broken_delete.set(format!("DELETE /sandbox/{id}")).unwrap();
    cloud.plant(&[]);

    let report = world.report(&format!("{RUN} --actions A1 --out next"), 3);
    assert_eq!(column(&report["leftovers"], "id"), [id]);
    assert_red(&world, "next");
}

#[test]
fn a_report_of_several_records_fails_if_any_of_them_did() {
    let cloud = Cloud::start("--fault exit-code-zero");
    let world = World::on(&cloud);
    world
        .run(&format!("{RUN} --actions A2 --no-file --out first"))
        .exits(1);
    cloud.plant(&["upload-corrupts"]);
    world.run("replay first --out replay").exits(0);
    world
        .run(&format!("{RUN} --actions B2 --no-file --out run"))
        .exits(1);
    for order in ["replay run", "run replay"] {
        world
            .run(&format!("report {order}"))
            .exits(1)
            .prints("FAILURE");
    }
}

#[test]
fn a_record_that_a_full_disk_cut_short_is_neither_filed_in_full_nor_replayed_green() {
    let cloud = Cloud::start("--fault exit-code-zero");
    let world = World::on(&cloud);
    let script = format!(
        "trap '' XFSZ; ulimit -f 2; exec \"$0\" {RUN} --actions A1,A2 --no-file --out record"
    );
    let ran = world.program("bash").args(["-c", &script, BINARY]).finish();
    ran.exits(2).says("cannot write to");
    for command in ["file", "replay"] {
        world
            .run(&format!("{command} record"))
            .exits(2)
            .says("the disk was full");
    }
}

#[test]
fn a_record_that_has_lost_a_line_is_not_green() {
    let world = World::new();
    world
        .run(&format!("{RUN} --local --actions F7 --out whole"))
        .exits(2);
    let record = world.read("whole/record.jsonl");
    let cut = |line: &str| match line.starts_with("{\"problem\":") {
        true => format!("{}\n", &line[..20]),
        false => format!("{line}\n"),
    };
    world.write(
        "cut/record.jsonl",
        record.lines().map(cut).collect::<String>(),
    );
    world
        .run("report cut")
        .exits(2)
        .prints("what it said is lost");
}

#[test]
fn a_finding_that_is_named_and_gets_no_task_is_not_filed_green() {
    let world = World::new();
    world.write("fuzz-host.toml", "known = ['A2.exit-code']");
    world
        .run(&format!(
            "{RUN} --local --fault exit-code-zero --actions A2 --out muted"
        ))
        .exits(0);
    world
        .run("file muted --only A2")
        .exits(2)
        .says("listed under `known`");
}

#[test]
fn a_revoked_key_or_a_cut_reply_is_no_bug() {
    let revoked = || refusal(StatusCode::FORBIDDEN, "API key has been revoked");
    for answer in [revoked as fn() -> Response, cut_reply] {
        let cloud = Cloud::start("");
        let proxy = Proxy::before(&cloud, move |request| {
            request.ends_with("/execute").then(answer)
        });
        let report = proxy.world().report(&format!("{RUN} --actions A1"), 2);
        assert_eq!((bugs(&report), cloud.live()), (vec![], vec![]));
    }
}

#[test]
fn one_cut_reply_costs_only_another_try() {
    let (cloud, execs) = (Cloud::start(""), AtomicU32::new(0));
    let proxy = Proxy::before(&cloud, move |request| {
        let is_first = request.ends_with("/execute") && execs.fetch_add(1, Ordering::Relaxed) == 0;
        is_first.then(cut_reply)
    });
    proxy.world().run(&format!("{RUN} --actions A1")).exits(0);
}

#[test]
fn a_failed_listing_of_tasks_is_not_remembered() {
    let (cloud, ..) = with_filed_bug();
    let listings = AtomicU32::new(0);
    let proxy = Proxy::before(&cloud, move |request| {
        let fails = request == "GET /task" && listings.fetch_add(1, Ordering::Relaxed) < 2;
        fails.then(|| refusal(StatusCode::INTERNAL_SERVER_ERROR, "no"))
    });
    let campaign = "campaign --driver api --runs 3 --jobs 1 --no-triage --actions A2";
    let report = proxy.world().report(campaign, 0);
    assert_eq!(report["findings"][0]["known"], true);
    assert_eq!(task_counts(&cloud), (1, 1));
}

#[test]
fn check_with_a_fault_tells_catching_it_from_a_false_alarm() {
    let world = World::new();
    world.write("bad.wasm", plugins::built("misbehaving"));
    let check = "check bad.wasm --seeds 4 --fault exec-500 --actions";
    world
        .run(&format!("{check} honest"))
        .exits(0)
        .prints("OK, and catches the fault");
    world
        .run("check bad.wasm --seeds 1 --fault restore-drops-modes --actions honest")
        .exits(0)
        .prints("does not catch the fault");
    world
        .run(&format!("{check} false-alarm"))
        .exits(1)
        .prints("False alarm");
    world
        .run("check bad.wasm --seeds 1 --actions wasi-random")
        .exits(2)
        .prints("NOT TESTED");
}

#[test]
fn every_format_names_the_service() {
    let cloud = Cloud::start("--fault exit-code-zero");
    let world = World::on(&cloud);
    world
        .run(&format!("{RUN} --actions A2 --out record"))
        .exits(1);
    let port = cloud.url.rsplit(':').next().unwrap();
    let files = ["report.md", "report.json", "report.html", "junit.xml"];
    let reports = files.map(|file| world.read(&format!("record/{file}")));
    for text in reports
        .into_iter()
        .chain([cloud.tasks("bug")[0].to_string()])
    {
        assert!(text.contains(&format!("127.0.0.1:{port}")), "{text}");
    }
}

#[test]
fn merged_shards_must_be_the_whole_campaign() {
    let world = World::new();
    for (shard, out) in [(1, "a"), (1, "again"), (2, "b"), (0, "c")] {
        let campaign = "campaign --local --driver api --actions A1 --runs 3";
        world
            .run(&format!("{campaign} --shard {shard}/3 --out {out}"))
            .exits(0);
    }
    world.run("report a b c").exits(0);
    world.run("file a c").exits(0).prints("shard 2/3 of");
    world
        .run("report a c")
        .exits(2)
        .prints("shard 2/3 of the campaign with seed 1 is missing");
    world
        .run("report a again b c")
        .exits(2)
        .prints("more than once");
    world
        .run("campaign --local --driver api --actions B1 --runs 3 --shard 2/3 --out other")
        .exits(0);
    world.run("report a other c").exits(2).prints("is missing");
    world
        .run("campaign --local --driver api --actions A1 --runs 6 --shard 2/3 --out longer")
        .exits(0);
    world.run("report a longer c").exits(2).prints("is missing");
    world.run("campaign --local --driver api --actions A1 --runs 3 --shard 2/3 --test-org org_other --out elsewhere");
    world
        .run("report a elsewhere c")
        .exits(2)
        .prints("is missing");
}

#[test]
fn a_record_that_has_lost_a_finding_or_its_last_steps_is_not_green() {
    let cloud = Cloud::start("--fault exit-code-zero");
    let world = World::on(&cloud);
    world
        .run(&format!("{RUN} --actions A2 --no-file --out found"))
        .exits(1);
    let record = world.read("found/record.jsonl");
    let cut = |line: &str| {
        line[..if line.starts_with(r#"{"found""#) {
            50
        } else {
            line.len()
        }]
            .to_owned()
            + "\n"
    };
    world.write(
        "cut/record.jsonl",
        record.lines().map(cut).collect::<String>(),
    );
    world.run("report cut").exits(2).prints("a finding is lost");
    world.run("file cut").exits(2);
    world.run("replay cut").exits(2).says("a finding is lost");

    cloud.plant(&["exec-hangs"]);
    let run = world.spawn(&format!("{RUN} --actions A1 --out interrupted"));
    world.await_event("interrupted", "step-started");
    run.signal(Signal::TERM);
    run.wait().exits(143);
    world
        .run("replay interrupted")
        .exits(2)
        .says("stopped early");
}

#[test]
fn a_known_outage_is_no_success_even_if_the_first_look_up_of_tasks_fails() {
    let cloud = Cloud::start("--fault outage");
    let run = format!("{RUN} --region usc --actions A1,A2,B1,B2,C1,E1");
    World::on(&cloud).run(&run).exits(1);
    for flag in ["--keep-going", ""] {
        let listings = AtomicU32::new(0);
        let proxy = Proxy::before(&cloud, move |request| {
            (request == "GET /task" && listings.fetch_add(1, Ordering::Relaxed) < 2)
                .then(|| refusal(StatusCode::INTERNAL_SERVER_ERROR, "no"))
        });
        proxy
            .world()
            .run(&format!("{run} {flag}"))
            .exits(2)
            .says("too little was tested");
    }
}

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
fn a_killed_run_with_several_jobs_may_lack_findings() {
    let cloud = Cloud::start("--fault exit-code-zero");
    let world = World::on(&cloud);
    let running = world.spawn(&format!(
        "{RUN} --jobs 2 --actions A20.quiet-minute,A2 --out killed"
    ));
    world.await_event("killed", "sandbox-ready");
    running.signal(Signal::KILL);
    running.wait();
    world.run("file killed").exits(2).says("may lack findings");
}

#[test]
fn a_run_that_is_stopped_while_it_examines_a_failure_may_lack_findings() {
    at_once(&[Signal::KILL, Signal::TERM], |&signal| {
        let cloud = Cloud::start("--fault exit-code-zero --latency 1s");
        let world = World::on(&cloud);
        let running = world.spawn(&format!("{RUN} --actions A2 --out stopped"));
        world.await_event("stopped", "failing");
        running.signal(signal);
        running.wait();
        world
            .run("file stopped")
            .exits(2)
            .says("may lack findings")
            .prints("the job did not finish");
    });
}

#[test]
fn a_signal_that_drops_a_bug_before_its_turn_does_not_make_filing_green() {
    let cloud = Cloud::start("--fault plus-becomes-space,percent-decoded-twice --latency 100ms");
    let world = World::on(&cloud);
    let running = world.spawn(&format!(
        "{RUN} --actions B11 --keep-going --deadline 5m --out stopped"
    ));
    wait_until("the sandbox after the first bug", || {
        let record = world.read("stopped/record.jsonl");
        record.matches("{\"sandbox-ready\":").count() > 1
    });
    running.signal(Signal::TERM);
    running.wait();
    world.run("file stopped").exits(2).says("may lack findings");
}

#[test]
fn a_replay_that_could_not_tell_is_not_replayed_green() {
    let (_cloud, world, _) = with_filed_bug();
    world
        .run(&format!("{RUN} --actions A2 --out found"))
        .exits(0);
    world
        .run("replay found --local --out unsure")
        .exits(2)
        .says("the result is about the built-in emulator");
    world.run("replay unsure").exits(2).says("could not tell");

    // This one's record holds a bug, but only the one that was in its way.
    world
        .run("replay found --local --fault create-500 --out blocked")
        .exits(2);
    world
        .run("replay blocked --local")
        .exits(2)
        .says("could not tell");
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
fn a_report_that_cannot_be_written_makes_the_others_and_the_record_red() {
    let mut world = World::new();
    world
        .env
        .push(("GITHUB_STEP_SUMMARY".into(), "missing/summary.md".into()));
    world
        .run("run --local --driver api --pace off --actions A1 --out out")
        .exits(2);
    assert!(
        world
            .read("out/junit.xml")
            .contains("cannot write the step summary")
    );
    world.env.clear();
    world.run("report out").exits(2);
}

#[test]
fn a_run_goes_on_past_a_bug_that_it_could_not_look_up() {
    let cloud = Cloud::start("--fault exit-code-zero");
    let refusals = Arc::new(AtomicU32::new(0));
    let left = refusals.clone();
    let proxy = Proxy::before(&cloud, move |request| {
        let fails = request == "GET /task"
            && left
                .try_update(Ordering::Relaxed, Ordering::Relaxed, |it| it.checked_sub(1))
                .is_ok();
        fails.then(|| StatusCode::INTERNAL_SERVER_ERROR.into_response())
    });
    let world = proxy.world();
    world
        .run("run --driver api --pace off --region usc --actions A2 --out first")
        .exits(1);
    world.run("save first --cases cases").exits(0);
    refusals.store(2, Ordering::Relaxed);
    let run = "run --driver api --pace off --region usc --actions A2,B1 --cases cases";
    assert_eq!(
        column(&world.report(run, 0)["actions"], "result"),
        ["fail", "pass"]
    );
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

#[test]
fn a_failure_that_shows_only_while_an_error_is_tried_again_is_a_bug() {
    let (cloud, pauses) = (Cloud::start("--fault first-resume-502"), AtomicU32::new(0));
    let proxy = Proxy::before(&cloud, move |request| {
        (request.ends_with("/pause") && pauses.fetch_add(1, Ordering::Relaxed) > 0)
            .then(|| refusal(StatusCode::BAD_REQUEST, "this sandbox cannot be paused"))
    });
    let run = format!("{RUN} --no-file --no-triage --actions D1");
    let report = proxy.world().report(&run, 1);
    assert_eq!(column(&report["actions"], "result"), ["pass"]);
    assert!(
        bugs(&report)[0]["title"]
            .to_string()
            .contains("pause refuses a valid call")
    );
}

#[test]
fn a_failure_of_create_that_may_yet_be_known_is_a_problem_of_its_own() {
    let cloud = Cloud::start("--fault mutant:Create:any:500");
    let run = format!("{RUN} --no-triage --actions A1");
    World::on(&cloud).run(&run).exits(1);
    let listings = AtomicU32::new(0);
    let proxy = Proxy::before(&cloud, move |request| {
        (request == "GET /task" && listings.fetch_add(1, Ordering::Relaxed) < 2)
            .then(|| refusal(StatusCode::INTERNAL_SERVER_ERROR, "no"))
    });
    proxy
        .world()
        .run(&run)
        .exits(1)
        .says("no sandbox could be created");
}

#[test]
fn a_known_failure_of_a_shared_set_up_has_tested_nothing() {
    let cloud = Cloud::start("--fault nested-metadata-500");
    let (world, run) = (
        World::on(&cloud),
        format!("{RUN} --no-triage --actions D7.files-survive"),
    );
    world.run(&run).exits(1);
    world.run(&run).exits(2).says("too little was tested");
}

#[test]
fn stray_errors_do_not_crowd_out_one_that_always_comes() {
    let (cloud, seen) = (
        Cloud::start("--fault first-resume-502"),
        Mutex::new(BTreeSet::new()),
    );
    let proxy = Proxy::before(&cloud, move |request| {
        let route = [
            "/fs/mkdir/",
            "/fs/rm/",
            "/fs/rmdir/",
            "/fs/list/",
            "/sandbox/env/",
        ]
        .into_iter()
        .find(|it| request.contains(it))?;
        seen.lock()
            .unwrap()
            .insert(route)
            .then(|| refusal(StatusCode::BAD_GATEWAY, "no"))
    });
    let run = format!("{RUN} --no-file --no-triage --actions B1,B4,B5,B3,C1,D1");
    assert_eq!(
        column(&json!(bugs(&proxy.world().report(&run, 1))), "check"),
        ["D1.pause"]
    );
}
