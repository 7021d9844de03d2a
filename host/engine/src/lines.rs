//! Append-only files of JSON lines, which records and journals both are.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::os::unix::fs::FileExt;
use std::path::Path;

use anyhow::{Context, Result, bail};
use flate2::read::GzDecoder;
use serde::Serialize;
use serde::de::{DeserializeOwned, IgnoredAny};
use serde_json::Value;

/// A line may have any length. Past this, it is read on only while it is still JSON, so that a
/// wrong file cannot fill memory.
const UNCHECKED_BYTES: u64 = 64 << 20;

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

/// Hands over each line in order, and `None` for one that a kill or a full disk cut short.
///
/// The first line is an object whose only value has a `format_version`, of at most `newest`. A
/// file whose name ends in `.gz` is unpacked as it is read.
pub fn read<T: DeserializeOwned>(
    path: &Path,
    newest: u32,
    mut each: impl FnMut(Option<T>) -> Result<()>,
) -> Result<()> {
    let file = File::open(path).with_context(|| format!("cannot read {}", path.display()))?;
    let mut reader = BufReader::new(match path.extension() == Some("gz".as_ref()) {
        true => Box::new(GzDecoder::new(file)) as Box<dyn Read>,
        false => Box::new(file),
    });
    let mut line = Vec::new();
    for number in 1.. {
        line.clear();
        let mut read_on = |line: &mut Vec<u8>| {
            let most = UNCHECKED_BYTES.max(line.len() as u64);
            let read = reader.by_ref().take(most).read_until(b'\n', line);
            read.with_context(|| format!("cannot read {}", path.display()))
        };
        if read_on(&mut line)? == 0 {
            break;
        }
        let place = || format!("{}, line {number}", path.display());
        if number == 1 {
            check_version(trimmed(&line), newest).with_context(place)?;
        }
        while !line.ends_with(b"\n") && is_unended_json(&line) && read_on(&mut line)? > 0 {}
        match serde_json::from_slice(trimmed(&line)) {
            Ok(value) => each(Some(value)).with_context(place)?,
            Err(_) if trimmed(&line).is_empty() => {}
            Err(error) if error.is_eof() => each(None).with_context(place)?,
            Err(error) => bail!("{} is damaged: {error}", place()),
        }
    }
    Ok(())
}

fn trimmed(line: &[u8]) -> &[u8] {
    let mark = "\u{feff}".as_bytes();
    line.strip_prefix(mark).unwrap_or(line).trim_ascii()
}

fn is_unended_json(start: &[u8]) -> bool {
    serde_json::from_slice::<IgnoredAny>(start).is_err_and(|error| error.is_eof())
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_line_of_any_length_is_read_and_endless_junk_is_refused() {
        let file = tempfile::NamedTempFile::new().unwrap();
        let long = "x".repeat(UNCHECKED_BYTES as usize + 1);
        write!(
            &file,
            "{{\"started\":{{\"format_version\":1}}}}\n\"{long}\"\n"
        )
        .unwrap();
        let mut last = Value::Null;
        let keep = |line: Option<Value>| {
            last = line.unwrap();
            Ok(())
        };
        read(file.path(), 1, keep).unwrap();
        assert!(last == long);

        file.as_file().set_len(1 << 40).unwrap();
        let error = read(file.path(), 1, |_: Option<IgnoredAny>| Ok(())).unwrap_err();
        assert!(error.to_string().contains("line 3 is damaged"), "{error}");
    }
}
