//! The `fs` commands.

use std::collections::BTreeSet;
use std::iter::successors;

use base64::Engine;
use base64::engine::general_purpose::STANDARD as BASE64;
use serde_json::{Value, json};

use super::error::CliError;
use super::execution::await_execution;
use super::json::{compact, items, text};
use super::request::Api;
use super::{Exchange, Success, replies};
use crate::command::{Entry, EntryKind, Format, local};
use crate::driver::archive;

/// The CLI takes it for granted that these exist.
const KNOWN_FOLDERS: [&str; 3] = ["/", "/home", "/home/agentuity"];

impl Exchange<'_> {
    pub(super) async fn ls(&self) -> Result<Value, CliError> {
        let api = self.sandbox_api().await?;
        let request = api.get(&["fs", "list", self.value("sandbox")]);
        let mut listed = request
            .query("path", self.path_or_home())
            .data(&replies::FILES)
            .await?;
        listed["total"] = items(&listed["files"]).len().into();
        Ok(listed)
    }

    pub(super) async fn mkdir(&self) -> Result<Value, CliError> {
        let (api, path) = (self.sandbox_api().await?, self.value("path"));
        let body = json!({ "path": path, "recursive": self.call.has("parents") });
        api.post(&["fs", "mkdir", self.value("sandbox")])
            .json(&body)
            .whole(&replies::NOTHING)
            .await?;
        Ok(json!({ "success": true, "path": path }))
    }

    pub(super) async fn remove(
        &self,
        verb: &str,
        recursive: Option<bool>,
    ) -> Result<Value, CliError> {
        let (api, path) = (self.sandbox_api().await?, self.value("path"));
        let body = compact(json!({ "path": path, "recursive": recursive }));
        let removed = api
            .post(&["fs", verb, self.value("sandbox")])
            .json(&body)
            .whole(&replies::REMOVED)
            .await?;
        Ok(json!({ "success": true, "path": path, "found": removed["found"] != false }))
    }

    pub(super) async fn copy_in(&self) -> Result<Value, CliError> {
        let (api, sandbox, path) = (
            self.sandbox_api().await?,
            self.value("sandbox"),
            self.value("path"),
        );
        let is_tree = self.call.has("recursive");
        // The CLI sends only files: no links, and no folders of their own.
        let is_file = |entry: &&Entry| entry.kind == EntryKind::File;
        let files: Vec<&Entry> = self.call.entries.iter().filter(is_file).collect();
        if files.is_empty() {
            return Err(CliError::logged(format!(
                "Directory is empty: {}",
                local::TREE
            )));
        }
        let source = if is_tree { local::TREE } else { local::FILE };
        let target = match path.strip_suffix('/') {
            Some(folder) if is_tree => folder.to_owned(),
            None if !path.is_empty() => path.to_owned(),
            _ => format!("{path}{source}"),
        };
        if self.call.has("strict") {
            self.require_folder(&api, parent(&target)).await?;
        }
        let written: Vec<String> = if is_tree {
            let staged = |&file: &&Entry| Entry {
                mode: file.staged_mode(),
                ..file.clone()
            };
            let staged: Vec<Entry> = files.iter().map(staged).collect();
            self.send_archive(&api, &staged, &target, Format::TarGz)
                .await?;
            files
                .iter()
                .map(|file| format!("{target}/{}", file.path))
                .collect()
        } else {
            let body = json!({ "files": [file_to_write(&target, &files[0].content)] });
            api.post(&["fs", sandbox])
                .json(&body)
                .whole(&replies::WRITTEN)
                .await?;
            vec![target.clone()]
        };
        let folders = folders_above(&written);
        Ok(compact(json!({
            "source": source,
            "destination": format!("{sandbox}:{target}"),
            "bytesTransferred": files.iter().map(|file| file.content.len()).sum::<usize>(),
            "filesTransferred": files.len(),
            "directoriesCreated": Some(folders).filter(|folders| !folders.is_empty()),
        })))
    }

    async fn require_folder(&self, api: &Api<'_>, folder: &str) -> Result<(), CliError> {
        if KNOWN_FOLDERS.contains(&folder) {
            return Ok(());
        }
        let started = self
            .start_execution(api, &json!({ "command": ["test", "-d", folder] }))
            .await?;
        let ended = await_execution(api, text(&started["data"]["executionId"])).await?;
        match (ended["exitCode"].as_i64(), text(&ended["status"])) {
            (Some(0), _) => Ok(()),
            (None, status @ ("failed" | "timeout")) => Err(CliError::logged(format!(
                "Execution {status}: {}",
                text(&ended["executionId"])
            ))),
            _ => Err(CliError::logged(format!(
                "Target directory does not exist: {folder}\n\
                 Use without --strict to auto-create parent directories, or create it first with:\n  \
                 agentuity cloud sandbox fs mkdir {} {folder} -p",
                self.value("sandbox")
            ))),
        }
    }

    pub(super) async fn copy_out(&self) -> Result<Success, CliError> {
        let (api, path) = (self.sandbox_api().await?, self.value("path"));
        let (destination, entries) = if self.call.has("recursive") {
            (
                local::DOWNLOADED_TREE,
                self.fetch_archive(&api, self.given("path"), Format::TarGz)
                    .await?
                    .1,
            )
        } else {
            let request = api.get(&["fs", self.value("sandbox")]).query("path", path);
            let content = request
                .raw(&format!("Failed to read file \"{path}\""))
                .await?;
            (
                local::DOWNLOADED_FILE,
                vec![self.call.downloaded_file(content)],
            )
        };
        let files = || entries.iter().filter(|entry| entry.kind == EntryKind::File);
        let result = json!({
            "source": self.call.remote(),
            "destination": destination,
            "bytesTransferred": files().map(|file| file.content.len()).sum::<usize>(),
            "filesTransferred": files().count(),
        });
        Ok(Success {
            entries,
            ..result.into()
        })
    }

    pub(super) async fn upload(&self) -> Result<Value, CliError> {
        let api = self.sandbox_api().await?;
        let size = self
            .send_archive(
                &api,
                &self.call.entries,
                self.path_or_home(),
                self.call.format(),
            )
            .await?;
        Ok(json!({ "success": true, "bytes": size }))
    }

    pub(super) async fn download(&self) -> Result<Success, CliError> {
        let (api, format) = (self.sandbox_api().await?, self.call.format());
        let (size, entries) = self
            .fetch_archive(&api, Some(self.path_or_home()), format)
            .await?;
        let result = json!({ "success": true, "output": local::archive(format), "bytes": size });
        Ok(Success {
            entries,
            ..result.into()
        })
    }

    /// Gives the size of the archive.
    async fn send_archive(
        &self,
        api: &Api<'_>,
        entries: &[Entry],
        path: &str,
        format: Format,
    ) -> Result<usize, CliError> {
        let archive = archive::pack(entries, format)
            .map_err(|error| CliError::internal(error.to_string()))?;
        let size = archive.len();
        api.post(&["fs", "upload", self.value("sandbox")])
            .query("path", Some(path).filter(|path| !path.is_empty()))
            .query("format", format.to_string().as_str())
            .bytes(archive)
            .raw_accepted("Failed to upload archive")
            .await?;
        Ok(size)
    }

    /// Gives the size of the archive, and what is in it.
    async fn fetch_archive(
        &self,
        api: &Api<'_>,
        path: Option<&str>,
        format: Format,
    ) -> Result<(usize, Vec<Entry>), CliError> {
        let archive = api
            .get(&["fs", "download", self.value("sandbox")])
            .query("path", path)
            .query("format", format.to_string().as_str())
            .raw("Failed to download archive")
            .await?;
        Ok((
            archive.len(),
            archive::unpack(&archive, format, self.driver.options.max_download_bytes)?,
        ))
    }

    fn path_or_home(&self) -> &str {
        self.given("path").unwrap_or(".")
    }
}

pub(super) fn initial_file(entry: &Entry) -> Value {
    file_to_write(&entry.path, &entry.content)
}

fn file_to_write(path: &str, content: &[u8]) -> Value {
    let mut file = json!({ "path": path });
    file["content"] = BASE64.encode(content).into();
    file
}

/// Node's `dirname`.
fn parent(path: &str) -> &str {
    match path.trim_end_matches('/').rsplit_once('/') {
        Some(("", _)) => "/",
        Some((folder, _)) => folder,
        None if path.starts_with('/') => "/",
        None => ".",
    }
}

/// What the CLI reports as created, from the paths alone.
fn folders_above(paths: &[String]) -> BTreeSet<&str> {
    let ancestors = |path| {
        successors(Some(parent(path)), |folder| Some(parent(folder)))
            .take_while(|folder| !matches!(*folder, "." | "/"))
    };
    paths
        .iter()
        .map(String::as_str)
        .flat_map(ancestors)
        .filter(|folder| !KNOWN_FOLDERS.contains(folder))
        .collect()
}
