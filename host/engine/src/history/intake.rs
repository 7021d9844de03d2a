//! Adds jobs to the history, each once.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use itertools::Itertools;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::database::check_integrity;
use super::digest::EXTENSION;
use super::rows::{add_results, job_row, scope_row, take_back};
use super::{Digest, History, bugs, outages, slowdowns};
use crate::record::{FILE_NAME, JobKind, Record, record_in};

/// Folders of the state folder.
const DIGESTS: &str = "digests";
const AWAITED: &str = "awaited";
const RECORDS: &str = "records";

/// A job to add.
pub struct Intake {
    pub digest: Digest,
    /// Whether its changes go to the webhook.
    pub tells: bool,
}

/// A job that has started and is not in the history yet. If it dies, another job adds its record.
#[derive(Serialize, Deserialize)]
struct Awaited {
    record: PathBuf,
    tells: bool,
}

impl History {
    /// Notes a job whose record has just been created. This works even while the database does not.
    pub fn await_job(state_dir: &Path, id: &str, record: &Path, tells: bool) -> Result<()> {
        let awaited = Awaited {
            record: std::path::absolute(record)?,
            tells,
        };
        Ok(crate::files::replace(
            &state_dir.join(AWAITED).join(id),
            &serde_json::to_vec(&awaited)?,
        )?)
    }

    /// Adds all of these or none, and says how many were new. Of a job that it has already, it takes
    /// what has been learnt since, such as the tasks of its bugs.
    pub fn take_in(&mut self, jobs: impl IntoIterator<Item = Intake>) -> Result<usize> {
        let mut jobs = jobs.into_iter().peekable();
        if jobs.peek().is_none() {
            return Ok(0);
        }
        check_integrity(&self.database)?;
        let digests = self.state_dir.join(DIGESTS);
        let transaction = self.database.transaction()?;
        let (mut added, mut touched_bugs, mut scopes) =
            (Vec::new(), BTreeSet::new(), BTreeSet::new());
        for Intake { mut digest, tells } in jobs {
            digest.move_out_of_the_future(Timestamp::now());
            let scope = scope_row(&transaction, &digest)?;
            let (job, is_new) = job_row(&transaction, scope, &digest, tells)?;
            let kept = (!is_new).then(|| Digest::read(&digest.path_in(&digests)));
            let superseded = kept
                .and_then(Result::ok)
                .filter(|it| digest.events > it.events);
            if let Some(kept) = &superseded {
                digest.move_out_of_the_future(kept.started_at);
                take_back(&transaction, scope, job, kept)?;
            }
            let mut has_changed = is_new || superseded.is_some();
            if has_changed {
                add_results(&transaction, scope, job, &digest)?;
            }
            added.extend(is_new.then_some((digest.started_at, scope, job)));
            for (fingerprint, observation) in &mut digest.bugs {
                let (bug, is_changed) =
                    bugs::observe(&transaction, scope, job, fingerprint, observation)?;
                touched_bugs.insert((scope, bug));
                has_changed |= is_changed;
            }
            if has_changed {
                digest.write(&digests)?;
            }
            scopes.insert(scope);
        }
        for (scope, bug) in touched_bugs {
            bugs::settle(&transaction, scope, bug)?;
        }
        for scope in scopes {
            outages::settle(&transaction, scope)?;
        }
        for &(at, scope, job) in added.iter().sorted() {
            slowdowns::look_at(&transaction, scope, job, at)?;
        }
        transaction.commit()?;
        Ok(added.len())
    }

    /// Takes in a job that has just ended, and stops waiting for it.
    pub fn take_in_own(&mut self, intake: Intake) -> Result<()> {
        let awaited = self.state_dir.join(AWAITED).join(&intake.digest.id);
        self.take_in([intake])?;
        let _ = fs::remove_file(awaited);
        Ok(())
    }

    /// Takes in the records of jobs that died or that an older release wrote. An empty database gets
    /// the digests too.
    pub(super) fn catch_up(&mut self) -> Result<()> {
        let folder = |name| self.state_dir.join(name);
        let is_empty = !self.database.prepare("SELECT 1 FROM jobs")?.exists([])?;
        let digests = if is_empty {
            entries(&folder(DIGESTS))?
        } else {
            Vec::new()
        };
        let digests = digests
            .into_iter()
            .filter(|it| is_digest(it))
            .map(|it| (Digest::read(&it).map(Some), false));

        let mut unknown = Vec::new();
        for record in entries(&folder(RECORDS))? {
            let name = record.file_name().unwrap_or_default().to_string_lossy();
            if !self
                .database
                .prepare_cached("SELECT 1 FROM jobs WHERE record_id = ?")?
                .exists([name])?
            {
                unknown.push(Awaited {
                    record,
                    tells: false,
                });
            }
        }
        let read = |path: PathBuf| {
            Some((
                serde_json::from_slice::<Awaited>(&fs::read(&path).ok()?).ok()?,
                path,
            ))
        };
        let (dead, notes): (Vec<_>, Vec<_>) = entries(&folder(AWAITED))?
            .into_iter()
            .filter_map(read)
            .filter(|(it, _)| !is_in_use(&it.record))
            .unzip();
        let records = dead
            .into_iter()
            .chain(unknown)
            .filter(|it| record_in(&it.record).is_some() && !is_in_use(&it.record));
        let records = records.map(|it| (digest_of_record(&it.record), it.tells));

        // One file that cannot be read must not keep all others out.
        self.take_in(digests.chain(records).filter_map(|(digest, tells)| {
            let digest = digest
                .inspect_err(|error| tracing::warn!("the history goes without this: {error:#}"));
            Some(Intake {
                digest: digest.ok()??,
                tells,
            })
        }))?;
        notes.iter().for_each(|note| _ = fs::remove_file(note));
        Ok(())
    }
}

/// The jobs in a record's folder, a state folder, or any folder of records or digests.
pub fn find_digests(folder: &Path) -> Result<impl Iterator<Item = Result<Digest>> + use<>> {
    let within = [
        folder.to_owned(),
        folder.join(DIGESTS),
        folder.join(RECORDS),
    ];
    let within: Vec<_> = within.iter().map(|it| entries(it)).try_collect()?;
    let candidates = within.into_iter().flatten().chain([folder.to_owned()]);
    let found = candidates
        .filter(|it| is_digest(it) || record_in(it).is_some())
        .collect_vec();
    ensure!(
        !found.is_empty(),
        "{} holds no record; name the folder that a job wrote, or a state folder",
        folder.display()
    );
    Ok(found.into_iter().filter_map(|path| match is_digest(&path) {
        true => Some(Digest::read(&path)),
        false if is_in_use(&path) => Some(Err(anyhow::anyhow!(
            "{} is still being written; wait for its job",
            path.display()
        ))),
        false => digest_of_record(&path).transpose(),
    }))
}

/// A replay is left out, since it may be of any service's bug.
fn digest_of_record(folder: &Path) -> Result<Option<Digest>> {
    let record = Record::load(&[folder.to_owned()])?;
    Ok((record.header.kind != JobKind::Replay).then(|| Digest::of(&record)))
}

fn is_digest(path: &Path) -> bool {
    path.to_string_lossy().ends_with(EXTENSION)
}

fn is_in_use(record: &Path) -> bool {
    File::open(record.join(FILE_NAME)).is_ok_and(|file| file.try_lock_shared().is_err())
}

/// A folder that is not there has none.
fn entries(folder: &Path) -> Result<Vec<PathBuf>> {
    let listed = fs::read_dir(folder).and_then(|it| it.map_ok(|it| it.path()).try_collect());
    let mut paths: Vec<_> = match listed {
        Err(error) if crate::files::is_absent(&error) => Vec::new(),
        listed => listed.with_context(|| format!("cannot read {}", folder.display()))?,
    };
    paths.sort();
    Ok(paths)
}
