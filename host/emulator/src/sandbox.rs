//! One sandbox: what it was created as, its state, and how its status changes.

use std::collections::{BTreeMap, HashMap, VecDeque};
use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use strum::{EnumString, IntoStaticStr};
use tokio::sync::watch;
use tokio::time::{Instant, sleep_until};
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use super::behaviour::{Behaviour, Behaviours};
use super::disk::{Disk, Image};
use super::error::{ApiError, Result};
use super::jail::Network;
use super::limits::{DEFAULT_IDLE, DISK_BYTES, HISTORY, KEPT_OUTPUT_BYTES, LAG, MEMORY_BYTES};
use super::process::{Order, Process, Role};
use super::support::{new_id, stamp};

/// The status that the service reports.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, EnumString, IntoStaticStr)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Status {
    Creating,
    Idle,
    Running,
    Stopping,
    Paused,
    Suspended,
    Terminated,
    Failed,
}

impl Status {
    pub fn is_asleep(self) -> bool {
        matches!(self, Self::Paused | Self::Suspended)
    }

    pub fn has_ended(self) -> bool {
        matches!(self, Self::Terminated | Self::Failed)
    }
}

/// What a sandbox was created as.
pub struct Spec {
    pub name: Option<String>,
    pub description: Option<String>,
    pub org: String,
    pub region: String,
    pub project: Option<String>,
    pub runtime: &'static str,
    pub snapshot: Option<String>,
    pub oneshot: bool,
    pub packages: Vec<String>,
    /// The port that its URL leads to.
    pub port: Option<u16>,
    pub created_at: Timestamp,
    pub memory_bytes: u64,
    pub disk_bytes: u64,
    pub idle_timeout: Duration,
    pub paused_timeout: Option<Duration>,
    pub behaviours: Behaviours,
    /// How far behind the main API and the listings are about it.
    pub lag: Duration,
    /// The settings as the client gave them, which `get` sends back.
    pub echoed: Value,
}

impl Spec {
    pub fn new(org: String, region: String, runtime: &'static str, behaviours: Behaviours) -> Self {
        Self {
            name: None,
            description: None,
            org,
            region,
            project: None,
            runtime,
            snapshot: None,
            oneshot: false,
            packages: Vec::new(),
            port: None,
            created_at: Timestamp::now(),
            memory_bytes: MEMORY_BYTES,
            disk_bytes: DISK_BYTES,
            idle_timeout: DEFAULT_IDLE,
            paused_timeout: None,
            behaviours,
            lag: Duration::ZERO,
            echoed: json!({}),
        }
    }
}

/// Something that happened to a sandbox.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, IntoStaticStr)]
#[strum(serialize_all = "lowercase")]
pub enum Event {
    Create,
    Execute,
    Job,
    Pause,
    Resume,
    Checkpoint,
    Restore,
    Snapshot,
    Destroy,
}

#[derive(Clone)]
pub struct Checkpoint {
    pub id: String,
    pub name: String,
    pub parent: String,
    pub created_at: Timestamp,
    pub env: BTreeMap<String, String>,
    pub image: Arc<Image>,
}

impl Checkpoint {
    pub fn is_called(&self, id_or_name: &str) -> bool {
        self.id == id_or_name || self.name == id_or_name
    }
}

pub struct State {
    /// The stored part of the status. `status` derives the rest, such as `Running`, from executions.
    phase: Status,
    pub previous_phase: Status,
    pub phase_since: Instant,
    last_used: Instant,
    pub idle_timeout: Duration,
    pub paused_timeout: Option<Duration>,
    pub env: BTreeMap<String, String>,
    /// Oldest first, as are jobs, events and checkpoints.
    pub executions: VecDeque<Arc<Process>>,
    pub jobs: VecDeque<Arc<Process>>,
    pub events: VecDeque<(String, Event, Timestamp)>,
    /// How often each event has happened.
    tally: HashMap<Event, usize>,
    pub checkpoints: Vec<Checkpoint>,
    /// The name of the checkpoint last made or restored.
    pub head: String,
    /// Only a sandbox with a port has one.
    pub network: Option<Arc<Network>>,
}

impl State {
    pub fn status(&self) -> Status {
        match self.executions.back() {
            _ if self.phase != Status::Idle => self.phase,
            Some(last) if last.is_running() => Status::Running,
            Some(last) if last.role == Role::Oneshot && last.exit_code().is_some() => {
                Status::Terminated
            }
            Some(last) if last.role == Role::Oneshot => Status::Failed,
            _ => Status::Idle,
        }
    }

    pub fn enter(&mut self, phase: Status) {
        self.previous_phase = std::mem::replace(&mut self.phase, phase);
        self.phase_since = Instant::now();
        self.touch();
    }

    /// Restarts the idle time-out.
    pub fn touch(&mut self) {
        self.last_used = Instant::now();
    }

    pub fn record(&mut self, event: Event) {
        *self.tally.entry(event).or_default() += 1;
        if self.events.len() == HISTORY {
            self.events.pop_front();
        }
        self.events
            .push_back((new_id("evt", 24), event, Timestamp::now()));
    }

    /// How often this has happened, counting the events that are no longer kept.
    pub fn count(&self, event: Event) -> usize {
        self.tally.get(&event).copied().unwrap_or(0)
    }

    /// Adds an execution or job, and forgets what is too old to keep.
    pub fn add(&mut self, process: Arc<Process>) {
        let is_job = process.role == Role::Job;
        self.record(if is_job { Event::Job } else { Event::Execute });
        let history = if is_job {
            &mut self.jobs
        } else {
            &mut self.executions
        };
        if history.len() == HISTORY
            && let Some(oldest) = history.iter().position(|it| !it.is_running())
        {
            history.remove(oldest);
        }
        let mut kept = 0;
        for past in history.iter().rev().filter(|it| !it.is_running()) {
            kept += past.output_bytes();
            if kept > KEPT_OUTPUT_BYTES {
                past.discard_output();
            }
        }
        history.push_back(process);
    }

    pub fn processes(&self) -> impl Iterator<Item = &Arc<Process>> {
        self.executions.iter().chain(&self.jobs)
    }

    pub fn resume(&mut self) {
        self.enter(Status::Idle);
        self.record(Event::Resume);
        self.jobs.iter().for_each(|job| job.order(Order::Run));
    }

    pub fn end(&mut self) {
        if self.phase.has_ended() {
            return;
        }
        self.enter(match self.status() {
            Status::Failed => Status::Failed,
            _ => Status::Terminated,
        });
        self.record(Event::Destroy);
        self.checkpoints.clear();
        self.env.clear();
        self.network = None;
    }

    /// When a timer next changes the status.
    fn deadline(&self) -> Option<Instant> {
        match self.status() {
            Status::Creating | Status::Stopping => Some(self.phase_since + LAG),
            Status::Idle if self.jobs.iter().any(|job| job.is_running()) => None,
            Status::Idle => self.last_used.checked_add(self.idle_timeout),
            Status::Paused | Status::Suspended => {
                self.phase_since.checked_add(self.paused_timeout?)
            }
            Status::Running | Status::Terminated | Status::Failed => None,
        }
    }
}

pub struct Sandbox {
    pub id: String,
    pub spec: Spec,
    pub disk: Arc<Disk>,
    /// Cancelled when the sandbox ends, which kills its commands.
    pub ended: CancellationToken,
    pub commands: TaskTracker,
    state: watch::Sender<State>,
}

impl Sandbox {
    pub fn new(id: String, spec: Spec, disk: Arc<Disk>, ended: CancellationToken) -> Self {
        let is_slow = spec.behaviours.has(Behaviour::CreatingFirst) && !spec.oneshot;
        let mut state = State {
            phase: if is_slow {
                Status::Creating
            } else {
                Status::Idle
            },
            previous_phase: Status::Creating,
            phase_since: Instant::now(),
            last_used: Instant::now(),
            idle_timeout: spec.idle_timeout,
            paused_timeout: spec.paused_timeout,
            env: BTreeMap::new(),
            executions: VecDeque::new(),
            jobs: VecDeque::new(),
            events: VecDeque::new(),
            tally: HashMap::new(),
            checkpoints: Vec::new(),
            head: String::new(),
            network: None,
        };
        state.record(Event::Create);
        Self {
            id,
            spec,
            disk,
            ended,
            commands: TaskTracker::new(),
            state: watch::Sender::new(state),
        }
    }

    pub fn age(&self) -> Duration {
        Timestamp::now()
            .duration_since(self.spec.created_at)
            .unsigned_abs()
    }

    pub fn has(&self, behaviour: Behaviour) -> bool {
        self.spec.behaviours.has(behaviour)
    }

    /// Reads the state. The guard must not be held across an `await` or an `update`.
    pub fn state(&self) -> watch::Ref<'_, State> {
        self.state.borrow()
    }

    pub fn status(&self) -> Status {
        self.state().status()
    }

    /// Changes the state atomically, and wakes the tasks that wait for a change.
    pub fn update<T>(&self, change: impl FnOnce(&mut State) -> T) -> T {
        let mut result = None;
        self.state.send_modify(|state| result = Some(change(state)));
        result.expect("send_modify calls its closure")
    }

    pub async fn wait_for(&self, wanted: impl Fn(Status) -> bool) {
        let mut changes = self.state.subscribe();
        // This fails only if the sender is dropped, and `self` holds it.
        let _ = changes.wait_for(|state| wanted(state.status())).await;
    }

    /// Changes the state once the sandbox is past `creating` or `stopping`. Fails if it has ended.
    pub async fn act<T>(&self, change: impl FnOnce(&mut State) -> Result<T>) -> Result<T> {
        self.wait_for(|status| !matches!(status, Status::Creating | Status::Stopping))
            .await;
        self.update(|state| {
            if state.status().has_ended() {
                return Err(self.gone());
            }
            state.touch();
            change(state)
        })
    }

    pub fn pause(&self, state: &mut State) {
        state.enter(if self.has(Behaviour::SlowPause) {
            Status::Stopping
        } else {
            self.asleep_status()
        });
        state.record(Event::Pause);
        state.jobs.iter().for_each(|job| job.order(Order::Freeze));
    }

    pub fn asleep_status(&self) -> Status {
        if self.has(Behaviour::Suspended) {
            Status::Suspended
        } else {
            Status::Paused
        }
    }

    pub fn gone(&self) -> ApiError {
        let message = format!("sandbox {} not found: it has been terminated", self.id);
        ApiError::new(404, message)
    }

    pub fn asleep(&self) -> ApiError {
        ApiError::conflict(format!("sandbox {} is paused; resume it first", self.id))
    }

    pub fn busy(&self) -> ApiError {
        let message = format!("sandbox {} is busy executing another command", self.id);
        ApiError::conflict(message)
    }

    /// When the paused time-out will end the sandbox.
    pub fn terminates_at(&self, state: &State) -> Option<String> {
        let time = Timestamp::now().checked_add(state.paused_timeout?);
        time.ok().map(stamp)
    }

    /// Runs the sandbox's timers, and returns when it has ended and its commands are dead.
    pub async fn run_timers(&self) {
        let mut changes = self.state.subscribe();
        loop {
            let deadline = changes.borrow_and_update().deadline();
            if self.status().has_ended() {
                break;
            }
            tokio::select! {
                () = self.ended.cancelled() => break,
                _ = changes.changed() => {}
                () = sleep_until(deadline.unwrap_or_else(Instant::now)), if deadline.is_some() => {
                    self.update(|state| self.on_deadline(state));
                }
            }
        }
        self.end().await;
    }

    fn on_deadline(&self, state: &mut State) {
        match state.status() {
            // A request may have moved the deadline since the timer was set.
            _ if state.deadline().is_none_or(|due| due > Instant::now()) => {}
            Status::Creating => state.enter(Status::Idle),
            Status::Stopping => state.enter(self.asleep_status()),
            _ => state.end(),
        }
    }

    /// Ends the sandbox, and waits until its commands are dead.
    pub async fn end(&self) {
        self.update(State::end);
        self.ended.cancel();
        self.commands.close();
        self.commands.wait().await;
    }
}
