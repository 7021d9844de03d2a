//! The healthy service: access, listings, commands, timers and tasks.

use emulator::Options;
use serde_json::json;

use crate::support::client::*;

#[apply(async_test!)]
async fn a_request_needs_a_key_and_sees_only_its_org() {
    let (_emulator, client) = start().await;
    let sandbox = client.create(json!({})).await;

    let keyless = client
        .http
        .get(format!("{}/cli/region", client.url))
        .send()
        .await
        .unwrap();
    assert_eq!(keyless.status(), 401);
    let stranger = client.get("/cli/sandbox?orgId=org_else").await;
    stranger.assert_refused(403, "org_else");
    assert!(stranger.session.unwrap().starts_with("sess_"));
    sandbox
        .get(&format!("/sandbox/$S?orgId={OTHER_ORG}"))
        .await
        .assert_refused(404, &sandbox.id);
    assert_eq!(
        client
            .get(&format!("/cli/sandbox?orgId={OTHER_ORG}"))
            .await
            .data()["total"],
        0
    );
}

#[apply(async_test!)]
async fn the_path_gives_the_region() {
    let (_emulator, client) = start().await;
    client.post("/sandbox", json!({})).await.data();
    client.post("/region/usw/sandbox", json!({})).await.data();
    client
        .post("/region/mars/sandbox", json!({}))
        .await
        .assert_refused(404, "mars");
    assert_eq!(
        column(
            &client.get("/cli/sandbox").await.data()["sandboxes"],
            "region"
        ),
        ["usw", "usc"]
    );
}

#[apply(async_test!)]
async fn a_bad_creation_is_refused_and_leaves_nothing() {
    let (emulator, client) = start().await;
    for (request, naming) in [
        (json!({"runtime": "cobol"}), "cobol"),
        (json!({"resources": {"memory": "lots"}}), "lots"),
        (json!({"resources": {"cpu": "-1"}}), "cpu"),
        (json!({"timeout": {"idle": "soon"}}), "soon"),
        (json!({"env": {"A=B": "c"}}), "A=B"),
        (json!({"files": [{"path": "f", "content": "!"}]}), "base64"),
        (json!({"name": 7}), "name"),
    ] {
        client
            .post("/sandbox", request)
            .await
            .assert_refused(400, naming);
    }
    assert_eq!(emulator.live(), [""; 0]);
}

#[apply(async_test!)]
async fn pages_cover_a_listing_once_in_order() {
    let (_emulator, client) = start().await;
    let names: Vec<_> = (0..105).map(|index| format!("box-{index:03}")).collect();
    for (index, name) in names.iter().enumerate() {
        let status = if index % 5 == 0 { "paused" } else { "idle" };
        client
            .post(
                "/_emulator/sandboxes",
                json!({"name": name, "age": format!("{}h", index + 1), "status": status}),
            )
            .await
            .data();
    }
    let list = async |query: &str| client.get(&format!("/cli/sandbox?{query}")).await.data();
    let page = async |query: &str| column(&list(query).await["sandboxes"], "name");

    assert_eq!(page("").await, names[..50]);
    assert_eq!(
        [page("limit=500").await, page("offset=100").await].concat(),
        names
    );
    assert_eq!(
        page("sort=name&direction=desc&limit=2&offset=1").await,
        ["box-103", "box-102"]
    );
    assert_eq!(list("status=paused&limit=1").await["total"], 21);
    assert_eq!(page("name=x-10").await, names[100..]);
    client
        .get("/cli/sandbox?sort=colour")
        .await
        .assert_refused(400, "colour");
}

#[apply(async_test!)]
async fn arguments_exit_codes_and_both_streams_come_back_exactly() {
    let (_emulator, client) = start().await;
    let sandbox = client.create(json!({})).await;
    let argv = json!([
        "sh",
        "-c",
        "printf '[%s]' \"$@\"; cat; echo err >/dev/stderr; exit 200",
        "sh",
        "",
        "a b",
        "$HOME",
        "--x"
    ]);
    let ran = sandbox.exec(json!({"command": argv})).await;
    assert_eq!(
        (&*ran.stdout, &*ran.stderr, &ran.record["exitCode"]),
        ("[][a b][$HOME][--x]", "err\n", &json!(200))
    );
    assert_eq!(sandbox.try_sh("kill -9 $$").await.record["exitCode"], 137);
    for program in ["no-such-program", "A=b", "--version"] {
        assert_eq!(
            sandbox.exec(json!({"command": [program]})).await.record["exitCode"],
            127
        );
    }
}

#[apply(async_test!)]
async fn a_second_exec_is_refused_and_delete_cancels_the_first() {
    let (_emulator, client) = start().await;
    let sandbox = client.create(json!({})).await;
    let first = sandbox
        .post("/sandbox/$S/execute", shell("sleep 60"))
        .await
        .data();
    sandbox
        .post("/sandbox/$S/execute", shell("true"))
        .await
        .assert_refused(409, "busy");
    assert_eq!(sandbox.status().await, "running");

    sandbox
        .call("DELETE", "/sandbox/$S", json!(null))
        .await
        .data();
    assert_eq!(client.finish(&first).await.record["status"], "cancelled");
    sandbox
        .post("/sandbox/$S/execute", shell("true"))
        .await
        .assert_refused(404, &sandbox.id);
}

#[apply(async_test!)]
async fn a_job_stands_still_while_paused_and_is_asked_to_stop() {
    let (_emulator, client) = start().await;
    let sandbox = client.create(json!({})).await;
    let script = "trap 'echo bye; exit' TERM; while :; do echo >>beat; sleep 0.02; done";
    let job = sandbox
        .post("/sandbox/sandboxes/$S/jobs", shell(script))
        .await
        .data();
    let beats = async || sandbox.read("beat").await.bytes.len();
    eventually("the job starts", async || {
        sandbox.read("beat").await.status == 200
    })
    .await;

    sandbox.post("/sandbox/$S/pause", json!(null)).await.data();
    eventually("the job stands still", async || {
        let before = beats().await;
        tokio::time::sleep(std::time::Duration::from_millis(300)).await;
        beats().await == before
    })
    .await;
    let frozen = beats().await;
    assert_eq!(
        sandbox
            .post("/sandbox/$S/execute", shell("true"))
            .await
            .json["autoResumed"],
        true
    );
    eventually("the job goes on", async || beats().await > frozen).await;

    let stopped = sandbox
        .call(
            "DELETE",
            &format!("/sandbox/sandboxes/$S/jobs/{}", text(&job["jobId"])),
            json!(null),
        )
        .await
        .data();
    assert_eq!(stopped["status"], "cancelled");
    assert_eq!(
        client.get(&text(&job["stdoutStreamUrl"])).await.bytes,
        b"bye\n"
    );
}

#[apply(async_test!)]
async fn a_oneshot_reads_its_input_and_ends_its_sandbox() {
    let (emulator, client) = start().await;
    let input = text(&client.post("/streams", json!({})).await.json["id"]);
    let command = json!({"exec": ["sh", "-c", "cat - f; exit 3"], "mode": "oneshot", "files": [{"path": "f", "content": "ZmlsZQ=="}]});
    let created = client
        .post(
            "/sandbox",
            json!({"command": command, "stream": {"stdin": input}}),
        )
        .await
        .data();
    client
        .send("PUT", &format!("/streams/{input}"), "typed ")
        .await
        .data();

    assert_eq!(client.finish(&created).await.stdout, "typed file");
    let status = client
        .get(&format!("/sandbox/status/{}", text(&created["sandboxId"])))
        .await
        .data();
    assert_eq!(
        (&status["status"], &status["exitCode"]),
        (&json!("terminated"), &json!(3))
    );
    assert_eq!(emulator.live(), [""; 0]);
}

#[apply(async_test!)]
async fn idle_and_paused_time_outs_expire_but_not_during_a_command() {
    let (_emulator, client) = start().await;
    let paused = client.create(json!({"timeout": {"paused": "100ms"}})).await;
    assert!(paused.post("/sandbox/$S/pause", json!(null)).await.json["terminatesAt"].is_string());
    let idle = client
        .create(json!({"timeout": {"idle": "1s"}, "command": {"exec": ["sleep", "1.5"]}}))
        .await;

    for sandbox in [&paused, &idle] {
        assert_eq!(
            sandbox
                .get("/sandbox/$S?waitForStatus=terminated&waitMs=30000")
                .await
                .data()["status"],
            "terminated"
        );
    }
    assert_eq!(
        column(
            &idle.get("/sandbox/sandboxes/$S/executions").await.data()["executions"],
            "status"
        ),
        ["completed"]
    );
    assert_eq!(
        column(
            &paused.get("/sandbox/sandboxes/$S/events").await.data()["events"],
            "type"
        ),
        ["create", "pause", "destroy"]
    );
}

#[apply(async_test!)]
async fn only_the_latest_ended_sandboxes_are_remembered() {
    let (_emulator, client) = start().await;
    for _ in 0..300 {
        client
            .create(json!({}))
            .await
            .call("DELETE", "/sandbox/$S", json!(null))
            .await
            .data();
    }
    let state = async || client.get("/_emulator/state").await.json;
    eventually("the oldest are forgotten", async || {
        state().await["sandboxes"].as_array().unwrap().len() == 256
    })
    .await;
    assert_eq!(
        (&state().await["total_created"], &state().await["peak_live"]),
        (&json!(300), &json!(1))
    );
}

#[apply(async_test!)]
async fn tasks_outlive_the_emulator_in_their_file() {
    let folder = tempfile::tempdir().unwrap();
    let with_file = || Options {
        tasks_file: Some(folder.path().join("tasks.json")),
        ..options()
    };
    let (emulator, client) = start_with(with_file()).await;
    let epic = client
        .post(
            "/task",
            json!({"title": "epic", "type": "epic", "tag_ids": ["sandbox"]}),
        )
        .await
        .data();
    let id = text(&epic["id"]);
    client
        .post(
            "/task",
            json!({"title": "child", "type": "bug", "parent_id": id, "metadata": {"seed": "1"}}),
        )
        .await
        .data();
    client
        .send("PATCH", &format!("/task/{id}"), r#"{"description": "new"}"#)
        .await
        .data();
    client
        .post("/task", json!({"title": "x".repeat(1025), "type": "bug"}))
        .await
        .assert_refused(400, "title");
    client
        .post(
            "/task",
            json!({"title": "t", "type": "bug", "parent_id": "task_0"}),
        )
        .await
        .assert_refused(404, "task_0");
    let filed = emulator.tasks();
    emulator.shutdown().await;

    let (emulator, client) = start_with(with_file()).await;
    assert_eq!(emulator.tasks(), filed);
    assert_eq!(
        (filed[0].description.as_deref(), &*filed[0].tags[0].name),
        (Some("new"), "sandbox")
    );
    let children = client
        .get(&format!("/task?parent_id={id}&include=metadata"))
        .await
        .data();
    assert_eq!(
        (
            &children["total"],
            &children["tasks"][0]["metadata"]["seed"]
        ),
        (&json!(1), &json!("1"))
    );
    assert_eq!(
        client.get(&format!("/task?orgId={OTHER_ORG}")).await.data()["total"],
        0
    );
}

#[apply(async_test!)]
async fn the_control_api_switches_faults_and_logs_requests() {
    let (_emulator, client) = start().await;
    client
        .send("PUT", "/_emulator/faults", r#"["create-50"]"#)
        .await
        .assert_refused(400, "create-500");
    client
        .send("PUT", "/_emulator/faults", r#"["create-500"]"#)
        .await
        .data();
    assert_eq!(client.post("/sandbox", json!({})).await.status, 500);
    client.send("PUT", "/_emulator/faults", "[]").await.data();

    client.send("PUT", "/_emulator/requests", "").await.data();
    client
        .post("/region/use/sandbox?orgId=org_one", json!({"name": "n"}))
        .await
        .data();
    let log = client.get("/_emulator/requests").await.json;
    assert_eq!(column(&log, "path"), ["/region/use/sandbox"]);
    assert_eq!(
        (&log[0]["query"], &log[0]["body"]),
        (&json!({"orgId": ORG}), &json!({"name": "n"}))
    );
    assert_eq!(log[0]["headers"]["authorization"], "Bearer key");
}
