//! The faults that ship as known for particular versions of the CLI.

use std::sync::LazyLock;

use semver::Version;
use serde::Deserialize;

#[derive(Deserialize)]
struct List {
    #[serde(default)]
    fault: Vec<CliFault>,
}

#[derive(Deserialize)]
struct CliFault {
    label: String,
    versions: Vec<Version>,
}

static LIST: LazyLock<List> =
    LazyLock::new(|| toml::from_str(include_str!("cli_faults.toml")).expect("the list is valid"));

/// A later version is never assumed to share a fault: there, the same failure is a new bug.
pub fn is_cli_fault(label: &str, version: &Version) -> bool {
    LIST.fault
        .iter()
        .any(|fault| fault.label == label && fault.versions.contains(version))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_fault_is_known_for_its_own_versions_only() {
        let fault = &LIST.fault[0];
        assert!(is_cli_fault(&fault.label, &fault.versions[0]));
        assert!(!is_cli_fault(&fault.label, &Version::new(9, 0, 0)));
        assert!(!is_cli_fault("another label", &fault.versions[0]));
    }
}
