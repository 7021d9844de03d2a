//! A plugin has what it both declares and is given, and its findings are treated like any other.

use reqwest::Method;
use serde_json::{Value, json};

use super::misbehaving;
use crate::support::{Cloud, World, column, plugins};

const RUN: &str = "run --driver api --pace off";

fn with_example(cloud: &Cloud) -> World {
    let world = World::on(cloud);
    world.write("plugins/example.wasm", plugins::built("example"));
    world
}

#[test]
fn an_action_without_its_grant_is_skipped_with_the_line_that_gives_it() {
    let cloud = Cloud::start("");
    let world = with_example(&cloud);
    let run = format!("{RUN} --actions rs-snapshots");
    let skipped = world.report(&run, 2)["actions"][0].take();
    assert_eq!(skipped["result"], "skip");

    let (_, line) = skipped["reason"]
        .as_str()
        .unwrap()
        .split_once("configuration: ")
        .unwrap();
    world.write("fuzz-host.toml", line);
    assert_eq!(world.report(&run, 0)["actions"][0]["result"], "pass");
    assert_eq!(cloud.live(), [""; 0]);
}

#[test]
fn without_the_file_grant_a_finding_is_only_reported() {
    let cloud = Cloud::start("--fault overwrite-ignored");
    let world = with_example(&cloud);
    let run = format!("{RUN} --actions rs-overwrite --seed 1");
    let finding = world.report(&run, 1)["findings"][0].take();
    assert_eq!(cloud.state()["tasks"], json!([]));

    world.write("fuzz-host.toml", finding["needs_grant"].as_str().unwrap());
    world.run(&run).exits(1);
    let task = &cloud.tasks("bug")[0];
    for field in ["plugin", "plugin_sha256"] {
        assert!(
            task["description"]
                .as_str()
                .unwrap()
                .contains(finding[field].as_str().unwrap())
        );
    }
}

#[test]
fn a_third_partys_finding_is_shrunk_and_replayed() {
    let cloud = Cloud::start("--fault overwrite-ignored");
    let world = with_example(&cloud);
    let report = world.report(
        &format!("{RUN} --actions rs-overwrite --seed 1 --out record"),
        1,
    );
    let minimal = &report["findings"][0]["minimal"];
    // Two bytes are the least that differ from their own second half.
    assert_eq!(
        minimal["actual"].as_str().unwrap().trim_matches('"').len(),
        2,
        "{minimal:#}"
    );

    world.run("replay record").exits(1);
    cloud.plant(&[]);
    world.run("replay record").exits(0);
}

#[test]
fn a_third_partys_action_gets_a_sandbox_of_its_own_without_network() {
    let cloud = Cloud::start("");
    cloud.request(Method::PUT, "/_emulator/requests", None);
    misbehaving(&cloud, "")
        .run(&format!("{RUN} --actions A1,honest,A2"))
        .exits(0);

    let requests = cloud.request(Method::GET, "/_emulator/requests", None);
    let creates = requests.as_array().unwrap().iter().filter(|request| {
        request["method"] == "POST" && request["path"].as_str().unwrap().ends_with("/sandbox")
    });
    let network: Vec<_> = creates
        .map(|create| &create["body"]["network"]["enabled"])
        .collect();
    assert_eq!(network, [&json!(true), &Value::Null]);
}

#[test]
fn a_grant_that_is_given_but_not_declared_is_not_had() {
    let cloud = Cloud::start("");
    let report = misbehaving(&cloud, "").report(&format!("{RUN} --actions undeclared"), 2);
    assert!(column(&report["actions"], "reason")[0].contains("needs the `create` grant"));
}
