//! What the host makes of the files in the plugins folder.

use serde_json::Value;

use crate::support::{World, column, plugins};

const RUN: &str = "run --local --driver api --pace off";

#[test]
fn each_unusable_file_gets_one_line_and_the_others_still_run() {
    let newer = r#"(import "fuzz-host:plugin/check@1.9.0" (instance))"#;
    let whole = plugins::minimal("half", &[]);
    let cases: [(&str, Vec<u8>, &str); 8] = [
        (
            "text",
            "hello".into(),
            "is not a WebAssembly component; remove it",
        ),
        ("empty", vec![], "is not a WebAssembly component; remove it"),
        (
            "native",
            b"\x7fELF\x02\x01\x01\0".into(),
            "is not a WebAssembly component; remove it",
        ),
        ("half", whole[..whole.len() / 2].into(), "build it again"),
        (
            "core",
            wat::parse_str("(module)").unwrap(),
            "not a component; build it with `--target wasm32-wasip2`",
        ),
        (
            "other",
            wat::parse_str("(component)").unwrap(),
            "another world",
        ),
        (
            "newer",
            plugins::minimal("next", &[("COMPONENT", newer)]),
            "interface 1.9.0, but this fuzz-host has 1.1.0; upgrade",
        ),
        (
            "twin",
            plugins::minimal("GOOD", &[]),
            "good is also in good.wasm); rename",
        ),
    ];
    let world = World::new();
    world.write("plugins/good.wasm", plugins::minimal("good", &[]));
    for ignored in ["._good.wasm", ".DS_Store", "good.cwasm", "README.md"] {
        world.write(&format!("plugins/{ignored}"), "junk");
    }
    for (name, bytes, _) in &cases {
        world.write(&format!("plugins/{name}.wasm"), bytes);
    }

    let ran = world
        .run(&format!("{RUN} --actions good,A1 --format json"))
        .exits(2);
    assert_eq!(column(&ran.json()["actions"], "result"), ["pass", "pass"]);
    let errors: Vec<_> = ran
        .stderr
        .lines()
        .filter(|line| line.starts_with("error:"))
        .collect();
    assert_eq!(errors.len(), cases.len(), "{errors:#?}");
    for (name, _, remedy) in cases {
        let says = |line: &&str| line.contains(&format!(" {name}.wasm: ")) && line.contains(remedy);
        assert!(errors.iter().any(says), "{name}: {errors:#?}");
    }
}

#[test]
fn a_bundled_id_is_taken_over_only_if_the_configuration_says_so() {
    let world = World::new();
    world.write("plugins/mine.wasm", plugins::with_short_id("A1"));
    let origin = |listed: Value| listed["actions"][0]["origin"].clone();

    let ran = world.run("list --format json").exits(2);
    assert_eq!(origin(ran.says(r#"overrides = ["A1"]"#).json()), "bundled");
    world.write(
        "fuzz-host.toml",
        "[plugins.'mine.wasm']\noverrides = ['a1']",
    );
    assert_eq!(origin(world.report("list", 0)), "mine.wasm");
}

#[test]
fn a_pinned_hash_keeps_out_any_other_content() {
    let world = World::new();
    world.write("plugins/mine.wasm", plugins::minimal("mine", &[]));
    let listed = world.report("list", 0);
    let hash = column(&listed["actions"], "sha256").pop().unwrap();
    world.write(
        "fuzz-host.toml",
        format!("[plugins.'mine.wasm']\nsha256 = '{hash}'"),
    );
    world.run("list").exits(0).prints("mine.wasm");

    world.write("plugins/mine.wasm", plugins::minimal("swap", &[]));
    let ran = world
        .run("list")
        .exits(2)
        .says("not the one in the configuration");
    assert!(!ran.stdout.contains("mine.wasm"));
}

#[test]
fn an_ending_in_capitals_counts() {
    let world = World::new();
    world.write("plugins/MINE.WASM", plugins::minimal("mine", &[]));
    world.write("fuzz-host.toml", "[plugins.'MINE.WASM']\ngrants = ['file']");
    world.run("list").exits(0).prints("MINE.WASM");
}
