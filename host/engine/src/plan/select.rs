//! Picks a run's actions within the quotas, each by its weight and the number of its checks.

use std::collections::BTreeMap;

use super::cost::KEPT_CHECKS;
use super::{Candidate, Focus, Quota, Seed};
use crate::draw::Stream;

/// The share of picks that ignore weights, so that no weight can starve an action.
const EVEN_SHARE: f64 = 0.1;

/// The share of free places that go to dropped-in plugins, which the many bundled actions would
/// otherwise crowd out.
const DROP_IN_SHARE: f64 = 0.5;

/// How much heavier the focus makes its category.
const FOCUS_FACTOR: u64 = 2;

/// A category's weight once the run has none, one, or more of its actions. The minimums fill most
/// places, so without this the categories that have no minimum would hardly ever run.
const NOVELTY: [u64; 3] = [100, 10, 1];

/// The bundled check whose turn it is. Categories without a minimum share so few places that chance
/// alone would leave some of their checks out for weeks.
pub fn in_turn<'a>(
    pool: &'a [Candidate],
    quotas: &BTreeMap<String, Quota>,
    seed: Seed,
) -> Option<&'a String> {
    let has_places = |it: &Candidate| {
        quotas
            .iter()
            .any(|(category, quota)| quota.min > 0 && it.is_in(category))
    };
    let waiting = pool
        .iter()
        .filter(|it| it.action.bundled && !has_places(it));
    let mut checks = Vec::from_iter(waiting.flat_map(Candidate::check_ids));
    // Otherwise neighbouring seeds would get the same action.
    Stream::new(0, "turns").shuffle(&mut checks);
    let index = seed.0.checked_rem(checks.len() as u64)?;
    Some(checks[index as usize])
}

/// Those of `always` come first, and count toward the quotas. The action with the check `in_turn`
/// gets the first free place that does not go to a dropped-in plugin.
pub fn within_quotas(
    pool: &[Candidate],
    always: &[Candidate],
    in_turn: Option<&String>,
    count: usize,
    quotas: &BTreeMap<String, Quota>,
    focus: Focus,
    stream: &mut Stream,
) -> Vec<Candidate> {
    let mut reserved: Vec<&str> = quotas
        .iter()
        .flat_map(|(category, quota)| {
            let given = always.iter().filter(|it| it.is_in(category)).count();
            std::iter::repeat_n(
                category.as_str(),
                quota.min.min(pool.len()).saturating_sub(given),
            )
        })
        .collect();
    // With fewer places than the minimums ask for, the seed decides which categories get them.
    stream.shuffle(&mut reserved);

    let is_always = |it: &Candidate| always.iter().any(|other| other.action.id == it.action.id);
    let mut left: Vec<&Candidate> = pool.iter().filter(|it| !is_always(it)).collect();
    // Otherwise, naming one check in `always` would keep its action's others from ever running.
    let whole = |it: &Candidate| {
        pool.iter()
            .find(|whole| whole.action.id == it.action.id)
            .unwrap_or(it)
            .clone()
    };
    let mut chosen: Vec<Candidate> = always.iter().map(whole).collect();
    while chosen.len() < count {
        for (category, quota) in quotas {
            if quota
                .max
                .is_some_and(|max| chosen.iter().filter(|it| it.is_in(category)).count() >= max)
            {
                left.retain(|it| !it.is_in(category));
            }
        }
        if left.is_empty() {
            break;
        }
        let category = reserved.pop();
        let drop_ins_only =
            stream.chance(DROP_IN_SHARE) && left.iter().any(|it| !it.action.bundled);
        let has_its_turn = |it: &&Candidate| it.check_ids().any(|id| Some(id) == in_turn);
        if category.is_none()
            && !drop_ins_only
            && let Some(index) = left.iter().position(has_its_turn)
        {
            chosen.push(left.remove(index).clone());
            continue;
        }
        let even = stream.chance(EVEN_SHARE);
        let weight = |it: &&Candidate| match category {
            Some(category) if !it.is_in(category) => 0,
            None if drop_ins_only && it.action.bundled => 0,
            _ if even => 1,
            _ => {
                let is_alike = |other: &&Candidate| other.is_in(&it.action.category);
                let had = chosen
                    .iter()
                    .filter(is_alike)
                    .count()
                    .min(NOVELTY.len() - 1);
                // The free places are few, and an action with many checks must not take them all.
                let checks = if category.is_some() {
                    it.checks.len()
                } else {
                    it.checks.len().div_ceil(KEPT_CHECKS)
                };
                u64::from(it.weight.max(1))
                    * checks as u64
                    * NOVELTY[had]
                    * if focus.favours(it) { FOCUS_FACTOR } else { 1 }
            }
        };
        // A category with too few actions gives up its place.
        if let Some(index) = stream.weighted(left.iter().map(weight)) {
            chosen.push(left.remove(index).clone());
        }
    }
    chosen
}

impl Focus {
    fn favours(self, candidate: &Candidate) -> bool {
        match self {
            Focus::Even => false,
            Focus::Files => candidate.is_in("Files") || candidate.is_in("Edge"),
            Focus::Execution => candidate.is_in("Execution"),
        }
    }
}
