//! Simplifies a tape for as long as it keeps failing. It knows nothing of any plugin.

use std::collections::HashSet;

use async_trait::async_trait;

use super::{Draw, Tape};

/// Runs the action on a candidate tape.
#[async_trait]
pub trait Oracle: Send {
    async fn test(&mut self, candidate: Tape) -> Test;
}

pub enum Test {
    /// It failed in the same way, having used these draws.
    Fails(Tape),
    Passes,
    /// Time or sandboxes have run out.
    Exhausted,
}

/// Returns the simplest failing tape that it found, which may be `tape` itself.
pub async fn shrink(tape: Tape, oracle: &mut dyn Oracle) -> Tape {
    let mut shrinker = Shrinker {
        tried: HashSet::from([tape.clone()]),
        best: tape,
        oracle,
    };
    // Whether it ran out of ideas or of means, the best so far is the answer.
    let _ = shrinker.run().await;
    shrinker.best
}

struct Exhausted;

struct Shrinker<'a> {
    best: Tape,
    tried: HashSet<Tape>,
    oracle: &'a mut dyn Oracle,
}

impl Shrinker<'_> {
    /// The passes that remove the most for each test come first.
    async fn run(&mut self) -> Result<(), Exhausted> {
        self.consider(Tape::default()).await?;
        loop {
            let before = self.best.clone();
            self.cut_spans().await?;
            self.drop_features().await?;
            self.blank_spans().await?;
            self.lower_values().await?;
            if self.best == before {
                return Ok(());
            }
        }
    }

    /// Cuts runs of sibling spans, long ones first, from the outermost level in.
    async fn cut_spans(&mut self) -> Result<(), Exhausted> {
        let mut parents: Vec<_> = (0..self.best.streams().count())
            .map(|it| vec![it])
            .collect();
        while let Some(parent) = parents.pop() {
            let mut width = self.spans_in(&parent).len().div_ceil(2);
            while width > 0 {
                let mut start = 0;
                while let Some(chunk) = self
                    .spans_in(&parent)
                    .get(start..)
                    .and_then(|rest| rest.chunks(width).next())
                {
                    let mut candidate = self.best.clone();
                    if let Some(siblings) = children(&mut candidate, &parent) {
                        chunk
                            .iter()
                            .rev()
                            .for_each(|&index| drop(siblings.remove(index)));
                    }
                    if !self.consider(candidate).await? {
                        start += width;
                    }
                }
                width /= 2;
            }
            parents.extend(
                self.spans_in(&parent)
                    .into_iter()
                    .map(|index| [&parent[..], &[index]].concat()),
            );
        }
        Ok(())
    }

    async fn drop_features(&mut self) -> Result<(), Exhausted> {
        self.consider(Tape {
            features: [].into(),
            ..self.best.clone()
        })
        .await?;
        for feature in self.best.features.clone() {
            let mut candidate = self.best.clone();
            candidate.features.remove(&feature);
            self.consider(candidate).await?;
        }
        Ok(())
    }

    /// Empties a span, so that all its values become the simplest in one test.
    async fn blank_spans(&mut self) -> Result<(), Exhausted> {
        for path in all_paths(&self.best) {
            if let Some(Draw::Span(_)) = self.draw(&path) {
                self.replace(&path, Draw::Span(Vec::new())).await?;
            }
        }
        Ok(())
    }

    async fn lower_values(&mut self) -> Result<(), Exhausted> {
        for path in all_paths(&self.best) {
            match self.draw(&path) {
                Some(Draw::Number(value)) => self.lower(&path, value, Draw::Number).await?,
                Some(Draw::Content { extra, seed }) => {
                    let simplest = Draw::Content { extra: 0, seed: 0 };
                    if !self.replace(&path, simplest).await? {
                        let plain = self
                            .replace(&path, Draw::Content { extra, seed: 0 })
                            .await?;
                        let seed = if plain { 0 } else { seed };
                        self.lower(&path, extra.into(), |extra| Draw::Content {
                            extra: extra as u32,
                            seed,
                        })
                        .await?;
                    }
                }
                _ => {}
            }
        }
        Ok(())
    }

    /// Tries 0, then bisects for the least value that still fails.
    async fn lower(
        &mut self,
        path: &[usize],
        value: u64,
        draw: impl Fn(u64) -> Draw,
    ) -> Result<(), Exhausted> {
        if value == 0 || self.replace(path, draw(0)).await? {
            return Ok(());
        }
        let (mut passes, mut fails) = (0, value);
        while fails - passes > 1 {
            let middle = passes.midpoint(fails);
            if self.replace(path, draw(middle)).await? {
                fails = middle
            } else {
                passes = middle
            }
        }
        Ok(())
    }

    async fn replace(&mut self, path: &[usize], draw: Draw) -> Result<bool, Exhausted> {
        let mut candidate = self.best.clone();
        let Some(slot) = slot(&mut candidate, path) else {
            return Ok(false);
        };
        *slot = draw;
        self.consider(candidate).await
    }

    /// Adopts the candidate if it fails and what it used is simpler, so shrinking always ends.
    async fn consider(&mut self, candidate: Tape) -> Result<bool, Exhausted> {
        if candidate == self.best || !self.tried.insert(candidate.clone()) {
            return Ok(false);
        }
        match self.oracle.test(candidate).await {
            Test::Fails(used) if used.is_simpler_than(&self.best) => {
                self.best = used;
                Ok(true)
            }
            Test::Fails(_) | Test::Passes => Ok(false),
            Test::Exhausted => Err(Exhausted),
        }
    }

    fn draw(&mut self, path: &[usize]) -> Option<Draw> {
        slot(&mut self.best, path).cloned()
    }

    fn spans_in(&mut self, parent: &[usize]) -> Vec<usize> {
        let siblings = children(&mut self.best, parent).map_or(&[][..], |draws| draws);
        (0..siblings.len())
            .filter(|&index| matches!(siblings[index], Draw::Span(_)))
            .collect()
    }
}

/// The draws inside the stream or span that `path` leads to. Its first number is a stream's.
fn children<'a>(tape: &'a mut Tape, path: &[usize]) -> Option<&'a mut Vec<Draw>> {
    let (&stream, path) = path.split_first()?;
    path.iter()
        .try_fold(tape.stream_mut(stream)?, |draws, &index| {
            match draws.get_mut(index)? {
                Draw::Span(inner) => Some(inner),
                _ => None,
            }
        })
}

fn slot<'a>(tape: &'a mut Tape, path: &[usize]) -> Option<&'a mut Draw> {
    let (&last, parent) = path.split_last()?;
    children(tape, parent)?.get_mut(last)
}

fn all_paths(tape: &Tape) -> Vec<Vec<usize>> {
    let in_stream = |(index, draws): (usize, &Vec<Draw>)| {
        paths(draws)
            .into_iter()
            .map(move |path| [&[index], &path[..]].concat())
    };
    tape.streams().enumerate().flat_map(in_stream).collect()
}

/// The path of every draw, each span before its contents.
fn paths(draws: &[Draw]) -> Vec<Vec<usize>> {
    let mut all = Vec::new();
    for (index, draw) in draws.iter().enumerate() {
        all.push(vec![index]);
        if let Draw::Span(inner) = draw {
            all.extend(
                paths(inner)
                    .into_iter()
                    .map(|path| [&[index], &path[..]].concat()),
            );
        }
    }
    all
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::draw::Source;

    /// An action that returns what it drew if it fails, and how many tests are left for it.
    struct Action<T>(fn(&mut Source) -> Option<T>, u32);

    #[async_trait]
    impl<T> Oracle for Action<T> {
        async fn test(&mut self, candidate: Tape) -> Test {
            let Some(left) = self.1.checked_sub(1) else {
                return Test::Exhausted;
            };
            self.1 = left;
            let mut source = Source::replaying(candidate);
            if self.0(&mut source).is_some() {
                Test::Fails(source.finish())
            } else {
                Test::Passes
            }
        }
    }

    /// What each of the first failing seeds shrinks to.
    async fn minima<T>(action: fn(&mut Source) -> Option<T>, tests: u32) -> Vec<T> {
        let failing = (0..).filter_map(|seed| {
            let mut source = Source::seeded(seed, "T1");
            action(&mut source).map(|_| source.finish())
        });
        let mut minima = Vec::new();
        for tape in failing.take(30) {
            let tape = shrink(tape, &mut Action(action, tests)).await;
            minima.push(action(&mut Source::replaying(tape)).expect("a shrunk tape still fails"));
        }
        minima
    }

    /// Thirty steps against a service that loses variables on resume.
    fn walk(source: &mut Source) -> Option<Vec<(&'static str, String)>> {
        let (mut steps, mut set, mut lost) = (Vec::new(), false, false);
        source.begin_stream("T1.walk");
        loop {
            source.begin_span().unwrap();
            if !source.more(steps.len() as u32, 0, 30) {
                return None;
            }
            let step =
                ["write", "set", "sleep", "read"][source.pick(&[5, 1, 1, 1]).unwrap() as usize];
            let alphabet = if source.feature("unicode") {
                "é☃"
            } else {
                "abc"
            };
            steps.push((step, source.text(alphabet, 1, 9).unwrap()));
            source.end_span().unwrap();
            set |= step == "set";
            lost |= set && step == "sleep";
            if lost && step == "read" {
                return Some(steps);
            }
        }
    }

    #[tokio::test]
    async fn a_long_walk_comes_down_to_the_steps_that_matter() {
        for steps in minima(walk, 100).await {
            assert_eq!(
                steps,
                ["set", "sleep", "read"].map(|step| (step, "a".to_owned()))
            );
        }
    }

    #[tokio::test]
    async fn numbers_and_lengths_come_down_to_their_boundary() {
        let action = |source: &mut Source| {
            let drawn = (
                source.integer(10, 1 << 20).unwrap(),
                source.bytes(0, 9000).unwrap(),
            );
            (drawn.0 > 4096 && drawn.1.len() >= 300).then_some(drawn)
        };
        for drawn in minima(action, 100).await {
            assert_eq!(drawn, (4097, vec![0; 300]));
        }
    }

    #[tokio::test]
    async fn running_out_of_tests_still_gives_a_failing_tape() {
        assert!(minima(walk, 2).await.iter().any(|steps| steps.len() > 3));
    }
}
