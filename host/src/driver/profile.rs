//! The CLI's profile file, which holds the login that `agentuity auth login` saved.

use std::collections::HashMap;
use std::fs;
use std::path::{Path, PathBuf};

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

    /// Reads the part of YAML that the CLI writes: scalars, at the top or one section deep.
    fn parse(text: &str) -> Self {
        let mut values = HashMap::new();
        let mut section = "";
        for line in text.trim_start_matches('\u{feff}').lines() {
            let Some((key, value)) = line.split_once(':') else {
                continue;
            };
            if key.trim_start().starts_with('#') {
                continue;
            }
            let key = if key.starts_with(' ') {
                format!("{section}.{}", key.trim())
            } else {
                section = key.trim();
                section.to_owned()
            };
            values.insert(key, scalar(value));
        }
        Profile(values)
    }

    pub fn get(&self, key: &str) -> Option<&str> {
        self.0
            .get(key)
            .map(String::as_str)
            .filter(|value| !value.is_empty())
    }
}

fn scalar(raw: &str) -> String {
    let within = |mark: char| Some(raw.trim().strip_prefix(mark)?.rsplit_once(mark)?.0);
    if let Some(text) = within('\'') {
        return text.replace("''", "'");
    }
    let plain = || raw.split(" #").next().unwrap_or_default().trim();
    within('"').unwrap_or_else(plain).to_owned()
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
    fn a_named_profile_beats_the_saved_choice_which_beats_the_default() {
        let dir = tempfile::tempdir().unwrap();
        for name in ["production", "saved", "named"] {
            fs::write(
                dir.path().join(format!("{name}.yaml")),
                format!("name: {name}"),
            )
            .unwrap();
        }
        let chosen = |name| {
            Profile::load(dir.path(), name)
                .get("name")
                .unwrap()
                .to_owned()
        };
        assert_eq!(chosen(None), "production");
        let saved = dir.path().join("saved.yaml");
        fs::write(dir.path().join("profile"), saved.to_str().unwrap()).unwrap();
        assert_eq!(chosen(Some("missing")), "saved");
        assert_eq!(chosen(Some("named")), "named");
    }
}
