//! Nothing is left when a real CLI hangs, is interrupted, repeats a create or lists in pages.

use rustix::process::Signal;
use serde_json::json;

use crate::fast::teardown::{HANGING_RUN, await_hang};
use crate::support::{Cloud, FILE_ORG, World, real_cli};

#[test]
fn a_hung_command_is_cut_off_and_leaves_nothing() {
    let cloud = Cloud::start("--fault exec-hangs");
    let world = World::on(&cloud);
    world.write("fuzz-host.toml", "[limits]\ncommand_time = '8s'");
    let report = world.report(
        &format!(
            "run --actions A1 --no-triage --no-file --cli {}",
            real_cli("2.0.21")
        ),
        1,
    );
    assert!(
        report["findings"][0]["title"]
            .as_str()
            .unwrap()
            .contains("exec does not return")
    );
    assert_eq!(report["findings"][0]["priority"], "low");
    assert_eq!(cloud.live(), [""; 0]);
}

#[test]
fn a_signal_ends_the_run_after_teardown() {
    for (signal, code) in [(Signal::INT, 130), (Signal::TERM, 143)] {
        let cloud = Cloud::start("--fault exec-hangs");
        let world = World::on(&cloud);
        let run = world.spawn(&format!("{HANGING_RUN} --cli {}", real_cli("2.0.21")));
        await_hang(&world);
        run.signal(signal);
        run.wait().exits(code).prints("**Status**: FAILURE");
        assert_eq!(cloud.live(), [""; 0]);
        assert_eq!(cloud.state()["tasks"], json!([]));
    }
}

#[test]
fn a_create_that_the_cli_repeats_leaves_no_twin() {
    let cloud = Cloud::start("--fault create-reply-lost");
    World::on(&cloud)
        .run(&format!("run --actions A1 --cli {}", real_cli("2.0.21")))
        .exits(0);
    assert_eq!(
        (cloud.live(), &cloud.state()["total_created"]),
        (vec![], &json!(2))
    );
}

#[test]
fn orphans_beyond_the_first_page_are_deleted_and_all_else_is_spared() {
    let cloud = Cloud::start("--behaviour paused-refuses-delete");
    let others = (0..120).map(|number| json!({"name": format!("web-{number}"), "age": "3h"}));
    let spared = others.chain([
        json!({"name": "fuzz-test-young", "age": "29m"}),
        json!({"name": "my-fuzz-test-old", "age": "2h"}),
        json!({"name": "fuzz-test-elsewhere", "age": "2h", "org": FILE_ORG}),
    ]);
    spared.for_each(|sandbox| cloud.add("sandboxes", sandbox));
    cloud.add(
        "snapshots",
        json!({"name": "fuzz-test-young-snapshot", "age": "1m"}),
    );
    cloud.add("snapshots", json!({"name": "release", "age": "9h"}));
    let spared = cloud.live();
    // One at each end of the listing, whichever way it is sorted.
    cloud.add(
        "sandboxes",
        json!({"name": "fuzz-test-oldest", "age": "5h", "region": "usw"}),
    );
    cloud.add(
        "sandboxes",
        json!({"name": "fuzz-test-asleep", "age": "31m", "region": "use", "status": "paused"}),
    );
    cloud.add(
        "snapshots",
        json!({"name": "fuzz-test-snapshot", "age": "1h"}),
    );

    let ran = World::on(&cloud)
        .run(&format!("run --actions A1 --cli {}", real_cli("2.0.21")))
        .exits(0);
    ran.prints("**Orphans Cleaned Up**: 2")
        .prints("| use | 1 | 1 | 0 |")
        .prints("| usw | 1 | 1 | 0 |");
    assert_eq!(cloud.live(), spared);
}
