//! Configuration, and `doctor`.

use serde_json::{Value, json};

use crate::support::{Cloud, World, checkout, column, real_cli};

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

/// The checks with this result, each as `name: detail`.
fn checks(report: &Value, result: &str) -> Vec<String> {
    let checks = report["checks"].as_array().unwrap().iter();
    let text = |check: &Value, field| check[field].as_str().unwrap().to_owned();
    (checks.filter(|check| check["result"] == result))
        .map(|check| format!("{}: {}", text(check, "name"), text(check, "detail")))
        .collect()
}

#[test]
fn doctor_passes_each_supported_cli_and_creates_nothing() {
    let cloud = Cloud::start("");
    let world = World::on(&cloud);
    for version in ["1.0.54", "1.0.64", "2.0.21"] {
        let report = world.report(&format!("doctor --cli {}", real_cli(version)), 0);
        assert_eq!(
            column(&report["checks"], "result"),
            ["pass"; 11],
            "{report:#}"
        );
        assert!(
            checks(&report, "pass")
                .iter()
                .any(|check| check.starts_with(&format!("cli: {version}")))
        );
    }
    let state = cloud.state();
    assert_eq!(
        (&state["total_created"], &state["tasks"]),
        (&json!(0), &json!([]))
    );
    assert!(!world.path("state").exists());
}

#[test]
fn doctor_names_all_that_is_wrong() {
    let cloud = Cloud::start("");
    let world = World::on(&cloud);
    world.write(
        "fuzz-host.toml",
        "regions = ['usx']\nfile_org = 'org_other'",
    );
    world.write("plugins/junk.wasm", "junk");
    let failed = checks(&world.report("doctor --driver api", 2), "fail");
    let starts = [
        "plugins: junk.wasm",
        "filing org: this login is not a member",
        "regions: there is no region `usx`",
    ];
    assert_eq!(failed.len(), starts.len(), "{failed:#?}");
    assert!(
        failed
            .iter()
            .zip(starts)
            .all(|(check, start)| check.starts_with(start)),
        "{failed:#?}"
    );

    let logged_out = World::new().report(&format!("doctor --cli {}", real_cli("2.0.21")), 2);
    assert!(checks(&logged_out, "fail")[0].starts_with("login: "));
}

#[test]
fn a_cli_that_has_renamed_a_command_is_explained_and_never_filed() {
    let cloud = Cloud::start("");
    let world = World::on(&cloud);
    // The real CLI, but to it and in its schema `mkdir` is no longer a command.
    let script = format!(
        r#"#!/bin/bash
[[ $1 == --help=json ]] && {{ {0} "$@" | sed 's/"mkdir"/"makedir"/g'; exit; }}
exec {0} "${{@/#mkdir/no-mkdir}}""#,
        real_cli("2.0.21")
    );
    world.write_program("renamed", &script);

    let failed = checks(&world.report("doctor --cli ./renamed", 2), "fail");
    assert!(
        matches!(&failed[..], [only] if only.starts_with("cli schema") && only.contains("mkdir")),
        "{failed:#?}"
    );
    world
        .run("run --cli ./renamed --actions B1")
        .exits(2)
        .says("may have renamed a command");
    assert_eq!(
        (cloud.state()["tasks"].take(), cloud.live()),
        (json!([]), vec![])
    );
}
