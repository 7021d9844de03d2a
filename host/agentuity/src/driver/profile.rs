//! The CLI's profile file, which holds the login that `agentuity auth login` saved.

use std::collections::HashMap;
use std::fs;
use std::path::{Path, PathBuf};

use itertools::Itertools;
use saphyr_parser::{Event, Parser, ScanError};

const DEFAULT_NAME: &str = "production";

/// Values by dotted key, such as `auth.api_key`.
#[derive(Clone, Default)]
pub(super) struct Profile(HashMap<String, String>);

impl Profile {
    /// The profile that the CLI would use. One that cannot be read is empty.
    pub fn load(config_dir: &Path, name: Option<&str>) -> Self {
        let named = |name: &str| config_dir.join(format!("{name}.yaml"));
        let saved_choice = fs::read_to_string(config_dir.join("profile")).ok();
        [
            name.map(named),
            saved_choice.map(|path| PathBuf::from(path.trim())),
            Some(named(DEFAULT_NAME)),
        ]
        .into_iter()
        .find_map(|path| fs::read_to_string(path?).ok())
        .map_or_else(Profile::default, |text| Profile::parse(&text))
    }

    /// A line that is not YAML is skipped. The CLI itself writes some, such as `name: @me`, and the
    /// key on another line must still be found, so that it is masked.
    fn parse(text: &str) -> Self {
        let mut lines: Vec<_> = text.lines().collect();
        loop {
            match scalars(&lines.join("\n")) {
                Ok(values) => return Profile(values),
                Err(error) => lines.remove(error.marker().line().clamp(1, lines.len()) - 1),
            };
        }
    }

    pub fn get(&self, key: &str) -> Option<&str> {
        self.0
            .get(key)
            .map(String::as_str)
            .filter(|value| !value.is_empty())
    }
}

/// Each value as it was written, by dotted key. Of two equal keys the later wins, as in the CLI.
fn scalars(yaml: &str) -> Result<HashMap<String, String>, ScanError> {
    let (mut values, mut parents, mut key) = (HashMap::new(), Vec::new(), None);
    for event in Parser::new_from_str(yaml) {
        match (event?.0, key.take()) {
            (Event::MappingStart(..) | Event::SequenceStart(..), key) => parents.push(key),
            (Event::MappingEnd | Event::SequenceEnd, _) => drop(parents.pop()),
            (Event::Scalar(text, ..), None) => key = Some(text),
            (Event::Scalar(text, ..), Some(key)) => {
                let path = parents.iter().flatten().chain([&key]).join(".");
                values.insert(path, text.into_owned());
            }
            _ => {}
        }
    }
    Ok(values)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_sections_quotes_and_comments() {
        let profile = Profile::parse(
            "name: \"staging\"\r\nauth:\r\n  api_key: ck_1 # mine\r\n# overrides:\r\n  user_id: 'o''k'\r\n\
             overrides:\r\n  api_url: 'http://127.0.0.1:1'\r\n  app_url: \"\"\r\n",
        );
        assert_eq!(profile.get("name"), Some("staging"));
        assert_eq!(profile.get("auth.api_key"), Some("ck_1"));
        assert_eq!(profile.get("auth.user_id"), Some("o'k"));
        assert_eq!(profile.get("overrides.api_url"), Some("http://127.0.0.1:1"));
        assert_eq!(profile.get("overrides.app_url"), None);
    }

    #[test]
    fn finds_the_key_in_a_profile_that_is_edited_or_damaged() {
        for text in [
            "\u{feff}auth:\n    api_key: 007\n",
            "auth:\n  api_key: old\n  api_key:\t007",
            "tags:\n    - a\nauth: { api_key: \"007\" } # mine",
            "name: @me\nauth:\n  user_id: 'u\n  api_key: 007\njunk",
        ] {
            let profile = Profile::parse(text);
            assert_eq!(profile.get("auth.api_key"), Some("007"), "{text}");
        }
    }

    #[test]
    fn a_named_profile_beats_the_saved_choice_which_beats_the_default() {
        let dir = tempfile::tempdir().unwrap();
        for name in ["production", "saved", "named"] {
            let path = dir.path().join(format!("{name}.yaml"));
            fs::write(path, format!("name: {name}")).unwrap();
        }
        let chosen = |name| Profile::load(dir.path(), name).0["name"].clone();
        assert_eq!(chosen(None), "production");
        let saved = dir.path().join("saved.yaml");
        fs::write(dir.path().join("profile"), saved.to_str().unwrap()).unwrap();
        assert_eq!(chosen(Some("missing")), "saved");
        assert_eq!(chosen(Some("named")), "named");
    }
}
