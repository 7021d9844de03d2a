//! The one long-lived process in which the SDK runs, and the lines that pass to and from it.

use std::collections::{BTreeMap, HashMap};
use std::ffi::OsString;
use std::io;
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use parking_lot::Mutex;
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::process::{Child, Command};
use tokio::sync::{Notify, mpsc, oneshot};
use tokio::time::timeout;

const BRIDGE: &str = include_str!("bridge.mjs");

/// A cold start on a busy machine takes seconds.
const START_TIME: Duration = Duration::from_mins(1);
/// A process that does not confirm the end of a call within this time is stuck, and is killed.
const RESPONSE_TIME: Duration = Duration::from_secs(10);
/// Room for 16 calls at once that each hold the largest output several times over.
const MAX_MEMORY_BYTES: u64 = 1536 << 20;
/// Output comes in base64, and for `run` once more as JSON text, with escapes.
const LINE_GROWTH: u64 = 8;
const MAX_COMPLAINT_BYTES: usize = 300;

/// It has no `Debug`, because it holds the key.
pub(super) struct Launcher {
    /// bun or Node.
    pub program: PathBuf,
    pub module: PathBuf,
    pub vars: BTreeMap<OsString, OsString>,
    pub key: String,
    pub max_bytes: u64,
    /// Why each process that it has started has ended.
    pub deaths: Arc<Mutex<Vec<String>>>,
}

/// bridge.mjs writes these.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct Answer {
    id: u64,
    pub value: Value,
    pub error: Option<Thrown>,
    /// What was written to each sink, in base64.
    pub sinks: HashMap<String, String>,
    pub setbacks: Vec<Setback>,
    pub is_too_large: bool,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Thrown {
    pub tag: String,
    pub message: String,
    pub status: Option<u16>,
    pub session_id: Option<String>,
}

/// A request that met a gateway's error or a rate limit.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Setback {
    pub status: u16,
    pub is_write: bool,
    pub is_stream: bool,
}

pub(super) enum Outcome {
    Answered(Answer),
    /// With the setbacks so far.
    OutOfTime(Answer),
    /// With the process's last words.
    Crashed(String),
}

/// Dropping it kills the process.
pub(super) struct Bridge {
    lines: mpsc::UnboundedSender<String>,
    shared: Arc<Shared>,
    next_id: AtomicU64,
}

#[derive(Default)]
struct Shared {
    waiting: Mutex<HashMap<u64, oneshot::Sender<Answer>>>,
    /// Set once the process has ended.
    cause_of_death: Mutex<Option<String>>,
    is_stuck: Notify,
}

impl Bridge {
    /// The error is why the SDK could not be loaded.
    pub async fn start(launcher: &Launcher) -> Result<Self, String> {
        // bun would load a `.env` or a `bunfig.toml` from its working folder, so that starts empty.
        let folder = tempfile::Builder::new()
            .prefix("fuzz-host-sdk-")
            .tempdir()
            .map_err(|error| error.to_string())?;
        let child = spawn(launcher, folder.path()).map_err(|error| error.to_string())?;
        let (lines, outbox) = mpsc::unbounded_channel();
        let bridge = Bridge {
            lines,
            shared: Arc::default(),
            next_id: AtomicU64::new(1),
        };
        let settings = json!({
            "module": launcher.module, "key": launcher.key, "maxBytes": launcher.max_bytes, "maxMemoryBytes": MAX_MEMORY_BYTES,
        });
        let ready = bridge.send(0, &settings);
        let (shared, max_line_bytes) = (
            bridge.shared.clone(),
            launcher.max_bytes.saturating_mul(LINE_GROWTH),
        );
        let deaths = launcher.deaths.clone();
        tokio::spawn(async move {
            let cause = attend(child, outbox, &shared, max_line_bytes).await;
            deaths.lock().push(cause.clone());
            *shared.cause_of_death.lock() = Some(cause);
            shared.waiting.lock().clear();
        });
        // The folder goes once the bridge is loaded, so that not even a killed host leaves it behind.
        match timeout(START_TIME, ready).await {
            Ok(Ok(_)) => Ok(bridge),
            Ok(Err(_)) => Err(bridge.last_words()),
            Err(_) => Err("it did not start".to_owned()),
        }
    }

    pub fn is_alive(&self) -> bool {
        self.shared.cause_of_death.lock().is_none()
    }

    /// Dropping the future ends the call's requests.
    pub async fn ask(&self, mut request: Value, deadline: Duration) -> Outcome {
        let id = self.next_id.fetch_add(1, Ordering::Relaxed);
        request["id"] = id.into();
        let (mut answer, guard) = (self.send(id, &request), EndsCall { bridge: self, id });
        if let Ok(answered) = timeout(deadline, &mut answer).await {
            return answered
                .map_or_else(|_| Outcome::Crashed(self.last_words()), Outcome::Answered);
        }
        drop(guard);
        match timeout(RESPONSE_TIME, answer).await {
            Ok(Ok(answer)) => Outcome::OutOfTime(answer),
            Ok(Err(_)) => Outcome::Crashed(self.last_words()),
            Err(_) => {
                *self.shared.cause_of_death.lock() = Some(STUCK.to_owned());
                self.shared.is_stuck.notify_one();
                Outcome::Crashed(STUCK.to_owned())
            }
        }
    }

    fn send(&self, id: u64, line: &Value) -> oneshot::Receiver<Answer> {
        let (sender, receiver) = oneshot::channel();
        let mut waiting = self.shared.waiting.lock();
        if self.is_alive() && self.lines.send(format!("{line}\n")).is_ok() {
            waiting.insert(id, sender);
        }
        receiver
    }

    fn last_words(&self) -> String {
        self.shared
            .cause_of_death
            .lock()
            .clone()
            .unwrap_or_else(|| "it has ended".to_owned())
    }
}

const STUCK: &str = "it stopped responding";

struct EndsCall<'a> {
    bridge: &'a Bridge,
    id: u64,
}

impl Drop for EndsCall<'_> {
    fn drop(&mut self) {
        if self.bridge.shared.waiting.lock().contains_key(&self.id) {
            // It fails only if the process has gone, and the call with it.
            let _ = self
                .bridge
                .lines
                .send(format!("{}\n", json!({ "id": self.id })));
        }
    }
}

fn spawn(launcher: &Launcher, folder: &Path) -> io::Result<Child> {
    let bridge = folder.join("bridge.mjs");
    std::fs::write(&bridge, BRIDGE)?;
    Command::new(&launcher.program)
        .arg(bridge)
        .env_clear()
        .envs(&launcher.vars)
        .current_dir(folder)
        // A terminal's Ctrl-C is for the host, which then cleans up.
        .process_group(0)
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .kill_on_drop(true)
        .spawn()
}

/// Carries lines both ways until the process ends or has to, and says why that was.
async fn attend(
    mut child: Child,
    mut outbox: mpsc::UnboundedReceiver<String>,
    shared: &Shared,
    max_line_bytes: u64,
) -> String {
    let mut stdin = child.stdin.take().expect("it is piped");
    let mut stdout = BufReader::new(child.stdout.take().expect("it is piped"));
    let mut stderr = child.stderr.take().expect("it is piped");
    let writing = async {
        while let Some(line) = outbox.recv().await {
            // A process that has died is noticed by the reader.
            let _ = stdin.write_all(line.as_bytes()).await;
        }
    };
    let reading = async {
        let mut line = Vec::new();
        while (&mut stdout)
            .take(max_line_bytes)
            .read_until(b'\n', &mut line)
            .await
            .is_ok()
            && let Ok(answer) = serde_json::from_slice::<Answer>(&std::mem::take(&mut line))
        {
            if let Some(caller) = shared.waiting.lock().remove(&answer.id) {
                let _ = caller.send(answer);
            }
        }
    };
    let complaining = async {
        let (mut last, mut buffer) = (String::new(), vec![0; 1 << 16]);
        while let Ok(read @ 1..) = stderr.read(&mut buffer).await {
            last = String::from_utf8_lossy(&buffer[..read.min(MAX_COMPLAINT_BYTES)]).into_owned();
        }
        last
    };
    let running = async {
        tokio::select! {
            () = writing => {}
            () = reading => {}
            () = shared.is_stuck.notified() => {}
        }
        let _ = child.start_kill();
        child
            .wait()
            .await
            .map_or_else(|error| error.to_string(), |status| status.to_string())
    };
    match tokio::join!(running, complaining) {
        (status, complaint) if complaint.trim().is_empty() => status,
        (_, complaint) => text::line(complaint.trim()),
    }
}
