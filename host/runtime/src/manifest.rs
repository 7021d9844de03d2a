//! What a plugin says about its actions, and the rules that it must meet.

use std::collections::{BTreeSet, HashSet};
use std::ops::RangeInclusive;
use std::sync::Arc;

use anyhow::{Context, Result, anyhow, ensure};
use engine::action::{Action, Grant, Origin, Tier};
use engine::check::Check;
use itertools::Itertools;
use serde::{Deserialize, Serialize};
use strum::IntoEnumIterator;

use super::guest::Listed;
use crate::clip;

/// Several times the number of bundled actions.
const MAX_ACTIONS: usize = 500;
/// Each check that fails costs a sandbox.
const MAX_CHECKS: usize = 64;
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
    checks: Vec<Check>,
    weight: u32,
    tier: Tier,
    wants: BTreeSet<Grant>,
}

/// The value of a `check` attribute.
#[derive(Deserialize)]
struct DeclaredCheck {
    name: String,
    claim: String,
    source: Option<String>,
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
            checks: declared.checks,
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
        vet_name("its id", id)?;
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
        let description = phrase("description", &action.description, MAX_DESCRIPTION_CHARS)?;
        Ok(Declared {
            id: id.clone(),
            category: phrase("category", &action.category, MAX_CATEGORY_CHARS)?,
            checks: checks(action, &description)?,
            description,
            weight,
            tier,
            wants: action.grants.iter().map(|name| grant(name)).try_collect()?,
        })
    }
}

pub(super) fn vet_name(what: &str, name: &str) -> Result<()> {
    ensure!(
        name.len() <= MAX_ID_CHARS
            && name.starts_with(|c: char| c.is_ascii_alphabetic())
            && name
                .chars()
                .all(|c| c.is_ascii_alphanumeric() || c == '-' || c == '_'),
        "{what} must be a letter, then up to {} letters, digits, `-` or `_`",
        MAX_ID_CHARS - 1
    );
    Ok(())
}

fn checks(action: &Listed, description: &str) -> Result<Vec<Check>> {
    let mut checks: Vec<Check> = Vec::new();
    for (_, json) in action.attributes.iter().filter(|(key, _)| key == "check") {
        ensure!(
            checks.len() < MAX_CHECKS,
            "it has more than {MAX_CHECKS} checks; split it"
        );
        let DeclaredCheck {
            name,
            claim,
            source,
        } = serde_json::from_str(json)
            .context("a `check` attribute must be JSON with `name`, `claim` and `source`")?;
        vet_name(
            &format!(
                "the name of its check `{}`",
                clip::line(&name, MAX_ID_CHARS)
            ),
            &name,
        )?;
        let id = format!("{}.{name}", action.id);
        ensure!(
            checks.iter().all(|it| !it.id.eq_ignore_ascii_case(&id)),
            "it declares the check `{name}` twice; give each check its own name"
        );
        let vet = |field, text: &str| {
            phrase(field, text, MAX_DESCRIPTION_CHARS).with_context(|| format!("check `{name}`"))
        };
        let (claim, source) = (
            vet("claim", &claim)?,
            source.map(|it| vet("source", &it)).transpose()?,
        );
        checks.push(Check { id, claim, source });
    }
    if checks.is_empty() {
        checks.push(Check {
            id: action.id.clone(),
            claim: description.to_owned(),
            source: Some("the plugin's author".to_owned()),
        });
    }
    Ok(checks)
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
            (vec![with("check", "a")], "must be JSON"),
            (
                vec![with("check", r#"{"name": "a.b", "claim": "c"}"#)],
                "must be a letter",
            ),
            (
                vec![listed(|a| {
                    a.attributes =
                        vec![("check".into(), r#"{"name": "a", "claim": "c"}"#.into()); 2]
                })],
                "check `a` twice",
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
