//! The status in Prometheus's text format.

use engine::history::{BugState, CheckHealth, Status};
use itertools::Itertools;
use strum::IntoEnumIterator;

/// A metric's values for one service and org, each with its own label if it has one.
type Samples = Vec<(Option<(&'static str, String)>, f64)>;

/// A name, a help text, and the values.
type Gauge = (&'static str, &'static str, fn(&Status) -> Samples);

const GAUGES: &[Gauge] = &[
    (
        "last_job_timestamp_seconds",
        "When the last job started.",
        |it| one(it.last_job.as_ref().map(|job| job.at.as_second() as f64)),
    ),
    (
        "last_job_incomplete",
        "1 if the last job, or one beside it, did not test, file and clean up in full.",
        |it| one(it.last_job.as_ref().map(|_| it.problem.is_some().into())),
    ),
    (
        "outage",
        "1 from a job that found the service down until one that could test it.",
        |it| one(Some(it.outage.is_some().into())),
    ),
    ("bugs", "Bugs, by state.", |it| {
        let bugs = |state| it.bugs.iter().filter(|bug| bug.state() == state).count() as f64;
        BugState::iter()
            .map(|state| (Some(("state", state.to_string())), bugs(state)))
            .collect()
    }),
    (
        "checks",
        "Checks, by whether they were tested lately.",
        |it| {
            let checks = |health| {
                it.checks
                    .iter()
                    .filter(|check| check.health == health)
                    .count() as f64
            };
            CheckHealth::iter()
                .map(|health| (Some(("health", health.to_string())), checks(health)))
                .collect()
        },
    ),
    (
        "retried_calls_ratio",
        "The share of calls that needed a retry, on the last day with any.",
        |it| one(it.days.iter().rev().find_map(|day| day.error_rate())),
    ),
    (
        "sandbox_today_seconds",
        "Sandbox time spent today, in UTC.",
        |it| one(it.days.last().map(|day| day.sandbox_minutes * 60.0)),
    ),
    (
        "median_latency_seconds",
        "A command's median time, on the last day that it ran.",
        |it| {
            let latest = it
                .timings
                .iter()
                .filter_map(|it| Some((&it.command, it.by_day_ms.iter().flatten().next_back()?)));
            latest
                .map(|(command, ms)| (Some(("command", command.clone())), ms / 1000.0))
                .collect()
        },
    ),
    (
        "untold_changes",
        "Changes that the webhook is still owed.",
        |it| one(Some(it.untold as f64)),
    ),
];

pub fn prometheus(all: &[Status]) -> String {
    let mut lines = Vec::new();
    for (name, help, samples) in GAUGES {
        lines.extend([
            format!("# HELP fuzz_host_{name} {help}"),
            format!("# TYPE fuzz_host_{name} gauge"),
        ]);
        for status in all {
            for (own, value) in samples(status) {
                let labels = [
                    ("service", status.scope.service.clone()),
                    ("org", status.scope.org.clone()),
                ]
                .into_iter()
                .chain(own);
                let labels = labels.map(|(name, value)| {
                    format!(
                        "{name}=\"{}\"",
                        text::line(&value).replace('\\', r"\\").replace('"', "\\\"")
                    )
                });
                lines.push(format!(
                    "fuzz_host_{name}{{{}}} {value}",
                    labels.format(",")
                ));
            }
        }
    }
    lines.join("\n") + "\n"
}

fn one(value: Option<f64>) -> Samples {
    value.map(|it| (None, it)).into_iter().collect()
}
