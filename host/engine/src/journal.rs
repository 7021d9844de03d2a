//! Notes each sandbox and snapshot before it is created, so that it can be deleted even after
//! `kill -9`. A job holds a lock on its journal for as long as it lives.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::{fmt, io};

use agentuity::command::Resource;
use anyhow::{Context, Result};
use jiff::Timestamp;
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

use crate::lines;

const FORMAT_VERSION: u32 = 1;
const EXTENSION: &str = "jsonl";

/// Released journals must open for ever: add fields with defaults, and never rename one.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
enum Line {
    Journal {
        format_version: u32,
        endpoint: String,
        org: String,
    },
    Creating(Item),
    Created {
        name: String,
        id: String,
    },
    Gone {
        name: String,
    },
}

/// Something that may exist.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Item {
    pub resource: Resource,
    pub name: String,
    pub region: String,
    pub since: Timestamp,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub id: Option<String>,
}

impl fmt::Display for Item {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let id = self.id.as_deref().unwrap_or("id unknown");
        write!(f, "{} {} ({id}, {})", self.resource, self.name, self.region)
    }
}

/// A live job's journal.
pub struct Journal {
    file: Option<(PathBuf, File)>,
    open: Mutex<BTreeMap<String, Item>>,
}

/// The journal of a job that has died. Holding it keeps other sweeps away from it.
pub struct Abandoned {
    pub endpoint: String,
    pub org: String,
    pub items: Vec<Item>,
    path: PathBuf,
    _lock: File,
}

/// The journals in a folder.
#[derive(Default)]
pub struct Survey {
    /// The ids of jobs that are running.
    pub live: Vec<String>,
    pub abandoned: Vec<Abandoned>,
    pub unreadable: Vec<String>,
}

impl Journal {
    pub fn create(folder: &Path, job_id: &str, endpoint: &str, org: &str) -> Result<Self> {
        let path = folder.join(job_id).with_extension(EXTENSION);
        let header = Line::Journal {
            format_version: FORMAT_VERSION,
            endpoint: endpoint.into(),
            org: org.into(),
        };
        let create = || -> io::Result<File> {
            fs::create_dir_all(folder)?;
            // It gets its name only once locked, or another job could take it for abandoned.
            let draft = tempfile::Builder::new().append(true).tempfile_in(folder)?;
            draft.as_file().lock()?;
            lines::append(draft.as_file(), &header)?;
            draft.as_file().sync_data()?;
            let file = draft.persist_noclobber(&path)?;
            // Not every file system can sync a folder.
            let _ = File::open(folder).and_then(|folder| folder.sync_all());
            Ok(file)
        };
        let cannot = || {
            format!(
                "cannot write a journal to {}; choose another folder with --state-dir",
                folder.display()
            )
        };
        let file = create().with_context(cannot)?;
        Ok(Journal {
            file: Some((path, file)),
            open: Mutex::default(),
        })
    }

    /// For the in-process emulator, whose sandboxes die with this process.
    pub fn in_memory() -> Self {
        Journal {
            file: None,
            open: Mutex::default(),
        }
    }

    /// Once this returns, the line outlasts a power cut. If it fails, the resource must not be created.
    pub fn creating(&self, item: Item) -> io::Result<()> {
        let mut open = self.open.lock();
        self.write(&Line::Creating(item.clone()))?;
        self.file
            .iter()
            .try_for_each(|(_, file)| file.sync_data())?;
        open.insert(item.name.clone(), item);
        Ok(())
    }

    pub fn created(&self, name: &str, id: &str) {
        self.note(Line::Created {
            name: name.into(),
            id: id.into(),
        });
    }

    pub fn gone(&self, name: &str) {
        self.note(Line::Gone { name: name.into() });
    }

    /// What would be left if the process ended now.
    pub fn remaining(&self) -> Vec<Item> {
        self.open
            .lock()
            .values()
            .filter(|_| self.file.is_some())
            .cloned()
            .collect()
    }

    /// Removes the file, unless it names something for a later sweep to delete.
    pub fn close(&self) {
        if let Some((path, _)) = self.file.as_ref().filter(|_| self.open.lock().is_empty()) {
            discard(path);
        }
    }

    /// Losing one of these lines only makes a later sweep look for the name.
    fn note(&self, line: Line) {
        let mut open = self.open.lock();
        if let Err(error) = self.write(&line) {
            tracing::warn!("cannot write to the journal: {error}");
        }
        apply(&mut open, line);
    }

    fn write(&self, line: &Line) -> io::Result<()> {
        self.file.as_ref().map_or(Ok(()), |(_, file)| {
            lines::end_last_line(file).and_then(|()| lines::append(file, line))
        })
    }
}

impl Abandoned {
    pub fn discard(self) {
        discard(&self.path);
    }

    fn read(path: PathBuf, lock: File) -> Result<Self> {
        let (mut place, mut open) = (None, BTreeMap::new());
        lines::read(&path, FORMAT_VERSION, |line| {
            match line {
                Some(Line::Journal { endpoint, org, .. }) => place = Some((endpoint, org)),
                Some(line) => apply(&mut open, line),
                None => {}
            }
            Ok(())
        })?;
        let (endpoint, org) = place.with_context(|| format!("{} is empty", path.display()))?;
        Ok(Abandoned {
            endpoint,
            org,
            items: open.into_values().collect(),
            path,
            _lock: lock,
        })
    }
}

impl Survey {
    /// A journal that another sweep is working on counts as live, so it is left to that sweep.
    pub fn of(folder: &Path) -> Self {
        let mut survey = Survey::default();
        let entries = fs::read_dir(folder).and_then(Iterator::collect::<io::Result<Vec<_>>>);
        let entries = entries.inspect_err(|error| survey.note_unreadable(folder, error));
        for path in entries.iter().flatten().map(|entry| entry.path()) {
            let Some(job_id) = path
                .file_stem()
                .filter(|_| path.extension() == Some(EXTENSION.as_ref()))
            else {
                continue;
            };
            let locked = File::open(&path).and_then(|file| Ok(file.try_lock().map(|()| file)?));
            match locked.map(|file| Abandoned::read(path.clone(), file)) {
                Ok(Ok(journal)) => survey.abandoned.push(journal),
                Ok(Err(error)) if path.exists() => survey.unreadable.push(format!("{error:#}")),
                Ok(Err(_)) => {}
                Err(error) if error.kind() == io::ErrorKind::NotFound => {}
                Err(error) => {
                    if error.kind() != io::ErrorKind::WouldBlock {
                        survey.note_unreadable(&path, &error);
                    }
                    // One that cannot be opened may be that of another user's live job.
                    survey.live.push(job_id.to_string_lossy().into_owned());
                }
            }
        }
        survey
    }

    fn note_unreadable(&mut self, path: &Path, error: &io::Error) {
        if error.kind() != io::ErrorKind::NotFound {
            let path = path.display();
            self.unreadable.push(format!(
                "cannot read {path}, so what a dead job has left may still exist: {error}"
            ));
        }
    }
}

fn apply(open: &mut BTreeMap<String, Item>, line: Line) {
    match line {
        Line::Journal { .. } => {}
        Line::Creating(item) => drop(open.insert(item.name.clone(), item)),
        Line::Created { name, id } => drop(open.entry(name).and_modify(|item| item.id = Some(id))),
        Line::Gone { name } => drop(open.remove(&name)),
    }
}

fn discard(path: &Path) {
    if let Err(error) = fs::remove_file(path) {
        tracing::warn!("cannot remove {}: {error}", path.display());
    }
}
