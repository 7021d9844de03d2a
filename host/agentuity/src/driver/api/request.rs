//! One request to the API, and its answer as data or as the error that the CLI would give.

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use reqwest::header::{ACCEPT, CONTENT_TYPE, HeaderValue};
use reqwest::{Method, Response, StatusCode};
use serde_json::{Value, json};
use url::Url;

use super::ApiDriver;
use super::error::CliError;
use super::http::{self, Allowance};
use super::retry::Retries;
use super::shape::Shape;

/// What JavaScript's `encodeURIComponent` escapes, near enough.
const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC
    .remove(b'-')
    .remove(b'_')
    .remove(b'.')
    .remove(b'~');
const JSON: &str = "application/json";
/// An error's body is a sentence or a page.
const MAX_ERROR_BYTES: u64 = 1 << 20;

/// A host of the API, and the org that requests to it are about.
pub(super) struct Api<'a> {
    pub driver: &'a ApiDriver,
    pub retries: &'a Retries,
    pub base_url: String,
    pub org: String,
}

impl Api<'_> {
    pub fn get(&self, path: &[&str]) -> Request<'_> {
        self.request(Method::GET, path)
    }

    pub fn post(&self, path: &[&str]) -> Request<'_> {
        self.request(Method::POST, path)
    }

    pub fn patch(&self, path: &[&str]) -> Request<'_> {
        self.request(Method::PATCH, path)
    }

    pub fn delete(&self, path: &[&str]) -> Request<'_> {
        self.request(Method::DELETE, path)
    }

    pub fn request(&self, method: Method, path: &[&str]) -> Request<'_> {
        let escape = |segment: &&str| match *segment {
            // A URL parser resolves these even when they are escaped, so a path that names nothing is sent.
            "." | ".." => "/%00".to_owned(),
            segment => format!("/{}", utf8_percent_encode(segment, ESCAPED)),
        };
        Request {
            api: self,
            method,
            path: path.iter().map(escape).collect(),
            query: Vec::new(),
            body: None,
            content_type: JSON,
            has_org_header: false,
            dialect: Dialect::Sandbox,
        }
    }
}

/// The CLI has two HTTP clients, which word their errors differently.
#[derive(Clone, Copy, PartialEq)]
enum Dialect {
    Sandbox,
    Task,
}

pub(super) struct Request<'a> {
    api: &'a Api<'a>,
    method: Method,
    path: String,
    query: Vec<(&'static str, String)>,
    body: Option<bytes::Bytes>,
    content_type: &'static str,
    has_org_header: bool,
    dialect: Dialect,
}

impl Request<'_> {
    pub fn query<'v>(mut self, name: &'static str, value: impl Into<Option<&'v str>>) -> Self {
        self.query
            .extend(value.into().map(|value| (name, value.to_owned())));
        self
    }

    pub fn json(mut self, body: &Value) -> Self {
        self.body = Some(
            serde_json::to_vec(body)
                .expect("a value has only string keys")
                .into(),
        );
        self
    }

    pub fn bytes(mut self, body: Vec<u8>) -> Self {
        self.body = Some(body.into());
        self.content_type = "application/octet-stream";
        self
    }

    /// Names the org in a header rather than in the query.
    pub fn org_in_header(mut self) -> Self {
        self.has_org_header = true;
        self
    }

    pub fn about_tasks(mut self) -> Self {
        self.dialect = Dialect::Task;
        self.org_in_header()
    }

    /// The `data` of a successful answer.
    pub async fn data(self, shape: &Shape) -> Result<Value, CliError> {
        let (mut document, session_id) = self.document().await?;
        let data = shape.conform(document["data"].take());
        data.map_err(|issue| malformed(format!("data{issue}"), session_id))
    }

    /// A successful answer that has its members at the top.
    pub async fn whole(self, shape: &Shape) -> Result<Value, CliError> {
        let (document, session_id) = self.document().await?;
        shape
            .conform(document)
            .map_err(|issue| malformed(issue, session_id))
    }

    /// The body as it is. A failure's message begins with `failure`.
    pub async fn raw(self, failure: &str) -> Result<Vec<u8>, CliError> {
        let response = self.send_raw(failure).await?;
        Allowance::new(self.api.driver.options.max_download_bytes)
            .read(response)
            .await
    }

    /// As [`Request::raw`], where success is a document that says so.
    pub async fn raw_accepted(self, failure: &str) -> Result<(), CliError> {
        self.accepted(self.send_raw(failure).await?).await.map(drop)
    }

    async fn send_raw(&self, failure: &str) -> Result<Response, CliError> {
        let response = self.send().await?;
        if response.status().is_success() {
            return Ok(response);
        }
        let refusal = Refusal::read(response).await;
        let message = format!("{failure}: {} {}", refusal.status, refusal.body);
        Err(refusal.on(CliError::tagged("SandboxResponseError", message)))
    }

    async fn document(&self) -> Result<(Value, Option<String>), CliError> {
        let response = self.send().await?;
        if response.status().is_success() {
            return self.accepted(response).await;
        }
        Err(Refusal::read(response).await.in_words_of(self.dialect))
    }

    async fn accepted(&self, response: Response) -> Result<(Value, Option<String>), CliError> {
        let session_id = http::session_id(&response);
        // The service documents this answer to deletions, though the CLI rejects it.
        if response.status() == StatusCode::NO_CONTENT && self.method == Method::DELETE {
            return Ok((json!({}), session_id));
        }
        let is_json = is_json(&response) || self.dialect == Dialect::Task;
        let body = Allowance::new(self.api.driver.options.max_output_bytes)
            .read(response)
            .await?;
        if !is_json || body.is_empty() {
            return Err(malformed("the body is not JSON".to_owned(), session_id));
        }
        let failure = match serde_json::from_str::<Value>(&String::from_utf8_lossy(&body)) {
            Err(error) => CliError::internal(format!("JSON Parse error: {error}")),
            Ok(document) if document["success"] == true => return Ok((document, session_id)),
            Ok(document) => match document["message"]
                .as_str()
                .filter(|_| document["success"] == false)
            {
                Some(message) => {
                    CliError::tagged(tag_of_code(self.dialect, &document["code"]), message)
                }
                None => return Err(malformed("success is missing".to_owned(), session_id)),
            },
        };
        Err(failure.with(|error| error.session_id = session_id))
    }

    async fn send(&self) -> Result<Response, CliError> {
        let response = self.send_to(&self.api.base_url).await?;
        // The service names the right region for a resource that lives elsewhere.
        let elsewhere = http::header(&response, "x-agentuity-region")
            .filter(|_| response.status() == StatusCode::MISDIRECTED_REQUEST)
            .and_then(|region| self.api.driver.environment.regional_url(region))
            .filter(|url| {
                *url != self.api.base_url
                    && self.api.base_url != self.api.driver.environment.main_url()
            });
        match elsewhere {
            Some(base_url) => self.send_to(&base_url).await,
            None => Ok(response),
        }
    }

    async fn send_to(&self, base_url: &str) -> Result<Response, CliError> {
        let mut url = Url::parse(&format!("{base_url}{}", self.path))
            .map_err(|error| CliError::internal(format!("Invalid URL: {error}")))?;
        let org = Some(self.api.org.as_str()).filter(|org| !org.is_empty());
        let org_pair = org
            .filter(|_| !self.has_org_header)
            .map(|org| ("orgId", org));
        for (name, value) in org_pair.into_iter().chain(
            self.query
                .iter()
                .map(|(name, value)| (*name, value.as_str())),
        ) {
            url.query_pairs_mut().append_pair(name, value);
        }
        let mut request = reqwest::Request::new(self.method.clone(), url);
        *request.body_mut() = self.body.clone().map(Into::into);
        let headers = request.headers_mut();
        if self.body.is_some() || self.dialect == Dialect::Sandbox {
            headers.insert(CONTENT_TYPE, HeaderValue::from_static(self.content_type));
        }
        headers.insert(ACCEPT, HeaderValue::from_static(JSON));
        if self.body.is_none() && self.method == Method::POST {
            // Load balancers refuse a POST of unstated length.
            headers.insert(reqwest::header::CONTENT_LENGTH, HeaderValue::from(0));
        }
        if let Some(org) = org.filter(|_| self.has_org_header) {
            let org = HeaderValue::try_from(org)
                .map_err(|_| CliError::internal("Invalid organization id"))?;
            headers.insert("x-agentuity-orgid", org);
        }
        // A task that is created twice is a duplicate that people see.
        let may_repeat = self.dialect == Dialect::Sandbox || self.method != Method::POST;
        self.api
            .driver
            .http
            .send_with_key(request, self.api.retries, may_repeat)
            .await
    }
}

fn is_json(response: &Response) -> bool {
    http::header(response, CONTENT_TYPE.as_str()).is_some_and(|kind| kind.contains("json"))
}

fn malformed(issue: String, session_id: Option<String>) -> CliError {
    let message = "There was an unexpected error validating the API response data.";
    CliError::tagged("ValidationOutputError", message).with(|error| {
        error.issue = Some(issue);
        error.session_id = session_id;
    })
}

/// The CLI's class for a failure that came with the status 200.
fn tag_of_code(dialect: Dialect, code: &Value) -> &'static str {
    match code.as_str() {
        _ if dialect == Dialect::Task => "TaskStorageResponseError",
        Some("SANDBOX_NOT_FOUND") => "SandboxNotFoundError",
        Some("SANDBOX_TERMINATED") => "SandboxTerminatedError",
        Some("SANDBOX_BUSY") => "SandboxBusyError",
        Some("EXECUTION_NOT_FOUND") => "ExecutionNotFoundError",
        Some("EXECUTION_TIMEOUT") => "ExecutionTimeoutError",
        Some("EXECUTION_CANCELLED") => "ExecutionCancelledError",
        Some("SNAPSHOT_NOT_FOUND") => "SnapshotNotFoundError",
        _ => "SandboxResponseError",
    }
}

/// An answer whose status is no success.
struct Refusal {
    status: u16,
    session_id: Option<String>,
    is_json: bool,
    body: String,
}

impl Refusal {
    async fn read(response: Response) -> Self {
        let (status, session_id, is_json) = (
            response.status().as_u16(),
            http::session_id(&response),
            is_json(&response),
        );
        let mut body = Vec::new();
        // The status is what matters, so a body that is cut off or too long is used as far as it goes.
        let _ = Allowance::new(MAX_ERROR_BYTES)
            .read_into(response, &mut body)
            .await;
        Refusal {
            status,
            session_id,
            is_json,
            body: String::from_utf8_lossy(&body).into_owned(),
        }
    }

    fn on(self, failure: CliError) -> CliError {
        failure.with(|error| {
            error.status = Some(self.status);
            error.session_id = self.session_id;
        })
    }

    fn in_words_of(self, dialect: Dialect) -> CliError {
        let document: Value = serde_json::from_str(&self.body)
            .ok()
            .filter(|_| self.is_json)
            .unwrap_or_default();
        let said = document["error"]
            .as_str()
            .or(document["message"].as_str())
            .filter(|said| !said.is_empty());
        let failure = match (dialect, self.status) {
            (_, 402) => CliError::coded(
                "PAYMENT_REQUIRED",
                "Your organization is out of credit. Please visit your billing page to add credit.",
            ),
            (Dialect::Task, 401 | 403) => CliError::tagged("ServiceException", "Unauthorized"),
            (Dialect::Task, 404) => CliError::tagged("ServiceException", "Not Found"),
            (Dialect::Task, _) => CliError::tagged("ServiceException", said.unwrap_or(&self.body)),
            (_, 421) => CliError::tagged(
                "MisdirectedRequestError",
                "The request was sent to the wrong regional server.",
            ),
            _ if self.status == 426 || document["code"] == "UPGRADE_REQUIRED" => {
                CliError::tagged("UpgradeRequiredError", "Upgrade required to continue.")
            }
            _ => CliError::tagged(
                "APIErrorResponse",
                said.map_or_else(|| self.stock_message(), String::from),
            ),
        };
        self.on(failure)
    }

    /// What the CLI says for an answer without words. Findings are keyed by their message, so
    /// both drivers must use the same.
    fn stock_message(&self) -> String {
        const LATER: &str = " Please try again later.";
        let (what, advice) = match self.status {
            400 => (
                "The API request was invalid",
                " Please check your request parameters.",
            ),
            401 => (
                "Authentication failed",
                " Please check your credentials or try logging in again.",
            ),
            403 => (
                "Access denied",
                " You do not have permission to perform this action.",
            ),
            404 if self.is_json => ("The requested resource was not found", ""),
            404 => (
                "The API endpoint was not found",
                " Please verify your API URL configuration is correct.",
            ),
            409 => (
                "A conflict occurred",
                " The resource may already exist or be in use.",
            ),
            429 => ("Too many requests", " Please wait a moment and try again."),
            500 => ("The API server encountered an internal error", LATER),
            502 => ("The API service is temporarily unavailable", LATER),
            503 => ("The API service is currently unavailable", LATER),
            504 => ("The API request timed out", LATER),
            _ => ("The API returned an unexpected error", ""),
        };
        format!("{what} (HTTP {}).{advice}", self.status)
    }
}
