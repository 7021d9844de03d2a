//! What a plugin says about its actions, and the rules that it must meet.

use std::collections::{BTreeSet, HashSet};
use std::ops::RangeInclusive;
use std::sync::Arc;

use anyhow::{Context, Result, anyhow, ensure};
use engine::action::{Action, Grant, Origin, Tier};
use itertools::Itertools;
use serde::{Deserialize, Serialize};
use strum::IntoEnumIterator;

use super::guest::Listed;
use crate::clip;

/// Several times the number of bundled actions.
const MAX_ACTIONS: usize = 500;
const MAX_ID_CHARS: usize = 32;
/// A category is part of a task's title, and both are cells of the report's tables.
const MAX_CATEGORY_CHARS: usize = 64;
const MAX_DESCRIPTION_CHARS: usize = 500;
const WEIGHTS: RangeInclusive<u32> = 1..=1000;
const DEFAULT_WEIGHT: u32 = 10;
/// `--actions` gives these words a meaning of their own.
const RESERVED_IDS: [&str; 4] = ["all", "core", "standard", "slow"];

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Manifest(Vec<Declared>);

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Declared {
    id: String,
    category: String,
    description: String,
    weight: u32,
    tier: Tier,
    wants: BTreeSet<Grant>,
}

impl Manifest {
    pub fn vet(listed: &[Listed]) -> Result<Self> {
        ensure!(
            (1..=MAX_ACTIONS).contains(&listed.len()),
            "lists {} actions; a plugin must have 1 to {MAX_ACTIONS}",
            listed.len()
        );
        let mut seen = HashSet::new();
        let declared = listed.iter().map(|action| {
            let id = clip::line(&action.id, MAX_ID_CHARS);
            ensure!(
                seen.insert(action.id.to_ascii_lowercase()),
                "lists the action id `{id}` twice; give each action its own"
            );
            Declared::vet(action).with_context(|| format!("action `{id}`"))
        });
        declared.try_collect().map(Manifest)
    }

    pub fn into_actions(self, origin: &Arc<Origin>) -> impl Iterator<Item = Action> {
        self.0.into_iter().map(|declared| Action {
            id: declared.id,
            category: declared.category,
            description: declared.description,
            weight: declared.weight,
            tier: match declared.tier {
                Tier::Core if !origin.bundled => Tier::Standard,
                tier => tier,
            },
            wants: declared.wants,
            origin: Arc::clone(origin),
        })
    }
}

impl Declared {
    fn vet(action: &Listed) -> Result<Self> {
        let id = &action.id;
        ensure!(
            id.len() <= MAX_ID_CHARS
                && id.starts_with(|c: char| c.is_ascii_alphabetic())
                && id
                    .chars()
                    .all(|c| c.is_ascii_alphanumeric() || c == '-' || c == '_'),
            "its id must be a letter, then up to {} letters, digits, `-` or `_`",
            MAX_ID_CHARS - 1
        );
        ensure!(
            !RESERVED_IDS
                .iter()
                .any(|word| word.eq_ignore_ascii_case(id)),
            "its id is a word that `--actions` reserves; choose another"
        );
        let attribute = |name| {
            action
                .attributes
                .iter()
                .find(|(key, _)| key == name)
                .map(|(_, value)| value)
        };
        let weight = attribute("weight")
            .map_or(Some(DEFAULT_WEIGHT), |weight| weight.parse().ok())
            .filter(|weight| WEIGHTS.contains(weight))
            .with_context(|| {
                format!(
                    "its weight must be from {} to {}",
                    WEIGHTS.start(),
                    WEIGHTS.end()
                )
            })?;
        let tier = attribute("tier")
            .map_or(Some(Tier::Standard), |tier| tier.parse().ok())
            .context("its tier must be `core`, `standard` or `slow`")?;
        Ok(Declared {
            id: id.clone(),
            category: phrase("category", &action.category, MAX_CATEGORY_CHARS)?,
            description: phrase("description", &action.description, MAX_DESCRIPTION_CHARS)?,
            weight,
            tier,
            wants: action.grants.iter().map(|name| grant(name)).try_collect()?,
        })
    }
}

fn phrase(field: &str, value: &str, max_chars: usize) -> Result<String> {
    let phrase = clip::line(value, max_chars);
    ensure!(
        value.chars().count() <= max_chars && !phrase.is_empty(),
        "its {field} must have 1 to {max_chars} characters"
    );
    Ok(phrase)
}

fn grant(name: &str) -> Result<Grant> {
    name.parse().map_err(|_| {
        anyhow!(
            "it wants the grant `{}`, but this fuzz-host has only {}; correct it or upgrade fuzz-host",
            clip::line(name, MAX_ID_CHARS),
            Grant::iter().join(", ")
        )
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn listed(change: impl FnOnce(&mut Listed)) -> Listed {
        let mut action = Listed {
            id: "X1".into(),
            category: "Example".into(),
            description: "Does nothing".into(),
            grants: Vec::new(),
            attributes: Vec::new(),
        };
        change(&mut action);
        action
    }

    fn with(key: &str, value: &str) -> Listed {
        listed(|action| action.attributes.push((key.into(), value.into())))
    }

    #[test]
    fn each_broken_rule_is_named() {
        for (actions, complaint) in [
            (vec![], "lists 0 actions"),
            (vec![listed(|_| ()); MAX_ACTIONS + 1], "lists 501 actions"),
            (
                vec![listed(|_| ()), listed(|a| a.id = "x1".into())],
                "`x1` twice",
            ),
            (vec![listed(|a| a.id = "../X".into())], "must be a letter"),
            (vec![listed(|a| a.id = "X".repeat(33))], "must be a letter"),
            (vec![listed(|a| a.id = "All".into())], "reserves"),
            (vec![listed(|a| a.category = " ".into())], "category must"),
            (
                vec![listed(|a| a.description = "x".repeat(501))],
                "description must",
            ),
            (
                vec![listed(|a| a.grants.push("root".into()))],
                "grant `root`",
            ),
            (vec![with("weight", "0")], "weight must"),
            (vec![with("tier", "gold")], "tier must"),
        ] {
            let error = format!("{:#}", Manifest::vet(&actions).unwrap_err());
            assert!(error.contains(complaint), "{error}");
        }
    }

    #[test]
    fn unknown_attributes_are_ignored_and_text_becomes_one_plain_line() {
        let mut action = with("colour", "blue");
        action.description = "one\ntwo \x1b[2J".into();
        let declared = Declared::vet(&action).unwrap();
        assert_eq!(declared.description, "one two");
        assert_eq!((declared.weight, declared.tier), (10, Tier::Standard));
    }
}
