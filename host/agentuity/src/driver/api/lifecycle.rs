//! Commands that make, change, list and end sandboxes, and those about the account.

use serde_json::{Map, Value, json};

use super::error::CliError;
use super::files::initial_file;
use super::json::{compact, items, pick, text};
use super::request::Api;
use super::routing::Location;
use super::{Exchange, replies, settings};

impl Exchange<'_> {
    pub(super) async fn create(&self) -> Result<Value, CliError> {
        let api = self.named_region_api().await?;
        let created = self.create_with(&api, Value::Null).await?;
        // As in the CLI, a sandbox that is not ready is looked up by the next call.
        if matches!(text(&created["status"]), "idle" | "running") {
            self.driver
                .directory
                .remember(text(&created["sandboxId"]), Location::of(self.call));
        }
        Ok(pick(
            &created,
            "sandboxId status url stdoutStreamUrl stderrStreamUrl auditStreamUrl",
        ))
    }

    /// For `create` and `run`. `stream` says what becomes of the command's input and output.
    pub(super) async fn create_with(
        &self,
        api: &Api<'_>,
        stream: Value,
    ) -> Result<Value, CliError> {
        self.check_packages().await?;
        let mut body = settings::of(self.call, initial_file)?;
        body["stream"] = stream;
        if self.given("snapshot").and(self.given("runtime")).is_some() {
            let flaw =
                "cannot specify both snapshot and runtime; snapshot includes its own runtime";
            return Err(CliError::validation(format!("--snapshot: {flaw}")));
        }
        api.post(&["sandbox"])
            .json(&compact(body))
            .data(&replies::CREATED)
            .await
    }

    pub(super) async fn get(&self) -> Result<Value, CliError> {
        self.describe(&self.sandbox_api().await?).await
    }

    pub(super) async fn list(&self) -> Result<Value, CliError> {
        let api = Api {
            org: self.call.org.clone(),
            ..self.main_api()
        };
        api.get(&["cli", "sandbox"])
            .query("name", self.given("name"))
            .query("status", self.given("status"))
            .query("limit", self.given("limit").unwrap_or("50"))
            .query("offset", self.given("offset"))
            .query("sort", self.given("sort").unwrap_or("created"))
            .query("direction", self.given("direction").unwrap_or("desc"))
            .data(&replies::SANDBOXES)
            .await
    }

    pub(super) async fn delete(&self) -> Result<Value, CliError> {
        let sandbox = self.value("sandbox");
        self.sandbox_api()
            .await?
            .delete(&["sandbox", sandbox])
            .whole(&replies::NOTHING)
            .await?;
        self.driver.directory.forget(sandbox);
        Ok(self.done())
    }

    pub(super) async fn pause(&self) -> Result<Value, CliError> {
        let api = self.sandbox_api().await?;
        let mut paused = api
            .post(&["sandbox", self.value("sandbox"), "pause"])
            .whole(&replies::PAUSED)
            .await?;
        let mut result = self.done();
        result["terminatesAt"] = paused["terminatesAt"].take();
        Ok(compact(result))
    }

    pub(super) async fn resume(&self) -> Result<Value, CliError> {
        let api = self.sandbox_api().await?;
        api.post(&["sandbox", self.value("sandbox"), "resume"])
            .whole(&replies::NOTHING)
            .await?;
        Ok(self.done())
    }

    fn done(&self) -> Value {
        json!({ "success": true, "sandboxId": self.value("sandbox"), "durationMs": self.elapsed_ms() })
    }

    pub(super) async fn env(&self) -> Result<Value, CliError> {
        let api = self.sandbox_api().await?;
        let mut changes = Map::new();
        for pair in self.call.all("set") {
            let (name, value) = pair.split_once('=').ok_or_else(|| {
                CliError::logged(format!(
                    "Invalid environment variable format: {pair}. Use KEY=VALUE format."
                ))
            })?;
            changes.insert(name.to_owned(), value.into());
        }
        changes.extend(
            self.call
                .all("delete")
                .map(|name| (name.to_owned(), Value::Null)),
        );
        if changes.is_empty() {
            return Err(CliError::logged(
                "No environment variables specified. Use KEY=VALUE or --delete KEY",
            ));
        }
        let request = api.patch(&["sandbox", "env", self.value("sandbox")]);
        let changed = request
            .json(&json!({ "env": changes }))
            .data(&replies::ENV)
            .await?;
        Ok(json!({ "success": true, "env": changed["env"] }))
    }

    pub(super) async fn events(&self) -> Result<Value, CliError> {
        let api = self.ended_sandbox_api().await?;
        api.get(&["sandbox", "sandboxes", self.value("sandbox"), "events"])
            .query("limit", self.given("limit"))
            .query("direction", self.call.has("reverse").then_some("desc"))
            .data(&replies::EVENTS)
            .await
    }

    pub(super) async fn stats(&self) -> Result<Value, CliError> {
        let api = self.default_region_api()?;
        let request = api
            .get(&["services", "stats", &self.call.org])
            .org_in_header();
        request
            .query("service", "sandbox")
            .data(&replies::STATS)
            .await
    }

    pub(super) async fn runtime_list(&self) -> Result<Value, CliError> {
        let api = self.default_region_api()?;
        api.get(&["sandbox", "runtimes"])
            .query("limit", self.given("limit"))
            .query("offset", self.given("offset"))
            .data(&replies::RUNTIMES)
            .await
    }

    pub(super) async fn region_list(&self) -> Result<Value, CliError> {
        let preferred = self.driver.environment.preferred_region();
        let regions = items(self.regions().await?)
            .iter()
            .cloned()
            .map(|mut region| {
                region["default"] = (region["region"].as_str() == preferred).into();
                region
            });
        Ok(regions.collect())
    }

    pub(super) async fn whoami(&self) -> Result<Value, CliError> {
        let user = self
            .main_api()
            .get(&["cli", "auth", "user"])
            .data(&replies::USER)
            .await?;
        Ok(json!({
            "userId": self.driver.user_id,
            "firstName": user["firstName"],
            "lastName": user["lastName"],
            "organizations": user["organizations"],
        }))
    }
}
