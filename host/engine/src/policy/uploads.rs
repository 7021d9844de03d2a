//! Vets the entries of an upload: their size here, and their shape by `Call::check`.

use agentuity::command::{Call, Entry, EntryKind, Upload};

use super::{Reason, quoted, require};
use crate::limits::Limits;

/// What common file systems allow for one name.
const MAX_NAME_BYTES: usize = 255;
/// With the staging folder before it, this is within macOS's limit of 1,024.
const MAX_PATH_BYTES: usize = 768;

pub(super) fn vet(call: &mut Call, limits: &Limits) -> Result<(), Reason> {
    let entries = &call.entries;
    require!(
        entries.len() <= limits.entries,
        "an upload may have {} entries (`limits.entries`)",
        limits.entries
    );
    require!(
        entries
            .iter()
            .map(|entry| entry.content.len() as u64)
            .sum::<u64>()
            <= limits.file_bytes.0,
        "an upload may hold {} (`limits.file_bytes`)",
        limits.file_bytes
    );
    // The path of a single file is never used.
    if call.upload() != Upload::File {
        entries.iter().try_for_each(vet_size)?;
    }
    call.check().map_err(Reason::Rule)?;
    // An archive would carry set-user-id and the like.
    call.entries
        .iter_mut()
        .for_each(|entry| entry.mode &= 0o777);
    Ok(())
}

/// A name too long for this machine's disk is the plugin's error. Unchecked, it would be reported
/// as a failure of the machine.
fn vet_size(
    Entry {
        path,
        kind,
        content,
        ..
    }: &Entry,
) -> Result<(), Reason> {
    require!(
        path.len() <= MAX_PATH_BYTES && path.split('/').all(|name| name.len() <= MAX_NAME_BYTES),
        "the entry {} is longer than {MAX_PATH_BYTES} bytes, or {MAX_NAME_BYTES} in one name",
        quoted(path)
    );
    require!(
        *kind != EntryKind::Symlink
            || (1..=MAX_PATH_BYTES).contains(&content.len()) && !content.contains(&0),
        "the link {} needs a target of 1 to {MAX_PATH_BYTES} bytes, without a NUL",
        quoted(path)
    );
    Ok(())
}
