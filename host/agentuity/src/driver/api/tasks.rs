//! The `cloud task` commands.

use serde_json::{Value, json};

use super::error::CliError;
use super::json::{compact, pick, pick_each, text};
use super::{Exchange, replies};

const SUMMARY: &str = "id title type status priority";

impl Exchange<'_> {
    pub(super) async fn task_create(&self) -> Result<Value, CliError> {
        let api = self.default_region_api()?;
        let tags: Vec<&str> = self.call.all("tag").collect();
        let body = compact(json!({
            "title": self.value("title"),
            "type": self.value("type"),
            "metadata": self.task_metadata()?,
            "created_id": self.given("created-id").unwrap_or(&self.driver.user_id),
            "creator": self.creator().await,
            "description": self.call.get("description"),
            "priority": self.call.get("priority"),
            "parent_id": self.call.get("parent-id"),
            "assigned_id": self.call.get("assigned-id"),
            "tag_ids": Some(tags).filter(|tags| !tags.is_empty()),
        }));
        let task = api
            .post(&["task"])
            .about_tasks()
            .json(&body)
            .data(&replies::UNCHECKED)
            .await?;
        let mut shown = pick(&task, &format!("{SUMMARY} created_at"));
        let tags = pick_each(&task["tags"], "id name");
        if !tags.is_empty() {
            shown["tags"] = tags.into();
        }
        Ok(json!({ "success": true, "task": shown, "durationMs": self.elapsed_ms() }))
    }

    /// Without an id, the creator is the user, if the service tells who that is.
    async fn creator(&self) -> Option<Value> {
        let (id, name) = match self.given("created-id") {
            Some(id) => (id, self.given("created-name").unwrap_or(id).to_owned()),
            None => {
                let user = self.whoami().await.ok()?;
                let name = format!("{} {}", text(&user["firstName"]), text(&user["lastName"]));
                (self.driver.user_id.as_str(), name.trim().to_owned())
            }
        };
        let kind = self.given("created-type").unwrap_or("human");
        (!name.is_empty()).then(|| json!({ "id": id, "name": name, "type": kind }))
    }

    pub(super) async fn task_update(&self) -> Result<Value, CliError> {
        let fields = ["title", "description", "priority", "status"];
        let mut body: Value = fields
            .into_iter()
            .map(|name| (name, self.call.get(name)))
            .collect();
        body["metadata"] = self.task_metadata()?.into();
        let body = compact(body);
        if body == json!({}) {
            return Err(CliError::shown(
                "No update fields provided. Use --title, --status, --priority, etc.",
            ));
        }
        let api = self.default_region_api()?;
        let request = api
            .patch(&["task", self.value("task")])
            .about_tasks()
            .json(&body);
        let shown = pick(
            &request.data(&replies::UNCHECKED).await?,
            &format!("{SUMMARY} updated_at"),
        );
        Ok(json!({ "success": true, "task": shown, "durationMs": self.elapsed_ms() }))
    }

    fn task_metadata(&self) -> Result<Option<Value>, CliError> {
        let parsed = self.given("metadata").map(serde_json::from_str).transpose();
        parsed.map_err(|_| CliError::shown("Invalid JSON for --metadata flag"))
    }

    pub(super) async fn task_get(&self) -> Result<Value, CliError> {
        let (api, id) = (self.default_region_api()?, self.value("task"));
        let task = match api
            .get(&["task", id])
            .about_tasks()
            .data(&replies::UNCHECKED)
            .await
        {
            Err(failure) if failure.status() == Some(404) => {
                return Err(CliError::shown(format!("Task not found: {id}")));
            }
            outcome => outcome?,
        };
        let children = api
            .get(&["task"])
            .about_tasks()
            .query("parent_id", id)
            .data(&replies::UNCHECKED)
            .await;
        let subtasks = children
            .as_ref()
            .ok()
            .map(|listed| pick_each(&listed["tasks"], &format!("{SUMMARY} assignee")));
        let members = "id title description type status priority parent_id creator assignee closer project \
            metadata created_at updated_at open_date in_progress_date closed_date cancelled_date";
        Ok(compact(json!({
            "success": true,
            "task": pick(&task, members),
            "subtasks": subtasks.filter(|subtasks| !subtasks.is_empty()),
            "subtasksError": children.is_err().then_some("Failed to fetch subtasks"),
            "durationMs": self.elapsed_ms(),
        })))
    }

    pub(super) async fn task_list(&self) -> Result<Value, CliError> {
        let api = self.default_region_api()?;
        let names = ["type", "include", "limit", "offset"].into_iter();
        let request = names.fold(api.get(&["task"]), |request, name| {
            request.query(name, self.given(name))
        });
        let request = request
            .query("created_id", self.given("created-id"))
            .query("deleted", self.call.has("deleted").then_some("true"));
        let listed = request.about_tasks().data(&replies::UNCHECKED).await?;
        let members = format!(
            "{SUMMARY} description metadata tags subtask_count created_id deleted creator assignee project \
             created_at updated_at"
        );
        // An answer without tasks must not pass for an empty list: every finding would look new.
        if !listed["tasks"].is_array() {
            return Err(CliError::internal(
                "The list of tasks is missing from the reply",
            ));
        }
        Ok(compact(json!({
            "success": true,
            "tasks": pick_each(&listed["tasks"], &members),
            "total": listed["total"],
            "limit": listed["limit"],
            "offset": listed["offset"],
            "durationMs": self.elapsed_ms(),
        })))
    }
}
