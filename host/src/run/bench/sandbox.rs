//! Creates the sandbox that steps run in, and probes it once it is deleted.

use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

use super::Bench;
use crate::cleanup::{Presence, look};
use crate::command::{Call, Ending, Grant, Op, Reply, Resource, Trouble};
use crate::judge;
use crate::plugin::Action;
use crate::record::{Probe, StepResult};
use crate::run::fault::Fault;
use crate::secrets;
use crate::service::{BACK_OFF, CallError, ms};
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

#[derive(Clone, Debug)]
pub struct Sandbox {
    pub id: String,
    pub name: String,
    pub tenant: Tenant,
    /// The call that made it.
    pub create: Call,
    born: Instant,
}

/// Whose steps a sandbox is for. Bundled actions share one, and each other plugin has its own.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Tenant {
    plugin: Option<String>,
    network: bool,
}

/// Whether to wait when the job's cap or the org's quota leaves no room.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Wait {
    Yes,
    No,
}

pub enum SetupError {
    Fault(Box<Fault>),
    Environment(CallError),
    /// Only with [`Wait::No`].
    NoRoom,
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
    pub fn suits(&self, action: &Action) -> bool {
        self.tenant == Tenant::of(Some(action))
    }

    /// Whether a step that took all its time would overstay.
    pub fn is_worn(&self, step_time: Duration) -> bool {
        self.born.elapsed()
            > MAX_USE
                .saturating_sub(step_time)
                .max(Duration::from_mins(1))
    }
}

impl Bench {
    /// Creates a sandbox for this action's plugin and waits until it is ready.
    pub async fn open(&self, action: Option<&Action>, wait: Wait) -> Result<Sandbox, SetupError> {
        if self.budget() == 0 {
            return Err(SetupError::OverBudget);
        }
        let tenant = Tenant::of(action);
        let (create, reply) = self.create(tenant.network, wait).await?;
        let name = create.get("name").unwrap_or_default().to_owned();
        let prepared = async {
            let id = self.await_ready(&create, &reply).await?;
            if tenant.plugin.is_some() {
                self.learn_secrets(&id).await?;
            }
            Ok(id)
        };
        match prepared.await {
            Ok(id) => Ok(Sandbox {
                id,
                name,
                tenant,
                create,
                born: Instant::now(),
            }),
            Err(error) => {
                self.inventory.release(|held| held == name).await;
                Err(error)
            }
        }
    }

    pub async fn close(&self, sandbox: &Sandbox) {
        self.inventory.release(|name| name == sandbox.name).await;
    }

    /// Wakes the sandbox if it sleeps, and says whether it runs commands.
    pub async fn revive(&self, sandbox: &Sandbox) -> bool {
        if look(&self.service, Resource::Sandbox, &sandbox.id).await == Presence::Asleep {
            self.service
                .send(&self.check(Op::Resume, &sandbox.id))
                .await;
        }
        self.service
            .send(&self.check(Op::Exec, &sandbox.id).with("argv", "true"))
            .await
            .text("/status")
            == Some("completed")
    }

    /// An exec on the deleted sandbox must give a clear error.
    pub async fn probe(&self, id: &str) -> (Probe, Option<Fault>) {
        let call = self
            .service
            .prepare(Op::Exec)
            .with("sandbox", id)
            .with("argv", "true");
        let reply = self.send_repeatable(&call).await;
        if reply.trouble.is_some() {
            return (
                Probe {
                    result: StepResult::Skip,
                    details: CallError::new(&call, &reply).message,
                },
                None,
            );
        }
        match judge::broken_probe(&call, &reply) {
            Some(failure) => {
                let probe = Probe {
                    result: StepResult::Fail,
                    details: secrets::excerpt(&failure.actual, 300),
                };
                (
                    probe,
                    Some(Fault::of_call(&self.service, failure, &call, &reply)),
                )
            }
            None => {
                let details = reply
                    .error
                    .as_ref()
                    .map_or_else(String::new, |error| secrets::excerpt(&error.message, 300));
                (
                    Probe {
                        result: StepResult::Pass,
                        details,
                    },
                    None,
                )
            }
        }
    }

    pub(super) fn check(&self, op: Op, id: &str) -> Call {
        Call {
            deadline: CHECK_DEADLINE,
            ..self.service.prepare(op).with("sandbox", id)
        }
    }

    /// For an exec that does no harm if it runs twice, and so can wait out a rate limit.
    async fn send_repeatable(&self, call: &Call) -> Reply {
        let mut reply = self.service.send(call).await;
        for _ in BACK_OFF {
            if reply.trouble == Some(Trouble::RateLimit) {
                reply = self.service.send(call).await;
            }
        }
        reply
    }

    async fn create(&self, network: bool, wait: Wait) -> Result<(Call, Reply), SetupError> {
        let (start, mut waits) = (Instant::now(), BACK_OFF.into_iter());
        loop {
            let room = self.job.room.clone();
            let room = if wait == Wait::Yes {
                room.acquire_owned().await.ok()
            } else {
                room.try_acquire_owned().ok()
            };
            let room = room.ok_or(SetupError::NoRoom)?;
            let name = self.job.fresh_name();
            let call = self.create_call(&name, network);
            let created = self
                .inventory
                .create(&self.service, call.clone(), Some(room))
                .await;
            let reply = created.map_err(|message| {
                SetupError::Environment(CallError {
                    message,
                    trouble: Some(Trouble::Machine),
                })
            })?;
            if reply.trouble != Some(Trouble::Quota) {
                return Ok((call, reply));
            }
            self.inventory.release(|held| held == name).await;
            if wait == Wait::No {
                return Err(SetupError::NoRoom);
            }
            let others_will_finish =
                self.job.live.load(Ordering::Relaxed) > 0 && start.elapsed() < QUOTA_PATIENCE;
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
        let call = (self.service.prepare(Op::Create).with("name", name))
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
        if network {
            call.with("network", true)
        } else {
            call
        }
    }

    async fn await_ready(&self, create: &Call, reply: &Reply) -> Result<String, SetupError> {
        let fault = |failure| {
            SetupError::Fault(Box::new(Fault::of_call(
                &self.service,
                failure,
                create,
                reply,
            )))
        };
        let environment = |message| {
            SetupError::Environment(CallError {
                message,
                trouble: None,
            })
        };
        let Some(id) = reply.text("/sandboxId") else {
            // Only a session id shows that the service itself failed. A refusal or a silence may
            // as well come from this machine's settings or network.
            let from_service = judge::server_error(reply).is_some()
                && reply
                    .error
                    .as_ref()
                    .is_some_and(|error| error.session_id.is_some());
            let garbled = matches!(reply.ending, Ending::Exited(0)) && reply.trouble.is_none();
            let failure =
                judge::broken_rule(create, reply, false).filter(|_| from_service || garbled);
            return Err(failure.map_or_else(
                || SetupError::Environment(CallError::new(create, reply)),
                fault,
            ));
        };
        let (start, mut pause) = (Instant::now(), ms(50));
        let mut presence = Presence::of_status(reply.text("/status").unwrap_or("creating"));
        while presence != Presence::Ready
            && !presence.has_ended()
            && start.elapsed() < READY_TIMEOUT
        {
            tokio::time::sleep(pause).await;
            pause = (pause * 2).min(ms(1000));
            presence = look(&self.service, Resource::Sandbox, id).await;
        }
        let actual = match presence {
            Presence::Ready => return Ok(id.to_owned()),
            Presence::Gone => {
                return Err(environment(format!(
                    "sandbox {id} was deleted by someone else while it started"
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
        Err(fault(Failure {
            label,
            kind: FailureKind::Unresponsive,
            expected,
            actual,
        }))
    }

    /// A stranger's plugin may print a secret of the sandbox without its name, so the values are
    /// registered for redaction before it runs. Where the service itself fails on the command,
    /// the plugin still runs: that is a bug for it to meet.
    async fn learn_secrets(&self, id: &str) -> Result<(), SetupError> {
        let script = [
            "sh",
            "-c",
            r#"env; cat "$HOME/.env" .env 2>/dev/null; true"#,
        ];
        let call = script
            .into_iter()
            .fold(self.check(Op::Exec, id), |call, word| {
                call.with("argv", word)
            });
        let mut reply = self.send_repeatable(&call).await;
        if reply.json.is_none() && reply.trouble.is_none() {
            reply = self.send_repeatable(&call).await;
        }
        if reply.trouble.is_some() {
            return Err(SetupError::Environment(CallError::new(&call, &reply)));
        }
        secrets::learn_from(reply.text("/output").unwrap_or_default());
        Ok(())
    }
}
