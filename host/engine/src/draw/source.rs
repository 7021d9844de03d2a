//! Answers a step's draws, from a seed or from a tape, and records them.

use std::collections::BTreeSet;
use std::vec;

use super::{Draw, Stream, Tape};

/// Keeps a tape within the nesting that JSON readers accept.
const MAX_SPAN_DEPTH: usize = 32;

/// A draw that no value could answer. It is the plugin's error.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum BadDraw {
    #[error("asked for a value from {0} to {1}, which is an empty range")]
    EmptyRange(u64, u64),
    #[error("asked for a pick or a text with nothing to choose from")]
    NoChoice,
    #[error("nested spans more than {MAX_SPAN_DEPTH} deep")]
    TooDeep,
    #[error("ended a span that it had not begun")]
    NoSpan,
}

#[derive(Debug)]
enum Origin {
    Seed {
        seed: u64,
        stream: Box<Stream>,
    },
    Tape {
        features: BTreeSet<String>,
        unread: Vec<vec::IntoIter<Draw>>,
    },
}

#[derive(Debug)]
pub struct Source {
    origin: Origin,
    features: BTreeSet<String>,
    /// The draws of the innermost open span, and of those around it.
    current: Vec<Draw>,
    outer: Vec<Vec<Draw>>,
}

impl Source {
    /// Each action has its own stream, so adding one does not change another's values.
    pub fn seeded(seed: u64, action: &str) -> Self {
        let stream = Box::new(Stream::new(seed, &format!("action {action}")));
        Self::new(Origin::Seed { seed, stream })
    }

    /// Where the tape has no draw that fits, the simplest value stands in.
    pub fn replaying(tape: Tape) -> Self {
        Self::new(Origin::Tape {
            features: tape.features,
            unread: vec![tape.draws.into_iter()],
        })
    }

    fn new(origin: Origin) -> Self {
        Source {
            origin,
            features: BTreeSet::new(),
            current: Vec::new(),
            outer: Vec::new(),
        }
    }

    pub fn integer(&mut self, min: u64, max: u64) -> Result<u64, BadDraw> {
        let width = max.checked_sub(min).ok_or(BadDraw::EmptyRange(min, max))?;
        Ok(min + self.number(|stream| stream.up_to(width), |n| n <= width, 0))
    }

    pub fn boolean(&mut self, probability: f64) -> bool {
        let (possible, certain) = (probability > 0.0, probability >= 1.0);
        let fresh = |stream: &mut Stream| stream.chance(probability).into();
        self.number(fresh, |n| n == 1 && possible, certain.into()) == 1
    }

    pub fn pick(&mut self, weights: &[u32]) -> Result<u32, BadDraw> {
        let first = weights
            .iter()
            .position(|&weight| weight > 0)
            .ok_or(BadDraw::NoChoice)?;
        let fresh =
            |stream: &mut Stream| stream.weighted(weights.iter().copied()).unwrap_or(first) as u64;
        let fits = |n| weights.get(n as usize).is_some_and(|&weight| weight > 0);
        Ok(self.number(fresh, fits, first as u64) as u32)
    }

    /// Going on with this probability makes every length from `min` to `max` equally likely.
    pub fn more(&mut self, count: u32, min: u32, max: u32) -> bool {
        let left = f64::from(max.saturating_sub(count));
        self.boolean(if count < min {
            1.0
        } else {
            left / (left + 1.0)
        })
    }

    pub fn bytes(&mut self, min_len: u32, max_len: u32) -> Result<Vec<u8>, BadDraw> {
        let (len, stream) = self.content(min_len, max_len)?;
        let mut bytes = vec![0; len];
        if let Some(mut stream) = stream {
            stream.fill(&mut bytes);
        }
        Ok(bytes)
    }

    pub fn text(&mut self, alphabet: &str, min_len: u32, max_len: u32) -> Result<String, BadDraw> {
        let alphabet: Vec<char> = alphabet.chars().collect();
        let simplest = *alphabet.first().ok_or(BadDraw::NoChoice)?;
        let (len, mut stream) = self.content(min_len, max_len)?;
        Ok((0..len)
            .map(|_| {
                stream
                    .as_mut()
                    .map_or(simplest, |stream| *stream.pick(&alphabet))
            })
            .collect())
    }

    /// A feature is on in half of all runs, and alike for every step of a run.
    pub fn feature(&mut self, name: &str) -> bool {
        let on = match &self.origin {
            Origin::Seed { seed, .. } => Stream::new(*seed, &format!("feature {name}")).chance(0.5),
            Origin::Tape { features, .. } => features.contains(name),
        };
        if on {
            self.features.insert(name.to_owned());
        }
        on
    }

    pub fn begin_span(&mut self) -> Result<(), BadDraw> {
        if self.outer.len() == MAX_SPAN_DEPTH {
            return Err(BadDraw::TooDeep);
        }
        self.outer.push(std::mem::take(&mut self.current));
        if let Origin::Tape { unread, .. } = &mut self.origin {
            let inner = match next(unread) {
                Some(Draw::Span(inner)) => inner,
                _ => Vec::new(),
            };
            unread.push(inner.into_iter());
        }
        Ok(())
    }

    pub fn end_span(&mut self) -> Result<(), BadDraw> {
        let outer = self.outer.pop().ok_or(BadDraw::NoSpan)?;
        let span = std::mem::replace(&mut self.current, outer);
        self.current.push(Draw::Span(span));
        if let Origin::Tape { unread, .. } = &mut self.origin {
            unread.pop();
        }
        Ok(())
    }

    /// The draws so far. A step that fails leaves spans open, and they are closed here.
    pub fn finish(mut self) -> Tape {
        while self.end_span().is_ok() {}
        Tape {
            features: self.features,
            draws: self.current,
        }
    }

    fn number(
        &mut self,
        fresh: impl FnOnce(&mut Stream) -> u64,
        fits: impl FnOnce(u64) -> bool,
        simplest: u64,
    ) -> u64 {
        let value = match &mut self.origin {
            Origin::Seed { stream, .. } => fresh(stream),
            Origin::Tape { unread, .. } => match next(unread) {
                Some(Draw::Number(n)) => {
                    if fits(n) {
                        n
                    } else {
                        simplest
                    }
                }
                _ => simplest,
            },
        };
        self.current.push(Draw::Number(value));
        value
    }

    /// A length, and the stream that fills it unless the content is the simplest.
    fn content(&mut self, min: u32, max: u32) -> Result<(usize, Option<Stream>), BadDraw> {
        let width = max
            .checked_sub(min)
            .ok_or(BadDraw::EmptyRange(min.into(), max.into()))?;
        let (extra, seed) = match &mut self.origin {
            Origin::Seed { stream, .. } => (
                stream.up_to(width.into()) as u32,
                (stream.any() as u32).max(1),
            ),
            Origin::Tape { unread, .. } => match next(unread) {
                Some(Draw::Content { extra, seed }) if extra <= width => (extra, seed),
                _ => (0, 0),
            },
        };
        self.current.push(Draw::Content { extra, seed });
        Ok((
            (min + extra) as usize,
            (seed != 0).then(|| Stream::new(seed.into(), "content")),
        ))
    }
}

fn next(unread: &mut [vec::IntoIter<Draw>]) -> Option<Draw> {
    unread.last_mut()?.next()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn sequence(source: &mut Source) -> Vec<(u64, String, Vec<u8>, bool)> {
        let mut elements = Vec::new();
        loop {
            source.begin_span().unwrap();
            if !source.more(elements.len() as u32, 1, 6) {
                return elements;
            }
            elements.push((
                source.integer(5, 500).unwrap(),
                source.text("aé☃", 1, 9).unwrap(),
                source.bytes(0, 9).unwrap(),
                source.feature("wide"),
            ));
            source.end_span().unwrap();
        }
    }

    proptest! {
        #[test]
        fn a_stored_tape_replays_the_same_values(seed: u64) {
            let mut source = Source::seeded(seed, "A1");
            let values = sequence(&mut source);
            let tape = source.finish();
            let stored: Tape = serde_json::from_str(&serde_json::to_string(&tape).unwrap()).unwrap();
            prop_assert_eq!(&stored, &tape);
            prop_assert_eq!(sequence(&mut Source::replaying(stored)), values);
        }

        #[test]
        fn cutting_a_span_drops_exactly_its_element(seed: u64) {
            let mut source = Source::seeded(seed, "A1");
            let values = sequence(&mut source);
            prop_assume!(values.len() > 1);
            let mut tape = source.finish();
            tape.draws.remove(0);
            prop_assert_eq!(sequence(&mut Source::replaying(tape)), &values[1..]);
        }

        #[test]
        fn a_pick_never_has_weight_zero(seed: u64) {
            prop_assert!([1, 3].contains(&Source::seeded(seed, "A1").pick(&[0, 1, 0, 9, 0]).unwrap()));
        }
    }

    #[test]
    fn the_simplest_value_stands_in_for_a_missing_or_unfit_draw() {
        assert_eq!(
            sequence(&mut Source::replaying(Tape::default())),
            [(5, "a".to_owned(), vec![], false)]
        );
        let tape = Tape {
            draws: vec![Draw::Number(99), Draw::Number(0)],
            ..Tape::default()
        };
        let mut source = Source::replaying(tape);
        assert_eq!(source.integer(3, 4), Ok(3));
        assert_eq!(source.pick(&[0, 1]), Ok(1));
    }

    #[test]
    fn impossible_draws_are_refused() {
        let mut source = Source::seeded(1, "A1");
        assert_eq!(source.integer(2, 1), Err(BadDraw::EmptyRange(2, 1)));
        assert_eq!(source.pick(&[0]), Err(BadDraw::NoChoice));
        assert_eq!(source.text("", 0, 1), Err(BadDraw::NoChoice));
        assert_eq!(source.end_span(), Err(BadDraw::NoSpan));
        assert!((0..=MAX_SPAN_DEPTH).any(|_| source.begin_span() == Err(BadDraw::TooDeep)));
    }
}
