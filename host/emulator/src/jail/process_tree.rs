//! All the processes of one running command, seen from the host through `/proc`.

use std::collections::HashMap;
use std::fs::{self, File};
use std::os::unix::fs::MetadataExt as _;

use cap_std::fs::{Dir, MetadataExt as _};
use rustix::fs::{AtFlags, Mode, OFlags};
use rustix::process::Signal;

use crate::limits::TMPFS_BYTES;
use crate::os;

pub struct ProcessTree {
    /// The `/proc` folder of process 1 of the command's namespace.
    init: File,
}

impl ProcessTree {
    /// Finds the processes that this bubblewrap process started, if it has got that far.
    pub fn of(bubblewrap: u32) -> Option<Self> {
        let parent_line = format!("\nPPid:\t{bubblewrap}\n");
        possible_children(bubblewrap).into_iter().find_map(|pid| {
            let folder = Dir::from_std_file(File::open(format!("/proc/{pid}")).ok()?);
            let status = folder.read_to_string("status").ok()?;
            status.contains(&parent_line).then(|| Self {
                init: folder.into_std_file(),
            })
        })
    }

    /// Kills process 1, whereupon the kernel kills the rest.
    pub fn kill(&self) {
        let _ = os::signal(&self.init, Signal::KILL);
    }

    /// Signals every process but process 1. One that has just ended is no error.
    pub fn signal(&self, signal: Signal) {
        for process in self.processes() {
            let _ = os::signal(process, signal);
        }
    }

    /// Resident memory, plus files that are deleted but still open, since measuring the disk
    /// would miss those.
    pub fn memory_bytes(&self) -> u64 {
        let mut deleted = HashMap::new();
        let mut resident = 0;
        for process in self.processes() {
            let status = process.read_to_string("status").unwrap_or_default();
            resident += kilobytes(&status, "RssAnon:") + kilobytes(&status, "RssShmem:");
            for handle in process.read_dir("fd").into_iter().flatten().flatten() {
                let path = std::path::Path::new("fd").join(handle.file_name());
                if let Ok(file) = rustix::fs::statat(&process, path, AtFlags::empty())
                    && file.st_nlink == 0
                {
                    let bytes = u64::try_from(file.st_blocks).unwrap_or(0) * 512;
                    deleted.insert((file.st_dev, file.st_ino), bytes);
                }
            }
        }
        resident * 1024 + deleted.values().sum::<u64>() + self.tmpfs_entry_bytes()
    }

    /// The kernel's memory for each file of a tmpfs, which the tmpfs's size limit does not count.
    fn tmpfs_entry_bytes(&self) -> u64 {
        const BYTES_EACH: u64 = 1024;
        let mounts = ["root/dev/shm", "root/tmp"]
            .into_iter()
            .filter_map(|path| rustix::fs::fstatvfs(open_folder(&self.init, path)?).ok());
        let ours = mounts.filter(|mount| mount.f_blocks * mount.f_frsize == TMPFS_BYTES);
        ours.map(|mount| (mount.f_files - mount.f_ffree) * BYTES_EACH)
            .sum()
    }

    fn processes(&self) -> impl Iterator<Item = Dir> {
        let entries = self.own_proc().and_then(|proc| proc.entries().ok());
        entries.into_iter().flatten().flatten().filter_map(|entry| {
            let pid: Option<u32> = entry.file_name().to_str()?.parse().ok();
            pid.filter(|pid| *pid != 1)?;
            // cap-std opens folders with `O_PATH`, and those cannot be signalled.
            open_folder(entry.open_dir().ok()?, ".")
        })
    }

    /// The `/proc` that the command sees. Until bubblewrap has changed root, that is the host's.
    fn own_proc(&self) -> Option<Dir> {
        let proc = open_folder(&self.init, "root/proc")?;
        (proc.dir_metadata().ok()?.dev() != fs::metadata("/proc").ok()?.dev()).then_some(proc)
    }
}

/// The children of a process, or all processes on a kernel that does not list children.
fn possible_children(pid: u32) -> Vec<u32> {
    let pid_in = |word: &str| word.parse().ok();
    match fs::read_to_string(format!("/proc/{pid}/task/{pid}/children")) {
        Ok(children) => children.split(' ').filter_map(pid_in).collect(),
        Err(_) => {
            let entries = fs::read_dir("/proc").into_iter().flatten().flatten();
            entries
                .filter_map(|entry| pid_in(entry.file_name().to_str()?))
                .collect()
        }
    }
}

fn open_folder(base: impl std::os::fd::AsFd, path: &str) -> Option<Dir> {
    let flags = OFlags::RDONLY | OFlags::DIRECTORY | OFlags::CLOEXEC;
    let folder = rustix::fs::openat(base, path, flags, Mode::empty()).ok()?;
    Some(Dir::from_std_file(folder.into()))
}

fn kilobytes(status: &str, key: &str) -> u64 {
    let value = status
        .lines()
        .find_map(|line| line.strip_prefix(key)?.split_whitespace().next());
    value.and_then(|digits| digits.parse().ok()).unwrap_or(0)
}
