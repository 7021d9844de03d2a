//! Vets the entries of an upload, which the CLI will read from this machine's disk.

use std::collections::HashMap;

use super::{Reason, quoted, require};
use crate::command::{Call, Entry, EntryKind, Invalid, Op};
use crate::limits::Limits;

/// What common file systems allow for one name.
const MAX_NAME_BYTES: usize = 255;
/// With the staging folder before it, this is within macOS's limit of 1,024.
const MAX_PATH_BYTES: usize = 768;

pub(super) fn vet(call: &mut Call, limits: &Limits) -> Result<(), Reason> {
    let entries = &call.entries;
    require!(
        call.op.spec().uploads || entries.is_empty(),
        "it uploads nothing"
    );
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
    match call.op {
        Op::FsCpIn if call.get("recursive").is_none() => {
            let spoilt = entries.is_empty() && call.invalid == Some(Invalid::MissingArgument);
            // The CLI would follow a link, and upload the local file that it points to.
            require!(
                spoilt
                    || matches!(
                        entries[..],
                        [Entry {
                            kind: EntryKind::File,
                            ..
                        }]
                    ),
                "without `recursive` it takes exactly one entry, which must be a file"
            );
            // The file's own path does not matter, so it is not left for a driver to trust.
            call.entries
                .iter_mut()
                .filter(|entry| vet_path(&entry.path).is_err() || entry.path.contains('/'))
                .for_each(|entry| entry.path = "file".to_owned());
        }
        Op::FsCpIn => vet_tree(entries, vet_staged)?,
        Op::Create | Op::Run => vet_tree(entries, vet_inline)?,
        _ => vet_tree(entries, |_| Ok(()))?,
    }
    // Set-user-id and the like would apply to a staged file too.
    call.entries
        .iter_mut()
        .for_each(|entry| entry.mode &= 0o777);
    Ok(())
}

fn vet_tree(entries: &[Entry], vet_entry: fn(&Entry) -> Result<(), Reason>) -> Result<(), Reason> {
    let mut kinds = HashMap::new();
    for entry in entries {
        vet_path(&entry.path)?;
        require!(
            kinds.insert(&*entry.path, entry.kind).is_none(),
            "the entry {} is there twice",
            quoted(&entry.path)
        );
        require!(
            entry.kind != EntryKind::Symlink
                || (1..=MAX_PATH_BYTES).contains(&entry.content.len())
                    && !entry.content.contains(&0),
            "the link {} needs a target of 1 to {MAX_PATH_BYTES} bytes, without a NUL",
            quoted(&entry.path)
        );
        vet_entry(entry)?;
    }
    for Entry { path, .. } in entries {
        let mut above = path
            .match_indices('/')
            .filter_map(|(end, _)| kinds.get(&path[..end]));
        require!(
            above.all(|&kind| kind == EntryKind::Directory),
            "the entry {} lies below a file or a link",
            quoted(path)
        );
    }
    Ok(())
}

fn vet_path(path: &str) -> Result<(), Reason> {
    require!(
        !path.contains('\0') && path.split('/').all(|name| !["", ".", ".."].contains(&name)),
        "the entry {} must have a relative path, with no `.`, `..`, empty part or NUL",
        quoted(path)
    );
    require!(
        path.len() <= MAX_PATH_BYTES && path.split('/').all(|name| name.len() <= MAX_NAME_BYTES),
        "the entry {} is longer than {MAX_PATH_BYTES} bytes, or {MAX_NAME_BYTES} in one name",
        quoted(path)
    );
    Ok(())
}

/// An entry of `fs cp --recursive`, which is written to disk as it is.
fn vet_staged(entry: &Entry) -> Result<(), Reason> {
    let path = quoted(&entry.path);
    // The CLI turns backslashes into slashes before it hands a name to its tar library.
    let as_tar_sees_it = entry.path.replace('\\', "/");
    require!(
        vet_path(&as_tar_sees_it).is_ok(),
        "the CLI would read the backslashes in {path} as slashes, and leave the folder"
    );
    require!(
        !entry.path.starts_with('@'),
        "the CLI's tar library would read the entry {path} as a local archive"
    );
    require!(
        entry.kind != EntryKind::Symlink || stays_inside(entry),
        "the link {path} points outside the upload; put it into an archive with `fs upload`"
    );
    Ok(())
}

/// An entry of `create` or `run`, which becomes `--file=REMOTE:LOCAL`.
fn vet_inline(entry: &Entry) -> Result<(), Reason> {
    let path = quoted(&entry.path);
    require!(
        entry.kind == EntryKind::File,
        "the entry {path} must be a file"
    );
    require!(
        !entry.path.contains(':'),
        "the CLI would read what follows the `:` in {path} as a local path"
    );
    Ok(())
}

/// `..` may only lead a target: after another link, it would climb from wherever that one ends.
fn stays_inside(link: &Entry) -> bool {
    let parts = || {
        link.content
            .split(|&byte| byte == b'/')
            .filter(|part| !part.is_empty() && part != b".")
    };
    let climbs = parts().take_while(|part| part == b"..").count();
    !link.content.starts_with(b"/")
        && climbs <= link.path.matches('/').count()
        && parts().skip(climbs).all(|part| part != b"..")
}
