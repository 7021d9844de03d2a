//! Reads what `fuzz-host status` shows. No query grows with the age of the history but a count of its jobs.

use std::collections::BTreeMap;

use anyhow::{Context, Result};
use itertools::Itertools;
use jiff::civil::Date;
use jiff::tz::TimeZone;
use jiff::{SignedDuration, Timestamp};
use rusqlite::{OptionalExtension, Row};
use serde::Serialize;

use super::database::time_at;
use super::{Bug, Change, ChangeKind, History, Scope, endings, outages};
use crate::record::Tally;

const DAY_MS: i64 = 86_400_000;
const GRID_DAYS: i64 = 14;
const PLOTTED_DAYS: i64 = 35;

/// A check that has neither passed nor failed for so long is stale.
const STALE_AFTER: SignedDuration = SignedDuration::from_hours(3 * 24);

#[derive(Debug)]
pub struct Status {
    pub scope: Scope,
    /// The other services and orgs of this history.
    pub others: Vec<Scope>,
    pub now: Timestamp,
    pub jobs: u32,
    pub last_job: Option<JobRow>,
    /// Why the last job, or one beside it, was not done in full.
    pub problem: Option<String>,
    /// The start of the outage that is going on.
    pub outage: Option<Change>,
    pub bugs: Vec<Bug>,
    pub period: Period,
    pub changes: Vec<Change>,
    pub untold: usize,
    /// The days of the grid, up to today.
    pub grid_days: Vec<Date>,
    pub checks: Vec<CheckRow>,
    /// The days of the plots, up to today.
    pub days: Vec<Day>,
    pub timings: Vec<Timing>,
}

#[derive(Debug, Serialize)]
pub struct JobRow {
    pub id: String,
    pub at: Timestamp,
    pub label: Option<String>,
}

/// Changes count if their job started after `since`, and not after `until`.
#[derive(Debug, Serialize)]
pub struct Period {
    pub since: Moment,
    pub until: Option<Moment>,
}

#[derive(Debug, Serialize)]
pub struct Moment {
    pub at: Timestamp,
    /// Where it is the start of the last job with this label.
    pub label: Option<String>,
}

#[derive(Debug)]
pub struct CheckRow {
    pub id: String,
    pub health: CheckHealth,
    pub last_tested: Option<Timestamp>,
    /// For each of the grid's days.
    pub by_day: Vec<Tally>,
    pub by_region: BTreeMap<String, Tally>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display, strum::EnumIter, Serialize)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum CheckHealth {
    Tested,
    Stale,
    AlwaysSkipped,
}

#[derive(Debug, Default)]
pub struct Day {
    pub date: Date,
    pub jobs: u32,
    pub calls: f64,
    pub retried_calls: f64,
    pub sandbox_minutes: f64,
}

#[derive(Debug)]
pub struct Timing {
    pub command: String,
    /// For each of the plots' days, the median of its jobs' medians.
    pub by_day_ms: Vec<Option<f64>>,
}

pub(super) fn day_of(time: Timestamp) -> i64 {
    time.as_millisecond().div_euclid(DAY_MS)
}

fn date_of(day: i64) -> Date {
    TimeZone::UTC
        .to_datetime(Timestamp::from_millisecond(day * DAY_MS).unwrap_or_default())
        .date()
}

impl History {
    /// The start of the last job with this label.
    pub fn moment_of(&self, scope: &Scope, label: &str) -> Result<Option<Moment>> {
        let query = "SELECT at FROM jobs WHERE scope = ? AND label = ? ORDER BY at DESC";
        let at = self
            .database
            .query_row(query, (self.scope_id(scope)?, label), |row| time_at(row, 0))
            .optional()?;
        Ok(at.map(|at| Moment {
            at,
            label: Some(label.to_owned()),
        }))
    }

    /// The latest first.
    pub fn labels(&self, scope: &Scope) -> Result<Vec<String>> {
        let mut query = self.database.prepare(
            "SELECT label FROM jobs WHERE scope = ? AND label IS NOT NULL GROUP BY label ORDER BY max(at) DESC",
        )?;
        Ok(query
            .query_map([self.scope_id(scope)?], |row| row.get(0))?
            .try_collect()?)
    }

    pub fn status(&self, scope: Scope, period: Period, now: Timestamp) -> Result<Status> {
        let id = self.scope_id(&scope)?;
        let (since, until) = (
            period.since.at,
            period.until.as_ref().map_or(Timestamp::MAX, |it| it.at),
        );
        let job = |row: &Row| {
            Ok(JobRow {
                id: row.get(0)?,
                at: time_at(row, 1)?,
                label: row.get(2)?,
            })
        };
        let query = "SELECT record_id, at, label FROM jobs WHERE scope = ? ORDER BY at DESC";
        let last_job = self.database.query_row(query, [id], job).optional()?;
        // Another machine's clock may be ahead.
        let today = day_of(last_job.as_ref().map_or(now, |it| it.at.max(now)));
        let last_outage = self
            .changes_where("changes.scope = ? AND subject = ?", (id, outages::SUBJECT))?
            .pop();
        let period_ms = (id, since.as_millisecond(), until.as_millisecond());
        Ok(Status {
            others: self
                .scopes()?
                .into_iter()
                .filter(|it| *it != scope)
                .collect(),
            now,
            jobs: self.database.query_row(
                "SELECT count(*) FROM jobs WHERE scope = ?",
                [id],
                |row| row.get(0),
            )?,
            last_job,
            problem: endings::latest_problem(&self.database, id)?,
            outage: last_outage.filter(|it| it.kind == ChangeKind::OutageStarted),
            bugs: self.bugs(&scope)?,
            period,
            changes: self.changes_where("jobs.scope = ? AND at > ? AND at <= ?", period_ms)?,
            untold: self.untold(&scope)?.len(),
            grid_days: (today + 1 - GRID_DAYS..=today).map(date_of).collect(),
            checks: self.grid(id, today + 1 - GRID_DAYS, now)?,
            days: self.days(id, today + 1 - PLOTTED_DAYS)?,
            timings: self.timings(id, today + 1 - PLOTTED_DAYS)?,
            scope,
        })
    }

    /// It leaves out the checks that no job has had for as long as the grid's days, such as removed ones.
    fn grid(&self, scope: i64, first_day: i64, now: Timestamp) -> Result<Vec<CheckRow>> {
        let mut query = self.database.prepare(
            "SELECT name, last_tested FROM checks WHERE scope = ?1
             AND last_offered >= (SELECT max(at) FROM jobs WHERE scope = ?1) - ?2",
        )?;
        let row = |row: &Row| {
            let last_tested = Some(time_at(row, 1)?).filter(|it| *it != Timestamp::UNIX_EPOCH);
            let is_fresh = last_tested.is_some_and(|it| now.duration_since(it) < STALE_AFTER);
            let check = CheckRow {
                id: row.get(0)?,
                health: if is_fresh {
                    CheckHealth::Tested
                } else {
                    CheckHealth::Stale
                },
                last_tested,
                by_day: vec![Tally::default(); GRID_DAYS as usize],
                by_region: BTreeMap::new(),
            };
            Ok((check.id.clone(), check))
        };
        let mut checks: BTreeMap<_, _> = query
            .query_map((scope, GRID_DAYS * DAY_MS), row)?
            .try_collect()?;

        let mut query = self.database.prepare(
            "SELECT name, day - ?2, region, passed, failed, skipped, errors FROM results WHERE scope = ?1 AND day >= ?2",
        )?;
        let mut rows = query.query((scope, first_day))?;
        while let Some(row) = rows.next()? {
            let count = |column| row.get(column).map(i64::unsigned_abs);
            let tally = Tally {
                pass: count(3)?,
                fail: count(4)?,
                skip: count(5)?,
                error: count(6)?,
            };
            let Some(check) = checks.get_mut(row.get_ref(0)?.as_str()?) else {
                continue;
            };
            let day = check
                .by_day
                .get_mut(count(1)? as usize)
                .context("it has results of a day with no job")?;
            for sum in [day, check.by_region.entry(row.get(2)?).or_default()] {
                *sum = [*sum, tally].into_iter().sum();
            }
        }
        for check in checks.values_mut() {
            let all: Tally = check.by_day.iter().copied().sum();
            if all.skip > 0 && all.skip == all.total() {
                check.health = CheckHealth::AlwaysSkipped;
            }
        }
        Ok(checks.into_values().collect())
    }

    fn days(&self, scope: i64, first_day: i64) -> Result<Vec<Day>> {
        let mut query = self.database.prepare(
            "SELECT count(*), total(calls), total(retried_calls), total(sandbox_ms) / 60000
             FROM jobs WHERE scope = ? AND at >= ? AND at < ?",
        )?;
        let day = |day| {
            query.query_row((scope, day * DAY_MS, (day + 1) * DAY_MS), |row| {
                Ok(Day {
                    date: date_of(day),
                    jobs: row.get(0)?,
                    calls: row.get(1)?,
                    retried_calls: row.get(2)?,
                    sandbox_minutes: row.get(3)?,
                })
            })
        };
        Ok((first_day..first_day + PLOTTED_DAYS)
            .map(day)
            .try_collect()?)
    }

    fn timings(&self, scope: i64, first_day: i64) -> Result<Vec<Timing>> {
        let mut query = self.database.prepare(
            "SELECT command, (at - ?2) / ?3, median_us FROM jobs JOIN timings ON job = id WHERE scope = ?1 AND at >= ?2",
        )?;
        let mut by_command = BTreeMap::<String, BTreeMap<i64, Vec<i64>>>::new();
        let mut rows = query.query((scope, first_day * DAY_MS, DAY_MS))?;
        while let Some(row) = rows.next()? {
            by_command
                .entry(row.get(0)?)
                .or_default()
                .entry(row.get(1)?)
                .or_default()
                .push(row.get(2)?);
        }
        let median_ms =
            |all: &Vec<i64>| Some(*all.iter().sorted().nth(all.len() / 2)? as f64 / 1000.0);
        let timing = |(command, days): (_, BTreeMap<_, _>)| Timing {
            command,
            by_day_ms: (0..PLOTTED_DAYS)
                .map(|day| days.get(&day).and_then(median_ms))
                .collect(),
        };
        Ok(by_command.into_iter().map(timing).collect())
    }
}

impl Day {
    /// The share of calls that had a request sent again.
    pub fn error_rate(&self) -> Option<f64> {
        (self.calls > 0.0).then(|| self.retried_calls / self.calls)
    }
}
