//! Tells findings apart, whatever seed, action or run met them.
//!
//! Filed tasks carry these, so for the same input version 1 must give the same result for ever.

use std::cmp::Reverse;
use std::fmt;
use std::sync::LazyLock;

use itertools::Itertools;
use regex::Regex;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

/// An error's start says what went wrong, and its tail is mostly detail that varies.
const MAX_ERROR_WORDS: usize = 12;

/// `fh1-` and twelve hex digits.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Fingerprint(String);

impl Fingerprint {
    /// `scope` is the plugin whose assertion failed. It is empty for the host's rules and for
    /// bundled actions, which share their labels. `error` has been through [`mask`].
    pub fn new(scope: &str, label: &str, command: &str, error: &str) -> Self {
        let digest = Sha256::digest([scope, label, command, error].join("\0"));
        Fingerprint(format!("fh1-{}", hex::encode(&digest[..6])))
    }

    /// The last one in a text, since a title may mention others before it ends with its own.
    pub fn find(text: &str) -> Option<Self> {
        static SHAPE: LazyLock<Regex> =
            LazyLock::new(|| Regex::new("fh1-[0-9a-f]{12}").expect("valid"));
        SHAPE
            .find_iter(text)
            .last()
            .map(|found| Fingerprint(found.as_str().to_owned()))
    }

    pub fn is_among(&self, written: &[String]) -> bool {
        written.iter().any(|it| it.eq_ignore_ascii_case(&self.0))
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl fmt::Display for Fingerprint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

/// Reduces an error to its plain words: no ids, numbers, paths, quotations, or `values` of the call.
pub fn mask<'a>(message: &str, values: impl Iterator<Item = &'a str>) -> String {
    static QUOTED: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r#"(^|\s)('[^']*'|"[^"]*"|`[^`]*`)"#).expect("valid"));
    let mut text = message.to_owned();
    // A value that is a plain word could be one of the message's own words, so it is dropped only
    // where the message quotes it.
    let values = values
        .filter(|value| value.len() > 2 && !value.bytes().all(|byte| byte.is_ascii_alphabetic()));
    for value in values.sorted_by_key(|value| Reverse(value.len())) {
        text = text.replace(value, "#");
    }
    QUOTED
        .replace_all(&text, " ")
        .split_whitespace()
        .map(|word| word.trim_matches(['.', ',', ':', ';', '(', ')', '!']))
        .filter(|word| !word.is_empty() && word.bytes().all(|byte| byte.is_ascii_alphabetic()))
        .take(MAX_ERROR_WORDS)
        .join(" ")
        .to_ascii_lowercase()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn version_1_is_pinned() {
        let error = mask(
            "Sandbox sbx_1f failed after 30 ms (sess_9a): disk full.",
            ["sbx_1f"].into_iter(),
        );
        assert_eq!(error, "sandbox failed after ms disk full");
        assert_eq!(
            Fingerprint::new("", "exec answers 500 to a valid call", "exec", &error).as_str(),
            "fh1-26a337811ddb"
        );
    }

    #[test]
    fn generated_names_do_not_split_a_bug() {
        let masked = |path: &str| {
            mask(
                &format!("cannot open {path}: is a directory"),
                [path].into_iter(),
            )
        };
        assert_eq!(masked("/home/a/two plain words"), masked("/home/b/日本 'x"));
        assert_eq!(
            mask("no checkpoint 'first one'", [].into_iter()),
            mask("no checkpoint \"b\"", [].into_iter())
        );
        assert_ne!(
            masked("/a/b"),
            mask("cannot open /a/b: permission denied", [].into_iter())
        );
    }

    #[test]
    fn a_title_is_read_by_its_last_fingerprint() {
        let found = Fingerprint::find("like [fh1-000000000000] but [fh1-0123456789ab] (urgent)");
        assert_eq!(found.unwrap().as_str(), "fh1-0123456789ab");
        assert_eq!(Fingerprint::find("fh1-short"), None);
    }
}
