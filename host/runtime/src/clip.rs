//! Bounds the text that plugins hand over. Escaping it is the job of whatever renders it.

/// At most `max_chars` characters, and an ellipsis if there were more.
pub(super) fn clip(text: &str, max_chars: usize) -> String {
    match text.char_indices().nth(max_chars) {
        Some((end, _)) => format!("{}…", &text[..end]),
        None => text.to_owned(),
    }
}

/// Clipped, on one line, and without control characters.
pub(super) fn line(text: &str, max_chars: usize) -> String {
    text::line(&clip(text, max_chars))
}
