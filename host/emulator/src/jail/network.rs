//! A loopback network that all commands of one sandbox share. It leads nowhere else.

use std::io;
use std::path::Path;
use std::process::Stdio;

use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::process::{Child, Command};

use super::spawner::Spawner;

/// It lasts until it is dropped.
pub struct Network {
    /// A process that only keeps the namespace alive, and ends with its input.
    _holder: Child,
    pid: u32,
}

impl Network {
    pub(super) async fn start(bubblewrap: &Path, spawner: &Spawner) -> io::Result<Self> {
        let mut command = Command::new(bubblewrap);
        command
            .args("--unshare-user --unshare-net --die-with-parent --dev-bind / / --".split(' '))
            .args(["/bin/sh", "-c", "echo $$; read -r line"])
            .env_clear()
            .current_dir("/")
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::null());
        let mut holder = spawner.spawn(command).await?;
        let mut line = String::new();
        BufReader::new(holder.stdout.take().expect("it is piped"))
            .read_line(&mut line)
            .await?;
        let pid = line
            .trim()
            .parse()
            .map_err(|_| io::Error::other("bubblewrap could not make a network"))?;
        Ok(Network {
            _holder: holder,
            pid,
        })
    }

    /// A command that joins this network, and then becomes `program`.
    pub(super) fn entering(&self, program: &Path) -> Command {
        let mut command = Command::new("/usr/bin/nsenter");
        command
            .args([
                "--preserve-credentials",
                "--user",
                "--net",
                "--target",
                &self.pid.to_string(),
                "--",
            ])
            .arg(program);
        command
    }
}
