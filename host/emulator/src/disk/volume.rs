//! One folder that commands can write to, and safe operations inside it.
//!
//! Commands may have put anything here, and may be changing it now. Every path goes through
//! cap-std, so the worst that a race can do is to reach another file of the same volume.

use std::ffi::{OsStr, OsString};
use std::fs::{self, File};
use std::io::{self, ErrorKind, Read, Seek, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use cap_std::ambient_authority;
use cap_std::fs::{Dir, Metadata, MetadataExt, OpenOptions, OpenOptionsExt, Permissions};
use rustix::fs::{AtFlags, Gid, OFlags, Timespec, Timestamps, Uid, chownat, utimensat};

use crate::limits::TREE_ENTRIES;
use crate::os::{self, Account};

/// The path of a volume's top. Every other path in it starts with this.
pub const TOP: &str = ".";
pub const MODE_BITS: u32 = 0o7777;
const FOLDER_MODE: u32 = 0o755;
const FILE_MODE: u32 = 0o644;
const OWNER_ALL: u32 = 0o700;

/// A file, folder or link below a folder that was walked.
pub struct Entry {
    /// Relative to that folder.
    pub path: PathBuf,
    pub metadata: Metadata,
}

pub struct Volume {
    dir: Dir,
    owner: Option<Account>,
}

impl Volume {
    /// Opens a folder whose own path no command can change, and undoes a `chmod 000` of it.
    pub fn open(path: &Path, owner: Option<Account>) -> io::Result<Self> {
        let mode = fs::metadata(path)?.permissions().mode();
        if mode & OWNER_ALL != OWNER_ALL {
            fs::set_permissions(path, fs::Permissions::from_mode(mode | OWNER_ALL))?;
        }
        Ok(Self {
            dir: Dir::open_ambient_dir(path, ambient_authority())?,
            owner,
        })
    }

    /// Describes an entry itself, not what it links to.
    pub fn stat(&self, path: &Path) -> io::Result<Metadata> {
        self.unlocked(parent(path), || self.dir.symlink_metadata(path))
    }

    pub fn read_link(&self, path: &Path) -> io::Result<PathBuf> {
        self.unlocked(parent(path), || self.dir.read_link_contents(path))
    }

    pub fn read(&self, path: &Path) -> io::Result<File> {
        self.open_regular(path, OpenOptions::new().read(true))
    }

    /// Replaces a file's content, leaving holes where it is all zeros. A file that exists keeps
    /// its mode.
    pub fn write(&self, path: &Path, mut content: impl Read) -> io::Result<()> {
        const BLOCK_BYTES: usize = 64 * 1024;
        static HOLE: [u8; BLOCK_BYTES] = [0; BLOCK_BYTES];
        let is_new = self.stat(path).is_err();
        let mut options = OpenOptions::new();
        let mut file = self.open_regular(path, options.write(true).create(true).truncate(true))?;
        if is_new {
            self.chown(path)?;
            file.set_permissions(fs::Permissions::from_mode(FILE_MODE))?;
        }
        let mut block = vec![0; BLOCK_BYTES];
        loop {
            match content.read(&mut block)? {
                0 => break,
                read if block[..read] == HOLE[..read] => file.seek_relative(read as i64)?,
                read => file.write_all(&block[..read])?,
            }
        }
        let length = file.stream_position()?;
        file.set_len(length)
    }

    pub fn make_folder(&self, path: &Path) -> io::Result<()> {
        self.unlocked(parent(path), || self.dir.create_dir(path))?;
        self.chown(path)?;
        self.set_mode(path, FOLDER_MODE)
    }

    /// Makes a folder and its parents, unless they exist.
    pub fn make_folders(&self, path: &Path) -> io::Result<()> {
        let is_folder = |path: &&Path| self.stat(path).is_ok_and(|found| found.is_dir());
        let missing: Vec<_> = ancestors(path)
            .take_while(|path| !is_folder(path))
            .collect();
        missing
            .into_iter()
            .rev()
            .try_for_each(|folder| match self.make_folder(folder) {
                Err(error) if error.kind() == ErrorKind::AlreadyExists && folder != path => {
                    Err(ErrorKind::NotADirectory.into())
                }
                made => made,
            })
    }

    pub fn make_symlink(&self, path: &Path, target: &Path) -> io::Result<()> {
        self.unlocked(parent(path), || self.dir.symlink_contents(target, path))?;
        self.chown(path)
    }

    pub fn make_hard_link(&self, path: &Path, original: &Path) -> io::Result<()> {
        self.unlocked(parent(path), || {
            self.dir.hard_link(original, &self.dir, path)
        })
    }

    pub fn make_fifo(&self, path: &Path) -> io::Result<()> {
        self.in_parent(path, |folder, name| os::make_fifo(folder, name))?;
        self.chown(path)
    }

    pub fn set_mode(&self, path: &Path, mode: u32) -> io::Result<()> {
        self.unlocked(parent(path), || chmod(&self.dir, path, mode))
    }

    pub fn set_modified(&self, path: &Path, unix_seconds: i64) -> io::Result<()> {
        let time = Timespec {
            tv_sec: unix_seconds,
            tv_nsec: 0,
        };
        let times = Timestamps {
            last_access: time,
            last_modification: time,
        };
        self.in_parent(path, |folder, name| {
            Ok(utimensat(folder, name, &times, AtFlags::SYMLINK_NOFOLLOW)?)
        })
    }

    pub fn remove_file(&self, path: &Path) -> io::Result<()> {
        self.unlocked(parent(path), || self.dir.remove_file(path))
    }

    pub fn remove_empty_folder(&self, path: &Path) -> io::Result<()> {
        self.unlocked(parent(path), || self.dir.remove_dir(path))
    }

    /// Removes all that a folder holds, however deep or locked.
    ///
    /// Subfolders are moved up to `path` before they are emptied, so the depth costs neither
    /// stack nor open files.
    pub fn clear(&self, path: &Path) -> io::Result<()> {
        /// Without a bound, a command that keeps making folders could keep this going for ever.
        const MOST_FOLDERS: usize = 100 * TREE_ENTRIES;
        self.unlocked(path, || {
            let top = self.dir.open_dir(path)?;
            let mut pending = empty_into(&top, &top)?;
            for _ in 0..MOST_FOLDERS {
                let Some(name) = pending.pop() else {
                    return Ok(());
                };
                pending.extend(empty_into(&top.open_dir(&name)?, &top)?);
                top.remove_dir(&name)?;
            }
            Err(ErrorKind::DirectoryNotEmpty.into())
        })
    }

    /// Lists a folder, and with `deep` all that is below it, with parents before their children.
    /// Links are not followed.
    pub fn walk(&self, path: &Path, deep: bool) -> io::Result<Vec<Entry>> {
        let mut entries = self.list(path, Path::new(""))?;
        let mut next = 0;
        while deep && let Some(entry) = entries.get(next) {
            next += 1;
            if entry.metadata.is_dir() {
                match self.list(path, &entry.path) {
                    Ok(children) => entries.extend(children),
                    // A running command has removed or replaced it.
                    Err(error) if error.kind() == ErrorKind::NotFound => {}
                    Err(error) if error.kind() == ErrorKind::NotADirectory => {}
                    Err(error) => return Err(error),
                }
            }
            if entries.len() > TREE_ENTRIES {
                return Err(too_many_entries());
            }
        }
        entries.sort_by(|a, b| a.path.cmp(&b.path));
        Ok(entries)
    }

    fn list(&self, base: &Path, folder: &Path) -> io::Result<Vec<Entry>> {
        let path = base.join(folder);
        self.unlocked(&path, || {
            let mut entries = Vec::new();
            for child in self.dir.read_dir(&path)? {
                let child = child?;
                match child.metadata() {
                    _ if entries.len() == TREE_ENTRIES => return Err(too_many_entries()),
                    Ok(metadata) => entries.push(Entry {
                        path: folder.join(child.file_name()),
                        metadata,
                    }),
                    Err(error) if error.kind() == ErrorKind::NotFound => {}
                    Err(error) => return Err(error),
                }
            }
            Ok(entries)
        })
    }

    /// Opens without blocking, since opening a FIFO would otherwise wait for its other end.
    fn open_regular(&self, path: &Path, options: &mut OpenOptions) -> io::Result<File> {
        options.custom_flags(OFlags::NONBLOCK.bits().cast_signed());
        let file = self
            .unlocked(path, || self.dir.open_with(path, options))?
            .into_std();
        match file.metadata()? {
            found if found.is_file() => Ok(file),
            found if found.is_dir() => Err(ErrorKind::IsADirectory.into()),
            _ => Err(io::Error::other("not a regular file")),
        }
    }

    /// Hands a new entry to the account that commands run as.
    fn chown(&self, path: &Path) -> io::Result<()> {
        let Some(owner) = self.owner else {
            return Ok(());
        };
        let (uid, gid) = (Uid::from_raw(owner.uid), Gid::from_raw(owner.gid));
        self.in_parent(path, |folder, name| {
            let flags = AtFlags::SYMLINK_NOFOLLOW;
            Ok(chownat(folder, name, Some(uid), Some(gid), flags)?)
        })
    }

    /// Makes a system call that cap-std lacks. It gets the opened parent folder and the entry's
    /// name, so that it cannot follow a link out of the volume.
    fn in_parent(
        &self,
        path: &Path,
        call: impl Fn(&Dir, &OsStr) -> io::Result<()>,
    ) -> io::Result<()> {
        let name = path.file_name().ok_or(ErrorKind::InvalidInput)?;
        self.unlocked(parent(path), || {
            call(&self.dir.open_dir(parent(path))?, name)
        })
    }

    /// Runs `operation` whatever the modes say, as root could. If it is denied, the owner gets full
    /// permissions on `path` and the folders above it for a second try.
    fn unlocked<T>(&self, path: &Path, operation: impl Fn() -> io::Result<T>) -> io::Result<T> {
        match operation() {
            Err(error) if error.kind() == ErrorKind::PermissionDenied => {}
            result => return result,
        }
        let mut locked = Vec::new();
        for ancestor in ancestors(path).collect::<Vec<_>>().into_iter().rev() {
            let Ok(found) = self.dir.symlink_metadata(ancestor) else {
                break;
            };
            if found.mode() & OWNER_ALL != OWNER_ALL
                && chmod(&self.dir, ancestor, found.mode() | OWNER_ALL).is_ok()
            {
                locked.push((ancestor, found.mode()));
            }
        }
        let result = operation();
        for (ancestor, mode) in locked.into_iter().rev() {
            // This fails only if a command has removed the entry meanwhile.
            let _ = chmod(&self.dir, ancestor, mode);
        }
        result
    }
}

/// The folder that holds `path`. For the top, that is the top.
pub fn parent(path: &Path) -> &Path {
    ancestors(path).nth(1).unwrap_or(Path::new(TOP))
}

pub fn too_many_entries() -> io::Error {
    let message = format!("more than {TREE_ENTRIES} entries");
    io::Error::new(ErrorKind::FileTooLarge, message)
}

/// `path` and the folders above it, up to the top.
fn ancestors(path: &Path) -> impl Iterator<Item = &Path> {
    path.ancestors()
        .filter(|ancestor| !ancestor.as_os_str().is_empty())
}

fn chmod(dir: &Dir, path: impl AsRef<Path>, mode: u32) -> io::Result<()> {
    let permissions = fs::Permissions::from_mode(mode & MODE_BITS);
    dir.set_permissions(path, Permissions::from_std(permissions))
}

/// Empties `folder` by removing its files and moving its subfolders to `top`, under the names
/// that it returns.
fn empty_into(folder: &Dir, top: &Dir) -> io::Result<Vec<OsString>> {
    let mut moved = Vec::new();
    for entry in folder.entries()?.collect::<io::Result<Vec<_>>>()? {
        let name = entry.file_name();
        let found = entry.metadata()?;
        if !found.is_dir() {
            folder.remove_file(name)?;
            continue;
        }
        if found.mode() & OWNER_ALL != OWNER_ALL {
            chmod(folder, &name, OWNER_ALL)?;
        }
        let unique = OsString::from(format!(".removed-{:016x}", rand::random::<u64>()));
        folder.rename(name, top, &unique)?;
        moved.push(unique);
    }
    Ok(moved)
}
