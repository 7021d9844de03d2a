//! What the tests of the drivers share: calls, and an HTTP server with scripted answers.

use std::sync::{Arc, Mutex};

use agentuity::command::{Call, Entry, EntryKind, Op};
use agentuity::driver::Environment;
use axum::extract::Request;
use axum::http::request::Parts;
use axum::response::{IntoResponse, Response};
use axum::{Json, Router};
use serde_json::{Value, json};
use tempfile::TempDir;
use tokio_util::task::AbortOnDropHandle;

use crate::support::TEST_ORG;

pub const REGION: &str = "usw";
pub const KEY: &str = "test-key";

/// A call with its values. A sandbox that it needs and is not given is `sbx_1`.
pub fn call(op: Op, values: &[(&'static str, &str)]) -> Call {
    let mut call = Call::new(op, TEST_ORG, REGION);
    let needs_sandbox = op
        .spec()
        .param("sandbox")
        .is_some_and(|param| param.required);
    if needs_sandbox && values.iter().all(|(name, _)| *name != "sandbox") {
        call = call.with("sandbox", "sbx_1");
    }
    values
        .iter()
        .fold(call, |call, (name, value)| call.with(name, value))
}

pub fn entry(path: &str, kind: EntryKind, mode: u32, content: &[u8]) -> Entry {
    Entry {
        path: path.to_owned(),
        kind,
        mode,
        content: content.to_vec(),
    }
}

pub fn success(data: Value) -> Response {
    Json(json!({ "success": true, "data": data })).into_response()
}

/// A server on loopback that remembers the requests it got.
pub struct Mock {
    pub url: String,
    requests: Arc<Mutex<Vec<Parts>>>,
    home: TempDir,
    _server: AbortOnDropHandle<()>,
}

impl Mock {
    /// `answer` is given the path and the server's own URL. The look-up of `sbx_1` and the list
    /// of regions are answered without it.
    pub async fn start(answer: impl Fn(&str, &str) -> Response + Send + Sync + 'static) -> Self {
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let requests = Arc::new(Mutex::new(Vec::new()));
        let shared = Arc::new((answer, url.clone(), requests.clone()));
        let router = Router::new().fallback(async move |request: Request| {
            let (answer, url, requests) = &*shared;
            let (head, body) = request.into_parts();
            axum::body::to_bytes(body, usize::MAX).await.unwrap();
            let path = head.uri.path().to_owned();
            requests.lock().unwrap().push(head);
            match path.as_str() {
                "/cli/sandbox/sbx_1" => location(REGION),
                "/cli/region" => success(json!([{ "region": REGION, "description": "West" }])),
                path => answer(path, url),
            }
        });
        let server = tokio::spawn(async { axum::serve(listener, router).await.unwrap() });
        Mock {
            url,
            requests,
            home: TempDir::new().unwrap(),
            _server: AbortOnDropHandle::new(server),
        }
    }

    pub fn environment(&self) -> Environment {
        let urls = ["API", "CATALYST", "STREAM"]
            .map(|name| (format!("AGENTUITY_{name}_URL"), self.url.clone()));
        let key = ("AGENTUITY_API_KEY".to_owned(), KEY.to_owned());
        Environment::local(urls.into_iter().chain([key]).collect(), self.home.path())
    }

    /// The requests whose path ends in `end`.
    pub fn requests(&self, end: &str) -> Vec<Parts> {
        let requests = self.requests.lock().unwrap();
        requests
            .iter()
            .filter(|head| head.uri.path().ends_with(end))
            .cloned()
            .collect()
    }
}

/// The answer to a sandbox's look-up.
pub fn location(region: &str) -> Response {
    success(json!({
        "id": "sbx_1", "name": null, "region": region, "status": "idle", "orgId": TEST_ORG, "projectId": null,
    }))
}
