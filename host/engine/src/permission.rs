//! What the user allows each plugin: the `[plugins."file.wasm"]` tables of the configuration.

use std::collections::{BTreeMap, BTreeSet};

use agentuity::command::Grant;
use serde::{Deserialize, Serialize};

use crate::plan::ActionRef;

/// By file name.
pub type Permissions = BTreeMap<String, Permission>;

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Permission {
    pub grants: BTreeSet<Grant>,
    /// If set, a file with any other content is not loaded.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub sha256: Option<String>,
    /// The bundled actions that this plugin's actions of the same id replace.
    pub overrides: Vec<String>,
    /// The name that the file had when its bugs were first filed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub first_name: Option<String>,
}

/// The header of a plugin's table in the configuration.
pub fn table_header(file_name: &str) -> String {
    format!("[plugins.{}]", serde_json::Value::from(file_name))
}

/// Whether the plugin that this action came from has the `file` grant now.
pub fn may_file(permissions: &Permissions, action: &ActionRef) -> bool {
    permissions.get(&action.plugin).is_some_and(|permission| {
        let pin = permission.sha256.as_ref();
        permission.grants.contains(&Grant::File)
            && pin.is_none_or(|pin| pin.eq_ignore_ascii_case(&action.sha256))
    })
}
