//! Keeps compiled code and manifests on disk. Whatever goes wrong here only costs time.
//!
//! The code is native and runs unchecked, so the folder must be the user's alone, and each file
//! must match the digest that was stored with it.

use std::fs::{self, DirBuilder, File};
use std::io::{self, Read, Write};
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use super::manifest::Manifest;

/// Room for about twenty Python plugins, or a thousand in Rust.
const MAX_CACHE_BYTES: u64 = 1 << 30;
/// Above the largest manifest that a plugin may have.
const MAX_INDEX_BYTES: u64 = 4 << 20;

#[derive(Debug)]
pub(super) struct Cache {
    folder: PathBuf,
    /// Tells apart the builds of the host whose code or manifests may differ.
    build: String,
}

/// What is known of one plugin. On disk it follows a line that holds its own digest.
#[derive(Serialize, Deserialize)]
struct Index {
    plugin_sha256: String,
    code_sha256: String,
    manifest: Manifest,
}

pub(super) fn sha256(bytes: &[u8]) -> String {
    hex::encode(Sha256::digest(bytes))
}

impl Cache {
    /// `None` unless a folder can be had that only this user can write and that lies outside `plugins`.
    pub fn open(root: &Path, plugins: Option<&Path>, build: String) -> Option<Self> {
        let folder = root.join("compiled");
        DirBuilder::new()
            .recursive(true)
            .mode(0o700)
            .create(&folder)
            .ok()?;
        let folder = folder.canonicalize().ok()?;
        let metadata = folder.metadata().ok()?;
        let private =
            metadata.uid() == rustix::process::geteuid().as_raw() && metadata.mode() & 0o077 == 0;
        let among_plugins = plugins
            .and_then(|path| path.canonicalize().ok())
            .is_some_and(|path| folder.starts_with(path));
        if !private || among_plugins {
            tracing::debug!(
                "not caching in {}, which others may write to",
                folder.display()
            );
            return None;
        }
        Some(Cache { folder, build })
    }

    pub fn manifest(&self, plugin_sha256: &str) -> Option<Manifest> {
        Some(self.index(plugin_sha256)?.manifest)
    }

    /// The file that holds the plugin's code, if it is intact.
    pub fn code(&self, plugin_sha256: &str) -> Option<PathBuf> {
        let expected = self.index(plugin_sha256)?.code_sha256;
        let path = self.path(plugin_sha256, "cwasm");
        let mut file = File::open(&path).ok()?;
        // Eviction goes by this time. A read-only cache evicts nothing, so it can do without.
        let _ = file.set_modified(SystemTime::now());
        (file_sha256(&mut file).ok()? == expected).then_some(path)
    }

    pub fn store(&self, plugin_sha256: &str, code: &[u8], manifest: &Manifest) {
        let index = Index {
            plugin_sha256: plugin_sha256.to_owned(),
            code_sha256: sha256(code),
            manifest: manifest.clone(),
        };
        let stored = (|| {
            let json = serde_json::to_string(&index)?;
            let sealed = format!("{}\n{json}", sha256(json.as_bytes()));
            self.evict(MAX_CACHE_BYTES.saturating_sub(code.len() as u64))?;
            self.replace(&self.path(plugin_sha256, "cwasm"), code)?;
            self.replace(&self.path(plugin_sha256, "index"), sealed.as_bytes())
        })();
        if let Err(error) = stored {
            tracing::debug!("cannot write to {}: {error}", self.folder.display());
        }
    }

    fn index(&self, plugin_sha256: &str) -> Option<Index> {
        let file = File::open(self.path(plugin_sha256, "index")).ok()?;
        let sealed = io::read_to_string(file.take(MAX_INDEX_BYTES)).ok()?;
        let (_, json) = sealed
            .split_once('\n')
            .filter(|(seal, json)| *seal == sha256(json.as_bytes()))?;
        serde_json::from_str(json)
            .ok()
            .filter(|index: &Index| index.plugin_sha256 == plugin_sha256)
    }

    fn path(&self, plugin_sha256: &str, extension: &str) -> PathBuf {
        self.folder
            .join(format!("{plugin_sha256}-{}.{extension}", self.build))
    }

    /// Never writes in place, since another host may have the old file mapped.
    fn replace(&self, path: &Path, bytes: &[u8]) -> io::Result<()> {
        let mut file = tempfile::NamedTempFile::new_in(&self.folder)?;
        file.write_all(bytes)?;
        file.persist(path)?;
        Ok(())
    }

    /// Removes the least recently used files until `keep_bytes` are left.
    fn evict(&self, keep_bytes: u64) -> io::Result<()> {
        let mut files: Vec<_> = fs::read_dir(&self.folder)?
            .filter_map(|entry| {
                let path = entry.ok()?.path();
                let metadata = path.metadata().ok()?;
                Some((metadata.modified().ok()?, metadata.len(), path))
            })
            .collect();
        files.sort();
        let mut total = 0;
        for (_, bytes, path) in files.into_iter().rev() {
            total += bytes;
            if total > keep_bytes {
                // Another host may be evicting too.
                let _ = fs::remove_file(path);
            }
        }
        Ok(())
    }
}

fn file_sha256(file: &mut File) -> io::Result<String> {
    let mut digest = Sha256::new();
    let mut buffer = vec![0; 1 << 16];
    loop {
        match file.read(&mut buffer)? {
            0 => return Ok(hex::encode(digest.finalize())),
            read => digest.update(&buffer[..read]),
        }
    }
}

#[cfg(test)]
mod tests {
    use std::os::unix::fs::PermissionsExt;

    use super::*;

    fn filled(root: &Path) -> Cache {
        let cache = Cache::open(root, None, "build".into()).unwrap();
        for plugin in ["old", "new"] {
            cache.store(plugin, &[7; 10_000], &serde_json::from_str("[]").unwrap());
            assert!(cache.code(plugin).is_some());
        }
        cache
    }

    #[test]
    fn changed_or_swapped_files_are_misses() {
        let root = tempfile::tempdir().unwrap();
        let cache = filled(root.path());
        fs::write(cache.path("new", "cwasm"), [8; 10_000]).unwrap();
        assert_eq!(cache.code("new"), None);

        fs::copy(cache.path("old", "index"), cache.path("new", "index")).unwrap();
        assert_eq!(cache.manifest("new"), None);

        let index = fs::read_to_string(cache.path("old", "index")).unwrap();
        fs::write(cache.path("old", "index"), index.replace("[]", "[ ]")).unwrap();
        assert_eq!(cache.manifest("old"), None);
    }

    #[test]
    fn a_folder_that_others_can_write_is_not_used() {
        let root = tempfile::tempdir().unwrap();
        let folder = filled(root.path()).folder;
        assert!(Cache::open(root.path(), Some(root.path()), String::new()).is_none());
        fs::set_permissions(folder, fs::Permissions::from_mode(0o777)).unwrap();
        assert!(Cache::open(root.path(), None, String::new()).is_none());
    }

    #[test]
    fn the_least_recently_used_code_is_evicted() {
        let root = tempfile::tempdir().unwrap();
        let cache = filled(root.path());
        File::open(cache.path("old", "cwasm"))
            .unwrap()
            .set_modified(SystemTime::UNIX_EPOCH)
            .unwrap();
        cache.evict(15_000).unwrap();
        assert_eq!(
            (cache.code("old").is_some(), cache.code("new").is_some()),
            (false, true)
        );
    }
}
