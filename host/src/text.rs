//! Keeps foreign text as text: in a terminal, in a title and in Markdown.
//!
//! Escape sequences are dropped. Other invisible characters are spelled out, because they may be
//! the whole difference between what was expected and what came back.

use std::borrow::Cow;
use std::sync::LazyLock;

use regex::Regex;

const TASK_URL: &str = "https://app.agentuity.com/services/task/";

/// Colours and cursor movements, then titles and hyperlinks.
static ESCAPE_SEQUENCE: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"\x1b\[[0-?]*[ -/]*[@-~]|\x1b\][^\x07\x1b\n]*(?:\x07|\x1b\\)"));

/// A word that a forge makes a link, a mention or a reference of. Backslashes do not stop that.
static LIVE_WORD: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"[^ |]*(?:@[^ |]|://|[Ww]{3}\.|#[0-9])[^ |]*"));

/// A start that would open a list, a heading, a quote, a check box or a link definition. The
/// group holds the character to escape.
static BLOCK_START: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"^(?:([#>+=])|(-)(?:[^-]|$|-[^a-z]|-$)|[0-9]+([.)])(?: |$)|(\[))"));

/// Such as `[sandbox-fuzz] `, the one bracket at the start that can be left as it is.
static TAG: LazyLock<Regex> = LazyLock::new(|| pattern(r"^\[[a-z-]{2,}\] "));

fn pattern(source: &str) -> Regex {
    Regex::new(source).expect("the pattern is valid")
}

/// Text of several lines that is safe to show anywhere that has no markup.
pub fn block(text: &str) -> String {
    let mut clean = String::with_capacity(text.len());
    let stripped = if text.contains('\x1b') {
        // Dropping a sequence can join the halves of a key.
        let joined = ESCAPE_SEQUENCE.replace_all(text, "");
        Cow::Owned(crate::secrets::redact(&joined).into_owned())
    } else {
        text.into()
    };
    for c in stripped.chars() {
        if is_hidden(c) {
            clean.extend(c.escape_default());
        } else {
            clean.push(c);
        }
    }
    clean
}

/// One line for a terminal or a title.
pub fn line(text: &str) -> String {
    let text = block(&text.replace("\r\n", "\n").replace('\t', " "));
    let lines = text.lines().map(str::trim).filter(|line| !line.is_empty());
    lines.collect::<Vec<_>>().join(" ")
}

/// Markdown for within a line or a table cell, which shows `text` and does nothing else.
pub fn inline(text: &str) -> String {
    let text = line(text);
    let block_start = BLOCK_START
        .captures(&text)
        .filter(|_| !TAG.is_match(&text))
        .and_then(|groups| groups.iter().skip(1).flatten().next())
        .map(|marker| marker.start());
    let mut markdown = String::with_capacity(text.len());
    let mut live_words = LIVE_WORD.find_iter(&text).peekable();
    let mut done = 0;
    for (at, c) in text.char_indices() {
        if let Some(word) = live_words.next_if(|word| word.start() == at) {
            markdown.push_str(&span(word.as_str()));
            done = word.end();
        } else if at >= done {
            if block_start == Some(at) || is_markup(&text[..at], c, &text[at + c.len_utf8()..]) {
                markdown.push('\\');
            }
            markdown.push(c);
        }
    }
    markdown
}

/// Inline code. In a table cell, where a pipe would end it, use [`inline`].
pub fn code(text: &str) -> String {
    match line(text) {
        text if text.is_empty() => text,
        text => span(&text),
    }
}

/// A code block that its content cannot close, without a final newline.
pub fn fence(language: &str, text: &str) -> String {
    let text = block(text);
    let fence = "`".repeat(longest_backtick_run(&text).max(2) + 1);
    let text = text.strip_suffix('\n').unwrap_or(&text);
    format!("{fence}{language}\n{text}\n{fence}")
}

/// Where a task is shown, unless it is the emulator's or its id is not fit for an address.
pub fn task_url(id: &str, local: bool) -> Option<String> {
    let plain = |c: char| c.is_ascii_alphanumeric() || matches!(c, '_' | '-');
    (!local && !id.is_empty() && id.chars().all(plain)).then(|| format!("{TASK_URL}{id}"))
}

/// A task's id in Markdown, linked where it has a [`task_url`].
pub fn task_link(id: &str, local: bool) -> String {
    match task_url(id, local) {
        Some(url) => format!("[{}]({url})", inline(id)),
        None => inline(id),
    }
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

/// Such as `2.1s`.
pub fn seconds(milliseconds: u64) -> String {
    format!("{:.1}s", milliseconds as f64 / 1000.0)
}

/// Controls, what reorders or breaks a line, and the two characters that XML forbids.
pub(crate) fn is_hidden(c: char) -> bool {
    (c.is_control() && !matches!(c, '\n' | '\t'))
        || matches!(
            c,
            '\u{61c}' | '\u{200b}' | '\u{200e}' | '\u{200f}' | '\u{2028}'..='\u{202e}'
                | '\u{2060}'..='\u{2069}' | '\u{feff}' | '\u{fffe}' | '\u{ffff}'
        )
}

fn is_markup(before: &str, c: char, after: &str) -> bool {
    match c {
        '\\' | '`' | '*' | '~' | '<' | '|' | '$' => true,
        '_' => {
            !(before.ends_with(char::is_alphanumeric) && after.starts_with(char::is_alphanumeric))
        }
        '&' => after.starts_with(|next: char| next == '#' || next.is_ascii_alphanumeric()),
        // Brackets are only text until an address or a definition follows them.
        '(' | ':' => before.ends_with(']'),
        _ => false,
    }
}

fn span(text: &str) -> String {
    let ticks = "`".repeat(longest_backtick_run(text) + 1);
    let pad = if text.starts_with('`') || text.ends_with('`') {
        " "
    } else {
        ""
    };
    format!("{ticks}{pad}{text}{pad}{ticks}")
}

fn longest_backtick_run(text: &str) -> usize {
    text.split(|c| c != '`').map(str::len).max().unwrap_or(0)
}

#[cfg(test)]
pub(crate) mod tests {
    use proptest::prelude::*;
    use pulldown_cmark::{Event, Options, Parser, Tag};

    use super::*;

    /// Text made of the pieces that mean something to a terminal, to Markdown or to a browser.
    pub(crate) fn hostile() -> impl Strategy<Value = String> {
        let pieces = "` ``` ~~~ * _ \\ | [ ] ( ) ! : < > & # - + = $ 1. x a [ab] é @team #12 &lt; [x] \
            ](u) ]: <b> <!-- http://e.test www.e.test \n \r \t \0 \x1b \x1b[31m \x1b]0;t\x07 \u{9b} \u{202e}";
        let pieces: Vec<_> = pieces.split(' ').chain([" ", " ", " ", "\n\n"]).collect();
        let piece =
            prop_oneof![9 => prop::sample::select(pieces).prop_map(String::from), 1 => "(?s)."];
        prop::collection::vec(piece, 0..12).prop_map(|pieces| pieces.concat())
    }

    /// The elements that Markdown opens, and the text that it shows.
    fn render(markdown: &str) -> (Vec<Tag<'_>>, String) {
        let options = Options::ENABLE_TABLES
            | Options::ENABLE_STRIKETHROUGH
            | Options::ENABLE_TASKLISTS
            | Options::ENABLE_FOOTNOTES
            | Options::ENABLE_MATH;
        let (mut tags, mut shown) = (Vec::new(), String::new());
        for event in Parser::new_ext(markdown, options) {
            match event {
                Event::Start(tag) => tags.push(tag),
                Event::Text(text) | Event::Code(text) => shown.push_str(&text),
                Event::End(_) => {}
                live => panic!("{markdown:?} gives {live:?}"),
            }
        }
        (tags, shown)
    }

    #[test]
    fn titles_and_ids_come_out_unchanged() {
        for text in [
            "[sandbox-fuzz] Files: a name is lost [fh1-0123456789ab]",
            "sbx_12",
            "org_x",
            "--timeout is ignored (2.0.21), a & b",
        ] {
            assert_eq!(inline(text), text);
        }
    }

    #[test]
    fn mentions_references_and_addresses_become_code() {
        assert_eq!(
            inline("ask @team about #12 at https://e.test/a_b or WWW.e.test"),
            "ask `@team` about `#12` at `https://e.test/a_b` or `WWW.e.test`"
        );
    }

    #[test]
    fn a_line_cannot_vanish_into_a_link_definition() {
        assert_eq!(inline("[ @team]:"), r"\[ `@team]:`");
    }

    #[test]
    fn escape_sequences_are_dropped_and_other_hidden_characters_are_spelled_out() {
        assert_eq!(
            line("\x1b[31mred\x1b[0m\r\n  \x1b]0;title\x07a\0b\u{202e}"),
            r"red a\u{0}b\u{202e}"
        );
        assert_eq!(block("a\r\n\tb"), "a\\r\n\tb");
    }

    #[test]
    fn only_a_plain_id_of_the_real_service_is_linked() {
        assert_eq!(
            task_link("task_1", false),
            "[task_1](https://app.agentuity.com/services/task/task_1)"
        );
        assert_eq!(task_link("task_1", true), "task_1");
        assert_eq!(task_link("../x", false), "../x");
    }

    proptest! {
        #![proptest_config(ProptestConfig::with_cases(2000))]

        #[test]
        fn a_line_has_nothing_hidden_and_is_stable(text in hostile()) {
            let clean = line(&text);
            prop_assert!(!clean.contains(|c: char| c.is_control() || is_hidden(c)));
            prop_assert_eq!(line(&clean), clean);
        }

        #[test]
        fn inline_text_renders_as_itself_wherever_it_stands(text in hostile()) {
            let (markdown, plain) = (inline(&text), line(&text));
            if plain.is_empty() {
                return Ok(());
            }
            prop_assert_eq!(render(&markdown), (vec![Tag::Paragraph], plain.clone()));
            let item = format!("- {markdown}: b");
            prop_assert_eq!(render(&item), (vec![Tag::List(None), Tag::Item], format!("{plain}: b")));
            let table = format!("| a | b |\n|---|---|\n| {markdown} | end |");
            let (tags, shown) = render(&table);
            prop_assert_eq!((tags.len(), shown), (7, format!("ab{plain}end")));
        }

        #[test]
        fn inline_code_renders_as_itself(text in hostile()) {
            prop_assert_eq!(render(&format!("a{}b", code(&text))).1, format!("a{}b", line(&text)));
        }

        #[test]
        fn no_content_closes_its_fence(text in hostile()) {
            let markdown = format!("{}\n\nafter", fence("text", &text));
            let (tags, shown) = render(&markdown);
            prop_assert!(matches!(tags[..], [Tag::CodeBlock(_), Tag::Paragraph]));
            let content = block(&text);
            prop_assert_eq!(shown, format!("{}\nafter", content.strip_suffix('\n').unwrap_or(&content)));
        }
    }

    #[test]
    fn a_key_that_colours_split_is_masked_once_it_is_whole() {
        assert_eq!(
            block("ghp_\x1b[31mhunter2\x1b[0mhunter2hunter2"),
            "[redacted]"
        );
    }
}
