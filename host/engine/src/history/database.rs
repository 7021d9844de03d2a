//! Opens the history's database, and refuses one that it could harm.

use std::fs::File;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use jiff::Timestamp;
use rusqlite::types::Type;
use rusqlite::{Connection, ErrorCode, OpenFlags, OptionalExtension, Row};
use rusqlite_migration::{M, Migrations};
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::Scope;
use crate::files::take_turn;

const FILE_NAME: &str = "history.sqlite";

/// A released step is never changed. A change of the tables is one more step.
pub(super) const SCHEMA: &[M] = &[
    M::up(include_str!("schema-1.sql")),
    M::up(include_str!("schema-2.sql")),
];

/// `fhdh` in ASCII, as the first step of the schema sets it.
const APPLICATION_ID: i32 = 1_718_114_408;

/// How long another program may keep the database locked.
const LOCKED_FOR: Duration = Duration::from_secs(5);

/// How long another fuzz-host may have its turn, which is enough to rebuild a year.
const TURN: Duration = Duration::from_mins(2);

/// An open history. Other jobs wait until it is dropped.
pub struct History {
    pub(super) database: Connection,
    pub(super) state_dir: PathBuf,
    _turn: File,
}

impl History {
    /// Opens the history of this state folder, takes in what it lacks, and does `work`.
    pub async fn with<T>(
        state_dir: &Path,
        work: impl FnOnce(&mut History) -> Result<T>,
    ) -> Result<T> {
        let path = state_dir.join(FILE_NAME);
        let opened = async {
            let turn = take_turn(state_dir, "history.lock", TURN).await?;
            let mut history = History {
                database: open(&path)?,
                state_dir: state_dir.to_owned(),
                _turn: turn,
            };
            history.catch_up()?;
            work(&mut history)
        };
        opened
            .await
            .map_err(explain)
            .with_context(|| format!("cannot use the history {}", path.display()))
    }

    /// Refuses a history that a job could not use, and writes nothing.
    pub fn examine(state_dir: &Path) -> Result<()> {
        let path = state_dir.join(FILE_NAME);
        let examine = || {
            let database = Connection::open_with_flags(&path, OpenFlags::SQLITE_OPEN_READ_WRITE)?;
            is_outdated(&database)?;
            check_integrity(&database)
        };
        (path.exists().then(examine).unwrap_or(Ok(())))
            .map_err(explain)
            .with_context(|| format!("cannot use the history {}", path.display()))
    }

    /// The one that was tested last comes first.
    pub fn scopes(&self) -> Result<Vec<Scope>> {
        let mut query = self.database.prepare(
            "SELECT service, org, is_emulator FROM scopes
             ORDER BY (SELECT max(at) FROM jobs WHERE scope = scopes.id) DESC",
        )?;
        let scope = |row: &Row| {
            Ok(Scope {
                service: row.get(0)?,
                org: row.get(1)?,
                is_emulator: row.get(2)?,
            })
        };
        Ok(query.query_map([], scope)?.collect::<Result<_, _>>()?)
    }

    /// For a scope with no jobs, an id that no row has.
    pub(super) fn scope_id(&self, scope: &Scope) -> Result<i64> {
        let query = "SELECT id FROM scopes WHERE service = ? AND org = ?";
        let id = self
            .database
            .query_row(query, (&scope.service, &scope.org), |row| row.get(0));
        Ok(id.optional()?.unwrap_or(0))
    }
}

const DAMAGED: &str = "it is damaged, and was left as it is; move it away, and it is rebuilt from the digests and records";

fn open(path: &Path) -> Result<Connection> {
    let mut database = Connection::open(path)?;
    if is_outdated(&database)? {
        Migrations::from_slice(SCHEMA).to_latest(&mut database)?;
    }
    Ok(database)
}

/// It refuses a database that is not one of ours, or is newer.
fn is_outdated(database: &Connection) -> Result<bool> {
    database.busy_timeout(LOCKED_FOR)?;
    let number = |query| database.query_row(query, [], |row| row.get::<_, i32>(0));
    let is_empty = number("SELECT count(*) FROM sqlite_schema")? == 0;
    if !is_empty && number("PRAGMA application_id")? != APPLICATION_ID {
        bail!("it is another program's database; move it away, or choose another --state-dir");
    }
    let (version, newest) = (number("PRAGMA user_version")?, SCHEMA.len() as i32);
    ensure!(
        version <= newest,
        "it has version {version}, from a newer fuzz-host, and this one reads up to {newest}; upgrade fuzz-host"
    );
    Ok(version < newest)
}

/// Reads every page, so that nothing is written into a file that is damaged elsewhere.
pub(super) fn check_integrity(database: &Connection) -> Result<()> {
    let verdict: String = database.query_row("PRAGMA quick_check(1)", [], |row| row.get(0))?;
    ensure!(verdict == "ok", "{DAMAGED}");
    Ok(())
}

/// Adds the remedy to SQLite's own words.
fn explain(error: anyhow::Error) -> anyhow::Error {
    let code = error
        .chain()
        .find_map(|it| it.downcast_ref::<rusqlite::Error>()?.sqlite_error_code());
    match code {
        Some(ErrorCode::DatabaseCorrupt | ErrorCode::NotADatabase) => anyhow::anyhow!(DAMAGED),
        Some(ErrorCode::DatabaseBusy | ErrorCode::DatabaseLocked) => {
            anyhow::anyhow!(
                "it is locked by another program; close that, and the next job catches up"
            )
        }
        _ => error,
    }
}

pub(super) fn to_json(value: &impl Serialize) -> String {
    serde_json::to_string(value).expect("it is plain data")
}

/// Reads a column of JSON, in which NULL stands for `null`.
pub(super) fn json_at<T: DeserializeOwned>(row: &Row, column: usize) -> rusqlite::Result<T> {
    serde_json::from_str(row.get_ref(column)?.as_str_or_null()?.unwrap_or("null")).map_err(
        |error| rusqlite::Error::FromSqlConversionFailure(column, Type::Text, error.into()),
    )
}

pub(super) fn time_at(row: &Row, column: usize) -> rusqlite::Result<Timestamp> {
    let millis = row.get(column)?;
    Timestamp::from_millisecond(millis)
        .map_err(|_| rusqlite::Error::IntegralValueOutOfRange(column, millis))
}
