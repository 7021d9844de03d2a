//! The `check` import: assertions, suggestions, notes and skips.

use engine::step::{Failure, FailureKind, Suggestion, Verdict};
use itertools::Itertools;
use strum::IntoEnumIterator;
use wasmtime::Result;

use super::bindings::fuzz_host::plugin::check::Host;
use super::{Guest, Stop};
use crate::clip::{clip, line};

/// A label becomes part of a task's title.
const MAX_LABEL_CHARS: usize = 200;
/// Several of these must fit into a task's description.
const MAX_DETAIL_CHARS: usize = 4_000;

/// What a step has said without ending.
#[derive(Default)]
pub(super) struct Remarks {
    pub suggestions: Vec<Suggestion>,
    pub notes: Vec<String>,
}

fn title(label: &str) -> Result<String, Stop> {
    // A label goes into a fingerprint, which must not depend on which keys are being masked.
    Some(text::unmasked_line(&clip(label, MAX_LABEL_CHARS)))
        .filter(|label| !label.is_empty())
        .ok_or_else(|| Stop::misuse("gave an empty label, where a finding needs its title"))
}

fn detail(text: &str) -> String {
    clip(text, MAX_DETAIL_CHARS)
}

impl Host for Guest {
    fn assert(
        &mut self,
        holds: bool,
        label: String,
        kind: String,
        expected: String,
        actual: String,
    ) -> Result<()> {
        self.meter.assertions.spend(1)?;
        self.meter
            .traffic
            .spend(label.len() + expected.len() + actual.len())?;
        // Checked even if it holds, or a typo would show only on the day that a bug is found.
        let label = title(&label)?;
        let kind = kind.parse().map_err(|_| {
            let (kind, known) = (line(&kind, MAX_LABEL_CHARS), FailureKind::iter().join(", "));
            Stop::misuse(format!(
                "gave the failure kind `{kind}`, which is none of {known}"
            ))
        })?;
        if holds {
            return Ok(());
        }
        let failure = Failure {
            label,
            kind,
            expected: detail(&expected),
            actual: detail(&actual),
        };
        Err(Stop(Verdict::Fail(failure)).into())
    }

    fn suggest(&mut self, label: String, current: String, better: String) -> Result<()> {
        self.meter.remarks.spend(1)?;
        let suggestion = Suggestion {
            label: title(&label)?,
            current: detail(&current),
            better: detail(&better),
        };
        self.remarks.suggestions.push(suggestion);
        Ok(())
    }

    fn note(&mut self, text: String) -> Result<()> {
        self.meter.remarks.spend(1)?;
        self.remarks.notes.push(detail(&text));
        Ok(())
    }

    fn skip(&mut self, reason: String) -> Result<()> {
        Err(Stop(Verdict::Skip(line(&reason, MAX_DETAIL_CHARS))).into())
    }
}
