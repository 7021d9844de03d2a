//! An action, and what runs one.

use std::collections::BTreeSet;
use std::sync::Arc;

pub use agentuity::command::Grant;
use async_trait::async_trait;
use itertools::Itertools;
use serde::{Deserialize, Serialize};
use strum::{Display, EnumString};

use crate::check::{Agenda, Check};
use crate::draw::Source;
use crate::permission::table_header;
use crate::plan::ActionRef;
use crate::step::{CallHandler, Context, Outcome};

/// Holds the actions, and runs one at a time in a box of its own.
#[async_trait]
pub trait ActionRunner: Send + Sync {
    /// In natural order: A1, A2, A10, B1.
    fn actions(&self) -> &[Action];

    /// Runs one of these actions. Dropping the future ends it and its calls.
    async fn run(
        &self,
        action: &Action,
        context: Context,
        agenda: Agenda,
        source: Source,
        calls: Arc<dyn CallHandler>,
    ) -> Outcome;

    fn find(&self, id: &str) -> Option<&Action> {
        self.actions()
            .iter()
            .find(|action| action.id.eq_ignore_ascii_case(id))
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Action {
    pub id: String,
    pub category: String,
    pub description: String,
    /// Never empty.
    pub checks: Vec<Check>,
    /// How often it is selected, for each of its checks.
    pub weight: u32,
    pub tier: Tier,
    /// The grants that it declares.
    pub wants: BTreeSet<Grant>,
    pub origin: Arc<Origin>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Display, EnumString, Serialize, Deserialize)]
#[strum(serialize_all = "lowercase")]
#[serde(rename_all = "lowercase")]
pub enum Tier {
    /// One of the protocol's own actions.
    Core,
    Standard,
    /// Takes minutes, so it runs only when asked for.
    Slow,
}

/// The file that an action came from.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Origin {
    pub name: String,
    /// Keeps its fingerprints apart from those of other plugins. Empty for bundled ones.
    pub scope: String,
    pub sha256: String,
    pub bundled: bool,
    /// What the configuration grants it.
    pub granted: BTreeSet<Grant>,
}

impl Action {
    /// What the action may do: the grants that are both declared and given.
    pub fn grants(&self) -> BTreeSet<Grant> {
        if self.origin.bundled {
            self.wants.iter().copied().chain([Grant::File]).collect()
        } else {
            &self.wants & &self.origin.granted
        }
    }

    /// What it needs in order to run and has not been given. It can run without `file`.
    pub fn missing_grants(&self) -> Vec<Grant> {
        let missing = &self.wants - &self.grants();
        missing
            .into_iter()
            .filter(|&grant| grant != Grant::File)
            .collect()
    }

    /// False if it is one check, under its own id.
    pub fn names_its_checks(&self) -> bool {
        self.checks.iter().all(|check| check.id != self.id)
    }

    pub fn check(&self, id: &str) -> Option<&Check> {
        self.checks.iter().find(|check| check.id == id)
    }

    /// Sorts `A2` before `A10`.
    pub fn natural_order(&self) -> (String, usize, String) {
        let stem = self.id.trim_end_matches(|c: char| c.is_ascii_digit());
        (stem.to_ascii_uppercase(), self.id.len(), self.id.clone())
    }
}

impl Origin {
    /// Whether it is this action's plugin, perhaps rebuilt or renamed.
    pub fn is_that_of(&self, action: &ActionRef) -> bool {
        self.bundled == action.bundled
            && (self.bundled
                || self.sha256 == action.sha256
                || [&self.name, &self.scope].contains(&&action.plugin))
    }

    /// The configuration that gives this plugin `more`, beside what it already has.
    pub fn grant_line(&self, more: &[Grant]) -> String {
        let grants = self.granted.iter().chain(more).sorted().dedup();
        let list = grants.map(|grant| format!("\"{grant}\"")).join(", ");
        format!("{}\ngrants = [{list}]", table_header(&self.name))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::permission::Permissions;

    fn action(bundled: bool, wants: &[Grant], granted: &[Grant]) -> Action {
        Action {
            id: "X1".into(),
            category: "Example".into(),
            description: "Does nothing".into(),
            checks: Vec::new(),
            weight: 10,
            tier: Tier::Standard,
            wants: wants.iter().copied().collect(),
            origin: Arc::new(Origin {
                name: "it's \"x\".wasm".into(),
                scope: String::new(),
                sha256: String::new(),
                bundled,
                granted: granted.iter().copied().collect(),
            }),
        }
    }

    #[test]
    fn a_grant_counts_only_if_it_is_both_declared_and_given() {
        let wants = [Grant::Network, Grant::Create, Grant::File];
        let action = action(false, &wants, &[Grant::Create, Grant::OrgRead]);
        assert_eq!(action.grants(), [Grant::Create].into());
        assert_eq!(action.missing_grants(), [Grant::Network]);
    }

    #[test]
    fn a_bundled_action_has_what_it_declares_and_may_file() {
        let action = action(true, &[Grant::Create], &[]);
        assert_eq!(action.grants(), [Grant::Create, Grant::File].into());
        assert_eq!(action.missing_grants(), []);
    }

    #[test]
    fn the_grant_line_is_configuration_that_keeps_earlier_grants() {
        let origin = action(false, &[], &[Grant::Create]).origin;
        let table: toml::Table = origin.grant_line(&[Grant::File]).parse().unwrap();
        let permissions: Permissions = table["plugins"].clone().try_into().unwrap();
        assert_eq!(
            permissions[&origin.name].grants,
            [Grant::Create, Grant::File].into()
        );
    }
}
