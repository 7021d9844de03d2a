//! Random values. The host records each one, so that it can replay and shrink any action.
//!
//! Shrinking tends to the smallest number, `false`, the first choice and the shortest sequence.
//! It works best when each part of an input sits in a [`span`] and always makes the same draws.
//!
//! ```no_run
//! use fuzz_host_sdk::draw;
//!
//! let codes = draw::list(1..=5, || draw::integer(0..=255));
//! let shell = draw::pick(&["sh", "bash"]);
//! ```

use std::ops::RangeInclusive;

use crate::bindings::draw as host;

/// A number in the range.
pub fn integer(range: RangeInclusive<u64>) -> u64 {
    host::integer(*range.start(), *range.end())
}

/// A count, size or index in the range.
pub fn size(range: RangeInclusive<usize>) -> usize {
    integer(*range.start() as u64..=*range.end() as u64) as usize
}

/// True with this probability.
pub fn boolean(probability: f64) -> bool {
    host::boolean(probability)
}

/// One of `choices`, each as likely as the next.
pub fn pick<T: Clone>(choices: &[T]) -> T {
    choices[host::pick(&vec![1; choices.len()]) as usize].clone()
}

/// One of `choices`, by weight. One of weight 0 is never picked.
pub fn weighted<T: Clone>(choices: &[(u32, T)]) -> T {
    let weights: Vec<u32> = choices.iter().map(|(weight, _)| *weight).collect();
    choices[host::pick(&weights) as usize].1.clone()
}

/// Bytes of any value.
pub fn bytes(len: RangeInclusive<usize>) -> Vec<u8> {
    host::bytes(*len.start() as u32, *len.end() as u32)
}

/// Characters of `alphabet`, whose first is the simplest.
pub fn text(alphabet: &str, len: RangeInclusive<usize>) -> String {
    host::text(alphabet, *len.start() as u32, *len.end() as u32)
}

/// Whether this run has the named feature on. Each run turns on about half of them, so that some
/// runs concentrate on a few kinds of input (swarm testing).
pub fn feature(name: &str) -> bool {
    host::feature(name)
}

/// Groups the draws made inside, so that shrinking keeps or cuts them together.
pub fn span<T>(inside: impl FnOnce() -> T) -> T {
    host::begin_span();
    let value = inside();
    host::end_span();
    value
}

/// Runs `inside`, in a span, with this probability. Shrinking tries to leave it out.
pub fn maybe<T>(probability: f64, inside: impl FnOnce() -> T) -> Option<T> {
    span(|| boolean(probability).then(inside))
}

/// Runs `inside` in every fresh run, but lets shrinking leave it out. For what a check
/// can do without.
pub fn part<T>(inside: impl FnOnce() -> T) -> Option<T> {
    maybe(1.0 - f64::EPSILON, inside)
}

/// A sequence whose elements shrinking can cut one by one. `element` may also run commands.
pub fn list<T>(len: RangeInclusive<usize>, mut element: impl FnMut() -> T) -> Vec<T> {
    let (min, max) = (*len.start() as u32, *len.end() as u32);
    span(|| {
        let mut elements = Vec::new();
        while let Some(next) =
            span(|| host::more(elements.len() as u32, min, max).then(&mut element))
        {
            elements.push(next);
        }
        elements
    })
}
