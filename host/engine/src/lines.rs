//! Append-only files of JSON lines, which records and journals both are.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::os::unix::fs::FileExt;
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

/// Far above any line that fuzz-host writes, so that a wrong file cannot fill memory.
const MAX_LINE_BYTES: u64 = 64 << 20;

/// Writes a line in one call, so that only a kill or a full disk can cut it short.
pub fn append(mut file: &File, value: &impl Serialize) -> io::Result<()> {
    let mut line = serde_json::to_vec(value)?;
    line.push(b'\n');
    file.write_all(&line)
}

/// Ends a last line that was cut short, so that what is appended next stands on its own.
pub fn end_last_line(mut file: &File) -> io::Result<()> {
    let mut last = *b"\n";
    if let Some(offset) = file.metadata()?.len().checked_sub(1) {
        file.read_exact_at(&mut last, offset)?;
    }
    if last == *b"\n" {
        Ok(())
    } else {
        file.write_all(b"\n")
    }
}

/// Hands over each line in order, and passes over those that a kill or a full disk cut short.
///
/// The first line is an object whose only value has a `format_version`, of at most `newest`.
pub fn read<T: DeserializeOwned>(
    path: &Path,
    newest: u32,
    mut each: impl FnMut(T) -> Result<()>,
) -> Result<()> {
    let file = File::open(path).with_context(|| format!("cannot read {}", path.display()))?;
    let mut reader = BufReader::new(file);
    let mut line = Vec::new();
    for number in 1.. {
        line.clear();
        if reader
            .by_ref()
            .take(MAX_LINE_BYTES)
            .read_until(b'\n', &mut line)?
            == 0
        {
            break;
        }
        let place = || format!("{}, line {number}", path.display());
        ensure!(
            (line.len() as u64) < MAX_LINE_BYTES,
            "{} is longer than {MAX_LINE_BYTES} bytes",
            place()
        );
        let text = line
            .strip_prefix("\u{feff}".as_bytes())
            .unwrap_or(&line)
            .trim_ascii();
        if number == 1 {
            check_version(text, newest).with_context(place)?;
        }
        match serde_json::from_slice(text) {
            Ok(value) => each(value).with_context(place)?,
            Err(error) if error.is_eof() => {}
            Err(error) => bail!("{} is damaged: {error}", place()),
        }
    }
    Ok(())
}

fn check_version(first_line: &[u8], newest: u32) -> Result<()> {
    let header: Value = serde_json::from_slice(first_line).unwrap_or_default();
    let version = header
        .as_object()
        .and_then(|header| header.values().next()?.get("format_version")?.as_u64());
    match version {
        None => bail!("it has no format version, so fuzz-host did not write it"),
        Some(version) if version > newest.into() => {
            bail!(
                "it has format version {version} and this fuzz-host reads up to {newest}; upgrade fuzz-host"
            )
        }
        Some(_) => Ok(()),
    }
}
