//! Where the service is and who calls it, read the way the CLI reads it.

use std::collections::BTreeMap;
use std::env;
use std::ffi::{OsStr, OsString};
use std::path::{self, Path, PathBuf};

use etcetera::BaseStrategy;
use itertools::Itertools;
use url::Url;

use super::StartError;
use super::profile::Profile;

const API_URL: &str = "AGENTUITY_API_URL";
const CATALYST_URL: &str = "AGENTUITY_CATALYST_URL";
const TRANSPORT_URL: &str = "AGENTUITY_TRANSPORT_URL";
const STREAM_URL: &str = "AGENTUITY_STREAM_URL";
const URL_VARIABLES: [&str; 4] = [API_URL, CATALYST_URL, TRANSPORT_URL, STREAM_URL];
const CONFIG_DIR: &str = "AGENTUITY_CONFIG_DIR";
const REGION: &str = "AGENTUITY_REGION";
const ORG: &str = "AGENTUITY_CLOUD_ORG_ID";
const TRANSPILER_CACHE: &str = "BUN_RUNTIME_TRANSPILER_CACHE_PATH";

/// Nothing can listen on port 0. A local environment that lacks a URL gets this one, since the
/// CLI's default is the public service.
const NOWHERE: &str = "http://127.0.0.1:0";

/// All that a local environment takes from the user: what it needs to find and start Bun.
const KEPT_WHEN_LOCAL: [&str; 6] = [
    "PATH",
    "LANG",
    "LC_ALL",
    "TZ",
    "BUN_INSTALL",
    TRANSPILER_CACHE,
];

/// Each would change what a call does or prints.
const HIDDEN_FROM_CLI: [&str; 6] = [
    "CI",
    "FORCE_COLOR",
    "DEBUG_COLORS",
    "AGENTUITY_LOG_LEVEL",
    "AGENTUITY_CLOUD_PROJECT_ID",
    ORG,
];

const SET_FOR_CLI: [(&str, &str); 4] = [
    // Otherwise `snapshot build` sends the remote and the last commit of any repository above its folder.
    ("GIT_DIR", "/dev/null"),
    ("NO_COLOR", "1"),
    // Otherwise a failed task call can dump its request, with part of the key.
    ("AGENTUITY_API_DEBUG", "0"),
    // Otherwise the CLI inspects its parent processes, and may add a hint to stderr.
    ("AGENTUITY_AGENT_MODE", "none"),
];

/// The longest label that a host name can have, less `catalyst-`.
const MAX_REGION_BYTES: usize = 54;

/// It has no `Debug`, because it holds keys.
#[derive(Clone)]
pub struct Environment {
    vars: BTreeMap<OsString, OsString>,
    profile: Profile,
    is_local: bool,
}

pub(super) struct Login {
    pub key: String,
    pub user_id: String,
}

impl Environment {
    /// This process's variables and the user's own home, so that the CLI's login works.
    pub fn inherited() -> Self {
        Self::new(env::vars_os().collect(), false)
    }

    /// For an emulator that `vars` point at, with `home` as a throwaway home. Nothing of the
    /// user's login, proxy or Agentuity settings is in it.
    pub fn local(vars: Vec<(String, String)>, home: &Path) -> Self {
        let mut all: BTreeMap<OsString, OsString> = BTreeMap::new();
        // Bun would otherwise keep this cache in the throwaway home, and start cold each time.
        if let Ok(folders) = etcetera::choose_base_strategy() {
            let cache = folders.cache_dir().join("fuzz-host/bun-transpiler");
            all.insert(TRANSPILER_CACHE.into(), cache.into());
        }
        let kept = KEPT_WHEN_LOCAL
            .iter()
            .filter_map(|&name| Some((name.into(), env::var_os(name)?)));
        all.extend(kept);
        let quiet = [("AGENTUITY_SKIP_VERSION_CHECK", "1"), ("DO_NOT_TRACK", "1")];
        let urls = [API_URL, CATALYST_URL, STREAM_URL].map(|name| (name, NOWHERE));
        all.extend(
            quiet
                .into_iter()
                .chain(urls)
                .map(|(name, value)| (name.into(), value.into())),
        );
        let given = vars.into_iter().filter(|(_, value)| !value.is_empty());
        all.extend(given.map(|(name, value)| (name.into(), value.into())));
        all.insert("HOME".into(), home.into());
        Self::new(all, true)
    }

    fn new(mut vars: BTreeMap<OsString, OsString>, is_local: bool) -> Self {
        // The CLI runs in another folder, where a relative path would mean something else.
        for name in ["HOME", "PATH", CONFIG_DIR] {
            if let Some(value) = vars.get_mut(OsStr::new(name)) {
                let absolute = env::split_paths(value).map(|part| match part.starts_with("~") {
                    true => part,
                    false => path::absolute(&part).unwrap_or(part),
                });
                if let Ok(joined) = env::join_paths(absolute) {
                    *value = joined;
                }
            }
        }
        let mut environment = Environment {
            vars,
            profile: Profile::default(),
            is_local,
        };
        environment.profile = Profile::load(
            &environment.config_dir(),
            environment.var("AGENTUITY_PROFILE"),
        );
        environment
    }

    /// Every key that this environment knows of, longest first, for redaction.
    pub fn secrets(&self) -> Vec<String> {
        let names = self.vars.keys().filter_map(|name| name.to_str());
        let keys = names
            .filter(|name| name.starts_with("AGENTUITY_"))
            .filter(|name| {
                ["_KEY", "_TOKEN", "_SECRET"]
                    .iter()
                    .any(|end| name.ends_with(end))
            })
            .filter_map(|name| self.var(name))
            .chain(self.profile.get("auth.api_key"))
            .map(|key| key.trim().to_owned());
        let passwords = URL_VARIABLES
            .iter()
            .filter_map(|name| Some(Url::parse(self.var(name)?).ok()?.password()?.to_owned()));
        keys.chain(passwords)
            .filter(|secret| !secret.is_empty())
            .unique()
            .sorted_by_key(|secret| std::cmp::Reverse(secret.len()))
            .collect()
    }

    /// Identifies the service: the main API's URL, without credentials.
    pub fn endpoint(&self) -> String {
        let Ok(url) = Url::parse(self.main_url()) else {
            return "an invalid URL".to_owned();
        };
        let path = url.path().trim_end_matches('/');
        format!("{}{path}", url.origin().ascii_serialization())
    }

    pub(super) fn is_local(&self) -> bool {
        self.is_local
    }

    pub(super) fn check_urls(&self) -> Result<(), StartError> {
        let in_profile = [
            ("the profile's api_url", "overrides.api_url"),
            ("the profile's catalyst_url", "overrides.catalyst_url"),
        ];
        let urls = URL_VARIABLES
            .map(|name| (name, self.var(name)))
            .into_iter()
            .chain(in_profile.map(|(name, key)| (name, self.profile.get(key))));
        for (name, url) in urls {
            if url.is_some_and(|url| web_url(url).is_none()) {
                return Err(StartError::BadUrl(name));
            }
        }
        Ok(())
    }

    /// The login, unless it is in the macOS keychain, which only the CLI reads.
    pub(super) fn login(&self) -> Option<Login> {
        let pair = || {
            self.var("AGENTUITY_CLI_API_KEY")
                .zip(self.var("AGENTUITY_USER_ID"))
        };
        let single = || self.var("AGENTUITY_API_KEY").zip(Some(""));
        let saved = || {
            let expires_ms: i64 = self.profile.get("auth.expires")?.parse().ok()?;
            let login = self
                .profile
                .get("auth.api_key")
                .zip(self.profile.get("auth.user_id"));
            login.filter(|_| expires_ms > jiff::Timestamp::now().as_millisecond())
        };
        let (key, user_id) = pair().or_else(single).or_else(saved)?;
        Some(Login {
            key: key.trim().to_owned(),
            user_id: user_id.to_owned(),
        })
    }

    pub(super) fn main_url(&self) -> &str {
        let default = match self.profile.get("name") {
            Some("local") => "https://api.agentuity.io",
            _ => "https://api.agentuity.com",
        };
        let url = self
            .var(API_URL)
            .or_else(|| self.profile.get("overrides.api_url"));
        url.unwrap_or(default).trim_end_matches('/')
    }

    /// The API of a sandbox's region, or `None` for a name that could lead to another host.
    pub(super) fn regional_url(&self, region: &str) -> Option<String> {
        if !is_region(region) {
            return None;
        }
        let fixed = self.var(CATALYST_URL).or_else(|| self.var(TRANSPORT_URL));
        Some(match fixed.map(|url| url.trim_end_matches('/')) {
            // A region travels only in the host name, and an emulator has one host for all.
            Some(url) if self.is_local => format!("{url}/region/{region}"),
            Some(url) => url.to_owned(),
            None if matches!(region, "local" | "l") => "https://catalyst.agentuity.io".to_owned(),
            None => format!("https://catalyst-{region}.agentuity.cloud"),
        })
    }

    /// The API for commands that name no sandbox. Only for these does the CLI obey the profile.
    pub(super) fn default_region_url(&self, region: &str) -> Option<String> {
        match self.profile.get("overrides.catalyst_url") {
            Some(url) if self.var(CATALYST_URL).is_none() => {
                Some(url.trim_end_matches('/').to_owned())
            }
            _ if region.is_empty() => {
                let preferred = self.var(REGION).or_else(|| self.preferred_region());
                self.regional_url(preferred.unwrap_or("usc"))
            }
            _ => self.regional_url(region),
        }
    }

    /// The service that takes the input of `run`.
    pub(super) fn stream_url(&self, region: &str) -> Option<String> {
        let usual = match region {
            "local" | "l" => "https://streams.agentuity.io".to_owned(),
            _ => format!("https://streams-{region}.agentuity.cloud"),
        };
        is_region(region).then(|| {
            self.var(STREAM_URL)
                .map_or(usual, |url| url.trim_end_matches('/').to_owned())
        })
    }

    pub(super) fn preferred_region(&self) -> Option<&str> {
        self.profile.get("preferences.region")
    }

    pub(super) fn home(&self) -> PathBuf {
        let home = self.vars.get(OsStr::new("HOME")).map(PathBuf::from);
        home.or_else(env::home_dir).unwrap_or_default()
    }

    pub(super) fn config_dir(&self) -> PathBuf {
        let home = self.home();
        match self.var(CONFIG_DIR) {
            Some(dir) => home.join(dir.strip_prefix("~/").unwrap_or(dir)),
            None => home.join(".config/agentuity"),
        }
    }

    /// All the variables of a CLI process. Given an org, the CLI never picks one and saves it.
    pub(super) fn cli_vars(&self, org: &str, region: &str) -> BTreeMap<OsString, OsString> {
        let mut vars = self.vars.clone();
        vars.retain(|name, _| !HIDDEN_FROM_CLI.iter().any(|hidden| name == hidden));
        let url = self
            .regional_url(region)
            .filter(|_| self.is_local)
            .unwrap_or_default();
        let own = [(ORG, org), (REGION, region), (CATALYST_URL, &url)];
        let set = SET_FOR_CLI
            .into_iter()
            .chain(own)
            .filter(|(_, value)| !value.is_empty());
        vars.extend(set.map(|(name, value)| (name.into(), value.into())));
        vars
    }

    /// The same for a CLI that keeps its profile and caches in `folder`, and is told no org or region.
    pub(super) fn cli_vars_apart(
        &self,
        region: &str,
        folder: &Path,
    ) -> BTreeMap<OsString, OsString> {
        let mut vars = self.cli_vars("", region);
        vars.retain(|name, _| name != REGION && name != "AGENTUITY_PROFILE");
        vars.extend([
            (CONFIG_DIR.into(), folder.into()),
            (API_URL.into(), self.main_url().into()),
        ]);
        vars.extend(
            self.login()
                .map(|it| ("AGENTUITY_API_KEY".into(), it.key.into())),
        );
        vars
    }

    fn var(&self, name: &str) -> Option<&str> {
        self.vars
            .get(OsStr::new(name))?
            .to_str()
            .filter(|value| !value.is_empty())
    }
}

/// Whether this can be part of one label of a host name.
pub(super) fn is_region(name: &str) -> bool {
    (1..=MAX_REGION_BYTES).contains(&name.len())
        && name
            .bytes()
            .all(|byte| byte.is_ascii_alphanumeric() || byte == b'-')
}

pub(super) fn web_url(text: &str) -> Option<Url> {
    Url::parse(text)
        .ok()
        .filter(|url| matches!(url.scheme(), "http" | "https"))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn with(home: &Path, vars: &[(&str, &str)]) -> Environment {
        let vars = vars
            .iter()
            .map(|&(name, value)| (name.into(), value.into()));
        Environment::new(vars.chain([("HOME".into(), home.into())]).collect(), false)
    }

    fn home_with_login(expires_ms: i64) -> tempfile::TempDir {
        let home = tempfile::tempdir().unwrap();
        let config = home.path().join(".config/agentuity");
        std::fs::create_dir_all(&config).unwrap();
        let profile = format!("auth:\n  api_key: saved\n  user_id: u\n  expires: {expires_ms}\n");
        std::fs::write(config.join("production.yaml"), profile).unwrap();
        home
    }

    #[test]
    fn logins_are_tried_in_the_order_of_the_cli() {
        let home = home_with_login(i64::MAX);
        let key = |vars| with(home.path(), vars).login().map(|login| login.key);
        let vars = [
            ("AGENTUITY_CLI_API_KEY", "paired"),
            ("AGENTUITY_API_KEY", "single"),
            ("AGENTUITY_USER_ID", "u"),
        ];
        assert_eq!(key(&vars).unwrap(), "paired");
        assert_eq!(key(&vars[..2]).unwrap(), "single");
        assert_eq!(key(&vars[..1]).unwrap(), "saved");
    }

    #[test]
    fn an_expired_login_is_no_login_but_still_a_secret() {
        let home = home_with_login(1);
        let environment = with(
            home.path(),
            &[
                ("AGENTUITY_SDK_KEY", "sdk"),
                (API_URL, "http://me:password@127.0.0.1:1/api/"),
            ],
        );
        assert!(environment.login().is_none());
        assert_eq!(environment.secrets(), ["password", "saved", "sdk"]);
        assert_eq!(environment.endpoint(), "http://127.0.0.1:1/api");
    }

    #[test]
    fn a_region_cannot_steer_the_host_name() {
        let home = tempfile::tempdir().unwrap();
        let environment = with(home.path(), &[]);
        let url = environment.regional_url("usw");
        assert_eq!(url.unwrap(), "https://catalyst-usw.agentuity.cloud");
        for region in ["", "x.invalid/", "x.invalid#", "x@y", "x:1", "x\\y", "x。y"] {
            assert_eq!(environment.regional_url(region), None, "{region}");
        }
    }

    #[test]
    fn a_local_environment_never_falls_back_to_the_public_service() {
        let home = tempfile::tempdir().unwrap();
        let vars = Environment::local(Vec::new(), home.path()).cli_vars("org_1", "usw");
        assert_eq!(vars[OsStr::new(API_URL)], NOWHERE);
        assert_eq!(vars[OsStr::new(STREAM_URL)], NOWHERE);
        assert_eq!(
            vars[OsStr::new(CATALYST_URL)],
            "http://127.0.0.1:0/region/usw"
        );
    }

    #[test]
    fn the_calls_org_and_region_replace_the_users() {
        let home = tempfile::tempdir().unwrap();
        let users = [
            (ORG, "org_theirs"),
            (REGION, "use"),
            ("CI", "true"),
            ("HTTPS_PROXY", "p"),
        ];
        let vars = with(home.path(), &users).cli_vars("org_1", "usw");
        assert_eq!(vars[OsStr::new(ORG)], "org_1");
        assert_eq!(vars[OsStr::new(REGION)], "usw");
        assert_eq!(vars[OsStr::new("HTTPS_PROXY")], "p");
        assert!(!vars.contains_key(OsStr::new("CI")));
    }

    #[test]
    fn a_url_without_a_scheme_is_named() {
        let home = tempfile::tempdir().unwrap();
        let error = with(home.path(), &[(CATALYST_URL, "localhost:1")])
            .check_urls()
            .unwrap_err();
        assert!(error.to_string().starts_with(CATALYST_URL));
    }
}
