//! An image whose shell and tools are BusyBox's.

use std::path::Path;
use std::process::Command;

use anyhow::Context;

use crate::behaviour::{Behaviour, Behaviours};
use crate::disk::Storage;

/// Within the jail's root. It is all of such an image's PATH.
pub const FOLDER: &str = "/busybox";

/// The tools that POSIX.1-2017 lacks, of those that commands are likely to use.
const BEYOND_POSIX: &str = "base64 md5sum mktemp readlink seq sha256sum stat tar timeout truncate";

/// Links each tool into [`FOLDER`], and says whether the behaviours call for that.
pub fn install(storage: &Storage, behaviours: Behaviours) -> anyhow::Result<bool> {
    let is_posix_only = behaviours.has(Behaviour::PosixOnly);
    if !is_posix_only && !behaviours.has(Behaviour::Busybox) {
        return Ok(false);
    }
    let program = which::which_in("busybox", Some("/usr/bin:/bin"), "/")
        .context("this behaviour needs BusyBox (`apt install busybox`)")?;
    let listed = Command::new(&program).arg("--list").output()?.stdout;
    let (volume, folder) = (storage.volume()?, Path::new("./root").join(&FOLDER[1..]));
    volume.make_folders(&folder)?;
    for tool in String::from_utf8_lossy(&listed).lines() {
        if !(is_posix_only && BEYOND_POSIX.split(' ').any(|it| it == tool)) {
            volume.make_symlink(&folder.join(tool), &program)?;
        }
    }
    Ok(true)
}
