//! Compiles a stranger's plugin, and starts it for the first time, in a child process.
//!
//! Neither job can be bounded from inside: the compiler cannot be interrupted, and what wasmtime
//! allocates for an instance is seen by no limiter. A process can be capped and killed.
//!
//! The child is this binary. Its standard input is a socket, on which it reads a `Job` as one
//! line of JSON, then the job's input, and writes the result. A failure goes to stderr.

use std::io::{BufRead, BufReader, Read, Write};
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::process::Stdio;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail, ensure};
use bytesize::ByteSize;
use engine::limits::Limits;
use humantime::format_duration;
use rustix::process::{Resource, Rlimit, setrlimit};
use serde::{Deserialize, Serialize};
use tokio::io::{AsyncReadExt, AsyncWriteExt};

use super::guest;
use super::manifest::Manifest;
use super::wasm::Runtime;

const SUBCOMMAND: &str = "__plugin-worker";
/// Each compiler thread needs memory of its own, and a Python plugin takes 370 MB with two.
const MAX_THREADS: usize = 2;
/// Honest code is about twice the size of its component.
const MAX_CODE_GROWTH: u64 = 3;
/// What starting a plugin may take beside its linear memory.
const START_OVERHEAD: ByteSize = ByteSize::mib(48);

#[derive(Serialize, Deserialize)]
struct Job {
    task: Task,
    limits: Limits,
    input_bytes: usize,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
enum Task {
    Compile,
    List,
}

impl Job {
    /// The child enforces `list_time` itself, so this only catches one that is stuck.
    fn time(&self) -> Duration {
        match self.task {
            Task::Compile => self.limits.compile_time,
            Task::List => self
                .limits
                .compile_time
                .saturating_add(self.limits.list_time),
        }
    }

    fn memory(&self) -> ByteSize {
        match self.task {
            Task::Compile => self.limits.compile_memory,
            Task::List => ByteSize(self.limits.memory.0.saturating_add(START_OVERHEAD.0)),
        }
    }

    fn too_slow(&self) -> anyhow::Error {
        let time = format_duration(self.time());
        anyhow!("took more than {time} to compile; remove it, or raise `limits.compile_time`")
    }

    fn too_large(&self) -> anyhow::Error {
        let (verb, limit) = match self.task {
            Task::Compile => ("compile", "compile_memory"),
            Task::List => ("start", "memory"),
        };
        anyhow!(
            "needs more than {} of memory to {verb}; remove it, or raise `limits.{limit}`",
            self.memory()
        )
    }
}

pub(super) async fn compile(wasm: &[u8], limits: &Limits) -> Result<Vec<u8>> {
    delegate(Task::Compile, wasm, limits).await
}

pub(super) async fn list(code: &[u8], limits: &Limits) -> Result<Manifest> {
    Ok(serde_json::from_slice(
        &delegate(Task::List, code, limits).await?,
    )?)
}

async fn delegate(task: Task, input: &[u8], limits: &Limits) -> Result<Vec<u8>> {
    let job = Job {
        task,
        limits: limits.clone(),
        input_bytes: input.len(),
    };
    let (mut socket, child) = spawn().context("cannot start the process that compiles plugins")?;
    let header = serde_json::to_string(&job)? + "\n";
    let max_bytes = limits.plugin_bytes.0.saturating_mul(MAX_CODE_GROWTH);
    let exchange = async move {
        let mut output = Vec::new();
        socket.write_all(header.as_bytes()).await?;
        socket.write_all(input).await?;
        socket.take(max_bytes).read_to_end(&mut output).await?;
        std::io::Result::Ok(output)
    };
    let both = async { tokio::join!(exchange, child.wait_with_output()) };
    let (output, ended) = tokio::time::timeout(job.time(), both)
        .await
        .map_err(|_| job.too_slow())?;
    ensure!(
        !output
            .as_ref()
            .is_ok_and(|output| output.len() as u64 == max_bytes),
        "compiles to more than {}; remove it, or raise `limits.plugin_bytes`",
        ByteSize(max_bytes)
    );
    let ended = ended?;
    let complaint = String::from_utf8_lossy(&ended.stderr);
    let out_of_memory = [
        "memory allocation of",
        "out of memory",
        "Cannot allocate memory",
        // There was no room for the threads' stacks.
        "ThreadPoolBuildError",
    ];
    match ended.status.code() {
        Some(0) => Ok(output?),
        _ if out_of_memory.iter().any(|sign| complaint.contains(sign)) => Err(job.too_large()),
        Some(1) => bail!("{complaint}"),
        _ => bail!(
            "crashed the compiler ({}); remove it. {complaint}",
            ended.status
        ),
    }
}

fn spawn() -> std::io::Result<(tokio::net::UnixStream, tokio::process::Child)> {
    let (ours, theirs) = UnixStream::pair()?;
    ours.set_nonblocking(true)?;
    let threads = std::thread::available_parallelism()
        .map_or(1, usize::from)
        .min(MAX_THREADS);
    let mut command = tokio::process::Command::new(std::env::current_exe()?);
    if cfg!(test) {
        // A test binary does not run our `main`, so one of its tests acts as the worker.
        command.args([
            "--ignored",
            "--no-capture",
            "--exact",
            "worker::tests::worker",
        ]);
    }
    let child = command
        .arg(SUBCOMMAND)
        .env_clear()
        .env("RAYON_NUM_THREADS", threads.to_string())
        .stdin(OwnedFd::from(theirs))
        .stdout(Stdio::null())
        .stderr(Stdio::piped())
        .kill_on_drop(true)
        .spawn()?;
    Ok((tokio::net::UnixStream::from_std(ours)?, child))
}

/// If this process was started as a worker, does its job and exits. `main` calls it first.
pub fn serve_if_worker() {
    if std::env::args_os()
        .nth(1)
        .is_some_and(|argument| argument == SUBCOMMAND)
    {
        serve_and_exit();
    }
}

fn serve_and_exit() -> ! {
    if let Err(error) = serve() {
        eprint!("{error:#}");
        std::process::exit(1);
    }
    std::process::exit(0);
}

fn serve() -> Result<()> {
    let socket = UnixStream::from(std::io::stdin().as_fd().try_clone_to_owned()?);
    let mut reader = BufReader::new(&socket);
    let mut header = String::new();
    reader.read_line(&mut header)?;
    let job: Job = serde_json::from_str(&header)?;
    let mut input = vec![0; job.input_bytes];
    reader.read_exact(&mut input)?;

    cap(Resource::Core, 0);
    // Ends a worker whose parent was killed.
    cap(
        Resource::Cpu,
        job.time()
            .as_secs()
            .saturating_add(1)
            .saturating_mul(MAX_THREADS as u64),
    );
    let runtime = Runtime::new(&job.limits)?;
    let output = match job.task {
        Task::Compile => {
            cap(Resource::Data, job.memory().0);
            runtime.compile(&input)?
        }
        Task::List => {
            let plugin = runtime.load(&input)?;
            drop(input);
            cap(Resource::Data, job.memory().0);
            let tasks = tokio::runtime::Builder::new_current_thread()
                .enable_all()
                .build()?;
            serde_json::to_vec(&Manifest::vet(
                &tasks.block_on(guest::list(&plugin, &job.limits))?,
            )?)?
        }
    };
    Ok((&socket).write_all(&output)?)
}

fn cap(resource: Resource, limit: u64) {
    // Fails where a lower limit is already in force, which serves as well.
    let _ = setrlimit(
        resource,
        Rlimit {
            current: Some(limit),
            maximum: Some(limit),
        },
    );
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    #[ignore = "is the child process of other tests"]
    fn worker() {
        if std::env::args().any(|argument| argument == SUBCOMMAND) {
            serve_and_exit();
        }
    }

    #[tokio::test]
    async fn code_and_complaints_come_back_from_the_child() {
        let limits = Limits::default();
        let compiled = async |text| compile(&wat::parse_str(text).unwrap(), &limits).await;
        let complaint = compiled("(component)").await.unwrap_err().to_string();
        assert!(
            complaint.starts_with("is a component for another world"),
            "{complaint}"
        );

        let wrong_types = r#"(component (core module $m) (export "list-actions" (core module $m)) (export "run-action" (core module $m)))"#;
        let code = compiled(wrong_types).await.unwrap();
        let complaint = list(&code, &limits).await.unwrap_err().to_string();
        assert!(
            complaint.starts_with("does not fit the plugin interface"),
            "{complaint}"
        );
    }
}
