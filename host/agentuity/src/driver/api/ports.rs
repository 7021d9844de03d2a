//! The page that a sandbox serves on its port.

use serde_json::{Value, json};

use super::Exchange;
use super::error::CliError;
use super::http::Allowance;
use crate::driver::environment::web_url;

impl Exchange<'_> {
    /// Whatever the page answers is a result. Its status is 0 if this machine could not reach it.
    pub(super) async fn fetch(&self) -> Result<Value, CliError> {
        let url = match self.driver.directory.page_of(self.value("sandbox")) {
            Some(url) => Some(url),
            None => self.get().await?["url"].as_str().and_then(web_url),
        };
        let url = url.ok_or_else(|| {
            CliError::tagged(
                "SandboxResponseError",
                "The sandbox has no http or https URL",
            )
        })?;
        self.driver
            .directory
            .remember_page(self.value("sandbox"), url.clone());
        let Some(response) = self.driver.http.fetch(url).await else {
            return Ok(json!({ "status": 0, "body": "" }));
        };
        let status = response.status().as_u16();
        let body = Allowance::new(self.driver.options.max_output_bytes)
            .read(response)
            .await?;
        Ok(json!({ "status": status, "body": String::from_utf8_lossy(&body) }))
    }
}
