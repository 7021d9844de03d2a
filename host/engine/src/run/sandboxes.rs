//! Creates the sandboxes that a run's steps use, within the run's budget.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

use agentuity::client::{BACK_OFF, Presence, ms};
use agentuity::command::{Call, Ending, Grant, Op, Reply, Resource, Trouble};
use agentuity::{CallError, Client};
use parking_lot::Mutex;
use text::secrets;

use super::budget::Budget;
use super::bug::Bug;
use super::inventory::{Inventory, Provisioning};
use crate::action::Action;
use crate::judge;
use crate::plan::{SandboxSpec, Seed};
use crate::step::{Failure, FailureKind};

/// The service ends a forgotten sandbox after this. It outlasts any wait between two calls.
const IDLE_TIMEOUT: &str = "20m";

/// No sandbox is used for longer.
const MAX_USE: Duration = Duration::from_mins(20);

const READY_TIMEOUT: Duration = Duration::from_mins(2);

/// How long a create waits for the job's other sandboxes to give back some quota.
const QUOTA_PATIENCE: Duration = Duration::from_mins(10);

/// For a call that only checks whether a sandbox still answers.
const CHECK_DEADLINE: Duration = Duration::from_secs(15);

/// Clones share one inventory and one budget.
#[derive(Clone)]
pub struct Sandboxes {
    /// The driver under test.
    pub client: Client,
    /// For the host's own calls, which test nothing.
    pub fastest: Client,
    pub provisioning: Arc<Provisioning>,
    pub inventory: Arc<Inventory>,
    pub spec: SandboxSpec,
    pub seed: Seed,
    pub budget: Arc<Budget>,
    /// Another runtime on offer, to tell a broken one from a refusal of every create.
    pub other_runtime: Option<String>,
    /// By name, since when each sandbox that is not yet ready has been waited for.
    pub starting: Arc<Mutex<HashMap<String, Instant>>>,
    /// Each runtime and tool that a fresh sandbox was seen to lack.
    pub lacking_tools: Arc<Mutex<HashSet<(String, &'static str)>>>,
}

#[derive(Clone, Debug)]
pub struct Sandbox {
    pub id: String,
    pub name: String,
    pub tenant: Tenant,
    /// The call that made it.
    pub create: Call,
    born: Instant,
    /// How often each action has been started in it.
    starts: Arc<Mutex<HashMap<String, u32>>>,
}

/// Whose steps a sandbox is for. Bundled actions share one, and each other plugin has its own.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Tenant {
    plugin: Option<String>,
    network: bool,
}

/// Whether to wait when the job's cap or the org's quota allows no more.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Wait {
    Yes,
    No,
}

pub enum SetupError {
    Bug(Box<Bug>),
    Environment(CallError),
    /// Only with [`Wait::No`].
    NoSlot,
    OverBudget,
}

impl Tenant {
    fn of(action: Option<&Action>) -> Self {
        match action.filter(|action| !action.origin.bundled) {
            None => Tenant {
                plugin: None,
                network: true,
            },
            Some(action) => Tenant {
                plugin: Some(action.origin.name.clone()),
                network: action.grants().contains(&Grant::Network),
            },
        }
    }
}

impl Sandbox {
    /// Counts a start of the action. The number keeps its folders and names apart from earlier ones.
    pub fn next_round(&self, action: &Action) -> u32 {
        let mut starts = self.starts.lock();
        *starts
            .entry(action.id.clone())
            .and_modify(|it| *it += 1)
            .or_insert(1)
    }

    pub fn is_unused(&self) -> bool {
        self.starts.lock().is_empty()
    }

    pub fn suits(&self, action: &Action) -> bool {
        self.tenant == Tenant::of(Some(action))
    }

    /// Whether a step that took all its time would use it for longer than [`MAX_USE`].
    pub fn is_too_old(&self, step_time: Duration) -> bool {
        self.born.elapsed()
            > MAX_USE
                .saturating_sub(step_time)
                .max(Duration::from_mins(1))
    }
}

impl Sandboxes {
    pub fn new(
        [client, fastest]: [&Client; 2],
        provisioning: Arc<Provisioning>,
        seed: Seed,
        spec: SandboxSpec,
        budget: Budget,
    ) -> Self {
        let [client, fastest] = [client, fastest].map(|it| it.in_region(&spec.region));
        Sandboxes {
            starting: Arc::default(),
            lacking_tools: Arc::default(),
            inventory: Inventory::new(provisioning.clone(), fastest.clone()),
            client,
            fastest,
            provisioning,
            spec,
            seed,
            budget: Arc::new(budget),
            other_runtime: None,
        }
    }

    /// The same sandboxes, reached through another client.
    pub fn through(&self, client: &Client) -> Self {
        Sandboxes {
            client: client.in_region(&self.spec.region),
            ..self.clone()
        }
    }

    /// The same budget and inventory, for sandboxes of another kind or in another region.
    pub fn elsewhere(&self, spec: SandboxSpec) -> Self {
        let [client, fastest] = [&self.client, &self.fastest].map(|it| it.in_region(&spec.region));
        Sandboxes {
            client,
            fastest,
            spec,
            other_runtime: None,
            ..self.clone()
        }
    }

    /// How many more sandboxes the run may create.
    pub fn left(&self) -> u32 {
        self.budget
            .allowed()
            .saturating_sub(self.inventory.sandboxes())
    }

    /// Creates a sandbox for this action's plugin and waits until it is ready.
    pub async fn open(&self, action: Option<&Action>, wait: Wait) -> Result<Sandbox, SetupError> {
        self.open_for(self.tenant_for(action), wait).await
    }

    fn tenant_for(&self, action: Option<&Action>) -> Tenant {
        let mut tenant = Tenant::of(action);
        tenant.network &= !self.spec.lacks_network;
        tenant
    }

    /// What [`Sandboxes::open`] asks for, for a case that has no step to name the action.
    pub fn spec_for(&self, action: Option<&Action>) -> SandboxSpec {
        SandboxSpec {
            lacks_network: !self.tenant_for(action).network,
            ..self.spec.clone()
        }
    }

    /// For calls that were made before in the sandbox that `create` made.
    pub async fn open_like(&self, create: &Call, wait: Wait) -> Result<Sandbox, SetupError> {
        self.open_for(
            Tenant {
                plugin: None,
                network: create.has("network"),
            },
            wait,
        )
        .await
    }

    async fn open_for(&self, tenant: Tenant, wait: Wait) -> Result<Sandbox, SetupError> {
        if self.left() == 0 {
            return Err(SetupError::OverBudget);
        }
        let (create, reply) = self.create(tenant.network, wait).await?;
        let name = create.get("name").unwrap_or_default().to_owned();
        let prepared = async {
            let id = self.await_ready(&create, &reply).await?;
            if tenant.plugin.is_some() {
                self.learn_secrets(&id).await?;
            }
            Ok(id)
        };
        let prepared = prepared.await;
        self.starting.lock().remove(&name);
        match prepared {
            Ok(id) => Ok(Sandbox {
                id,
                name,
                tenant,
                create,
                born: Instant::now(),
                starts: Arc::default(),
            }),
            Err(error) => {
                self.inventory.release(|held| held == name).await;
                Err(match error {
                    SetupError::Environment(_) => self
                        .broken_runtime(&create, &reply)
                        .await
                        .map_or(error, SetupError::Bug),
                    error => error,
                })
            }
        }
    }

    /// The longest that a sandbox which is still not ready has been waited for.
    pub fn longest_start(&self) -> Duration {
        let starting = self.starting.lock();
        starting
            .values()
            .map(Instant::elapsed)
            .max()
            .unwrap_or_default()
    }

    /// A refusal is the service's bug if the same create works with another of its runtimes.
    async fn broken_runtime(&self, create: &Call, reply: &Reply) -> Option<Box<Bug>> {
        reply.session_id().filter(|_| reply.trouble.is_none())?;
        let failure = judge::broken_rule(create, reply, false)?;
        let other = self.elsewhere(SandboxSpec {
            runtime: self.other_runtime.clone()?,
            ..self.spec.clone()
        });
        let control = Box::pin(other.open_like(create, Wait::No)).await.ok()?;
        other.close(&control).await;
        Some(Box::new(Bug::of_call(&self.client, failure, create, reply)))
    }

    pub async fn close(&self, sandbox: &Sandbox) {
        self.inventory.release(|name| name == sandbox.name).await;
    }

    /// Wakes the sandbox if it sleeps, and says whether it runs commands.
    pub async fn revive(&self, sandbox: &Sandbox) -> bool {
        if self.fastest.presence(Resource::Sandbox, &sandbox.id).await == Presence::Asleep {
            self.fastest
                .send(&self.quick_call(Op::Resume, &sandbox.id))
                .await;
        }
        self.fastest
            .send(&self.quick_call(Op::Exec, &sandbox.id).with("argv", "true"))
            .await
            .status()
            == Some("completed")
    }

    /// A call that only checks whether the sandbox answers.
    pub fn quick_call(&self, op: Op, id: &str) -> Call {
        self.client
            .prepare(op)
            .with("sandbox", id)
            .within(CHECK_DEADLINE)
    }

    async fn create(&self, network: bool, wait: Wait) -> Result<(Call, Reply), SetupError> {
        let (start, mut waits) = (Instant::now(), BACK_OFF.into_iter());
        loop {
            let slot = self.provisioning.slots.clone();
            let slot = if wait == Wait::Yes {
                slot.acquire_owned().await.ok()
            } else {
                slot.try_acquire_owned().ok()
            };
            let slot = slot.ok_or(SetupError::NoSlot)?;
            let name = self.provisioning.fresh_name();
            let call = self.create_call(&name, network);
            // A CLI that has renamed one of the options can still be tested in a sandbox made without it.
            let can_create = self.client.capabilities().objection(&call).is_none();
            let client = if can_create {
                &self.client
            } else {
                &self.fastest
            };
            self.starting.lock().insert(name.clone(), Instant::now());
            let created = self
                .inventory
                .create(client, call.clone(), Some(slot))
                .await;
            let reply = created.map_err(|message| {
                SetupError::Environment(CallError {
                    message,
                    trouble: Some(Trouble::Machine),
                })
            })?;
            if reply.trouble == Some(Trouble::SdkCrashed) && waits.next().is_some() {
                self.starting.lock().remove(&name);
                self.inventory.release(|held| held == name).await;
                continue;
            }
            if reply.trouble != Some(Trouble::Quota) {
                return Ok((call, reply));
            }
            self.starting.lock().remove(&name);
            self.inventory.release(|held| held == name).await;
            if wait == Wait::No {
                return Err(SetupError::NoSlot);
            }
            let others_will_finish = self.provisioning.live.load(Ordering::Relaxed) > 0
                && start.elapsed() < QUOTA_PATIENCE;
            let pause = if others_will_finish {
                Some(start.elapsed().clamp(ms(250), ms(4000)))
            } else {
                waits.next()
            };
            let Some(pause) = pause else {
                return Err(SetupError::Environment(CallError::new(&call, &reply)));
            };
            tracing::info!("over quota: waiting {} ms", pause.as_millis());
            tokio::time::sleep(pause).await;
        }
    }

    fn create_call(&self, name: &str, network: bool) -> Call {
        let spec = &self.spec;
        let call = (self.client.prepare(Op::Create).with("name", name))
            .with(
                "description",
                format!("Sandbox fuzz test in {}, seed {}", spec.region, self.seed),
            )
            .with("runtime", &spec.runtime)
            .with("memory", &spec.memory)
            .with("cpu", &spec.cpu)
            .with("disk", &spec.disk)
            .with("idle-timeout", IDLE_TIMEOUT)
            .with("paused-timeout", IDLE_TIMEOUT);
        call.with_optional("network", network.then_some(true))
    }

    async fn await_ready(&self, create: &Call, reply: &Reply) -> Result<String, SetupError> {
        let bug =
            |failure| SetupError::Bug(Box::new(Bug::of_call(&self.client, failure, create, reply)));
        let environment = |message| SetupError::Environment(CallError::other(message));
        let Some((_, id)) = reply.made(create.op) else {
            // Only a session id shows that the service itself failed. A refusal or a silence may
            // as well come from this machine's settings or network.
            let from_service = judge::server_error(reply).is_some() && reply.session_id().is_some();
            let garbled = matches!(reply.ending, Ending::Exited(0)) && reply.trouble.is_none();
            let failure =
                judge::broken_rule(create, reply, false).filter(|_| from_service || garbled);
            return Err(failure.map_or_else(
                || SetupError::Environment(CallError::new(create, reply)),
                bug,
            ));
        };
        let (start, mut pause) = (Instant::now(), ms(50));
        let mut presence = Presence::of_status(reply.status().unwrap_or("creating"));
        while presence != Presence::Ready
            && !presence.has_ended()
            && start.elapsed() < READY_TIMEOUT
        {
            tokio::time::sleep(pause).await;
            pause = (pause * 2).min(ms(1000));
            presence = self.fastest.presence(Resource::Sandbox, id).await;
        }
        let actual = match presence {
            Presence::Ready => return Ok(id.to_owned()),
            Presence::Gone => {
                return Err(environment(format!(
                    "sandbox {id} was gone before it had started. Someone else may have deleted it"
                )));
            }
            Presence::Unknown(why) => {
                return Err(environment(format!("sandbox {id} was created, but {why}")));
            }
            Presence::Failed => "Its status became `failed`".to_owned(),
            _ => format!(
                "Still not ready after {}",
                humantime::format_duration(READY_TIMEOUT)
            ),
        };
        let (label, expected) = (
            "a new sandbox never becomes ready".into(),
            "The status `idle` or `running`".into(),
        );
        Err(bug(Failure {
            label,
            kind: FailureKind::Unresponsive,
            expected,
            actual,
        }))
    }

    /// A stranger's plugin may print a secret of the sandbox without its name, so the values are
    /// registered for redaction before it runs. Where the service itself fails on the command,
    /// the plugin still runs: that is a bug for the plugin to find.
    async fn learn_secrets(&self, id: &str) -> Result<(), SetupError> {
        let script = [
            "sh",
            "-c",
            r#"env; cat "$HOME/.env" .env 2>/dev/null; true"#,
        ];
        let call = script
            .into_iter()
            .fold(self.quick_call(Op::Exec, id), |call, word| {
                call.with("argv", word)
            });
        let mut reply = self.fastest.send_repeatable(&call).await;
        if reply.json.is_none() && reply.trouble.is_none() {
            reply = self.fastest.send_repeatable(&call).await;
        }
        if reply.trouble.is_some() {
            return Err(SetupError::Environment(CallError::new(&call, &reply)));
        }
        secrets::learn_from(reply.output());
        Ok(())
    }
}
