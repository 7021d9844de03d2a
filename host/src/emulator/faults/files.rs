//! Faults in the file API.

use std::path::Path;

use percent_encoding::percent_decode_str;
use serde_json::json;

use super::Kind::*;
use super::probes::*;
use super::{Detour, Fault};
use crate::emulator::call::Op::*;
use crate::emulator::call::{Call, Reply};
use crate::emulator::disk::Follow;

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

    Fault::new("empty-file-read-500", FailureOnValidInput, "Reading an empty file answers 500")
        .before(&[ReadFile], |call, _| crash_if(stat(call, Follow::All)?.len() == 0)),
    Fault::new("dangling-link-500", FailureOnValidInput, "Listing or archiving a folder with a dangling link answers 500")
        .before(&[ListFiles, Download], |call, _| crash_if(holds_dangling_link(call)?)),
    Fault::new("write-500-from-snapshot", FailureOnValidInput, "Copying into a sandbox made from a snapshot answers 500")
        .before(&[WriteFiles, Upload], |call, _| crash_if(call.sandbox().ok()?.spec.snapshot.is_some())),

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

    Fault::new("missing-file-reads-empty", SilentFailure, "Reading a missing file gives an empty one")
        .before(&[ReadFile], |call, _| is_missing(call)?.then(|| Detour::Answer(Ok(Reply::Bytes(Vec::new()))))),
    Fault::new("missing-folder-lists-empty", SilentFailure, "Listing a missing folder gives an empty one")
        .before(&[ListFiles], |call, _| is_missing(call)?.then(|| Detour::Answer(Ok(Reply::data(json!({"files": []})))))),
    Fault::new("large-upload-cut", SilentFailure, "A copied file is cut at 1 MiB, with a success")
        .before(&[WriteFiles], |call, _| edit_uploads(call, |content| content.truncate(1 << 20))),
    Fault::new("overwrite-ignored", SilentFailure, "Copying over a file that exists reports success and changes nothing")
        .before(&[WriteFiles], |call, _| pretend_if(stat(call, Follow::All)?.is_file())),

    Fault::new("rmdir-always-recursive", OptionIgnored, "`rmdir` removes a full folder without `--recursive`")
        .before(&[Rmdir], |call, _| pass(call.json.as_object_mut()?.insert("recursive".into(), json!(true)))),
    Fault::new("archive-format-ignored", OptionIgnored, "A download is a tar.gz even when a zip was asked for")
        .before(&[Download], |call, _| pass(call.query.remove("format"))),
];

fn is_missing(call: &Call) -> Option<bool> {
    Some(!status(call)?.has_ended() && stat(call, Follow::All).is_none())
}

fn holds_dangling_link(call: &Call) -> Option<bool> {
    let folder = Path::new(path(call));
    on_disk(call, |disk| {
        let place = disk.locate(folder, Follow::All)?;
        let leads_nowhere = |name: &Path| {
            disk.locate(&folder.join(name), Follow::All)
                .and_then(|to| to.volume.stat(&to.path))
                .is_err()
        };
        let entries = place.volume.walk(&place.path, call.op == Download)?;
        Ok(entries
            .iter()
            .any(|entry| entry.metadata.is_symlink() && leads_nowhere(&entry.path)))
    })
}
