//! The folder of one CLI call: uploads are put there, and downloads are taken from there.
//!
//! All access goes through cap-std and never follows a link, since a downloaded tree is the
//! sandbox's work.

use std::io::{self, Write};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use cap_std::ambient_authority;
use cap_std::fs::{Dir, Metadata, OpenOptions, Permissions, PermissionsExt};
use tempfile::TempDir;

use super::scratch::Scratch;
use crate::command::{Call, Download, Entry, EntryKind, Upload, local};
use crate::driver::archive::{self, Gathering, MAX_ENTRIES, Unusable};

/// The CLI's working folder. It starts empty: Bun would load a `.env` from it.
const WORKING: &str = "work";
/// The CLI's TMPDIR, so that its own archives are counted and removed too.
const TEMPORARY: &str = "tmp";

pub(super) struct Stage {
    working: Dir,
    temporary: Dir,
    folder: TempDir,
}

impl Stage {
    pub fn new(scratch: &Scratch) -> io::Result<Self> {
        // Only the error's kind is kept: its text names a local folder, and plugins read it.
        let folder =
            TempDir::with_prefix_in("call-", scratch.path()).map_err(|error| error.kind())?;
        let root = Dir::open_ambient_dir(folder.path(), ambient_authority())?;
        let make = |name| root.create_dir(name).and_then(|()| root.open_dir(name));
        Ok(Stage {
            working: make(WORKING)?,
            temporary: make(TEMPORARY)?,
            folder,
        })
    }

    pub fn working_path(&self) -> PathBuf {
        self.folder.path().join(WORKING)
    }

    pub fn temporary_path(&self) -> PathBuf {
        self.folder.path().join(TEMPORARY)
    }

    /// Makes the paths that the CLI resolved relative again, in plain text and within JSON.
    pub fn without_own_path(&self, mut text: String) -> String {
        let plain = self.folder.path().to_string_lossy();
        let quoted = serde_json::Value::from(&*plain).to_string();
        for path in [&plain, &quoted[1..quoted.len() - 1]] {
            if text.contains(path) {
                text = text
                    .replace(&format!("{path}/{WORKING}/"), "")
                    .replace(path, "..");
            }
        }
        text
    }

    /// Writes what the call uploads. The call has been checked.
    pub fn put(&self, call: &Call) -> io::Result<()> {
        let write = |name: &str, content: &[u8]| write_new(&self.working, name, content, 0o644);
        let mut entries = call.entries.iter();
        match call.upload() {
            Upload::Nothing => Ok(()),
            Upload::File => entries.try_for_each(|entry| write(local::FILE, &entry.content)),
            Upload::InitialFiles => entries
                .enumerate()
                .try_for_each(|(index, entry)| write(&local::initial_file(index), &entry.content)),
            Upload::Archive(format) => write(
                &local::archive(format),
                &archive::pack(&call.entries, format)?,
            ),
            upload @ (Upload::Tree | Upload::Build) => {
                if upload == Upload::Build {
                    write(local::BUILD_FILE, call.build_file().as_bytes())?;
                }
                self.working.create_dir(local::TREE)?;
                put_tree(&self.working.open_dir(local::TREE)?, &call.entries)
            }
        }
    }

    /// Reads what the call downloaded. The CLI has ended.
    pub fn take(&self, call: &Call, max_bytes: u64) -> Result<Vec<Entry>, Unusable> {
        let file = |name: &str| {
            let metadata = self.working.symlink_metadata(name)?;
            if !metadata.is_file() {
                return Err(io::Error::other("it is not a file").into());
            }
            if metadata.len() > max_bytes {
                return Err(Unusable::TooLarge);
            }
            Ok(self.working.read(name)?)
        };
        match call.download() {
            Download::Nothing => Ok(Vec::new()),
            Download::File => Ok(vec![call.downloaded_file(file(local::DOWNLOADED_FILE)?)]),
            Download::Archive(format) => {
                archive::unpack(&file(&local::archive(format))?, format, max_bytes)
            }
            Download::Tree => {
                if !self
                    .working
                    .symlink_metadata(local::DOWNLOADED_TREE)?
                    .is_dir()
                {
                    return Err(io::Error::other("it is not a folder").into());
                }
                take_tree(&self.working.open_dir(local::DOWNLOADED_TREE)?, max_bytes)
            }
        }
    }

    /// Whether a download under way has passed its limit, packed or unpacked.
    pub fn exceeds(&self, max_bytes: u64) -> bool {
        [&self.working, &self.temporary].into_iter().any(|folder| {
            let mut total_bytes = 0u64;
            let outcome = walk(folder, |_, metadata| {
                total_bytes = total_bytes.saturating_add(if metadata.is_file() {
                    metadata.len()
                } else {
                    0
                });
                if total_bytes > max_bytes {
                    Err(Unusable::TooLarge)
                } else {
                    Ok(())
                }
            });
            // Other errors come from files that the CLI is moving or removing just now.
            matches!(outcome, Err(Unusable::TooLarge))
        })
    }
}

fn write_new(folder: &Dir, path: &str, content: &[u8], mode: u32) -> io::Result<()> {
    let mut file = folder.open_with(path, OpenOptions::new().write(true).create_new(true))?;
    file.write_all(content)?;
    file.set_permissions(Permissions::from_mode(mode))
}

fn put_tree(tree: &Dir, entries: &[Entry]) -> io::Result<()> {
    for entry in entries {
        if let Some(parent) = entry.ancestors().last() {
            tree.create_dir_all(parent)?;
        }
        match entry.kind {
            EntryKind::File => write_new(tree, &entry.path, &entry.content, entry.staged_mode())?,
            EntryKind::Directory => tree.create_dir_all(&entry.path)?,
            EntryKind::Symlink => {}
        }
    }
    // Links come last: on a disk that ignores case, a file `A` would be written through a link `a`.
    let mut links = entries
        .iter()
        .filter(|entry| entry.kind == EntryKind::Symlink);
    links.try_for_each(|link| tree.symlink(std::ffi::OsStr::from_bytes(&link.content), &link.path))
}

fn take_tree(tree: &Dir, max_bytes: u64) -> Result<Vec<Entry>, Unusable> {
    let mut gathering = Gathering::new(max_bytes);
    walk(tree, |path, metadata| {
        let (name, mode) = (path.to_string_lossy(), metadata.permissions().mode());
        if metadata.is_symlink() {
            let target = tree.read_link_contents(path)?;
            gathering.add(
                &name,
                EntryKind::Symlink,
                mode,
                target.as_os_str().as_bytes(),
            )
        } else if metadata.is_dir() {
            gathering.add(&name, EntryKind::Directory, mode, io::empty())
        } else if metadata.is_file() {
            if mode & 0o400 == 0 {
                tree.set_permissions(path, Permissions::from_mode(0o400))?;
            }
            gathering.add(&name, EntryKind::File, mode, tree.open(path)?)
        } else {
            Ok(())
        }
    })?;
    Ok(gathering.finish())
}

/// Visits everything beneath `root` without following links, up to the limit on entries.
fn walk(
    root: &Dir,
    mut visit: impl FnMut(&Path, &Metadata) -> Result<(), Unusable>,
) -> Result<(), Unusable> {
    let mut folders = vec![PathBuf::new()];
    let mut count = 0;
    while let Some(folder) = folders.pop() {
        for item in root.read_dir(Path::new(".").join(&folder))? {
            let item = item?;
            let (path, metadata) = (folder.join(item.file_name()), item.metadata()?);
            count += 1;
            if count > MAX_ENTRIES {
                return Err(Unusable::TooLarge);
            }
            visit(&path, &metadata)?;
            if metadata.is_dir() {
                folders.push(path);
            }
        }
    }
    Ok(())
}
