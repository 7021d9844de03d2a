//! Which host and org a call goes to, with the look-ups that the CLI caches.

use std::collections::HashMap;

use parking_lot::Mutex;
use serde_json::Value;
use tokio::sync::OnceCell;
use url::Url;

use super::error::CliError;
use super::json::{items, text};
use super::request::Api;
use super::{Exchange, replies};
use crate::command::Call;

/// Far more than are ever live at once. Forgetting one only costs a look-up.
const MAX_REMEMBERED_SANDBOXES: usize = 1024;

#[derive(Default)]
pub(super) struct Directory {
    regions: OnceCell<Value>,
    sandboxes: Mutex<HashMap<String, Location>>,
    /// By sandbox. Each outlasts its sandbox, so that a check can see that it no longer answers.
    pages: Mutex<HashMap<String, Url>>,
}

#[derive(Clone)]
pub(super) struct Location {
    pub region: String,
    pub org: String,
}

impl Location {
    pub fn of(call: &Call) -> Self {
        Location {
            region: call.region.clone(),
            org: call.org.clone(),
        }
    }
}

impl Directory {
    pub fn remember(&self, sandbox: &str, location: Location) {
        keep(&self.sandboxes, sandbox, location);
    }

    pub fn remember_page(&self, sandbox: &str, url: Url) {
        keep(&self.pages, sandbox, url);
    }

    pub fn page_of(&self, sandbox: &str) -> Option<Url> {
        self.pages.lock().get(sandbox).cloned()
    }

    pub fn forget(&self, sandbox: &str) {
        self.sandboxes.lock().remove(sandbox);
    }
}

fn keep<T>(all: &Mutex<HashMap<String, T>>, sandbox: &str, value: T) {
    let mut all = all.lock();
    if all.len() >= MAX_REMEMBERED_SANDBOXES {
        all.clear();
    }
    all.insert(sandbox.to_owned(), value);
}

impl Exchange<'_> {
    /// The main API, for requests about no org.
    pub(super) fn main_api(&self) -> Api<'_> {
        self.api(self.driver.environment.main_url().to_owned(), "")
    }

    pub(super) fn default_region_api(&self) -> Result<Api<'_>, CliError> {
        let region = &self.call.region;
        let base_url = self.driver.environment.default_region_url(region);
        Ok(self.api(
            base_url.ok_or_else(|| CliError::unknown_region(region))?,
            &self.call.org,
        ))
    }

    /// The API of the call's region, which must be one that the service offers.
    pub(super) async fn named_region_api(&self) -> Result<Api<'_>, CliError> {
        let region = &self.call.region;
        let is_offered = items(self.regions().await?)
            .iter()
            .any(|offer| offer["region"] == **region);
        let base_url = self
            .driver
            .environment
            .regional_url(region)
            .filter(|_| is_offered);
        Ok(self.api(
            base_url.ok_or_else(|| CliError::unknown_region(region))?,
            &self.call.org,
        ))
    }

    /// The API of the region that the call's sandbox is in.
    pub(super) async fn sandbox_api(&self) -> Result<Api<'_>, CliError> {
        self.api_found_by(self.look_up()).await
    }

    /// The same for a sandbox that may have ended, which the main API no longer knows.
    pub(super) async fn ended_sandbox_api(&self) -> Result<Api<'_>, CliError> {
        self.api_found_by(async {
            let found = self.describe(&self.default_region_api()?).await?;
            Ok(Location {
                region: text(&found["region"]).to_owned(),
                org: self.call.org.clone(),
            })
        })
        .await
    }

    async fn api_found_by(
        &self,
        look_up: impl Future<Output = Result<Location, CliError>>,
    ) -> Result<Api<'_>, CliError> {
        let sandbox = self.value("sandbox");
        let known = self.driver.directory.sandboxes.lock().get(sandbox).cloned();
        let has_memory = self.call.get("profile").is_none();
        let known = known.filter(|_| has_memory);
        let is_new = known.is_none() && has_memory;
        let location = match known {
            Some(location) => location,
            None => look_up.await?,
        };
        let base_url = self
            .driver
            .environment
            .regional_url(&location.region)
            .ok_or_else(|| {
                let message = format!(
                    "The service puts the sandbox in a region named {:?}",
                    location.region
                );
                CliError::tagged("SandboxResolveError", message)
            })?;
        let api = self.api(base_url, &location.org);
        if is_new {
            self.driver.directory.remember(sandbox, location);
        }
        Ok(api)
    }

    pub(super) async fn regions(&self) -> Result<&Value, CliError> {
        let fetch = async || {
            self.main_api()
                .get(&["cli", "region"])
                .data(&replies::REGIONS)
                .await
        };
        self.driver.directory.regions.get_or_try_init(fetch).await
    }

    async fn look_up(&self) -> Result<Location, CliError> {
        let found = self
            .main_api()
            .get(&["cli", "sandbox", self.value("sandbox")])
            .data(&replies::LOCATION)
            .await?;
        Ok(Location {
            region: text(&found["region"]).to_owned(),
            org: text(&found["orgId"]).to_owned(),
        })
    }

    /// The call's sandbox, even if it has been deleted.
    pub(super) async fn describe(&self, api: &Api<'_>) -> Result<Value, CliError> {
        let request = api
            .get(&["sandbox", self.value("sandbox")])
            .query("includeDeleted", "true");
        request.data(&replies::SANDBOX).await
    }

    pub(super) fn api(&self, base_url: String, org: &str) -> Api<'_> {
        Api {
            driver: self.driver,
            retries: &self.retries,
            base_url,
            org: org.to_owned(),
        }
    }
}
