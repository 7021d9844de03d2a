//! Finds the times during which the service could not be tested.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use jiff::{SignedDuration, Timestamp};
use rusqlite::Connection;
use serde::{Deserialize, Serialize};

use super::changes::{self, ChangeKind, NewChange};
use super::database::{json_at, time_at};
use crate::record::Record;

pub(super) const SUBJECT: &str = "service";

/// In place of a region, where the cause has none: an unreachable service, or a lost login.
const ANYWHERE: &str = "";

/// A region that no job has looked at for so long no longer keeps an outage going.
const FORGOTTEN_AFTER: SignedDuration = SignedDuration::from_hours(24);

/// Where one job could test, and where not.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Availability {
    pub up: BTreeSet<String>,
    /// The cause, by region.
    pub down: BTreeMap<String, String>,
}

impl Availability {
    pub fn of(record: &Record) -> Self {
        let outages = record
            .findings
            .iter()
            .map(|it| &it.finding)
            .filter(|it| it.is_outage());
        let mut down: BTreeMap<_, _> = outages
            .map(|it| (it.sandbox.region.clone(), it.label.clone()))
            .collect();
        let is_down = record.was_down();
        if is_down && down.is_empty() {
            let cause = record
                .problems
                .last()
                .or(record.findings.first().map(|it| &it.finding.label));
            down.insert(ANYWHERE.to_owned(), cause.cloned().unwrap_or_default());
        }
        let places = record.coverage.actions.values().flat_map(|it| &it.places);
        let tested = places
            .filter(|(_, it)| it.pass > 0)
            .map(|((region, _), _)| region);
        let retested = record
            .retests
            .iter()
            .filter(|it| it.passes > 0)
            .map(|it| &it.region);
        let up = tested
            .chain(retested)
            .filter(|it| !is_down && !record.tested_too_little && !down.contains_key(*it))
            .cloned()
            .collect();
        Availability { up, down }
    }
}

/// An outage starts with the first region that is down, and ends when none is.
pub(super) fn settle(database: &Connection, scope: i64) -> Result<()> {
    let mut query = database
        .prepare("SELECT id, at, availability FROM jobs WHERE scope = ? ORDER BY at, record_id")?;
    let (mut down, mut began, mut all) = (BTreeMap::<String, Timestamp>::new(), None, Vec::new());
    let mut rows = query.query([scope])?;
    while let Some(row) = rows.next()? {
        let (job, at, now): (_, _, Availability) =
            (row.get(0)?, time_at(row, 1)?, json_at(row, 2)?);
        if !now.up.is_empty() {
            down.retain(|region, seen| {
                region != ANYWHERE
                    && !now.up.contains(region)
                    && at.duration_since(*seen) < FORGOTTEN_AFTER
            });
        }
        down.extend(now.down.keys().map(|region| (region.clone(), at)));
        let (kind, text) = match (began, now.down.values().next()) {
            (None, Some(cause)) => {
                began = Some(at);
                (
                    ChangeKind::OutageStarted,
                    format!("Outage started: {cause}"),
                )
            }
            (Some(start), _) if down.is_empty() => {
                began = None;
                (
                    ChangeKind::OutageEnded,
                    format!(
                        "Outage ended. It was first seen at {}",
                        start.strftime("%F %R UTC")
                    ),
                )
            }
            _ => continue,
        };
        all.push(NewChange {
            kind,
            job,
            text,
            is_news: true,
        });
    }
    changes::replace(database, scope, SUBJECT, &all)
}
