//! Packs a folder into a tar or zip file, and unpacks one into a sandbox.

use std::collections::HashMap;
use std::ffi::OsString;
use std::fs::File;
use std::io::{self, BufWriter, Cursor, ErrorKind, Read, Write};
use std::os::unix::ffi::OsStringExt;
use std::path::{Component, Path, PathBuf};

use cap_std::fs::{FileTypeExt, MetadataExt};
use flate2::Compression;
use flate2::read::MultiGzDecoder;
use flate2::write::GzEncoder;
use strum::EnumString;
use tar::EntryType;
use zip::write::SimpleFileOptions;
use zip::{ZipArchive, ZipWriter};

use super::volume::{Entry, MODE_BITS, parent, too_many_entries};
use super::{Files, Follow, Place};
use crate::limits::TREE_ENTRIES;

#[derive(Debug, Clone, Copy, PartialEq, Eq, EnumString)]
pub enum Format {
    #[strum(serialize = "tar.gz")]
    TarGz,
    #[strum(serialize = "zip")]
    Zip,
}

/// What a tar file keeps beyond files, folders and symbolic links.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Fidelity {
    /// Hard links and FIFOs too, for a checkpoint or snapshot.
    Exact,
    /// Hard links become files and FIFOs are left out, since clients refuse them.
    Portable,
}

/// Entries below a folder that are to be packed.
pub struct Tree<'a> {
    pub base: Place<'a>,
    pub entries: Vec<Entry>,
}

impl Tree<'_> {
    pub fn pack(&self, format: Format, file: &File) -> io::Result<()> {
        match format {
            Format::Zip => self.write_zip(file),
            Format::TarGz => {
                let mut gzip = GzEncoder::new(file, Compression::fast());
                self.write_tar(&mut gzip, Fidelity::Portable)?;
                gzip.try_finish()
            }
        }
    }

    pub fn write_tar(&self, output: impl Write, fidelity: Fidelity) -> io::Result<()> {
        let exact = fidelity == Fidelity::Exact;
        let mut tar = tar::Builder::new(BufWriter::new(output));
        let mut first_names = HashMap::new();
        for entry @ Entry { path, metadata } in &self.entries {
            let header = |kind, size| {
                let mut header = tar::Header::new_gnu();
                header.set_entry_type(kind);
                header.set_size(size);
                header.set_mode(metadata.mode() & MODE_BITS);
                header.set_mtime(metadata.mtime().try_into().unwrap_or(0));
                header.set_uid(0);
                header.set_gid(0);
                header
            };
            if metadata.is_dir() {
                tar.append_data(&mut header(EntryType::Directory, 0), path, io::empty())?;
            } else if metadata.is_symlink() {
                let target = self.target(entry)?;
                append_symlink(&mut tar, header(EntryType::Symlink, 0), path, target)?;
            } else if metadata.is_file() {
                let first = *first_names.entry(metadata.ino()).or_insert(path);
                if exact && first != path {
                    tar.append_link(&mut header(EntryType::Link, 0), path, first)?;
                } else {
                    let mut header = header(EntryType::Regular, metadata.len());
                    tar.append_data(&mut header, path, self.content(entry)?)?;
                }
            } else if exact && metadata.file_type().is_fifo() {
                tar.append_data(&mut header(EntryType::Fifo, 0), path, io::empty())?;
            }
        }
        tar.into_inner()?.flush()
    }

    fn write_zip(&self, file: &File) -> io::Result<()> {
        let mut zip = ZipWriter::new(BufWriter::new(file));
        for entry @ Entry { path, metadata } in &self.entries {
            let name = path.to_string_lossy();
            let options = SimpleFileOptions::default().unix_permissions(metadata.mode());
            if metadata.is_dir() {
                zip.add_directory(name.into_owned(), options)?;
            } else if metadata.is_symlink() {
                zip.add_symlink(name, self.target(entry)?.to_string_lossy(), options)?;
            } else if metadata.is_file() {
                zip.start_file(name, options)?;
                io::copy(&mut self.content(entry)?, &mut zip)?;
            }
        }
        zip.finish()?.flush()
    }

    /// A file's bytes, at exactly the length that was listed, even if a job is changing it.
    pub fn content(&self, entry: &Entry) -> io::Result<impl Read> {
        let file = self.base.volume.read(&self.base.path.join(&entry.path))?;
        Ok(file.chain(io::repeat(0)).take(entry.metadata.len()))
    }

    fn target(&self, entry: &Entry) -> io::Result<PathBuf> {
        let Place { volume, path } = &self.base;
        volume.read_link(&path.join(&entry.path))
    }
}

/// `append_link` would change a short target such as `a//b/.` to `a/b`, so that is set by hand.
fn append_symlink(
    tar: &mut tar::Builder<impl Write>,
    mut header: tar::Header,
    path: &Path,
    target: PathBuf,
) -> io::Result<()> {
    match header.set_link_name_literal(target.as_os_str().as_encoded_bytes()) {
        Ok(()) => tar.append_data(&mut header, path, io::empty()),
        Err(_) => tar.append_link(&mut header, path, target),
    }
}

enum Item<'a> {
    Folder,
    File {
        bytes: u64,
        content: &'a mut dyn Read,
    },
    Symlink(PathBuf),
    HardLink(PathBuf),
    Fifo,
}

impl Item<'_> {
    fn bytes(&self) -> u64 {
        match self {
            Self::File { bytes, .. } => *bytes,
            _ => 0,
        }
    }
}

/// Unpacks archives below one folder of a sandbox.
pub struct Unpacker<'a> {
    files: &'a Files<'a>,
    base: &'a Path,
    entries: usize,
    /// Unpacked so far. The disk's own count would miss files of zeros, which are stored sparse.
    bytes: u64,
    /// Folders get their modes and times last, since filling them would need or change those.
    folders: Vec<(Place<'a>, Attributes)>,
}

impl<'a> Unpacker<'a> {
    pub fn new(files: &'a Files<'a>, base: &'a Path) -> Self {
        Self {
            files,
            base,
            entries: 0,
            bytes: 0,
            folders: Vec::new(),
        }
    }

    /// Unpacks an upload. Without a format, its first bytes decide.
    pub fn unpack(self, archive: &[u8], format: Option<Format>) -> io::Result<()> {
        let is_zip = archive.starts_with(b"PK");
        match format.unwrap_or(if is_zip { Format::Zip } else { Format::TarGz }) {
            Format::TarGz if !archive.starts_with(b"\x1f\x8b") => {
                Err(io::Error::other("not a tar.gz archive"))
            }
            Format::TarGz => self.read_tar(MultiGzDecoder::new(archive)),
            Format::Zip => self.read_zip(archive),
        }
    }

    pub fn read_tar(mut self, input: impl Read) -> io::Result<()> {
        // The tar crate reads a long name whole, so the stream itself needs a bound.
        let input = input.take(2 * self.files.disk.limit_bytes);
        for entry in tar::Archive::new(input).entries()? {
            let mut entry = entry?;
            let name = entry.path()?.into_owned();
            let target = entry.link_name()?.unwrap_or_default().into_owned();
            let (mode, modified) = (entry.header().mode().ok(), entry.header().mtime().ok());
            let item = match entry.header().entry_type() {
                EntryType::Directory => Item::Folder,
                EntryType::Symlink => Item::Symlink(target),
                EntryType::Link => Item::HardLink(target),
                EntryType::Fifo => Item::Fifo,
                EntryType::Regular | EntryType::Continuous | EntryType::GNUSparse => Item::File {
                    bytes: entry.size(),
                    content: &mut entry,
                },
                _ => continue,
            };
            self.add(&name, item, Attributes { mode, modified })?;
        }
        self.finish()
    }

    fn read_zip(mut self, archive: &[u8]) -> io::Result<()> {
        const LONGEST_TARGET: u64 = 4096;
        let mut zip = ZipArchive::new(Cursor::new(archive))?;
        for index in 0..zip.len() {
            let mut entry = zip.by_index(index)?;
            let (name, mode) = (PathBuf::from(entry.name()?.as_ref()), entry.unix_mode());
            let item = if entry.is_dir() {
                Item::Folder
            } else if entry.is_symlink() {
                let mut target = Vec::new();
                (&mut entry).take(LONGEST_TARGET).read_to_end(&mut target)?;
                Item::Symlink(OsString::from_vec(target).into())
            } else {
                Item::File {
                    bytes: entry.size(),
                    content: &mut entry,
                }
            };
            let modified = None;
            self.add(&name, item, Attributes { mode, modified })?;
        }
        self.finish()
    }

    fn add(&mut self, name: &Path, item: Item, attributes: Attributes) -> io::Result<()> {
        self.entries += 1;
        if self.entries > TREE_ENTRIES {
            return Err(too_many_entries());
        }
        self.bytes = self.bytes.saturating_add(item.bytes());
        if self.bytes > self.files.disk.limit_bytes {
            return Err(self.files.full());
        }
        self.create(name, item, attributes).map_err(|error| {
            io::Error::new(error.kind(), format!("entry {}: {error}", name.display()))
        })
    }

    fn create(&mut self, name: &Path, item: Item, attributes: Attributes) -> io::Result<()> {
        let place = match item {
            Item::Folder => self.locate(name, Follow::All)?,
            _ => self.locate(name, Follow::Parents)?,
        };
        let Place { volume, path } = &place;
        self.files.reserve(item.bytes())?;
        volume.make_folders(parent(path))?;
        if volume.stat(path).is_ok_and(|found| !found.is_dir()) {
            volume.remove_file(path)?;
        }
        match item {
            Item::Folder => {
                volume.make_folders(path)?;
                // An entry for the archive's own top must not change the folder unpacked into.
                if name.file_name().is_some() && !place.is_top() {
                    self.folders.push((place, attributes));
                }
                return Ok(());
            }
            Item::HardLink(original) => {
                return volume.make_hard_link(path, &self.locate(&original, Follow::Parents)?.path);
            }
            Item::Symlink(target) => {
                volume.make_symlink(path, &target)?;
                let (mode, modified) = (None, attributes.modified);
                return Attributes { mode, modified }.apply(&place);
            }
            Item::File { bytes, content } => volume.write(path, content.take(bytes))?,
            Item::Fifo => volume.make_fifo(path)?,
        }
        attributes.apply(&place)
    }

    fn locate(&self, name: &Path, follow: Follow) -> io::Result<Place<'a>> {
        let leads_out = |part| matches!(part, Component::ParentDir | Component::RootDir);
        if name.components().any(leads_out) {
            let message = "the name leads out of the archive";
            return Err(io::Error::new(ErrorKind::InvalidInput, message));
        }
        self.files.locate(&self.base.join(name), follow)
    }

    fn finish(self) -> io::Result<()> {
        let mut deepest_first = self.folders.iter().rev();
        deepest_first.try_for_each(|(place, attributes)| attributes.apply(place))
    }
}

/// The mode and time of an entry, where the archive has them.
#[derive(Clone, Copy)]
struct Attributes {
    mode: Option<u32>,
    modified: Option<u64>,
}

impl Attributes {
    fn apply(self, Place { volume, path }: &Place) -> io::Result<()> {
        if let Some(seconds) = self.modified.and_then(|seconds| seconds.try_into().ok()) {
            volume.set_modified(path, seconds)?;
        }
        self.mode.map_or(Ok(()), |mode| volume.set_mode(path, mode))
    }
}
