//! The named check: one property that an action tests.

mod agenda;
mod judgement;

use std::collections::BTreeSet;

pub use agenda::{Agenda, Passed, Place, Progress};
pub use judgement::{Judgement, Reading, was_handled};
use serde::{Deserialize, Serialize};
use strum::Display;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Check {
    /// `ACTION.name`, or the id of an action that names no checks.
    pub id: String,
    /// What should hold.
    pub claim: String,
    /// Who promises that it holds, if anyone does.
    pub source: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Display, Serialize)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Evidence {
    Promised,
    Expected,
}

/// What an action is to run of all that it could.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Selection {
    /// By id. Empty in what was recorded before checks had names.
    pub checks: Vec<String>,
    /// Each as [`input_key`] gives it.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub inputs_left_out: BTreeSet<String>,
}

impl Check {
    pub fn evidence(&self) -> Evidence {
        match self.source {
            Some(_) => Evidence::Promised,
            None => Evidence::Expected,
        }
    }

    /// Why the claim should hold, as a sentence.
    pub fn grounds(&self) -> String {
        match &self.source {
            Some(source) => format!("Promised by {source}."),
            None => "No source promises this property; it is only expected.".to_owned(),
        }
    }
}

impl Selection {
    pub fn of<'a>(checks: impl IntoIterator<Item = &'a Check>) -> Self {
        Selection {
            checks: checks.into_iter().map(|it| it.id.clone()).collect(),
            ..Selection::default()
        }
    }
}

/// Names one kind of input of one check.
pub fn input_key(check: &str, kind: &str) -> String {
    format!("{check}/{kind}")
}
