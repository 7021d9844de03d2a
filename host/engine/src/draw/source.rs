//! Answers a step's draws, from a seed or from a tape, and records them.

use std::collections::{BTreeMap, BTreeSet};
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
    Seed(u64),
    Tape(Tape),
}

/// What the next draws of one stream come from.
#[derive(Debug)]
enum Supply {
    Fresh(Box<Stream>),
    /// For each open span, outermost first.
    Recorded(Vec<vec::IntoIter<Draw>>),
}

/// A stream that is being drawn from.
#[derive(Debug)]
struct Open {
    name: String,
    supply: Supply,
    /// The draws of the innermost open span, and of those around it.
    current: Vec<Draw>,
    outer: Vec<Vec<Draw>>,
}

#[derive(Debug)]
pub struct Source {
    origin: Origin,
    features: BTreeSet<String>,
    open: Open,
    /// The streams that wait for `open` to end.
    waiting: Vec<Open>,
    ended: BTreeMap<String, Vec<Draw>>,
    has_misfit: bool,
}

impl Open {
    fn new(name: &str, supply: Supply) -> Self {
        Open {
            name: name.to_owned(),
            supply,
            current: Vec::new(),
            outer: Vec::new(),
        }
    }

    /// A step that fails leaves spans open, and they are closed here.
    fn into_draws(self) -> Vec<Draw> {
        self.outer
            .into_iter()
            .rfold(self.current, |inner, mut outer| {
                outer.push(Draw::Span(inner));
                outer
            })
    }
}

impl Supply {
    fn fresh(seed: u64, name: &str) -> Self {
        Supply::Fresh(Box::new(Stream::new(seed, &format!("action {name}"))))
    }

    fn recorded(draws: Option<&Vec<Draw>>) -> Self {
        Supply::Recorded(vec![draws.cloned().unwrap_or_default().into_iter()])
    }

    fn has_unread_draws(&self) -> bool {
        matches!(self, Supply::Recorded(spans) if spans.last().is_some_and(|it| it.len() > 0))
    }
}

impl Source {
    pub fn seeded(seed: u64, action: &str) -> Self {
        Self::new(Supply::fresh(seed, action), Origin::Seed(seed))
    }

    /// Where the tape has no draw that fits, the simplest value stands in.
    pub fn replaying(tape: Tape) -> Self {
        Self::new(Supply::recorded(Some(&tape.draws)), Origin::Tape(tape))
    }

    fn new(supply: Supply, origin: Origin) -> Self {
        Source {
            origin,
            features: BTreeSet::new(),
            open: Open::new("", supply),
            waiting: Vec::new(),
            ended: BTreeMap::new(),
            has_misfit: false,
        }
    }

    /// Until it ends, draws depend on `name` and on no earlier draw.
    pub fn begin_stream(&mut self, name: &str) {
        let supply = match &self.origin {
            Origin::Seed(seed) => Supply::fresh(*seed, name),
            Origin::Tape(tape) => Supply::recorded(tape.named.get(name)),
        };
        self.waiting
            .push(std::mem::replace(&mut self.open, Open::new(name, supply)));
    }

    pub fn end_stream(&mut self) {
        let Some(outer) = self.waiting.pop() else {
            return;
        };
        let ended = std::mem::replace(&mut self.open, outer);
        // A set-up that is shared is begun again by each check, and draws only the first time.
        if !self.ended.contains_key(&ended.name) {
            self.has_misfit |= ended.supply.has_unread_draws();
            self.ended.insert(ended.name.clone(), ended.into_draws());
        }
    }

    /// Whether each recorded draw met a request that it could answer. If not, the action no longer
    /// draws as it did.
    pub fn has_followed_its_tape(&self) -> bool {
        !self.has_misfit && !self.open.supply.has_unread_draws()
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
            Origin::Seed(seed) => Stream::new(*seed, &format!("feature {name}")).chance(0.5),
            Origin::Tape(tape) => tape.features.contains(name),
        };
        if on {
            self.features.insert(name.to_owned());
        }
        on
    }

    pub fn begin_span(&mut self) -> Result<(), BadDraw> {
        let open = &mut self.open;
        if open.outer.len() == MAX_SPAN_DEPTH {
            return Err(BadDraw::TooDeep);
        }
        open.outer.push(std::mem::take(&mut open.current));
        if let Supply::Recorded(unread) = &mut open.supply {
            let inner = match next(unread) {
                Some(Draw::Span(inner)) => inner,
                other => {
                    self.has_misfit |= other.is_some();
                    Vec::new()
                }
            };
            unread.push(inner.into_iter());
        }
        Ok(())
    }

    pub fn end_span(&mut self) -> Result<(), BadDraw> {
        let open = &mut self.open;
        let outer = open.outer.pop().ok_or(BadDraw::NoSpan)?;
        let span = std::mem::replace(&mut open.current, outer);
        open.current.push(Draw::Span(span));
        self.has_misfit |= open.supply.has_unread_draws();
        if let Supply::Recorded(unread) = &mut open.supply {
            unread.pop();
        }
        Ok(())
    }

    /// The draws so far.
    pub fn finish(mut self) -> Tape {
        while !self.waiting.is_empty() {
            self.end_stream();
        }
        self.ended.retain(|_, draws| !draws.is_empty());
        Tape {
            features: self.features,
            draws: self.open.into_draws(),
            named: self.ended,
        }
    }

    fn number(
        &mut self,
        fresh: impl FnOnce(&mut Stream) -> u64,
        fits: impl Fn(u64) -> bool,
        simplest: u64,
    ) -> u64 {
        let value = match &mut self.open.supply {
            Supply::Fresh(stream) => fresh(stream),
            Supply::Recorded(unread) => match next(unread) {
                Some(Draw::Number(n)) if n == simplest || fits(n) => n,
                other => {
                    self.has_misfit |= other.is_some();
                    simplest
                }
            },
        };
        self.open.current.push(Draw::Number(value));
        value
    }

    /// A length, and the stream that fills it unless the content is the simplest.
    fn content(&mut self, min: u32, max: u32) -> Result<(usize, Option<Stream>), BadDraw> {
        let width = max
            .checked_sub(min)
            .ok_or(BadDraw::EmptyRange(min.into(), max.into()))?;
        let (extra, seed) = match &mut self.open.supply {
            Supply::Fresh(stream) => (
                stream.up_to(width.into()) as u32,
                (stream.any() as u32).max(1),
            ),
            Supply::Recorded(unread) => match next(unread) {
                Some(Draw::Content { extra, seed }) if extra <= width => (extra, seed),
                other => {
                    self.has_misfit |= other.is_some();
                    (0, 0)
                }
            },
        };
        self.open.current.push(Draw::Content { extra, seed });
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
        assert!(!source.has_followed_its_tape());
    }

    #[test]
    fn adding_or_removing_a_stream_moves_no_others_draws() {
        let last_of = |source: &mut Source, names: &[&str]| {
            let draw = |name: &&str| {
                source.begin_stream(name);
                let value = source.integer(0, u64::MAX).unwrap();
                source.end_stream();
                value
            };
            names.iter().map(draw).collect::<Vec<_>>().pop()
        };
        let mut source = Source::seeded(1, "A1");
        let value = last_of(&mut source, &["A1.a", "A1.b"]);
        assert_eq!(last_of(&mut Source::seeded(1, "A1"), &["A1.b"]), value);
        assert_ne!(last_of(&mut Source::seeded(1, "A1"), &["A1.a"]), value);
        let mut again = Source::replaying(source.finish());
        assert_eq!(last_of(&mut again, &["A1.new", "A1.b"]), value);
        assert!(again.has_followed_its_tape());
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
