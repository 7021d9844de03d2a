//! The temporary folder that holds all of one emulator's files.

use std::fs::{self, File, Permissions};
use std::io::{self, ErrorKind};
use std::os::unix::fs::{MetadataExt, PermissionsExt, chown};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use tempfile::{NamedTempFile, TempPath};

use super::volume::{TOP, Volume};
use crate::limits::IMAGE_BYTES;
use crate::os::Account;

const PREFIX: &str = "fuzz-host-emulator-";
/// Locked for as long as the folder's emulator lives. The kernel unlocks it even after `kill -9`.
const LOCK: &str = "lock";

pub struct Storage {
    path: PathBuf,
    pub owner: Option<Account>,
    image_bytes: AtomicU64,
    _lock: File,
}

impl Storage {
    /// Makes a new folder, and removes those of emulators that died.
    pub fn create() -> io::Result<Arc<Self>> {
        let owner = Account::for_commands();
        let base = base_folder(owner.is_some())?;
        remove_abandoned(&base);
        let folder = tempfile::Builder::new().prefix(PREFIX).tempdir_in(base)?;
        // The commands' account may pass through to its sandboxes; nobody else may enter.
        chown(folder.path(), None, owner.map(|owner| owner.gid))?;
        let mode = if owner.is_some() { 0o710 } else { 0o700 };
        fs::set_permissions(folder.path(), Permissions::from_mode(mode))?;
        // Locked before it gets its name, or another emulator might take this one for dead.
        let lock = NamedTempFile::new_in(folder.path())?;
        lock.as_file().lock()?;
        let lock = lock.persist(folder.path().join(LOCK))?;
        Ok(Arc::new(Self {
            path: folder.keep(),
            owner,
            image_bytes: AtomicU64::new(0),
            _lock: lock,
        }))
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    /// The whole storage, for making folders that belong to the commands' account.
    pub fn volume(&self) -> io::Result<Volume> {
        Volume::open(&self.path, self.owner)
    }

    /// A file that vanishes when it is closed.
    pub fn scratch_file(&self) -> io::Result<File> {
        tempfile::tempfile_in(&self.path)
    }

    /// Stores what `write` writes in a file, which is removed when the `Image` is dropped.
    pub fn keep_image(
        self: &Arc<Self>,
        write: impl FnOnce(&File) -> io::Result<()>,
    ) -> io::Result<Image> {
        let file = NamedTempFile::new_in(&self.path)?;
        write(file.as_file())?;
        let bytes = file.as_file().metadata()?.len();
        let total = self.image_bytes.fetch_add(bytes, Ordering::Relaxed) + bytes;
        let image = Image {
            path: file.into_temp_path(),
            bytes,
            storage: self.clone(),
        };
        if total > IMAGE_BYTES {
            let message =
                format!("all checkpoints and snapshots together would pass {IMAGE_BYTES} bytes");
            return Err(io::Error::new(ErrorKind::StorageFull, message));
        }
        Ok(image)
    }

    pub fn remove(&self) {
        remove_tree(&self.path);
    }
}

impl Drop for Storage {
    fn drop(&mut self) {
        self.remove();
    }
}

/// A saved home folder: the content of a checkpoint or snapshot, as a tar file.
pub struct Image {
    path: TempPath,
    bytes: u64,
    storage: Arc<Storage>,
}

impl Image {
    pub fn open(&self) -> io::Result<File> {
        File::open(&self.path)
    }
}

impl Drop for Image {
    fn drop(&mut self) {
        self.storage
            .image_bytes
            .fetch_sub(self.bytes, Ordering::Relaxed);
    }
}

/// Removes a folder of ours with whatever commands left in it.
pub fn remove_tree(path: &Path) {
    let cleared = Volume::open(path, None).and_then(|volume| volume.clear(Path::new(TOP)));
    match cleared.and_then(|()| fs::remove_dir(path)) {
        Err(error) if path.exists() => {
            tracing::warn!("could not remove {}: {error}", path.display())
        }
        _ => {}
    }
}

/// The system's temporary folder, or `/tmp` if the commands' account could not reach that.
fn base_folder(for_other_account: bool) -> io::Result<PathBuf> {
    let preferred = std::env::temp_dir().canonicalize()?;
    let is_open = |folder: &Path| fs::metadata(folder).is_ok_and(|found| found.mode() & 0o001 != 0);
    let reachable = !for_other_account || preferred.ancestors().all(is_open);
    Ok(if reachable { preferred } else { "/tmp".into() })
}

fn remove_abandoned(base: &Path) {
    let me = rustix::process::geteuid().as_raw();
    for entry in fs::read_dir(base).into_iter().flatten().flatten() {
        if entry.file_name().to_string_lossy().starts_with(PREFIX)
            && entry
                .metadata()
                .is_ok_and(|found| found.is_dir() && found.uid() == me)
            && let Ok(lock) = File::open(entry.path().join(LOCK))
            && lock.try_lock().is_ok()
        {
            remove_tree(&entry.path());
        }
    }
}
