//! The file API: listing, reading, writing and removing, singly and as archives.

use std::ffi::OsStr;
use std::io::{self, ErrorKind, Seek};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use cap_std::fs::MetadataExt;
use jiff::Timestamp;
use serde::Deserialize;
use serde_json::{Value, json};

use super::lifecycle::wake_or_refuse;
use crate::behaviour::{Behaviour, Behaviours};
use crate::call::{Call, Op, Reply, without_nulls};
use crate::disk::{Entry, Files, Follow, Format, HOME, MODE_BITS, Place, Unpacker};
use crate::error::{ApiError, Result};
use crate::sandbox::Sandbox;
use crate::support::stamp;

/// Where relative paths start under the `relative-to-app` behaviour.
pub const APP: &str = "/home/agentuity/app";

#[derive(Deserialize)]
pub struct NewFile {
    path: String,
    /// Base64.
    content: String,
}

#[derive(Deserialize)]
struct PathRequest {
    path: String,
    #[serde(default)]
    recursive: bool,
}

pub async fn list(call: &Call) -> Result<Reply> {
    let path = call.text("path").unwrap_or(".");
    let entries = at(call, "list", path, |disk, path, behaviours| {
        let folder = disk.locate(path, Follow::All)?;
        let deep = behaviours.has(Behaviour::LsRecursive);
        let mut entries = folder.volume.walk(&folder.path, deep)?;
        if behaviours.has(Behaviour::LsHidesDotfiles) {
            let is_hidden = |name: &OsStr| name.as_encoded_bytes().starts_with(b".");
            entries.retain(|entry| !entry.path.iter().any(is_hidden));
        }
        let described = entries.iter().map(|entry| describe(&folder, entry));
        Ok(described.collect::<Value>())
    });
    Ok(Reply::data(json!({"files": entries.await?})))
}

fn describe(folder: &Place, Entry { path, metadata }: &Entry) -> Value {
    let read_link = || folder.volume.read_link(&folder.path.join(path));
    let target = metadata
        .is_symlink()
        .then(|| read_link().unwrap_or_default());
    without_nulls(json!({
        "path": path.to_string_lossy(),
        "size": metadata.len(),
        "isDir": metadata.is_dir(),
        "isSymlink": target.is_some().then_some(true),
        "linkTarget": target.as_deref().map(Path::to_string_lossy),
        "mode": format!("{:04o}", metadata.mode() & MODE_BITS),
        "modTime": stamp(Timestamp::new(metadata.mtime(), metadata.mtime_nsec() as i32).unwrap_or_default()),
    }))
}

pub async fn read(call: &Call) -> Result<Reply> {
    let path = call.text("path").unwrap_or_default();
    at(call, "read", path, |disk, path, _| {
        let Place { volume, path } = disk.locate(path, Follow::All)?;
        volume.read(&path).map(Reply::File)
    })
    .await
}

pub async fn write(call: &Call) -> Result<Reply> {
    #[derive(Deserialize)]
    struct Request {
        files: Vec<NewFile>,
    }
    let sandbox = ready_sandbox(call).await?;
    let files = call.body::<Request>()?.files;
    let count = files.len();
    store(&sandbox, files, !sandbox.has(Behaviour::CpNoParents)).await?;
    Ok(Reply::data(json!({"filesWritten": count})))
}

pub async fn store(sandbox: &Sandbox, files: Vec<NewFile>, make_parents: bool) -> Result<()> {
    let behaviours = sandbox.spec.behaviours;
    let write = move |disk: &Files| Ok(write_all(disk, &files, make_parents, behaviours));
    sandbox.disk.run(write).await.map_err(|_| sandbox.gone())?
}

pub fn write_all(
    disk: &Files,
    files: &[NewFile],
    make_parents: bool,
    behaviours: Behaviours,
) -> Result<()> {
    files.iter().try_for_each(|NewFile { path, content }| {
        let content = STANDARD.decode(content).map_err(|error| {
            ApiError::invalid(format!("the content of {path} is not base64: {error}"))
        })?;
        disk.write(&absolute(path, behaviours)?, &content, make_parents)
            .map_err(|error| failure("write", path, &error, behaviours))
    })
}

pub async fn mkdir(call: &Call) -> Result<Reply> {
    let PathRequest { path, recursive } = call.body()?;
    let make = move |disk: &Files, path: &Path, behaviours: Behaviours| {
        let place = disk.locate(path, Follow::All)?;
        match place.volume.stat(&place.path) {
            Ok(_) if !recursive && behaviours.has(Behaviour::MkdirExistingErrors) => {
                Err(rustix::io::Errno::EXIST.into())
            }
            Err(_) if !recursive && !behaviours.has(Behaviour::MkdirMakesParents) => {
                place.volume.make_folder(&place.path)
            }
            _ => disk.make_folders(path),
        }
    };
    at(call, "create directory", &path, make).await?;
    Ok(Reply::done())
}

pub async fn remove(call: &Call) -> Result<Reply> {
    let PathRequest { path, recursive } = call.body()?;
    let is_folder = call.op == Op::Rmdir;
    let verb = if is_folder {
        "remove directory"
    } else {
        "remove file"
    };
    let found = at(call, verb, &path, move |disk, path, behaviours| {
        let place = disk.locate(path, Follow::Parents)?;
        let Place { volume, path } = &place;
        match volume.stat(path) {
            Err(error)
                if error.kind() == ErrorKind::NotFound
                    && !behaviours.has(Behaviour::RmMissingErrors) =>
            {
                return Ok(false);
            }
            Err(error) => return Err(error),
            Ok(_) if place.is_top() => {
                return Err(io::Error::other("it is a mount point of the sandbox"));
            }
            Ok(_) if !is_folder => volume.remove_file(path)?,
            Ok(found) => {
                if recursive && found.is_dir() {
                    volume.clear(path)?;
                }
                volume.remove_empty_folder(path)?;
            }
        }
        Ok(true)
    });
    Ok(Reply::Json(json!({"success": true, "found": found.await?})))
}

pub async fn upload(call: &Call) -> Result<Reply> {
    let (archive, format) = (call.archive.clone(), call.parsed("format")?);
    let path = call.text("path").unwrap_or(".");
    let unpack = move |disk: &Files, path: &Path, _| {
        disk.make_folders(path)?;
        Unpacker::new(disk, path).unpack(&archive, format)
    };
    at(call, "unpack the archive into", path, unpack).await?;
    Ok(Reply::done())
}

pub async fn download(call: &Call) -> Result<Reply> {
    let storage = call.service.storage.clone();
    let format = call.parsed("format")?.unwrap_or(Format::TarGz);
    let path = call.text("path").unwrap_or(".");
    at(call, "archive", path, move |disk, path, _| {
        let mut file = storage.scratch_file()?;
        disk.tree(path)?.pack(format, &file)?;
        file.rewind()?;
        Ok(Reply::File(file))
    })
    .await
}

/// The call's sandbox, once it is ready for a file call.
async fn ready_sandbox(call: &Call) -> Result<Arc<Sandbox>> {
    let sandbox = call.sandbox()?;
    sandbox.act(|state| wake_or_refuse(&sandbox, state)).await?;
    Ok(sandbox)
}

/// Does `work` on one path of the call's sandbox, and turns a failure into the service's error.
async fn at<T: Send + 'static>(
    call: &Call,
    verb: &str,
    path: &str,
    work: impl FnOnce(&Files, &Path, Behaviours) -> io::Result<T> + Send + 'static,
) -> Result<T> {
    let sandbox = ready_sandbox(call).await?;
    let behaviours = sandbox.spec.behaviours;
    let target = absolute(path, behaviours)?;
    let done = sandbox
        .disk
        .run(move |disk| work(disk, &target, behaviours));
    done.await.map_err(|error| {
        if sandbox.status().has_ended() {
            return sandbox.gone();
        }
        failure(verb, path, &error, behaviours)
    })
}

fn absolute(path: &str, behaviours: Behaviours) -> Result<PathBuf> {
    /// Linux's `PATH_MAX`.
    const LONGEST: usize = 4096;
    if path.is_empty() || path.contains('\0') || path.len() >= LONGEST {
        return Err(ApiError::invalid(format!(
            "invalid path {path:?}: it is empty, too long or holds a NUL"
        )));
    }
    let from_app = behaviours.has(Behaviour::RelativeToApp);
    Ok(Path::new(if from_app { APP } else { HOME }).join(path))
}

fn failure(verb: &str, path: &str, error: &io::Error, behaviours: Behaviours) -> ApiError {
    let mut error = ApiError::file(verb, path, error);
    if behaviours.has(Behaviour::FileErrorsAlike) {
        error.status = 400;
    }
    error
}
