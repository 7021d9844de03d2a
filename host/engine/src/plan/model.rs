//! A resolved plan, as records keep it.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use crate::check::Selection;

/// Written as a string, since JSON readers lose the low bits of large numbers.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub struct Seed(pub u64);

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Plan {
    pub seed: Seed,
    pub sandbox: SandboxSpec,
    pub focus: Focus,
    pub steps: Vec<PlannedStep>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct SandboxSpec {
    pub region: String,
    pub runtime: String,
    pub memory: String,
    pub cpu: String,
    pub disk: String,
    /// For a bug in creating the sandbox of a plugin that has no grant for the network.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub lacks_network: bool,
}

/// Where a run leans once its quotas are met.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Focus {
    Even,
    Files,
    Execution,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct PlannedStep {
    pub action: ActionRef,
    #[serde(default)]
    pub selection: Selection,
    /// The wait before this step.
    pub pause_ms: u64,
}

/// An action, and the exact plugin that it came from.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ActionRef {
    pub id: String,
    pub category: String,
    pub description: String,
    /// The plugin's file name. Empty for the host's own phases.
    pub plugin: String,
    pub sha256: String,
    pub bundled: bool,
}

impl ActionRef {
    /// Stands in for an action when set-up, teardown or the probe finds a bug.
    pub fn phase(id: &str, description: &str) -> Self {
        ActionRef {
            id: id.to_owned(),
            category: "Lifecycle".to_owned(),
            description: description.to_owned(),
            plugin: String::new(),
            sha256: String::new(),
            bundled: true,
        }
    }
}

impl fmt::Display for Seed {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

impl FromStr for Seed {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        text.trim()
            .parse()
            .map(Seed)
            .map_err(|_| format!("a seed is a whole number from 0 to {}", u64::MAX))
    }
}

impl From<Seed> for String {
    fn from(seed: Seed) -> String {
        seed.to_string()
    }
}

impl TryFrom<String> for Seed {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        text.parse()
    }
}
