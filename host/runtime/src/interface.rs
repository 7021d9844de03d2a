//! Says what to do about a component that does not fit the plugin interface.

use anyhow::{Result, ensure};
use semver::Version;
use wasmtime::component::Component;

const PACKAGE: &str = "fuzz-host:plugin/";
/// The version of `wit/plugin.wit`.
const VERSION: Version = Version::new(1, 1, 0);

/// Catches the usual mismatches, which the linker would report in terms of types.
pub(super) fn vet(component: &Component) -> Result<()> {
    let (engine, shape) = (component.engine(), component.component_type());
    for (import, _) in shape.imports(engine) {
        let version = import
            .strip_prefix(PACKAGE)
            .and_then(|rest| rest.split_once('@')?.1.parse::<Version>().ok());
        if let Some(version) = version {
            ensure!(
                version <= VERSION,
                "needs plugin interface {version}, but this fuzz-host has {VERSION}; upgrade fuzz-host"
            );
        }
    }
    for export in ["list-actions", "run-action"] {
        ensure!(
            shape.get_export(engine, export).is_some(),
            "is a component for another world (it has no `{export}`); remove it, or start from `fuzz-host new`"
        );
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_version_is_that_of_the_wit_package() {
        let package = format!("package fuzz-host:plugin@{};", super::VERSION);
        assert!(include_str!("../wit/plugin.wit").contains(&package));
    }
}
