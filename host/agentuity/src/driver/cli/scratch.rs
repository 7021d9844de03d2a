//! The driver's private folder, and the watchdog that tidies up however the host ends.
//!
//! The CLI retries for 30 s, so one that outlived a killed host could create a sandbox after the
//! next clean-up has looked for it. No signal tells a child of its parent's death on every
//! platform, but the end of a pipe does.

use std::fs::Permissions;
use std::io::{self, PipeWriter, Write};
use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};

use rustix::process::Pid;
use tempfile::TempDir;

/// Keeps a list of process groups from its stdin. At the end of input it kills those that are
/// left and removes the folder `$1`.
const WATCHDOG: &str = r#"
trap '' HUP INT TERM
groups=' '
while read -r change group; do
    case $change$groups in
        +*) groups="$groups$group " ;;
        -*" $group "*) groups="${groups%% $group *} ${groups#* $group }" ;;
    esac
done
for group in $groups; do kill -s KILL -- "-$group"; done
rm -rf -- "$1" || { chmod -R u+rwx "$1"; rm -rf -- "$1"; }
"#;

/// Joins the watchdog's list and then becomes the program. It holds the pipe open until it has
/// joined, so the host cannot die unnoticed in between.
const JOIN_THEN_RUN: &str = r#"(echo "+ $$" >&0) 2>/dev/null; exec "$@" </dev/null"#;

const SHELL: &str = "/bin/sh";

pub(super) struct Scratch {
    /// Without links, which is how the CLI will print it.
    path: PathBuf,
    /// Fields are dropped in order: closing this is what ends the watchdog.
    pipe: PipeWriter,
    _watchdog: Reaped,
    _folder: TempDir,
}

impl Scratch {
    pub fn new() -> io::Result<Self> {
        let folder = tempfile::Builder::new()
            .prefix("fuzz-host-cli-")
            .permissions(Permissions::from_mode(0o700))
            .tempdir()?;
        let path = folder.path().canonicalize()?;
        let (reader, pipe) = io::pipe()?;
        let watchdog = Command::new(SHELL)
            .args(["-c", WATCHDOG, "fuzz-host-watchdog"])
            .arg(&path)
            .env_clear()
            .envs(std::env::var_os("PATH").map(|path| ("PATH", path)))
            .current_dir("/")
            .process_group(0)
            .stdin(reader)
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .spawn()?;
        Ok(Scratch {
            path,
            pipe,
            _watchdog: Reaped(watchdog),
            _folder: folder,
        })
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    /// A command with nothing on its stdin, in a watched process group of its own, which a
    /// terminal's Ctrl-C therefore does not reach.
    pub fn watched(&self, program: &Path) -> io::Result<Command> {
        let mut command = Command::new(SHELL);
        command
            .args(["-c", JOIN_THEN_RUN, "sh"])
            .arg(program)
            .process_group(0)
            .stdin(self.pipe.try_clone()?);
        Ok(command)
    }

    /// Takes a dead group off the list, before its number can be given to another.
    pub fn forget(&self, group: Pid) {
        // One short write is atomic. It fails only if the watchdog is gone, and its list with it.
        let _ = (&self.pipe).write_all(format!("- {}\n", group.as_raw_nonzero()).as_bytes());
    }
}

struct Reaped(Child);

impl Drop for Reaped {
    fn drop(&mut self) {
        let _ = self.0.wait();
    }
}
