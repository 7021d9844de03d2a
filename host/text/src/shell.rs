//! Masks lines that a reader will paste into a shell.
//!
//! Masking part of a line can break its quotes, and the reader's shell would then run what was
//! meant for the sandbox. So a line is kept whole or left out whole. Whoever writes lines must
//! make each one harmless without the others.

use crate::secrets::excerpt;

/// Enough of a line to recognise its command.
const MAX_HINT_CHARS: usize = 120;

/// The line itself, unless it holds something that must not be shown.
pub fn masked(line: &str) -> String {
    if crate::block(line) == line {
        line.to_owned()
    } else {
        left_out(line)
    }
}

/// The lines as one text, which further masking does not change.
pub fn script(lines: &[String]) -> String {
    let lines: Vec<_> = lines.iter().map(|line| masked(line)).collect();
    lines.join("\n")
}

/// A line that does nothing, with no character that a shell acts on. It is no comment, since zsh
/// would run a pasted one.
pub fn left_out(line: &str) -> String {
    let is_plain = |c: char| c.is_ascii_alphanumeric() || "-_./".contains(c);
    let hint = excerpt(&crate::block(line), MAX_HINT_CHARS).replace(|c| !is_plain(c), " ");
    format!(": Too long or secret, so only a replay runs this: {hint}")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_masked_line_leaves_the_next_lines_quotes_alone() {
        for first in [
            "true '-----BEGIN PRIVATE KEY----- abc'; echo ran",
            r"true 'db://user:pass'\''word@host'; echo ran",
        ] {
            let lines = [first, "true 'a; echo escaped; b'", "echo end"].map(String::from);
            let script = crate::block(&script(&lines));
            let shell = std::process::Command::new("bash")
                .args(["-c", &script])
                .output();
            assert_eq!(shell.unwrap().stdout, b"end\n", "{script}");
        }
    }
}
