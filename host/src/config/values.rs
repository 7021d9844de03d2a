//! Reads single settings in the forms that people type, for the file and the flags alike.

use std::str::FromStr;
use std::time::Duration;

use agentuity::DriverKind;
use engine::history::Webhook;
use engine::plan::Pace;
use itertools::Itertools;
use serde::Deserialize;
use serde::de::{Deserializer, Error};
use strum::VariantNames;
use text::suggest;

/// Keeps every sum of a time and a duration far from overflowing.
const MAX_DURATION: Duration = Duration::from_hours(24 * 3650);

/// Far more actions or tasks than one run has a use for.
const MAX_COUNT: usize = 10_000;

/// Reads `90s`, `2m`, `1h 30m` or `0`, in any case.
pub fn parse_duration(text: &str) -> Result<Duration, String> {
    // In upper case, `2M` would be two months.
    let text = text.trim().to_lowercase();
    match (text.parse::<u64>(), humantime::parse_duration(&text)) {
        (Ok(0), _) => Ok(Duration::ZERO),
        (Ok(n), _) => Err(format!("{n} has no unit; write {n}s, {n}m or {n}h")),
        (_, Ok(duration)) if duration <= MAX_DURATION => Ok(duration),
        (_, Ok(_)) => Err(format!("`{text}` is over ten years")),
        _ => Err(format!("`{text}` is not a duration such as 90s or 1h30m")),
    }
}

/// An empty org is refused, since the CLI would then pick one, and list the sandboxes of all.
pub fn parse_org(text: &str) -> Result<String, String> {
    name(text.trim(), "_-", "an org id such as org_2u8R")
}

pub fn parse_assignee(text: &str) -> Result<String, String> {
    name(
        text.trim(),
        "_-.@",
        "the id of a user or an agent, such as user_2u8R",
    )
}

/// Splits at commas, semicolons and line ends, and drops blanks and repeats.
pub fn parse_list(text: &str) -> Vec<String> {
    let items = text.split([',', ';', '\n']).map(str::trim);
    let items = items.filter(|item| !item.is_empty()).unique();
    items.map(String::from).collect()
}

pub(super) fn duration<'de, D: Deserializer<'de>>(input: D) -> Result<Duration, D::Error> {
    parse_duration(&scalar(input)?).map_err(Error::custom)
}

pub(super) fn some_duration<'de, D: Deserializer<'de>>(
    input: D,
) -> Result<Option<Duration>, D::Error> {
    duration(input).map(Some)
}

/// As a share. The sign is needed, since 0.5 could mean either.
pub(super) fn percentage<'de, D: Deserializer<'de>>(input: D) -> Result<f64, D::Error> {
    let text = scalar(input)?;
    let percent = text
        .strip_suffix('%')
        .and_then(|it| it.trim().replace(',', ".").parse::<f64>().ok());
    let percent = percent.filter(|it| (0.0..=100.0).contains(it));
    Ok(
        percent.ok_or_else(|| is_not(&text, r#"a percentage from 0 to 100, such as "5%""#))?
            / 100.0,
    )
}

pub(super) fn count<'de, D: Deserializer<'de>>(input: D) -> Result<usize, D::Error> {
    let text = scalar(input)?;
    let count = text.parse().ok().filter(|n| (1..=MAX_COUNT).contains(n));
    count.ok_or_else(|| is_not(&text, &format!("a whole number from 1 to {MAX_COUNT}")))
}

pub(super) fn count_or_none<'de, D: Deserializer<'de>>(input: D) -> Result<usize, D::Error> {
    let text = scalar(input)?;
    let count = text.parse().ok().filter(|n| *n <= MAX_COUNT);
    count.ok_or_else(|| is_not(&text, &format!("a whole number from 0 to {MAX_COUNT}")))
}

pub(super) fn webhook<'de, D: Deserializer<'de>>(input: D) -> Result<Option<Webhook>, D::Error> {
    let url = Some(scalar(input)?).filter(|it| !it.is_empty());
    url.map(|it| it.parse().map_err(Error::custom)).transpose()
}

pub(super) fn assignee<'de, D: Deserializer<'de>>(input: D) -> Result<Option<String>, D::Error> {
    parse_assignee(&scalar(input)?)
        .map(Some)
        .map_err(Error::custom)
}

pub(super) fn org<'de, D: Deserializer<'de>>(input: D) -> Result<String, D::Error> {
    parse_org(&scalar(input)?).map_err(Error::custom)
}

pub(super) fn regions<'de, D: Deserializer<'de>>(input: D) -> Result<Vec<String>, D::Error> {
    names(&list(input)?, "-", "a region such as usw")
}

pub(super) fn runtimes<'de, D: Deserializer<'de>>(input: D) -> Result<Vec<String>, D::Error> {
    names(&list(input)?, ":._-/", "a runtime such as bun:1")
}

pub(super) fn known<'de, D: Deserializer<'de>>(input: D) -> Result<Vec<String>, D::Error> {
    let fingerprint = |item: &String| {
        let bare = item.trim_matches(['[', ']']).to_lowercase();
        let (version, hash) = bare.strip_prefix("fh")?.split_once('-')?;
        let is_hash = hash.len() == 12 && hex::decode(hash).is_ok();
        (version.parse::<u8>().is_ok() && is_hash).then_some(bare)
    };
    let wanted = "a fingerprint such as fh1-0123456789ab, which ends a finding's title, or a check such as B9.sizes";
    let check = |item: &String| item.contains('.').then(|| item.clone());
    let checked = |item| {
        fingerprint(&item)
            .or_else(|| check(&item))
            .ok_or_else(|| is_not(&item, wanted))
    };
    list(input)?.into_iter().map(checked).collect()
}

pub(super) fn url<'de, D: Deserializer<'de>>(input: D) -> Result<Option<String>, D::Error> {
    let text = scalar(input)?;
    let is_web = url::Url::parse(&text).is_ok_and(|url| matches!(url.scheme(), "http" | "https"));
    if !is_web && !text.is_empty() {
        return Err(is_not(&text, r#"an https:// URL, or "" to fetch nothing"#));
    }
    Ok(Some(text))
}

pub(super) fn driver<'de, D: Deserializer<'de>>(input: D) -> Result<Option<DriverKind>, D::Error> {
    choice(&scalar(input)?).map(Some)
}

pub(super) fn pace<'de, D: Deserializer<'de>>(input: D) -> Result<Pace, D::Error> {
    match scalar(input)?.as_str() {
        "true" => Ok(Pace::Seeded),
        "false" => Ok(Pace::Off),
        text => choice(text),
    }
}

/// A list of strings, or one string with commas.
pub(super) fn list<'de, D: Deserializer<'de>>(input: D) -> Result<Vec<String>, D::Error> {
    #[derive(Deserialize)]
    #[serde(untagged, expecting = r#"write a list such as ["a", "b"] or "a, b""#)]
    enum List {
        Text(String),
        Items(Vec<String>),
    }
    Ok(match List::deserialize(input)? {
        List::Text(text) => parse_list(&text),
        List::Items(items) => parse_list(&items.join(",")),
    })
}

/// One value as text, whether or not it was written in quotes.
fn scalar<'de, D: Deserializer<'de>>(input: D) -> Result<String, D::Error> {
    match toml::Value::deserialize(input)? {
        toml::Value::String(text) => Ok(text.trim().to_owned()),
        toml::Value::Array(_) | toml::Value::Table(_) => {
            Err(Error::custom("this takes one value, not several"))
        }
        other => Ok(other.to_string()),
    }
}

fn choice<T: FromStr + VariantNames, E: Error>(text: &str) -> Result<T, E> {
    let unknown = |_| format!("unknown value `{text}`; {}", suggest(text, T::VARIANTS));
    text.parse().map_err(unknown).map_err(E::custom)
}

/// A list of at least one name, in lower case.
fn names<E: Error>(items: &[String], marks: &str, what: &str) -> Result<Vec<String>, E> {
    if items.is_empty() {
        return Err(E::custom(format!(
            "the list is empty; name {what}, or remove the line"
        )));
    }
    let items = items.iter().map(|item| item.to_lowercase()).unique();
    let checked = |item: String| name(&item, marks, what).map_err(E::custom);
    items.map(checked).collect()
}

/// Names become arguments of the CLI and parts of URLs, so they hold only letters, digits and `marks`.
fn name(text: &str, marks: &str, what: &str) -> Result<String, String> {
    let plain = |c: char| c.is_ascii_alphanumeric();
    if text.starts_with(plain) && text.chars().all(|c| plain(c) || marks.contains(c)) {
        return Ok(text.to_owned());
    }
    Err(format!("`{text}` is not {what}"))
}

fn is_not<E: Error>(text: &str, wanted: &str) -> E {
    E::custom(format!("`{text}` is not {wanted}"))
}
