//! `fuzz-host status`.

use std::path::PathBuf;

use agentuity::driver::Environment;
use anyhow::{Context, Result, anyhow, ensure};
use clap::builder::BoolishValueParser;
use clap::{Args, ValueEnum};
use engine::exit::Exit;
use engine::history::{Bug, History, Moment, Period, Scope, Status};
use itertools::Itertools;
use jiff::Timestamp;
use jiff::civil::DateTime;
use jiff::tz::TimeZone;

use crate::args::{self, StateArgs};
use crate::config::{Config, parse_duration, parse_org};
use crate::terminal;

#[derive(Args)]
pub struct StatusArgs {
    /// Show what changed after this: a label, a date or time in UTC, or an age such as 7d
    #[arg(long, value_name = "WHEN", default_value = "24h")]
    since: String,

    /// And up to this. A label stands for the last job that has it
    #[arg(long, value_name = "WHEN")]
    until: Option<String>,

    /// What goes to stdout
    #[arg(
        long,
        env = "FUZZ_HOST_FORMAT",
        default_value = "text",
        ignore_case = true
    )]
    format: Format,

    /// Also write every format to this folder
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,

    /// Show the built-in emulator
    #[arg(long, env = "FUZZ_HOST_LOCAL", value_parser = BoolishValueParser::new())]
    local: bool,

    /// Show the service whose URL has this text [default: the one that a job would test, or else the last tested]
    #[arg(long, value_name = "URL")]
    service: Option<String>,

    /// Show this test org
    #[arg(long, value_name = "ID", env = "FUZZ_HOST_TEST_ORG", value_parser = parse_org)]
    test_org: Option<String>,

    #[command(flatten)]
    state: StateArgs,
}

#[derive(Clone, Copy, ValueEnum)]
enum Format {
    Text,
    Markdown,
    Json,
    Html,
    Prometheus,
}

pub async fn status(args: StatusArgs, mut config: Config) -> Result<Exit> {
    args.state.apply(&mut config);
    let now = Timestamp::now();
    let mut status = History::with(&args::state_dir(&config)?, |history| {
        let scope = args.scope(&history.scopes()?, &config);
        // A mistake in the arguments is not the history's, so it is handed out as it is.
        match args.period(history, &scope, now) {
            Ok(period) => history.status(scope, period, now).map(Ok),
            Err(error) => Ok(Err(error)),
        }
    })
    .await??;
    mute(&mut status, &config.known);
    if let Some(folder) = &args.out {
        reports::status::write_all(&status, folder)?;
    }
    terminal::print(&match args.format {
        Format::Text => reports::status::text(&status),
        Format::Markdown => reports::status::markdown(&status),
        Format::Json => reports::status::json(&status),
        Format::Html => reports::status::html(&status),
        Format::Prometheus => reports::status::prometheus(&[status]),
    });
    Ok(Exit::Clean)
}

/// The configuration counts at once, though no job has read it yet.
fn mute(status: &mut Status, known: &[String]) {
    for bug in &mut status.bugs {
        bug.is_muted |= bug.fingerprint.is_among(known)
            || known
                .iter()
                .any(|it| it.eq_ignore_ascii_case(&bug.about.found_by));
    }
    status.bugs.sort_by_key(Bug::order);
}

impl StatusArgs {
    /// `tested` starts with the latest.
    fn scope(&self, tested: &[Scope], config: &Config) -> Scope {
        let org = self.test_org.as_ref().unwrap_or(&config.test_org);
        let usual = match &self.service {
            _ if self.local => Scope::built_in(org),
            Some(service) => Scope::at(service, org),
            None => Scope::at(&Environment::inherited().endpoint(), org),
        };
        let is_asked_for = |it: &&Scope| {
            (!self.local || it.is_built_in())
                && self
                    .service
                    .as_ref()
                    .is_none_or(|text| it.service.contains(text.trim().trim_end_matches('/')))
                && self.test_org.as_ref().is_none_or(|org| it.org == *org)
        };
        let best = tested
            .iter()
            .filter(is_asked_for)
            .min_by_key(|it| (**it != usual, it.is_emulator));
        best.cloned().unwrap_or(usual)
    }

    fn period(&self, history: &History, scope: &Scope, now: Timestamp) -> Result<Period> {
        let moment = |flag, text: &str| match (
            history.moment_of(scope, text.trim())?,
            time(text.trim(), now),
        ) {
            (Some(moment), _) => Ok(moment),
            (None, Some(at)) => Ok(Moment { at, label: None }),
            (None, None) => {
                let labels = history.labels(scope)?.into_iter().take(5).join(", ");
                Err(anyhow!(
                    "`{}` is no label, date such as 2026-03-01, or age such as 7d; the latest labels are: {}",
                    text::line(text),
                    if labels.is_empty() { "none" } else { &labels },
                ))
                .context(flag)
            }
        };
        let (since, until) = (
            moment("--since", &self.since)?,
            self.until
                .as_ref()
                .map(|it| moment("--until", it))
                .transpose()?,
        );
        ensure!(
            until.as_ref().is_none_or(|it| since.at <= it.at),
            "--since is later than --until; give an earlier --since"
        );
        Ok(Period { since, until })
    }
}

fn time(text: &str, now: Timestamp) -> Option<Timestamp> {
    let age = if text.eq_ignore_ascii_case("yesterday") {
        "24h"
    } else {
        text
    };
    (text.parse().ok())
        .or_else(|| {
            TimeZone::UTC
                .to_timestamp(text.parse::<DateTime>().ok()?)
                .ok()
        })
        .or_else(|| now.checked_sub(parse_duration(age).ok()?).ok())
}
