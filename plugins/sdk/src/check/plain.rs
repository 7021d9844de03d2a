//! Takes Rust's own words out of `Debug` output, which people read in a bug.

const WRAPPERS: [&str; 3] = ["Some", "Ok", "Err"];

/// `Some(1)` becomes `1`, and `None` becomes `nothing`. Quoted text stays as it is.
pub fn plain(debug: &str) -> String {
    let (mut out, mut word) = (String::new(), String::new());
    // For each open bracket, whether it was left out.
    let mut open = Vec::new();
    let (mut is_quoted, mut is_escaped) = (false, false);
    for c in debug.chars().chain([' ']) {
        if !is_quoted && (c.is_alphanumeric() || c == '_') {
            word.push(c);
            continue;
        }
        let word = std::mem::take(&mut word);
        let wraps = c == '(' && WRAPPERS.contains(&word.as_str());
        if !wraps {
            out += if word == "None" { "nothing" } else { &word };
        }
        let is_left_out = match c {
            '(' if !is_quoted => {
                open.push(wraps);
                wraps
            }
            ')' if !is_quoted => open.pop() == Some(true),
            _ => false,
        };
        out.extend((!is_left_out).then_some(c));
        is_quoted ^= c == '"' && !is_escaped;
        is_escaped = is_quoted && c == '\\' && !is_escaped;
    }
    out.pop();
    out
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn wrappers_go_and_quoted_text_stays() {
        let value = (
            Some(254),
            None::<u8>,
            Ok::<_, ()>(Some("Some(\"None\")\\")),
            [Some((1, 2))],
        );
        assert_eq!(
            plain(&format!("{value:?}")),
            r#"(254, nothing, "Some(\"None\")\\", [(1, 2)])"#
        );
    }
}
