//! The file that `snapshot build` reads.

use serde_json::{Map, Value, json};

use super::Call;

impl Call {
    pub(crate) fn build_file(&self) -> String {
        let list = |name| Vec::from_iter(self.all(name));
        let file = json!({
            "version": 1,
            "runtime": self.get("runtime"),
            "files": list("files"),
            "env": self.assignments("variable"),
            "dependencies": list("dependency"),
        });
        file.to_string()
    }

    /// The `NAME=VALUE` pairs of a parameter, as the CLI reads them.
    pub(crate) fn assignments(&self, name: &str) -> Map<String, Value> {
        let pairs = self
            .all(name)
            .map(|pair| pair.split_once('=').unwrap_or((pair, "")));
        pairs
            .filter(|(name, _)| !name.is_empty())
            .map(|(name, value)| (name.to_owned(), value.into()))
            .collect()
    }
}

/// Whether a pattern can only match within its folder. The CLI follows `..` and `/` anywhere on
/// this machine, and braces and brackets could spell either.
pub(super) fn stays_inside(pattern: &str) -> bool {
    let is_plain = |byte: u8| byte.is_ascii_alphanumeric() || b"_-.*".contains(&byte);
    let is_name = |part: &str| {
        part.bytes().all(is_plain)
            && !part.is_empty()
            && !(part.starts_with('.') && part.trim_matches(['.', '*']).is_empty())
    };
    pattern
        .strip_prefix('!')
        .unwrap_or(pattern)
        .split('/')
        .all(is_name)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_pattern_leads_out_of_its_folder() {
        for pattern in ["**/*", "!cache", "!a/**/*.log", ".env*", "a.b"] {
            assert!(stays_inside(pattern), "{pattern}");
        }
        for pattern in [
            "",
            "/etc/*",
            "../*",
            "a/../../*",
            "!../x",
            "{..,a}/*",
            "[.][.]/*",
            ".*/x",
            "~/*",
            "a\\..",
            "!!a",
        ] {
            assert!(!stays_inside(pattern), "{pattern}");
        }
    }
}
