//! Every action that can run, and what kept the others out.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::Result;
use async_trait::async_trait;
use engine::action::{Action, ActionRunner, Origin, Tier};
use engine::check::Agenda;
use engine::draw::Source;
use engine::limits::Limits;
use engine::permission::{Permission, Permissions, table_header};
use engine::step::{CallHandler, Context, Outcome, Verdict};
use itertools::Itertools;

use super::files::{self, PluginFile};
use super::loader::{Loader, Plugin};
use super::{clip, guest};

/// A problem can quote a plugin, such as the message of its panic.
const MAX_PROBLEM_CHARS: usize = 1_000;
const MAX_IDS_SHOWN: usize = 5;

#[derive(Clone, Debug, Default)]
pub struct Sources {
    /// The bundled plugins that are part of the binary, with their file names.
    pub embedded: Vec<(&'static Path, &'static [u8])>,
    /// Where third parties' plugins are. It need not exist.
    pub folder: Option<PathBuf>,
    pub permissions: Permissions,
    pub limits: Limits,
    pub cache_dir: Option<PathBuf>,
}

pub struct Catalog {
    loader: Loader,
    /// By SHA-256.
    plugins: HashMap<String, Plugin>,
    actions: Vec<Action>,
    problems: Vec<String>,
}

impl Catalog {
    /// The bundled actions and the folder's. A file that cannot be used is one of the `problems`.
    pub async fn load(sources: Sources) -> Result<Self> {
        let mut files = files::bundled(&sources.embedded)?;
        if let Some(folder) = &sources.folder {
            files.extend(files::in_folder(folder)?);
        }
        Self::of(files, sources).await
    }

    /// The same, with the file at `path` in place of the folder's.
    pub async fn load_file(path: &Path, sources: Sources) -> Result<Self> {
        let mut files = files::bundled(&sources.embedded)?;
        files.push(PluginFile::at(path.to_owned()));
        Self::of(files, sources).await
    }

    async fn of(files: Vec<PluginFile>, sources: Sources) -> Result<Self> {
        let mut catalog = Catalog {
            loader: Loader::new(
                sources.limits,
                sources.cache_dir.as_deref(),
                sources.folder.as_deref(),
            )?,
            plugins: HashMap::new(),
            actions: Vec::new(),
            problems: Vec::new(),
        };
        for file in files {
            let name = file.name.clone();
            let permission = sources.permissions.get(&name).filter(|_| !file.bundled);
            if let Err(error) = catalog
                .add(file, &permission.cloned().unwrap_or_default())
                .await
            {
                catalog.problems.push(problem(&name, &format!("{error:#}")));
            }
        }
        catalog.actions.sort_by_cached_key(Action::natural_order);
        Ok(catalog)
    }

    /// One line for each file that is not used in full, with its name and the remedy.
    pub fn problems(&self) -> &[String] {
        &self.problems
    }

    /// Adds a file's actions, but for those whose ids are taken.
    async fn add(&mut self, file: PluginFile, permission: &Permission) -> Result<()> {
        let (plugin, manifest) = self.loader.open(file, permission.sha256.as_deref()).await?;
        let origin = Arc::new(Origin {
            name: plugin.file.name.clone(),
            scope: match plugin.file.bundled {
                true => String::new(),
                false => permission
                    .first_name
                    .as_ref()
                    .unwrap_or(&plugin.file.name)
                    .clone(),
            },
            sha256: plugin.sha256.clone(),
            bundled: plugin.file.bundled,
            granted: permission.grants.clone(),
        });
        self.plugins.entry(origin.sha256.clone()).or_insert(plugin);

        let mut holders = Vec::new();
        for mut action in manifest.into_actions(&origin) {
            let overrides = permission
                .overrides
                .iter()
                .any(|id| id.eq_ignore_ascii_case(&action.id));
            match self
                .actions
                .iter_mut()
                .find(|other| other.id.eq_ignore_ascii_case(&action.id))
            {
                None => self.actions.push(action),
                Some(holder) if holder.origin.bundled && overrides => {
                    // `--actions core` must still cover every row of the protocol.
                    if holder.tier == Tier::Core {
                        action.tier = Tier::Core;
                    }
                    *holder = action;
                }
                Some(holder) => holders.push(holder.clone()),
            }
        }
        anyhow::ensure!(holders.is_empty(), duplicates(&origin, &holders));
        Ok(())
    }
}

#[async_trait]
impl ActionRunner for Catalog {
    fn actions(&self) -> &[Action] {
        &self.actions
    }

    async fn run(
        &self,
        action: &Action,
        context: Context,
        agenda: Agenda,
        source: Source,
        handler: Arc<dyn CallHandler>,
    ) -> Outcome {
        match self.loader.code(&self.plugins[&action.origin.sha256]).await {
            Ok(code) => {
                guest::run(
                    code,
                    &self.loader.limits,
                    &action.id,
                    &context,
                    agenda,
                    source,
                    handler,
                )
                .await
            }
            Err(error) => Outcome {
                verdict: Verdict::PluginError(problem(&action.origin.name, error)),
                assertions: 0,
                suggestions: Vec::new(),
                notes: Vec::new(),
                log: String::new(),
                source,
            },
        }
    }
}

fn problem(file_name: &str, what: &str) -> String {
    clip::line(&format!("{file_name}: {what}"), MAX_PROBLEM_CHARS)
}

/// Says which actions already have the ids that `origin` asked for, and what to do.
fn duplicates(origin: &Origin, holders: &[Action]) -> String {
    let shown = &holders[..holders.len().min(MAX_IDS_SHOWN)];
    let mut taken = shown
        .iter()
        .map(|holder| match &*holder.origin {
            Origin { bundled: true, .. } => format!("{} is bundled", holder.id),
            Origin { name, .. } => format!("{} is also in {name}", holder.id),
        })
        .join(", ");
    if holders.len() > shown.len() {
        taken += &format!(", and {} more", holders.len() - shown.len());
    }
    let bundled = shown.iter().filter(|holder| holder.origin.bundled);
    let remedy = match bundled
        .map(|holder| format!("\"{}\"", holder.id))
        .join(", ")
    {
        ids if ids.is_empty() => "remove one of the files".to_owned(),
        ids => format!(
            "set `overrides = [{ids}]` under {} in the configuration",
            table_header(&origin.name)
        ),
    };
    format!("duplicate action id left out ({taken}); rename the action, or {remedy}")
}
