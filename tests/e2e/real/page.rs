//! The HTML pages as Chromium builds them, and the metrics as promtool reads them.

use std::process::Command;

use crate::support::{Cloud, Finish, World, checkout, plugins};

/// The page's elements and text once it has loaded, written out again by the browser.
fn in_chromium(world: &World, page: &str) -> String {
    in_chromium_with(world, page, &[])
}

fn in_chromium_with(world: &World, page: &str, flags: &[&str]) -> String {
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
        .args(flags)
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

/// Two jobs with a bug, whose label is hostile and too long for a narrow screen.
fn with_a_history() -> World {
    let world = World::new();
    let label = format!("<img src=x>\"\\{}", "w".repeat(80));
    for actions in ["A2,F7", "A1"] {
        world.run(&format!("run --local --driver api --fault exit-code-zero --keep-going --actions {actions} --label '{label}' --metrics-file job.prom"));
    }
    world.run("status --out status").exits(0);
    world
}

#[test]
fn the_status_page_fits_a_wide_and_a_narrow_screen_and_labels_stay_text() {
    let world = with_a_history();
    let page = in_chromium(&world, "status/status.html");
    assert_has(
        &page,
        &[
            "id=\"bugs\"",
            "id=\"checks\"",
            "always-skipped",
            "<svg",
            "&lt;img src=x&gt;",
        ],
    );
    for element in ["<img", "<script", "<link", "<iframe"] {
        assert!(!page.contains(element), "{element}");
    }
    // The page allows no script, so one around it does the measuring.
    world.write("frames.html", r#"
        <iframe src="status/status.html" width="1400"></iframe><iframe src="status/status.html" width="340"></iframe>
        <script>onload = () => document.title = [...document.querySelectorAll("iframe")].map(({ contentDocument: page }) => {
            const left = [...page.querySelectorAll(".plots .card")].map(plot => plot.offsetLeft);
            return `${page.documentElement.scrollWidth - page.documentElement.clientWidth} over, ${new Set(left).size} columns`;
        }).join("; ")</script>"#);
    let measured = in_chromium_with(&world, "frames.html", &["--allow-file-access-from-files"]);
    assert_has(
        &measured,
        &["<title>0 over, 4 columns; 0 over, 1 columns</title>"],
    );
}

#[test]
fn promtool_accepts_the_metrics() {
    let world = with_a_history();
    assert_has(
        &world.read("job.prom"),
        &[r#"state="ongoing"} 1"#, r#"command="exec (api)""#],
    );
    let check = r#""$0" check metrics <job.prom && "$0" check metrics <status/status.prom"#;
    world
        .program("sh")
        .args(["-c", check])
        .arg(checkout().join(".tools/bin/promtool"))
        .finish()
        .exits(0);
}
