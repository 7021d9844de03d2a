//! The `check` import: checks, assertions, suggestions, notes and skips.

use engine::check::Agenda;
use engine::step::{Failure, FailureKind, Suggestion, Verdict};
use itertools::Itertools;
use strum::IntoEnumIterator;
use wasmtime::Result;

use super::bindings::fuzz_host::plugin::check::Host;
use super::{Guest, Stop};
use crate::clip::{clip, line};
use crate::manifest::vet_name;

/// A label becomes part of a task's title.
const MAX_LABEL_CHARS: usize = 200;
/// A kind of input is listed in reports and tasks.
const MAX_INPUT_CHARS: usize = 64;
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

impl Guest {
    /// Begins a stream of draws, if the agenda names one, and says whether it did.
    fn begin_part(
        &mut self,
        begin: impl FnOnce(&Agenda) -> Result<Option<String>, Verdict>,
    ) -> Result<bool> {
        self.meter.draws.spend(1)?;
        let stream = begin(self.agenda()?).map_err(Stop)?;
        Ok(stream
            .map(|name| self.source.lock().begin_stream(&name))
            .is_some())
    }

    fn agenda(&self) -> Result<&Agenda, Stop> {
        self.agenda
            .as_ref()
            .ok_or_else(|| Stop::misuse("used a check with no action running"))
    }
}

impl Host for Guest {
    fn begin(&mut self, name: String) -> Result<bool> {
        self.begin_part(|agenda| agenda.begin_check(&clip(&name, MAX_LABEL_CHARS)))
    }

    fn begin_set_up(&mut self, name: String) -> Result<()> {
        vet_name("began a set-up, whose name", &name).map_err(Stop::misuse)?;
        self.begin_part(|agenda| agenda.begin_set_up(&name).map(Some))
            .map(drop)
    }

    fn begin_input(&mut self, kind: String) -> Result<bool> {
        self.begin_part(|agenda| agenda.begin_input(&line(&kind, MAX_INPUT_CHARS)))
    }

    fn end(&mut self) -> Result<()> {
        self.agenda()?.end().map_err(Stop)?;
        self.source.lock().end_stream();
        Ok(())
    }

    fn judge(&mut self, how: String) -> Result<()> {
        self.meter.traffic.spend(how.len())?;
        let judgement = how.parse().map_err(|why: String| {
            Stop::misuse(format!(
                "gave a judgement that is not valid: {}",
                line(&why, MAX_LABEL_CHARS)
            ))
        })?;
        self.agenda()?.judge(judgement);
        Ok(())
    }

    fn explained_by(&mut self, label: String) -> Result<()> {
        self.meter.traffic.spend(label.len())?;
        self.agenda()?.explain(title(&label)?);
        Ok(())
    }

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
            if let Some(agenda) = &self.agenda {
                agenda.held(label);
            }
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
