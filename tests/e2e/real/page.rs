//! The HTML report, as Chromium builds it.

use std::process::Command;

use crate::support::{Cloud, Finish, World, plugins};

/// The page's elements and text once it has loaded, written out again by the browser.
fn in_chromium(world: &World, page: &str) -> String {
    let names = ["chromium", "chromium-browser", "google-chrome"].map(String::from);
    let found = (std::env::var("CHROMIUM").into_iter().chain(names))
        .find_map(|name| which::which(name).ok());
    let mut browser = Command::new(found.expect("Chromium is missing; run scripts/setup"));
    browser
        .args([
            "--headless",
            "--disable-gpu",
            "--disable-quic",
            "--no-first-run",
            "--disable-sync",
        ])
        .args([
            "--disable-background-networking",
            "--disable-component-update",
            "--dump-dom",
        ])
        .arg("--host-resolver-rules=MAP * ~NOTFOUND")
        .arg(format!(
            "--user-data-dir={}",
            world.path("browser").display()
        ))
        .args(
            rustix::process::geteuid()
                .is_root()
                .then_some("--no-sandbox"),
        )
        .arg(format!("file://{}", world.path(page).display()))
        .env("HOME", world.path("home"));
    browser.finish().exits(0).stdout
}

#[track_caller]
fn assert_has(page: &str, parts: &[&str]) {
    for part in parts {
        assert!(page.contains(part), "no {part:?} in:\n{page}");
    }
}

#[test]
fn a_runs_page_has_its_minimal_case_and_timeline_and_hostile_output_stays_text() {
    let cloud = Cloud::start("--fault exit-code-zero");
    let world = World::on(&cloud);
    world.write("plugins/misbehaving.wasm", plugins::built("misbehaving"));
    world.write(
        "fuzz-host.toml",
        "[plugins.'misbehaving.wasm']\ngrants = ['create']",
    );
    world
        .run("run --driver api --pace off --keep-going --actions A1,A2,hostile-text --out record")
        .exits(1);

    let page = in_chromium(&world, "record/report.html");
    assert_has(
        &page,
        &[
            "Minimal case",
            "id=\"timeline\"",
            "sandbox exec",
            "&lt;img src=x&gt;",
        ],
    );
    assert_eq!(page.matches("<details class=\"step\">").count(), 3);
    for element in ["<img", "<script", "<link", "<iframe", "\x1b"] {
        assert!(!page.contains(element), "{element}");
    }
    assert_has(
        &world.read("record/junit.xml"),
        &["<testsuites", "<failure"],
    );
}

#[test]
fn a_campaigns_page_has_the_coverage_grid_and_latency_plots() {
    let world = World::new();
    world
        .run("campaign --local --driver api --pace off --runs 6 --actions A1,D2 --out record")
        .exits(0);
    let page = in_chromium(&world, "record/report.html");
    assert_has(
        &page,
        &[
            "id=\"coverage\"",
            "id=\"latency\"",
            "<svg",
            "usw",
            "python:3.14",
        ],
    );
}
