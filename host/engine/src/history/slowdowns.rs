//! Notices a command that has become twice as slow, and tells that from noise.

use std::collections::BTreeMap;

use anyhow::Result;
use itertools::Itertools;
use jiff::Timestamp;
use rusqlite::Connection;

use super::changes::{self, ChangeKind, NewChange};

/// So many jobs in a row must be slow.
const RECENT_JOBS: usize = 3;

/// They are compared with so many before them.
const LEAST_EARLIER_JOBS: usize = 5;
const MOST_EARLIER_JOBS: usize = 48;

/// A little under 2, so that noise does not hide a command that takes just twice as long.
const FACTOR: f64 = 1.8;

/// Each recent job must also be this much slower than nine in ten of the earlier ones.
const MARGIN: f64 = 1.25;

/// Less is within the noise of the machine that measures.
const LEAST_RISE_US: i64 = 50_000;

/// Adds a change for each command that is slow in this job and those just before it.
pub(super) fn look_at(database: &Connection, scope: i64, job: i64, at: Timestamp) -> Result<()> {
    let mut query = database.prepare_cached(
        "SELECT command, median_us, id FROM
             (SELECT id, at FROM jobs WHERE scope = ? AND at <= ? ORDER BY at DESC LIMIT ?)
         JOIN timings ON job = id ORDER BY at DESC",
    )?;
    let mut by_command = BTreeMap::<String, Vec<(i64, i64)>>::new();
    let mut rows = query.query((
        scope,
        at.as_millisecond(),
        (RECENT_JOBS + MOST_EARLIER_JOBS) as i64,
    ))?;
    while let Some(row) = rows.next()? {
        by_command
            .entry(row.get(0)?)
            .or_default()
            .push((row.get(1)?, row.get(2)?));
    }
    for (command, timings) in by_command.into_iter().filter(|(_, it)| it[0].1 == job) {
        if rise(&timings).is_none() {
            continue;
        }
        // What was slow at the last report is the new normal.
        let mut reports =
            database.prepare_cached("SELECT job FROM changes WHERE scope = ? AND subject = ?")?;
        let reports: Vec<i64> = reports
            .query_map((scope, &command), |row| row.get(0))?
            .try_collect()?;
        let reported = timings.iter().position(|(_, job)| reports.contains(job));
        let since = reported.map_or(timings.len(), |place| {
            timings.len().min(place + RECENT_JOBS)
        });
        if let Some((before, now)) = rise(&timings[..since]) {
            let text = format!(
                "Slower: {command} takes {} ms, and took {} ms before",
                now / 1000,
                before / 1000
            );
            let change = NewChange {
                kind: ChangeKind::Slower,
                job,
                text,
                is_news: true,
            };
            changes::add(database, scope, &command, reports.len() as i64 + 1, &change)?;
        }
    }
    Ok(())
}

/// The median times before and now, if the rise is beyond noise. The latest job comes first.
fn rise(timings: &[(i64, i64)]) -> Option<(i64, i64)> {
    let (recent, earlier) = timings
        .split_at_checked(RECENT_JOBS)
        .filter(|(_, it)| it.len() >= LEAST_EARLIER_JOBS)?;
    let [recent, earlier] =
        [recent, earlier].map(|it| it.iter().map(|(micros, _)| *micros).sorted().collect_vec());
    let (before, now) = (earlier[earlier.len() / 2], recent[recent.len() / 2]);
    let is_slower = now as f64 >= before as f64 * FACTOR
        && recent[0] as f64 >= earlier[(earlier.len() - 1) * 9 / 10] as f64 * MARGIN
        && recent[0] - before >= LEAST_RISE_US;
    is_slower.then_some((before, now))
}
