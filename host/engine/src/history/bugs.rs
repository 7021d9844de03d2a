//! Works out each bug's state from what the jobs saw of it.

use anyhow::Result;
use jiff::Timestamp;
use rusqlite::{Connection, OptionalExtension, Row, params};
use serde::{Deserialize, Serialize};

use super::cases::KeptCases;
use super::changes::{self, ChangeKind, NewChange};
use super::database::{json_at, time_at, to_json};
use super::digest::Observation;
use super::{About, History, Scope};
use crate::finding::{Fingerprint, MetBy, Token};

/// How many passes in a row fix a bug that has always shown. If it really shows half the time,
/// that is wrong once in a thousand.
const STEADY_PASSES: u32 = 10;

/// The same for one that was seen once and never rerun, and the least for one that comes and goes.
const LEAST_UNSTEADY_PASSES: u32 = 20;
const MOST_PASSES: u32 = 200;

/// How often a bug that is still there may be taken for fixed.
const FALSE_FIXES: f64 = 0.001;

/// The most urgent sorts first.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, strum::Display, strum::EnumIter, Serialize,
)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum BugState {
    Regressed,
    New,
    Ongoing,
    Intermittent,
    Muted,
    Fixed,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Bug {
    pub fingerprint: Fingerprint,
    pub about: About,
    /// In any job.
    #[serde(default)]
    pub met_by: MetBy,
    pub task: Option<String>,
    pub is_muted: bool,
    pub first_seen: Timestamp,
    pub last_seen: Timestamp,
    pub last_pass: Option<Timestamp>,
    /// The last job that met or retested it.
    pub last_tried: Timestamp,
    /// In how many jobs it showed.
    pub jobs: u32,
    /// How often its case showed it and how often not, up to its last sighting.
    pub shows: u32,
    pub misses: u32,
    /// Since its last sighting.
    pub passes: u32,
    pub fixed_at: Option<Timestamp>,
    pub regressions: u32,
    /// When it last came back.
    #[serde(default)]
    pub regressed_at: Option<Timestamp>,
}

impl Bug {
    pub fn state(&self) -> BugState {
        match self {
            Bug { is_muted: true, .. } => BugState::Muted,
            Bug {
                fixed_at: Some(_), ..
            } => BugState::Fixed,
            Bug {
                regressions: 1.., ..
            } => BugState::Regressed,
            Bug { misses: 1.., .. } => BugState::Intermittent,
            Bug { jobs: ..=1, .. } => BugState::New,
            _ => BugState::Ongoing,
        }
    }

    pub fn is_open(&self) -> bool {
        !self.is_muted && self.fixed_at.is_none()
    }

    /// The share of reruns that showed it, if there were any.
    pub fn rate(&self) -> Option<f64> {
        let tries = f64::from(self.shows) + f64::from(self.misses);
        (tries > 0.0).then(|| f64::from(self.shows) / tries)
    }

    /// How many passes in a row make it fixed.
    pub fn passes_needed(&self) -> u32 {
        if self.misses == 0 {
            return if self.shows > 0 || self.jobs > 1 {
                STEADY_PASSES
            } else {
                LEAST_UNSTEADY_PASSES
            };
        }
        // Two more misses than were seen, since a few tries flatter a rare bug as often as not.
        let rate = f64::from(self.shows) / (f64::from(self.shows) + f64::from(self.misses) + 2.0);
        let needed = FALSE_FIXES.ln() / (-rate).ln_1p();
        (needed.ceil() as u32).clamp(LEAST_UNSTEADY_PASSES, MOST_PASSES)
    }

    fn first(fingerprint: &Fingerprint, about: About, at: Timestamp) -> Self {
        Bug {
            fingerprint: fingerprint.clone(),
            about,
            met_by: MetBy::default(),
            task: None,
            is_muted: false,
            first_seen: at,
            last_seen: at,
            last_pass: None,
            last_tried: at,
            jobs: 0,
            shows: 0,
            misses: 0,
            passes: 0,
            fixed_at: None,
            regressions: 0,
            regressed_at: None,
        }
    }

    /// Adds what the next job saw, and says if that fixed it or brought it back.
    fn add(&mut self, at: Timestamp, seen: Observation) -> Option<ChangeKind> {
        self.last_tried = at;
        // To mute one check is not to mute the bug, while another that meets it is not.
        let is_another_checks = |it: &About| it.found_by != self.about.found_by;
        let is_muted_aside = seen.is_muted
            && seen.task.is_none()
            && !self.is_muted
            && seen.about.as_ref().is_some_and(is_another_checks);
        self.is_muted = seen.is_muted && !is_muted_aside;
        self.task = seen.task.or(self.task.take());
        if seen.passes > 0 {
            self.last_pass = Some(at);
        }
        if seen.about.is_none() && seen.shows == 0 {
            self.passes = self.passes.saturating_add(seen.passes);
            let is_fixed_now = self.fixed_at.is_none() && self.passes >= self.passes_needed();
            return is_fixed_now.then(|| {
                self.fixed_at = Some(at);
                ChangeKind::Fixed
            });
        }
        let was_fixed = self.fixed_at.take().is_some();
        // Only a bug that is steady before and after is known to have been away. Otherwise its
        // passes were luck, and it needs more next time.
        let was_away = was_fixed && self.misses == 0 && seen.passes == 0;
        let lucky_passes = if was_away { 0 } else { self.passes };
        self.misses = self
            .misses
            .saturating_add(lucky_passes)
            .saturating_add(seen.passes);
        self.shows = self.shows.saturating_add(seen.shows);
        (self.passes, self.last_seen) = (0, at);
        self.jobs += 1;
        self.regressions += u32::from(was_fixed);
        self.regressed_at = was_fixed.then_some(at).or(self.regressed_at);
        if let Some(about) = seen.about {
            self.met_by.merge(about.met_by.clone());
            // A known bug is not shrunk again, so only a finding that was new has the better title.
            let title = if seen.is_news {
                about.title.clone()
            } else {
                self.about.title.clone()
            };
            if !is_muted_aside {
                self.about = About { title, ..about };
            }
        }
        was_fixed.then_some(ChangeKind::Regressed)
    }

    fn change(&self, kind: ChangeKind, job: i64) -> NewChange {
        let title = &self.about.title;
        let text = match kind {
            ChangeKind::Fixed => format!("Fixed, after {} passes in a row: {title}", self.passes),
            ChangeKind::Regressed => format!("Regressed: {title}"),
            _ => format!("New bug: {title}"),
        };
        // An outage has changes of its own.
        let is_news = !self.is_muted && self.about.may_be_told && !self.about.is_outage;
        NewChange {
            kind,
            job,
            text,
            is_news,
        }
    }
}

/// Stores one observation. It gives the bug's row, and whether anything changed. A case that is no
/// better than the stored ones is taken out of `seen`, so that digests stay small.
pub(super) fn observe(
    database: &Connection,
    scope: i64,
    job: i64,
    fingerprint: &Fingerprint,
    seen: &mut Observation,
) -> Result<(i64, bool)> {
    let mut upsert = database.prepare_cached(
        "INSERT INTO bugs (scope, fingerprint) VALUES (?, ?)
         ON CONFLICT DO UPDATE SET scope = scope RETURNING id, retest_case",
    )?;
    let read = |row: &Row| Ok((row.get(0)?, json_at(row, 1)?));
    let (bug, kept): (i64, Option<KeptCases>) =
        upsert.query_row((scope, fingerprint.as_str()), read)?;
    let cases = seen.case.as_ref().and_then(|it| KeptCases::with(kept, it));
    seen.case.take_if(|_| cases.is_none());
    if let Some(cases) = &cases {
        database
            .prepare_cached("UPDATE bugs SET retest_case = ? WHERE id = ?")?
            .execute((to_json(cases), bug))?;
    }
    let mut describe = database.prepare_cached(
        "INSERT INTO abouts (json) VALUES (?) ON CONFLICT DO UPDATE SET json = json RETURNING id",
    )?;
    let about = seen
        .about
        .as_ref()
        .map(|it| describe.query_row([to_json(it)], |row| row.get::<_, i64>(0)))
        .transpose()?;
    // A record learns nothing after its job but the tasks that `fuzz-host file` gives it.
    let mut insert = database.prepare_cached(
        "INSERT INTO observations VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9)
         ON CONFLICT DO UPDATE SET task = ?4, is_news = ?6 WHERE task IS NULL AND ?4 IS NOT NULL",
    )?;
    let changed = insert.execute(params![
        bug,
        job,
        about,
        seen.task,
        seen.is_muted,
        seen.is_news,
        seen.shows,
        seen.passes,
        seen.met_at.map(Timestamp::as_millisecond)
    ])?;
    Ok((bug, changed > 0))
}

/// Goes through all of a bug's observations, and stores its state and its changes.
pub(super) fn settle(database: &Connection, scope: i64, id: i64) -> Result<()> {
    let query = "SELECT json_quote(fingerprint) FROM bugs WHERE id = ?";
    let fingerprint: Fingerprint = database.query_row(query, [id], |row| json_at(row, 0))?;
    let mut query = database.prepare_cached(
        "SELECT job, coalesce(met_at, at) AS moment, abouts.json, task, is_muted, is_news, shows, passes
         FROM observations JOIN jobs ON jobs.id = job LEFT JOIN abouts ON abouts.id = about
         WHERE bug = ? ORDER BY moment, record_id",
    )?;
    let (mut bug, mut all) = (None::<Bug>, Vec::<NewChange>::new());
    let mut rows = query.query([id])?;
    while let Some(row) = rows.next()? {
        let (job, at) = (row.get(0)?, time_at(row, 1)?);
        let seen = Observation {
            about: json_at(row, 2)?,
            case: None,
            task: row.get(3)?,
            is_muted: row.get(4)?,
            is_news: row.get(5)?,
            shows: row.get(6)?,
            passes: row.get(7)?,
            met_at: None,
        };
        // A retest may arrive before the record that found its bug.
        bug = bug.or_else(|| Some(Bug::first(&fingerprint, seen.about.clone()?, at)));
        let Some(bug) = &mut bug else { continue };
        let is_news = seen.is_news;
        let change = bug.add(at, seen);
        // Of several jobs that meet a new bug at once, the one that files it has the news.
        if all.is_empty() || (is_news && all.len() == 1 && !all[0].is_news) {
            let new = bug.change(ChangeKind::New, job);
            all = vec![NewChange {
                is_news: new.is_news && is_news,
                job: all
                    .first()
                    .filter(|_| !new.is_news)
                    .map_or(job, |it| it.job),
                ..new
            }];
        }
        all.extend(change.map(|kind| bug.change(kind, job)));
    }
    database.execute(
        "UPDATE bugs SET standing = ? WHERE id = ?",
        (bug.as_ref().map(to_json), id),
    )?;
    changes::replace(database, scope, fingerprint.as_str(), &all)
}

impl History {
    /// The most urgent first.
    pub fn bugs(&self, scope: &Scope) -> Result<Vec<Bug>> {
        let mut query = self
            .database
            .prepare("SELECT standing FROM bugs WHERE scope = ? AND standing IS NOT NULL")?;
        let mut bugs: Vec<Bug> = query
            .query_map([self.scope_id(scope)?], |row| json_at(row, 0))?
            .collect::<Result<_, _>>()?;
        bugs.sort_by_key(Bug::order);
        Ok(bugs)
    }

    /// The cases that a bug is retested with, the main one first, each with all the checks that have met it.
    pub fn cases(&self, scope: &Scope, bug: &Fingerprint) -> Result<Vec<Token>> {
        let query = "SELECT retest_case, standing FROM bugs WHERE scope = ? AND fingerprint = ?";
        let read = |row: &Row| Ok((json_at(row, 0)?, json_at(row, 1)?));
        let (cases, bug): (Option<KeptCases>, Option<Bug>) = self
            .database
            .query_row(query, (self.scope_id(scope)?, bug.as_str()), read)
            .optional()?
            .unwrap_or_default();
        let met_by = bug.map(|it| it.met_by).unwrap_or_default();
        let tokens = cases.iter().flat_map(KeptCases::tokens);
        Ok(tokens.map(|it| it.also_met_by(met_by.clone())).collect())
    }
}

impl Bug {
    pub fn order(&self) -> impl Ord + use<> {
        (
            self.state(),
            self.about.priority,
            std::cmp::Reverse(self.first_seen),
            self.fingerprint.clone(),
        )
    }
}
