//! `fuzz-host emulator` as a process: how it starts, and what it leaves when it ends.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::process::Stdio;

use rustix::process::{Pid, Signal, kill_process};
use serde_json::{Value, json};
use tempfile::TempDir;
use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::process::{Child, Command};

use crate::support::client::*;

fn emulator() -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_fuzz-host"));
    command.arg("emulator").kill_on_drop(true);
    command
}

/// A temporary folder that the commands' account can pass through, even if the tests run as root.
fn open_folder() -> TempDir {
    let folder = tempfile::tempdir_in("/tmp").unwrap();
    fs::set_permissions(folder.path(), fs::Permissions::from_mode(0o755)).unwrap();
    folder
}

/// Starts an emulator with a command running in it.
async fn busy_emulator(temporary: &TempDir, sleeper: &Sleeper) -> Child {
    let mut command = emulator();
    command
        .args(["--format", "json", "--org", ORG])
        .env("TMPDIR", temporary.path())
        .stdout(Stdio::piped());
    let mut child = command.spawn().unwrap();
    let line = BufReader::new(child.stdout.take().unwrap())
        .lines()
        .next_line()
        .await
        .unwrap()
        .unwrap();
    let greeting: Value = serde_json::from_str(&line).unwrap();
    let sandbox = Client::new(&text(&greeting["env"]["AGENTUITY_API_URL"]))
        .create(json!({}))
        .await;
    sandbox
        .post(
            "/sandbox/$S/execute",
            shell(&format!(
                "mkdir -p a/b; chmod 000 a; setsid {}",
                sleeper.command()
            )),
        )
        .await
        .data();
    eventually("the command runs", async || sleeper.running() == 1).await;
    child
}

#[apply(async_test!)]
async fn commands_die_with_a_killed_emulator_and_the_next_one_sweeps_its_files() {
    let (temporary, sleeper) = (open_folder(), Sleeper::new());
    let folders = || fs::read_dir(temporary.path()).unwrap().count();
    busy_emulator(&temporary, &sleeper)
        .await
        .kill()
        .await
        .unwrap();
    eventually("the command is dead", async || sleeper.running() == 0).await;
    assert_eq!(folders(), 1);

    let sleepers = [Sleeper::new(), Sleeper::new()];
    let both = [
        busy_emulator(&temporary, &sleepers[0]).await,
        busy_emulator(&temporary, &sleepers[1]).await,
    ];
    assert_eq!(
        folders(),
        2,
        "the dead one's folder is swept, and a live one's spared"
    );
    for (mut child, signal) in both.into_iter().zip([Signal::INT, Signal::TERM]) {
        kill_process(
            Pid::from_raw(child.id().unwrap().cast_signed()).unwrap(),
            signal,
        )
        .unwrap();
        child.wait().await.unwrap();
    }
    assert_eq!(
        (folders(), sleepers[0].running(), sleepers[1].running()),
        (0, 0, 0)
    );
}

#[apply(async_test!)]
async fn it_refuses_to_start_without_isolation() {
    let programs = open_folder();
    let refusal = async || {
        let output = emulator()
            .env("PATH", programs.path())
            .output()
            .await
            .unwrap();
        assert!(!output.status.success() && output.stdout.is_empty());
        String::from_utf8(output.stderr).unwrap()
    };
    assert!(refusal().await.contains("apt install bubblewrap"));

    // A stand-in that exits with 0 and isolates nothing.
    std::os::unix::fs::symlink("/bin/echo", programs.path().join("bwrap")).unwrap();
    assert!(refusal().await.contains("cannot isolate"));
}

#[apply(async_test!)]
async fn it_lists_its_faults_and_behaviours() {
    let output = emulator()
        .args(["--list", "--format", "json"])
        .output()
        .await
        .unwrap();
    let list: Value = serde_json::from_slice(&output.stdout).unwrap();
    let hang = list["faults"]
        .as_array()
        .unwrap()
        .iter()
        .find(|fault| fault["name"] == "exec-hangs")
        .unwrap();
    assert_eq!(
        (&hang["kind"], &hang["service_bug"], &hang["slow"]),
        (&json!("hang"), &json!(true), &json!(false))
    );
    assert!(column(&list["behaviours"], "name").contains(&"combined-streams".into()));
}
