//! Each limit stops a plugin, and together they bound the host's memory.

use std::time::Duration;
use std::{fs, thread};

use engine::limits::Limits;

use super::{assert_contained, misbehaving, run_of};
use crate::support::{Cloud, Ran, Running, World, checkout, column, plugins};

const MAX_HOST_BYTES: u64 = 512_000_000;

/// Waits for the end, and gives the most memory that the process had.
fn peak_bytes(running: Running) -> (Ran, u64) {
    let status = format!("/proc/{}/status", running.pid().as_raw_pid());
    let peak_kib = || {
        let status = fs::read_to_string(&status).ok()?;
        let (_, rest) = status.split_once("VmHWM:")?;
        rest.split_whitespace().next()?.parse::<u64>().ok()
    };
    thread::scope(|scope| {
        let waiting = scope.spawn(|| running.wait());
        let readings = std::iter::from_fn(peak_kib);
        let peak = readings
            .inspect(|_| thread::sleep(Duration::from_millis(5)))
            .max();
        (waiting.join().unwrap(), peak.unwrap() << 10)
    })
}

#[test]
fn the_default_limits_on_size_hold_and_keep_the_host_under_512_mb() {
    let cases = [
        ("memory", "`limits.memory`"),
        ("held", "`limits.held_bytes`"),
        ("held-replies", "`limits.held_bytes`"),
        ("all-at-once", "`limits.held_bytes`"),
        ("handles", "`limits.handles`"),
        ("stack", "`limits.stack`"),
        ("draws", "`limits.draws`"),
        ("big-draw", "`limits.file_bytes`"),
        ("traffic", "`limits.traffic_bytes`"),
        ("assertions", "`limits.assertions`"),
        ("remarks", "`limits.remarks`"),
        ("log", "`limits.log_bytes`"),
        ("big-upload", "`limits.file_bytes`"),
        ("entries", "`limits.entries`"),
        ("sandboxes", "`limits.sandboxes`"),
        ("snapshots", "`limits.snapshots`"),
    ];
    let cloud = Cloud::start("");
    // A debug build of the host is slow enough to use up the default `cpu_time` by itself.
    let world = misbehaving(&cloud, "cpu_time = '2m'");
    let (ran, peak) = peak_bytes(world.spawn(&format!("{} --format json", run_of(&cases))));
    assert_contained(&cloud, &ran.exits(2).json(), &cases);
    assert!((128 << 20..MAX_HOST_BYTES).contains(&peak), "{peak} bytes");
}

#[test]
fn the_limits_on_time_commands_and_output_are_as_configured() {
    let cases = [
        ("spin", "200ms (`limits.cpu_time`)"),
        ("host-sleep", "3s (`limits.wall_time`)"),
        ("wasi-sleep", "3s (`limits.wall_time`)"),
        ("commands", "20 (`limits.commands`)"),
        ("output", "output_bytes"),
    ];
    let cloud = Cloud::start("");
    let limits = "cpu_time = '200ms'\nwall_time = '3s'\ncommands = 20\noutput_bytes = '64KiB'";
    let report = misbehaving(&cloud, limits).report(&run_of(&cases), 2);
    assert_contained(&cloud, &report, &cases);
}

#[test]
fn the_limits_hold_while_a_plugin_starts_and_lists_its_actions() {
    let sleeper = r#"(import "fuzz-host:plugin/agentuity@1.0.0" (instance $host (export "sleep" (func (param "ms" u64)))))
        (core func $sleep (canon lower (func $host "sleep")))
        (core module $sleeper (import "" "sleep" (func $sleep (param i64)))
            (func $start (call $sleep (i64.const 86400000))) (start $start))
        (core instance (instantiate $sleeper (with "" (instance (export "sleep" (func $sleep))))))"#;
    let cases = [
        (
            "strt",
            ("MODULE", "(func $spin (loop (br 0))) (start $spin)"),
            "`limits.cpu_time`",
        ),
        ("list", ("LIST", "(loop (br 0))"), "`limits.cpu_time`"),
        ("wait", ("COMPONENT", sleeper), "`limits.list_time`"),
        // Each is within the limit, and together they are not.
        (
            "mems",
            ("MODULE", "(memory 1000) (memory 1000) (memory 1000)"),
            "`limits.memory`",
        ),
        (
            "tabl",
            ("MODULE", "(table 60000 funcref) (table 60000 funcref)"),
            "`limits.table_elements`",
        ),
        ("wide", ("MODULE", "(memory i64 1)"), "does not compile"),
        (
            "thrd",
            ("MODULE", "(memory 1 1 shared)"),
            "does not compile",
        ),
    ];
    let world = World::new();
    world.write(
        "fuzz-host.toml",
        "[limits]\ncpu_time = '200ms'\nlist_time = '3s'",
    );
    world.write("plugins/fine.wasm", plugins::minimal("fine", &[]));
    for (id, part, _) in cases {
        world.write(&format!("plugins/{id}.wasm"), plugins::minimal(id, &[part]));
    }

    let listed = world.report("list", 2);
    assert!(column(&listed["actions"], "id").contains(&"fine".to_owned()));
    let problems: Vec<String> = serde_json::from_value(listed["problems"].clone()).unwrap();
    for (id, _, cause) in cases {
        let says =
            |line: &String| line.starts_with(&format!("{id}.wasm: ")) && line.contains(cause);
        assert!(problems.iter().any(says), "{id}: {problems:#?}");
    }
}

#[test]
fn a_file_that_is_too_large_or_too_costly_to_compile_is_refused() {
    for (limit, value) in [
        ("plugin_bytes", "1KiB"),
        ("compile_time", "1ms"),
        ("compile_memory", "1MiB"),
    ] {
        let world = World::new();
        let mut wasm = plugins::built("example");
        // A custom section, so that no other test has this file's code in the cache.
        wasm.extend([0, 2, 1, b'x']);
        world.write("plugins/example.wasm", wasm);
        world.write("fuzz-host.toml", format!("[limits]\n{limit} = '{value}'"));
        world
            .run("list")
            .exits(2)
            .says(&format!("raise `limits.{limit}`"));
    }
}

#[test]
fn the_documented_table_has_every_limit_with_its_default() {
    let page = fs::read_to_string(checkout().join("docs/security.md")).unwrap();
    let (_, section) = page.split_once("## Limits").unwrap();
    let rows = section.lines().filter_map(|line| {
        let (key, rest) = line.strip_prefix("| `")?.split_once("` | ")?;
        let (value, _) = rest.split_once(" |")?;
        Some(match value.parse::<u64>() {
            Ok(_) => format!("{key} = {value}\n"),
            Err(_) => format!("{key} = '{value}'\n"),
        })
    });
    let table: String = rows.collect();
    let world = World::new();
    world.write("fuzz-host.toml", format!("[limits]\n{table}"));
    world.run("run --dry-run").exits(0);

    assert_eq!(toml::from_str(&table), Ok(Limits::default()));
    let keys = serde_json::to_value(Limits::default()).unwrap();
    assert_eq!(table.lines().count(), keys.as_object().unwrap().len());
}
