//! The `draw` import: bounds each request and hands it to the step's source.

use std::sync::Arc;

use engine::draw::{BadDraw, Source, Tape};
use parking_lot::{Mutex, MutexGuard};
use wasmtime::Result;

use super::bindings::fuzz_host::plugin::draw::Host;
use super::{Guest, Stop};

/// The names of features are kept on the tape.
const MAX_FEATURE_BYTES: usize = 64;
/// The source holds an alphabet as four bytes to a character.
const MAX_ALPHABET_BYTES: usize = 1 << 20;

/// The step's source, which WASI's randomness draws on too.
#[derive(Clone)]
pub(super) struct SharedSource(Arc<Mutex<Source>>);

impl SharedSource {
    pub fn new(source: Source) -> Self {
        SharedSource(Arc::new(Mutex::new(source)))
    }

    pub fn lock(&self) -> MutexGuard<'_, Source> {
        self.0.lock()
    }

    pub fn take(self) -> Source {
        std::mem::replace(&mut *self.lock(), Source::replaying(Tape::default()))
    }
}

impl Guest {
    fn draw<T>(&mut self, draw: impl FnOnce(&mut Source) -> Result<T, BadDraw>) -> Result<T> {
        self.meter.draws.spend(1)?;
        Ok(draw(&mut self.source.lock()).map_err(Stop::misuse)?)
    }

    /// Goes by the most that could be drawn, so that a plugin is refused on every seed or on none.
    fn draw_content<T: AsRef<[u8]>>(
        &mut self,
        max_bytes: u64,
        draw: impl FnOnce(&mut Source) -> Result<T, BadDraw>,
    ) -> Result<T> {
        if max_bytes > self.meter.file_bytes.0 {
            return Err(Stop::over("file_bytes", self.meter.file_bytes).into());
        }
        let content = self.draw(draw)?;
        self.meter.traffic.spend(content.as_ref().len())?;
        Ok(content)
    }
}

fn at_most(what: &str, text: &str, max_bytes: usize) -> Result<(), Stop> {
    if text.len() > max_bytes {
        return Err(Stop::misuse(format!(
            "gave {what} of more than {max_bytes} bytes"
        )));
    }
    Ok(())
}

impl Host for Guest {
    fn integer(&mut self, min: u64, max: u64) -> Result<u64> {
        self.draw(|source| source.integer(min, max))
    }

    fn boolean(&mut self, probability: f64) -> Result<bool> {
        self.draw(|source| Ok(source.boolean(probability)))
    }

    fn pick(&mut self, weights: Vec<u32>) -> Result<u32> {
        self.meter.traffic.spend(size_of_val(&weights[..]))?;
        self.draw(|source| source.pick(&weights))
    }

    fn bytes(&mut self, min_len: u32, max_len: u32) -> Result<Vec<u8>> {
        self.draw_content(max_len.into(), |source| source.bytes(min_len, max_len))
    }

    fn text(&mut self, alphabet: String, min_len: u32, max_len: u32) -> Result<String> {
        at_most("an alphabet", &alphabet, MAX_ALPHABET_BYTES)?;
        let widest = alphabet.chars().map(char::len_utf8).max().unwrap_or(1) as u64;
        self.draw_content(u64::from(max_len) * widest, |source| {
            source.text(&alphabet, min_len, max_len)
        })
    }

    fn feature(&mut self, name: String) -> Result<bool> {
        at_most("a feature's name", &name, MAX_FEATURE_BYTES)?;
        self.draw(|source| Ok(source.feature(&name)))
    }

    fn begin_span(&mut self) -> Result<()> {
        self.draw(Source::begin_span)
    }

    fn end_span(&mut self) -> Result<()> {
        Ok(self.source.lock().end_span().map_err(Stop::misuse)?)
    }

    fn more(&mut self, count: u32, min: u32, max: u32) -> Result<bool> {
        self.draw(|source| Ok(source.more(count, min, max)))
    }
}
