//! Everything that one run has created. Each creation goes through here, so teardown misses none.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering};
use std::time::{Duration, Instant};

use agentuity::Client;
use agentuity::client::{Filter, MAX_LAG, ms};
use agentuity::command::{Call, Reply, Resource};
use futures::StreamExt;
use itertools::Itertools;
use jiff::Timestamp;
use parking_lot::Mutex;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio_util::task::AbortOnDropHandle;

use super::bug::Bug;
use super::held::{Creation, Held, Source, unneeded};
use crate::cleanup::{NAME_PREFIX, remove};
use crate::journal::{Item, Journal};
use crate::judge;
use crate::record::Leftover;
use crate::step::{Failure, FailureKind};

/// How long teardown waits for the reply to a create that is still under way.
const REPLY_GRACE: Duration = ms(10_000);

/// The waits before each look for something whose create may or may not have happened.
const LOOK_AGAIN: [Duration; 2] = [ms(1000), ms(3000)];

/// Each delete through the CLI starts a process of 120 MB.
const CLI_DELETES_AT_ONCE: usize = 8;
const DIRECT_DELETES_AT_ONCE: usize = 64;

/// What a job's runs share in order to create things: the names, the journal, and the cap on live
/// sandboxes.
pub struct Provisioning {
    job_id: String,
    serial: AtomicU64,
    journal: Arc<Journal>,
    /// One permit for each sandbox that may be alive.
    pub(super) slots: Arc<Semaphore>,
    /// How many of the job's sandboxes are known to exist.
    pub(super) live: AtomicUsize,
}

impl Provisioning {
    pub fn new(job_id: &str, journal: Arc<Journal>, max_live_sandboxes: usize) -> Arc<Self> {
        Arc::new(Provisioning {
            job_id: job_id.to_owned(),
            serial: AtomicU64::new(1),
            journal,
            slots: Arc::new(Semaphore::new(
                max_live_sandboxes.min(Semaphore::MAX_PERMITS),
            )),
            live: AtomicUsize::new(0),
        })
    }

    /// A name that no other resource has, and that tells which job made it.
    pub(super) fn fresh_name(&self) -> String {
        let serial = self.serial.fetch_add(1, Ordering::Relaxed);
        format!("{NAME_PREFIX}{}-{serial}", self.job_id)
    }
}

pub struct Inventory {
    job: Arc<Provisioning>,
    client: Client,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    held: Vec<Held>,
    account: Account,
}

/// What a run's resources cost, and what went wrong in deleting them.
#[derive(Default)]
pub struct Account {
    pub sandboxes: u32,
    pub sandbox_time: Duration,
    pub bugs: Vec<Bug>,
    pub leftovers: Vec<Leftover>,
}

impl Inventory {
    pub fn new(job: Arc<Provisioning>, client: Client) -> Arc<Self> {
        Arc::new(Inventory {
            job,
            client,
            state: Mutex::default(),
        })
    }

    /// Journals the call's `name`, then sends it. A sandbox holds its `slot` until it is deleted.
    pub async fn create(
        self: &Arc<Self>,
        client: &Client,
        call: Call,
        slot: Option<OwnedSemaphorePermit>,
    ) -> Result<Reply, String> {
        let (Some(resource), Some(name)) =
            (call.op.spec().creates, call.get("name").map(str::to_owned))
        else {
            return Err(format!(
                "`{}` was to create something without a name",
                call.op
            ));
        };
        self.write_down(resource, &name, &call.region)?;

        let (sender, receiver) = tokio::sync::oneshot::channel();
        {
            let mut state = self.state.lock();
            let (source, region) = (Source::of(&call), call.region.clone());
            let (inventory, client, key) = (self.clone(), client.clone(), name.clone());
            let task = tokio::spawn(async move {
                let reply = client.send(&call).await;
                inventory.answered(
                    &key,
                    Creation::of(&call, &reply),
                    reply.may_have_acted_twice(),
                );
                let _ = sender.send(reply);
            });
            let task = Some(AbortOnDropHandle::new(task));
            state.held.push(Held {
                resource,
                name,
                source,
                region,
                creation: Creation::Unanswered,
                twin_listed_by: None,
                since: Instant::now(),
                task,
                _slot: slot,
            });
        }
        receiver
            .await
            .map_err(|_| "the create was cut off".to_owned())
    }

    /// For what another process is about to create under this name. It is looked for when it is released.
    pub fn expect(
        &self,
        resource: Resource,
        name: &str,
        region: &str,
        slot: Option<OwnedSemaphorePermit>,
    ) -> Result<(), String> {
        self.write_down(resource, name, region)?;
        let mut state = self.state.lock();
        state.account.sandboxes += u32::from(resource == Resource::Sandbox);
        state.held.push(Held {
            resource,
            name: name.to_owned(),
            source: Source::Unknown,
            region: region.to_owned(),
            creation: Creation::Doubtful,
            twin_listed_by: None,
            since: Instant::now(),
            task: None,
            _slot: slot,
        });
        Ok(())
    }

    /// Says that the process has ended by itself, and so has no create under way.
    pub fn expect_no_more(&self, name: &str) {
        self.with_held(name, |held| held.creation = Creation::Refused);
    }

    fn write_down(&self, resource: Resource, name: &str, region: &str) -> Result<(), String> {
        let item = Item {
            resource,
            name: name.to_owned(),
            region: region.to_owned(),
            since: Timestamp::now(),
            id: None,
        };
        let unjournalled =
            |error| format!("cannot write to the journal, so nothing more is created: {error}");
        self.job.journal.creating(item).map_err(unjournalled)
    }

    /// How many sandboxes the run has spent.
    pub fn sandboxes(&self) -> u32 {
        self.state.lock().account.sandboxes
    }

    /// Deletes what `chosen` picks by name. If this is cut off, a later call takes up what is left.
    ///
    /// Everything goes at once, except that a resource waits for what may have been made from it.
    pub async fn release(&self, chosen: impl Fn(&str) -> bool) {
        let at_once = match self.client.capabilities().is_direct {
            true => DIRECT_DELETES_AT_ONCE,
            false => CLI_DELETES_AT_ONCE,
        };
        loop {
            let unneeded = {
                let state = self.state.lock();
                let held = state.held.iter().filter(|it| chosen(&it.name));
                unneeded(&held.collect_vec())
            };
            if unneeded.is_empty() {
                return;
            }
            let release = |name: String| async move { self.release_one(&name).await };
            futures::stream::iter(unneeded)
                .for_each_concurrent(at_once, release)
                .await;
        }
    }

    pub async fn release_ids(&self, ids: &BTreeSet<String>) {
        let is_chosen =
            |held: &&Held| matches!(&held.creation, Creation::Made(id) if ids.contains(id));
        let names = self
            .state
            .lock()
            .held
            .iter()
            .filter(is_chosen)
            .map(|it| it.name.clone())
            .collect_vec();
        self.release(|name| names.iter().any(|it| it == name)).await;
    }

    pub fn has_leftovers(&self) -> bool {
        !self.state.lock().account.leftovers.is_empty()
    }

    pub fn was_left(&self, id: &str) -> bool {
        self.state
            .lock()
            .account
            .leftovers
            .iter()
            .any(|leftover| leftover.id.as_deref() == Some(id))
    }

    pub fn take_account(&self) -> Account {
        std::mem::take(&mut self.state.lock().account)
    }

    fn answered(&self, name: &str, creation: Creation, may_have_a_twin: bool) {
        let mut state = self.state.lock();
        let State { held, account } = &mut *state;
        let Some(held) = held.iter_mut().find(|held| held.name == name) else {
            return;
        };
        if let Creation::Made(id) = &creation {
            self.job.journal.created(name, id);
        }
        held.creation = creation;
        held.twin_listed_by = may_have_a_twin.then(|| Instant::now() + MAX_LAG);
        account.sandboxes +=
            u32::from(held.resource == Resource::Sandbox && held.creation != Creation::Refused);
        self.job
            .live
            .fetch_add(usize::from(held.is_live_sandbox()), Ordering::Relaxed);
    }

    fn with_held<T>(&self, name: &str, take: impl FnOnce(&mut Held) -> T) -> Option<T> {
        self.state
            .lock()
            .held
            .iter_mut()
            .find(|held| held.name == name)
            .map(take)
    }

    async fn release_one(&self, name: &str) {
        let task = self.with_held(name, |held| held.task.take());
        if let Some(task) = task.flatten() {
            let _ = tokio::time::timeout(REPLY_GRACE, task).await;
        }
        let twin_listed_by = self.with_held(name, |held| held.twin_listed_by).flatten();
        if let Some(time) = twin_listed_by {
            tokio::time::sleep_until(time.into()).await;
        }
        let found = self.with_held(name, |held| {
            (
                held.resource,
                held.creation.clone(),
                held.source.clone(),
                self.client.in_region(&held.region),
            )
        });
        let Some((resource, creation, source, client)) = found else {
            return;
        };
        let leftover = |id, reason| Leftover {
            resource,
            name: name.to_owned(),
            id,
            region: client.region().to_owned(),
            reason,
        };

        let (mut leftovers, mut bugs) = (Vec::new(), Vec::new());
        let may_have_a_twin = twin_listed_by.is_some();
        let (ids, doubt) = find(&client, resource, name, &creation, &source, may_have_a_twin).await;
        leftovers.extend(doubt.map(|reason| leftover(None, reason)));
        // It stays in the journal, so that a later sweep finds it if the create takes effect late.
        let may_still_land = creation == Creation::Doubtful && ids.is_empty();
        for id in ids {
            let removal = remove(&client, resource, name, &id).await;
            bugs.extend(
                removal
                    .failed_call
                    .map(|(call, reply)| failed_call(&client, &call, &reply)),
            );
            leftovers.extend(removal.remains.map(|reason| leftover(Some(id), reason)));
        }
        if leftovers.is_empty() && !may_still_land {
            self.job.journal.gone(name);
        }

        let mut state = self.state.lock();
        if let Some(index) = state.held.iter().position(|held| held.name == name)
            && let held = state.held.remove(index)
            && held.is_live_sandbox()
        {
            self.job.live.fetch_sub(1, Ordering::Relaxed);
            state.account.sandbox_time += held.since.elapsed();
        }
        state.account.bugs.extend(bugs);
        state.account.leftovers.extend(leftovers);
    }
}

/// The ids that bear this name, and why there may be one more. There can be two even after a clean
/// reply, since a create is sent again after a 502.
async fn find(
    client: &Client,
    resource: Resource,
    name: &str,
    creation: &Creation,
    source: &Source,
    may_have_a_twin: bool,
) -> (Vec<String>, Option<String>) {
    let filter = match (resource, creation, source) {
        (Resource::Sandbox, ..) => Filter::SandboxNamed(name),
        (Resource::Snapshot, Creation::Made(_), Source::Sandbox(sandbox)) => {
            Filter::SnapshotsOf(sandbox)
        }
        (Resource::Snapshot, ..) => Filter::All,
    };
    let (made, was_answered) = match creation {
        Creation::Made(id) => (Some(id), true),
        creation => (None, *creation == Creation::Refused),
    };
    let mut waits = LOOK_AGAIN.into_iter();
    loop {
        let listed = client.listing(resource, filter).await;
        let named = listed.iter().flatten().filter(|it| it.name == name);
        let ids = made.into_iter().chain(named.map(|it| &it.id));
        let ids = ids.unique().cloned().collect_vec();
        let doubt = match &listed {
            Err(error) if !was_answered => format!("its create may have happened, and {error}"),
            Err(error) if may_have_a_twin => {
                format!("its create was sent twice, so it may have a twin, and {error}")
            }
            _ if was_answered || !ids.is_empty() => return (ids, None),
            _ => "its create was never answered, so it may yet appear".to_owned(),
        };
        match waits.next() {
            Some(wait) => tokio::time::sleep(wait).await,
            None if listed.is_ok() && *creation == Creation::Doubtful => return (ids, None),
            None => return (ids, Some(doubt)),
        }
    }
}

fn failed_call(client: &Client, call: &Call, reply: &Reply) -> Bug {
    let failure = judge::broken_rule(call, reply, false).unwrap_or_else(|| Failure {
        label: format!("{} reports success and deletes nothing", call.op),
        kind: FailureKind::InconsistentState,
        expected: "It is gone soon after its delete".into(),
        actual: "It is still there after three deletes".into(),
    });
    Bug::of_call(client, failure, call, reply)
}
