//! Building a plugin as its author would, in Rust and in Python.

use std::fs;
use std::path::Path;
use std::process::Command;

use crate::support::{Finish, LONG_PATIENCE, World, checkout};

const RUN: &str = "run --local --driver api --pace off";

#[test]
fn a_new_crate_builds_outside_the_checkout_and_runs_when_dropped_in() {
    let world = World::new();
    world
        .run("new 'My Checks'")
        .exits(0)
        .prints("fuzz-host check");
    let target = Path::new(env!("CARGO_TARGET_TMPDIR")).join("scaffold");
    let built = Command::new(env!("CARGO"))
        .args(["build", "--release", "--target", "wasm32-wasip2"])
        .current_dir(world.path("My Checks"))
        .env("CARGO_TARGET_DIR", &target)
        .finish_within(LONG_PATIENCE)
        .exits(0);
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
fn the_python_example_builds_as_the_guide_says_and_finds_its_fault() {
    let world = World::new().patient();
    fs::create_dir(world.path("plugins")).unwrap();
    Command::new(checkout().join(".tools/venv/bin/componentize-py"))
        .args("-d wit -w plugin componentize -p plugins/examples/python app -o".split(' '))
        .arg(world.path("plugins/example_py.wasm"))
        .current_dir(checkout())
        .finish()
        .exits(0);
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
