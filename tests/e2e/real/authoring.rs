//! Building a plugin as its author would, in Rust, Python and TypeScript.

use std::fs;
use std::path::Path;
use std::process::Command;

use crate::support::{Cloud, Finish, LONG_PATIENCE, World, checkout, column};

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
fn a_new_python_plugin_builds_as_it_is_told_to_and_finds_its_fault() {
    let world = World::new().patient();
    let told = world.run("new mine --language python").exits(0).stdout;
    let arguments = told
        .lines()
        .find_map(|line| line.trim().strip_prefix("componentize-py "));
    Command::new(checkout().join(".tools/venv/bin/componentize-py"))
        .args(arguments.unwrap().split(' '))
        .current_dir(world.path("mine"))
        .finish()
        .exits(0);
    // The tests' own build of the compiler is many times slower than a release.
    world.write("fuzz-host.toml", "[limits]\ncompile_time = '15m'");

    let run = format!("{RUN} --plugins mine --actions mine-1 --no-triage");
    let checks = &world.report(&format!("{run} --seed 1"), 0)["actions"][0]["checks"];
    assert_eq!(column(checks, "id"), ["mine-1.variable", "mine-1.file"]);
    assert_eq!(column(checks, "result"), ["pass", "pass"]);
    let fails = |seed| {
        world
            .run(&format!("{run} --fault env-cut-at-space --seed {seed}"))
            .code
            == Some(1)
    };
    assert!((1..=10).any(fails));
}

#[test]
fn a_new_typescript_plugin_goes_from_one_command_to_a_filed_bug() {
    let cloud = Cloud::start("");
    let world = World::on(&cloud).patient();
    world
        .run("new mine --language typescript")
        .exits(0)
        .prints("npm run build");
    // The pinned tools stand in for those that `npm run build` would install.
    let tools = checkout().join(".tools/typescript");
    let manifest = |path: &Path| {
        serde_json::from_slice::<serde_json::Value>(&fs::read(path.join("package.json")).unwrap())
            .unwrap()
    };
    for (name, version) in manifest(&world.path("mine"))["devDependencies"]
        .as_object()
        .unwrap()
    {
        assert_eq!(&manifest(&tools)["dependencies"][name], version);
    }
    std::os::unix::fs::symlink(tools.join("node_modules"), world.path("mine/node_modules"))
        .unwrap();
    let built = Command::new("npm")
        .args(["run", "build"])
        .current_dir(world.path("mine"))
        .finish()
        .exits(0);
    assert_eq!(built.stderr, "");

    world.write(
        "fuzz-host.toml",
        "[limits]\ncompile_time = '15m'\n[plugins.'mine.wasm']\ngrants = ['file']",
    );
    let run = "run --driver api --pace off --plugins mine --actions mine-1";
    let checks = &world.report(run, 0)["actions"][0]["checks"];
    assert_eq!(column(checks, "id"), ["mine-1.variable", "mine-1.file"]);
    assert_eq!(column(checks, "result"), ["pass", "pass"]);
    cloud.plant(&["upload-corrupts"]);
    world.run(run).exits(1);
    assert!(
        cloud.tasks("bug")[0]["title"]
            .to_string()
            .contains("a file changes on its way in and out")
    );
}
