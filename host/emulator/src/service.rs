//! All that the emulated service holds: orgs, sandboxes, snapshots, processes and tasks.

use std::collections::{BTreeMap, HashMap, VecDeque};
use std::io;
use std::sync::{Arc, Weak};
use std::time::Duration;

use jiff::Timestamp;
use parking_lot::Mutex;
use serde_json::Value;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use super::behaviour::{Behaviour, Behaviours};
use super::conditions::Conditions;
use super::disk::{Disk, Files, Image, Storage};
use super::error::{ApiError, Result};
use super::jail::{Jail, programs};
use super::limits::{COMMAND_TIME, ENDED_SANDBOXES, KEPT_OUTPUT_BYTES, LIVE_RESOURCES};
use super::process::Process;
use super::sandbox::{Event, Sandbox, Spec, State};
use super::stream::Stream;
use super::supervisor::Supervisor;
use super::support::{blocking, new_id};
use super::tasks::TaskStore;

pub const REGIONS: [(&str, &str); 3] = [
    ("usw", "US West"),
    ("usc", "US Central"),
    ("use", "US East"),
];
/// The one user, whatever the key.
pub const USER_ID: &str = "user_emulator";
/// The region of a request whose path names none.
pub const DEFAULT_REGION: &str = "usc";
/// The first is the default. Each is the host's own programs, and its own tool.
pub const RUNTIMES: [&str; 4] = ["bun:1", "python:3.14", "node:22", "base:latest"];

#[derive(Clone, Default)]
pub struct Snapshot {
    pub id: String,
    pub org: String,
    pub region: String,
    pub sandbox_id: Option<String>,
    pub runtime: &'static str,
    pub name: String,
    pub tag: Option<String>,
    pub description: Option<String>,
    pub public: bool,
    pub created_at: Timestamp,
    pub behaviours: Behaviours,
    /// How long listings take to show it.
    pub lag: Duration,
    pub size_bytes: u64,
    pub files: Arc<Vec<Value>>,
    /// Only one that was built has these two.
    pub env: BTreeMap<String, String>,
    pub packages: Vec<String>,
    /// None for an empty snapshot that was added through the control API.
    pub image: Option<Arc<Image>>,
}

impl Snapshot {
    pub fn fill(&mut self, image: Arc<Image>, files: Vec<Value>) {
        self.size_bytes = files.iter().filter_map(|file| file["size"].as_u64()).sum();
        (self.image, self.files) = (Some(image), Arc::new(files));
    }
}

#[derive(Default)]
pub struct Registry {
    pub sandboxes: HashMap<String, Arc<Sandbox>>,
    /// The ended sandboxes that are still in `sandboxes`, oldest first, with their output's size.
    ended: VecDeque<(String, usize)>,
    /// Oldest first.
    pub snapshots: Vec<Snapshot>,
    /// The snapshots whose build is not finished, oldest first.
    pub builds: VecDeque<Snapshot>,
    /// Executions and jobs by id. Weak, so that one is freed when its sandbox drops it.
    processes: HashMap<String, Weak<Process>>,
    /// Standard input for `sandbox run`, oldest first.
    pub inputs: VecDeque<(String, Stream)>,
    /// For each org, how many executions ran in the sandboxes that have been forgotten.
    pub forgotten_executions: HashMap<String, usize>,
    pub peak_live: usize,
    pub total_created: usize,
}

impl Registry {
    pub fn live(&self) -> impl Iterator<Item = &Arc<Sandbox>> {
        self.sandboxes
            .values()
            .filter(|sandbox| !sandbox.status().has_ended())
    }

    pub fn add_snapshot(&mut self, snapshot: Snapshot) -> Result<()> {
        if self.snapshots.len() >= LIVE_RESOURCES {
            return Err(ApiError::quota(LIVE_RESOURCES, "snapshots"));
        }
        self.release_tag(&snapshot);
        self.snapshots.push(snapshot);
        Ok(())
    }

    /// `name:tag` must identify one snapshot, so others of that name lose the tag that `holder` has.
    pub fn release_tag(&mut self, holder: &Snapshot) {
        for other in self.snapshots.iter_mut().filter(|it| it.id != holder.id) {
            if (&other.org, &other.name, &other.tag) == (&holder.org, &holder.name, &holder.tag) {
                other.tag = None;
            }
        }
    }

    /// Notes that a sandbox has ended, and forgets the oldest ended ones beyond the limits.
    fn mark_ended(&mut self, sandbox_id: String, output_bytes: usize) {
        self.ended.push_back((sandbox_id, output_bytes));
        while self.ended.len() > ENDED_SANDBOXES
            || self.ended.iter().map(|it| it.1).sum::<usize>() > KEPT_OUTPUT_BYTES
        {
            let Some((oldest, _)) = self.ended.pop_front() else {
                break;
            };
            if let Some(sandbox) = self.sandboxes.remove(&oldest) {
                let total = self.forgotten_executions.entry(sandbox.spec.org.clone());
                *total.or_default() += sandbox.state().count(Event::Execute);
            }
        }
    }

    fn index(&mut self, process: &Arc<Process>) {
        // Freed processes are dropped only when the table is full, which keeps adding one cheap.
        if self.processes.len() == self.processes.capacity() {
            self.processes.retain(|_, known| known.strong_count() > 0);
            self.processes.reserve(self.processes.len());
        }
        self.processes
            .insert(process.id.clone(), Arc::downgrade(process));
    }
}

pub struct Service {
    pub url: String,
    pub orgs: Vec<String>,
    pub behaviours: Behaviours,
    pub conditions: Conditions,
    pub storage: Arc<Storage>,
    pub tasks: TaskStore,
    pub stopping: CancellationToken,
    jail: Arc<Jail>,
    registry: Mutex<Registry>,
    /// One task for each sandbox, which ends when that has been cleaned up.
    clean_ups: TaskTracker,
}

impl Service {
    pub fn new(
        url: String,
        orgs: Vec<String>,
        behaviours: Behaviours,
        conditions: Conditions,
        storage: Arc<Storage>,
        jail: Jail,
        tasks: TaskStore,
    ) -> Self {
        Self {
            url,
            orgs,
            behaviours,
            conditions,
            storage,
            tasks,
            stopping: CancellationToken::new(),
            jail: Arc::new(jail),
            registry: Mutex::default(),
            clean_ups: TaskTracker::new(),
        }
    }

    /// Locks the registry. To avoid deadlock, never call this while holding a sandbox's state.
    pub fn registry(&self) -> parking_lot::MutexGuard<'_, Registry> {
        self.registry.lock()
    }

    pub fn sandbox(&self, id: &str) -> Option<Arc<Sandbox>> {
        self.registry().sandboxes.get(id).cloned()
    }

    pub fn process(&self, id: &str) -> Option<Arc<Process>> {
        self.registry().processes.get(id)?.upgrade()
    }

    pub fn runtimes(&self) -> impl Iterator<Item = &'static str> {
        let is_missing =
            |name: &str| name == "node:22" && self.behaviours.has(Behaviour::RuntimeMissing);
        RUNTIMES.into_iter().filter(move |name| !is_missing(name))
    }

    /// Creates a sandbox whose files `fill` has written.
    pub async fn create(
        self: &Arc<Self>,
        spec: Spec,
        fill: impl FnOnce(&Files) -> Result<()> + Send + 'static,
    ) -> Result<Arc<Sandbox>> {
        let id = new_id("sbx", 60);
        let (storage, name, bytes) = (self.storage.clone(), id.clone(), spec.disk_bytes);
        let keeps_tmp = !spec.behaviours.has(Behaviour::TmpNotKept);
        if self.registry().live().count() >= LIVE_RESOURCES {
            return Err(ApiError::quota(LIVE_RESOURCES, "sandboxes"));
        }
        let network = match spec.port {
            Some(_) => Some(Arc::new(self.jail.new_network().await.map_err(
                |error| ApiError::new(507, format!("the emulator cannot open a port: {error}")),
            )?)),
            None => None,
        };
        let disk = blocking(move || {
            let no_disk = |error: io::Error| {
                ApiError::new(507, format!("the emulator cannot store a sandbox: {error}"))
            };
            let disk = Disk::create(&storage, &name, bytes, keeps_tmp).map_err(no_disk)?;
            let filled = disk.with(|files| Ok(fill(files))).map_err(no_disk);
            let filled = filled.flatten();
            filled.inspect_err(|_| disk.remove()).map(|()| disk)
        })
        .await?;
        let ended = self.stopping.child_token();
        let sandbox = Arc::new(Sandbox::new(id.clone(), spec, disk, ended));
        sandbox.update(|state| state.network = network);
        let mut registry = self.registry();
        registry.sandboxes.insert(id, sandbox.clone());
        registry.total_created += 1;
        registry.peak_live = registry.peak_live.max(registry.live().count());
        self.clean_ups.spawn(self.clone().clean_up(sandbox.clone()));
        Ok(sandbox)
    }

    /// Waits for a sandbox's end, then frees its files and most of its output.
    async fn clean_up(self: Arc<Self>, sandbox: Arc<Sandbox>) {
        sandbox.run_timers().await;
        let disk = sandbox.disk.clone();
        blocking(move || disk.remove()).await;
        // The client of the last command may not have read its output yet.
        let output_bytes = sandbox.update(|state| {
            let earlier = state.executions.len().saturating_sub(1);
            state.executions.drain(..earlier);
            state.executions.shrink_to_fit();
            state.jobs.iter().for_each(|job| job.discard_output());
            state.processes().map(|it| it.output_bytes()).sum()
        });
        self.registry().mark_ended(sandbox.id.clone(), output_bytes);
    }

    /// Runs a process that has been added to the sandbox's state.
    pub fn start(
        &self,
        sandbox: &Arc<Sandbox>,
        process: &Arc<Process>,
        timeout: Option<Duration>,
        input: Option<Stream>,
    ) {
        self.registry().index(process);
        let (env, network) = {
            let state = sandbox.state();
            (state.env.clone(), state.network.clone())
        };
        let supervisor = Supervisor {
            process: process.clone(),
            disk: sandbox.disk.clone(),
            env,
            network,
            folders: programs::folders(sandbox.spec.runtime, &sandbox.spec.packages),
            input,
            timeout: timeout.unwrap_or(COMMAND_TIME).min(COMMAND_TIME),
            memory_bytes: sandbox.spec.memory_bytes,
            sandbox_ended: sandbox.ended.clone(),
        };
        let (jail, owner, process) = (self.jail.clone(), sandbox.clone(), process.clone());
        sandbox.commands.spawn(async move {
            let end = supervisor.run(&jail).await;
            owner.update(|state: &mut State| {
                process.finish(end);
                state.touch();
            });
        });
    }

    /// Ends every sandbox and removes the storage.
    pub async fn stop(&self) {
        self.stopping.cancel();
        self.clean_ups.close();
        self.clean_ups.wait().await;
        let storage = self.storage.clone();
        blocking(move || storage.remove()).await;
    }
}
