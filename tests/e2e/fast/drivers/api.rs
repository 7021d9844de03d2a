//! The `api` driver against servers that misbehave.

use std::convert::Infallible;
use std::io;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use agentuity::command::{Call, Ending, Op, Reply, Trouble};
use agentuity::driver::{ApiDriver, Driver, Environment, Options, StartError};
use axum::Json;
use axum::body::{Body, Bytes};
use axum::http::StatusCode;
use axum::response::{IntoResponse, Redirect, Response};
use futures::{StreamExt, stream};
use serde_json::json;

use crate::support::mock::{KEY, Mock, call, location, success};
use crate::support::{apply, async_test};

const OPTIONS: Options = Options {
    max_output_bytes: 1 << 20,
    max_download_bytes: 1 << 20,
};

async fn ask(mock: &Mock, call: &Call) -> Reply {
    ApiDriver::start(mock.environment(), OPTIONS)
        .unwrap()
        .call(call)
        .await
}

fn exec() -> Call {
    call(Op::Exec, &[("argv", "true")])
}

/// The answer about an execution, both when it is started and when it is polled.
fn execution(status: &str, stream_url: &str) -> Response {
    success(json!({
        "executionId": "exe_1", "sandboxId": "sbx_1", "status": status, "exitCode": 0,
        "stdoutStreamUrl": stream_url,
    }))
}

/// A service whose executions end at once, with this as their stdout.
async fn printing(stdout: fn() -> Body) -> Mock {
    Mock::start(move |path, url| match path {
        "/stream" => stdout().into_response(),
        _ => execution("completed", &format!("{url}/stream")),
    })
    .await
}

fn endless() -> Body {
    Body::from_stream(stream::repeat(Ok::<_, Infallible>(Bytes::from_static(
        &[b'x'; 65536],
    ))))
}

#[test]
fn a_missing_login_is_refused_at_the_start() {
    let home = tempfile::tempdir().unwrap();
    let started = ApiDriver::start(Environment::local(Vec::new(), home.path()), OPTIONS);
    assert!(matches!(started, Err(StartError::NoLogin)));
}

#[apply(async_test!)]
async fn a_redirect_from_the_api_is_not_followed() {
    let elsewhere = Mock::start(|_, _| success(json!({}))).await;
    let target = elsewhere.url.clone();
    let mock = Mock::start(move |_, _| Redirect::temporary(&target).into_response()).await;
    assert_eq!(
        ask(&mock, &call(Op::Get, &[])).await.error.unwrap().status,
        Some(307)
    );
    assert!(elsewhere.requests("").is_empty());
}

#[apply(async_test!)]
async fn a_stream_gets_no_key_even_on_the_apis_own_host_or_after_a_redirect() {
    let mock = Mock::start(|path, url| match path {
        "/first/stream" => Redirect::temporary("/second/stream").into_response(),
        "/second/stream" => "text".into_response(),
        _ => execution("completed", &format!("{url}/first/stream")),
    })
    .await;
    assert_eq!(ask(&mock, &exec()).await.text("/stdout"), Some("text"));
    assert_eq!(
        mock.requests("/execute")[0].headers["authorization"],
        format!("Bearer {KEY}")
    );
    let streams = mock.requests("/stream");
    assert_eq!(streams.len(), 2);
    assert!(
        streams
            .iter()
            .all(|head| !format!("{:?}{}", head.headers, head.uri).contains(KEY))
    );
    assert!(
        streams
            .iter()
            .all(|head| !head.headers.contains_key("authorization"))
    );
}

#[apply(async_test!)]
async fn a_stream_url_that_is_not_http_is_refused() {
    let mock = Mock::start(|_, _| execution("completed", "file:///no/such/file")).await;
    assert!(
        ask(&mock, &exec())
            .await
            .error
            .unwrap()
            .message
            .contains("not an http")
    );
}

#[apply(async_test!)]
async fn a_region_in_a_reply_cannot_steer_the_next_request() {
    let mock = Mock::start(|_, _| location("usw/../../elsewhere")).await;
    let reply = ask(&mock, &call(Op::Get, &[("sandbox", "sbx_2")])).await;
    assert_eq!(
        (reply.error.unwrap().tag.unwrap().as_str(), reply.trouble),
        ("SandboxResolveError", None)
    );
    assert_eq!(mock.requests("").len(), 1);
}

#[apply(async_test!)]
async fn a_misdirected_deletion_goes_once_to_the_region_named() {
    for (region, is_followed) in [("use", true), ("use/..", false)] {
        let mock = Mock::start(move |path, _| match path.starts_with("/region/usw/") {
            true => (
                StatusCode::MISDIRECTED_REQUEST,
                [("x-agentuity-region", region)],
            )
                .into_response(),
            false => success(json!(null)),
        })
        .await;
        let reply = ask(&mock, &call(Op::SnapshotDelete, &[("snapshot", "snp_1")])).await;
        assert_eq!(
            (reply.json.is_some(), mock.requests("").len()),
            (is_followed, 1 + usize::from(is_followed))
        );
    }
}

#[apply(async_test!)]
async fn a_write_is_sent_again_as_by_the_cli_but_no_task_is_created_twice() {
    for (status, sent) in [
        (409, 4..5),
        (421, 2..3),
        (501, 4..5),
        (502, 3..9),
        (500, 1..2),
    ] {
        let headers = [("x-session-id", "sess_1"), ("x-agentuity-region", "use")];
        let mock = Mock::start(move |_, _| {
            (StatusCode::from_u16(status).unwrap(), headers).into_response()
        })
        .await;
        let reply = ask(&mock, &exec().within(std::time::Duration::from_secs(3))).await;
        assert_eq!(
            (reply.http_status(), reply.session_id(), reply.trouble),
            (Some(status), Some("sess_1"), None)
        );
        assert!(sent.contains(&mock.requests("/execute").len()), "{status}");
        assert_eq!(reply.may_have_acted_twice(), status == 502);
        ask(
            &mock,
            &call(
                Op::TaskCreate,
                &[("title", "t"), ("type", "bug"), ("created-id", "c")],
            ),
        )
        .await;
        assert_eq!(
            mock.requests("/task").len(),
            if status == 421 { 2 } else { 1 },
            "{status}"
        );
    }
}

#[apply(async_test!)]
async fn a_read_is_tried_again_after_a_blip() {
    let tries = AtomicUsize::new(0);
    let mock = Mock::start(move |_, _| match tries.fetch_add(1, Ordering::Relaxed) {
        0 => StatusCode::BAD_GATEWAY.into_response(),
        _ => success(json!({ "files": [] })),
    })
    .await;
    assert_eq!(
        ask(&mock, &call(Op::FsLs, &[])).await.json,
        Some(json!({ "files": [], "total": 0 }))
    );
}

#[apply(async_test!)]
async fn a_service_that_is_not_there_is_unreachable() {
    let home = tempfile::tempdir().unwrap();
    let environment =
        Environment::local(vec![("AGENTUITY_API_KEY".into(), KEY.into())], home.path());
    let reply = ApiDriver::start(environment, OPTIONS)
        .unwrap()
        .call(&call(Op::List, &[]))
        .await;
    assert_eq!(
        (reply.trouble, reply.error.unwrap().status),
        (Some(Trouble::Unreachable), None)
    );
}

#[apply(async_test!)]
async fn a_sandbox_is_looked_up_once_until_it_is_deleted() {
    let mock = Mock::start(|_, _| success(json!(null))).await;
    let driver = ApiDriver::start(mock.environment(), OPTIONS).unwrap();
    for (op, look_ups) in [
        (Op::Resume, 1),
        (Op::Resume, 1),
        (Op::Delete, 1),
        (Op::Resume, 2),
    ] {
        assert!(driver.call(&call(op, &[])).await.json.is_some());
        assert_eq!(mock.requests("/cli/sandbox/sbx_1").len(), look_ups);
    }
}

#[apply(async_test!)]
async fn a_checkpoints_name_stays_one_segment_of_the_path() {
    let mock = Mock::start(|_, _| StatusCode::NO_CONTENT.into_response()).await;
    let delete = |name| call(Op::CheckpointDelete, &[("checkpoint", name)]);
    assert_eq!(
        ask(&mock, &delete("..")).await.trouble,
        Some(Trouble::Machine)
    );
    assert!(mock.requests("").is_empty());
    assert!(ask(&mock, &delete("../%2e?#")).await.json.is_some());
    assert_eq!(mock.requests("/sbx_1/checkpoint/..%2F%252e%3F%23").len(), 1);
}

#[apply(async_test!)]
async fn a_character_split_between_late_chunks_arrives_whole() {
    let mock = printing(|| {
        Body::from_stream(
            stream::iter([&b"\xe6\x97"[..], b"\xa5"]).then(async |chunk| {
                // In all, longer than the CLI waits for output once the command has ended.
                tokio::time::sleep(Duration::from_millis(400)).await;
                Ok::<_, Infallible>(chunk)
            }),
        )
    })
    .await;
    assert_eq!(ask(&mock, &exec()).await.text("/stdout"), Some("日"));
}

#[apply(async_test!)]
async fn a_stream_left_open_by_an_ended_command_is_given_up() {
    let mock = printing(|| {
        Body::from_stream(stream::iter([Ok::<_, Infallible>("all")]).chain(stream::pending()))
    })
    .await;
    assert_eq!(ask(&mock, &exec()).await.text("/stdout"), Some("all"));
}

#[apply(async_test!)]
async fn a_stream_that_breaks_is_an_error_and_not_short_output() {
    let mock = printing(|| {
        let broken = stream::once(async {
            tokio::time::sleep(Duration::from_millis(50)).await;
            Err(io::Error::other("broken"))
        });
        Body::from_stream(stream::iter([Ok("part")]).chain(broken))
    })
    .await;
    let reply = ask(&mock, &exec()).await;
    assert!(reply.json.is_none() && reply.error.is_some(), "{reply:?}");
}

#[apply(async_test!)]
async fn a_long_poll_that_the_service_gives_up_shows_as_it_does_in_the_cli() {
    let answers = AtomicUsize::new(0);
    let mock = Mock::start(move |_, _| match answers.fetch_add(1, Ordering::Relaxed) {
        0..3 => execution("running", ""),
        _ => execution("completed", ""),
    })
    .await;
    assert_eq!(ask(&mock, &exec()).await.text("/status"), Some("running"));
    assert_eq!(mock.requests("/execution/exe_1").len(), 1);
}

#[apply(async_test!)]
async fn endless_bodies_are_cut_off() {
    assert_eq!(
        ask(&printing(endless).await, &exec()).await.ending,
        Ending::TooLarge
    );
    let mock =
        Mock::start(|_, _| ([("content-type", "application/json")], endless()).into_response())
            .await;
    for call in [
        call(Op::Get, &[]),
        call(Op::FsCpOut, &[("path", "/f")]),
        call(Op::FsDownload, &[]),
    ] {
        assert_eq!(
            ask(&mock, &call).await.ending,
            Ending::TooLarge,
            "{}",
            call.op
        );
    }
}

#[apply(async_test!)]
async fn a_call_ends_at_its_deadline() {
    let mock = printing(|| Body::from_stream(stream::pending::<io::Result<Vec<u8>>>())).await;
    let call = Call {
        deadline: Duration::from_millis(200),
        ..exec()
    };
    assert_eq!(ask(&mock, &call).await.ending, Ending::Deadline);
}

#[apply(async_test!)]
async fn a_reply_that_breaks_the_schema_fails_and_says_where() {
    let body = json!({ "success": true, "data": { "files": [{ "path": null }] } });
    let mock =
        Mock::start(move |_, _| ([("x-session-id", "sess_1")], Json(body.clone())).into_response())
            .await;
    let reply = ask(&mock, &call(Op::FsLs, &[])).await;
    assert!(
        reply.stderr.contains("data.files[0].path is null"),
        "{}",
        reply.stderr
    );
    let error = reply.error.unwrap();
    assert_eq!(
        (error.tag.as_deref(), error.session_id.as_deref()),
        (Some("ValidationOutputError"), Some("sess_1"))
    );
}
