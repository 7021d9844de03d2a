//! The `sdk` driver, with the real SDK and with copies of it that go wrong.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use crate::support::{Cloud, Finish, TEST_ORG, World, bugs, checkout, column, real_sdk};

const RUN: &str = "run --driver sdk --pace off";

/// Writes the package `sdk`: the real one, with each of its sandboxes passed through `change`.
fn write_changed_sdk(world: &World, change: &str) {
    world.write(
        "sdk/package.json",
        r#"{"version": "2.0.21", "main": "index.mjs"}"#,
    );
    let module = format!(
        r#"import {{ SandboxClient as Real }} from {real};
        const change = (it) => {{ const execute = it.execute; {change}; return it; }};
        export class SandboxClient extends Real {{
          async create(options) {{ return change(await super.create(options)); }}
          async connect(id) {{ return change(await super.connect(id)); }}
        }}"#,
        real = json!(real_sdk().join("dist/index.js")),
    );
    world.write("sdk/index.mjs", module);
}

fn script(bug: &Value, field: &str) -> String {
    let lines: Vec<String> = serde_json::from_value(bug["minimal"][field].clone()).unwrap();
    lines.join("\n")
}

#[test]
fn the_full_pass_finds_only_the_documented_bugs_of_the_sdk() {
    let world = World::new().with_tools();
    let cli = checkout().join(".tools/cli-2.0.21/node_modules/.bin/agentuity");
    let run = format!(
        "{RUN} --local --no-triage --behaviour mixed --actions all --keep-going --jobs 12 --cli {}",
        cli.display()
    );
    let report = world.report(&run, 0);
    assert_eq!(report["sdk_version"], "2.0.21");
    let page = std::fs::read_to_string(checkout().join("docs/cli-bugs.md")).unwrap();
    let rows = page
        .split_once("## Bugs of the SDK")
        .unwrap()
        .1
        .lines()
        .filter(|it| it.starts_with("| K"));
    let documented: BTreeSet<_> = rows
        .map(|row| row.split('|').nth(1).unwrap().trim())
        .collect();
    let found: BTreeSet<_> = bugs(&report)
        .iter()
        .map(|it| it["action"].as_str().unwrap())
        .collect();
    assert_eq!(found, documented);
    let results = column(&report["actions"], "result");
    assert!(
        results.iter().filter(|it| *it == "pass").count() > 85,
        "{results:?}"
    );
    let work = report["actions"]
        .as_array()
        .unwrap()
        .iter()
        .find(|it| it["id"] == "K6")
        .unwrap();
    assert_eq!(
        (&work["checks"][0]["id"], &work["checks"][0]["result"]),
        (&json!("K6.bun"), &json!("pass"))
    );
}

#[test]
fn under_node_a_fault_of_the_service_is_blamed_on_the_service() {
    let run = format!(
        "{RUN} --local --actions A2 --fault exit-code-zero --sdk {}",
        real_sdk().display()
    );
    let report = World::new().report(&run, 1);
    let bug = bugs(&report)[0];
    assert_eq!(
        (&bug["blame"], &bug["minimal"]["typescript"]),
        (&json!("service"), &json!([]))
    );
}

#[test]
fn a_fault_of_the_sdk_is_filed_with_a_program_that_shows_it() {
    let cloud = Cloud::start("");
    let mut world = World::on(&cloud).with_tools();
    write_changed_sdk(
        &world,
        "it.execute = async (options) => ({ ...(await execute(options)), exitCode: 0 })",
    );
    let report = world.report(&format!("{RUN} --sdk sdk --actions A2 --out found"), 1);
    let bug = bugs(&report)[0];
    assert_eq!(bug["blame"], "sdk");
    let task = cloud.tasks("bug").remove(0);
    assert!(
        task["description"]
            .as_str()
            .unwrap()
            .contains(&script(bug, "typescript"))
    );

    world
        .env
        .push(("AGENTUITY_SDK_KEY".into(), "sk_test".into()));
    world.write(
        "case.ts",
        script(bug, "typescript").replace("@agentuity/server", "./sdk/index.mjs"),
    );
    let bun = checkout().join(".tools/bin/bun");
    world
        .program(bun.to_str().unwrap())
        .arg("case.ts")
        .finish()
        .exits(0)
        .prints("exitCode: 0");
    assert_eq!(cloud.live(), [""; 0]);

    world.run("replay found --sdk sdk").exits(1);
    world
        .run(&format!("replay found --sdk {}", real_sdk().display()))
        .exits(0);
    world
        .run("replay found --driver api")
        .exits(2)
        .prints("--driver sdk");
}

#[test]
fn an_sdk_that_mishandles_a_reader_a_signal_or_files_is_caught() {
    let hasty = "const hasty = (to) => ({ write: (chunk) => to.write(chunk) || true });
        it.execute = (options) => execute({ ...options, pipe: { stdout: hasty(options.pipe.stdout) } })";
    for (change, check) in [
        (hasty, "K5.slow-reader"),
        (
            "it.execute = ({ signal, ...options }) => execute(options)",
            "K5.aborted-exec",
        ),
        (
            "it.execute = ({ files, ...options }) => execute(options)",
            "J6.files-with-exec",
        ),
    ] {
        let world = World::new().with_tools();
        write_changed_sdk(&world, change);
        let report = world.report(
            &format!("{RUN} --local --no-triage --sdk sdk --actions {check}"),
            1,
        );
        assert_eq!(bugs(&report)[0]["check"], check);
    }
}

#[test]
fn a_process_that_dies_or_sticks_costs_one_step_and_leaks_nothing() {
    let on_a_signal = |what: &str| {
        format!(
            "it.execute = (options) => {{ if (options.signal) {{ {what} }} return execute(options); }}"
        )
    };
    let grows = "globalThis.held = []; setInterval(() => held.push(Buffer.alloc(2 ** 27, 1)), 1); return new Promise(() => {});";
    let cases = [
        ("process.exit(9);", "exit status: 9"),
        ("for (;;);", "stopped responding"),
        (grows, "of memory"),
    ];
    crate::support::at_once(&cases, |(what, cause)| {
        let cloud = Cloud::start("");
        let world = World::on(&cloud).with_tools();
        world.write("fuzz-host.toml", "[limits]\ncommand_time = '8s'");
        write_changed_sdk(&world, &on_a_signal(what));
        let report = world.report(
            &format!("{RUN} --sdk sdk --actions A1,K5.aborted-exec,B2"),
            2,
        );
        assert_eq!(
            column(&report["actions"], "result"),
            ["pass", "error", "pass"]
        );
        assert!(
            report["problems"].to_string().contains(cause),
            "{}",
            report["problems"]
        );
        assert_eq!((bugs(&report).len(), cloud.live().len()), (0, 0));
    });
}

#[test]
fn a_process_that_dies_after_it_has_answered_is_not_green() {
    let world = World::new().with_tools();
    write_changed_sdk(
        &world,
        "it.execute = async (options) => { const result = await execute(options); setTimeout(() => Promise.reject(new Error('stray'))); return result; }",
    );
    let run = "run --driver sdk --local --sdk sdk --actions A1,A2,A5";
    world.run(run).exits(2).says("stray");
}

#[test]
fn what_is_missing_is_named_with_the_command_that_installs_it() {
    let mut world = World::new();
    world
        .run(&format!("{RUN} --local"))
        .exits(2)
        .says("npm install @agentuity/server");
    world.write(
        "sdk/package.json",
        r#"{"version": "2.0.21", "main": "index.mjs"}"#,
    );
    world.write("sdk/index.mjs", "export const other = 1;");
    world
        .run(&format!("{RUN} --local --sdk sdk"))
        .exits(2)
        .says("exports no SandboxClient");
    world
        .env
        .push(("PATH".into(), world.path("home").display().to_string()));
    world.run(RUN).exits(2).says("npm install --global bun");
}

#[test]
fn the_emulator_takes_an_sdk_key_with_no_org() {
    let cloud = Cloud::start("");
    let world = World::on(&cloud);
    let program = format!(
        "const {{ SandboxClient }} = await import({}); await new SandboxClient({{ apiKey: 'sk_test' }}).create();",
        json!(real_sdk().join("dist/index.js"))
    );
    world
        .program("node")
        .args(["--input-type=module", "-e", &program])
        .finish()
        .exits(0);
    assert_eq!(column(&cloud.state()["sandboxes"], "org"), [TEST_ORG]);
}

#[test]
fn the_sdk_does_not_call_a_bug_gone_that_another_driver_found() {
    let cloud = Cloud::start("--fault mutant:List:any:drop:sandboxes.name");
    let world = World::on(&cloud);
    world
        .run("run --driver api --pace off --actions D3 --out found")
        .exits(1);
    world
        .run(&format!(
            "replay found --driver sdk --sdk {}",
            real_sdk().display()
        ))
        .exits(2)
        .prints("other requests");
}

#[test]
fn an_error_that_the_sdk_retries_is_counted_and_examined() {
    let run = format!(
        "{RUN} --local --no-triage --actions D1 --fault first-resume-502 --sdk {}",
        real_sdk().display()
    );
    let report = World::new().report(&run, 1);
    assert!(
        bugs(&report)[0]["title"]
            .as_str()
            .unwrap()
            .contains("resume is answered with 502")
    );
}
