//! The `[quotas]` table: how many of a run's actions each category gives.

use std::collections::{BTreeMap, HashSet};

use anyhow::bail;
use engine::plan::{Candidate, Quota};
use serde::Deserialize;
use serde::de::IntoDeserializer;
use toml::Spanned;
use toml::de::DeValue;

use super::Config;
use super::tables::{Result, line_at, refuse, tidy_keys};

/// Each category with a default: the letter that starts its actions' ids, its name, minimum and maximum.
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

/// Lays the table, which is part of `text`, over the defaults.
pub(super) fn read(table: &Spanned<DeValue>, text: &str, config: &mut Config) -> Result<()> {
    let Some(entries) = table.get_ref().as_table() else {
        return refuse(table, "write [quotas], then lines such as Files = 3");
    };
    let (quotas, count, mut seen) = (&mut config.quotas, config.count, HashSet::new());
    for (key, value) in entries {
        let name = category(key.get_ref().trim());
        config
            .quota_lines
            .insert(name.clone(), line_at(text, key.span().start));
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
    Ok(())
}

/// A category with a default under its proper name, and any other as it was written.
fn category(key: &str) -> String {
    let is_key = |word: &str| word.eq_ignore_ascii_case(key);
    let bundled = BUNDLED
        .iter()
        .find(|(letter, name, ..)| is_key(letter) || is_key(name));
    bundled.map_or(key, |(_, name, ..)| name).to_owned()
}

impl Config {
    /// Warnings about quotas that no action is under, or an error if one looks misspelt. Only the
    /// loaded plugins can show whether `Hedge` is a category or a slip for `Edge`.
    pub fn check_quotas(&self, loaded: &[Candidate]) -> anyhow::Result<Vec<String>> {
        let mut warnings = Vec::new();
        for (name, line) in &self.quota_lines {
            if loaded.iter().any(|it| it.is_in(name)) {
                continue;
            }
            let is_near = |it: &&String| {
                strsim::damerau_levenshtein(&name.to_lowercase(), &it.to_lowercase()) == 1
            };
            if let Some(near) = loaded.iter().map(|it| &it.action.category).find(is_near) {
                let file = self.source.clone().unwrap_or_default();
                bail!(
                    "{}, line {line}: unknown category `{name}`; did you mean `{near}`?",
                    file.display()
                );
            }
            warnings.push(format!(
                "the quota for `{name}` has no effect, since no action is in that category; `fuzz-host list` shows them"
            ));
        }
        Ok(warnings)
    }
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
