//! Keeps keys out of everything that is written down.
//!
//! The list of known secrets is process-wide, so that no writer can be handed a stale one.

use std::borrow::Cow;
use std::sync::LazyLock;

use parking_lot::RwLock;
use regex::Regex;
use serde_json::Value;

pub const MASK: &str = "[redacted]";

/// Masking shorter values wherever they occur would shred ordinary text.
const MIN_SECRET_BYTES: usize = 8;

/// Bounds the list when a plugin or a long campaign keeps supplying new values.
const MAX_LEARNT: usize = 512;

/// A name that announces a secret, with the `=` or `:` after it.
const SECRET_NAME: &str = r#"(?i-u:[\w.-]*(?:key|token|secret|passw(?:or)?d|credentials?|authorization|signature)(?:[_-]\w*)?)\\?["']?[ \t]*"#;

/// In JSON, a word that starts a line comes straight after the letter of an escape.
const WORD_START: &str = r"(?:(?-u:\b)|\\[nrt])";

/// Each pattern's `keep` group survives, and the rest of its match is masked.
static SHAPES: LazyLock<[Regex; 5]> = LazyLock::new(|| {
    let value = r#"[^\s"'\\,;&\[]{8,}"#;
    [
        format!(r"(?<keep>{WORD_START}(?i-u:bearer) +){value}"),
        format!(r#"(?<keep>{SECRET_NAME}(?:=|:[ \t]*\\?["']|: )\\?["']?){value}"#),
        r"(?<keep>://[^\s/:@]+:)[^\s/@\[]+(?<after>@)".to_owned(),
        format!(
            r"(?<keep>{WORD_START})(?:sk|ck|pk|agt|ghp|gho|ghs|xox[abp])[_-][A-Za-z0-9_*-]{{16,}}"
        ),
        r"-----BEGIN [A-Z ]*PRIVATE KEY-----[^-]*".to_owned(),
    ]
    .map(|pattern| Regex::new(&pattern).expect("the patterns are valid"))
});

static KNOWN: RwLock<Known> = RwLock::new(Known {
    own: Vec::new(),
    learnt: Vec::new(),
});

struct Known {
    own: Vec<String>,
    learnt: Vec<String>,
}

/// Registers one of the user's own keys.
pub fn protect(key: &str) {
    if !key.is_empty() {
        KNOWN.write().own.push(key.to_owned());
    }
}

/// Registers the secret values among `NAME=VALUE` lines, so that they are masked even where
/// they later appear without their names.
pub fn learn_from(environment: &str) {
    static NAME: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(&format!("{SECRET_NAME}$")).expect("valid"));
    let mut known = KNOWN.write();
    for (name, value) in environment.lines().filter_map(|line| line.split_once('=')) {
        let value = value.trim().trim_matches(['"', '\'']);
        if NAME.is_match(name)
            && value.len() >= MIN_SECRET_BYTES
            && !known.learnt.iter().any(|old| old == value)
        {
            if known.learnt.len() == MAX_LEARNT {
                known.learnt.remove(0);
            }
            known.learnt.push(value.to_owned());
        }
    }
}

pub fn redact(text: &str) -> Cow<'_, str> {
    let mut text = Cow::Borrowed(text);
    if text.len() < MIN_SECRET_BYTES {
        return text;
    }
    let known = KNOWN.read();
    for secret in known.own.iter().chain(&known.learnt) {
        if secret.len() >= MIN_SECRET_BYTES && text.contains(secret) {
            text = text.replace(secret, MASK).into();
        }
    }
    for shape in SHAPES.iter() {
        if shape.is_match(&text) {
            text = shape
                .replace_all(&text, format!("${{keep}}{MASK}${{after}}"))
                .into_owned()
                .into();
        }
    }
    text
}

pub fn redact_json(value: &mut Value) {
    match value {
        Value::String(text) => {
            if let Cow::Owned(clean) = redact(text) {
                *text = clean;
            }
        }
        Value::Array(items) => items.iter_mut().for_each(redact_json),
        Value::Object(fields) => fields.values_mut().for_each(redact_json),
        _ => {}
    }
}

/// At most `max_chars` of `text`, redacted before it is cut so that no half of a key survives.
pub fn excerpt(text: &str, max_chars: usize) -> String {
    /// Longer than any key, so one that starts inside the excerpt is seen whole.
    const LOOKAHEAD_BYTES: usize = 4096;
    let window =
        text.floor_char_boundary(max_chars.saturating_mul(4).saturating_add(LOOKAHEAD_BYTES));
    let clean = redact(&text[..window]);
    if window == text.len() && clean.chars().count() <= max_chars {
        return clean.into_owned();
    }
    clean
        .chars()
        .take(max_chars.saturating_sub(1))
        .chain(['…'])
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn secrets_are_masked_in_every_form_that_prints_them() {
        for text in [
            "Authorization: Bearer hunter2hunter2",
            "AGENTUITY_SDK_KEY=hunter2hunter2\nHOME=/home/agentuity",
            "export DB_PASSWORD='hunter2hunter2'",
            r#"{"apiKey": "hunter2hunter2"}"#,
            r#"{"stdout":"A=1\nAPI_TOKEN=\"hunter2hunter2\"\n"}"#,
            "api_key: hunter2hunter2",
            "postgres://app:hunter2hunter2@db/app",
            "https://streams/x?signature=hunter2hunter2&v=2",
            "sk_live_hunter2hunter2hunter2",
            r#"{"stdout":"first\nghp_hunter2hunter2hunter2\n"}"#,
            r#"{"stdout":"first\tBearer hunter2hunter2"}"#,
        ] {
            let clean = redact(text);
            assert!(
                !clean.contains("hunter2") && clean.contains(MASK),
                "{clean}"
            );
            assert_eq!(redact(&clean), clean);
        }
    }

    #[test]
    fn ordinary_text_is_left_alone() {
        for text in [
            "HOME=/home/agentuity",
            "task_0123456789abcdef0123",
            "sess_0123456789abcdef0123",
            "keyboard=mechanical",
        ] {
            assert_eq!(redact(text), text);
        }
    }

    #[test]
    fn a_known_key_is_masked_without_its_name_and_is_never_cut_in_half() {
        protect("own-0123456789");
        learn_from("PATH=/usr/local/bin\nexport SDK_KEY=\"learnt-0123456789\"\n");
        assert_eq!(
            redact("a own-0123456789 b learnt-0123456789 /usr/local/bin"),
            "a [redacted] b [redacted] /usr/local/bin"
        );
        assert_eq!(excerpt("abc own-0123456789 and more", 12), "abc [redact…");
    }
}
