//! Runs the binary in a world of its own: a throwaway home and working folder, a fixed seed,
//! and no URL but loopback ones.

pub mod client;
mod cloud;
pub mod mock;
pub mod plugins;
mod process;
mod proxy;
mod waiting;
pub mod webhook;

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Once;
use std::time::Duration;

pub use cloud::Cloud;
pub use macro_rules_attribute::apply;
pub use process::{Finish, Ran, Running};
pub use proxy::{Proxy, cut_reply, endless_reply, refusal};
use serde_json::Value;
use tempfile::TempDir;
pub(crate) use waiting::async_test;
pub use waiting::{LONG_PATIENCE, PATIENCE, at_once, eventually, wait_until};

pub const BINARY: &str = env!("CARGO_BIN_EXE_fuzz-host");
pub const TEST_ORG: &str = "org_38uEd1JNXIe89KMPaOwx1WJW43o";
pub const FILE_ORG: &str = "org_2u8RgDTwcZWrZrZ3sZh24T5FCtz";

/// The seed of every run that is given no `--seed`, so that a failure repeats.
const SEED: &str = "1";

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

/// The SDK that is installed with the newest CLI.
pub fn real_sdk() -> PathBuf {
    checkout().join(".tools/cli-2.0.21/node_modules/@agentuity/server")
}

pub struct World {
    folder: TempDir,
    /// Added to each command's environment.
    pub env: Vec<(String, String)>,
    patience: Duration,
}

impl World {
    /// With no service and no login, for `--local` and for commands that call nothing.
    pub fn new() -> Self {
        let world = World {
            folder: tempfile::tempdir().unwrap(),
            env: Vec::new(),
            patience: PATIENCE,
        };
        fs::create_dir(world.path("home")).unwrap();
        // With an empty cache, each test that starts early would compile the bundled plugins.
        static COMPILED: Once = Once::new();
        COMPILED.call_once_force(|_| _ = world.run("list").exits(0));
        world
    }

    /// Gives each command `LONG_PATIENCE`.
    pub fn patient(self) -> Self {
        World {
            patience: LONG_PATIENCE,
            ..self
        }
    }

    /// With bun and the newest CLI on PATH.
    pub fn with_tools(mut self) -> Self {
        self.env.push((
            "PATH".into(),
            format!("{}/.tools/bin:/usr/bin:/bin", checkout().display()),
        ));
        self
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
            .env("FUZZ_HOST_SEED", SEED)
            .env("AGENTUITY_SKIP_VERSION_CHECK", "1")
            .envs(
                [
                    "AGENTUITY_API_URL",
                    "AGENTUITY_CATALYST_URL",
                    "AGENTUITY_STREAM_URL",
                ]
                .map(|name| (name, NOWHERE)),
            )
            .envs(self.env.iter().cloned());
        command
    }

    /// `arguments` are split as a shell would.
    pub fn command(&self, arguments: &str) -> Command {
        let mut command = self.program(BINARY);
        command.args(shlex::split(arguments).unwrap());
        command
    }

    #[track_caller]
    pub fn run(&self, arguments: &str) -> Ran {
        self.command(arguments).finish_within(self.patience)
    }

    /// Runs with `--format json`, checks the exit status, and gives the report.
    #[track_caller]
    pub fn report(&self, arguments: &str, code: i32) -> Value {
        self.run(&format!("{arguments} --format json"))
            .exits(code)
            .json()
    }

    pub fn spawn(&self, arguments: &str) -> Running {
        Running::piped(&mut self.command(arguments))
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

pub fn write_program(path: &Path, script: &str) {
    // Another process writes it. If this one did, a child that another thread is starting could
    // inherit the open file, and Linux refuses to run a file that is open for writing.
    let install = r#"printf %s "$1" >"$0" && chmod +x "$0""#;
    Command::new("sh")
        .args(["-c", install])
        .arg(path)
        .arg(script)
        .finish()
        .exits(0);
}

/// The last case in a task's description, given as JSON.
pub fn case_in(task: &str) -> &str {
    let case = &task[task.rfind("case1.").unwrap()..];
    case.split('\\').next().unwrap()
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
