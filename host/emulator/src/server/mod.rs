//! HTTP: turns requests into calls, and replies into responses.

mod control;
mod request_log;
mod routes;

use std::collections::HashMap;
use std::convert::Infallible;
use std::future::ready;
use std::sync::Arc;
use std::time::Duration;

use axum::body::Body;
use axum::extract::{FromRequestParts, Path, Request, State};
use axum::http::request::Parts;
use axum::http::{HeaderName, HeaderValue, StatusCode, header};
use axum::response::{IntoResponse, Response};
use axum::routing::on;
use axum::serve::ListenerExt;
use axum::{Json, Router};
use bytes::Bytes;
use futures::StreamExt;
use serde_json::{Value, json};
use tokio::io::AsyncReadExt;
use tokio::net::TcpListener;
use tokio_util::io::ReaderStream;

use self::request_log::RequestLog;
use super::api;
use super::call::{Call, Op, Reply};
use super::conditions::Passage;
use super::error::{ApiError, Result};
use super::faults::Planted;
use super::limits::BODY_BYTES;
use super::service::{DEFAULT_REGION, Service};
use super::support::{blocking, new_id};

const SESSION_HEADER: HeaderName = HeaderName::from_static("x-session-id");
/// Such a key belongs to a project, and so to one org: here, the first.
const SDK_KEY_PREFIX: &str = "sk_";
/// Files are sent in pieces of this size, and a larger body is parsed on a thread of its own.
const CHUNK_BYTES: usize = 256 * 1024;

pub struct Server {
    service: Arc<Service>,
    faults: Planted,
    latency: Option<Duration>,
    log: RequestLog,
}

/// Serves until the service stops.
pub async fn serve(
    listener: TcpListener,
    service: Arc<Service>,
    faults: Planted,
    latency: Option<Duration>,
) {
    let stopping = service.stopping.clone().cancelled_owned();
    let handler =
        |op| move |State(server): State<Arc<Server>>, request| server.respond(op, request);
    let mut router = Router::new();
    for &(method, path, op) in routes::ROUTES {
        for path in [path, &format!("/region/{{region}}{path}")] {
            router = router.route(path, on(method, handler(op)));
        }
    }
    let router = router
        .method_not_allowed_fallback(handler(Op::Unknown))
        .fallback(handler(Op::Unknown))
        .nest("/_emulator", control::routes())
        .with_state(Arc::new(Server {
            service,
            faults,
            latency,
            log: RequestLog::default(),
        }));
    // Without this, the second small write of a reply waits 40 ms for the first to be acknowledged.
    let listener = listener.tap_io(|connection| drop(connection.set_nodelay(true)));
    let serving = axum::serve(listener, router).with_graceful_shutdown(stopping);
    if let Err(error) = serving.await {
        tracing::error!("the emulator stopped serving: {error}");
    }
}

impl Server {
    async fn respond(self: Arc<Self>, op: Op, request: Request) -> Response {
        let conditions = &self.service.conditions;
        let passage = conditions.passage(op).await;
        match passage {
            Passage::Dropped(status) => return from_the_gateway(status),
            Passage::Limited(seconds) => return over_the_rate_limit(seconds),
            Passage::Served | Passage::ReplyLost => {}
        }
        let answer = async {
            if let Some(latency) = self.latency {
                tokio::time::sleep(latency).await;
            }
            let call = self.read(op, request).await?;
            let _turn = conditions.work_on(&call).await?;
            self.faults.answer(call).await
        };
        let stopped = || Err(ApiError::new(500, "the emulator is shutting down"));
        let reply = self.service.stopping.run_until_cancelled(answer).await;
        if passage == Passage::ReplyLost {
            return from_the_gateway(502);
        }
        let reply = reply.unwrap_or_else(stopped);
        let has_session = reply.as_ref().err().is_none_or(|error| error.has_session);
        let mut response = reply.into_response();
        if has_session && let Ok(id) = HeaderValue::try_from(new_id("sess", 32)) {
            response.headers_mut().insert(SESSION_HEADER, id);
        }
        let is_output = matches!(op, Op::ReadStdout | Op::ReadStderr);
        match is_output.then(|| conditions.draw_lateness()).flatten() {
            Some(lateness) => response.map(|body| late(body, lateness)),
            None => response,
        }
    }

    /// Reads a request, and checks its key and org.
    async fn read(&self, op: Op, request: Request) -> Result<Call> {
        let (mut head, mut body) = request.into_parts();
        let query = head.uri.query().unwrap_or_default().as_bytes();
        let query: HashMap<_, _> = url::form_urlencoded::parse(query).into_owned().collect();
        // Standard input is passed on as it arrives, so its body is not read here.
        let whole = if op == Op::WriteInput {
            Body::empty()
        } else {
            std::mem::take(&mut body)
        };
        let bytes = axum::body::to_bytes(whole, BODY_BYTES).await.map_err(|_| {
            let message = format!("the request body was cut off, or is over {BODY_BYTES} bytes");
            ApiError::new(413, message)
        })?;
        self.log.record(&head, &query, &bytes);

        let authorization = header_text(&head, "authorization").unwrap_or_default();
        let is_public = op.is_handed_out() || op == Op::CheckPackages;
        let key = authorization.strip_prefix("Bearer ");
        if !is_public && key.is_none_or(str::is_empty) {
            let message = "unauthorized: the request has no API key";
            return Err(ApiError::new(401, message));
        }
        let org = query
            .get("orgId")
            .cloned()
            .or_else(|| header_text(&head, "x-agentuity-orgid"))
            .filter(|org| !org.is_empty())
            .or_else(|| {
                key?.starts_with(SDK_KEY_PREFIX)
                    .then(|| self.service.orgs[0].clone())
            });
        if let Some(org) = org.as_ref().filter(|org| !self.service.orgs.contains(org)) {
            let message = format!("the user is not a member of organization {org}");
            return Err(ApiError::new(403, message));
        }

        let named = Path::<HashMap<String, String>>::from_request_parts(&mut head, &()).await;
        let mut named = named.map(|path| path.0).unwrap_or_default();
        let (json, archive) = if matches!(op, Op::Upload | Op::UploadBuild | Op::Unknown) {
            (Value::Null, bytes)
        } else {
            (parse(bytes).await?, Bytes::new())
        };
        let call = Call {
            service: self.service.clone(),
            op,
            authorization,
            region: named.remove("region").unwrap_or(DEFAULT_REGION.into()),
            org,
            sandbox_id: named.remove("sandbox").unwrap_or_default(),
            item: named.remove("item").unwrap_or_default(),
            query,
            json,
            archive,
        };
        if op == Op::WriteInput {
            let chunks = body.into_data_stream();
            api::write_input(&call, chunks.scan((), |(), chunk| ready(chunk.ok()))).await?;
        }
        Ok(call)
    }
}

/// An answer that the service had no part in, and so has neither words nor a session id.
fn from_the_gateway(status: u16) -> Response {
    StatusCode::from_u16(status)
        .unwrap_or(StatusCode::BAD_GATEWAY)
        .into_response()
}

fn over_the_rate_limit(seconds: f64) -> Response {
    let mut response = ApiError::new(429, "rate limit exceeded: too many requests").into_response();
    // The header takes whole seconds, and a sped-up window can be far shorter than one.
    let seconds = if seconds < 0.1 {
        0
    } else {
        seconds.ceil() as u64
    };
    response
        .headers_mut()
        .insert(header::RETRY_AFTER, seconds.into());
    response
}

fn late(body: Body, lateness: Duration) -> Body {
    Body::from_stream(body.into_data_stream().then(move |chunk| async move {
        tokio::time::sleep(lateness).await;
        chunk
    }))
}

fn header_text(head: &Parts, name: &str) -> Option<String> {
    Some(head.headers.get(name)?.to_str().ok()?.to_owned())
}

/// Parses a JSON object. An empty body counts as `{}`.
async fn parse(body: Bytes) -> Result<Value> {
    let parsed = match body.len() {
        0 => Ok(serde_json::Map::new()),
        1..CHUNK_BYTES => serde_json::from_slice(&body),
        _ => blocking(move || serde_json::from_slice(&body)).await,
    };
    parsed.map(Value::Object).map_err(|error| {
        ApiError::invalid(format!("the request body is not a JSON object: {error}"))
    })
}

impl IntoResponse for Reply {
    fn into_response(self) -> Response {
        let body = match self {
            Self::Json(json) => return Json(json).into_response(),
            Self::NoContent => return StatusCode::NO_CONTENT.into_response(),
            Self::Bytes(bytes) => Body::from(bytes),
            Self::Stream(stream) => Body::from_stream(stream.follow().map(Ok::<_, Infallible>)),
            Self::File(file) => {
                // Only as much as it has now, since a job may be adding to it.
                let length = file.metadata().map_or(0, |found| found.len());
                let content = tokio::fs::File::from(file).take(length);
                Body::from_stream(ReaderStream::with_capacity(content, CHUNK_BYTES))
            }
        };
        ([(header::CONTENT_TYPE, "application/octet-stream")], body).into_response()
    }
}

impl IntoResponse for ApiError {
    fn into_response(self) -> Response {
        let status = StatusCode::from_u16(self.status).unwrap_or(StatusCode::INTERNAL_SERVER_ERROR);
        let body = Json(json!({"success": false, "message": self.message}));
        let mut response = (status, body).into_response();
        if status == StatusCode::TOO_MANY_REQUESTS {
            response.headers_mut().insert(header::RETRY_AFTER, 1.into());
        }
        response
    }
}
