//! Seeded randomness that can be recorded, replayed and simplified.

mod shrink;
mod source;
mod tape;

use rand::SeedableRng;
use rand_chacha::ChaCha8Rng;
use sha2::{Digest, Sha256};
pub use shrink::{Oracle, Test, shrink};
pub use source::{BadDraw, Source};
pub use tape::{Draw, Tape};

/// One of a seed's independent random streams.
///
/// Ranges are mapped here, from raw ChaCha8 output, because `rand` may change its own mapping
/// between releases and a seed must mean the same for ever.
#[derive(Clone, Debug)]
pub struct Stream(ChaCha8Rng);

impl Stream {
    pub fn new(seed: u64, purpose: &str) -> Self {
        let key = Sha256::new()
            .chain_update(seed.to_le_bytes())
            .chain_update(purpose)
            .finalize();
        Stream(ChaCha8Rng::from_seed(key.into()))
    }

    pub fn any(&mut self) -> u64 {
        rand::Rng::next_u64(&mut self.0)
    }

    /// From 0 to `max`, both included.
    pub fn up_to(&mut self, max: u64) -> u64 {
        ((u128::from(self.any()) * (u128::from(max) + 1)) >> 64) as u64
    }

    pub fn chance(&mut self, probability: f64) -> bool {
        (self.any() >> 11) as f64 / ((1u64 << 53) as f64) < probability
    }

    /// An index into `weights`, or `None` if they are all 0.
    pub fn weighted(&mut self, weights: impl Iterator<Item: Into<u64>> + Clone) -> Option<usize> {
        let mut weights = weights.map(Into::into);
        let mut left = self.up_to(weights.clone().sum::<u64>().checked_sub(1)?);
        weights.position(|weight| {
            let here = left < weight;
            left = left.saturating_sub(weight);
            here
        })
    }

    /// # Panics
    /// If `items` is empty.
    pub fn pick<'a, T>(&mut self, items: &'a [T]) -> &'a T {
        &items[self.up_to(items.len() as u64 - 1) as usize]
    }

    pub fn shuffle<T>(&mut self, items: &mut [T]) {
        for last in (1..items.len()).rev() {
            items.swap(last, self.up_to(last as u64) as usize);
        }
    }

    pub fn fill(&mut self, bytes: &mut [u8]) {
        rand::Rng::fill_bytes(&mut self.0, bytes);
    }
}
