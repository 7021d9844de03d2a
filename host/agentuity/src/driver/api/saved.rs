//! Saved states: checkpoints and snapshots.

use reqwest::Method;
use serde_json::{Value, json};

use super::error::CliError;
use super::json::{compact, items, pick, text};
use super::{Exchange, replies};

const MAX_TAG_CHARS: usize = 128;

impl Exchange<'_> {
    pub(super) async fn checkpoint_create(&self) -> Result<Value, CliError> {
        let (api, sandbox) = (self.sandbox_api().await?, self.value("sandbox"));
        let body = json!({ "name": self.value("checkpoint") });
        let made = api
            .post(&["sandbox", sandbox, "checkpoint"])
            .json(&body)
            .data(&replies::CHECKPOINT)
            .await?;
        Ok(json!({
            "success": true,
            "sandboxId": sandbox,
            "checkpointId": made["id"],
            "name": made["name"],
            "createdAt": made["createdAt"],
            "parent": made["parent"],
            "durationMs": self.elapsed_ms(),
        }))
    }

    pub(super) async fn checkpoint_list(&self) -> Result<Value, CliError> {
        let api = self.sandbox_api().await?;
        let mut listed = api
            .get(&["sandbox", "checkpoints", self.value("sandbox")])
            .data(&replies::CHECKPOINTS)
            .await?;
        listed["total"] = items(&listed["checkpoints"]).len().into();
        Ok(listed)
    }

    /// Restores or deletes one.
    pub(super) async fn checkpoint_use(
        &self,
        method: Method,
        path_end: &[&str],
    ) -> Result<Value, CliError> {
        let api = self.sandbox_api().await?;
        let (sandbox, checkpoint) = (self.value("sandbox"), self.value("checkpoint"));
        let path = [&["sandbox", sandbox, "checkpoint", checkpoint], path_end].concat();
        let request = api.request(method, &path);
        request.whole(&replies::NOTHING).await?;
        Ok(json!({
            "success": true, "sandboxId": sandbox, "checkpointId": checkpoint, "durationMs": self.elapsed_ms(),
        }))
    }

    pub(super) async fn snapshot_create(&self) -> Result<Value, CliError> {
        if self
            .given("name")
            .is_some_and(|name| !is_made_of(name, "_-"))
        {
            let flaw = "must only contain letters, numbers, underscores, and dashes";
            return Err(CliError::logged(format!("Invalid snapshot name: {flaw}")));
        }
        let body = compact(json!({
            "name": self.given("name"),
            "description": self.given("description"),
            "tag": self.checked_tag(&['.', '-', '_'])?,
            "public": false,
        }));
        let api = self.sandbox_api().await?;
        let request = api
            .post(&["sandbox", self.value("sandbox"), "snapshot"])
            .json(&body);
        let made = request.data(&replies::SNAPSHOT).await?;
        Ok(compact(pick(
            &made,
            "snapshotId name description tag sizeBytes fileCount createdAt",
        )))
    }

    pub(super) async fn snapshot_list(&self) -> Result<Value, CliError> {
        let api = self.default_region_api()?;
        api.get(&["sandbox", "snapshots"])
            .query("sandboxId", self.given("sandbox"))
            .query("limit", self.given("limit"))
            .query("offset", self.given("offset"))
            .query("sort", self.given("sort"))
            .query("direction", self.given("direction"))
            .data(&replies::SNAPSHOTS)
            .await
    }

    pub(super) async fn snapshot_get(&self) -> Result<Value, CliError> {
        let (api, id) = (self.default_region_api()?, self.value("snapshot"));
        let mut snapshot = api
            .get(&["sandbox", "snapshots", id])
            .data(&replies::SNAPSHOT)
            .await?;
        let users = api
            .get(&["sandbox"])
            .query("snapshotId", id)
            .data(&replies::SANDBOXES_OF_SNAPSHOT)
            .await?;
        snapshot["sandboxes"] = items(&users["sandboxes"])
            .iter()
            .filter(|sandbox| matches!(text(&sandbox["status"]), "idle" | "running"))
            .map(|sandbox| pick(sandbox, "sandboxId status createdAt executions"))
            .collect();
        Ok(snapshot)
    }

    pub(super) async fn snapshot_tag(&self) -> Result<Value, CliError> {
        let (tag, clears) = (self.checked_tag(&['.', '-'])?, self.call.has("clear"));
        if tag.is_none() && !clears {
            return Err(CliError::internal(
                "Either provide a tag name or use --clear to remove the tag",
            ));
        }
        let api = self.default_region_api()?;
        let request = api.patch(&["sandbox", "snapshots", self.value("snapshot")]);
        let tagged = request
            .json(&json!({ "tag": tag.filter(|_| !clears) }))
            .data(&replies::SNAPSHOT)
            .await?;
        Ok(pick(&tagged, "snapshotId tag"))
    }

    pub(super) async fn snapshot_delete(&self) -> Result<Value, CliError> {
        let (api, id) = (self.default_region_api()?, self.value("snapshot"));
        api.delete(&["sandbox", "snapshots", id])
            .whole(&replies::NOTHING)
            .await?;
        Ok(json!({ "success": true, "snapshotId": id }))
    }

    /// The two commands that take a tag differ in how it may begin.
    pub(super) fn checked_tag(&self, bad_starts: &[char]) -> Result<Option<&str>, CliError> {
        let flaw = match self.given("tag") {
            Some(tag) if tag.encode_utf16().count() > MAX_TAG_CHARS => {
                format!("must be at most {MAX_TAG_CHARS} characters")
            }
            Some(tag) if tag.starts_with(bad_starts) || !is_made_of(tag, "._-") => {
                "must only contain letters, numbers, dashes, underscores, and dots, \
                 and cannot start with a period or dash"
                    .to_owned()
            }
            tag => return Ok(tag),
        };
        Err(CliError::logged(format!("Invalid snapshot tag: {flaw}")))
    }
}

fn is_made_of(text: &str, punctuation: &str) -> bool {
    text.chars()
        .all(|character| character.is_ascii_alphanumeric() || punctuation.contains(character))
}
