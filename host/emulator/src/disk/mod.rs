//! A sandbox's files: its home and `/tmp`, addressed by the paths that its commands see.

mod archive;
mod storage;
mod volume;

use std::collections::HashSet;
use std::ffi::OsString;
use std::io::{self, BufReader, ErrorKind};
use std::path::{Component, Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use cap_std::fs::MetadataExt;
use parking_lot::Mutex;
use rustix::io::Errno;

use self::archive::Fidelity;
pub use self::archive::{Format, Tree, Unpacker};
pub use self::storage::{Image, Storage};
pub use self::volume::{Entry, MODE_BITS, parent};
use self::volume::{TOP, Volume};
use super::limits::LINK_HOPS;
use super::support::blocking;

pub const HOME: &str = "/home/agentuity";
const TMP: &str = "/tmp";
/// What an entry costs beyond its content, so that empty files count too.
const ENTRY_BYTES: u64 = 4096;
/// A sandbox is measured again once the host's free space has fallen by this much.
const REMEASURE_BYTES: u64 = 8 << 20;

pub struct Disk {
    storage: Arc<Storage>,
    folder: PathBuf,
    keeps_tmp: bool,
    pub limit_bytes: u64,
    used_bytes: AtomicU64,
    /// The most free space that the host has had since the last measurement.
    host_free_bytes: AtomicU64,
    /// Held during each operation, so that a restore is never seen half done.
    turn: Mutex<()>,
}

impl Disk {
    pub fn create(
        storage: &Arc<Storage>,
        name: &str,
        limit_bytes: u64,
        keeps_tmp: bool,
    ) -> io::Result<Arc<Self>> {
        let volume = storage.volume()?;
        for folder in ["home", "tmp"] {
            volume.make_folders(&Path::new(TOP).join(name).join(folder))?;
        }
        Ok(Arc::new(Self {
            storage: storage.clone(),
            folder: storage.path().join(name),
            keeps_tmp,
            limit_bytes,
            used_bytes: AtomicU64::new(0),
            host_free_bytes: AtomicU64::new(free_bytes(storage.path())),
            turn: Mutex::new(()),
        }))
    }

    /// Where the home is on the host.
    pub fn home(&self) -> PathBuf {
        self.folder.join("home")
    }

    /// Where `/tmp` is on the host, if it outlives a command.
    pub fn tmp(&self) -> Option<PathBuf> {
        self.keeps_tmp.then(|| self.folder.join("tmp"))
    }

    /// Works on the files, on a thread of its own.
    pub async fn run<T: Send + 'static>(
        self: &Arc<Self>,
        work: impl FnOnce(&Files) -> io::Result<T> + Send + 'static,
    ) -> io::Result<T> {
        let disk = self.clone();
        blocking(move || disk.with(work)).await
    }

    /// Works on the files, blocking.
    pub fn with<T>(&self, work: impl FnOnce(&Files) -> io::Result<T>) -> io::Result<T> {
        let _turn = self.turn.lock();
        let open = |path: PathBuf| Volume::open(&path, self.storage.owner);
        work(&Files {
            disk: self,
            home: open(self.home())?,
            tmp: self.tmp().map(open).transpose()?,
        })
    }

    /// The space in use. Walking the tree is slow, so unless `afresh` that is done only if the
    /// host's free space has fallen or the sandbox was full.
    pub async fn used_bytes(self: &Arc<Self>, afresh: bool) -> u64 {
        let known = self.used_bytes.load(Relaxed);
        let free = free_bytes(self.storage.path());
        let most_free = self.host_free_bytes.fetch_max(free, Relaxed);
        let lost = most_free.saturating_sub(free);
        if afresh || known >= self.limit_bytes || lost >= REMEASURE_BYTES {
            return self.run(|files| Ok(files.measure())).await.unwrap_or(known);
        }
        known
    }

    pub fn remove(&self) {
        let _turn = self.turn.lock();
        storage::remove_tree(&self.folder);
    }
}

/// Free space and free inodes of the host, as one figure.
fn free_bytes(path: &Path) -> u64 {
    rustix::fs::statvfs(path).map_or(0, |it| {
        it.f_bfree * it.f_frsize + it.f_ffree.min(u32::MAX.into()) * ENTRY_BYTES
    })
}

/// Which symbolic links in a path are followed.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Follow {
    All,
    /// All but the last component, as when removing it.
    Parents,
}

/// A path inside a volume.
pub struct Place<'a> {
    pub volume: &'a Volume,
    pub path: PathBuf,
}

impl Place<'_> {
    pub fn is_top(&self) -> bool {
        self.path == Path::new(TOP)
    }
}

/// A sandbox's files, open for one operation.
pub struct Files<'a> {
    disk: &'a Disk,
    home: Volume,
    tmp: Option<Volume>,
}

impl Files<'_> {
    /// Resolves a path as a command would, so an absolute link starts at the sandbox's root and
    /// never at the host's. A relative path starts at the home.
    pub fn locate(&self, path: &Path, follow: Follow) -> io::Result<Place<'_>> {
        let mut pending = components(&Path::new(HOME).join(path));
        let mut reached = PathBuf::new();
        let mut hops = 0;
        while let Some(part) = pending.pop() {
            if part == ".." {
                reached.pop();
                continue;
            }
            reached.push(part);
            if (follow == Follow::All || !pending.is_empty())
                && let Some(place) = self.place(&reached)
                && let Ok(target) = place.volume.read_link(&place.path)
            {
                hops += 1;
                if hops > LINK_HOPS {
                    return Err(Errno::LOOP.into());
                }
                reached.pop();
                pending.extend(components(&target));
            }
        }
        self.place(&reached).ok_or_else(|| {
            let message =
                format!("no such path in the sandbox's own storage, which is under {HOME}");
            io::Error::new(ErrorKind::PermissionDenied, message)
        })
    }

    fn place(&self, absolute: &Path) -> Option<Place<'_>> {
        let (volume, rest) = match absolute.strip_prefix(HOME) {
            Ok(rest) => (&self.home, rest),
            Err(_) => (self.tmp.as_ref()?, absolute.strip_prefix(TMP).ok()?),
        };
        Some(Place {
            volume,
            path: Path::new(TOP).join(rest),
        })
    }

    pub fn write(&self, path: &Path, content: &[u8], make_parents: bool) -> io::Result<()> {
        let Place { volume, path } = self.locate(path, Follow::All)?;
        self.reserve(content.len() as u64)?;
        if make_parents {
            volume.make_folders(parent(&path))?;
        }
        volume.write(&path, content)
    }

    pub fn make_folders(&self, path: &Path) -> io::Result<()> {
        let Place { volume, path } = self.locate(path, Follow::All)?;
        self.reserve(0)?;
        volume.make_folders(&path)
    }

    /// All that is below a folder, or a single file, ready to be packed.
    pub fn tree(&self, path: &Path) -> io::Result<Tree<'_>> {
        let Place { volume, path } = self.locate(path, Follow::All)?;
        let (entries, path) = match (volume.stat(&path)?, path.file_name().map(PathBuf::from)) {
            (metadata, Some(name)) if !metadata.is_dir() => {
                let entry = Entry {
                    path: name,
                    metadata,
                };
                (vec![entry], parent(&path).into())
            }
            _ => (volume.walk(&path, true)?, path),
        };
        // Sparse files and hard links are small on disk, but have their full size in an archive.
        let sizes = entries.iter().map(|entry| entry.metadata.len());
        if sizes.fold(0, u64::saturating_add) > self.disk.limit_bytes {
            return Err(self.full());
        }
        let base = Place { volume, path };
        Ok(Tree { base, entries })
    }

    /// Saves the home with its modes, times, links, FIFOs and empty folders.
    pub fn save(&self) -> io::Result<Image> {
        let tree = self.tree(Path::new(HOME))?;
        let write = |file: &std::fs::File| tree.write_tar(file, Fidelity::Exact);
        self.disk.storage.keep_image(write)
    }

    /// Makes the home what it was when `image` was saved. The folder itself stays, since running
    /// jobs have it mounted.
    pub fn restore(&self, image: &Image) -> io::Result<()> {
        let saved = BufReader::new(image.open()?);
        self.home.clear(Path::new(TOP))?;
        Unpacker::new(self, Path::new(HOME)).read_tar(saved)
    }

    /// Counts a new entry of this size against the limit.
    fn reserve(&self, bytes: u64) -> io::Result<()> {
        let cost = bytes.saturating_add(ENTRY_BYTES);
        let fits = |used: u64| used.saturating_add(cost) <= self.disk.limit_bytes;
        if !fits(self.disk.used_bytes.load(Relaxed)) && !fits(self.measure()) {
            return Err(self.full());
        }
        self.disk.used_bytes.fetch_add(cost, Relaxed);
        Ok(())
    }

    /// Measures the space in use. A tree too deep or wide to walk counts as well over the limit.
    fn measure(&self) -> u64 {
        let free = free_bytes(self.disk.storage.path());
        self.disk.host_free_bytes.store(free, Relaxed);
        let of = |volume: &Volume| {
            let Ok(entries) = volume.walk(Path::new(TOP), true) else {
                return 2 * self.disk.limit_bytes;
            };
            let mut seen = HashSet::new();
            let distinct = entries
                .iter()
                .filter(|entry| seen.insert(entry.metadata.ino()));
            distinct
                .map(|entry| (entry.metadata.blocks() * 512).max(ENTRY_BYTES))
                .sum()
        };
        let used = of(&self.home) + self.tmp.as_ref().map_or(0, of);
        self.disk.used_bytes.store(used, Relaxed);
        used
    }

    fn full(&self) -> io::Error {
        let limit = self.disk.limit_bytes;
        let message = format!("that is more than the sandbox's disk of {limit} bytes holds");
        io::Error::new(ErrorKind::StorageFull, message)
    }
}

/// The components of a path, last first.
fn components(path: &Path) -> Vec<OsString> {
    let parts = path.components().filter(|part| *part != Component::CurDir);
    parts.rev().map(|part| part.as_os_str().into()).collect()
}
