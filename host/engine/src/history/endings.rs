//! Says whether the latest jobs were done in full.

use anyhow::Result;
use itertools::Itertools;
use jiff::{SignedDuration, Timestamp};
use rusqlite::{Connection, Row};
use serde::{Deserialize, Serialize};

use super::database::{json_at, time_at};
use crate::record::Record;

/// More than ever run side by side.
const JOBS_READ: u32 = 1000;

/// How one job ended.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Ending {
    at: Timestamp,
    /// Why it was not done in full, if it was not.
    problem: Option<String>,
    /// For a shard, its campaign's seed and its own `I/N`.
    shard: Option<(u64, String)>,
}

impl Ending {
    pub fn of(record: &Record) -> Self {
        let header = &record.header;
        let length = SignedDuration::from_millis(record.usage.wall_ms as i64);
        Ending {
            at: header
                .started_at
                .checked_add(length)
                .unwrap_or(header.started_at),
            problem: record.main_problem(),
            shard: header.shard.clone().map(|it| (header.seed.0, it)),
        }
    }

    pub fn move_back(&mut self, by: SignedDuration) {
        self.at -= by;
    }
}

/// That of the last job, of one that was under way when it started, or of another shard of its campaign.
pub(super) fn latest_problem(database: &Connection, scope: i64) -> Result<Option<String>> {
    let mut query =
        database.prepare("SELECT at, ending FROM jobs WHERE scope = ? ORDER BY at DESC LIMIT ?")?;
    let read = |row: &Row| {
        Ok((
            time_at(row, 0)?,
            json_at::<Option<Ending>>(row, 1)?.unwrap_or_default(),
        ))
    };
    let jobs: Vec<(Timestamp, Ending)> =
        query.query_map((scope, JOBS_READ), read)?.try_collect()?;
    let Some((start, last)) = jobs.first() else {
        return Ok(None);
    };
    let campaign = |it: &Ending| it.shard.as_ref().map(|(seed, _)| *seed);
    let endings = || jobs.iter().map(|(_, it)| it);
    // A shard that was run again has made up for its first time.
    let shards = endings()
        .filter(|it| last.shard.is_some() && campaign(it) == campaign(last))
        .unique_by(|it| &it.shard);
    let beside_it = endings().filter(|it| it.at >= *start);
    Ok(beside_it.chain(shards).find_map(|it| it.problem.clone()))
}
