//! The system calls that only Linux has, and the account that commands run as.

pub use calls::{become_on_this_thread, make_fifo, signal};

/// The host account that owns the sandboxes' files and processes, where that is not our own.
#[derive(Debug, Clone, Copy)]
pub struct Account {
    pub uid: u32,
    pub gid: u32,
}

impl Account {
    /// Root is exempt from the limit on processes and may write to `/proc`, so it hands the
    /// commands to `nobody`. Any other user runs them as itself.
    pub fn for_commands() -> Option<Self> {
        const NOBODY: u32 = 65_534;
        rustix::process::geteuid().is_root().then_some(Self {
            uid: NOBODY,
            gid: NOBODY,
        })
    }
}

#[cfg(target_os = "linux")]
mod calls {
    use std::ffi::OsStr;
    use std::io;
    use std::os::fd::AsFd;

    use rustix::fs::{FileType, Gid, Mode, Uid};
    use rustix::process::Signal;
    use rustix::thread;

    /// Gives the calling thread, and so the children that it spawns, another identity for good.
    pub fn become_on_this_thread(account: super::Account) -> io::Result<()> {
        let (uid, gid) = (Uid::from_raw(account.uid), Gid::from_raw(account.gid));
        thread::set_thread_groups(&[])?;
        thread::set_thread_res_gid(gid, gid, gid)?;
        Ok(thread::set_thread_res_uid(uid, uid, uid)?)
    }

    pub fn make_fifo(folder: impl AsFd, name: &OsStr) -> io::Result<()> {
        Ok(rustix::fs::mknodat(
            folder,
            name,
            FileType::Fifo,
            Mode::RUSR | Mode::WUSR,
            0,
        )?)
    }

    /// Signals a process by its open `/proc` folder, which cannot come to mean another process.
    pub fn signal(process: impl AsFd, signal: Signal) -> io::Result<()> {
        Ok(rustix::process::pidfd_send_signal(process, signal)?)
    }
}

/// Never reached: the emulator refuses to start on these systems.
#[cfg(not(target_os = "linux"))]
mod calls {
    use std::ffi::OsStr;
    use std::io::{ErrorKind, Result};
    use std::os::fd::AsFd;

    pub fn become_on_this_thread(_: super::Account) -> Result<()> {
        Err(ErrorKind::Unsupported.into())
    }

    pub fn make_fifo(_: impl AsFd, _: &OsStr) -> Result<()> {
        Err(ErrorKind::Unsupported.into())
    }

    pub fn signal(_: impl AsFd, _: rustix::process::Signal) -> Result<()> {
        Err(ErrorKind::Unsupported.into())
    }
}
