//! Runs the binary in a world of its own: a throwaway home and working folder, and no URL but
//! loopback ones.

#![allow(dead_code, reason = "not every test module needs every helper")]

mod cloud;
pub mod plugins;

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Output, Stdio};
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, kill_process};
use serde_json::Value;
use tempfile::TempDir;

pub use cloud::Cloud;

pub const BINARY: &str = env!("CARGO_BIN_EXE_fuzz-host");
pub const TEST_ORG: &str = "org_38uEd1JNXIe89KMPaOwx1WJW43o";
pub const FILE_ORG: &str = "org_2u8RgDTwcZWrZrZ3sZh24T5FCtz";

/// Only ends a test that would otherwise hang.
const PATIENCE: Duration = Duration::from_secs(180);

/// Nothing can listen here, and the CLI's own defaults are public hosts.
const NOWHERE: &str = "http://127.0.0.1:0";

pub fn checkout() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap()
}

/// The launcher of a real CLI, which scripts/setup installs.
pub fn real_cli(version: &str) -> String {
    let path = checkout().join(format!(".tools/bin/agentuity-{version}"));
    assert!(
        path.exists(),
        "{} is missing; run scripts/setup",
        path.display()
    );
    path.display().to_string()
}

pub struct World {
    folder: TempDir,
    /// Added to each command's environment.
    pub env: Vec<(String, String)>,
}

impl World {
    /// With no service and no login, for `--local` and for commands that call nothing.
    pub fn new() -> Self {
        let world = World {
            folder: tempfile::tempdir().unwrap(),
            env: Vec::new(),
        };
        fs::create_dir(world.path("home")).unwrap();
        world
    }

    /// Logged in to this emulator, which stands in for the real service.
    pub fn on(cloud: &Cloud) -> Self {
        World {
            env: cloud.env.clone(),
            ..World::new()
        }
    }

    /// A path under the working folder.
    pub fn path(&self, relative: &str) -> PathBuf {
        self.folder.path().join(relative)
    }

    pub fn write(&self, relative: &str, content: impl AsRef<[u8]>) {
        let path = self.path(relative);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, content).unwrap();
    }

    pub fn write_program(&self, relative: &str, script: &str) {
        // Written by another process, since a file that any thread's child holds open cannot be run.
        let install = r#"printf %s "$1" >"$0" && chmod +x "$0""#;
        let status = self
            .program("sh")
            .args(["-c", install, relative, script])
            .status();
        assert!(status.unwrap().success());
    }

    /// Empty if the file is not there.
    pub fn read(&self, relative: &str) -> String {
        String::from_utf8_lossy(&fs::read(self.path(relative)).unwrap_or_default()).into_owned()
    }

    /// Any program, in this world's folder and environment.
    pub fn program(&self, program: &str) -> Command {
        let cache = Path::new(env!("CARGO_TARGET_TMPDIR")).join("cache");
        let mut command = Command::new(program);
        command
            .current_dir(self.folder.path())
            .env_clear()
            .env("PATH", "/usr/bin:/bin")
            .env("HOME", self.path("home"))
            .env("XDG_CACHE_HOME", &cache)
            .env("BUN_RUNTIME_TRANSPILER_CACHE_PATH", cache.join("bun"))
            .env("FUZZ_HOST_STATE_DIR", self.path("state"))
            .env("AGENTUITY_SKIP_VERSION_CHECK", "1")
            .envs(
                [
                    "AGENTUITY_API_URL",
                    "AGENTUITY_CATALYST_URL",
                    "AGENTUITY_STREAM_URL",
                ]
                .map(|name| (name, NOWHERE)),
            )
            .envs(self.env.iter().cloned())
            .stdin(Stdio::null());
        command
    }

    /// `arguments` are split as a shell would.
    pub fn command(&self, arguments: &str) -> Command {
        let mut command = self.program(BINARY);
        command.args(shlex::split(arguments).unwrap());
        command
    }

    pub fn run(&self, arguments: &str) -> Ran {
        self.command(arguments).output().unwrap().into()
    }

    /// Runs with `--format json`, checks the exit status, and gives the report.
    #[track_caller]
    pub fn report(&self, arguments: &str, code: i32) -> Value {
        self.run(&format!("{arguments} --format json"))
            .exits(code)
            .json()
    }

    pub fn spawn(&self, arguments: &str) -> Running {
        Running(Some(
            self.command(arguments)
                .stdout(Stdio::piped())
                .stderr(Stdio::piped())
                .spawn()
                .unwrap(),
        ))
    }

    /// Waits until the record in this folder has an event of this kind.
    #[track_caller]
    pub fn await_event(&self, record: &str, event: &str) {
        wait_until(event, || {
            self.read(&format!("{record}/record.jsonl"))
                .contains(&format!("{{\"{event}\":"))
        });
    }
}

/// Killed if the test ends first.
pub struct Running(Option<Child>);

impl Running {
    pub fn signal(&self, signal: Signal) -> &Self {
        kill_process(Pid::from_child(self.0.as_ref().unwrap()), signal).unwrap();
        self
    }

    pub fn id(&self) -> u32 {
        self.0.as_ref().unwrap().id()
    }

    pub fn wait(mut self) -> Ran {
        self.0.take().unwrap().wait_with_output().unwrap().into()
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        if let Some(mut child) = self.0.take() {
            let _ = child.kill().and_then(|()| child.wait());
        }
    }
}

pub struct Ran {
    /// `None` after a signal.
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Ran {
    #[track_caller]
    pub fn exits(self, code: i32) -> Self {
        assert_eq!(self.code, Some(code), "\n{}\n{}", self.stderr, self.stdout);
        self
    }

    /// Checks that stderr has this text.
    #[track_caller]
    pub fn says(self, text: &str) -> Self {
        assert!(
            self.stderr.contains(text),
            "no {text:?} in:\n{}",
            self.stderr
        );
        self
    }

    /// Checks that stdout has this text.
    #[track_caller]
    pub fn prints(self, text: &str) -> Self {
        assert!(
            self.stdout.contains(text),
            "no {text:?} in:\n{}",
            self.stdout
        );
        self
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.stdout)
            .unwrap_or_else(|error| panic!("{error}:\n{}\n{}", self.stdout, self.stderr))
    }
}

impl From<Output> for Ran {
    fn from(output: Output) -> Self {
        let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
        Ran {
            code: output.status.code(),
            stdout: text(&output.stdout),
            stderr: text(&output.stderr),
        }
    }
}

#[track_caller]
pub fn wait_until(what: &str, mut happened: impl FnMut() -> bool) {
    let start = Instant::now();
    while !happened() {
        assert!(start.elapsed() < PATIENCE, "gave up waiting for {what}");
        std::thread::sleep(Duration::from_millis(10));
    }
}

/// The findings of a report that are bugs.
pub fn bugs(report: &Value) -> Vec<&Value> {
    let findings = report["findings"].as_array().unwrap().iter();
    findings
        .filter(|finding| finding["type"] == "bug")
        .collect()
}

/// One field of each item of a JSON array, as text.
#[track_caller]
pub fn column(items: &Value, field: &str) -> Vec<String> {
    let text = |value: &Value| {
        value
            .as_str()
            .map_or_else(|| value.to_string(), str::to_owned)
    };
    items
        .as_array()
        .unwrap()
        .iter()
        .map(|item| text(&item[field]))
        .collect()
}
