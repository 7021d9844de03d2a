//! `fuzz-host new`: writes a plugin with one action, and a copy of the SDK for it to build against.

use std::fmt;
use std::fs;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use include_dir::{Dir, DirEntry, include_dir};
use itertools::Itertools;

// `scaffold/sdk` is a link to the SDK's `src` alone, since `cargo package` leaves out any folder
// that holds a `Cargo.toml`.
static SDK_SOURCES: Dir<'_> = include_dir!("$CARGO_MANIFEST_DIR/scaffold/sdk");
const SDK_MANIFEST: &str = include_str!("../scaffold/sdk.toml");
const WIT: &str = include_str!("../wit/plugin.wit");
const MANIFEST: &str = include_str!("../scaffold/manifest.toml.in");
const LIBRARY: &str = include_str!("../scaffold/lib.rs.in");
const PYTHON_SDK: &str = include_str!("../scaffold/fuzz_host_sdk.py");
const PYTHON_APP: &str = include_str!("../scaffold/app.py");
const TYPESCRIPT_APP: &str = include_str!("../scaffold/plugin.ts");
const TYPESCRIPT_FILES: [(&str, &str); 6] = [
    (
        "fuzz-host-sdk.ts",
        include_str!("../scaffold/fuzz-host-sdk.ts"),
    ),
    (
        "package.json",
        include_str!("../scaffold/typescript-package.json"),
    ),
    (
        "tsconfig.json",
        include_str!("../scaffold/typescript-config.json"),
    ),
    (
        "bundle.config.mjs",
        include_str!("../scaffold/bundle.config.mjs"),
    ),
    ("wit/plugin.wit", WIT),
    (".gitignore", "/*.wasm\n/node_modules\n/types\n"),
];

/// Leaves room in an action's id, which starts with the crate's name.
const MAX_NAME_CHARS: usize = 24;

#[derive(Clone, Copy, Debug, clap::ValueEnum)]
pub enum Language {
    Rust,
    Python,
    #[value(name = "typescript", alias = "ts")]
    TypeScript,
}

/// A plugin that has been written. It displays as what to do next.
#[derive(Debug)]
pub struct Scaffold {
    folder: PathBuf,
    name: String,
    language: Language,
}

/// `folder` must be empty or missing, so that nothing is overwritten.
pub fn scaffold(folder: &Path, language: Language) -> Result<Scaffold> {
    match fs::read_dir(folder).map(|mut entries| entries.next().is_none()) {
        Ok(true) => {}
        Ok(false) => bail!("{} is not empty; name a new folder", folder.display()),
        Err(error) if error.kind() == ErrorKind::NotFound => {}
        Err(error) => bail!(
            "cannot use {} ({error}); name a new folder",
            folder.display()
        ),
    }
    let name = crate_name(&std::path::absolute(folder)?);
    match language {
        Language::Rust => write_rust(folder, &name)?,
        Language::Python => write_python(folder, &name)?,
        Language::TypeScript => write_typescript(folder, &name)?,
    }
    Ok(Scaffold {
        folder: folder.to_owned(),
        name,
        language,
    })
}

fn write_python(folder: &Path, name: &str) -> Result<()> {
    let (_, code) = PYTHON_APP
        .split_once('\n')
        .context("the example has no code")?;
    let code = code.replace("py-replace", &format!("{name}-1"));
    write(
        &folder.join("app.py"),
        format!("\"\"\"Test actions for fuzz-host.\"\"\"\n{code}"),
    )?;
    write(&folder.join(".gitignore"), "/*.wasm\n__pycache__\n")?;
    write(&folder.join("fuzz_host_sdk.py"), PYTHON_SDK)?;
    write(&folder.join("wit/plugin.wit"), WIT)
}

fn write_typescript(folder: &Path, name: &str) -> Result<()> {
    let (_, code) = TYPESCRIPT_APP
        .split_once('\n')
        .context("the example has no code")?;
    let code = code.replace("ts-replace", &format!("{name}-1"));
    write(
        &folder.join("plugin.ts"),
        format!("// Test actions for fuzz-host.\n{code}"),
    )?;
    for (path, content) in TYPESCRIPT_FILES {
        write(
            &folder.join(path),
            content.replace(
                "ts_example.wasm",
                &format!("{}.wasm", name.replace('-', "_")),
            ),
        )?;
    }
    Ok(())
}

fn write_rust(folder: &Path, name: &str) -> Result<()> {
    write(&folder.join("Cargo.toml"), MANIFEST.replace("{name}", name))?;
    write(
        &folder.join("src/lib.rs"),
        LIBRARY.replace("{id}", &format!("{name}-1")),
    )?;
    write(&folder.join(".gitignore"), "/target\n")?;
    write(&folder.join("sdk/Cargo.toml"), sdk_manifest()?)?;
    write(&folder.join("sdk/wit/plugin.wit"), WIT)?;
    write_all(&folder.join("sdk/src"), &SDK_SOURCES)
}

impl fmt::Display for Scaffold {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let folder = self.folder.to_string_lossy();
        let folder = shlex::try_quote(&folder).map_err(|_| fmt::Error)?;
        let stem = self.name.replace('-', "_");
        let (source, build, built) = match self.language {
            Language::Rust => (
                "src/lib.rs",
                "cargo build --release --target wasm32-wasip2".to_owned(),
                format!("target/wasm32-wasip2/release/{stem}.wasm"),
            ),
            Language::Python => (
                "app.py",
                format!("componentize-py -d wit -w plugin componentize app -o {stem}.wasm"),
                format!("{stem}.wasm"),
            ),
            Language::TypeScript => (
                "plugin.ts",
                "npm run build".to_owned(),
                format!("{stem}.wasm"),
            ),
        };
        writeln!(
            f,
            "Wrote a plugin with one action, in {source}. Build and vet it:\n"
        )?;
        writeln!(f, "    cd {folder}\n    {build}")?;
        writeln!(f, "    fuzz-host check {built}\n")?;
        write!(f, "Then copy that file into the plugins folder.")
    }
}

/// The folder's name, made fit for both a crate and an action's id.
fn crate_name(folder: &Path) -> String {
    let name = folder
        .file_name()
        .unwrap_or_default()
        .to_string_lossy()
        .to_ascii_lowercase();
    let mut words = name
        .split(|c: char| !c.is_ascii_alphanumeric())
        .filter(|word| !word.is_empty())
        .peekable();
    let needs_start = words
        .peek()
        .is_none_or(|word| word.starts_with(|c: char| c.is_ascii_digit()));
    let mut name = needs_start
        .then_some("plugin")
        .into_iter()
        .chain(words)
        .join("-");
    name.truncate(MAX_NAME_CHARS);
    name.trim_end_matches('-').to_owned()
}

/// The SDK's own manifest inherits from this repository's workspace, which the copy is not in.
fn sdk_manifest() -> Result<String> {
    let dependencies = SDK_MANIFEST
        .parse::<toml::Table>()?
        .remove("dependencies")
        .context("the SDK has no dependencies")?;
    let version = env!("CARGO_PKG_VERSION");
    let mut manifest = toml::toml! {
        [package]
        name = "fuzz-host-sdk"
        version = version
        edition = "2024"
        publish = false
    };
    manifest.insert("dependencies".to_owned(), dependencies);
    Ok(manifest.to_string())
}

fn write_all(root: &Path, sources: &Dir<'_>) -> Result<()> {
    sources.entries().iter().try_for_each(|entry| match entry {
        DirEntry::Dir(folder) => write_all(root, folder),
        DirEntry::File(file) => write(&root.join(file.path()), file.contents()),
    })
}

fn write(path: &Path, content: impl AsRef<[u8]>) -> Result<()> {
    path.parent()
        .map_or(Ok(()), fs::create_dir_all)
        .and_then(|()| fs::write(path, content))
        .with_context(|| format!("cannot write {}", path.display()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_folder_gives_a_usable_name() {
        for (folder, name) in [
            ("a/My Checks.v2", "my-checks-v2"),
            ("3d", "plugin-3d"),
            ("検査", "plugin"),
            (
                "twenty-three-characters-and-more",
                "twenty-three-characters",
            ),
        ] {
            assert_eq!(crate_name(Path::new(folder)), name);
        }
    }
}
