//! Tells which findings are one bug, although their fingerprints differ.

use itertools::Itertools;
use serde::{Deserialize, Serialize};

use super::Fingerprint;

/// Hashes of what a finding has in common with others of the same bug.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Causes {
    /// Two findings that share one of these are one bug.
    pub own: Vec<Fingerprint>,
    /// This finding is no news beside one that has any of these as its own. The reverse does not hold.
    pub explained_by: Vec<Fingerprint>,
}

impl Causes {
    pub fn is_empty(&self) -> bool {
        self.own.is_empty() && self.explained_by.is_empty()
    }

    pub fn add(&mut self, more: Causes) {
        self.own.extend(more.own);
        self.explained_by.extend(more.explained_by);
        for list in [&mut self.own, &mut self.explained_by] {
            *list = list.drain(..).unique().collect();
        }
    }

    /// `own` is another finding's, or a task's.
    pub fn shares_one_with(&self, own: &[Fingerprint]) -> bool {
        self.own.iter().any(|it| own.contains(it))
    }

    pub fn is_explained_by(&self, own: &[Fingerprint]) -> bool {
        self.explained_by.iter().any(|it| own.contains(it))
    }

    /// For each finding, the place of the one whose task it shares, which may be its own.
    ///
    /// Each follows one other at most. So a finding that fits two bugs does not make one of them.
    pub fn leaders(all: &[&Causes]) -> Vec<usize> {
        let followed = |place: usize| {
            let is_alike = |other: &&Causes| all[place].shares_one_with(&other.own);
            let explains =
                |other: &usize| *other != place && all[place].is_explained_by(&all[*other].own);
            (all[..place].iter().position(is_alike)).or_else(|| (0..all.len()).find(explains))
        };
        let leader = |place: usize| {
            let mut chain = vec![place];
            while let Some(next) = followed(chain[chain.len() - 1]) {
                // Of those that explain each other in a circle, the first leads.
                if let Some(start) = chain.iter().position(|it| *it == next) {
                    return chain[start..].iter().copied().fold(next, usize::min);
                }
                chain.push(next);
            }
            chain[chain.len() - 1]
        };
        (0..all.len()).map(leader).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each finding is its own causes and those that explain it, a letter for each.
    fn leaders(findings: &[(&str, &str)]) -> Vec<usize> {
        let hash = |letter: char| Fingerprint::new("", &letter.to_string(), "", "");
        let causes = findings.iter().map(|(own, explained_by)| Causes {
            own: own.chars().map(hash).collect(),
            explained_by: explained_by.chars().map(hash).collect(),
        });
        Causes::leaders(&causes.collect_vec().iter().collect_vec())
    }

    #[test]
    fn the_first_of_those_alike_leads_and_an_explanation_leads_what_it_explains() {
        assert_eq!(leaders(&[("a", ""), ("b", ""), ("ca", "")]), [0, 1, 0]);
        assert_eq!(leaders(&[("a", "b"), ("b", "c"), ("c", "")]), [2, 2, 2]);
        assert_eq!(leaders(&[("x", "b"), ("a", "b"), ("b", "a")]), [1, 1, 1]);
    }

    #[test]
    fn two_bugs_stay_apart_whatever_else_fits_both() {
        assert_eq!(leaders(&[("a", "z"), ("b", "z")]), [0, 1]);
        assert_eq!(leaders(&[("x", "ab"), ("a", ""), ("b", "")]), [1, 1, 2]);
        assert_eq!(leaders(&[("a", ""), ("b", ""), ("ab", "")]), [0, 1, 0]);
    }
}
