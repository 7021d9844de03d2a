//! The file API, archives, checkpoints and snapshots, with all that a command can plant.

use serde_json::json;

use crate::support::client::*;

/// A tree with modes, times, both kinds of link, a FIFO, a sparse file and locked folders.
const PLANT: &str = "mkdir -p empty a/b locked/in && printf 'one' >a/b/f && chmod 4751 a/b/f && ln a/b/f hard \
    && ln -s ./a//b/ tidy && ln -s /no/where dangling && mkfifo pipe && truncate -s 5M sparse && echo x >'sp ace ☃' \
    && echo deep >locked/in/f && echo long >$(printf %0200d 1) && touch -d 2020-01-02 a/b/f a && chmod 000 locked/in/f locked/in locked";
/// Describes every entry. It opens the locked ones to do so, after noting their modes.
const DESCRIBE: &str = "for p in locked locked/in locked/in/f; do stat -c %a $p; chmod 700 $p; done; \
    find . -mindepth 1 -printf '%p %y %m %n %u %l %Ts\\n' | sort; find . -type f -exec cksum {} + | sort; \
    chmod 000 locked/in/f locked/in locked";

#[apply(async_test!)]
async fn a_checkpoint_and_a_snapshot_bring_back_the_exact_tree() {
    let (_emulator, client) = start().await;
    let sandbox = client.create(json!({})).await;
    sandbox.sh(PLANT).await;
    let before = sandbox.sh(DESCRIBE).await;
    sandbox
        .post("/sandbox/$S/checkpoint", json!({"name": "v 1"}))
        .await
        .data();
    let snapshot = sandbox
        .post("/sandbox/$S/snapshot", json!({"name": "base"}))
        .await
        .data();
    assert_eq!(sandbox.sh(DESCRIBE).await, before, "saving changes nothing");

    sandbox.sh("rm -r a pipe; mkdir pipe; mkfifo a; echo two >hard; echo new >empty/new; chmod 000 empty .").await;
    sandbox
        .post("/sandbox/$S/checkpoint/v%201/restore", json!(null))
        .await
        .data();
    assert_eq!(sandbox.sh(DESCRIBE).await, before);

    sandbox
        .call("DELETE", "/sandbox/$S", json!(null))
        .await
        .data();
    let copy = client
        .create(json!({"snapshot": snapshot["snapshotId"]}))
        .await;
    assert_eq!(copy.sh(DESCRIBE).await, before);
    assert_eq!(
        copy.sh("echo more >>hard; cat a/b/f; du -k sparse").await,
        "onemore\n0\tsparse\n"
    );
}

#[apply(async_test!)]
async fn archives_carry_modes_links_and_empty_folders_both_ways() {
    let (_emulator, client) = start().await;
    let sandbox = client.create(json!({})).await;
    sandbox.sh("mkdir -p t/empty t/d && echo x >'t/d/é f' && chmod 750 t/d t/d/* && ln -s /no/where t/link").await;
    let describe = async |folder| {
        sandbox
            .sh(&format!(
                "cd {folder}; find . -mindepth 1 -printf '%p %y %m %l\\n' | sort; cat d/*"
            ))
            .await
    };
    for format in ["tar.gz", "zip"] {
        let archive = sandbox
            .get(&format!("/fs/download/$S?path=t&format={format}"))
            .await
            .bytes;
        client
            .send(
                "POST",
                &format!("/fs/upload/{}?path={format}", sandbox.id),
                archive,
            )
            .await
            .data();
        assert_eq!(describe(format).await, describe("t").await);
    }
}

#[apply(async_test!)]
async fn a_bad_archive_is_refused_with_its_cause() {
    let (_emulator, client) = start().await;
    let sandbox = client.create(json!({"resources": {"disk": "16Mi"}})).await;
    let upload = async |archive: Vec<u8>| {
        client
            .send(
                "POST",
                &format!("/fs/upload/{}?path=in", sandbox.id),
                archive,
            )
            .await
    };
    sandbox.sh("touch f; tar czPf up.tgz --transform s,f,../up, f; truncate -s 9M a b; tar czf bomb.tgz a b; rm a b").await;

    upload(b"plain text".into())
        .await
        .assert_refused(400, "not a tar.gz");
    upload(sandbox.read("up.tgz").await.bytes)
        .await
        .assert_refused(400, "../up");

    upload(sandbox.read("bomb.tgz").await.bytes)
        .await
        .assert_refused(413, "disk");
}

#[apply(async_test!)]
async fn links_inside_the_sandbox_work_as_a_command_sees_them() {
    let (_emulator, client) = start().await;
    let sandbox = client.create(json!({})).await;
    sandbox.sh("mkdir real; ln -s /home/agentuity/real absolute; ln -s ../agentuity/real up; ln -s /tmp tmp; ln -s loop loop").await;

    for folder in ["absolute", "up", "tmp"] {
        sandbox
            .write(&format!("{folder}/f"), folder.as_bytes())
            .await
            .data();
        assert_eq!(
            sandbox
                .sh(&format!("echo ' too' >>{folder}/f; cat {folder}/f"))
                .await,
            format!("{folder} too\n")
        );
    }
    sandbox
        .read("loop")
        .await
        .assert_refused(400, "symbolic links");
    let listed = sandbox.get("/fs/list/$S").await.data();
    assert_eq!(listed["files"][0]["linkTarget"], "/home/agentuity/real");
    sandbox
        .post("/fs/rm/$S", json!({"path": "absolute"}))
        .await
        .data();
    assert_eq!(sandbox.sh("ls real").await, "f\n");
}

#[apply(async_test!)]
async fn fifos_locked_folders_and_very_deep_trees_do_not_stop_a_file_call() {
    let (_emulator, client) = start().await;
    let sandbox = client.create(json!({})).await;
    sandbox.sh(PLANT).await;

    sandbox.read("pipe").await.assert_refused(400, "pipe");
    sandbox
        .write("pipe", b"x")
        .await
        .assert_refused(400, "pipe");
    assert_eq!(sandbox.read("locked/in/f").await.bytes, b"deep\n");
    assert_eq!(
        sandbox.get("/fs/list/$S?path=locked").await.data()["files"][0]["mode"],
        "0000"
    );
    sandbox
        .post("/fs/rmdir/$S", json!({"path": "locked"}))
        .await
        .assert_refused(400, "not empty");

    sandbox
        .try_sh("mkdir -p locked2/$(printf 'd/%.0s' $(seq 3000))")
        .await;
    assert_eq!(
        sandbox
            .post("/sandbox/$S/checkpoint", json!({"name": "deep"}))
            .await
            .status,
        400
    );
    for path in ["locked", "locked2"] {
        assert_eq!(
            sandbox
                .post("/fs/rmdir/$S", json!({"path": path, "recursive": true}))
                .await
                .json["found"],
            true
        );
    }
    sandbox.sh("test ! -e locked && test ! -e locked2").await;
    sandbox.sh("truncate -s 900M huge1 huge2").await;
    sandbox
        .post("/sandbox/$S/checkpoint", json!({"name": "sparse"}))
        .await
        .assert_refused(413, "disk");
}
