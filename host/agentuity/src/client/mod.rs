//! A driver with back-off, timing and paging added, and typed answers for what the host asks.

mod account;
mod error;
mod lag;
mod meter;
mod resources;
mod tasks;
mod throttle;

use std::collections::HashSet;
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

pub use account::User;
pub use error::CallError;
pub use lag::MAX_LAG;
pub use meter::{Measured, Meter, Noise};
use parking_lot::Mutex;
pub use resources::{Filter, Listed, Presence};
use serde_json::Value;
pub use tasks::{NewTask, Task, TaskChange};

use crate::command::{Call, Ending, Op, Reply, Trouble};
use crate::driver::{Capabilities, Driver};

/// The waits after each 429 in a row. They outlast a burst, and give up on a lasting limit.
pub const BACK_OFF: [Duration; 6] = [ms(250), ms(500), ms(1000), ms(2000), ms(4000), ms(8000)];

/// For the listing that tells a dead network or login from one command that fails.
const CONTROL_DEADLINE: Duration = ms(20_000);

/// The largest page that the service allows.
const PAGE_SIZE: usize = 100;

/// Bounds a listing that a broken service never ends.
const MAX_PAGES: usize = 1000;

pub const fn ms(millis: u64) -> Duration {
    Duration::from_millis(millis)
}

/// Clones share their back-off and their measurements.
#[derive(Clone)]
pub struct Client {
    driver: Arc<dyn Driver>,
    shared: Arc<Shared>,
    org: String,
    region: String,
}

#[derive(Default)]
struct Shared {
    meter: Meter,
    throttle: Mutex<throttle::Throttle>,
    new_sandboxes: lag::NewSandboxes,
    ends_at: OnceLock<Instant>,
}

impl Client {
    pub fn new(driver: Arc<dyn Driver>, org: &str, region: &str) -> Self {
        Client {
            driver,
            shared: Arc::default(),
            org: org.to_owned(),
            region: region.to_owned(),
        }
    }

    #[must_use]
    pub fn in_org(&self, org: &str) -> Self {
        Client {
            org: org.to_owned(),
            ..self.clone()
        }
    }

    #[must_use]
    pub fn in_region(&self, region: &str) -> Self {
        Client {
            region: region.to_owned(),
            ..self.clone()
        }
    }

    /// The same service, back-off and measurements, reached by another driver.
    #[must_use]
    pub fn through(&self, driver: Arc<dyn Driver>) -> Self {
        Client {
            driver,
            ..self.clone()
        }
    }

    pub fn org(&self) -> &str {
        &self.org
    }

    pub fn region(&self) -> &str {
        &self.region
    }

    pub fn capabilities(&self) -> &Capabilities {
        self.driver.capabilities()
    }

    pub fn crashes(&self) -> Vec<String> {
        self.driver.crashes()
    }

    /// A call in this org and region, to be given its values and sent.
    pub fn prepare(&self, op: Op) -> Call {
        Call::new(op, &self.org, &self.region)
    }

    pub fn meter(&self) -> &Meter {
        &self.shared.meter
    }

    /// From then on, each call of this client and its clones fails at once.
    pub fn end_at(&self, time: Instant) {
        let _ = self.shared.ends_at.set(time);
    }

    /// Sends the call, and sends it again where that is safe and the service was only not ready.
    pub async fn send(&self, call: &Call) -> Reply {
        let out_of_time = || Reply {
            trouble: Some(Trouble::OutOfTime),
            ..Reply::silent(Ending::Deadline)
        };
        match self.shared.ends_at.get() {
            None => self.send_despite_lag(call).await,
            Some(time) if *time <= Instant::now() => out_of_time(),
            Some(&time) => (tokio::time::timeout_at(time.into(), self.send_despite_lag(call))
                .await)
                .unwrap_or_else(|_| out_of_time()),
        }
    }

    /// Waits out a rate limit, but not for `exec` and `run`, whose 429 may come after the command ran.
    async fn send_patiently(&self, call: &Call) -> Reply {
        let mut waits = BACK_OFF.into_iter();
        loop {
            let mut reply = self.send_once(call).await;
            if let Some(trouble) = self.wider_trouble(&reply).await {
                reply.trouble = Some(trouble);
            }
            let Some(wait) = waits
                .next()
                .filter(|_| reply.trouble == Some(Trouble::RateLimit))
            else {
                return reply;
            };
            tracing::info!(
                "rate limited: holding all calls for {}",
                humantime::format_duration(wait)
            );
            self.shared
                .throttle
                .lock()
                .hold_until(Instant::now() + wait);
            if call.op.spec().runs_command {
                return reply;
            }
        }
    }

    /// For a command that does no harm if it runs twice, and so can outlast a rate limit or a cut reply.
    pub async fn send_repeatable(&self, call: &Call) -> Reply {
        let mut reply = self.send(call).await;
        for wait in &BACK_OFF[..5] {
            let was_given_up =
                reply.trouble == Some(Trouble::RateLimit) && call.op.spec().runs_command;
            if was_given_up || matches!(reply.trouble, Some(Trouble::CutOff | Trouble::SdkCrashed))
            {
                tokio::time::sleep(*wait).await;
                reply = self.send(call).await;
            }
        }
        reply
    }

    /// The document of a call that must succeed.
    async fn ask(&self, call: &Call) -> Result<Value, CallError> {
        document(call, self.send_repeatable(call).await)
    }

    /// Every item of a listing. `key` names its array, and `id` the field that tells items apart.
    async fn list_all(&self, call: &Call, key: &str, id: &str) -> Result<Vec<Value>, CallError> {
        let broken = |why| CallError::other(format!("`{}` {why}", call.op));
        let (mut items, mut seen, mut offset) = (Vec::new(), HashSet::new(), 0);
        for _ in 0..MAX_PAGES {
            let mut json = self
                .ask(&call.clone().with("limit", PAGE_SIZE).with("offset", offset))
                .await?;
            let Some(Value::Array(page)) = json.get_mut(key).map(Value::take) else {
                return Err(broken("gave no list"));
            };
            let (length, known) = (page.len(), items.len());
            offset += length;
            items.extend(
                page.into_iter()
                    .filter(|item| seen.insert(item[id].to_string())),
            );
            let more = length >= PAGE_SIZE
                || json["total"]
                    .as_u64()
                    .is_some_and(|total| total > offset as u64);
            if length == 0 || !more {
                return Ok(items);
            }
            if items.len() == known {
                return Err(broken("gives the same page whatever the offset"));
            }
        }
        Err(broken("has no end"))
    }

    /// A network that drops packets looks like one call that hangs, and a revoked key like one that
    /// is forbidden, until a simple listing fares no better.
    async fn wider_trouble(&self, reply: &Reply) -> Option<Trouble> {
        let hangs = reply.ending == Ending::Deadline;
        let is_forbidden = reply.http_status() == Some(403) && reply.trouble.is_none();
        if !hangs && !is_forbidden {
            return None;
        }
        let listing = self.prepare(Op::List).with("limit", 1);
        let listed = self.send_once(&listing.within(CONTROL_DEADLINE)).await;
        match (listed.ending, listed.trouble) {
            (Ending::Deadline, _) | (_, Some(Trouble::Unreachable)) if hangs => {
                Some(Trouble::Unreachable)
            }
            (_, Some(Trouble::Login)) if is_forbidden => Some(Trouble::Login),
            _ => None,
        }
    }

    async fn send_once(&self, call: &Call) -> Reply {
        let turn = self.shared.throttle.lock().take_turn(Instant::now());
        if turn > Instant::now() {
            tokio::time::sleep_until(turn.into()).await;
        }
        let reply = self
            .meter()
            .measure(call.op, self.capabilities().kind, self.driver.call(call))
            .await;
        if reply.met_rate_limit() {
            self.shared.throttle.lock().slow_down(Instant::now());
        }
        tracing::debug!(
            "{:>5} ms  {}",
            reply.duration.as_millis(),
            text::secrets::excerpt(&call.shell_lines().pop().unwrap_or_default(), 300)
        );
        reply
    }
}

/// A string field of an object, or else nothing.
fn text_of(object: &Value, field: &str) -> String {
    object[field].as_str().unwrap_or_default().to_owned()
}

fn document(call: &Call, reply: Reply) -> Result<Value, CallError> {
    match reply {
        Reply {
            json: Some(json),
            error: None,
            ..
        } => Ok(json),
        reply => Err(CallError::new(call, &reply)),
    }
}
