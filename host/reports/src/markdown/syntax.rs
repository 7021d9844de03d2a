//! Builds the tables, lists and sections of Markdown. One with nothing to show is left out.

use std::fmt::Display;

use itertools::Itertools;
use text::markdown::{fence, inline};

/// The cells are Markdown already.
pub fn table<const N: usize>(
    columns: [&str; N],
    rows: impl IntoIterator<Item = [String; N]>,
) -> String {
    let line = |cells: [String; N]| format!("| {} |", cells.join(" | "));
    match rows.into_iter().map(line).join("\n").as_str() {
        "" => String::new(),
        rows => format!("| {} |\n|{}\n{rows}", columns.join(" | "), "---|".repeat(N)),
    }
}

pub fn section(title: &str, body: String) -> String {
    match body.as_str() {
        "" => body,
        _ => format!("### {title}\n\n{body}"),
    }
}

pub fn paragraphs(parts: impl IntoIterator<Item = String>) -> String {
    parts.into_iter().filter(|it| !it.is_empty()).join("\n\n")
}

pub fn bullets(items: impl IntoIterator<Item = impl Display>) -> String {
    let items = items.into_iter().map(|item| inline(&item.to_string()));
    items.map(|item| format!("- {item}")).join("\n")
}

/// A line for each label and its value. The values are Markdown already.
pub fn fields(fields: impl IntoIterator<Item = (&'static str, String)>) -> String {
    let line = |(label, value): (&str, String)| {
        let space = if value.starts_with('\n') { "" } else { " " };
        format!("**{label}**:{space}{value}")
    };
    fields.into_iter().map(line).join("\n")
}

/// A field's value. Spaces can be the whole difference between expected and actual, so text whose
/// spaces or line breaks would be lost on one line goes in a code block.
pub fn value(text: &str) -> String {
    if text.is_empty() {
        "(empty)".to_owned()
    } else if text::line(text) == text && !text.contains("  ") {
        inline(text)
    } else {
        // `fence` drops one final newline. With one added, the text's own shows as an empty line.
        format!("\n{}", fence("text", &format!("{text}\n")))
    }
}

/// A field's value as a code block.
pub fn block(language: &str, text: &str) -> String {
    match text.trim() {
        "" => "None".to_owned(),
        _ => format!("\n{}", fence(language, text)),
    }
}

/// A field's value as a list with commas.
pub fn names(names: impl IntoIterator<Item = impl AsRef<str>>) -> String {
    let mut names = names.into_iter().map(|name| inline(name.as_ref()));
    or_none(names.join(", "), "None")
}

pub fn or_none(text: String, none: &str) -> String {
    if text.is_empty() { none.into() } else { text }
}
