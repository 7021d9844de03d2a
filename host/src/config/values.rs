//! Reads single settings in the forms that people type, for the file and the flags alike.

use std::fmt;
use std::time::Duration;

use clap::ValueEnum;
use itertools::Itertools;
use serde::de::{Deserialize, Deserializer, Error, SeqAccess, Visitor};

use super::{DriverKind, Pace};
use crate::text::suggest;

/// Keeps every sum of a time and a duration far from overflowing.
const MAX_DURATION: Duration = Duration::from_hours(24 * 3650);

/// Far more actions or tasks than one run has a use for.
const MAX_COUNT: i64 = 10_000;

/// Reads `90s`, `2m`, `1h 30m` or `0`, in any case.
pub fn parse_duration(text: &str) -> Result<Duration, String> {
    // In upper case, `2M` would be two months.
    let text = text.trim().to_lowercase();
    match text.parse::<u64>() {
        Ok(0) => return Ok(Duration::ZERO),
        Ok(number) => {
            return Err(format!(
                "{number} has no unit; write {number}s, {number}m or {number}h"
            ));
        }
        Err(_) => {}
    }
    match humantime::parse_duration(&text) {
        Ok(duration) if duration <= MAX_DURATION => Ok(duration),
        Ok(_) => Err(format!("`{text}` is over ten years")),
        Err(_) => Err(format!(
            "`{text}` is not a duration; write one such as 90s, 2m or 1h30m"
        )),
    }
}

/// Splits at commas, semicolons and line ends, and drops blanks and repeats.
pub fn parse_list(text: &str) -> Vec<String> {
    let items = text.split([',', ';', '\n']).map(str::trim);
    items
        .filter(|item| !item.is_empty())
        .unique()
        .map(String::from)
        .collect()
}

pub(super) fn duration<'de, D: Deserializer<'de>>(input: D) -> Result<Duration, D::Error> {
    parse_duration(&scalar(input)?).map_err(Error::custom)
}

pub(super) fn count<'de, D: Deserializer<'de>>(input: D) -> Result<usize, D::Error> {
    let text = scalar(input)?;
    match text.parse() {
        Ok(number @ 1..=MAX_COUNT) => Ok(number as usize),
        _ => Err(Error::custom(format!(
            "`{text}` is not a whole number from 1 to {MAX_COUNT}"
        ))),
    }
}

pub(super) fn org<'de, D: Deserializer<'de>>(input: D) -> Result<String, D::Error> {
    name(scalar(input)?, "_-", "an org id such as org_2u8R").map_err(Error::custom)
}

pub(super) fn regions<'de, D: Deserializer<'de>>(input: D) -> Result<Vec<String>, D::Error> {
    names(input, "-", "a region such as usw")
}

pub(super) fn runtimes<'de, D: Deserializer<'de>>(input: D) -> Result<Vec<String>, D::Error> {
    names(input, ":._-/", "a runtime such as bun:1")
}

pub(super) fn fingerprints<'de, D: Deserializer<'de>>(input: D) -> Result<Vec<String>, D::Error> {
    let fingerprint = |item: String| {
        let bare = item.trim_matches(['[', ']']).to_lowercase();
        match bare
            .strip_prefix("fh")
            .and_then(|rest| rest.split_once('-'))
        {
            Some((version, hash))
                if version.parse::<u8>().is_ok()
                    && hash.len() == 12
                    && hex::decode(hash).is_ok() =>
            {
                Ok(bare)
            }
            _ => Err(Error::custom(format!(
                "`{item}` is not a fingerprint; copy one such as fh1-0123456789ab from the end of a finding's title"
            ))),
        }
    };
    list(input)?.into_iter().map(fingerprint).collect()
}

pub(super) fn url<'de, D: Deserializer<'de>>(input: D) -> Result<Option<String>, D::Error> {
    let text = scalar(input)?;
    if text.is_empty()
        || url::Url::parse(&text).is_ok_and(|url| matches!(url.scheme(), "http" | "https"))
    {
        return Ok(Some(text));
    }
    Err(Error::custom(format!(
        "`{text}` is not a URL; start it with https://, or write \"\" to fetch nothing"
    )))
}

pub(super) fn driver<'de, D: Deserializer<'de>>(input: D) -> Result<Option<DriverKind>, D::Error> {
    choice(&scalar(input)?).map(Some).map_err(Error::custom)
}

pub(super) fn pace<'de, D: Deserializer<'de>>(input: D) -> Result<Pace, D::Error> {
    match scalar(input)?.as_str() {
        "true" => Ok(Pace::Seeded),
        "false" => Ok(Pace::Off),
        text => choice(text).map_err(Error::custom),
    }
}

/// A list of strings, or one string with commas.
pub(super) fn list<'de, D: Deserializer<'de>>(input: D) -> Result<Vec<String>, D::Error> {
    struct List;
    impl<'de> Visitor<'de> for List {
        type Value = Vec<String>;

        fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
            f.write_str(r#"a list such as ["a", "b"] or "a, b""#)
        }

        fn visit_str<E>(self, text: &str) -> Result<Self::Value, E> {
            Ok(parse_list(text))
        }

        fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<Self::Value, A::Error> {
            let items: Vec<String> =
                std::iter::from_fn(|| items.next_element::<String>().transpose()).try_collect()?;
            Ok(parse_list(&items.join(",")))
        }
    }
    input.deserialize_any(List)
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

fn choice<T: ValueEnum>(text: &str) -> Result<T, String> {
    T::from_str(text, true).map_err(|_| {
        let values = T::value_variants()
            .iter()
            .filter_map(T::to_possible_value)
            .collect_vec();
        let names = values.iter().map(|value| value.get_name()).collect_vec();
        format!("unknown value `{text}`; {}", suggest(text, &names))
    })
}

fn names<'de, D: Deserializer<'de>>(
    input: D,
    punctuation: &str,
    what: &str,
) -> Result<Vec<String>, D::Error> {
    let items = list(input)?
        .into_iter()
        .map(|item| item.to_lowercase())
        .unique();
    let names: Vec<_> = items
        .map(|item| name(item, punctuation, what))
        .try_collect()
        .map_err(Error::custom)?;
    if names.is_empty() {
        return Err(Error::custom(format!(
            "the list is empty; name {what}, or remove the line"
        )));
    }
    Ok(names)
}

/// These names become arguments of the CLI and parts of addresses.
fn name(text: String, punctuation: &str, what: &str) -> Result<String, String> {
    let plain = |c: char| c.is_ascii_alphanumeric();
    if text.starts_with(plain) && text.chars().all(|c| plain(c) || punctuation.contains(c)) {
        Ok(text)
    } else {
        Err(format!("`{text}` is not {what}"))
    }
}
