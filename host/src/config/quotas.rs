//! The `[quotas]` table: how many of a run's actions each category gives.

use std::collections::{BTreeMap, HashSet};

use engine::plan::Quota;
use serde::Deserialize;
use serde::de::IntoDeserializer;
use toml::Spanned;
use toml::de::{DeString, DeValue};

use super::tables::{Result, refuse, tidy_keys};

/// Each bundled category: the letter that starts its actions' ids, its name, minimum and maximum.
const BUNDLED: [(&str, &str, usize, Option<usize>); 7] = [
    ("a", "Execution", 2, None),
    ("b", "Files", 2, None),
    ("c", "Environment", 1, None),
    ("d", "Lifecycle", 1, None),
    ("e", "Checkpoint", 1, None),
    ("f", "Edge", 1, None),
    ("g", "Snapshot", 0, Some(1)),
];

pub(super) fn defaults() -> BTreeMap<String, Quota> {
    let quota = |(_, name, min, max): (_, &str, _, _)| (name.to_owned(), Quota { min, max });
    BUNDLED.map(quota).into()
}

/// Lays the table over the defaults, for runs of `count` actions.
pub(super) fn read(table: &Spanned<DeValue>, count: usize) -> Result<BTreeMap<String, Quota>> {
    let Some(entries) = table.get_ref().as_table() else {
        return refuse(table, "write [quotas], then lines such as Files = 3");
    };
    let (mut quotas, mut seen) = (defaults(), HashSet::new());
    for (key, value) in entries {
        let name = category(key)?;
        if !seen.insert(name.to_lowercase()) {
            return refuse(key, format!("{name} has two quotas; keep one"));
        }
        // A default bound gives way where it contradicts the one that was written.
        let (min, max) = bounds(value)?;
        let quota = quotas.entry(name).or_insert(Quota { min: 0, max: None });
        quota.min = min.unwrap_or(quota.min.min(max.unwrap_or(usize::MAX)));
        quota.max = max.or(quota.max.map(|max| max.max(quota.min)));
        if quota.max.is_some_and(|max| max < quota.min) {
            return refuse(value, format!("min ({}) is above max", quota.min));
        }
    }
    let least: usize = quotas.values().map(|quota| quota.min).sum();
    if least > count {
        let message = format!(
            "with the defaults, the quotas ask for {least} actions in a run of {count}; lower some, or set count = {least}"
        );
        return refuse(table, message);
    }
    Ok(quotas)
}

/// A bundled category under its proper name, or a plugin's as it was written.
fn category(key: &Spanned<DeString>) -> Result<String> {
    let lower = key.get_ref().trim().to_lowercase();
    for (letter, name, ..) in BUNDLED {
        let distance = strsim::damerau_levenshtein(&lower, &name.to_lowercase());
        if distance == 0 || lower == letter {
            return Ok(name.to_owned());
        } else if distance == 1 {
            return refuse(
                key,
                format!("unknown category `{key}`; did you mean `{name}`?"),
            );
        }
    }
    Ok(key.get_ref().trim().to_owned())
}

/// Reads `{ min, max }`, or a bare minimum.
fn bounds(value: &Spanned<DeValue>) -> Result<(Option<usize>, Option<usize>)> {
    let number = |value: &Spanned<DeValue>| {
        let number = u16::deserialize(value.clone().into_deserializer()).map(usize::from);
        number.or_else(|_| refuse(value, "write a minimum such as 2, or { min = 1, max = 3 }"))
    };
    let Some(mut table) = value.get_ref().as_table().cloned() else {
        return Ok((Some(number(value)?), None));
    };
    tidy_keys(&mut table, &["min", "max"])?;
    let bound = |key| table.get(key).map(number).transpose();
    Ok((bound("min")?, bound("max")?))
}
