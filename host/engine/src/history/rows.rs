//! Writes the rows of one job, apart from those of its bugs.

use anyhow::Result;
use rusqlite::{Connection, OptionalExtension, params};

use super::Digest;
use super::changes::{self, ChangeKind, NewChange};
use super::database::to_json;
use super::status::day_of;

pub(super) fn scope_row(database: &Connection, Digest { scope, .. }: &Digest) -> Result<i64> {
    let mut upsert = database.prepare_cached(
        "INSERT INTO scopes (service, org, is_emulator) VALUES (?, ?, ?)
         ON CONFLICT DO UPDATE SET is_emulator = is_emulator RETURNING id",
    )?;
    Ok(
        upsert.query_row((&scope.service, &scope.org, scope.is_emulator), |row| {
            row.get(0)
        })?,
    )
}

/// The job's row, and whether that is new. [`add_results`] fills in a new one.
pub(super) fn job_row(
    database: &Connection,
    scope: i64,
    job: &Digest,
    tells: bool,
) -> Result<(i64, bool)> {
    let mut update = database
        .prepare_cached("UPDATE jobs SET tells = max(tells, ?) WHERE record_id = ? RETURNING id")?;
    if let Some(id) = update
        .query_row((tells, &job.id), |row| row.get(0))
        .optional()?
    {
        return Ok((id, false));
    }
    let mut insert = database.prepare_cached(
        "INSERT INTO jobs (record_id, scope, at, label, sandbox_ms, calls, retried_calls, availability, tells)
         VALUES (?, ?, ?, ?, 0, 0, 0, '', ?)",
    )?;
    let at = job.started_at.as_millisecond();
    Ok((
        insert.insert(params![job.id, scope, at, job.label, tells])?,
        true,
    ))
}

/// Undoes what an earlier digest of the job has added, where a later one would add it twice.
pub(super) fn take_back(
    database: &Connection,
    scope: i64,
    job: i64,
    digest: &Digest,
) -> Result<()> {
    database.execute("DELETE FROM timings WHERE job = ?", [job])?;
    database.execute("DELETE FROM observations WHERE job = ?", [job])?;
    count_results(database, scope, digest, -1)
}

fn count_results(database: &Connection, scope: i64, digest: &Digest, times: i64) -> Result<()> {
    let mut count = database.prepare_cached(
        "INSERT INTO results VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8) ON CONFLICT DO UPDATE
         SET passed = passed + ?5, failed = failed + ?6, skipped = skipped + ?7, errors = errors + ?8",
    )?;
    let day = day_of(digest.started_at);
    for (check, by_region) in &digest.checks {
        for (region, it) in by_region {
            let [pass, fail, skip, error] =
                [it.pass, it.fail, it.skip, it.error].map(|it| stored(it) * times);
            count.execute((scope, day, check, region, pass, fail, skip, error))?;
        }
    }
    Ok(())
}

pub(super) fn add_results(
    database: &Connection,
    scope: i64,
    job: i64,
    digest: &Digest,
) -> Result<()> {
    let mut describe = database.prepare_cached(
        "UPDATE jobs SET sandbox_ms = ?, calls = ?, retried_calls = ?, availability = ?, ending = ? WHERE id = ?",
    )?;
    let [sandbox_ms, calls, retried] =
        [digest.sandbox_ms, digest.calls, digest.retried_calls].map(stored);
    describe.execute((
        sandbox_ms,
        calls,
        retried,
        to_json(&digest.availability),
        to_json(&digest.ending),
        job,
    ))?;
    count_results(database, scope, digest, 1)?;
    let mut offer = database.prepare_cached(
        "INSERT INTO checks VALUES (?1, ?2, ?3, ?4)
         ON CONFLICT DO UPDATE SET last_offered = max(last_offered, ?3), last_tested = max(last_tested, ?4)",
    )?;
    let at = digest.started_at.as_millisecond();
    for (check, by_region) in &digest.checks {
        let was_tested = by_region.values().any(|it| it.pass > 0 || it.fail > 0);
        offer.execute((scope, check, at, if was_tested { at } else { 0 }))?;
    }
    let mut time = database.prepare_cached("INSERT INTO timings VALUES (?, ?, ?)")?;
    for (command, &median) in &digest.medians_us {
        time.execute((job, command, stored(median)))?;
    }
    for (name, text) in &digest.leftovers {
        let leak = NewChange {
            kind: ChangeKind::Leak,
            job,
            text: format!("May still exist: {text}"),
            is_news: true,
        };
        changes::add_once(database, scope, name, &leak)?;
    }
    Ok(())
}

/// No true count is this high, and below it no sum of a century's counts overflows.
fn stored(count: u64) -> i64 {
    count.min(1 << 40) as i64
}
