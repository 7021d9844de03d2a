//! Archives to and from entries, all in memory. Nothing here touches the disk.

use std::collections::BTreeMap;
use std::io::{self, Cursor, Read, Write};

use flate2::Compression;
use flate2::read::MultiGzDecoder;
use flate2::write::GzEncoder;
use zip::write::SimpleFileOptions;

use crate::command::{Ending, Entry, EntryKind, Format, Reply, ReplyError};

/// Far more than an action makes, and few enough to walk many times a second.
pub(super) const MAX_ENTRIES: usize = 20_000;
/// Room in a tar for headers, long names and padding, beyond the bytes of its files.
const TAR_OVERHEAD_BYTES: u64 = MAX_ENTRIES as u64 * 2048;
/// Any fixed time will do. Some tools warn about zero.
const MODIFIED_UNIX_S: u64 = 1_700_000_000;

/// Why a download gives no entries.
#[derive(Debug, thiserror::Error)]
pub(super) enum Unusable {
    #[error("it is too large")]
    TooLarge,
    #[error(transparent)]
    Unreadable(#[from] io::Error),
}

impl Unusable {
    /// Turns the reply of a call that claimed success into this failure.
    pub fn fail(self, reply: &mut Reply) {
        reply.json = None;
        match self {
            Unusable::TooLarge => reply.ending = Ending::TooLarge,
            Unusable::Unreadable(cause) => {
                reply.error = Some(ReplyError {
                    message: format!("The download succeeded but cannot be read: {cause}"),
                    code: Some("UNREADABLE_DOWNLOAD".to_owned()),
                    ..ReplyError::default()
                });
            }
        }
    }
}

/// Entries being gathered within a limit, which their paths count towards.
pub(super) struct Gathering {
    entries: BTreeMap<String, Entry>,
    count: usize,
    bytes_left: u64,
}

impl Gathering {
    pub fn new(max_bytes: u64) -> Self {
        Gathering {
            entries: BTreeMap::new(),
            count: 0,
            bytes_left: max_bytes,
        }
    }

    pub fn add(
        &mut self,
        path: &str,
        kind: EntryKind,
        mode: u32,
        source: impl Read,
    ) -> Result<(), Unusable> {
        let path = tidy(path);
        let mut content = Vec::new();
        source
            .take(self.bytes_left.saturating_add(1))
            .read_to_end(&mut content)?;
        self.count += 1;
        self.bytes_left = self
            .bytes_left
            .checked_sub((path.len() + content.len()) as u64)
            .filter(|_| self.count <= MAX_ENTRIES)
            .ok_or(Unusable::TooLarge)?;
        // The archive's own root is no entry.
        if !path.is_empty() {
            let mode = if kind == EntryKind::Symlink {
                0o777
            } else {
                mode & 0o7777
            };
            self.entries.insert(
                path.to_owned(),
                Entry {
                    path: path.to_owned(),
                    kind,
                    mode,
                    content,
                },
            );
        }
        Ok(())
    }

    /// In the order of their paths.
    pub fn finish(self) -> Vec<Entry> {
        self.entries.into_values().collect()
    }
}

fn tidy(path: &str) -> &str {
    match path.trim_start_matches("./").trim_end_matches('/') {
        "." => "",
        path => path,
    }
}

pub(super) fn unpack(
    archive: &[u8],
    format: Format,
    max_bytes: u64,
) -> Result<Vec<Entry>, Unusable> {
    let mut gathering = Gathering::new(max_bytes);
    match format {
        Format::Zip => unpack_zip(archive, &mut gathering)?,
        Format::TarGz => {
            // The tar reader holds long names in memory, so the whole stream is bounded too.
            let mut stream =
                MultiGzDecoder::new(archive).take(max_bytes.saturating_add(TAR_OVERHEAD_BYTES));
            let outcome = unpack_tar(&mut stream, &mut gathering);
            if stream.limit() == 0 {
                return Err(Unusable::TooLarge);
            }
            outcome?;
        }
    }
    Ok(gathering.finish())
}

fn unpack_tar(stream: &mut impl Read, gathering: &mut Gathering) -> Result<(), Unusable> {
    for item in tar::Archive::new(&mut *stream).entries()? {
        let item = item?;
        let path = String::from_utf8_lossy(&item.path_bytes()).into_owned();
        let target = item.link_name_bytes().unwrap_or_default().into_owned();
        let mode = item.header().mode()?;
        match item.header().entry_type() {
            tar::EntryType::Regular => gathering.add(&path, EntryKind::File, mode, item)?,
            tar::EntryType::Directory => {
                gathering.add(&path, EntryKind::Directory, mode, io::empty())?
            }
            tar::EntryType::Symlink => {
                gathering.add(&path, EntryKind::Symlink, mode, &target[..])?
            }
            tar::EntryType::Link => {
                let original = gathering
                    .entries
                    .get(tidy(&String::from_utf8_lossy(&target)));
                let missing = || io::Error::other(format!("{path:?} is a hard link to nothing"));
                let original = original.cloned().ok_or_else(missing)?;
                gathering.add(&path, original.kind, original.mode, &original.content[..])?;
            }
            // An entry has no kind for a pipe or a device.
            _ => {}
        }
    }
    // The checksum is only verified at the end of the stream.
    io::copy(stream, &mut io::sink())?;
    Ok(())
}

fn unpack_zip(archive: &[u8], gathering: &mut Gathering) -> Result<(), Unusable> {
    let mut zip = zip::ZipArchive::new(Cursor::new(archive)).map_err(io::Error::from)?;
    for index in 0..zip.len() {
        let item = zip.by_index(index).map_err(io::Error::from)?;
        let path = String::from_utf8_lossy(item.name_raw()).into_owned();
        let (kind, usual_mode) = match (item.is_dir(), item.is_symlink()) {
            (true, _) => (EntryKind::Directory, 0o755),
            (_, true) => (EntryKind::Symlink, 0o777),
            _ => (EntryKind::File, 0o644),
        };
        gathering.add(&path, kind, item.unix_mode().unwrap_or(usual_mode), item)?;
    }
    Ok(())
}

pub(super) fn pack(entries: &[Entry], format: Format) -> io::Result<Vec<u8>> {
    match format {
        Format::TarGz => pack_tar(entries),
        Format::Zip => pack_zip(entries),
    }
}

fn pack_tar(entries: &[Entry]) -> io::Result<Vec<u8>> {
    let mut tar = tar::Builder::new(GzEncoder::new(Vec::new(), Compression::fast()));
    for entry in entries {
        let (kind, content) = match entry.kind {
            EntryKind::File => (tar::EntryType::Regular, &entry.content[..]),
            EntryKind::Directory => (tar::EntryType::Directory, &[][..]),
            EntryKind::Symlink => (tar::EntryType::Symlink, &[][..]),
        };
        let mut header = tar::Header::new_gnu();
        header.set_entry_type(kind);
        header.set_mode(entry.mode & 0o777);
        header.set_size(content.len() as u64);
        header.set_mtime(MODIFIED_UNIX_S);
        header.set_uid(0);
        header.set_gid(0);
        if entry.kind == EntryKind::Symlink {
            tar.append_link(
                &mut header,
                &entry.path,
                &*String::from_utf8_lossy(&entry.content),
            )?;
        } else {
            tar.append_data(&mut header, &entry.path, content)?;
        }
    }
    tar.into_inner()?.finish()
}

fn pack_zip(entries: &[Entry]) -> io::Result<Vec<u8>> {
    let mut zip = zip::ZipWriter::new(Cursor::new(Vec::new()));
    for entry in entries {
        let options = SimpleFileOptions::default().unix_permissions(entry.mode & 0o777);
        match entry.kind {
            EntryKind::File => {
                zip.start_file(&entry.path, options)?;
                zip.write_all(&entry.content)?;
            }
            EntryKind::Directory => zip.add_directory(entry.path.as_str(), options)?,
            EntryKind::Symlink => {
                zip.add_symlink(
                    &entry.path,
                    String::from_utf8_lossy(&entry.content),
                    options,
                )?;
            }
        }
    }
    Ok(zip.finish()?.into_inner())
}

#[cfg(test)]
mod tests {
    use super::*;

    const FORMATS: [Format; 2] = [Format::TarGz, Format::Zip];

    fn entry(path: &str, kind: EntryKind, mode: u32, content: &[u8]) -> Entry {
        Entry {
            path: path.to_owned(),
            kind,
            mode,
            content: content.to_vec(),
        }
    }

    #[test]
    fn entries_survive_a_round_trip() {
        let entries = [
            entry("a", EntryKind::Directory, 0o750, b""),
            entry(
                &format!("a/{}", "é".repeat(120)),
                EntryKind::File,
                0o755,
                b"\0\xff",
            ),
            entry("empty", EntryKind::File, 0o600, b""),
            entry("link", EntryKind::Symlink, 0o777, b"/nowhere"),
        ];
        for format in FORMATS {
            let archive = pack(&entries, format).unwrap();
            assert_eq!(unpack(&archive, format, 1000).unwrap(), entries, "{format}");
        }
    }

    #[test]
    fn a_bomb_is_too_large() {
        let zeros = [entry("zeros", EntryKind::File, 0o644, &vec![0; 1 << 20])];
        for format in FORMATS {
            let archive = pack(&zeros, format).unwrap();
            assert!(archive.len() < 1 << 16);
            assert!(matches!(
                unpack(&archive, format, 1 << 16),
                Err(Unusable::TooLarge)
            ));
        }
    }

    #[test]
    fn too_many_entries_are_too_large_even_when_empty() {
        let mut gathering = Gathering::new(u64::MAX);
        let mut add = || gathering.add("same", EntryKind::File, 0, io::empty());
        assert!((0..MAX_ENTRIES).all(|_| add().is_ok()));
        assert!(matches!(add(), Err(Unusable::TooLarge)));
    }

    #[test]
    fn a_cut_off_archive_is_unreadable() {
        for format in FORMATS {
            let archive = pack(&[entry("f", EntryKind::File, 0o644, b"text")], format).unwrap();
            let outcome = unpack(&archive[..archive.len() - 4], format, 1000);
            assert!(matches!(outcome, Err(Unusable::Unreadable(_))), "{format}");
        }
    }
}
