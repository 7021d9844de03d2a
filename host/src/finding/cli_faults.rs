//! The faults that ship as known for particular versions of the CLI.

use std::sync::LazyLock;

use semver::Version;
use serde::Deserialize;

#[derive(Deserialize)]
struct List {
    fault: Vec<CliFault>,
}

#[derive(Deserialize)]
struct CliFault {
    action: String,
    label: String,
    versions: Vec<Version>,
}

static LIST: LazyLock<List> =
    LazyLock::new(|| toml::from_str(include_str!("cli_faults.toml")).expect("the list is valid"));

/// A later version is never assumed to share a fault: there, the same failure is a new bug. So is
/// the same label from another action, where the service may be the cause.
pub fn is_cli_fault(action: &str, label: &str, version: &Version) -> bool {
    let matches = |fault: &CliFault| fault.action == action && fault.label == label;
    LIST.fault
        .iter()
        .any(|fault| matches(fault) && fault.versions.contains(version))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_fault_is_known_for_its_own_action_and_versions_only() {
        let CliFault {
            action,
            label,
            versions,
        } = &LIST.fault[0];
        assert!(is_cli_fault(action, label, &versions[0]));
        assert!(!is_cli_fault(action, label, &Version::new(9, 0, 0)));
        assert!(!is_cli_fault(action, "another label", &versions[0]));
        assert!(!is_cli_fault("A1", label, &versions[0]));
    }
}
