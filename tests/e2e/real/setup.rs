//! `doctor` with the real CLIs.

use serde_json::json;

use crate::fast::setup::checks;
use crate::support::{Cloud, World, column, real_cli, write_program};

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
    write_program(&world.path("renamed"), &script);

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

#[test]
fn doctor_names_a_missing_login() {
    let report = World::new().report(&format!("doctor --cli {}", real_cli("2.0.21")), 2);
    assert!(checks(&report, "fail")[0].starts_with("login: "));
}
