//! What changed from one job to the next. Each change is stored once, however often it is worked out.

use std::collections::HashMap;

use anyhow::Result;
use jiff::Timestamp;
use rusqlite::{Connection, Params, Row, params};
use serde::{Deserialize, Serialize};

use super::database::{json_at, time_at};
use super::{History, Scope};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, strum::Display, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum ChangeKind {
    New,
    Regressed,
    Fixed,
    OutageStarted,
    OutageEnded,
    Leak,
    Slower,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Change {
    #[serde(skip)]
    pub(super) id: i64,
    pub kind: ChangeKind,
    /// A bug's fingerprint, a command, the name of what was left behind, or `service`.
    pub subject: String,
    /// One sentence for people.
    pub text: String,
    pub task: Option<String>,
    /// The start, the id and the label of the job that saw it.
    pub at: Timestamp,
    pub job: String,
    pub label: Option<String>,
}

pub(super) struct NewChange {
    pub kind: ChangeKind,
    pub job: i64,
    pub text: String,
    /// Whether it is worth a message.
    pub is_news: bool,
}

/// Makes `all` the subject's changes. One that was there before keeps whether it was told.
pub(super) fn replace(
    database: &Connection,
    scope: i64,
    subject: &str,
    all: &[NewChange],
) -> Result<()> {
    let mut upsert = database.prepare_cached(
        "INSERT INTO changes (scope, subject, kind, nth, job, text, is_news) VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7)
         ON CONFLICT DO UPDATE SET job = ?5, text = ?6, is_news = ?7 RETURNING id",
    )?;
    let (mut counts, mut ids) = (HashMap::<_, u32>::new(), Vec::<i64>::new());
    for NewChange {
        kind,
        job,
        text,
        is_news,
    } in all
    {
        let nth = counts.entry(kind).or_default();
        *nth += 1;
        ids.push(upsert.query_row(
            params![scope, subject, kind.to_string(), *nth, job, text, is_news],
            |row| row.get(0),
        )?);
    }
    database.execute(
        "DELETE FROM changes WHERE scope = ? AND subject = ? AND id NOT IN (SELECT value FROM json_each(?))",
        (scope, subject, serde_json::to_string(&ids)?),
    )?;
    Ok(())
}

/// Adds the subject's first change of this kind, unless it has one.
pub(super) fn add_once(
    database: &Connection,
    scope: i64,
    subject: &str,
    change: &NewChange,
) -> Result<()> {
    add(database, scope, subject, 1, change)
}

pub(super) fn add(
    database: &Connection,
    scope: i64,
    subject: &str,
    nth: i64,
    change: &NewChange,
) -> Result<()> {
    database.execute(
        "INSERT OR IGNORE INTO changes (scope, subject, kind, nth, job, text, is_news) VALUES (?, ?, ?, ?, ?, ?, ?)",
        params![scope, subject, change.kind.to_string(), nth, change.job, change.text, change.is_news],
    )?;
    Ok(())
}

impl History {
    pub fn changes_of_job(&self, record_id: &str) -> Result<Vec<Change>> {
        self.changes_where("record_id = ?", [record_id])
    }

    /// Those that the webhook is owed.
    pub fn untold(&self, scope: &Scope) -> Result<Vec<Change>> {
        self.changes_where(
            "changes.scope = ? AND is_news AND tells AND NOT was_told",
            [self.scope_id(scope)?],
        )
    }

    pub(super) fn mark_told(&self, changes: &[Change]) -> Result<()> {
        let ids = serde_json::to_string(&Vec::from_iter(changes.iter().map(|it| it.id)))?;
        self.database.execute(
            "UPDATE changes SET was_told = 1 WHERE id IN (SELECT value FROM json_each(?))",
            [ids],
        )?;
        Ok(())
    }

    /// The fixes whose tasks have not been dealt with.
    pub fn fixes_for_the_tracker(&self, scope: &Scope) -> Result<Vec<Change>> {
        self.changes_where(
            "changes.scope = ? AND kind = 'fixed' AND NOT is_in_tracker",
            [self.scope_id(scope)?],
        )
    }

    pub fn mark_in_tracker(&self, fix: &Change) -> Result<()> {
        self.database.execute(
            "UPDATE changes SET is_in_tracker = 1 WHERE id = ?",
            [fix.id],
        )?;
        Ok(())
    }

    /// The oldest first.
    pub(super) fn changes_where(
        &self,
        condition: &'static str,
        values: impl Params,
    ) -> Result<Vec<Change>> {
        let mut query = self.database.prepare(&format!(
            "SELECT changes.id, json_quote(kind), subject, text, standing ->> 'task', at, record_id, label
             FROM changes JOIN jobs ON jobs.id = job
             LEFT JOIN bugs ON bugs.scope = changes.scope AND fingerprint = subject
             WHERE {condition} ORDER BY at, record_id, kind, subject"
        ))?;
        let change = |row: &Row| {
            Ok(Change {
                id: row.get(0)?,
                kind: json_at(row, 1)?,
                subject: row.get(2)?,
                text: row.get(3)?,
                task: row.get(4)?,
                at: time_at(row, 5)?,
                job: row.get(6)?,
                label: row.get(7)?,
            })
        };
        Ok(query.query_map(values, change)?.collect::<Result<_, _>>()?)
    }
}
