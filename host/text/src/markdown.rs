//! Markdown that shows foreign text, and lets it do nothing else.

use std::sync::LazyLock;

use regex::Regex;

use crate::{block, line, pattern};

/// A word that GitHub and the like turn into a link, a mention or a reference. Backslashes do not stop that.
static LIVE_WORD: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"[^ |]*(?:@[^ |]|://|[Ww]{3}\.|#[0-9])[^ |]*"));

/// A start that would open a list, a heading, a quote, a check box or a link definition. The
/// group holds the character to escape.
static BLOCK_START: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"^(?:([#>+=])|(-)(?:[^-]|$|-[^a-z]|-$)|[0-9]+([.)])(?: |$)|(\[))"));

/// Such as `[sandbox-fuzz] `, the one bracket at the start that can be left as it is.
static TAG: LazyLock<Regex> = LazyLock::new(|| pattern(r"^\[[a-z-]{2,}\] "));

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

/// A code block of lines to paste into a shell.
pub fn shell_fence(lines: &[String]) -> String {
    fence("sh", &crate::shell::script(lines))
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
mod tests {
    use proptest::prelude::*;
    use pulldown_cmark::{Event, Options, Parser, Tag};

    use super::*;
    use crate::samples::hostile;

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

    proptest! {
        #![proptest_config(ProptestConfig::with_cases(2000))]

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
}
