//! The URL that an action may fetch from inside a sandbox.
//!
//! The host fetches it first, so that a site that is down is not blamed on the sandbox's network.

use std::time::{Duration, Instant};

use parking_lot::Mutex;

use crate::action::Action;
use crate::record::Header;

const DEFAULT_URL: &str = "https://httpbin.org/get";
const TIMEOUT: Duration = Duration::from_secs(10);
/// A stranger's plugin with the `network` grant may never use the URL, so its steps share a look.
const SHARED_FOR: Duration = Duration::from_mins(5);

#[derive(Default)]
pub struct FetchUrl {
    url: Option<String>,
    last_look: Mutex<Option<(Instant, bool)>>,
}

impl FetchUrl {
    /// A job on loopback never reaches for the default, which is a public host.
    pub fn new(configured: Option<&str>, job: &Header) -> Self {
        let url = configured.or((!job.on_loopback()).then_some(DEFAULT_URL));
        FetchUrl {
            url: url.filter(|_| job.local.is_none()).map(String::from),
            ..FetchUrl::default()
        }
    }

    pub(super) async fn if_reachable(&self, action: &Action) -> Option<String> {
        let url = self.url.as_ref()?;
        let recent = self
            .last_look
            .lock()
            .filter(|(at, _)| at.elapsed() < SHARED_FOR);
        let is_reachable = match recent {
            Some((_, is_reachable)) if !action.origin.bundled => is_reachable,
            _ => {
                let client = agentuity::driver::http_client()
                    .timeout(TIMEOUT)
                    .build()
                    .ok()?;
                let is_reachable = client
                    .get(url)
                    .send()
                    .await
                    .is_ok_and(|it| it.status() == 200);
                *self.last_look.lock() = Some((Instant::now(), is_reachable));
                is_reachable
            }
        };
        is_reachable.then(|| url.clone())
    }
}
