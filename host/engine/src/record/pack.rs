//! Packs a large record that is no longer fresh. A week of full passes would take 1.6 GB otherwise.

use std::fs::{self, File};
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use flate2::Compression;
use flate2::read::{GzDecoder, GzEncoder};

use super::FILE_NAME;
use crate::files::replace;

pub(super) const PACKED_NAME: &str = "record.jsonl.gz";

/// A smaller record or report stays as it is.
pub(super) const LARGE_BYTES: u64 = 500_000;

/// The file of the record in this folder, packed or not. One that cannot be looked at counts, so
/// that reading it says why.
pub fn record_in(folder: &Path) -> Option<PathBuf> {
    let files = [FILE_NAME, PACKED_NAME].map(|name| folder.join(name));
    files.into_iter().find(|it| match fs::metadata(it) {
        Ok(found) => found.is_file(),
        Err(error) => !crate::files::is_absent(&error),
    })
}

/// Its large reports go, since `fuzz-host report` renders them again.
pub(super) fn pack(folder: &Path) -> io::Result<()> {
    let record = File::open(folder.join(FILE_NAME))?;
    let mut bytes = Vec::new();
    GzEncoder::new(&record, Compression::default()).read_to_end(&mut bytes)?;
    replace(&folder.join(PACKED_NAME), &bytes)?;
    let packed = File::open(folder.join(PACKED_NAME))?;
    packed.set_modified(record.metadata()?.modified()?)?;
    packed.sync_all()?;
    for entry in fs::read_dir(folder)?.flatten() {
        if entry.file_name().to_string_lossy().starts_with("report.")
            && entry.metadata()?.len() > LARGE_BYTES
        {
            fs::remove_file(entry.path())?;
        }
    }
    fs::remove_file(folder.join(FILE_NAME))
}

/// Makes a packed record an ordinary one again. Any other folder is left as it is.
pub(super) fn unpack(folder: &Path) -> io::Result<()> {
    let packed = folder.join(PACKED_NAME);
    if folder.join(FILE_NAME).exists() || !packed.is_file() {
        return Ok(());
    }
    let mut bytes = Vec::new();
    GzDecoder::new(File::open(&packed)?).read_to_end(&mut bytes)?;
    replace(&folder.join(FILE_NAME), &bytes)?;
    fs::remove_file(packed)
}
