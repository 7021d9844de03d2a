//! The system calls that only Linux has, and the account that commands run as.

pub use calls::{become_on_this_thread, filter_this_thread, make_fifo, signal};

/// The host account that owns the sandboxes' files and processes, where that is not our own.
#[derive(Debug, Clone, Copy)]
pub struct Account {
    pub uid: u32,
    pub gid: u32,
}

impl Account {
    /// Root is exempt from the limit on processes and may write to `/proc`, so an emulator that
    /// runs as root runs commands as `nobody`. Any other user runs them as itself.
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
    use std::collections::BTreeMap;
    use std::ffi::OsStr;
    use std::io;
    use std::os::fd::AsFd;

    use itertools::Itertools;
    use rustix::fs::{FileType, Gid, Mode, Uid};
    use rustix::process::Signal;
    use rustix::thread;
    use seccompiler::{
        BpfProgram, SeccompAction, SeccompCmpArgLen, SeccompCmpOp, SeccompCondition, SeccompFilter,
        SeccompRule,
    };

    /// With these a command could fill the disk between two measurements, take memory that is
    /// counted for no process, or read the user's kernel keyring, which no namespace hides.
    const REFUSED_CALLS: [libc::c_long; 8] = [
        libc::SYS_fallocate,
        libc::SYS_io_uring_setup,
        libc::SYS_shmget,
        libc::SYS_msgget,
        libc::SYS_semget,
        libc::SYS_add_key,
        libc::SYS_keyctl,
        libc::SYS_request_key,
    ];
    /// `FS_IOC_RESVSP`, `FS_IOC_RESVSP64` and `FS_IOC_ZERO_RANGE`: older names for `fallocate`.
    const REFUSED_IOCTLS: [u64; 3] = [0x4030_5828, 0x4030_582a, 0x4030_5839];

    /// Makes those calls "not supported" for the calling thread and the children that it spawns.
    pub fn filter_this_thread() -> io::Result<()> {
        let install = || -> Result<(), seccompiler::Error> {
            let ioctl = |request| {
                let (size, equal) = (SeccompCmpArgLen::Dword, SeccompCmpOp::Eq);
                SeccompRule::new(vec![SeccompCondition::new(1, size, equal, request)?])
            };
            let ioctls = REFUSED_IOCTLS.into_iter().map(ioctl).try_collect()?;
            let mut rules = BTreeMap::from(REFUSED_CALLS.map(|call| (call, Vec::new())));
            rules.insert(libc::SYS_ioctl, ioctls);
            let refusal = SeccompAction::Errno(libc::EOPNOTSUPP.cast_unsigned());
            let arch = std::env::consts::ARCH.try_into()?;
            let filter = SeccompFilter::new(rules, SeccompAction::Allow, refusal, arch)?;
            seccompiler::apply_filter(&BpfProgram::try_from(filter)?)
        };
        install().map_err(io::Error::other)
    }

    /// Gives the calling thread, and so the children that it spawns, another account, for good.
    pub fn become_on_this_thread(account: super::Account) -> io::Result<()> {
        let (uid, gid) = (Uid::from_raw(account.uid), Gid::from_raw(account.gid));
        thread::set_thread_groups(&[])?;
        thread::set_thread_res_gid(gid, gid, gid)?;
        Ok(thread::set_thread_res_uid(uid, uid, uid)?)
    }

    pub fn make_fifo(folder: impl AsFd, name: &OsStr) -> io::Result<()> {
        let mode = Mode::RUSR | Mode::WUSR;
        Ok(rustix::fs::mknodat(folder, name, FileType::Fifo, mode, 0)?)
    }

    /// Signals a process by its open `/proc` folder, since a pid may be reused by another process.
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

    pub fn filter_this_thread() -> Result<()> {
        Err(ErrorKind::Unsupported.into())
    }

    pub fn make_fifo(_: impl AsFd, _: &OsStr) -> Result<()> {
        Err(ErrorKind::Unsupported.into())
    }

    pub fn signal(_: impl AsFd, _: rustix::process::Signal) -> Result<()> {
        Err(ErrorKind::Unsupported.into())
    }
}
