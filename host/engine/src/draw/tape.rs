//! The recorded choices of one step.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Tape {
    /// The features that the step asked about and found on.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub features: BTreeSet<String>,
    /// Those made outside any named check.
    pub draws: Vec<Draw>,
    /// Those of each check, set-up and input, by the name of its stream.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub named: BTreeMap<String, Vec<Draw>>,
}

/// Spans form a tree, so that a change inside one cannot shift the draws that follow it.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(untagged)]
pub enum Draw {
    /// How far the value is from the simplest one.
    Number(u64),
    // Before `Content`, which serde would also accept in the form of an array.
    Span(Vec<Draw>),
    /// Bytes or text, as the length beyond the least allowed and the seed of the content.
    /// Seed 0 repeats the simplest byte or character.
    Content {
        extra: u32,
        seed: u32,
    },
}

impl Tape {
    /// Takes in the tape of another start of the same action.
    pub fn absorb(&mut self, later: Tape) {
        self.features.extend(later.features);
        self.named.extend(later.named);
        self.draws = later.draws;
    }

    pub(super) fn streams(&self) -> impl Iterator<Item = &Vec<Draw>> {
        [&self.draws].into_iter().chain(self.named.values())
    }

    /// One of [`Tape::streams`].
    pub(super) fn stream_mut(&mut self, index: usize) -> Option<&mut Vec<Draw>> {
        [&mut self.draws]
            .into_iter()
            .chain(self.named.values_mut())
            .nth(index)
    }

    /// Fewer draws, then fewer features, then smaller values from the first on.
    pub fn is_simpler_than(&self, other: &Tape) -> bool {
        self.rank() < other.rank()
    }

    fn rank(&self) -> (usize, usize, Vec<u64>) {
        fn flatten(draws: &[Draw], values: &mut Vec<u64>) {
            for draw in draws {
                match draw {
                    Draw::Number(value) => values.push(*value),
                    Draw::Content { extra, seed } => {
                        values.push(u64::from(*extra) << 32 | u64::from(*seed))
                    }
                    Draw::Span(inner) => flatten(inner, values),
                }
            }
        }
        let mut values = Vec::new();
        self.streams().for_each(|draws| flatten(draws, &mut values));
        (values.len(), self.features.len(), values)
    }
}
