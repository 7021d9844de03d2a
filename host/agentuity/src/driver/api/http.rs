//! Connections, retries and capped bodies. This is the only place that holds the key.

use std::error::Error;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use reqwest::header::{AUTHORIZATION, HeaderValue, LOCATION};
use reqwest::{Client, Method, Request, Response, StatusCode, redirect, retry};
use url::Url;

use super::error::CliError;
use crate::driver::StartError;
use crate::driver::environment::web_url;
use crate::driver::output::CUT_OFF;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
/// Shorter than servers keep an idle connection, since a request that meets a closing one is lost.
const POOL_IDLE_TIMEOUT: Duration = Duration::from_secs(20);
/// Enough to get over a blip. Whether to wait out an outage is for the caller to decide.
const RETRY_PAUSES: [Duration; 3] = [
    Duration::from_millis(100),
    Duration::from_millis(300),
    Duration::from_millis(900),
];
const MAX_STREAM_REDIRECTS: usize = 5;

pub(super) struct Http {
    authorization: HeaderValue,
    obeys_proxy: bool,
    plain: OnceLock<Result<Client, String>>,
    /// Made on first use, since loading the system's roots takes longer than many runs' requests.
    secure: OnceLock<Result<Client, String>>,
}

impl Http {
    pub fn new(key: &str, obeys_proxy: bool) -> Result<Self, StartError> {
        let mut authorization =
            HeaderValue::try_from(format!("Bearer {key}")).map_err(|_| StartError::BadKey)?;
        authorization.set_sensitive(true);
        Ok(Http {
            authorization,
            obeys_proxy,
            plain: OnceLock::new(),
            secure: OnceLock::new(),
        })
    }

    /// For a URL that the environment gave. No redirect is followed.
    pub async fn send_with_key(&self, mut request: Request) -> Result<Response, CliError> {
        request
            .headers_mut()
            .insert(AUTHORIZATION, self.authorization.clone());
        self.send(request).await
    }

    /// For a URL that a reply gave, which gets no key.
    pub async fn open_stream(&self, url: &str) -> Result<Response, CliError> {
        let invalid = || CliError::internal("The stream's URL is not an http or https URL");
        let mut url = web_url(url).ok_or_else(invalid)?;
        if !url.query_pairs().any(|(name, _)| name == "v") {
            url.query_pairs_mut().append_pair("v", "2");
        }
        let mut response = self.send(Request::new(Method::GET, url)).await?;
        for _ in 0..MAX_STREAM_REDIRECTS {
            let Some(next) = redirect_target(&response) else {
                break;
            };
            response = self.send(Request::new(Method::GET, next)).await?;
        }
        let status = response.status();
        if status.is_success() {
            return Ok(response);
        }
        Err(
            CliError::coded("API_ERROR", format!("Failed to fetch stream: {status}")).with(
                |error| {
                    error.status = Some(status.as_u16());
                    error.session_id = session_id(&response);
                },
            ),
        )
    }

    /// Tries again only if the request is idempotent, or was never sent.
    async fn send(&self, request: Request) -> Result<Response, CliError> {
        let client = self.client(request.url())?;
        let is_idempotent = request.method().is_idempotent();
        let mut pauses = RETRY_PAUSES.iter();
        loop {
            let outcome = client
                .execute(request.try_clone().expect("its body is in memory"))
                .await;
            let may_retry = match &outcome {
                Ok(response) => {
                    let status = response.status();
                    is_idempotent
                        && matches!(
                            status,
                            StatusCode::BAD_GATEWAY | StatusCode::SERVICE_UNAVAILABLE
                        )
                }
                Err(error) => !error.is_timeout() && (is_idempotent || error.is_connect()),
            };
            match pauses.next() {
                Some(&pause) if may_retry => tokio::time::sleep(pause).await,
                _ => {
                    return outcome.map_err(|error| {
                        no_answer(request.url(), &root_cause(&error.without_url()))
                    });
                }
            }
        }
    }

    fn client(&self, url: &Url) -> Result<&Client, CliError> {
        let is_secure = url.scheme() == "https";
        let slot = if is_secure { &self.secure } else { &self.plain };
        let client = slot.get_or_init(|| {
            let builder = http_client().pool_idle_timeout(POOL_IDLE_TIMEOUT);
            let builder = if is_secure {
                builder
            } else {
                builder.tls_certs_only([])
            };
            let builder = if self.obeys_proxy {
                builder
            } else {
                builder.no_proxy()
            };
            builder.build().map_err(|error| root_cause(&error))
        });
        client.as_ref().map_err(|cause| no_answer(url, cause))
    }
}

/// The start of every HTTP client. It follows no redirect and repeats no request.
pub fn http_client() -> reqwest::ClientBuilder {
    // It fails only if a provider has been installed already.
    #[allow(
        deprecated,
        reason = "the provider with post-quantum keys is a long C build"
    )]
    let _ = rustls::crypto::ring::default_provider().install_default();
    Client::builder()
        .user_agent(concat!("fuzz-host/", env!("CARGO_PKG_VERSION")))
        .redirect(redirect::Policy::none())
        .retry(retry::never())
        .connect_timeout(CONNECT_TIMEOUT)
}

fn redirect_target(response: &Response) -> Option<Url> {
    let location =
        header(response, LOCATION.as_str()).filter(|_| response.status().is_redirection())?;
    web_url(response.url().join(location).ok()?.as_str())
}

/// The CLI gives the status 0 to a request that got no answer.
fn no_answer(url: &Url, cause: &str) -> CliError {
    let message = format!(
        "No answer from {}: {cause}",
        url.origin().ascii_serialization()
    );
    CliError::tagged("APIErrorResponse", message).with(|error| error.status = Some(0))
}

fn root_cause(error: &dyn Error) -> String {
    error.source().map_or_else(|| error.to_string(), root_cause)
}

pub(super) fn header<'a>(response: &'a Response, name: &str) -> Option<&'a str> {
    response.headers().get(name)?.to_str().ok()
}

pub(super) fn session_id(response: &Response) -> Option<String> {
    header(response, "x-session-id").map(String::from)
}

/// How many more bytes may be read, shared by the bodies that count towards one limit.
pub(super) struct Allowance(AtomicU64);

impl Allowance {
    pub fn new(max_bytes: u64) -> Self {
        Allowance(AtomicU64::new(max_bytes))
    }

    pub fn bytes_left(&self) -> u64 {
        self.0.load(Ordering::Relaxed)
    }

    /// Appends as the bytes arrive, so that they are there even if the future is dropped.
    pub async fn read_into(
        &self,
        mut response: Response,
        body: &mut Vec<u8>,
    ) -> Result<(), CliError> {
        loop {
            let chunk = match response.chunk().await {
                Ok(Some(chunk)) => chunk,
                Ok(None) => return Ok(()),
                Err(error) => {
                    let message = format!("{CUT_OFF}: {}", root_cause(&error.without_url()));
                    return Err(CliError::internal(message)
                        .with(|error| error.session_id = session_id(&response)));
                }
            };
            let take = |left: u64| left.checked_sub(chunk.len() as u64);
            self.0
                .fetch_update(Ordering::Relaxed, Ordering::Relaxed, take)
                .map_err(|_| CliError::TOO_LARGE)?;
            body.extend_from_slice(&chunk);
        }
    }

    pub async fn read(self, response: Response) -> Result<Vec<u8>, CliError> {
        let mut body = Vec::new();
        self.read_into(response, &mut body).await?;
        Ok(body)
    }
}
