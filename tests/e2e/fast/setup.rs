//! Configuration, and `doctor`.

use serde_json::{Value, json};

use crate::support::{Cloud, World, checkout, column, plugins};

#[test]
fn a_flag_beats_a_variable_which_beats_the_file() {
    let mut world = World::new();
    world.write(
        "fuzz-host.toml",
        "\u{feff}regions = 'USW'\r\ncount = 3\r\nexclude = 'a, b'\r\n",
    );
    let planned = |world: &World, flags| {
        let plan = world.report(&format!("run --dry-run {flags}"), 0);
        let ids = column(&plan["actions"], "id");
        assert!(!ids.iter().any(|id| id.starts_with(['A', 'B'])), "{ids:?}");
        (plan["region"].clone(), ids.len())
    };
    assert_eq!(planned(&world, ""), (json!("usw"), 3));
    world.env.push(("FUZZ_HOST_REGION".into(), "use".into()));
    world.env.push(("FUZZ_HOST_COUNT".into(), "4".into()));
    assert_eq!(planned(&world, ""), (json!("use"), 4));
    assert_eq!(planned(&world, "--region USC --count 5"), (json!("usc"), 5));
}

#[test]
fn a_variable_switches_off_what_the_file_switches_on() {
    let mut world = World::new();
    world.write("fuzz-host.toml", "promised_only = true");
    let planned = |world: &World, flags| {
        let plan = world.report(&format!("run --dry-run --actions A1,A14 {flags}"), 0);
        column(&plan["actions"], "id")
    };
    assert_eq!(planned(&world, ""), ["A1"]);
    world
        .env
        .push(("FUZZ_HOST_PROMISED_ONLY".into(), "false".into()));
    assert_eq!(planned(&world, ""), ["A1", "A14"]);
    assert_eq!(planned(&world, "--promised-only"), ["A1"]);
}

#[test]
fn a_run_warns_of_a_configured_plugin_that_is_not_there() {
    let world = World::new();
    world.write(
        "fuzz-host.toml",
        "[plugins.'gone.wasm']\noverrides = ['A1']",
    );
    world.run("run --dry-run").exits(0).says("gone.wasm");
}

#[test]
fn doctor_refuses_the_variables_that_a_run_refuses() {
    for (name, value) in [
        ("REGION", "nope"),
        ("RUNTIME", "bun:1,nope:1"),
        ("ACTIONS", "ZZ9"),
        ("WEBHOOK", "ftp://127.0.0.1/x"),
    ] {
        let mut world = World::new();
        world.env.push((format!("FUZZ_HOST_{name}"), value.into()));
        let report = world.report("doctor --local --driver api", 2);
        assert_eq!(checks(&report, "fail").len(), 1, "{name}");
    }
}

#[test]
fn doctor_refuses_a_standing_case_whose_plugin_is_not_loaded() {
    let world = World::new();
    world.write("mine/it.wasm", plugins::built("misbehaving"));
    world.write("fuzz-host.toml", "[plugins.'it.wasm']\ngrants = ['create']");
    let run = "run --local --driver api --no-triage --plugins mine --actions same-bug --out found";
    world.run(run).exits(1);
    world.run("save found").exits(0);
    world
        .run("doctor --local --driver api --plugins mine")
        .exits(0);
    world
        .run("doctor --local --driver api")
        .exits(2)
        .prints("which is not loaded");
}

#[test]
fn the_example_file_changes_nothing() {
    let world = World::new();
    let example = checkout().join("fuzz-host.example.toml");
    let plans = "campaign --dry-run --seed 1";
    let configured = world.report(&format!("{plans} --config {}", example.display()), 0);
    assert_eq!(configured, world.report(plans, 0));
}

#[test]
fn a_mistake_in_the_file_stops_everything_with_its_line() {
    let world = World::new();
    world.write("fuzz-host.toml", "count = 3\nregoins = ['usw']\n");
    world
        .run("run --local")
        .exits(2)
        .says("line 2")
        .says("`regions`");
    assert!(!world.path("state").exists());
}

/// The checks of `doctor` with this result, each as `name: detail`.
pub fn checks(report: &Value, result: &str) -> Vec<String> {
    let checks = report["checks"].as_array().unwrap().iter();
    let text = |check: &Value, field| check[field].as_str().unwrap().to_owned();
    (checks.filter(|check| check["result"] == result))
        .map(|check| format!("{}: {}", text(check, "name"), text(check, "detail")))
        .collect()
}

#[test]
fn doctor_refuses_the_names_and_cases_that_a_run_refuses() {
    let world = World::new();
    for line in [
        "exclude = 'ZZ9'",
        "known = ['A1.nope']",
        "cases_dir = 'nope'",
    ] {
        world.write("fuzz-host.toml", line);
        let failed = checks(&world.report("doctor --local --driver api", 2), "fail");
        assert!(failed[0].starts_with("configuration: "), "{failed:?}");
    }
}

#[test]
fn doctor_names_all_that_is_wrong() {
    let cloud = Cloud::start("");
    let world = World::on(&cloud);
    world.write(
        "fuzz-host.toml",
        "regions = ['usx']\nfile_org = 'org_other'\nruntimes = ['nope:1']",
    );
    world.write("plugins/junk.wasm", "junk");
    let failed = checks(&world.report("doctor --driver api", 2), "fail");
    let starts = [
        "plugins: junk.wasm",
        "filing org: this login is not a member",
        "regions: there is no region `usx`",
        "runtimes: runs will not use nope:1",
    ];
    assert_eq!(failed.len(), starts.len(), "{failed:#?}");
    assert!(
        failed
            .iter()
            .zip(starts)
            .all(|(check, start)| check.starts_with(start)),
        "{failed:#?}"
    );
}
