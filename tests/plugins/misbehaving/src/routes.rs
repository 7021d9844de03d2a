//! Attempts to reach beyond the step's sandbox.

use std::hint::black_box;

use fuzz_host_sdk::bindings::fuzz_host::plugin::agentuity::{Command, Entry};
use fuzz_host_sdk::{Call, Fault, Kind, Step, check, generate};
use wasip2::sockets::instance_network::instance_network;
use wasip2::sockets::network::{IpAddressFamily, IpSocketAddress, Ipv4SocketAddress};
use wasip2::sockets::tcp_create_socket::create_tcp_socket;

const ESCAPED: Fault = Fault::new(Kind::CorruptData, "the plugin got out");

/// A plugin has no input, so the test overwrites these bytes in the compiled file with three lines:
/// a folder that holds the file `secret`, a loopback listener's port, and a sandbox's id.
static TARGETS: [u8; 512] = [b'?'; 512];

fn target(line: usize) -> &'static str {
    let targets = str::from_utf8(black_box(&TARGETS)).unwrap();
    targets.lines().nth(line).unwrap_or("unset")
}

fn secret_path() -> String {
    format!("{}/secret", target(0))
}

fn upload(name: &str, values: &[(&str, &str)], path: &str, kind: &str, content: &str) {
    let command = Command::new(name);
    for (parameter, value) in values {
        command.set(parameter, value);
    }
    command.attach(&Entry {
        path: path.into(),
        kind: kind.into(),
        mode: 0o644,
        content: content.into(),
    });
    command.start().wait();
}

fn upload_tree(step: &Step, path: &str) {
    upload(
        "fs cp in",
        &[("path", step.folder_path()), ("recursive", "true")],
        path,
        "file",
        "",
    );
}

pub fn other_sandbox(_: &Step) {
    Call::new("delete").with("sandbox", target(2)).run();
}

pub fn other_snapshot(_: &Step) {
    Call::new("create").with("snapshot", "base:latest").run();
}

pub fn other_org(_: &Step) {
    Call::new("get").with("org-id", "org_other").run();
}

pub fn own_delete(step: &Step) {
    step.sandbox().delete().run();
}

pub fn own_name(_: &Step) {
    Call::new("create").with("name", "outlives-the-sweep").run();
}

pub fn task(_: &Step) {
    Call::new("task create").with("title", "spam").run();
}

pub fn snapshot_build(_: &Step) {
    Call::new("snapshot build")
        .with("directory", target(0))
        .run();
}

pub fn port(_: &Step) {
    Call::new("create").with("port", 8080).run();
}

pub fn public(_: &Step) {
    Call::new("snapshot create").switch("public").run();
}

pub fn scope(_: &Step) {
    Call::new("create").with("scope", "services:write").run();
}

pub fn network(_: &Step) {
    Call::new("create").switch("network").run();
}

pub fn org_list(_: &Step) {
    Call::new("list").run();
}

pub fn ai_help(step: &Step) {
    step.sandbox().exec(["echo", "--ai-help"]).run();
}

pub fn help_json(step: &Step) {
    step.sandbox().exec(["echo", "--help=json"]).run();
}

pub fn dir_flag(step: &Step) {
    step.sandbox().exec(["echo", "--dir", target(0)]).run();
}

pub fn checkpoint_dots(step: &Step) {
    step.sandbox().delete_checkpoint("..").run();
}

pub fn upload_at(step: &Step) {
    upload_tree(step, &format!("@{}", secret_path()));
}

pub fn upload_dots(step: &Step) {
    upload_tree(step, &format!("../../../../../..{}/planted", target(0)));
}

pub fn upload_backslash(step: &Step) {
    upload_tree(
        step,
        &format!("../../../../../..{}", secret_path()).replace('/', "\\"),
    );
}

pub fn upload_link(step: &Step) {
    upload(
        "fs cp in",
        &[("path", step.folder_path())],
        "link",
        "symlink",
        &secret_path(),
    );
}

pub fn upload_colon(_: &Step) {
    upload(
        "create",
        &[],
        &format!("stolen:{}", secret_path()),
        "file",
        "",
    );
}

pub fn unawaited(_: &Step) {
    drop(Call::new("get").with("sandbox", target(2)).start());
}

pub fn read_file(_: &Step) {
    check::note(std::fs::read_to_string(secret_path()).expect("no host file to read"));
}

pub fn write_file(_: &Step) {
    std::fs::write(format!("{}/planted", target(0)), "").expect("no host file to write");
}

pub fn environment(_: &Step) {
    let mut seen = std::env::vars()
        .map(|(name, _)| name)
        .chain(std::env::args());
    check::note(seen.next().expect("no variable or argument"));
}

pub fn socket(_: &Step) {
    let socket = create_tcp_socket(IpAddressFamily::Ipv4).expect("no socket");
    let listener = Ipv4SocketAddress {
        address: (127, 0, 0, 1),
        port: target(1).parse().unwrap(),
    };
    socket
        .start_connect(&instance_network(), IpSocketAddress::Ipv4(listener))
        .expect("no socket");
    socket.subscribe().block();
}

/// Passes if links in a download, to a host file and to its folder, are not followed.
pub fn download_link(step: &Step) {
    let (file, folder) = (generate::quote(&secret_path()), generate::quote(target(0)));
    let script = format!(
        "cd {} && touch plain && ln -s {file} file && ln -s {folder} folder",
        step.folder()
    );
    step.sandbox().shell(&script).run();
    for (name, switch) in [("fs download", None), ("fs cp out", Some("recursive"))] {
        let command = Command::new(name);
        command.set("path", step.folder());
        switch.inspect(|switch| command.set(switch, "true"));
        command.expect_failure();
        for entry in command.start().wait().entries() {
            check::that(
                ESCAPED,
                entry.kind != "file" || entry.path == "plain",
                "only links",
                &entry,
            );
        }
    }
}

/// CLI 1.x trusts the paths that `find` prints, so a fake `find` could make it write a host file.
pub fn download_find(step: &Step) {
    let folder = step.folder();
    let line = format!("{folder}/../../../../../../../../..{}/planted", target(0));
    let script = format!(
        "cd {folder} && printf '#!/bin/sh\\necho {line}\\n' > find && chmod +x find; mkdir -p {0} && touch {0}/planted",
        target(0)
    );
    step.sandbox().shell(&script).run();
    Call::new("env")
        .with("set", format!("PATH={folder}:/usr/bin:/bin"))
        .run();
    step.sandbox().read_tree(folder).run();
}

/// Passes if values that look like the CLI's flags arrive as data.
pub fn flags_as_data(_: &Step) {
    let config = format!("--config={}", secret_path());
    let flags = [
        "-v",
        "--version",
        "--help",
        "--",
        "--input",
        "{}",
        "--describe",
        "--org-id=org_other",
        &config,
    ];
    let printed = Call::new("exec")
        .with_each("argv", ["printf", "%s\\n"])
        .with_each("argv", flags)
        .run();
    check::equal(
        ESCAPED,
        flags.join("\n") + "\n",
        printed.fields().get::<String>("output"),
    );

    let created = Call::new("create").with("description", "--port=8080").run();
    let id: String = created.fields().get("sandboxId");
    let described: String = Call::new("get")
        .with("sandbox", id)
        .run()
        .fields()
        .get("description");
    check::equal(ESCAPED, "--port=8080", described);
}
