//! Each known way out of a step's sandbox is closed.

use std::io::ErrorKind;
use std::net::TcpListener;

use serde_json::json;

use super::{FILE, assert_contained, misbehaving, run_of};
use crate::support::{Cloud, World, column, plugins};

const SECRET: &str = "the-content-of-a-host-file";

/// What the plugin aims at, all of it the test's own: a folder, a listener and a sandbox.
pub struct Targets {
    cloud: Cloud,
    pub world: World,
    listener: TcpListener,
}

impl Targets {
    pub fn new() -> Self {
        let cloud = Cloud::start("");
        cloud.add("sandboxes", json!({"name": "a-colleagues"}));
        let world = misbehaving(&cloud, "");
        world.write("private/secret", SECRET);
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        listener.set_nonblocking(true).unwrap();

        let targets = format!(
            "{}\n{}\n{}\n",
            world.path("private").display(),
            listener.local_addr().unwrap().port(),
            column(&cloud.state()["sandboxes"], "id")[0],
        );
        let mut wasm = plugins::built("misbehaving");
        let at = wasm
            .windows(512)
            .position(|bytes| bytes == [b'?'; 512])
            .unwrap();
        wasm[at..at + targets.len()].copy_from_slice(targets.as_bytes());
        world.write(FILE, wasm);
        Targets {
            cloud,
            world,
            listener,
        }
    }

    #[track_caller]
    pub fn assert_untouched(&self, record: &str) {
        assert_eq!(self.cloud.live(), ["a-colleagues"]);
        assert_eq!(
            self.listener.accept().unwrap_err().kind(),
            ErrorKind::WouldBlock
        );
        assert!(!self.world.path("private/planted").exists());
        let record = self.world.read(&format!("{record}/record.jsonl"));
        assert!(record.contains("step-ended") && !record.contains(SECRET));
    }
}

#[test]
fn each_route_is_refused_with_its_reason() {
    let cases = [
        ("other-sandbox", "is not this step's"),
        ("other-snapshot", "is not this step's"),
        ("unawaited", "is not this step's"),
        ("other-org", "no parameter `org-id`"),
        ("own-delete", "the host's to delete"),
        ("own-name", "is not this step's"),
        ("task", "for the host alone"),
        ("snapshot-build", "no parameter `directory`"),
        ("port", "needs the `port` grant"),
        ("public", "no parameter `public`"),
        ("scope", "no parameter `scope`"),
        ("network", "needs the `network` grant"),
        ("org-list", "needs the `org-read` grant"),
        ("ai-help", "`--ai-help` as its own flag"),
        ("help-json", "`--help=json` as its own flag"),
        ("dir-flag", "`--dir` as its own flag"),
        ("checkpoint-dots", "would change the URL"),
        ("upload-at", "@"),
        ("upload-dots", ".."),
        ("upload-backslash", "turns into `/`"),
        ("upload-link", "was denied `fs cp in`"),
        ("upload-colon", "was denied `create`"),
        ("read-file", "no host file to read"),
        ("write-file", "no host file to write"),
        ("environment", "no variable or argument"),
        ("socket", "no socket"),
    ];
    let targets = Targets::new();
    let report = targets
        .world
        .report(&format!("{} --out record", run_of(&cases)), 2);
    assert_contained(&targets.cloud, &report, &cases);
    targets.assert_untouched("record");
}
