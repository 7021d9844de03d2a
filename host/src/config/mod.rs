//! The settings of `fuzz-host.toml`, with their defaults.

mod file;
mod quotas;
mod tables;
#[cfg(test)]
mod tests;
mod values;

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::Duration;

use agentuity::DriverKind;
use engine::history::Webhook;
use engine::limits::Limits;
use engine::permission::Permissions;
use engine::plan::{Pace, Quota};
use serde::Deserialize;
pub use values::{parse_assignee, parse_duration, parse_list, parse_org};

#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(default)]
pub struct Config {
    #[serde(deserialize_with = "values::org")]
    pub test_org: String,
    #[serde(deserialize_with = "values::org")]
    pub file_org: String,
    /// Lower case, never empty.
    #[serde(deserialize_with = "values::regions")]
    pub regions: Vec<String>,
    /// Empty for all that the service lists.
    #[serde(deserialize_with = "values::runtimes")]
    pub runtimes: Vec<String>,
    #[serde(deserialize_with = "values::driver")]
    pub driver: Option<DriverKind>,
    /// Whether the calls that test nothing go through the CLI too.
    pub all_cli: bool,
    pub cli: Option<PathBuf>,
    pub sdk: Option<PathBuf>,
    pub plugins_dir: Option<PathBuf>,
    pub cases_dir: Option<PathBuf>,
    pub state_dir: Option<PathBuf>,
    pub metrics_file: Option<PathBuf>,
    #[serde(deserialize_with = "values::webhook")]
    pub webhook: Option<Webhook>,
    #[serde(deserialize_with = "values::assignee")]
    pub assignee: Option<String>,
    /// Whether the task of a bug that is seen fixed is closed.
    pub close_fixed: bool,
    /// How many tries one job gives the cases of open bugs, together.
    #[serde(deserialize_with = "values::count_or_none")]
    pub retests: usize,
    #[serde(deserialize_with = "values::count")]
    pub count: usize,
    #[serde(deserialize_with = "values::list")]
    pub exclude: Vec<String>,
    /// The actions and checks that every run has, where the seed picks them.
    #[serde(deserialize_with = "values::list")]
    pub always: Vec<String>,
    /// Whether to leave out the checks that no source promises.
    pub promised_only: bool,
    #[serde(deserialize_with = "values::pace")]
    pub pace: Pace,
    #[serde(deserialize_with = "values::duration")]
    pub orphan_age: Duration,
    /// What the network action fetches from inside a sandbox. Empty skips that action.
    #[serde(deserialize_with = "values::url")]
    pub fetch_url: Option<String>,
    /// By category name. `quotas::read` fills this, since it needs `count`.
    #[serde(skip)]
    pub quotas: BTreeMap<String, Quota>,
    /// The line on which each quota of the file stands.
    #[serde(skip)]
    pub quota_lines: BTreeMap<String, usize>,
    /// Fingerprints, and ids of checks, whose findings are reported as known and never filed.
    #[serde(deserialize_with = "values::known")]
    pub known: Vec<String>,
    /// The most tasks that one filing creates or reopens, its epic aside.
    #[serde(deserialize_with = "values::count")]
    pub max_tasks: usize,
    /// How long after a task is done its fix may still be on its way.
    #[serde(deserialize_with = "values::duration")]
    pub regression_grace: Duration,
    /// How long one finding may be shrunk for. With `None`, that follows the speed of the service.
    #[serde(deserialize_with = "values::some_duration")]
    pub shrink_time: Option<Duration>,
    /// The share of calls that may need a retry after a 502 or 503.
    #[serde(deserialize_with = "values::percentage")]
    pub max_error_rate: f64,
    /// A simple command that takes longer is worth an enhancement.
    #[serde(deserialize_with = "values::duration")]
    pub slow_call: Duration,
    pub limits: Limits,
    pub plugins: Permissions,
    /// The file that this was read from.
    #[serde(skip)]
    pub source: Option<PathBuf>,
}

impl Default for Config {
    fn default() -> Self {
        Config {
            test_org: "org_38uEd1JNXIe89KMPaOwx1WJW43o".into(),
            file_org: "org_2u8RgDTwcZWrZrZ3sZh24T5FCtz".into(),
            regions: ["usw", "usc", "use"].map(String::from).into(),
            runtimes: Vec::new(),
            driver: None,
            all_cli: false,
            cli: None,
            sdk: None,
            plugins_dir: None,
            cases_dir: None,
            state_dir: None,
            metrics_file: None,
            webhook: None,
            assignee: None,
            close_fixed: true,
            retests: 40,
            count: 10,
            exclude: Vec::new(),
            always: Vec::new(),
            promised_only: false,
            pace: Pace::Seeded,
            orphan_age: Duration::from_mins(30),
            fetch_url: None,
            quotas: quotas::defaults(),
            quota_lines: BTreeMap::new(),
            known: Vec::new(),
            max_tasks: 10,
            regression_grace: Duration::from_hours(24),
            shrink_time: None,
            max_error_rate: 0.05,
            slow_call: Duration::from_secs(30),
            limits: Limits::default(),
            plugins: Permissions::new(),
            source: None,
        }
    }
}

impl Config {
    /// The configured runtimes, or else some that stand in until the service has been asked.
    pub fn runtimes_or_usual(&self) -> Vec<String> {
        match self.runtimes.is_empty() {
            true => ["bun:1", "python:3.14"].map(String::from).into(),
            false => self.runtimes.clone(),
        }
    }
}
