//! Resolves `--actions`, `--exclude` and `always` against the actions that are loaded.

use anyhow::{Result, bail, ensure};
use itertools::Itertools;

use super::ActionRef;
use crate::action::{Action, Tier};
use crate::check::Check;

/// An action, with what selection needs to know about it.
#[derive(Clone, Debug)]
pub struct Candidate {
    pub action: ActionRef,
    /// Those that have not been left out. Never empty.
    pub checks: Vec<Check>,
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
    /// Some of `pool`, within the quotas, and all of `always`.
    Quotas {
        pool: Vec<Candidate>,
        always: Vec<Candidate>,
    },
}

impl Choice {
    /// `always` applies only where nothing is `wanted`, and so the seed picks.
    pub fn new(
        loaded: &[Candidate],
        wanted: &[String],
        excluded: &[String],
        always: &[String],
    ) -> Result<Self> {
        let excluded = resolve(loaded, excluded)?;
        let is_allowed = |check: &Check| excluded.iter().all(|it| !it.checks.contains(check));
        let keep = |chosen: Vec<Candidate>| {
            chosen
                .iter()
                .filter_map(|it| it.with_only(is_allowed))
                .collect()
        };
        let always = keep(resolve(loaded, always)?);
        let is_id = |word: &String| word.contains('.') || loaded.iter().any(|it| it.has_id(word));
        let choice = if wanted.is_empty() {
            let quick = loaded
                .iter()
                .filter(|it| it.runnable && it.tier != Tier::Slow);
            let pool = keep(quick.cloned().collect());
            Choice::Quotas { pool, always }
        } else if wanted.iter().all(is_id) {
            Choice::Listed(keep(resolve(loaded, wanted)?))
        } else {
            Choice::Shuffled(keep(resolve(loaded, wanted)?))
        };
        ensure!(
            choice.candidates().next().is_some(),
            "no action is left to run; exclude fewer of them"
        );
        Ok(choice)
    }

    pub fn candidates(&self) -> impl Iterator<Item = &Candidate> {
        let (all, more) = match self {
            Choice::Listed(all) | Choice::Shuffled(all) => (all, &[][..]),
            Choice::Quotas { pool, always } => (pool, &always[..]),
        };
        all.iter().chain(more).unique_by(|it| &it.action.id)
    }
}

/// The actions that the words name, in that order, each with only the checks that they name.
pub fn resolve(loaded: &[Candidate], words: &[String]) -> Result<Vec<Candidate>> {
    let mut named: Vec<(&Candidate, &Check)> = Vec::new();
    for word in words {
        let all = || {
            loaded
                .iter()
                .flat_map(|it| it.checks.iter().map(move |check| (it, check)))
        };
        let by_id =
            all().filter(|(it, check)| it.has_id(word) || check.id.eq_ignore_ascii_case(word));
        let mut found = by_id.collect_vec();
        if found.is_empty() {
            found.extend(all().filter(|(it, _)| it.in_group(word)));
        }
        if found.is_empty() {
            bail!(unknown(loaded, &text::line(word)));
        }
        named.extend(found);
    }
    let actions = named.iter().map(|(it, _)| it).unique_by(|it| &it.action.id);
    let is_named = |check: &Check| named.iter().any(|(_, other)| other.id == check.id);
    Ok(actions.filter_map(|it| it.with_only(is_named)).collect())
}

fn unknown(loaded: &[Candidate], word: &str) -> String {
    match text::nearest(
        word,
        loaded
            .iter()
            .flat_map(Candidate::check_ids)
            .map(String::as_str),
    ) {
        Some(nearest) if word.contains('.') => {
            format!(
                "there is no check `{word}`; did you mean `{nearest}`? `fuzz-host list` shows them all"
            )
        }
        _ => format!(
            "there is no action or category `{word}`; `fuzz-host list` shows them, \
             and `core`, `all` and `slow` name groups"
        ),
    }
}

impl Candidate {
    pub fn check_ids(&self) -> impl Iterator<Item = &String> + Clone {
        self.checks.iter().map(|check| &check.id)
    }

    /// `None` if that leaves no check.
    fn with_only(&self, keeps: impl Fn(&Check) -> bool) -> Option<Self> {
        let mut kept = self.clone();
        kept.checks.retain(keeps);
        (!kept.checks.is_empty()).then_some(kept)
    }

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
            checks: action.checks.clone(),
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
