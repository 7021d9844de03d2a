//! Writing a plugin: `new`, `check`, `list`, and the two examples.

use std::fs;
use std::path::Path;
use std::process::Command;

use serde_json::json;

use crate::support::{Ran, World, checkout, column, plugins};

const RUN: &str = "run --local --driver api --pace off";

#[test]
fn a_new_crate_builds_outside_the_checkout_and_runs_when_dropped_in() {
    let world = World::new();
    world
        .run("new 'My Checks'")
        .exits(0)
        .prints("fuzz-host check");
    let target = Path::new(env!("CARGO_TARGET_TMPDIR")).join("scaffold");
    let build = Command::new(env!("CARGO"))
        .args(["build", "--release", "--target", "wasm32-wasip2"])
        .current_dir(world.path("My Checks"))
        .env("CARGO_TARGET_DIR", &target)
        .output();
    let built = Ran::from(build.unwrap()).exits(0);
    assert!(!built.stderr.contains("warning:"), "{}", built.stderr);

    let wasm = fs::read(target.join("wasm32-wasip2/release/my_checks.wasm")).unwrap();
    world.write("plugins/my_checks.wasm", wasm);
    world
        .run("check plugins/my_checks.wasm --seeds 3")
        .exits(0)
        .prints("OK (3 seeds, 3 passed");
    let run = format!("{RUN} --actions my-checks-1 --seed 1");
    assert_eq!(world.report(&run, 0)["actions"][0]["result"], "pass");
    world
        .run(&format!("{run} --fault upload-corrupts"))
        .exits(1)
        .prints("a file changes");
}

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
fn the_python_example_builds_as_the_guide_says_and_finds_its_fault() {
    let world = World::new();
    fs::create_dir(world.path("plugins")).unwrap();
    let build = Command::new(checkout().join(".tools/venv/bin/componentize-py"))
        .args("-d wit -w plugin componentize -p plugins/examples/python app -o".split(' '))
        .arg(world.path("plugins/example_py.wasm"))
        .current_dir(checkout())
        .output();
    Ran::from(build.unwrap()).exits(0);
    // The tests' own build of the compiler is many times slower than a release.
    world.write("fuzz-host.toml", "[limits]\ncompile_time = '15m'");

    let run = format!("{RUN} --actions py-replace --no-triage");
    assert_eq!(
        world.report(&format!("{run} --seed 1"), 0)["actions"][0]["result"],
        "pass"
    );
    let fails = |seed| {
        world
            .run(&format!("{run} --fault env-cut-at-space --seed {seed}"))
            .code
            == Some(1)
    };
    assert!((1..=10).any(fails));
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
