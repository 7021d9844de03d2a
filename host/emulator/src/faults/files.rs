//! Faults in the file API.

use std::io;
use std::path::Path;
use std::time::Duration;

use cap_std::fs::FileTypeExt;
use percent_encoding::percent_decode_str;
use serde_json::json;
use tokio::time::sleep;

use super::Kind::*;
use super::helpers::*;
use super::{Detour, Fault};
use crate::api;
use crate::call::Op::*;
use crate::call::{Call, Reply};
use crate::disk::{Follow, HOME, Place};
use crate::sandbox::Status;

#[rustfmt::skip]
pub const FAULTS: &[Fault] = &[
    Fault::new("upload-corrupts", ByteCorruption, "One bit in the middle of each copied file is flipped")
        .before(&[WriteFiles], |call, _| edit_uploads(call, |content| {
            let middle = content.len() / 2;
            if let Some(byte) = content.get_mut(middle) {
                *byte ^= 1;
            }
        })),
    Fault::new("binary-upload-as-text", ByteCorruption, "Bytes of a copied file that are not UTF-8 are replaced")
        .before(&[WriteFiles], |call, _| edit_uploads(call, |content| *content = String::from_utf8_lossy(content).into_owned().into_bytes())),
    Fault::new("download-drops-final-zeros", ByteCorruption, "A file that ends in zero bytes is read without them")
        .content(&[ReadFile], |_, content| {
            content.truncate(content.iter().rposition(|byte| *byte != 0).map_or(0, |last| last + 1));
            None
        }),
    Fault::new("overwrite-keeps-old-tail", ByteCorruption, "Copying a shorter file over one of up to 1 MiB leaves the old file's end after the new bytes")
        .before(&[WriteFiles], |call, _| {
            when(call.json["files"].as_array()?.len() == 1)?;
            let old = on_disk(call, |disk| Ok(small_file(disk, Path::new(path(call)), 1 << 20)))??;
            edit_uploads(call, |content| content.extend_from_slice(old.get(content.len()..).unwrap_or_default()))
        }),
    Fault::new("read-pads-last-chunk", ByteCorruption, "A file of over 128 KiB is read with its last 32 KiB chunk filled up by bytes of the chunk before")
        .content(&[ReadFile], |_, content| {
            const CHUNK: usize = 32 * 1024;
            let length = content.len();
            (length > 4 * CHUNK).then(|| content.extend_from_within(length - CHUNK..length.next_multiple_of(CHUNK) - CHUNK))
        }),

    Fault::new("empty-file-read-500", FailureOnValidInput, "Reading an empty file answers 500")
        .before(&[ReadFile], |call, _| crash_if(stat(call, Follow::All)?.len() == 0)),
    Fault::new("dangling-link-500", FailureOnValidInput, "Listing or archiving a folder with a dangling link answers 500")
        .before(&[ListFiles, Download], |call, _| crash_if(holds_dangling_link(call)?)),
    Fault::new("write-500-from-snapshot", FailureOnValidInput, "Copying into a sandbox made from a snapshot answers 500")
        .before(&[WriteFiles, Upload], |call, _| crash_if(call.sandbox().ok()?.spec.snapshot.is_some())),
    Fault::new("mkdir-parents-existing-500", FailureOnValidInput, "`mkdir --parents` of a folder that exists answers 500")
        .before(&[Mkdir], |call, _| crash_if(call.json["recursive"] == true && stat(call, Follow::All)?.is_dir())),
    Fault::new("long-entry-name-500", FailureOnValidInput, "Downloading a folder as tar.gz answers 500 if a path within it is over 100 bytes, a plain tar header's limit")
        .before(&[Download], |call, _| crash_if(call.text("format") != Some("zip") && holds(call, |entry| entry.path.as_os_str().len() > 100)?)),

    Fault::new("plus-becomes-space", PathEncoding, "A `+` in a path to read or list is taken for a space")
        .before(&[ReadFile, ListFiles, Download], |call, _| edit_query_path(call, |path| path.replace('+', " "))),
    Fault::new("percent-decoded-twice", PathEncoding, "A path to read or list is percent-decoded twice")
        .before(&[ReadFile, ListFiles, Download], |call, _| edit_query_path(call, |path| percent_decode_str(path).decode_utf8_lossy().into_owned())),
    Fault::new("non-ascii-download-500", PathEncoding, "A file whose name is not ASCII can be written but not read")
        .before(&[ReadFile], |call, _| crash_if(!Path::new(path(call)).file_name()?.is_ascii())),
    Fault::new("hidden-folder-lists-empty", PathEncoding, "A folder under a dot-folder is listed as empty")
        .data(&[ListFiles], |call, data| is_hidden(Path::new(path(call))).then(|| data["files"] = json!([]))),
    Fault::new("rm-splits-at-space", PathEncoding, "Removing a path with a space reports success and leaves it")
        .before(&[Rm, Rmdir], |call, _| pretend_if(path(call).contains(' ') && stat(call, Follow::Parents).is_some())),
    Fault::new("backslash-becomes-slash", PathEncoding, "A backslash in the path of a copied-in file or a new folder is taken for a separator")
        .before(&[WriteFiles, Mkdir], |call, _| {
            let target = call.json.pointer_mut(if call.op == Mkdir { "/path" } else { "/files/0/path" })?;
            *target = json!(target.as_str()?.replace('\\', "/"));
            None
        }),
    Fault::new("two-dots-in-name-refused", PathEncoding, "A file call on a name that only contains two dots in a row, such as `a..b`, is refused as a traversal")
        .before(FILE_CALLS, |call, _| {
            when(path(call).split('/').any(|name| name != ".." && name.contains("..")))?;
            refuse(400, format!("invalid path {}: path traversal is not allowed", path(call)))
        }),

    Fault::new("missing-file-reads-empty", SilentFailure, "Reading a missing file gives an empty one")
        .before(&[ReadFile], |call, _| is_missing(call)?.then(|| Detour::Answer(Ok(Reply::Bytes(Vec::new()))))),
    Fault::new("missing-folder-lists-empty", SilentFailure, "Listing a missing folder gives an empty one")
        .before(&[ListFiles], |call, _| is_missing(call)?.then(|| Detour::Answer(Ok(Reply::data(json!({"files": []})))))),
    Fault::new("large-upload-cut", SilentFailure, "A copied file is cut at 1 MiB, with a success")
        .before(&[WriteFiles], |call, _| edit_uploads(call, |content| content.truncate(1 << 20))),
    Fault::new("overwrite-ignored", SilentFailure, "Copying over a file that exists reports success and changes nothing")
        .before(&[WriteFiles], |call, _| pretend_if(stat(call, Follow::All)?.is_file())),
    Fault::new("rmdir-defeated-by-dotfile", SilentFailure, "`rmdir --recursive` of a folder with a hidden entry below it reports success and leaves the folder")
        .before(&[Rmdir], |call, _| {
            when(call.json["recursive"] == true && stat(call, Follow::Parents)?.is_dir())?;
            holds(call, |entry| is_hidden(&entry.path))?.then(|| Detour::Answer(Ok(Reply::Json(json!({"success": true, "found": true})))))
        }),

    Fault::new("rmdir-always-recursive", OptionIgnored, "`rmdir` removes a full folder without `--recursive`")
        .before(&[Rmdir], |call, _| pass(call.json.as_object_mut()?.insert("recursive".into(), json!(true)))),
    Fault::new("archive-format-ignored", OptionIgnored, "A download is a tar.gz even when a zip was asked for")
        .before(&[Download], |call, _| pass(call.query.remove("format"))),
    Fault::new("zip-upload-ignores-path", OptionIgnored, "A zip archive is unpacked into the default folder, whatever `--path` says")
        .before(&[Upload], |call, _| when(call.archive.starts_with(b"PK")).and_then(|()| pass(call.query.remove("path")))),

    Fault::new("archiving-fifo-hangs", Hang, "Downloading a folder with a FIFO anywhere below it is never answered")
        .before(&[Download], |call, _| holds(call, |entry| entry.metadata.file_type().is_fifo())?.then_some(HANG)),

    Fault::new("failed-write-leaves-temp-file", Leak, "A copy that is refused because its target is a folder leaves a file TARGET.tmp beside it")
        .after(&[WriteFiles], |call, reply, _| {
            when(reply.as_ref().err()?.message.to_lowercase().ends_with("is a directory"))?;
            let mut staged = call.clone();
            staged.json["files"][0]["path"] = json!(format!("{}.tmp", path(call).trim_end_matches('/')));
            let _ = wait(api::answer(&staged));
            None
        }),

    Fault::new("write-during-exec-lost", Concurrency, "A file or archive copied in while an exec is running is reported as written, and is not")
        .before(&[WriteFiles, Upload], |call, _| pretend_if(status(call)? == Status::Running)),

    Fault::new("large-archive-unpacked-later", EarlyReturn, "The upload of an archive of over 64 KiB is answered at once, and unpacked 3 s later")
        .before(&[Upload], |call, _| {
            when(call.archive.len() > 64 * 1024 && status(call)? == Status::Idle)?;
            let later = call.clone();
            tokio::spawn(async move {
                sleep(Duration::from_secs(3)).await;
                let _ = api::answer(&later).await;
            });
            pretend_if(true)
        }),
    Fault::new("uploaded-links-become-copies", ByteCorruption, "A link in an uploaded archive becomes a copy of its target")
        .after(&[Upload], |call, _, _| {
            let folder = call.text("path")?.trim_start_matches(HOME).trim_matches('/');
            each_entry(&*call.sandbox().ok()?, |Place { volume, path }, entry| {
                if entry.metadata.is_symlink() && entry.path.starts_with(folder) {
                    let content = io::read_to_string(volume.read(path)?)?;
                    volume.remove_file(path)?;
                    volume.write(path, content.as_bytes())?;
                }
                Ok(())
            });
            None
        }),
];

fn is_missing(call: &Call) -> Option<bool> {
    Some(!status(call)?.has_ended() && stat(call, Follow::All).is_none())
}

fn holds_dangling_link(call: &Call) -> Option<bool> {
    let folder = Path::new(path(call));
    on_disk(call, |disk| {
        let place = disk.locate(folder, Follow::All)?;
        let leads_nowhere = |name: &Path| {
            let target = disk.locate(&folder.join(name), Follow::All);
            target.and_then(|to| to.volume.stat(&to.path)).is_err()
        };
        let entries = place.volume.walk(&place.path, call.op == Download)?;
        let mut links = entries.iter().filter(|entry| entry.metadata.is_symlink());
        Ok(links.any(|link| leads_nowhere(&link.path)))
    })
}
