//! `snapshot build`, and the packages that it shares with `create` and `run`.

use globset::{GlobBuilder, GlobSet};
use itertools::Itertools;
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use super::error::CliError;
use super::json::{compact, compact_or_null, items, pick, text};
use super::{Exchange, replies};
use crate::command::{Call, Entry, EntryKind, Format};
use crate::driver::archive;

/// The CLI leaves these out of every build.
const ALWAYS_EXCLUDED: [&str; 4] = [".git", "node_modules", ".agentuity", ".env*"];

/// The CLI packs this when there are no files.
const PLACEHOLDER: &str = ".placeholder";

impl Exchange<'_> {
    pub(super) async fn check_packages(&self) -> Result<(), CliError> {
        let packages = self.call.all("dependency").collect_vec();
        if packages.is_empty() {
            return Ok(());
        }
        let api = self.main_api();
        let request = api
            .post(&["cli", "validate", "apt-dependencies"])
            .json(&json!({ "packages": packages }));
        let checked = request.data(&replies::PACKAGES).await?;
        let describe = |it: &Value| format!("{}: {}", text(&it["package"]), text(&it["error"]));
        match items(&checked["invalid"]) {
            [] => Ok(()),
            invalid => Err(CliError::validation(format!(
                "Invalid apt dependencies: {}",
                invalid.iter().map(describe).join(", ")
            ))),
        }
    }

    pub(super) async fn snapshot_build(&self) -> Result<Value, CliError> {
        let api = self.named_region_api().await?;
        let (tag, env) = (self.checked_tag(&['.', '-', '_'])?, variables(self.call)?);
        self.check_packages().await?;
        let files = chosen_files(self.call)?;
        let body = compact(json!({
            "runtime": self.value("runtime"), "name": self.given("name"), "description": self.given("description"),
            "tag": tag.unwrap_or("latest"), "force": true, "public": false,
        }));
        let started = api
            .post(&["sandbox", "snapshots", "build"])
            .json(&body)
            .data(&replies::BUILD)
            .await?;

        let placeholder = [Entry {
            path: PLACEHOLDER.to_owned(),
            kind: EntryKind::File,
            mode: 0o644,
            content: Vec::new(),
        }];
        let archive = archive::pack(
            if files.is_empty() {
                &placeholder
            } else {
                &files
            },
            Format::TarGz,
        )
        .map_err(|error| CliError::internal(error.to_string()))?;
        self.driver
            .http
            .upload(text(&started["uploadUrl"]), archive, &self.retries)
            .await?;

        let describe = |file: &Entry| {
            json!({
                "path": file.path, "size": file.content.len(), "sha256": hex::encode(Sha256::digest(&file.content)),
                "contentType": "application/octet-stream", "mode": file.mode,
            })
        };
        let body = compact(json!({
            "sizeBytes": files.iter().map(|it| it.content.len()).sum::<usize>(),
            "fileCount": files.len(),
            "files": files.iter().map(describe).collect_vec(),
            "dependencies": self.call.all("dependency").collect_vec(),
            "env": compact_or_null(env),
        }));
        let request = api.post(&[
            "sandbox",
            "snapshots",
            text(&started["snapshotId"]),
            "finalize",
        ]);
        let mut made = request.json(&body).data(&replies::SNAPSHOT).await?;
        made["runtime"] = self.value("runtime").into();
        Ok(compact(pick(
            &made,
            "snapshotId name tag runtime sizeBytes fileCount createdAt",
        )))
    }
}

/// The build file's variables, with each `${NAME}` in them replaced as `--env` says.
fn variables(call: &Call) -> Result<Value, CliError> {
    let given = call.assignments("env");
    let expand = |(name, value): (String, Value)| {
        let (mut expanded, mut rest) = (String::new(), text(&value));
        while let Some((before, (wanted, after))) = rest
            .split_once("${")
            .and_then(|(before, it)| Some((before, it.split_once('}')?)))
        {
            let missing = || {
                CliError::logged(format!(
                    "Variable \"${{{wanted}}}\" in \"{name}\" is not defined."
                ))
            };
            expanded = expanded + before + text(given.get(wanted).ok_or_else(missing)?);
            rest = after;
        }
        Ok((name, expanded + rest))
    };
    call.assignments("variable")
        .into_iter()
        .map(expand)
        .collect()
}

/// An exclusion holds at any depth, and for all that is beneath what it matches.
fn chosen_files(call: &Call) -> Result<Vec<Entry>, CliError> {
    let compile = |patterns: Vec<String>| {
        let globs: Result<Vec<_>, _> = patterns
            .iter()
            .map(|it| GlobBuilder::new(it).literal_separator(true).build())
            .collect();
        globs
            .and_then(GlobSet::new)
            .map_err(|error| CliError::logged(error.to_string()))
    };
    let wanted = compile(
        call.all("files")
            .filter(|it| !it.starts_with('!'))
            .map(String::from)
            .collect(),
    )?;
    let excluded = call
        .all("files")
        .filter_map(|it| it.strip_prefix('!'))
        .chain(ALWAYS_EXCLUDED);
    let excluded = compile(
        excluded
            .flat_map(|it| [format!("**/{it}"), format!("**/{it}/**")])
            .collect(),
    )?;
    let chosen = call.entries.iter().filter(|it| {
        it.kind == EntryKind::File && wanted.is_match(&it.path) && !excluded.is_match(&it.path)
    });
    Ok(chosen
        .map(|it| Entry {
            mode: it.staged_mode(),
            ..it.clone()
        })
        .collect())
}
