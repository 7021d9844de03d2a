//! The file API: listing, reading, writing and removing, singly and as archives.

use std::io::{self, ErrorKind, Seek};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use cap_std::fs::MetadataExt;
use jiff::Timestamp;
use serde::Deserialize;
use serde_json::{Value, json};

use super::lifecycle::admit;
use crate::emulator::behaviour::{Behaviour, Behaviours};
use crate::emulator::call::{Call, Op, Reply, without_nulls};
use crate::emulator::disk::{Entry, Files, Follow, Format, HOME, MODE_BITS, Place, Unpacker};
use crate::emulator::error::{ApiError, Result};
use crate::emulator::sandbox::Sandbox;
use crate::emulator::support::stamp;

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
    let entries = at(
        call,
        "list",
        call.text("path").unwrap_or("."),
        |disk, path, behaviours| {
            let folder = disk.locate(path, Follow::All)?;
            let mut entries = folder
                .volume
                .walk(&folder.path, behaviours.has(Behaviour::LsRecursive))?;
            if behaviours.has(Behaviour::LsHidesDotfiles) {
                entries.retain(|entry| {
                    !entry
                        .path
                        .iter()
                        .any(|name| name.as_encoded_bytes().starts_with(b"."))
                });
            }
            Ok(entries
                .iter()
                .map(|entry| describe(&folder, entry))
                .collect::<Value>())
        },
    );
    Ok(Reply::data(json!({"files": entries.await?})))
}

fn describe(folder: &Place, Entry { path, metadata }: &Entry) -> Value {
    let target = metadata.is_symlink().then(|| {
        folder
            .volume
            .read_link(&folder.path.join(path))
            .unwrap_or_default()
    });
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
    at(
        call,
        "read",
        call.text("path").unwrap_or_default(),
        |disk, path, _| {
            let Place { volume, path } = disk.locate(path, Follow::All)?;
            volume.read(&path).map(Reply::File)
        },
    )
    .await
}

pub async fn write(call: &Call) -> Result<Reply> {
    #[derive(Deserialize)]
    struct Request {
        files: Vec<NewFile>,
    }
    let sandbox = admitted(call).await?;
    let files = call.body::<Request>()?.files;
    let count = files.len();
    store(&sandbox, files, !sandbox.has(Behaviour::CpNoParents)).await?;
    Ok(Reply::data(json!({"filesWritten": count})))
}

pub async fn store(sandbox: &Sandbox, files: Vec<NewFile>, make_parents: bool) -> Result<()> {
    let behaviours = sandbox.spec.behaviours;
    let written = sandbox
        .disk
        .run(move |disk| Ok(write_all(disk, &files, make_parents, behaviours)))
        .await;
    written.map_err(|_| sandbox.gone())?
}

pub fn write_all(
    disk: &Files,
    files: &[NewFile],
    make_parents: bool,
    behaviours: Behaviours,
) -> Result<()> {
    files.iter().try_for_each(|file| {
        let content = STANDARD.decode(&file.content).map_err(|error| {
            ApiError::invalid(format!(
                "the content of {} is not base64: {error}",
                file.path
            ))
        })?;
        disk.write(&absolute(&file.path, behaviours)?, &content, make_parents)
            .map_err(|error| failure("write", &file.path, &error, behaviours))
    })
}

pub async fn mkdir(call: &Call) -> Result<Reply> {
    let PathRequest { path, recursive } = call.body()?;
    at(
        call,
        "create directory",
        &path,
        move |disk, path, behaviours| {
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
        },
    )
    .await?;
    Ok(Reply::done())
}

pub async fn remove(call: &Call) -> Result<Reply> {
    let PathRequest { path, recursive } = call.body()?;
    let is_folder = call.op == Op::Rmdir;
    let action = if is_folder {
        "remove directory"
    } else {
        "remove file"
    };
    let found = at(call, action, &path, move |disk, path, behaviours| {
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
    at(
        call,
        "unpack the archive into",
        call.text("path").unwrap_or("."),
        move |disk, path, _| {
            disk.make_folders(path)?;
            Unpacker::new(disk, path).unpack(&archive, format)
        },
    )
    .await?;
    Ok(Reply::done())
}

pub async fn download(call: &Call) -> Result<Reply> {
    let (storage, format) = (
        call.service.storage.clone(),
        call.parsed("format")?.unwrap_or(Format::TarGz),
    );
    at(
        call,
        "archive",
        call.text("path").unwrap_or("."),
        move |disk, path, _| {
            let mut file = storage.scratch_file()?;
            disk.tree(path)?.pack(format, &file)?;
            file.rewind()?;
            Ok(Reply::File(file))
        },
    )
    .await
}

async fn admitted(call: &Call) -> Result<Arc<Sandbox>> {
    let sandbox = call.sandbox()?;
    sandbox.act(|state| admit(&sandbox, state)).await?;
    Ok(sandbox)
}

/// Does `work` on one path of the call's sandbox, and words its failure.
async fn at<T: Send + 'static>(
    call: &Call,
    action: &str,
    path: &str,
    work: impl FnOnce(&Files, &Path, Behaviours) -> io::Result<T> + Send + 'static,
) -> Result<T> {
    let sandbox = admitted(call).await?;
    let behaviours = sandbox.spec.behaviours;
    let target = absolute(path, behaviours)?;
    sandbox
        .disk
        .run(move |disk| work(disk, &target, behaviours))
        .await
        .map_err(|error| {
            if sandbox.status().has_ended() {
                sandbox.gone()
            } else {
                failure(action, path, &error, behaviours)
            }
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
    Ok(Path::new(if behaviours.has(Behaviour::RelativeToApp) {
        APP
    } else {
        HOME
    })
    .join(path))
}

fn failure(action: &str, path: &str, error: &io::Error, behaviours: Behaviours) -> ApiError {
    let error = ApiError::file(action, path, error);
    if behaviours.has(Behaviour::FileErrorsAlike) {
        ApiError {
            status: 400,
            ..error
        }
    } else {
        error
    }
}
