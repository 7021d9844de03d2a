//! A server in front of an emulator, which answers some requests itself.

use std::sync::Arc;

use axum::body::Body;
use axum::extract::Request;
use axum::http::header::{CONTENT_LENGTH, CONTENT_TYPE};
use axum::http::{HeaderValue, StatusCode};
use axum::response::{IntoResponse, Response};
use axum::{Json, Router};
use futures::StreamExt;
use serde_json::{Map, Value, json};
use tokio::runtime::Runtime;

use super::{Cloud, World};

pub type Rewrite = fn(&mut Map<String, Value>);

pub struct Proxy {
    env: Vec<(String, String)>,
    _runtime: Runtime,
}

impl Proxy {
    /// `answer` gets a line such as `GET /task`. With `None`, the emulator answers.
    pub fn before(
        cloud: &Cloud,
        answer: impl Fn(&str) -> Option<Response> + Send + Sync + 'static,
    ) -> Self {
        Proxy::start(cloud, move |line, _| answer(line), None)
    }

    /// Like [`Proxy::before`], and the URLs that the emulator hands out lead through it too.
    pub fn before_streams(
        cloud: &Cloud,
        answer: impl Fn(&str) -> Option<Response> + Send + Sync + 'static,
    ) -> Self {
        Proxy::rewriting(cloud, answer, |_| {})
    }

    /// Like [`Proxy::before`], and `answer` gets the request's body too.
    pub fn before_bodies(
        cloud: &Cloud,
        answer: impl Fn(&str, &[u8]) -> Option<Response> + Send + Sync + 'static,
    ) -> Self {
        Proxy::start(cloud, answer, None)
    }

    /// Like [`Proxy::before_streams`], and `rewrite` gets the `data` of each reply that has any.
    pub fn rewriting(
        cloud: &Cloud,
        answer: impl Fn(&str) -> Option<Response> + Send + Sync + 'static,
        rewrite: Rewrite,
    ) -> Self {
        Proxy::start(cloud, move |line, _| answer(line), Some(rewrite))
    }

    fn start(
        cloud: &Cloud,
        answer: impl Fn(&str, &[u8]) -> Option<Response> + Send + Sync + 'static,
        rewrite: Option<Rewrite>,
    ) -> Self {
        let runtime = Runtime::new().unwrap();
        let listener = runtime
            .block_on(tokio::net::TcpListener::bind("127.0.0.1:0"))
            .unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let client = agentuity::driver::http_client()
            .tls_certs_only([])
            .no_proxy();
        let shared = Arc::new((
            answer,
            [cloud.url.clone(), url.clone()],
            client.build().unwrap(),
        ));
        let router = Router::new().fallback(async move |request: Request| {
            let (answer, [emulator, own], client) = &*shared;
            let (head, body) = request.into_parts();
            let body = axum::body::to_bytes(body, usize::MAX).await.unwrap();
            if let Some(answer) = answer(&format!("{} {}", head.method, head.uri.path()), &body) {
                return answer;
            }
            let forwarded = client.request(head.method, format!("{emulator}{}", head.uri));
            let reply = forwarded
                .headers(head.headers)
                .body(body)
                .send()
                .await
                .unwrap();
            let is_json = |it: &HeaderValue| it == "application/json";
            let Some(rewrite) =
                rewrite.filter(|_| reply.headers().get(CONTENT_TYPE).is_some_and(is_json))
            else {
                return Response::from(reply).map(Body::new);
            };
            let (status, mut headers) = (reply.status(), reply.headers().clone());
            headers.remove(CONTENT_LENGTH);
            let text = reply.text().await.unwrap().replace(emulator, own);
            let mut json: Value = serde_json::from_str(&text).unwrap();
            if let Some(Value::Object(data)) = json.get_mut("data") {
                rewrite(data);
            }
            (status, headers, json.to_string()).into_response()
        });
        runtime.spawn(async { axum::serve(listener, router).await });
        let redirect =
            |(name, value): &(String, String)| (name.clone(), value.replace(&cloud.url, &url));
        Proxy {
            env: cloud.env.iter().map(redirect).collect(),
            _runtime: runtime,
        }
    }

    /// Logged in to the emulator through this proxy.
    pub fn world(&self) -> World {
        let mut world = World::new();
        world.env.clone_from(&self.env);
        world
    }
}

/// A reply whose body never comes.
pub fn endless_reply() -> Response {
    let never = futures::stream::pending::<std::io::Result<Vec<u8>>>();
    Response::new(Body::from_stream(never))
}

pub fn refusal(status: StatusCode, message: &str) -> Response {
    (status, Json(json!({"success": false, "message": message}))).into_response()
}

pub fn cut_reply() -> Response {
    let start = futures::stream::iter([Ok(r#"{"success":true,"da"#)]);
    let end = futures::stream::once(async {
        // The head must be on its way before the connection breaks.
        tokio::time::sleep(std::time::Duration::from_millis(20)).await;
        Err(std::io::Error::other("cut"))
    });
    Body::from_stream(start.chain(end)).into_response()
}
