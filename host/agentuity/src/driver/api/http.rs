//! Connections and capped bodies. This is the only place that holds the key.

use std::error::Error;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, Instant};

use reqwest::header::{AUTHORIZATION, CONTENT_TYPE, HeaderValue, LOCATION};
use reqwest::{Client, Method, Request, Response, redirect, retry};
use url::Url;

use super::error::CliError;
use super::retry::{Health, Retries, Tries};
use crate::driver::StartError;
use crate::driver::environment::web_url;
use crate::driver::output::{CUT_OFF, UPLOAD_FAILURE};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
/// Shorter than servers keep an idle connection, since a request that meets a closing one is lost.
const POOL_IDLE_TIMEOUT: Duration = Duration::from_secs(20);
const MAX_STREAM_REDIRECTS: usize = 5;

pub(super) struct Http {
    authorization: HeaderValue,
    obeys_proxy: bool,
    health: Health,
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
            health: Health::default(),
            plain: OnceLock::new(),
            secure: OnceLock::new(),
        })
    }

    /// For a URL that the environment gave. No redirect is followed.
    pub async fn send_with_key(
        &self,
        mut request: Request,
        retries: &Retries,
        may_repeat: bool,
    ) -> Result<Response, CliError> {
        request
            .headers_mut()
            .insert(AUTHORIZATION, self.authorization.clone());
        self.send(request, retries, may_repeat).await
    }

    /// For a URL that a reply gave, which gets no key.
    pub async fn open_stream(&self, url: &str, retries: &Retries) -> Result<Response, CliError> {
        let invalid = || CliError::internal("The stream's URL is not an http or https URL");
        let mut url = web_url(url).ok_or_else(invalid)?;
        if !url.query_pairs().any(|(name, _)| name == "v") {
            url.query_pairs_mut().append_pair("v", "2");
        }
        let mut response = self
            .send(Request::new(Method::GET, url), retries, true)
            .await?;
        for _ in 0..MAX_STREAM_REDIRECTS {
            let Some(next) = redirect_target(&response) else {
                break;
            };
            response = self
                .send(Request::new(Method::GET, next), retries, true)
                .await?;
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

    /// Puts an archive at a URL that a reply gave, which gets no key.
    pub async fn upload(
        &self,
        url: &str,
        archive: Vec<u8>,
        retries: &Retries,
    ) -> Result<(), CliError> {
        let url = web_url(url)
            .ok_or_else(|| CliError::internal("The upload's URL is not an http or https URL"))?;
        let mut request = Request::new(Method::PUT, url);
        request
            .headers_mut()
            .insert(CONTENT_TYPE, HeaderValue::from_static("application/gzip"));
        *request.body_mut() = Some(archive.into());
        match self.send(request, retries, true).await?.status() {
            status if status.is_success() => Ok(()),
            status => Err(CliError::internal(format!("{UPLOAD_FAILURE}{status}"))),
        }
    }

    /// One try at a sandbox's own URL, with no key and no redirect. `None` if nothing answers.
    pub async fn fetch(&self, url: Url) -> Option<Response> {
        self.client(&url).ok()?.get(url).send().await.ok()
    }

    async fn send(
        &self,
        request: Request,
        retries: &Retries,
        may_repeat: bool,
    ) -> Result<Response, CliError> {
        let client = self.client(request.url())?;
        let mut tries = Tries {
            health: &self.health,
            retries,
            is_write: !request.method().is_safe(),
            may_repeat,
            made: 0,
            began: Instant::now(),
        };
        loop {
            self.health.wait_out_rate_limit().await;
            let outcome = client
                .execute(request.try_clone().expect("its body is in memory"))
                .await;
            match tries.pause_after(&outcome) {
                Some(pause) => tokio::time::sleep(pause).await,
                None => {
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
