//! Finds the SDK's package, and a program that can run it.

use std::fs;
use std::path::{Path, PathBuf};

use semver::Version;
use serde::Deserialize;

use crate::driver::{StartError, cli};

/// The package that the CLI depends on. It passes on `SandboxClient` from `@agentuity/core`.
const PACKAGE: &str = "node_modules/@agentuity/server";

pub(super) struct Package {
    pub folder: PathBuf,
    pub version: Version,
    pub module: PathBuf,
}

pub(super) fn interpreter() -> Result<PathBuf, StartError> {
    let found = ["bun", "node"]
        .into_iter()
        .find_map(|name| which::which(name).ok());
    found
        .and_then(|it| std::path::absolute(it).ok())
        .ok_or(StartError::NoJavaScript)
}

/// The package in `folder`, or else the one that is installed with the CLI.
pub(super) fn package(folder: Option<&Path>, cli: Option<&Path>) -> Result<Package, StartError> {
    #[derive(Deserialize)]
    struct Manifest {
        version: String,
        main: PathBuf,
    }
    let folder = match folder {
        Some(folder) => (folder
            .canonicalize()
            .ok()
            .filter(|it| it.join("package.json").is_file()))
        .ok_or_else(|| StartError::SdkMissing(format!("at `{}`", folder.display())))?,
        None => beside(cli.unwrap_or(Path::new("agentuity")))
            .ok_or_else(|| StartError::SdkMissing("beside an agentuity CLI".to_owned()))?,
    };
    let read = || {
        let Manifest { version, main } =
            serde_json::from_slice(&fs::read(folder.join("package.json"))?)?;
        anyhow::Ok((version.parse()?, folder.join(main)))
    };
    let (version, module) = read().map_err(|error| StartError::SdkBroken {
        path: folder.display().to_string(),
        cause: format!("package.json: {error}"),
    })?;
    Ok(Package {
        folder,
        version,
        module,
    })
}

/// Looks where the CLI's own imports would.
fn beside(cli: &Path) -> Option<PathBuf> {
    let script = cli::find(cli).ok()?.canonicalize().ok()?;
    script
        .ancestors()
        .find_map(|folder| folder.join(PACKAGE).canonicalize().ok())
}
