//! Keeps foreign text as text, and keys out of it: in a terminal, in a title and in Markdown.
//!
//! Escape sequences are dropped. Other invisible characters are spelled out, because they may be
//! the whole difference between what was expected and what came back.

pub mod markdown;
#[cfg(any(test, feature = "samples"))]
pub mod samples;
pub mod secrets;
pub mod shell;

use std::borrow::Cow;
use std::sync::LazyLock;

use regex::Regex;

/// Colours and cursor movements, then titles and hyperlinks.
static ESCAPE_SEQUENCE: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"\x1b\[[0-?]*[ -/]*[@-~]|\x1b\][^\x07\x1b\n]*(?:\x07|\x1b\\)"));

fn pattern(source: &str) -> Regex {
    Regex::new(source).expect("the pattern is valid")
}

/// Text of several lines that is safe to show anywhere that has no markup.
pub fn block(text: &str) -> String {
    // Masking comes last, since dropping an escape sequence can join the halves of a key.
    secrets::redact(&visible(text)).into_owned()
}

/// One line for a terminal or a title.
pub fn line(text: &str) -> String {
    secrets::redact(&unmasked_line(text)).into_owned()
}

/// For text that is hashed and not shown, and so must not depend on which keys are known.
pub fn unmasked_line(text: &str) -> String {
    let text = visible(&text.replace("\r\n", "\n").replace('\t', " "));
    let lines = text.lines().map(str::trim).filter(|line| !line.is_empty());
    lines.collect::<Vec<_>>().join(" ")
}

/// Spells out one character of whatever a CI system would take for a command in its log: `::` at
/// the start of a line, and `##[`, `##vso[` or `##teamcity[` anywhere. JSON keeps its meaning.
pub fn without_ci_commands(output: &str) -> Cow<'_, str> {
    static AT_START: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?m)^(\s*)::"));
    static ANYWHERE: LazyLock<Regex> = LazyLock::new(|| pattern(r"##([A-Za-z]*\[)"));
    match AT_START.replace_all(output, r"$1\u003a:") {
        Cow::Borrowed(output) => ANYWHERE.replace_all(output, r"#\u0023$1"),
        Cow::Owned(output) => ANYWHERE
            .replace_all(&output, r"#\u0023$1")
            .into_owned()
            .into(),
    }
}

fn visible(text: &str) -> String {
    let mut visible = String::with_capacity(text.len());
    for c in ESCAPE_SEQUENCE.replace_all(text, "").chars() {
        if is_hidden(c) {
            visible.extend(c.escape_default());
        } else {
            visible.push(c);
        }
    }
    visible
}

/// Such as `1 run` and `2 runs`.
pub fn count(number: impl TryInto<u64>, noun: &str) -> String {
    match number.try_into().unwrap_or(u64::MAX) {
        1 => format!("1 {noun}"),
        number if noun.ends_with('x') => format!("{number} {noun}es"),
        number => format!("{number} {noun}s"),
    }
}

/// What to say after a word that is none of `names`: the closest of them, or else all.
pub fn suggest(word: &str, names: &[&str]) -> String {
    /// By Jaro-Winkler similarity. Below this, names have little more in common than letters.
    const MIN_SIMILARITY: f64 = 0.8;
    let similarity = |name: &str| strsim::jaro_winkler(&word.to_lowercase(), &name.to_lowercase());
    match names
        .iter()
        .max_by(|a, b| similarity(a).total_cmp(&similarity(b)))
    {
        Some(name) if similarity(name) >= MIN_SIMILARITY => format!("did you mean `{name}`?"),
        _ => format!("choose from {}", names.join(", ")),
    }
}

/// The name that the fewest edits turn `word` into.
pub fn nearest<'a>(word: &str, names: impl Iterator<Item = &'a str>) -> Option<&'a str> {
    names.min_by_key(|name| strsim::damerau_levenshtein(&word.to_lowercase(), &name.to_lowercase()))
}

/// Such as `2.1s`.
pub fn seconds(milliseconds: u64) -> String {
    format!("{:.1}s", milliseconds as f64 / 1000.0)
}

/// Controls, what reorders or breaks a line, and the two characters that XML forbids.
pub fn is_hidden(c: char) -> bool {
    (c.is_control() && !matches!(c, '\n' | '\t'))
        || matches!(
            c,
            '\u{61c}' | '\u{200b}' | '\u{200e}' | '\u{200f}' | '\u{2028}'..='\u{202e}'
                | '\u{2060}'..='\u{2069}' | '\u{feff}' | '\u{fffe}' | '\u{ffff}'
        )
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::samples::hostile;

    #[test]
    fn escape_sequences_are_dropped_and_other_hidden_characters_are_spelled_out() {
        assert_eq!(
            line("\x1b[31mred\x1b[0m\r\n  \x1b]0;title\x07a\0b\u{202e}"),
            r"red a\u{0}b\u{202e}"
        );
        assert_eq!(block("a\r\n\tb"), "a\\r\n\tb");
    }

    proptest! {
    #![proptest_config(ProptestConfig::with_cases(2000))]

    #[test]
    fn a_line_has_nothing_hidden_and_is_stable(text in hostile()) {
        let clean = line(&text);
        prop_assert!(!clean.contains(|c: char| c.is_control() || is_hidden(c)));
        prop_assert_eq!(line(&clean), clean);
    }

    }

    #[test]
    fn ci_commands_are_spelled_out_and_json_keeps_its_meaning() {
        assert_eq!(
            without_ci_commands("::error::a\n \t::stop-commands::b\n## Title a::b ###vso[x]"),
            "\\u003a:error::a\n \t\\u003a:stop-commands::b\n## Title a::b ##\\u0023vso[x]"
        );
        let json = without_ci_commands(r###""\\##[error]""###);
        assert_eq!(
            serde_json::from_str::<String>(&json).unwrap(),
            r"\##[error]"
        );
    }

    #[test]
    fn a_key_that_colours_split_is_masked_once_it_is_whole() {
        assert_eq!(
            block("ghp_\x1b[31mhunter2\x1b[0mhunter2hunter2"),
            "[redacted]"
        );
    }
}
