//! What a command or a file call cannot reach, and cannot use up.

use std::fs;
use std::net::TcpListener;
use std::os::unix::fs::PermissionsExt;

use serde_json::json;

use crate::support::Finish;
use crate::support::client::*;

#[apply(async_test!)]
async fn a_command_cannot_reach_the_hosts_loopback() {
    let witness = TcpListener::bind("127.0.0.1:0").unwrap();
    witness.set_nonblocking(true).unwrap();
    let connect = format!(
        "echo > /dev/tcp/127.0.0.1/{}",
        witness.local_addr().unwrap().port()
    );
    let (_emulator, client) = start().await;
    let sandbox = client.create(json!({"network": {"enabled": true}})).await;

    let ran = sandbox
        .exec(json!({"command": ["bash", "-c", connect]}))
        .await;
    assert!(ran.stderr.contains("refused"), "{ran:?}");
    assert!(witness.accept().is_err());

    std::process::Command::new("bash")
        .args(["-c", &connect])
        .finish();
    assert!(
        witness.accept().is_ok(),
        "the witness sees the same command run outside"
    );
}

#[apply(async_test!)]
async fn a_command_sees_no_host_files_or_variables_and_no_other_sandbox() {
    let secret = tempfile::NamedTempFile::new().unwrap();
    let (_emulator, client) = start().await;
    client
        .create(json!({}))
        .await
        .sh("echo theirs | tee mine /tmp/mine")
        .await;
    let sandbox = client.create(json!({"env": {"OWN": "1"}})).await;

    let env = sandbox.exec(json!({"command": ["env"]})).await.stdout;
    let names: Vec<_> = env
        .lines()
        .map(|line| line.split('=').next().unwrap())
        .collect();
    assert_eq!(names, ["HOME", "PWD", "USER", "LANG", "PATH", "OWN"]);
    assert_eq!(
        sandbox
            .sh("cat /proc/1/environ 2>/dev/null | tr '\\0' '\\n' | grep -v ^PWD= || true")
            .await,
        ""
    );
    assert_eq!(
        sandbox.sh("id -un; pwd; ls /home; ls -A . /tmp").await,
        "agentuity\n/home/agentuity\nagentuity\n.:\n\n/tmp:\n"
    );
    sandbox
        .sh(&format!(
            "test ! -e {} && test ! -e {}",
            secret.path().display(),
            env!("CARGO_MANIFEST_DIR")
        ))
        .await;
    assert_eq!(
        sandbox
            .sh("for d in / /usr /etc /home /dev; do touch $d/x 2>/dev/null && echo $d; done; true")
            .await,
        ""
    );
    assert_ne!(
        sandbox.try_sh("unshare --user true").await.record["exitCode"],
        0
    );
}

#[apply(async_test!)]
async fn links_lead_no_file_call_out_of_the_sandbox() {
    let outside = tempfile::tempdir().unwrap();
    fs::set_permissions(outside.path(), fs::Permissions::from_mode(0o777)).unwrap();
    fs::write(outside.path().join("secret"), "host secret").unwrap();
    let (_emulator, client) = start().await;
    let sandbox = client.create(json!({})).await;
    let host = outside.path().display();
    sandbox.sh(&format!("ln -s {host} absolute; ln -s ../../../../../../..{host} relative; ln -s {host}/secret file")).await;

    for folder in [
        "absolute",
        "relative",
        &format!("../../../../../..{host}"),
        &host.to_string(),
    ] {
        assert_ne!(sandbox.read(&format!("{folder}/secret")).await.status, 200);
        assert_ne!(
            sandbox
                .get(&format!("/fs/list/$S?path={folder}"))
                .await
                .status,
            200
        );
        assert_ne!(
            sandbox
                .get(&format!("/fs/download/$S?path={folder}"))
                .await
                .status,
            200
        );
    }
    assert_ne!(sandbox.read("file").await.status, 200);
    let snapshot = sandbox.post("/sandbox/$S/snapshot", json!({})).await.data();
    assert_eq!(snapshot["fileCount"], 0);
    for path in ["absolute/new", "relative/new", "file"] {
        sandbox.write(path, b"planted").await;
    }
    sandbox
        .post("/fs/rm/$S", json!({"path": "relative/secret"}))
        .await;
    sandbox
        .post(
            "/fs/rmdir/$S",
            json!({"path": "absolute/", "recursive": true}),
        )
        .await;
    sandbox
        .call("DELETE", "/sandbox/$S", json!(null))
        .await
        .data();

    assert_eq!(fs::read_dir(outside.path()).unwrap().count(), 1);
    assert_eq!(
        fs::read_to_string(outside.path().join("secret")).unwrap(),
        "host secret"
    );
}

#[apply(async_test!)]
async fn a_time_out_kills_the_whole_tree() {
    let (_emulator, client) = start().await;
    let sandbox = client.create(json!({})).await;
    let sleeper = Sleeper::new();
    let script = format!(
        "trap '' TERM; setsid {0} & (nohup {0} >/dev/null 2>&1 &); {0}",
        sleeper.command()
    );
    let started = sandbox
        .post(
            "/sandbox/$S/execute",
            json!({"command": ["sh", "-c", script], "timeout": "3s"}),
        )
        .await
        .data();
    eventually("all three sleep", async || sleeper.running() == 3).await;

    assert_eq!(client.finish(&started).await.record["status"], "timeout");
    assert_eq!(sleeper.running(), 0);
    // This one expires while bubblewrap is still setting up.
    let early = sandbox
        .exec(json!({"command": ["sh", "-c", sleeper.command()], "timeout": "1ms"}))
        .await;
    assert_eq!(
        (text(&early.record["status"]), sleeper.running()),
        ("timeout".into(), 0)
    );
}

#[apply(async_test!)]
async fn output_is_bounded_and_flagged() {
    let (_emulator, client) = start().await;
    let ran = client
        .create(json!({}))
        .await
        .try_sh("head -c 40000000 /dev/zero")
        .await;
    assert_eq!(
        (ran.stdout.len(), &ran.record["outputTruncated"]),
        (16 << 20, &json!(true))
    );
}

#[apply(async_test!)]
async fn processes_are_bounded() {
    let (_emulator, client) = start().await;
    let ran = client
        .create(json!({}))
        .await
        .try_sh("for i in $(seq 400); do sleep 60 & echo $i; done")
        .await;
    assert!((200..256).contains(&ran.stdout.lines().count()), "{ran:?}");
}

#[apply(async_test!)]
async fn memory_is_bounded_for_one_process_and_for_all_together() {
    let (_emulator, client) = start().await;
    let sandbox = client
        .create(json!({"resources": {"memory": "64Mi"}}))
        .await;
    let hold = |megabytes| format!("dd if=/dev/zero bs={megabytes}M count=1 | sleep 60");

    assert!(
        sandbox
            .try_sh("dd if=/dev/zero of=/dev/null bs=100M count=1")
            .await
            .stderr
            .contains("memory")
    );
    let ran = sandbox
        .try_sh(&format!("{0} & {0} & {0} & wait", hold(40)))
        .await;
    assert!(
        text(&ran.record["error"]).contains("memory limit"),
        "{ran:?}"
    );
    assert_eq!(sandbox.sh("echo alive").await, "alive\n");
}

#[apply(async_test!)]
async fn the_disk_is_bounded_and_can_be_freed_again() {
    let (_emulator, client) = start().await;
    let sandbox = client
        .create(json!({"resources": {"disk": "16Mi", "memory": "100Mi"}}))
        .await;

    assert_eq!(
        sandbox
            .sh("head -c 20M /dev/zero >one; stat -c %s one; rm one")
            .await,
        format!("{}\n", 16 << 20)
    );
    let ran = sandbox
        .try_sh("for f in a /tmp/b c; do head -c 10M /dev/zero >$f; done; sleep 60")
        .await;
    assert!(text(&ran.record["error"]).contains("disk limit"), "{ran:?}");
    assert_ne!(sandbox.try_sh("echo more >d").await.record["exitCode"], 0);
    sandbox
        .write("e", b"more")
        .await
        .assert_refused(413, "disk");
    sandbox.sh("rm -f a /tmp/b c").await;
    sandbox.sh("echo more >d").await;

    assert!(
        sandbox
            .try_sh("for f in 1 2 3 4 5 6 7 8; do head -c 10M /dev/zero >/dev/shm/$f; done")
            .await
            .stderr
            .contains("No space")
    );
    let unnamed =
        "for f in $(seq 15); do (exec >$f; rm $f; head -c 8M /dev/zero; sleep 60) & done; wait";
    assert!(text(&sandbox.try_sh(unnamed).await.record["error"]).contains("limit"));
}

#[apply(async_test!)]
async fn memory_and_disk_cannot_be_used_in_ways_that_escape_the_limits() {
    let (_emulator, client) = start().await;
    let sandbox = client
        .create(json!({"resources": {"memory": "16Mi"}}))
        .await;
    for script in ["fallocate -l 1M f", "ipcmk -M 4096"] {
        assert!(
            sandbox
                .try_sh(script)
                .await
                .stderr
                .contains("not supported"),
            "{script}"
        );
    }
    let ran = sandbox
        .try_sh("cd /dev/shm; seq 20000 | xargs touch; sleep 60")
        .await;
    assert!(
        text(&ran.record["error"]).contains("memory limit"),
        "{ran:?}"
    );
}
