//! What an action concludes: a bug, a surprise, or that it cannot run.
//!
//! An assertion that does not hold ends its check, and never returns.
//!
//! ```no_run
//! use fuzz_host_sdk::{Failure, Kind, Step, check};
//!
//! const WRONG_CODE: Failure = Failure::new(Kind::WrongExitCode, "`false` does not exit with 1");
//!
//! fn action(step: &Step) {
//!     let output = step.sandbox().exec(["false"]).run();
//!     check::equal(WRONG_CODE, Some(1), output.exit_code());
//! }
//! ```

mod plain;

use std::borrow::Cow;
use std::fmt::{Debug, Display};

use self::plain::plain;
use crate::Judgement;
use crate::bindings::check as host;

/// How much of a long value is shown on each side of the first difference.
const EXCERPT_BYTES: usize = 60;

/// What sort of bug a [`Failure`] is, which gives its priority.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Kind {
    /// High: a crash, a stack trace or a server error.
    Crash,
    /// High: bytes were changed or lost.
    CorruptData,
    /// High: two views of the state disagree.
    InconsistentState,
    /// Medium.
    WrongExitCode,
    /// Medium: bad JSON, or a missing field.
    MalformedReply,
    /// Medium: success was reported, and the work was not done.
    SilentFailure,
    /// Medium: no service after a valid operation.
    Unresponsive,
    /// Low.
    UnexplainedTimeout,
    /// Low: an error that does not tell what happened.
    VagueError,
}

impl Kind {
    fn name(self) -> &'static str {
        match self {
            Kind::Crash => "crash",
            Kind::CorruptData => "corrupt-data",
            Kind::InconsistentState => "inconsistent-state",
            Kind::WrongExitCode => "wrong-exit-code",
            Kind::MalformedReply => "malformed-reply",
            Kind::SilentFailure => "silent-failure",
            Kind::Unresponsive => "unresponsive",
            Kind::UnexplainedTimeout => "unexplained-timeout",
            Kind::VagueError => "vague-error",
        }
    }
}

/// What a check reports when it does not hold: a kind of bug, and a label.
///
/// The label says in words what is wrong, and becomes the task's title. Failures with the same
/// label are one task, so keep drawn values out of it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Failure {
    kind: Kind,
    label: Cow<'static, str>,
    judgement: Option<Judgement>,
    explained_by: Vec<String>,
}

/// The older name of [`Failure`].
pub type Fault = Failure;

impl Failure {
    /// A failure with a fixed label.
    pub const fn new(kind: Kind, label: &'static str) -> Self {
        Failure {
            kind,
            label: Cow::Borrowed(label),
            judgement: None,
            explained_by: Vec::new(),
        }
    }

    /// A failure whose label is built at run time, for example from a command's name.
    pub fn composed(kind: Kind, label: String) -> Self {
        Failure {
            kind,
            label: Cow::Owned(label),
            judgement: None,
            explained_by: Vec::new(),
        }
    }

    /// Says which reply is judged and how, so that the bug's script can give a verdict.
    #[must_use]
    pub fn judged(mut self, judgement: impl Into<Option<Judgement>>) -> Self {
        self.judgement = judgement.into();
        self
    }

    /// Names plainer failures beside which this one would be no news. If one of them is found too,
    /// the two share its task.
    #[must_use]
    pub fn explained_by(mut self, others: impl IntoIterator<Item = Failure>) -> Self {
        let labels = others.into_iter().map(|it| it.label.into_owned());
        self.explained_by.extend(labels);
        self
    }
}

/// Ends the check with this failure.
pub fn fail(failure: Failure, expected: impl Display, actual: impl Display) -> ! {
    let (expected, actual) = (expected.to_string(), actual.to_string());
    if let Some(judgement) = &failure.judgement {
        host::judge(&judgement.json());
    }
    for label in &failure.explained_by {
        host::explained_by(label);
    }
    host::assert(
        false,
        &failure.label,
        failure.kind.name(),
        &expected,
        &actual,
    );
    unreachable!("the host ends the step at a failed assertion")
}

/// Fails unless `holds`. `expected` says in words what should be so.
pub fn that(failure: Failure, holds: bool, expected: impl Display, actual: impl Debug) {
    if !holds {
        fail(
            failure,
            plain(&expected.to_string()),
            plain(&format!("{actual:?}")),
        );
    }
    host::assert(true, &failure.label, failure.kind.name(), "", "");
}

/// Fails unless the two are equal.
pub fn equal<E: Debug + PartialEq<A>, A: Debug>(failure: Failure, expected: E, actual: A) {
    that(
        failure,
        expected == actual,
        format_args!("{expected:?}"),
        &actual,
    );
}

/// Like [`equal`], for text or bytes that may be long: it shows where they first differ.
pub fn same_bytes(failure: Failure, expected: impl AsRef<[u8]>, actual: impl AsRef<[u8]>) {
    let (expected, actual) = (expected.as_ref(), actual.as_ref());
    if expected != actual {
        let at = expected
            .iter()
            .zip(actual)
            .take_while(|(a, b)| a == b)
            .count();
        fail(failure, excerpt(expected, at), excerpt(actual, at));
    }
    that(failure, true, "", ());
}

fn excerpt(bytes: &[u8], at: usize) -> String {
    let (start, end) = (
        at.saturating_sub(EXCERPT_BYTES),
        bytes.len().min(at + EXCERPT_BYTES),
    );
    let part = &bytes[start..end];
    let shown = match str::from_utf8(part) {
        Ok(text) => format!("{text:?}"),
        Err(_) => format!("\"{}\"", part.escape_ascii()),
    };
    if part.len() == bytes.len() {
        shown
    } else {
        format!("{} bytes, from byte {start}: {shown}", bytes.len())
    }
}

/// Tries one kind of input. If it fails, the host starts the check again in a clean sandbox, and
/// this gives `None` for each kind that was tried. So no kind may depend on another.
///
/// ```no_run
/// # fn check(step: &fuzz_host_sdk::Step) {
/// for (kind, name) in fuzz_host_sdk::generate::name_kinds() {
///     fuzz_host_sdk::check::input(kind, || step.sandbox().make_folder(&step.path(&name)).run());
/// }
/// # }
/// ```
pub fn input<T>(kind: &str, test: impl FnOnce() -> T) -> Option<T> {
    host::begin_input(kind).then(|| {
        let value = test();
        host::end();
        value
    })
}

/// Records a surprise that is neither a bug nor an enhancement. The step goes on.
pub fn note(text: impl Display) {
    host::note(&text.to_string());
}

/// Ends the check as skipped.
pub fn skip(reason: impl Display) -> ! {
    host::skip(&reason.to_string());
    unreachable!("the host ends the step at a skip")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_short_value_is_shown_whole_and_a_long_one_around_the_difference() {
        assert_eq!(excerpt(b"a\n\xff", 1), r#""a\n\xff""#);
        let long = format!("{}X{}", "a".repeat(500), "b".repeat(499));
        let around = format!("{}X{}", "a".repeat(60), "b".repeat(59));
        assert_eq!(
            excerpt(long.as_bytes(), 500),
            format!("1000 bytes, from byte 440: {around:?}")
        );
    }
}
