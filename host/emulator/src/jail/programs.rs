//! The programs that a sandbox has beyond the host's own: its runtime's tool, and its packages.

use std::ffi::OsString;
use std::fs::{self, File, Permissions};
use std::io;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};

use crate::disk::Storage;

/// Within the jail's root. Each program has a folder of its own there, which joins PATH.
const FOLDER: &str = "/opt";

/// Each runtime's name without its version, and its own tool.
const TOOLS: [(&str, &str); 3] = [("bun", "bun"), ("python", "python3"), ("node", "node")];

/// The one Debian package on offer, with a script that does what its program does.
pub const PACKAGE: &str = "hello";
const HELLO: &str = "#!/bin/sh\necho 'Hello, world!'\n";

/// Takes the place of a tool that this machine lacks, so that its runtime does not look broken.
const STAND_IN: &str = r#"#!/bin/sh
[ "$1" = --version ] && exec echo 0.0.0
echo "$0: the emulator's machine does not have this tool" >&2
exit 127
"#;

/// What such a sandbox has on its PATH, after the usual folders.
pub fn folders(runtime: &str, packages: &[String]) -> Vec<String> {
    let is_its_own = |(name, _): &&(&str, _)| runtime.split(':').next() == Some(name);
    let tool = TOOLS.iter().find(is_its_own).map(|(_, tool)| *tool);
    let names = tool.into_iter().chain(packages.iter().map(String::as_str));
    names.map(|name| format!("{FOLDER}/{name}")).collect()
}

/// Puts them all into the jail's root, and gives the arguments that mount those which are not copied.
pub fn install(storage: &Storage) -> io::Result<Vec<OsString>> {
    let volume = storage.volume()?;
    let inside = |name: &str| PathBuf::from(format!("{FOLDER}/{name}/{name}"));
    let place = |name: &str| {
        let folder = PathBuf::from(format!("./root{FOLDER}/{name}"));
        volume.make_folders(&folder).map(|()| folder.join(name))
    };
    let put = |name: &str, content: &mut dyn io::Read| {
        let path = place(name)?;
        volume.write(&path, content)?;
        fs::set_permissions(storage.path().join(path), Permissions::from_mode(0o755))
    };
    put(PACKAGE, &mut HELLO.as_bytes())?;
    let mut mounts = Vec::new();
    for (_, tool) in TOOLS {
        // bun is one file. The others need their libraries, which a command sees only under /usr.
        let found = match tool {
            "bun" => which::which(tool),
            _ => which::which_in(tool, Some("/usr/local/bin:/usr/bin"), "/"),
        };
        match found.ok().and_then(|it| it.canonicalize().ok()) {
            Some(path) if path.starts_with("/usr") => volume.make_symlink(&place(tool)?, &path)?,
            Some(path) if tool == "bun" && (storage.owner.is_none() || is_open_to_all(&path)) => {
                put(tool, &mut io::empty())?;
                mounts.extend(["--ro-bind".into(), path.into(), inside(tool).into()]);
            }
            Some(path) if tool == "bun" => put(tool, &mut File::open(path)?)?,
            _ => put(tool, &mut STAND_IN.as_bytes())?,
        }
    }
    Ok(mounts)
}

fn is_open_to_all(path: &Path) -> bool {
    path.ancestors()
        .all(|it| fs::metadata(it).is_ok_and(|found| found.mode() & 0o001 != 0))
}
