//! Nothing of ours is left, and nothing of anyone else's is deleted, however a run ends.

use std::fs::File;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use axum::Json;
use axum::http::StatusCode;
use axum::response::IntoResponse;
use rustix::process::Signal;
use serde_json::json;

use crate::support::{
    BINARY, Cloud, Finish, Proxy, Running, TEST_ORG, World, column, endless_reply, refusal,
    wait_until,
};

/// Takes a snapshot, then reaches an exec, which the `exec-hangs` fault holds for ever.
pub const HANGING_RUN: &str = "run --pace off --actions G1,A1 --out record";

pub fn await_hang(world: &World) {
    wait_until("the second step", || {
        world
            .read("record/record.jsonl")
            .matches("\"step-started\"")
            .count()
            == 2
    });
}

#[test]
fn a_signal_during_a_create_waits_for_its_id() {
    let cloud = Cloud::start("--latency 400ms");
    let world = World::on(&cloud);
    let run = world.spawn("run --driver api --actions A1 --out record");
    world.await_event("record", "planned");
    wait_until("the create", || {
        journals(&world).concat().contains("creating")
    });
    run.signal(Signal::INT);
    run.wait().exits(130);
    assert_eq!(
        (cloud.live(), &cloud.state()["total_created"]),
        (vec![], &json!(1))
    );
}

#[test]
fn a_second_signal_leaves_at_once_and_names_what_remains() {
    let cloud = Cloud::start("--fault exec-hangs,delete-ignored");
    let world = World::on(&cloud);
    let run = world.spawn("run --driver api --actions A1 --out record");
    world.await_event("record", "step-started");
    run.signal(Signal::INT).signal(Signal::TERM);
    run.wait()
        .exits(3)
        .says(&cloud.live()[0])
        .says("fuzz-host cleanup");
    cloud.plant(&[]);
    world
        .run("cleanup --driver api")
        .exits(0)
        .prints("Deleted 1 sandbox ");
    assert_eq!(cloud.live(), [""; 0]);
}

#[test]
fn a_signal_names_the_live_sandboxes_before_teardown_can_hang() {
    let cloud = Cloud::start("--fault exec-hangs");
    let proxy = Proxy::before(&cloud, |request| {
        request.starts_with("DELETE").then(endless_reply)
    });
    let world = proxy.world();
    let mut command = world.command("run --driver api --actions A1 --out record");
    let run = Running::start(command.stderr(File::create(world.path("stderr")).unwrap()));
    world.await_event("record", "step-started");
    run.signal(Signal::TERM);
    wait_until("the warning", || {
        world.read("stderr").contains("is still alive")
    });
    assert!(world.read("stderr").contains(&cloud.live()[0]));
}

#[test]
fn a_repeated_sigterm_does_not_cut_teardown_short() {
    let cloud = Cloud::start("--fault exec-hangs --latency 400ms");
    let world = World::on(&cloud);
    let run = world.spawn("run --driver api --actions A1 --out record");
    world.await_event("record", "step-started");
    run.signal(Signal::TERM);
    std::thread::sleep(std::time::Duration::from_millis(100));
    run.signal(Signal::TERM);
    run.wait().exits(143);
    assert_eq!(cloud.live(), [""; 0]);
}

#[test]
fn under_nohup_a_closing_terminal_ends_nothing() {
    let cloud = Cloud::start("--latency 200ms");
    let world = World::on(&cloud);
    let script = "nohup \"$0\" run --driver api --actions A1 --out record & \
        until grep -qs planned record/record.jsonl; do sleep 0.02; done; kill -HUP $!; wait $!";
    world
        .program("sh")
        .args(["-c", script, BINARY])
        .finish()
        .exits(0)
        .prints("**Status**: SUCCESS");
}

#[test]
fn a_sandbox_is_not_taken_for_gone_when_every_request_answers_404() {
    let cloud = Cloud::start("--fault exec-hangs");
    let world = World::on(&cloud);
    let run = world.spawn("run --driver api --actions A1 --no-file --out record");
    world.await_event("record", "step-started");
    cloud.plant(&["exec-hangs", "gateway-404"]);
    run.signal(Signal::INT);
    run.wait().exits(3).prints(&cloud.live()[0]);
    cloud.plant(&[]);
    world.run("cleanup --driver api").exits(0);
    assert_eq!(cloud.live(), [""; 0]);
}

#[test]
fn a_failed_create_that_may_still_take_effect_stays_in_the_journal() {
    let cloud = Cloud::start("--fault create-500");
    let world = World::on(&cloud);
    world
        .run("run --driver api --actions A1 --no-triage --no-file")
        .exits(1);
    let journal = journals(&world).concat();
    let name = journal
        .split('"')
        .find(|word| word.starts_with("fuzz-test-"));
    cloud.add("sandboxes", json!({"name": name.unwrap()}));
    world.run("cleanup --driver api").exits(0);
    assert_eq!(cloud.live(), [""; 0]);
}

#[test]
fn a_create_whose_reply_is_an_error_is_still_looked_for() {
    let cloud = Cloud::start("--fault create-answers-500-late");
    World::on(&cloud)
        .run("run --actions A1 --driver api --no-triage")
        .exits(1);
    assert_eq!(
        (cloud.live(), &cloud.state()["total_created"]),
        (vec![], &json!(1))
    );
}

#[test]
fn what_get_wrongly_calls_missing_is_still_deleted() {
    for (fault, action) in [
        ("paused-not-found", "D1"),
        ("snapshot-get-wrong-region", "G2"),
    ] {
        let cloud = Cloud::start(&format!("--fault {fault}"));
        let mut world = World::on(&cloud);
        world.env.push((
            "AGENTUITY_CATALYST_URL".into(),
            format!("{}/region/usw", cloud.url),
        ));
        let report = world.report(
            &format!("run --driver api --actions {action} --no-triage"),
            1,
        );
        assert_eq!(column(&report["findings"], "action"), [action]);
        assert_eq!(cloud.live(), [""; 0], "{fault}");
    }
}

#[test]
fn a_delete_that_fails_is_a_finding_and_exit_3_and_the_next_run_completes_it() {
    for (fault, title) in [
        ("delete-fails", "delete answers 500"),
        (
            "delete-ignored",
            "delete reports success and deletes nothing",
        ),
    ] {
        let cloud = Cloud::start(&format!("--fault {fault}"));
        let world = World::on(&cloud);
        let report = world.report("run --driver api --actions A1", 3);
        assert_eq!(column(&report["leftovers"], "name"), cloud.live());
        assert!(
            cloud.tasks("bug")[0]["title"]
                .as_str()
                .unwrap()
                .contains(title)
        );

        cloud.plant(&[]);
        world
            .run("run --driver api --actions A1")
            .exits(0)
            .prints("**Orphans Cleaned Up**: 1");
        assert_eq!((cloud.live(), journals(&world)), (vec![], vec![]));
    }
}

#[test]
fn an_orphan_whose_age_cannot_be_read_is_spared_and_named() {
    let cloud = Cloud::start("");
    cloud.add("sandboxes", json!({"name": "fuzz-test-undated"}));
    let undated = json!({
        "id": cloud.live()[0], "name": "fuzz-test-undated", "status": "idle", "region": "usw",
        "orgId": TEST_ORG, "createdAt": "2020-01-01T00:00:00", "projectId": null,
        "description": null, "orgName": null,
    });
    let listing = json!({ "success": true, "data": { "sandboxes": [undated], "total": 1 } });
    let proxy = Proxy::before(&cloud, move |request| {
        (request == "GET /cli/sandbox").then(|| Json(listing.clone()).into_response())
    });
    proxy
        .world()
        .run("cleanup --driver api")
        .exits(2)
        .says("fuzz-test-undated may be an orphan");
    assert_eq!(cloud.live().len(), 1);
}

#[test]
fn two_runs_at_once_never_harm_each_other() {
    let cloud = Cloud::start("--fault exec-hangs");
    let world = World::on(&cloud);
    let first = world.spawn(&format!("{HANGING_RUN} --driver api"));
    await_hang(&world);
    let in_use = cloud.live();
    cloud.add("sandboxes", json!({"name": "fuzz-test-of-no-live-run"}));

    world
        .run("run --driver api --actions B1 --orphan-age 0")
        .exits(0)
        .prints("**Orphans Cleaned Up**: 1");
    world.run("cleanup --driver api --orphan-age 0").exits(0);
    assert_eq!((in_use.is_empty(), cloud.live()), (false, in_use));

    first.signal(Signal::KILL);
    first.wait();
    world.run("cleanup --driver api").exits(0);
    assert_eq!(cloud.live(), [""; 0]);
}

#[test]
fn a_kill_at_each_phase_loses_nothing() {
    let phases = [
        "swept",
        "planned",
        "sandbox-ready",
        "command",
        "found",
        "probed",
        "triaging",
        "run-ended",
        "epic-attempted",
        "epic",
        "filed",
    ];
    std::thread::scope(|scope| {
        for phase in phases {
            scope.spawn(move || kill_and_recover(phase));
        }
    });
}

fn kill_and_recover(phase: &str) {
    let cloud = Cloud::start("--fault exit-code-zero --latency 60ms");
    let world = World::on(&cloud);
    let run = world.spawn("run --driver api --pace off --actions G1,A2 --out record");
    world.await_event("record", phase);
    run.signal(Signal::KILL);
    run.wait();
    // A request that was on its way may still be carried out.
    std::thread::sleep(std::time::Duration::from_millis(300));

    world.run("cleanup --driver api").exits(0);
    assert_eq!(cloud.live(), [""; 0], "after {phase}");
    let has = |event| {
        world
            .read("record/record.jsonl")
            .contains(&format!("{{\"{event}\":"))
    };
    let (found, lost_a_failure) = (usize::from(has("found")), has("failing") && !has("found"));
    for _ in 0..2 {
        world
            .run("file record")
            .exits(if lost_a_failure { 2 } else { 0 });
        let (epics, bugs) = (cloud.tasks("epic"), cloud.tasks("bug"));
        assert_eq!((epics.len(), bugs.len()), (found, found), "after {phase}");
        for (epic, bug) in epics.iter().zip(&bugs) {
            assert!(
                epic["description"]
                    .as_str()
                    .unwrap()
                    .contains(bug["id"].as_str().unwrap()),
                "after {phase}"
            );
        }
    }
}

#[test]
fn a_full_disk_still_ends_in_teardown() {
    let cloud = Cloud::start("");
    let world = World::on(&cloud);
    world.run("list").exits(0);
    // No file may grow past 32 KiB, which the record reaches partway through the run.
    let script =
        "trap '' XFSZ; ulimit -f 32; exec \"$0\" run --driver api --pace off --actions core";
    let ran = world.program("bash").args(["-c", script, BINARY]).finish();
    ran.exits(2)
        .says("cannot write to")
        .prints("**Status**: FAILURE");
    assert_eq!(cloud.live(), [""; 0]);
    assert_ne!(cloud.state()["total_created"], 0);
}

#[test]
fn a_cleanup_that_cannot_read_the_journals_is_not_green() {
    let cloud = Cloud::start("");
    let world = World::on(&cloud);
    // Unlike a mode, these stop root too.
    world.write("file/journals", "");
    std::fs::create_dir_all(world.path("loop/journals")).unwrap();
    std::os::unix::fs::symlink("job.jsonl", world.path("loop/journals/job.jsonl")).unwrap();
    for (state, named) in [("file", "file/journals,"), ("loop", "job.jsonl,")] {
        let ran = world.run(&format!("cleanup --driver api --state-dir {state}"));
        ran.exits(2).says(named);
    }
}

#[test]
fn two_cleanups_at_once_both_name_what_a_dead_job_has_left() {
    let cloud = Cloud::start("--fault exec-hangs");
    let world = World::on(&cloud);
    let run = world.spawn("run --driver api --actions A1");
    wait_until("a sandbox", || cloud.live().len() == 1);
    run.signal(Signal::KILL);
    run.wait();
    cloud.plant(&["delete-fails"]);
    for cleanup in [(); 2].map(|()| world.spawn("cleanup --driver api")) {
        cleanup.wait().exits(3);
    }
}

#[test]
fn a_probe_that_cannot_be_judged_is_not_green() {
    let (cloud, is_deleted) = (Cloud::start(""), AtomicBool::new(false));
    let proxy = Proxy::before(&cloud, move |request| {
        let is_late = is_deleted.fetch_or(request.starts_with("DELETE"), Ordering::SeqCst);
        (is_late && request.ends_with("/execute"))
            .then(|| refusal(StatusCode::UNAUTHORIZED, "the key has expired"))
    });
    let ran = proxy.world().run("run --driver api --actions A1");
    ran.exits(2).says("could not be judged");
}

#[test]
fn a_delete_that_takes_effect_and_answers_500_is_a_bug() {
    let cloud = Arc::new(Cloud::start(""));
    let behind = cloud.clone();
    let proxy = Proxy::before(&cloud, move |request| {
        let path = request.strip_prefix("DELETE ")?;
        behind.delete_behind_proxy(path);
        Some(refusal(
            StatusCode::INTERNAL_SERVER_ERROR,
            "internal server error",
        ))
    });
    let ran = proxy.world().run("run --driver api --actions A1 --no-file");
    ran.exits(1).prints("delete answers 500");
    assert_eq!(cloud.live(), [""; 0]);
}

#[test]
fn a_twin_that_cannot_be_looked_for_is_named_and_stays_in_the_journal() {
    let (cloud, is_down) = (
        Cloud::start("--fault create-reply-lost"),
        Arc::new(AtomicBool::new(false)),
    );
    let fails = is_down.clone();
    let proxy = Proxy::before(&cloud, move |request| {
        fails.fetch_or(request == "POST /sandbox", Ordering::SeqCst);
        (request == "GET /cli/sandbox" && fails.load(Ordering::SeqCst))
            .then(|| refusal(StatusCode::INTERNAL_SERVER_ERROR, "internal server error"))
    });
    let world = proxy.world();
    world
        .run("run --driver api --actions A1")
        .exits(3)
        .says("may have a twin");
    assert_eq!(cloud.live().len(), 1);
    is_down.store(false, Ordering::SeqCst);
    world.run("cleanup --driver api").exits(0);
    assert_eq!(cloud.live(), [""; 0]);
}

fn journals(world: &World) -> Vec<String> {
    let files = std::fs::read_dir(world.path("state/journals"))
        .into_iter()
        .flatten()
        .flatten();
    files
        .filter_map(|file| std::fs::read_to_string(file.path()).ok())
        .collect()
}

#[test]
fn what_get_never_found_is_not_gone_while_it_is_listed() {
    let cloud = Cloud::start("");
    cloud.add("sandboxes", json!({"name": "fuzz-test-old"}));
    let proxy = Proxy::before(&cloud, move |request| match request.split_once(' ')? {
        ("GET", path) if path.starts_with("/sandbox/sbx_") => {
            Some(refusal(StatusCode::NOT_FOUND, "no such sandbox"))
        }
        ("DELETE", _) => Some(Json(json!({"success": true})).into_response()),
        _ => None,
    });
    let ran = proxy.world().run("cleanup --driver api --orphan-age 0");
    ran.exits(3).says("not found, yet it is listed");
}
