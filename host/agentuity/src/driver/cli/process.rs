//! One CLI process: bounded in time, output and disk, and killed with all that it started.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::io::{self, Read, Seek};
use std::os::unix::process::ExitStatusExt;
use std::path::Path;
use std::pin::pin;
use std::process::Stdio;
use std::time::Duration;

use rustix::process::{Pid, Signal, kill_process_group};
use tokio::io::{AsyncRead, AsyncReadExt};
use tokio::process::Command;
use tokio::time::{sleep, timeout};

use super::scratch::Scratch;
use super::staging::Stage;
use crate::command::Ending;

/// Output or a download can pass its limit by what the CLI writes in this time.
const DISK_CHECK_INTERVAL: Duration = Duration::from_millis(25);
/// Only a process that has left the group can keep a pipe open after the kill.
const DRAIN_TIME: Duration = Duration::from_secs(2);
/// How much is kept of an output that passed its limit, to show what it was.
const SAMPLE_BYTES: usize = 64 << 10;

pub(super) struct Process<'a> {
    pub program: &'a Path,
    pub argv: Vec<String>,
    pub vars: BTreeMap<OsString, OsString>,
    pub deadline: Duration,
    pub max_output_bytes: u64,
    pub max_download_bytes: Option<u64>,
}

pub(super) struct Printed {
    pub ending: Ending,
    pub stdout: String,
    pub stderr: String,
}

impl Process<'_> {
    pub async fn run(self, scratch: &Scratch, stage: &Stage) -> io::Result<Printed> {
        // Node can exit before a pipe has taken all of its output. A file takes it at once.
        let mut stdout_file =
            tempfile::tempfile_in(scratch.path()).map_err(|error| error.kind())?;
        let mut child = Command::from(scratch.watched(self.program)?)
            .args(&self.argv)
            .env_clear()
            .envs(&self.vars)
            .env("TMPDIR", stage.temporary_path())
            .current_dir(stage.working_path())
            .stdout(stdout_file.try_clone()?)
            .stderr(Stdio::piped())
            .spawn()?;
        let leader = child.id().and_then(|id| Pid::from_raw(id.try_into().ok()?));
        let group = Group {
            leader: leader.expect("it has not been waited for"),
            scratch,
        };
        let stderr_pipe = child.stderr.take().expect("it is piped");
        let stdout_overflows = || {
            stdout_file
                .metadata()
                .is_ok_and(|it| it.len() > self.max_output_bytes)
        };
        let disk_overflows = async {
            while !stdout_overflows()
                && !self
                    .max_download_bytes
                    .is_some_and(|most| stage.exceeds(most))
            {
                sleep(DISK_CHECK_INTERVAL).await;
            }
        };

        let mut stderr = Vec::new();
        let ending = {
            let mut reading = pin!(futures::future::maybe_done(read_within(
                stderr_pipe,
                &mut stderr,
                self.max_output_bytes
            )));
            let mut stderr_overflows = async || {
                reading.as_mut().await;
                reading
                    .as_mut()
                    .output_mut()
                    .is_some_and(|outcome| outcome.is_err())
            };
            let ending = tokio::select! {
                status = child.wait() => {
                    let status = status?;
                    status.code().map_or(Ending::Signalled(status.signal().unwrap_or(0)), Ending::Exited)
                }
                true = stderr_overflows() => Ending::TooLarge,
                () = disk_overflows => Ending::TooLarge,
                () = sleep(self.deadline) => Ending::Deadline,
            };
            drop(group);
            let _ = timeout(DRAIN_TIME, child.wait()).await;
            match timeout(DRAIN_TIME, stderr_overflows()).await == Ok(true) || stdout_overflows() {
                true => Ending::TooLarge,
                false => ending,
            }
        };
        let mut stdout = Vec::new();
        stdout_file.rewind()?;
        stdout_file
            .take(self.max_output_bytes)
            .read_to_end(&mut stdout)?;
        let text = |mut bytes: Vec<u8>| {
            if ending == Ending::TooLarge {
                bytes.truncate(SAMPLE_BYTES);
            }
            String::from_utf8(bytes)
                .unwrap_or_else(|invalid| String::from_utf8_lossy(invalid.as_bytes()).into_owned())
        };
        Ok(Printed {
            ending,
            stdout: text(stdout),
            stderr: text(stderr),
        })
    }
}

/// Kills the group when dropped, with SIGKILL: during `exec` the CLI ignores anything gentler.
struct Group<'a> {
    leader: Pid,
    scratch: &'a Scratch,
}

impl Drop for Group<'_> {
    fn drop(&mut self) {
        // Usually the group has already ended, which is the only way for this to fail.
        let _ = kill_process_group(self.leader, Signal::KILL);
        self.scratch.forget(self.leader);
    }
}

struct Overflow;

async fn read_within(
    pipe: impl AsyncRead + Unpin,
    into: &mut Vec<u8>,
    max_bytes: u64,
) -> Result<(), Overflow> {
    let mut pipe = pipe.take(max_bytes.saturating_add(1));
    while let Ok(1..) = pipe.read_buf(into).await {}
    if pipe.limit() == 0 {
        Err(Overflow)
    } else {
        Ok(())
    }
}
