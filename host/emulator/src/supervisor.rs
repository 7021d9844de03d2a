//! Runs one process to its end: carries its input and output, keeps its time, memory and disk
//! within bounds, and sends it the signals that pause or stop it.

use std::collections::BTreeMap;
use std::os::unix::process::ExitStatusExt;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use futures::StreamExt;
use rustix::process::Signal;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWriteExt};
use tokio::process::{Child, ChildStdin};
use tokio::time::{Instant, sleep, sleep_until, timeout};
use tokio_util::sync::CancellationToken;
use tokio_util::task::AbortOnDropHandle;

use super::behaviour::Behaviour;
use super::disk::Disk;
use super::jail::{Invocation, Jail, Network, ProcessTree};
use super::limits::{GRACE, WATCH_INTERVAL};
use super::process::{End, Order, Process};
use super::stream::Stream;
use super::support::blocking;

/// The disk is measured on every tenth poll, even if the host's free space has not fallen.
const POLLS_PER_MEASUREMENT: u32 = 10;

pub struct Supervisor {
    pub process: Arc<Process>,
    pub disk: Arc<Disk>,
    pub env: BTreeMap<String, String>,
    pub input: Option<Stream>,
    pub folders: Vec<String>,
    pub network: Option<Arc<Network>>,
    pub timeout: Duration,
    pub memory_bytes: u64,
    pub sandbox_ended: CancellationToken,
}

impl Supervisor {
    /// Returns once the command is dead and its output is in its streams.
    pub async fn run(self, jail: &Jail) -> End {
        let used_bytes = self.disk.used_bytes(false).await;
        let invocation = Invocation {
            argv: &self.process.command,
            env: &self.env,
            disk: &self.disk,
            memory_bytes: self.memory_bytes,
            // On a full disk a command can still read and remove, but not write.
            file_bytes: self.disk.limit_bytes.saturating_sub(used_bytes),
            has_input: self.input.is_some(),
            folders: &self.folders,
            network: self.network.as_deref(),
        };
        let mut child = match jail.spawn(invocation).await {
            Ok(child) => child,
            Err(error) => {
                return End::NotStarted(format!("the command could not be started: {error}"));
            }
        };
        let _feeding = child
            .stdin
            .take()
            .zip(self.input.clone())
            .map(|(pipe, input)| AbortOnDropHandle::new(tokio::spawn(feed(input, pipe))));
        let (stdout, stderr) = (child.stdout.take(), child.stderr.take());
        let process = self.process.clone();
        let pumping = AbortOnDropHandle::new(tokio::spawn(async move {
            let out = (!process.capture.ignore_stdout).then_some(&process.stdout);
            let err = (!process.capture.ignore_stderr).then_some(&process.stderr);
            tokio::join!(pump(stdout, out), pump(stderr, err)).1
        }));
        let mut running = Running { child, tree: None };
        let disk_bytes = used_bytes.max(self.disk.limit_bytes);
        let end = self.watch(&mut running, disk_bytes).await;
        running.kill().await;
        let pumped = timeout(GRACE, pumping).await;
        let first_error = pumped.ok().and_then(Result::ok).unwrap_or_default();
        if end == End::Exited(127)
            && first_error.starts_with(b"/usr/bin/env: ")
            && self.process.behaviours.has(Behaviour::UnknownCommandFails)
        {
            let program = &self.process.command[0];
            return End::NotStarted(format!("executable file {program} not found in $PATH"));
        }
        end
    }

    async fn watch(&self, running: &mut Running, disk_bytes: u64) -> End {
        let mut orders = self.process.orders.subscribe();
        orders.mark_changed();
        let mut deadline = Instant::now() + self.timeout;
        let (mut order, mut polls) = (Order::Run, 0_u32);
        loop {
            tokio::select! {
                biased;
                status = running.child.wait() => return match status {
                    _ if order == Order::Terminate => End::Stopped,
                    Ok(status) => End::Exited(status.code().unwrap_or(128 + status.signal().unwrap_or(0))),
                    Err(error) => End::NotStarted(format!("the command was lost: {error}")),
                },
                () = self.sandbox_ended.cancelled() => return End::Stopped,
                () = sleep_until(deadline) => return if order == Order::Terminate { End::Stopped } else { End::TimedOut },
                _ = orders.changed() => {
                    let previous = std::mem::replace(&mut order, *orders.borrow_and_update());
                    match order {
                        _ if order == previous => {}
                        Order::Run => running.signal(&[Signal::CONT]).await,
                        Order::Freeze => running.signal(&[Signal::STOP]).await,
                        Order::Kill => return End::Stopped,
                        Order::Terminate => {
                            deadline = Instant::now() + GRACE;
                            running.signal(&[Signal::TERM, Signal::CONT]).await;
                        }
                    }
                }
                () = sleep(WATCH_INTERVAL) => {
                    polls += 1;
                    if order == Order::Freeze {
                        // A process that was being forked at the time misses the first signal.
                        running.signal(&[Signal::STOP]).await;
                    }
                    if running.inspect(ProcessTree::memory_bytes).await > Some(self.memory_bytes) {
                        return over_limit("memory", self.memory_bytes);
                    }
                    if self.disk.used_bytes(polls.is_multiple_of(POLLS_PER_MEASUREMENT)).await > disk_bytes {
                        return over_limit("disk", self.disk.limit_bytes);
                    }
                }
            }
        }
    }
}

fn over_limit(resource: &str, bytes: u64) -> End {
    End::OverLimit(format!(
        "the command was killed for passing the sandbox's {resource} limit of {bytes} bytes"
    ))
}

/// A started bubblewrap, and the processes inside it, which are found when first needed.
struct Running {
    child: Child,
    tree: Option<Arc<ProcessTree>>,
}

impl Running {
    async fn inspect<T: Send + 'static>(
        &mut self,
        look: impl FnOnce(&ProcessTree) -> T + Send + 'static,
    ) -> Option<T> {
        if self.tree.is_none() {
            let pid = self.child.id()?;
            self.tree = blocking(move || ProcessTree::of(pid)).await.map(Arc::new);
        }
        let tree = self.tree.clone()?;
        Some(blocking(move || look(&tree)).await)
    }

    async fn signal(&mut self, signals: &'static [Signal]) {
        self.inspect(move |tree| signals.iter().for_each(|signal| tree.signal(*signal)))
            .await;
    }

    /// Kills the processes inside bubblewrap, which then exits only when all are gone. Killing
    /// bubblewrap itself while it sets up would leave its child running, so that is the last resort.
    async fn kill(&mut self) {
        const RETRY: Duration = Duration::from_millis(5);
        let give_up = Instant::now() + GRACE;
        while self.child.id().is_some() && Instant::now() < give_up {
            self.inspect(ProcessTree::kill).await;
            let _ = timeout(RETRY, self.child.wait()).await;
        }
        let _ = self.child.kill().await;
    }
}

/// Copies a pipe to a stream, or to nowhere, and returns its first few bytes.
async fn pump(pipe: Option<impl AsyncRead + Unpin>, stream: Option<&Stream>) -> Vec<u8> {
    const PIPE_BYTES: usize = 64 * 1024;
    const OPENING_BYTES: usize = 32;
    let mut opening = Vec::new();
    let Some(mut pipe) = pipe else { return opening };
    let mut chunk = Vec::with_capacity(PIPE_BYTES);
    while pipe.read_buf(&mut chunk).await.is_ok_and(|read| read > 0) {
        opening.extend(chunk.iter().take(OPENING_BYTES - opening.len()));
        if let Some(stream) = stream {
            stream.write(&chunk);
        }
        chunk.clear();
    }
    opening
}

async fn feed(input: Stream, mut pipe: ChildStdin) {
    let mut chunks = pin!(input.follow());
    while let Some(chunk) = chunks.next().await
        && pipe.write_all(&chunk).await.is_ok()
    {}
}
