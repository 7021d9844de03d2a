//! The settings of `fuzz-host.toml`, with their defaults.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::Duration;

use serde::Deserialize;

#[derive(Clone, Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Config {
    pub test_org: String,
    pub file_org: String,
    /// Lower case, never empty.
    pub regions: Vec<String>,
    /// Never empty.
    pub runtimes: Vec<String>,
    pub driver: Option<DriverKind>,
    pub cli: Option<PathBuf>,
    pub plugins_dir: Option<PathBuf>,
    pub state_dir: Option<PathBuf>,
    pub count: usize,
    pub exclude: Vec<String>,
    pub pace: Pace,
    #[serde(with = "humantime_serde")]
    pub orphan_age: Duration,
    /// What the network action fetches from inside a sandbox. Empty skips that action.
    pub fetch_url: Option<String>,
    /// By category name.
    pub quotas: BTreeMap<String, Quota>,
    /// Fingerprints of findings that are reported as known and never filed.
    pub known: Vec<String>,
    /// The most tasks that one filing creates or reopens, its epic aside.
    pub max_tasks: usize,
    /// How long after a task is done its fix may still be on its way.
    #[serde(with = "humantime_serde")]
    pub regression_grace: Duration,
    /// How long one finding may be shrunk for.
    #[serde(with = "humantime_serde")]
    pub shrink_time: Duration,
    /// A simple command that takes longer is worth an enhancement.
    #[serde(with = "humantime_serde")]
    pub slow_call: Duration,
    pub limits: crate::limits::Limits,
    // pub plugins: crate::plugin::Permissions,
}

#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    Deserialize,
    serde::Serialize,
    clap::ValueEnum,
    strum::Display,
)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum DriverKind {
    /// The real agentuity CLI
    Cli,
    /// The same HTTP requests, sent directly
    Api,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum Pace {
    /// The seed decides between short pauses and none
    Seeded,
    /// No pauses between steps
    Off,
}

/// How many of a run's actions come from one category.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Quota {
    pub min: usize,
    pub max: Option<usize>,
}

impl Default for Config {
    fn default() -> Self {
        let at_least = |min| Quota { min, max: None };
        let quotas = [
            ("Execution", at_least(2)),
            ("Files", at_least(2)),
            ("Environment", at_least(1)),
            ("Lifecycle", at_least(1)),
            ("Checkpoint", at_least(1)),
            ("Edge", at_least(1)),
            (
                "Snapshot",
                Quota {
                    min: 0,
                    max: Some(1),
                },
            ),
        ];
        Config {
            test_org: "org_38uEd1JNXIe89KMPaOwx1WJW43o".into(),
            file_org: "org_2u8RgDTwcZWrZrZ3sZh24T5FCtz".into(),
            regions: ["usw", "usc", "use"].map(String::from).into(),
            runtimes: ["bun:1", "python:3.14", "node:22"].map(String::from).into(),
            driver: None,
            cli: None,
            plugins_dir: None,
            state_dir: None,
            count: 10,
            exclude: Vec::new(),
            pace: Pace::Seeded,
            orphan_age: Duration::from_mins(30),
            fetch_url: None,
            quotas: quotas
                .map(|(category, quota)| (category.to_owned(), quota))
                .into(),
            known: Vec::new(),
            max_tasks: 10,
            regression_grace: Duration::from_hours(24),
            shrink_time: Duration::from_mins(2),
            slow_call: Duration::from_secs(30),
            limits: Default::default(),
        }
    }
}
