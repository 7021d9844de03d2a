//! Output of a known shape, and the short script that prints it.

use std::fmt::Write;

use super::{quote, size, when};
use crate::draw;

/// Text, and a shell script that prints exactly that text however long it is.
///
/// The text counts upwards, so a lost, repeated or misplaced part always shows.
///
/// ```
/// let printout = fuzz_host_sdk::generate::Printout::new(7, "\n", "!");
/// assert_eq!(printout.text(), "1\n2\n3\n!");
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Printout {
    script: String,
    text: String,
}

impl Printout {
    /// Numbers with `separator` between them, then `ending`: `len` bytes in all, or as near as the
    /// ending and whole characters allow.
    pub fn new(len: usize, separator: &str, ending: &str) -> Self {
        let body_len = len.saturating_sub(ending.len());
        let (mut text, mut count) = (String::from("1"), 1);
        while text.len() < body_len {
            count += 1;
            write!(text, "{separator}{count}").expect("writing to a string cannot fail");
        }
        text.truncate(text.floor_char_boundary(body_len));
        let script = format!(
            "seq -s {} {count} 2>/dev/null | head -c {}; printf %s {}",
            quote(separator),
            text.len(),
            quote(ending)
        );
        Printout {
            script,
            text: text + ending,
        }
    }

    /// The script. It prints to standard output, and exits with 0.
    pub fn script(&self) -> &str {
        &self.script
    }

    /// What the script prints.
    pub fn text(&self) -> &str {
        &self.text
    }
}

/// ASCII output of up to `max_len` bytes.
pub fn printout(max_len: usize) -> Printout {
    draw::span(|| printout_of(size(max_len)))
}

/// ASCII output of `len` bytes: short lines, one long line, blank lines, CRLF or terminal codes,
/// with or without a final line feed.
pub fn printout_of(len: usize) -> Printout {
    let separators = [
        (3, " of the lines\n"),
        (1, "\n"),
        (when("long-lines", 3), " on one line "),
        (when("line-breaks", 2), " returns\r\n"),
        (when("line-breaks", 2), " \n\n\n  and blanks\t"),
        (when("escapes", 2), "\u{1b}[1m\\n\"%s\r\u{7}\n"),
    ];
    draw::span(|| {
        Printout::new(
            len,
            draw::weighted(&separators),
            draw::pick(&["\n", "", "\n\n", " "]),
        )
    })
}

#[cfg(test)]
mod tests {
    use std::process::Command;

    use super::*;

    #[test]
    fn the_script_prints_the_text() {
        for len in [0, 1, 2, 9, 4096, 70_001] {
            for (separator, ending) in [("\n", "\n"), ("'é日\r\n", ""), ("\\n%s", " ")] {
                let printout = Printout::new(len, separator, ending);
                let printed = Command::new("sh")
                    .args(["-c", printout.script()])
                    .output()
                    .unwrap();
                assert_eq!(String::from_utf8(printed.stdout).unwrap(), printout.text());
                assert!(printout.text().len().abs_diff(len) <= 2);
            }
        }
    }
}
