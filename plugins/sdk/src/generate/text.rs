//! Names, paths, values and argument vectors.

use std::ops::RangeInclusive;

use super::{NEARLY_ALWAYS, when};
use crate::draw;

/// Has no `h`, `l` or `s`, so it cannot spell a word that the CLI reacts to, such as `help`.
const PLAIN: &str = "abcdefgkmnpqrtuvwxyz0123456789";

/// A feature's name, and the pieces of text that it turns on. One kind of bug breaks them all.
type Family = (&'static str, &'static [&'static str]);

/// What is legal inside a file's name.
const IN_NAMES: &[Family] = &[
    ("spaces", &[" ", "  "]),
    (
        "url-characters",
        &["+", "%20", "%", "%2F", "#", "?", "&", "=", ";"],
    ),
    ("quotes", &["'", "\"", "`"]),
    (
        "shell-characters",
        &["$x", "*", "(", ")", "[a]", "{b,c}", "!", "~", "|", ">"],
    ),
    ("punctuation", &[".", "_", "-", ",", ":", "@", "Q"]),
    ("unicode", &["é", "e\u{301}", "日本語", "😀"]),
];

/// What else is legal inside a value or an argument.
const IN_VALUES: &[Family] = &[
    ("line-breaks", &["\n", "\r\n", "\n\n", "\t"]),
    ("escapes", &["\\", "\\n", "/", "%s", "\u{1b}[1m"]),
    ("expansions", &["$HOME", "${PATH}", "$(echo x)", "$$", " #"]),
];

/// Names that are hard as a whole, or by how they start or end.
const ODD_NAMES: &[&str] = &[
    ".dot",
    "-dash",
    "--flag",
    " lead",
    "trail ",
    "dot.",
    "_under",
    "~",
    "a.tar.gz",
    "x.tmp",
    "x.log",
    "node_modules",
    ".git",
    "Case",
    "case",
    "100%",
    "a%41",
    "a+b",
    "a b",
];

/// Values that are hard as a whole, or by how they start or end.
const ODD_VALUES: &[&str] = &[
    "",
    " ",
    " lead",
    "trail ",
    "line\n",
    "\nline",
    "=",
    "a=b=c",
    "YQ==",
    "-x",
    "--flag=1",
    "--",
    "\"quoted\"",
    "'quoted'",
    "null",
    "true",
    "007",
    "1e3",
    "{\"a\":[1]}",
    "*",
    "~",
    "#",
    "a,b",
    "end\\",
];

/// A few plain letters and digits, starting with a letter. Safe anywhere.
pub fn word() -> String {
    format!("w{}", draw::text(PLAIN, 1..=8))
}

/// A name for a file or folder. It starts and ends with a plain character.
pub fn name() -> String {
    mixed(&[IN_NAMES])
}

/// A name with nearly every hard character in it.
pub fn dense_name() -> String {
    dense(&[IN_NAMES])
}

/// For each kind of hard character, the kind and a name that has them all.
pub fn name_kinds() -> Vec<(&'static str, String)> {
    kinds(&[IN_NAMES])
}

/// The same for the value of a variable or an argument.
pub fn value_kinds() -> Vec<(&'static str, String)> {
    kinds(&[IN_NAMES, IN_VALUES])
}

fn kinds(groups: &[&[Family]]) -> Vec<(&'static str, String)> {
    let text = |pieces: &[&str]| format!("w{}z", nearly_all(pieces.iter().copied()).join("z"));
    groups
        .concat()
        .into_iter()
        .map(|(kind, pieces)| (kind, text(pieces)))
        .collect()
}

/// Names that are hard as a whole: a leading dot or dash, an outer space, two that differ by case,
/// ones that tools skip, and one of the greatest length.
pub fn odd_names() -> Vec<String> {
    const LONGEST_NAME: usize = 255;
    let longest = "n".repeat(LONGEST_NAME);
    nearly_all(ODD_NAMES.iter().copied().chain([longest.as_str()]))
}

/// A relative path with this many parts.
pub fn path(parts: RangeInclusive<usize>) -> String {
    draw::list(parts, name).join("/")
}

/// A value for a variable or an argument. It has no NUL, and may be empty.
pub fn value() -> String {
    draw::span(|| {
        let odd = draw::weighted(&[(3, false), (when("odd-values", 1), true)]);
        let whole = draw::pick(ODD_VALUES);
        let mixed = mixed(&[IN_NAMES, IN_VALUES]);
        if odd { whole.to_owned() } else { mixed }
    })
}

/// A value with nearly every hard character in it.
pub fn dense_value() -> String {
    dense(&[IN_NAMES, IN_VALUES])
}

/// Values that are hard as a whole: empty, padded, quoted, like a flag, a number or JSON.
pub fn odd_values() -> Vec<String> {
    nearly_all(ODD_VALUES.iter().copied())
}

/// Arguments for a command.
pub fn argv(count: RangeInclusive<usize>) -> Vec<String> {
    draw::list(count, value)
}

/// Arguments with nearly every hard case among them.
pub fn dense_argv() -> Vec<String> {
    [odd_values(), vec![dense_value()], argv(0..=4)].concat()
}

/// A word, then pieces from the families that this run has on, each followed by a plain character.
fn mixed(groups: &[&[Family]]) -> String {
    let mut choices = vec![(1, &[""][..])];
    choices.extend(
        groups
            .concat()
            .iter()
            .map(|(feature, pieces)| (when(feature, 4), *pieces)),
    );
    let piece = || {
        format!(
            "{}{}",
            draw::pick(draw::weighted(&choices)),
            draw::text(PLAIN, 1..=2)
        )
    };
    draw::span(|| word() + &draw::list(0..=3, piece).concat())
}

fn dense(groups: &[&[Family]]) -> String {
    let family =
        |(_, pieces): &Family| draw::maybe(NEARLY_ALWAYS, || nearly_all(pieces.iter().copied()));
    draw::span(|| {
        let start = word();
        let pieces = groups
            .concat()
            .iter()
            .filter_map(family)
            .flatten()
            .collect::<Vec<_>>();
        pieces.iter().fold(start, |text, piece| text + piece + "z")
    })
}

fn nearly_all<'a>(choices: impl Iterator<Item = &'a str>) -> Vec<String> {
    draw::span(|| {
        choices
            .filter(|_| draw::boolean(NEARLY_ALWAYS))
            .map(str::to_owned)
            .collect()
    })
}
