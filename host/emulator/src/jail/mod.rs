//! Starts commands under bubblewrap: no network, nothing of the host but its read-only programs,
//! and hard limits on each process.

mod busybox;
mod network;
mod process_tree;
pub mod programs;
mod spawner;

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::sync::Arc;
use std::{fs, io};

use anyhow::{Context, bail, ensure};
use tokio::process::{Child, Command};

pub use self::network::Network;
pub use self::process_tree::ProcessTree;
use self::spawner::Spawner;
use super::behaviour::Behaviours;
use super::disk::{Disk, HOME, Storage};
use super::limits::{DISK_BYTES, MEMORY_BYTES, OPEN_FILES, PROCESSES, TMPFS_BYTES};
use super::support::blocking;

/// The host's folders that a command sees, read-only. Those that are links stay links.
const SYSTEM_FOLDERS: [&str; 7] = [
    "usr",
    "bin",
    "sbin",
    "lib",
    "lib32",
    "lib64",
    "etc/alternatives",
];
const ETC_FILES: [(&str, &str); 3] = [
    (
        "passwd",
        "root:x:0:0:root:/root:/bin/sh\nagentuity:x:1000:1000::/home/agentuity:/bin/sh\n",
    ),
    ("group", "root:x:0:\nagentuity:x:1000:\n"),
    ("hosts", "127.0.0.1 localhost sandbox\n"),
];
const BASE_ENV: [(&str, &str); 4] = [
    ("HOME", HOME),
    ("PWD", HOME),
    ("USER", "agentuity"),
    ("LANG", "C.UTF-8"),
];
const PATH: &str = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin";
/// Nested user namespaces are off because a command could mount an unbounded tmpfs in one.
const ISOLATION: &str = "--unshare-all --unshare-user --disable-userns --die-with-parent --new-session \
                         --cap-drop ALL --uid 1000 --gid 1000 --hostname sandbox";
const INSTALL: &str =
    "Install bubblewrap 0.8 or later (`apt install bubblewrap`, `dnf install bubblewrap`)";

/// One command, and the limits that the kernel enforces on it.
pub struct Invocation<'a> {
    pub argv: &'a [String],
    pub env: &'a BTreeMap<String, String>,
    pub disk: &'a Disk,
    pub memory_bytes: u64,
    pub file_bytes: u64,
    pub has_input: bool,
    /// What joins its PATH.
    pub folders: &'a [String],
    /// Without one, the command has a network of its own.
    pub network: Option<&'a Network>,
}

pub struct Jail {
    bubblewrap: PathBuf,
    /// The arguments that all commands share.
    shared: Vec<OsString>,
    spawner: Spawner,
    has_busybox: bool,
}

impl Jail {
    /// Sets up the jail, and proves with a command that it works.
    pub async fn start(storage: &Arc<Storage>, behaviours: Behaviours) -> anyhow::Result<Self> {
        ensure!(
            cfg!(target_os = "linux"),
            "the emulator isolates commands with bubblewrap, which only Linux has. Run it in a Linux virtual machine"
        );
        let Ok(bubblewrap) = which::which("bwrap") else {
            bail!(
                "the emulator isolates commands with bubblewrap, and `bwrap` is not on PATH. {INSTALL}"
            );
        };
        let spawner = Spawner::start(storage.owner).await.context(
            "cannot confine commands. The emulator needs a 64-bit kernel with seccomp, and as root the user `nobody`",
        )?;
        let (storage, image) = (storage.clone(), storage.clone());
        let (shared, disk) = blocking(move || {
            let shared = build_root(&storage)?;
            io::Result::Ok((shared, Disk::create(&storage, "probe", DISK_BYTES, false)?))
        })
        .await
        .context("cannot prepare the emulator's temporary folder")?;
        let mut jail = Self {
            bubblewrap,
            shared,
            spawner,
            has_busybox: false,
        };
        if let Err(cause) = jail.probe(&disk).await {
            bail!(
                "bubblewrap cannot isolate commands here: {cause:#}. {INSTALL} and util-linux, and allow unprivileged \
                 user namespaces (on Ubuntu: `sysctl kernel.apparmor_restrict_unprivileged_userns=0`; in Docker: \
                 `--security-opt seccomp=unconfined --security-opt apparmor=unconfined --security-opt systempaths=unconfined`)"
            );
        }
        jail.has_busybox = blocking(move || busybox::install(&image, behaviours)).await?;
        Ok(jail)
    }

    /// Starts a command with its output piped. The child is bubblewrap, which exits as the
    /// command does, or with 128 plus the signal that killed it.
    pub async fn spawn(&self, invocation: Invocation<'_>) -> io::Result<Child> {
        let mut command = invocation.network.map_or_else(
            || Command::new(&self.bubblewrap),
            |it| it.entering(&self.bubblewrap),
        );
        command
            .args(&self.shared)
            .args(invocation.network.map(|_| "--share-net"))
            .arg("--bind")
            .arg(invocation.disk.home())
            .args([HOME, "--chdir", HOME]);
        match invocation.disk.tmp() {
            Some(tmp) => command.arg("--bind").arg(tmp).arg("/tmp"),
            None => command.args(tmpfs("/tmp")),
        };
        // `prlimit` runs inside bubblewrap, so that only the command's own processes are counted.
        // `env` runs after it, so that a sandbox's `LD_PRELOAD` cannot switch the limits off.
        command.args(["--", "/usr/bin/prlimit", "--core=0"]).args([
            format!("--nproc={PROCESSES}"),
            format!("--nofile={OPEN_FILES}"),
            format!("--data={}", invocation.memory_bytes),
            format!("--fsize={}", invocation.file_bytes),
        ]);
        command.args(["--", "/usr/bin/env", "-i", "--"]);
        command.args(BASE_ENV.map(|(name, value)| format!("{name}={value}")));
        let usual = if self.has_busybox {
            busybox::FOLDER
        } else {
            PATH
        };
        command.arg(format!(
            "PATH={}",
            [&[usual.to_owned()], invocation.folders].concat().join(":")
        ));
        for (name, value) in invocation.env {
            command.arg(format!("{name}={value}"));
        }
        if invocation.argv.first().is_some_and(|it| it.contains('=')) {
            // `env` would take a program with `=` in its name for one more variable.
            command.args(["/bin/sh", "-c", r#"exec "$0" "$@""#]);
        }
        command.args(invocation.argv);
        command.env_clear().current_dir("/").kill_on_drop(true);
        command.stdin(if invocation.has_input {
            Stdio::piped()
        } else {
            Stdio::null()
        });
        command.stdout(Stdio::piped()).stderr(Stdio::piped());
        self.spawner.spawn(command).await
    }

    pub async fn new_network(&self) -> io::Result<Network> {
        Network::start(&self.bubblewrap, &self.spawner).await
    }

    async fn probe(&self, disk: &Disk) -> anyhow::Result<()> {
        let script = "test ! -w /usr && test -w . && readlink /proc/self/ns/net";
        let invocation = Invocation {
            argv: &["sh", "-c", script].map(String::from),
            env: &BTreeMap::new(),
            disk,
            memory_bytes: MEMORY_BYTES,
            file_bytes: 0,
            has_input: false,
            folders: &[],
            network: None,
        };
        let output = self.spawn(invocation).await?.wait_with_output().await?;
        let (status, stderr) = (output.status, String::from_utf8_lossy(&output.stderr));
        ensure!(status.success(), "{} ({status})", stderr.trim());
        let network = String::from_utf8_lossy(output.stdout.trim_ascii());
        let is_apart = network.starts_with("net:")
            && fs::read_link("/proc/self/ns/net")? != Path::new(&*network);
        ensure!(is_apart, "a command did not get a network of its own");
        Ok(())
    }
}

/// Builds the read-only root that all commands share, and returns the arguments that mount it.
fn build_root(storage: &Storage) -> io::Result<Vec<OsString>> {
    let volume = storage.volume()?;
    let root = Path::new("./root");
    for folder in ["etc", "proc", "dev", "tmp", &HOME[1..]] {
        volume.make_folders(&root.join(folder))?;
    }
    for (name, content) in ETC_FILES {
        volume.write(&root.join("etc").join(name), content.as_bytes())?;
    }
    if let Ok(libraries) = fs::File::open("/etc/ld.so.cache") {
        volume.write(&root.join("etc/ld.so.cache"), libraries)?;
    }
    let mut arguments: Vec<OsString> = ISOLATION.split_whitespace().map(Into::into).collect();
    let on_host = storage.path().join(root);
    arguments.extend(["--ro-bind".into(), on_host.into(), "/".into()]);
    for folder in SYSTEM_FOLDERS {
        let on_host = Path::new("/").join(folder);
        if let Ok(target) = fs::read_link(&on_host) {
            volume.make_symlink(&root.join(folder), &target)?;
        } else if on_host.is_dir() {
            volume.make_folders(&root.join(folder))?;
            arguments.extend(["--ro-bind".into(), on_host.clone().into(), on_host.into()]);
        }
    }
    arguments.extend(programs::install(storage)?);
    arguments.extend(["--proc", "/proc", "--dev", "/dev"].map(Into::into));
    arguments.extend(tmpfs("/dev/shm"));
    // `/dev` itself is a tmpfs with no size limit, so a command could fill the host's memory there.
    arguments.extend(["--remount-ro", "/dev"].map(Into::into));
    Ok(arguments)
}

fn tmpfs(path: &str) -> [OsString; 4] {
    ["--size", &TMPFS_BYTES.to_string(), "--tmpfs", path].map(Into::into)
}
