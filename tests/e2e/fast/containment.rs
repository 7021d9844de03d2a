//! Real components that misbehave, and what the host must answer to each.

mod cache;
mod files;
mod grants;
mod limits;
pub mod routes;
mod text;

use serde_json::Value;

use crate::support::{Cloud, World, plugins};

const FILE: &str = "plugins/misbehaving.wasm";

/// A world with the misbehaving plugin, which may create and file. `limits` are lines of `[limits]`.
pub fn misbehaving(cloud: &Cloud, limits: &str) -> World {
    let world = World::on(cloud);
    world.write(FILE, plugins::built("misbehaving"));
    world.write(
        "fuzz-host.toml",
        format!("[plugins.'misbehaving.wasm']\ngrants = ['create', 'file']\n[limits]\n{limits}"),
    );
    world
}

/// The arguments that run these actions, and then an honest one.
fn run_of(cases: &[(&str, &str)]) -> String {
    let ids: String = cases.iter().map(|(id, _)| format!("{id},")).collect();
    format!("run --driver api --pace off --actions {ids}honest")
}

/// Each action ended as an error with its cause, the run went on, and nothing is filed or left.
#[track_caller]
fn assert_contained(cloud: &Cloud, report: &Value, cases: &[(&str, &str)]) {
    let actions = report["actions"].as_array().unwrap();
    let wrong: Vec<_> = (cases.iter().zip(actions))
        .filter(|((id, cause), action)| {
            let reason = action["reason"].as_str().unwrap_or_default();
            action["id"] != *id || action["result"] != "error" || !reason.contains(cause)
        })
        .map(|(case, action)| format!("{case:?}: {} {}", action["result"], action["reason"]))
        .collect();
    assert_eq!(wrong, [""; 0]);
    assert_eq!(actions[cases.len()]["result"], "pass");
    assert_eq!(report["findings"], Value::Array(vec![]));
    assert_eq!(cloud.state()["tasks"], Value::Array(vec![]));
    let ours = |name: &String| name.starts_with("fuzz-test-");
    assert!(!cloud.live().iter().any(ours), "{:?}", cloud.live());
}

#[test]
fn an_authors_mistake_is_an_error_with_its_cause() {
    let cases = [
        ("panic", "conduct.rs:"),
        ("exit", "exited with status 0"),
        ("empty-range", "2"),
        ("bad-kind", "failure kind `catastrophe`"),
        ("suggest-then-trap", "trap"),
        ("check-undeclared", "`b`, which it did not declare"),
        ("check-twice", "`a` twice"),
        ("check-ends-twice", "that it had not begun"),
        ("check-never-ends", "without ending its check"),
    ];
    let cloud = Cloud::start("");
    let ran = misbehaving(&cloud, "").run(&format!("{} --format json", run_of(&cases)));
    assert_contained(
        &cloud,
        &ran.exits(2).says("the author's own words").json(),
        &cases,
    );
}

#[test]
fn wasi_randomness_follows_the_seed() {
    let cloud = Cloud::start("");
    let world = misbehaving(&cloud, "");
    let [first, again, other] = [1, 1, 2].map(|seed| {
        let run = format!("run --driver api --actions wasi-random --seed {seed}");
        world.report(&run, 2)["actions"][0]["reason"].take()
    });
    assert_eq!(first, again);
    assert_ne!(first, other);
}
