//! Calls every function of the plugin interface, and checks what each gives.
//!
//! Its build for each interface is tests/fixtures/plugin-VERSION.wasm, which every later host must
//! run. Never rebuild those files: extend this crate, and add a fixture for the new version.

use fuzz_host_sdk::bindings::fuzz_host::plugin::agentuity::{Command, Entry, sleep};
use fuzz_host_sdk::bindings::fuzz_host::plugin::{check, draw};
use fuzz_host_sdk::{Action, Check, Grant, Step, plugin};

fn verify(label: &str, holds: bool) {
    check::assert(holds, label, "malformed-reply", "true", "false");
}

fn command(name: &str, values: &[(&str, &str)]) -> Command {
    let command = Command::new(name);
    for (parameter, value) in values {
        command.set(parameter, value);
    }
    command
}

fn draws(_: &Step) {
    verify("integer", (5..=9).contains(&draw::integer(5, 9)));
    verify("boolean", draw::boolean(1.0) && !draw::boolean(0.0));
    verify("pick", draw::pick(&[0, 3, 0]) == 1);
    verify("bytes", draw::bytes(4, 4).len() == 4);
    verify("text", draw::text("é", 2, 2) == "éé");
    verify("feature", draw::feature("wide") == draw::feature("wide"));
    draw::begin_span();
    verify("more", draw::more(0, 1, 1) && !draw::more(1, 1, 1));
    draw::end_span();
}

fn commands(step: &Step) {
    let path = step.path("file");
    let upload = command("fs cp in", &[("path", &path)]);
    upload.attach(&Entry {
        path: "file".into(),
        kind: "file".into(),
        mode: 0o644,
        content: vec![0, 255],
    });
    upload.start().wait();
    let entries = command("fs cp out", &[("path", &path)])
        .start()
        .wait()
        .entries();
    verify(
        "entries",
        matches!(&entries[..], [file] if file.kind == "file" && file.content == [0, 255]),
    );

    let pending = command(
        "exec",
        &[
            ("argv", "sh"),
            ("argv", "-c"),
            ("argv", "sleep 0.05; echo hi; exit 3"),
        ],
    )
    .start();
    sleep(1);
    let reply = pending.wait();
    verify("exit-code", reply.exit_code() == Some(3));
    verify(
        "json",
        reply
            .json()
            .is_some_and(|json| json.contains("executionId")),
    );
    verify("stdout", reply.stdout().contains("hi"));
    verify("duration-ms", reply.duration_ms() >= 50);

    let missing = command("fs ls", &[("path", &step.path("missing"))]);
    missing.expect_failure();
    let reply = missing.start().wait();
    verify(
        "error",
        reply
            .error()
            .is_some_and(|error| error.contains("\"message\"")),
    );
    verify("stderr", !reply.stderr().is_empty());

    let spoilt = command("get", &[]);
    spoilt.make_invalid("unknown-id");
    verify("make-invalid", spoilt.start().wait().json().is_none());

    let name = command("snapshot create", &[])
        .start()
        .wait()
        .created_name();
    verify(
        "created-name",
        name.is_some_and(|name| name.starts_with("fuzz-test-")),
    );
}

fn remarks(_: &Step) {
    check::note("the fixture's note");
    check::suggest("the fixture's suggestion", "this", "that");
}

const PARTS: Check = Check::new("parts", "A set-up and an input can be begun", |_| {
    check::begin_set_up("shared");
    let get = command("get", &[]);
    get.incidental();
    get.only_observes();
    check::judge(r#"{ "of": "success", "one_of": [true] }"#);
    check::explained_by("the fixture's failure");
    verify("incidental", get.start().wait().json().is_some());
    check::end();
    verify("begin-input", check::begin_input("a kind"));
    check::end();
});

plugin! {
    "Fixture" => [
        Action::new("fixture-draws", "Makes each kind of draw", draws).weight(20),
        Action::new("fixture-commands", "Reads each part of a reply", commands).needs(&[Grant::Create]),
        Action::new("fixture-remarks", "Notes and suggests", remarks),
        Action::of_checks("fixture-checks", "Has a named check", &[PARTS]),
        Action::new("fixture-skip", "Skips", |_| check::skip("the fixture's reason")),
        Action::new("fixture-fail", "Fails", |_| verify("the fixture's failure", false)),
    ],
}
