//! Writing a plugin: `new`, `check` and `list`.

use std::process::Command;

use serde_json::json;

use crate::support::{Finish, World, checkout, column, plugins};

#[test]
fn new_overwrites_nothing() {
    let world = World::new();
    world.write("taken/Cargo.toml", "mine");
    world.run("new taken").exits(2).says("is not empty");
    assert_eq!(world.read("taken/Cargo.toml"), "mine");
}

#[test]
fn the_rust_example_passes_check_and_list_describes_it() {
    let world = World::new();
    world.write("plugins/example.wasm", plugins::built("example"));
    world.write(
        "fuzz-host.toml",
        "[plugins.'example.wasm']\ngrants = ['file']",
    );
    let checked = world.report("check plugins/example.wasm --seeds 4 --behaviour mixed", 0);
    assert_eq!(column(&checked["reviews"], "passed"), ["4", "4"]);

    let hash = &column(&checked["actions"], "sha256")[0][..12];
    world.run("list").exits(0).prints(&format!(
        "| rs-snapshots | Snapshot | Takes two snapshots | standard | example.wasm | {hash} | create (not granted), file |"
    ));
}

#[test]
fn check_names_each_flaw() {
    let world = World::new();
    world.write("bad.wasm", plugins::built("misbehaving"));
    let cases = [
        (
            "false-alarm",
            1,
            "false-alarm",
            "`true` does not exit with 0",
        ),
        (
            "by-the-clock",
            1,
            "not-deterministic",
            "only one of two attempts",
        ),
        ("no-assertion", 1, "asserts-nothing", "made no assertion"),
        ("panic", 2, "error", "conduct.rs:"),
        ("panic", 2, "error", "the author's own words"),
    ];
    for (action, exit, kind, details) in cases {
        let report = world.report(
            &format!("check bad.wasm --seeds 6 --actions {action}"),
            exit,
        );
        let flaws = &report["reviews"][0]["flaws"];
        assert_eq!(column(flaws, "kind"), [kind]);
        assert!(column(flaws, "details")[0].contains(details), "{flaws:#}");
    }
    let honest = world.report("check bad.wasm --seeds 6 --actions honest", 0);
    assert_eq!(honest["reviews"][0]["flaws"], json!([]));
}

#[test]
fn check_runs_the_checks_that_are_named_and_says_which_never_tested() {
    let world = World::new();
    world.write("bad.wasm", plugins::built("misbehaving"));
    let check = "check bad.wasm --seeds 2 --actions mixed.skips";
    world.run(check).exits(2).prints("NOT TESTED");
    world
        .run(&format!("{check},mixed.draws"))
        .exits(0)
        .prints("PARTLY TESTED")
        .prints("Never tested, mixed.skips");
}

#[test]
fn check_refuses_what_is_no_plugin() {
    let world = World::new();
    world.write("notes.wasm", "notes");
    world
        .run("check notes.wasm")
        .exits(2)
        .says("is not a WebAssembly component");
    world
        .run("check absent.wasm")
        .exits(2)
        .says("does not exist");
}

#[test]
fn the_committed_components_were_built_from_the_present_sources() {
    let stamp = Command::new(checkout().join("scripts/build-bundled"))
        .arg("--stamp")
        .finish();
    let committed = std::fs::read_to_string(checkout().join("host/bundled/sources.sha256"));
    assert_eq!(
        stamp.exits(0).stdout,
        committed.unwrap(),
        "run scripts/build-bundled"
    );
}

#[test]
fn a_planted_fault_hides_no_flaw_and_an_empty_list_checks_nothing() {
    let world = World::new();
    world.write("it.wasm", plugins::built("misbehaving"));
    for (action, flaw) in [
        ("by-the-clock", "Not deterministic"),
        ("no-assertion", "Asserts nothing"),
    ] {
        let check = format!("check it.wasm --seeds 2 --actions {action} --fault exec-500");
        world.run(&check).exits(1).prints(flaw);
    }
    world
        .run("check it.wasm --actions ,")
        .exits(2)
        .says("is empty");
}
