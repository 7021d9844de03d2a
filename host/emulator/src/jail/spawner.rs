//! The one thread that starts every command.
//!
//! bubblewrap's `--die-with-parent` follows the parent *thread*, so commands must be started by
//! one that lives as long as the emulator. That thread also takes on the commands' account and
//! system call filter, which they inherit. So a command owns its pipes, which `> /dev/stderr`
//! needs, and starting it takes no `fork` of the whole emulator.

use std::io;
use std::os::unix::process::CommandExt;
use std::process::{self, Stdio};
use std::sync::mpsc;

use tokio::process::{Child, Command};
use tokio::runtime::Handle;
use tokio::sync::oneshot;

use crate::os::{self, Account};

type Request = (Command, oneshot::Sender<io::Result<Child>>);

pub struct Spawner {
    requests: mpsc::Sender<Request>,
}

impl Spawner {
    pub async fn start(account: Option<Account>) -> io::Result<Self> {
        let (requests, inbox) = mpsc::channel::<Request>();
        let (report, started) = oneshot::channel();
        let runtime = Handle::current();
        std::thread::Builder::new()
            .name("emulator-spawner".into())
            .spawn(move || {
                let _context = runtime.enter();
                let mut guard = match account
                    .map_or(Ok(()), os::become_on_this_thread)
                    .and_then(|()| os::filter_this_thread())
                    .and_then(|()| start_guard())
                {
                    Ok(guard) => guard,
                    Err(error) => return drop(report.send(Err(error))),
                };
                let _ = report.send(Ok(()));
                for (mut command, reply) in inbox {
                    let _ = reply.send(command.process_group(guard.id().cast_signed()).spawn());
                }
                // `wait` closes the guard's input, whereupon the guard kills the commands.
                let _ = guard.wait();
            })?;
        started.await.map_err(io::Error::other)??;
        Ok(Self { requests })
    }

    pub async fn spawn(&self, command: Command) -> io::Result<Child> {
        let (reply, child) = oneshot::channel();
        self.requests
            .send((command, reply))
            .map_err(|_| io::ErrorKind::BrokenPipe)?;
        child.await.map_err(io::Error::other)?
    }
}

/// Starts a process that kills its group when its input closes, as when the emulator dies.
///
/// bubblewrap asks to die with its parent only once it has set up, so a `kill -9` in those
/// milliseconds would leave it behind. Until then it is in this group. The group also keeps
/// the terminal's Ctrl-C from the commands.
fn start_guard() -> io::Result<process::Child> {
    process::Command::new("/bin/sh")
        .args(["-c", "read -r line; kill -KILL 0"])
        .env_clear()
        .current_dir("/")
        .process_group(0)
        .stdin(Stdio::piped())
        .stdout(Stdio::null())
        .stderr(Stdio::null())
        .spawn()
}
