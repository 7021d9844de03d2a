//! Says what to do about a component that does not fit the plugin interface.

use anyhow::{Result, bail, ensure};
use semver::Version;
use wasmparser::{Parser, Payload};

const PACKAGE: &str = "fuzz-host:plugin/";
/// The version of `wit/plugin.wit`.
const VERSION: Version = Version::new(1, 1, 0);

/// The packages of WASI that the host links.
const WASI: [&str; 6] = ["cli", "clocks", "filesystem", "io", "random", "sockets"];

/// Catches the usual mismatches before compiling, which can take minutes. The linker finds the rest.
pub(super) fn vet(wasm: &[u8]) -> Result<()> {
    // The compiler words what is wrong with a damaged file.
    let Ok((imports, exports)) = names(wasm) else {
        return Ok(());
    };
    for import in imports {
        let version = import
            .strip_prefix(PACKAGE)
            .and_then(|rest| rest.split_once('@')?.1.parse::<Version>().ok());
        if let Some(version) = version {
            ensure!(
                version <= VERSION,
                "needs plugin interface {version}, but this fuzz-host has {VERSION}; upgrade fuzz-host"
            );
        }
        match import
            .strip_prefix("wasi:")
            .and_then(|rest| rest.split('/').next())
        {
            Some("http") => bail!(
                "imports `wasi:http`, which no plugin gets; with `jco componentize`, add `--disable http fetch-event`, or start from `fuzz-host new --language typescript`"
            ),
            Some(package) if !WASI.contains(&package) => {
                bail!(
                    "imports `wasi:{}`, which no plugin gets; build it without that",
                    text::secrets::excerpt(package, 40)
                )
            }
            _ => {}
        }
    }
    for export in ["list-actions", "run-action"] {
        ensure!(
            exports.contains(&export),
            "is a component for another world (it has no `{export}`); remove it, or start from `fuzz-host new`"
        );
    }
    Ok(())
}

/// The imports and exports of the outermost component.
fn names(wasm: &[u8]) -> wasmparser::Result<(Vec<&str>, Vec<&str>)> {
    let (mut imports, mut exports, mut depth) = (Vec::new(), Vec::new(), 0);
    for payload in Parser::new(0).parse_all(wasm) {
        match payload? {
            Payload::Version { .. } => depth += 1,
            Payload::End(_) => depth -= 1,
            Payload::ComponentImportSection(section) if depth == 1 => {
                for import in section {
                    imports.push(import?.name.name);
                }
            }
            Payload::ComponentExportSection(section) if depth == 1 => {
                for export in section {
                    exports.push(export?.name.name);
                }
            }
            _ => {}
        }
    }
    Ok((imports, exports))
}

#[cfg(test)]
mod tests {
    #[test]
    fn an_import_that_no_plugin_gets_is_named_with_its_remedy() {
        let complaint = |import: &str| {
            let text = format!(r#"(component (import "{import}" (instance)))"#);
            super::vet(&wat::parse_str(text).unwrap())
                .unwrap_err()
                .to_string()
        };
        assert!(complaint("wasi:http/types@0.2.10").contains("--disable http fetch-event"));
        assert!(complaint("wasi:keyvalue/store@0.2.0").contains("`wasi:keyvalue`"));
        assert!(complaint("wasi:io/poll@0.2.10").contains("another world"));
    }

    #[test]
    fn the_version_is_that_of_the_wit_package() {
        let package = format!("package fuzz-host:plugin@{};", super::VERSION);
        assert!(include_str!("../wit/plugin.wit").contains(&package));
    }
}
