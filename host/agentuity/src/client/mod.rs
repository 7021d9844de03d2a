//! A driver with back-off, timing and paging added, and typed answers for what the host asks.

mod account;
mod error;
mod resources;
mod tasks;

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;
use std::time::{Duration, Instant};

pub use account::User;
pub use error::CallError;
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
    meter: Arc<Mutex<Meter>>,
    org: String,
    region: String,
}

#[derive(Default)]
struct Meter {
    /// After a 429, no call starts before this.
    hold_until: Option<Instant>,
    under_way: usize,
    busy_since: Option<Instant>,
    busy: Duration,
    timings_us: BTreeMap<String, Vec<u64>>,
}

impl Client {
    pub fn new(driver: Arc<dyn Driver>, org: &str, region: &str) -> Self {
        Client {
            driver,
            meter: Arc::default(),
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

    /// A call in this org and region, to be given its values and sent.
    pub fn prepare(&self, op: Op) -> Call {
        Call::new(op, &self.org, &self.region)
    }

    /// Sends the call, and sends it again after a 429 where that is safe. It is not for `exec`
    /// and `run`, whose 429 may have come after the command ran.
    pub async fn send(&self, call: &Call) -> Reply {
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
            let mut meter = self.meter.lock();
            meter.hold_until = meter.hold_until.max(Some(Instant::now() + wait));
            if call.op.spec().runs_command {
                return reply;
            }
        }
    }

    /// For a command that does no harm if it runs twice, and so can outlast a rate limit or a cut reply.
    pub async fn send_repeatable(&self, call: &Call) -> Reply {
        let mut reply = self.send(call).await;
        for _ in BACK_OFF {
            if matches!(reply.trouble, Some(Trouble::RateLimit | Trouble::CutOff)) {
                reply = self.send(call).await;
            }
        }
        reply
    }

    /// The document of a call that must succeed.
    async fn ask(&self, call: &Call) -> Result<Value, CallError> {
        match self.send(call).await {
            Reply {
                json: Some(json),
                error: None,
                ..
            } => Ok(json),
            reply => Err(CallError::new(call, &reply)),
        }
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

    /// The time so far during which at least one call was under way.
    pub fn busy(&self) -> Duration {
        self.meter.lock().busy
    }

    /// How long each call took since this was last asked, by command.
    pub fn take_timings_us(&self) -> BTreeMap<String, Vec<u64>> {
        std::mem::take(&mut self.meter.lock().timings_us)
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
        let hold_until = self.meter.lock().hold_until;
        if let Some(until) = hold_until.filter(|until| *until > Instant::now()) {
            tokio::time::sleep_until(until.into()).await;
        }
        let under_way = UnderWay::start(self);
        let reply = self.driver.call(call).await;
        drop(under_way);
        self.meter
            .lock()
            .timings_us
            .entry(call.op.to_string())
            .or_default()
            .push(reply.duration.as_micros() as u64);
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

/// Counts a call as under way until it ends or is dropped.
struct UnderWay<'a>(&'a Client);

impl<'a> UnderWay<'a> {
    fn start(client: &'a Client) -> Self {
        let mut meter = client.meter.lock();
        meter.under_way += 1;
        meter.busy_since.get_or_insert_with(Instant::now);
        UnderWay(client)
    }
}

impl Drop for UnderWay<'_> {
    fn drop(&mut self) {
        let mut meter = self.0.meter.lock();
        meter.under_way -= 1;
        if meter.under_way == 0 {
            let stretch = meter.busy_since.take().map(|since| since.elapsed());
            meter.busy += stretch.unwrap_or_default();
        }
    }
}

#[cfg(test)]
mod tests {
    use async_trait::async_trait;

    use super::*;

    /// Gives no answer to these commands, and an empty one to the others.
    struct Hanging(&'static [Op], Capabilities);

    #[async_trait]
    impl Driver for Hanging {
        async fn call(&self, call: &Call) -> Reply {
            let hangs = self.0.contains(&call.op);
            Reply::silent(if hangs {
                Ending::Deadline
            } else {
                Ending::Exited(0)
            })
        }

        fn capabilities(&self) -> &Capabilities {
            &self.1
        }
    }

    #[tokio::test]
    async fn a_hang_is_the_networks_only_if_another_call_hangs_too() {
        let trouble = async |hanging| {
            let client = Client::new(
                Arc::new(Hanging(hanging, Capabilities::api())),
                "org",
                "usc",
            );
            client.send(&client.prepare(Op::Exec)).await.trouble
        };
        assert_eq!(trouble(&[Op::Exec]).await, None);
        assert_eq!(
            trouble(&[Op::Exec, Op::List]).await,
            Some(Trouble::Unreachable)
        );
    }
}
