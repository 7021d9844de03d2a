//! The sentences and series that the formats for people share. They are not yet escaped.

use std::collections::BTreeSet;

use engine::history::{Bug, BugState, Change, CheckHealth, CheckRow, Day, Moment, Status};
use itertools::Itertools;
use jiff::Timestamp;
use text::count;

use crate::view::id_order;

/// One value for each day, and none for a day without one.
pub struct Series {
    pub name: String,
    pub values: Vec<Option<f64>>,
    pub unit: &'static str,
}

pub fn time(at: Timestamp) -> String {
    at.strftime("%F %R").to_string()
}

pub fn summary(status: &Status) -> String {
    let Some(last) = &status.last_job else {
        return format!("No job has tested {}.", status.scope);
    };
    let label = last
        .label
        .as_ref()
        .map(|it| format!(" ({it})"))
        .unwrap_or_default();
    let states = status
        .bugs
        .iter()
        .map(Bug::state)
        .dedup_with_count()
        .map(|(bugs, state)| format!("{bugs} {state}"))
        .join(", ");
    format!(
        "{} on {}, the last at {} UTC{label}. Bugs: {}.",
        count(status.jobs, "job"),
        status.scope,
        time(last.at),
        if states.is_empty() { "none" } else { &states },
    )
}

pub fn alerts(status: &Status) -> Vec<String> {
    let outage = status
        .outage
        .as_ref()
        .map(|it| format!("Since {}: {}", time(it.at), it.text));
    let untold = (status.untold > 0).then(|| {
        format!(
            "The webhook has not been told of {}.",
            count(status.untold, "change")
        )
    });
    let problem = (status.problem.as_ref())
        .map(|it| format!("The last job, or one beside it, was not done in full: {it}"));
    [outage, problem, untold].into_iter().flatten().collect()
}

pub fn changes_heading(status: &Status) -> String {
    let name = |it: &Moment| it.label.clone().unwrap_or_else(|| time(it.at));
    match &status.period.until {
        Some(until) => format!(
            "Changes between {} and {}",
            name(&status.period.since),
            name(until)
        ),
        None => format!("Changes since {}", name(&status.period.since)),
    }
}

pub fn change(change: &Change) -> String {
    let label = change
        .label
        .as_ref()
        .map(|it| format!(" ({it})"))
        .unwrap_or_default();
    format!("{}{label}: {}", time(change.at), change.text)
}

pub fn bug_facts(bug: &Bug) -> [(&'static str, String); 5] {
    let rate = bug.rate().map_or("not rerun".to_owned(), |rate| {
        format!(
            "{:.0}% of {}",
            rate * 100.0,
            count(u64::from(bug.shows) + u64::from(bug.misses), "rerun")
        )
    });
    let progress = match bug.state() {
        BugState::Fixed | BugState::Muted => String::new(),
        _ if bug.passes == 0 => String::new(),
        _ => format!(" ({} of {} needed)", bug.passes, bug.passes_needed()),
    };
    [
        ("Rate", rate),
        ("Jobs", bug.jobs.to_string()),
        ("First seen", time(bug.first_seen)),
        ("Last seen", time(bug.last_seen)),
        (
            "Last pass",
            bug.last_pass
                .map_or("never".to_owned(), |at| time(at) + &progress),
        ),
    ]
}

pub fn checks(status: &Status) -> String {
    let with = |health| {
        status
            .checks
            .iter()
            .filter(|it| it.health == health)
            .count()
    };
    format!(
        "{}: {} tested in the last three days, {} stale, {} always skipped.",
        count(status.checks.len(), "check"),
        with(CheckHealth::Tested),
        with(CheckHealth::Stale),
        with(CheckHealth::AlwaysSkipped),
    )
}

/// Whether it is untested, or has failed within the grid's days.
pub fn needs_a_look(check: &CheckRow) -> bool {
    check.health != CheckHealth::Tested || check.by_day.iter().any(|it| it.fail + it.error > 0)
}

pub fn checks_in_order(status: &Status) -> Vec<&CheckRow> {
    fn key(id: &str) -> (impl Ord + '_, &str) {
        (id_order(id.split('.').next().unwrap_or(id)), id)
    }
    status
        .checks
        .iter()
        .sorted_by(|a, b| key(&a.id).cmp(&key(&b.id)))
        .collect()
}

pub fn regions(status: &Status) -> BTreeSet<&String> {
    status
        .checks
        .iter()
        .flat_map(|it| it.by_region.keys())
        .collect()
}

pub fn sandbox_minutes(status: &Status) -> f64 {
    status.days.iter().map(|it| it.sandbox_minutes).sum()
}

pub fn usage_heading(status: &Status) -> String {
    format!(
        "The last {}: {:.0} sandbox-minutes",
        count(status.days.len(), "day"),
        sandbox_minutes(status)
    )
}

pub fn usage(status: &Status) -> Vec<Series> {
    let series = |name: &str, unit, value: fn(&Day) -> Option<f64>| Series {
        name: name.to_owned(),
        values: status
            .days
            .iter()
            .map(|day| value(day).filter(|_| day.jobs > 0))
            .collect(),
        unit,
    };
    vec![
        series("Calls that needed a retry", "%", |day| {
            Some(day.error_rate()? * 100.0)
        }),
        series("Sandbox-minutes", "", |day| Some(day.sandbox_minutes)),
    ]
}

pub fn latency(status: &Status) -> Vec<Series> {
    let timings = status.timings.iter();
    timings
        .map(|it| Series {
            name: it.command.clone(),
            values: it.by_day_ms.clone(),
            unit: " ms",
        })
        .collect()
}

impl Series {
    pub fn latest(&self) -> String {
        self.words(self.values.iter().flatten().next_back().copied())
    }

    pub fn highest(&self) -> Option<f64> {
        self.values.iter().flatten().copied().reduce(f64::max)
    }

    /// Each value as a share of the highest.
    pub fn shares(&self) -> impl Iterator<Item = Option<f64>> {
        let highest = self.highest().unwrap_or_default().max(f64::MIN_POSITIVE);
        self.values
            .iter()
            .map(move |it| it.map(|value| value / highest))
    }

    pub fn words(&self, value: Option<f64>) -> String {
        value.map_or("none".to_owned(), |it| {
            format!("{it:.*}{}", usize::from(it < 100.0), self.unit)
        })
    }
}
