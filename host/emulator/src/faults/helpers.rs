//! Helpers for the faults' hooks: to inspect a request or sandbox, and to damage it.

use std::io::{self, Read};
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde_json::{Value, json};
use tokio::runtime::Handle;

use super::{Detour, Memory};
use crate::call::{Call, Op, Reply};
use crate::disk::{Entry, Files, Follow, HOME, Place};
use crate::error::{ApiError, Result};
use crate::process::Process;
use crate::sandbox::{Event, Sandbox, State, Status};

/// For a hook that sees every operation.
pub const ALL: &[Op] = &[];
pub const OUTPUT: &[Op] = &[Op::ReadStdout, Op::ReadStderr];
pub const FILE_CALLS: &[Op] = &[
    Op::ListFiles,
    Op::ReadFile,
    Op::WriteFiles,
    Op::Mkdir,
    Op::Rm,
    Op::Rmdir,
    Op::Upload,
    Op::Download,
];
/// Longer than any client waits.
pub const HANG: Detour = Detour::Delay(Duration::from_secs(60 * 60));

/// Goes on only if the condition holds: `when(…)?`.
pub fn when(condition: bool) -> Option<()> {
    condition.then_some(())
}

pub fn server_error() -> Result<Reply> {
    Err(ApiError::new(500, "internal server error"))
}

pub fn crash_if(condition: bool) -> Option<Detour> {
    condition.then(|| Detour::Answer(server_error()))
}

pub fn refuse(status: u16, message: impl Into<String>) -> Option<Detour> {
    Some(Detour::Answer(Err(ApiError::new(status, message))))
}

/// Claims success without doing anything.
pub fn pretend_if(condition: bool) -> Option<Detour> {
    condition.then(|| Detour::Answer(Ok(Reply::done())))
}

/// For a hook that changes the request and lets it through.
pub fn pass<T>(_change: T) -> Option<Detour> {
    None
}

/// Awaits inside a hook. Hooks run on a thread of their own, so they may block.
pub fn wait<T>(work: impl Future<Output = T>) -> T {
    Handle::current().block_on(work)
}

/// Marks the call's sandbox for `is_flagged`, and lets the call or its reply through.
pub fn flag<T>(call: &Call, memory: &Memory) -> Option<T> {
    memory.mark(&call.sandbox_id);
    None
}

pub fn is_flagged(call: &Call, memory: &Memory) -> bool {
    memory.recall(&call.sandbox_id).is_some()
}

/// Takes a field out of a JSON object.
pub fn take(object: &mut Value, field: &str) -> Option<Value> {
    object.as_object_mut()?.remove(field)
}

pub fn failed_with(reply: &Result<Reply>, status: u16) -> bool {
    reply.as_ref().is_err_and(|error| error.status == status)
}

pub fn status(call: &Call) -> Option<Status> {
    Some(call.sandbox().ok()?.status())
}

pub fn change(call: &Call, edit: impl FnOnce(&mut State)) -> Option<()> {
    call.sandbox().ok().map(|sandbox| sandbox.update(edit))
}

pub fn latest_execution(call: &Call) -> Option<Arc<Process>> {
    call.sandbox().ok()?.state().executions.back().cloned()
}

/// How often this has happened to the call's sandbox.
pub fn count(call: &Call, event: Event) -> usize {
    call.sandbox()
        .map_or(0, |sandbox| sandbox.state().count(event))
}

/// The id of the sandbox's latest event, if that is of this kind.
pub fn just_after(call: &Call, event: Event) -> Option<String> {
    let (id, latest, _) = call.sandbox().ok()?.state().events.back()?.clone();
    (latest == event).then_some(id)
}

/// The `data` of a successful reply. For `after` hooks, which unlike `data` hooks get a `Memory`.
pub fn data_of(reply: &Result<Reply>) -> Option<&Value> {
    match reply {
        Ok(Reply::Json(json)) => json.get("data"),
        _ => None,
    }
}

/// The sandbox that a reply's data is about.
pub fn sandbox_in(call: &Call, data: &Value) -> Option<Arc<Sandbox>> {
    call.service.sandbox(data["sandboxId"].as_str()?)
}

/// The execution that a reply's data is about.
pub fn execution_in(call: &Call, data: &Value) -> Option<Arc<Process>> {
    call.service.process(data["executionId"].as_str()?)
}

/// The objects in a reply's data: the items of this list, or else the data itself.
pub fn rows<'a>(data: &'a mut Value, list: &str) -> &'a mut [Value] {
    if data[list].is_array() {
        return data[list].as_array_mut().map_or(&mut [], Vec::as_mut_slice);
    }
    std::slice::from_mut(data)
}

pub fn edit_exit_codes(rows: &mut [Value], edit: fn(i64) -> i64) -> Option<()> {
    for code in rows.iter_mut().filter_map(|it| it.get_mut("exitCode")) {
        *code = json!(edit(code.as_i64()?));
    }
    None
}

/// The path that a file call names, or the first of them.
pub fn path(call: &Call) -> &str {
    call.text("path")
        .or(call.json["path"].as_str())
        .or(call.json["files"][0]["path"].as_str())
        .unwrap_or(".")
}

pub fn edit_query_path(call: &mut Call, edit: impl Fn(&str) -> String) -> Option<Detour> {
    let path = call.query.get_mut("path")?;
    *path = edit(path);
    None
}

pub fn edit_argv(call: &mut Call, edit: impl FnOnce(Vec<String>) -> Vec<String>) -> Option<Detour> {
    let argv = serde_json::from_value(call.json["command"].clone()).ok()?;
    call.json["command"] = json!(edit(argv));
    None
}

pub fn edit_uploads(call: &mut Call, edit: impl Fn(&mut Vec<u8>)) -> Option<Detour> {
    for file in call.json.get_mut("files")?.as_array_mut()? {
        let mut content = STANDARD.decode(file["content"].as_str()?).ok()?;
        edit(&mut content);
        file["content"] = json!(STANDARD.encode(content));
    }
    None
}

pub fn on_disk<T>(call: &Call, work: impl FnOnce(&Files) -> io::Result<T>) -> Option<T> {
    call.sandbox().ok()?.disk.with(work).ok()
}

/// Describes the path that a file call names.
pub fn stat(call: &Call, follow: Follow) -> Option<cap_std::fs::Metadata> {
    on_disk(call, |disk| {
        let place = disk.locate(Path::new(path(call)), follow)?;
        place.volume.stat(&place.path)
    })
}

/// Whether such an entry is below the path that the call names, or else below the home.
pub fn holds(call: &Call, is_wanted: impl Fn(&Entry) -> bool) -> Option<bool> {
    let entries = on_disk(call, |disk| Ok(disk.tree(Path::new(path(call)))?.entries))?;
    Some(entries.iter().any(is_wanted))
}

/// The content of a regular file of at most this many bytes.
pub fn small_file(disk: &Files, path: &Path, most: u64) -> Option<Vec<u8>> {
    let place = disk.locate(path, Follow::All).ok()?;
    let mut content = Vec::new();
    let file = place.volume.read(&place.path).ok()?;
    file.take(most + 1).read_to_end(&mut content).ok()?;
    (content.len() as u64 <= most).then_some(content)
}

/// Visits each entry of the home, children before their parents. A visit that fails is ignored.
pub fn each_entry(
    sandbox: &Sandbox,
    visit: impl Fn(&Place, &Entry) -> io::Result<()>,
) -> Option<()> {
    let walk = |disk: &Files| {
        let tree = disk.tree(Path::new(HOME))?;
        for entry in tree.entries.iter().rev() {
            let (volume, path) = (tree.base.volume, tree.base.path.join(&entry.path));
            let _ = visit(&Place { volume, path }, entry);
        }
        Ok(())
    };
    sandbox.disk.with(walk).ok()
}

/// Removes the entries of the home that `is_lost` picks. A folder goes only once it is empty.
pub fn lose(sandbox: &Sandbox, is_lost: impl Fn(&Entry) -> bool) -> Option<()> {
    each_entry(sandbox, |Place { volume, path }, entry| {
        match is_lost(entry) {
            true if entry.metadata.is_dir() => volume.remove_empty_folder(path),
            true => volume.remove_file(path),
            false => Ok(()),
        }
    })
}

/// Whether any name in a path starts with a dot.
pub fn is_hidden(path: &Path) -> bool {
    path.iter()
        .any(|name| name.len() > 1 && name != ".." && name.as_encoded_bytes().starts_with(b"."))
}
