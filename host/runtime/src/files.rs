//! Where plugins' bytes come from: the binary itself, and a folder.

use std::borrow::Cow;
use std::fs::{self, File};
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use bytesize::ByteSize;

/// Names a folder whose components stand in for the embedded ones.
const BUNDLED_DIR_VARIABLE: &str = "FUZZ_HOST_BUNDLED_DIR";

#[derive(Clone, Debug)]
pub(super) struct PluginFile {
    pub name: String,
    pub bundled: bool,
    content: Content,
}

#[derive(Clone, Debug)]
enum Content {
    Embedded(&'static [u8]),
    At(PathBuf),
}

impl PluginFile {
    pub fn at(path: PathBuf) -> Self {
        PluginFile {
            name: file_name(&path),
            bundled: false,
            content: Content::At(path),
        }
    }

    /// The bytes, if they start as a component does.
    pub fn read(&self, limit: ByteSize) -> Result<Cow<'static, [u8]>> {
        let path = match &self.content {
            Content::Embedded(bytes) => return Ok(Cow::Borrowed(bytes)),
            Content::At(path) => path,
        };
        let unreadable = |error| anyhow::anyhow!("cannot be read ({error}); mend or remove it");
        // Opening a named pipe would wait for ever.
        let metadata = fs::metadata(path).map_err(unreadable)?;
        ensure!(metadata.is_file(), "is not a regular file; remove it");
        ensure!(
            metadata.len() <= limit.0,
            "is larger than {limit}; build it for release, or raise `limits.plugin_bytes`"
        );
        let mut bytes = Vec::with_capacity(metadata.len() as usize);
        File::open(path)
            .and_then(|file| file.take(limit.0).read_to_end(&mut bytes))
            .map_err(unreadable)?;
        match bytes[..] {
            [0, b'a', b's', b'm', _, _, 1, 0, ..] => Ok(Cow::Owned(bytes)),
            [0, b'a', b's', b'm', _, _, 0, 0, ..] => {
                bail!(
                    "is a core WebAssembly module, not a component; build it with `--target wasm32-wasip2`"
                )
            }
            _ => bail!(
                "is not a WebAssembly component; remove it, or build it with `--target wasm32-wasip2`"
            ),
        }
    }
}

pub(super) fn bundled(embedded: &[(&Path, &'static [u8])]) -> Result<Vec<PluginFile>> {
    if let Some(folder) = std::env::var_os(BUNDLED_DIR_VARIABLE).filter(|folder| !folder.is_empty())
    {
        let files = list(folder.as_ref()).with_context(|| {
            format!("cannot read {BUNDLED_DIR_VARIABLE} ({})", folder.display())
        })?;
        return Ok(files
            .into_iter()
            .map(|file| PluginFile {
                bundled: true,
                ..file
            })
            .collect());
    }
    let files = embedded.iter().filter(|(path, _)| is_plugin(path));
    let files = files.map(|(path, bytes)| PluginFile {
        name: file_name(path),
        bundled: true,
        content: Content::Embedded(bytes),
    });
    Ok(files.collect())
}

/// The plugins in `folder`, by name. A missing folder has none, but a link that leads nowhere is an error.
pub(super) fn in_folder(folder: &Path) -> Result<Vec<PluginFile>> {
    match list(folder) {
        Err(error) if error.kind() == io::ErrorKind::NotFound && !folder.is_symlink() => {
            Ok(Vec::new())
        }
        listed => {
            listed.with_context(|| format!("cannot read the plugins folder {}", folder.display()))
        }
    }
}

fn list(folder: &Path) -> io::Result<Vec<PluginFile>> {
    let mut paths = fs::read_dir(folder)?
        .map(|entry| Ok(entry?.path()))
        .collect::<io::Result<Vec<_>>>()?;
    paths.retain(|path| is_plugin(path));
    paths.sort();
    Ok(paths.into_iter().map(PluginFile::at).collect())
}

/// Hidden files are left out, since macOS leaves a `._x.wasm` beside each `x.wasm`.
fn is_plugin(path: &Path) -> bool {
    path.extension()
        .is_some_and(|extension| extension.eq_ignore_ascii_case("wasm"))
        && !file_name(path).starts_with('.')
}

fn file_name(path: &Path) -> String {
    path.file_name()
        .unwrap_or(path.as_os_str())
        .to_string_lossy()
        .into_owned()
}
