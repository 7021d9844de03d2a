//! Resolves `--actions` and `--exclude` against the actions that are loaded.

use anyhow::{Result, bail, ensure};
use itertools::Itertools;

use super::ActionRef;
use crate::action::{Action, Tier};

/// An action, with what selection needs to know about it.
#[derive(Clone, Debug)]
pub struct Candidate {
    pub action: ActionRef,
    pub weight: u32,
    pub tier: Tier,
    /// False if it lacks a grant, and so would only be skipped.
    pub runnable: bool,
}

/// The actions that a job's runs are made of.
#[derive(Clone, Debug)]
pub enum Choice {
    /// These, in this order.
    Listed(Vec<Candidate>),
    /// These, in an order that the seed decides.
    Shuffled(Vec<Candidate>),
    /// Some of these, within the quotas.
    Quotas(Vec<Candidate>),
}

impl Choice {
    pub fn new(loaded: &[Candidate], wanted: &[String], excluded: &[String]) -> Result<Self> {
        let excluded = resolve(loaded, excluded)?;
        let keep = |chosen: Vec<&Candidate>| -> Vec<Candidate> {
            let allowed = |candidate: &&Candidate| {
                !excluded
                    .iter()
                    .any(|out| out.action.id == candidate.action.id)
            };
            chosen.into_iter().filter(allowed).cloned().collect()
        };
        let choice = if wanted.is_empty() {
            Choice::Quotas(keep(
                loaded
                    .iter()
                    .filter(|it| it.runnable && it.tier != Tier::Slow)
                    .collect(),
            ))
        } else if wanted
            .iter()
            .all(|word| loaded.iter().any(|it| it.has_id(word)))
        {
            Choice::Listed(keep(resolve(loaded, wanted)?))
        } else {
            Choice::Shuffled(keep(resolve(loaded, wanted)?))
        };
        ensure!(
            !choice.candidates().is_empty(),
            "no action is left to run; exclude fewer of them"
        );
        Ok(choice)
    }

    pub fn candidates(&self) -> &[Candidate] {
        let (Choice::Listed(all) | Choice::Shuffled(all) | Choice::Quotas(all)) = self;
        all
    }
}

fn resolve<'a>(loaded: &'a [Candidate], words: &[String]) -> Result<Vec<&'a Candidate>> {
    let mut found = Vec::new();
    for word in words {
        let before = found.len();
        match loaded.iter().find(|it| it.has_id(word)) {
            Some(candidate) => found.push(candidate),
            None => found.extend(loaded.iter().filter(|it| it.in_group(word))),
        }
        if found.len() == before {
            let word = text::line(word);
            bail!(
                "there is no action or category `{word}`; `fuzz-host list` shows them, \
                 and `core`, `all` and `slow` name groups"
            );
        }
    }
    Ok(found.into_iter().unique_by(|it| &it.action.id).collect())
}

impl Candidate {
    fn has_id(&self, word: &str) -> bool {
        self.action.id.eq_ignore_ascii_case(word)
    }

    /// A category is named in full, or by the letters that its ids start with.
    pub fn is_in(&self, category: &str) -> bool {
        let letters = self
            .action
            .id
            .trim_end_matches(|c: char| c.is_ascii_digit());
        [&self.action.category, letters]
            .iter()
            .any(|name| name.eq_ignore_ascii_case(category))
    }

    /// Slow actions run only when asked for, by id or as `slow`.
    fn in_group(&self, word: &str) -> bool {
        let is = |name: &str| name.eq_ignore_ascii_case(word);
        match self.tier {
            Tier::Slow => is("slow"),
            tier => is("all") || (is("core") && tier == Tier::Core) || self.is_in(word),
        }
    }
}

impl From<&Action> for Candidate {
    fn from(action: &Action) -> Self {
        Candidate {
            action: action.into(),
            weight: action.weight,
            tier: action.tier,
            runnable: action.missing_grants().is_empty(),
        }
    }
}

impl From<&Action> for ActionRef {
    fn from(action: &Action) -> Self {
        ActionRef {
            id: action.id.clone(),
            category: action.category.clone(),
            description: action.description.clone(),
            plugin: action.origin.name.clone(),
            sha256: action.origin.sha256.clone(),
            bundled: action.origin.bundled,
        }
    }
}
