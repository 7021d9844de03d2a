//! The host's line to the service: a driver, with back-off, timing and paging added.

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use serde_json::Value;

use crate::command::{Call, Ending, Op, Reply, Trouble};
use crate::driver::Driver;
use crate::judge;

/// The waits after each 429 in a row. They outlast a burst, and give up on a lasting limit.
pub const BACK_OFF: [Duration; 6] = [ms(250), ms(500), ms(1000), ms(2000), ms(4000), ms(8000)];

/// For the call that tells a silent network from a hang.
const CONTROL_DEADLINE: Duration = ms(20_000);

/// The largest page that the service allows.
const PAGE_SIZE: usize = 100;

/// Ends a listing that never would.
const MAX_PAGES: usize = 1000;

pub const fn ms(millis: u64) -> Duration {
    Duration::from_millis(millis)
}

/// Clones share their back-off and their measurements.
#[derive(Clone)]
pub struct Service {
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

/// A call that gave no usable answer. Its text names the cause, and the remedy where there is one.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{message}")]
pub struct CallError {
    pub message: String,
    pub trouble: Option<Trouble>,
}

impl Service {
    pub fn new(driver: Arc<dyn Driver>, org: &str, region: &str) -> Self {
        Service {
            driver,
            meter: Arc::default(),
            org: org.to_owned(),
            region: region.to_owned(),
        }
    }

    #[must_use]
    pub fn in_org(&self, org: &str) -> Self {
        Service {
            org: org.to_owned(),
            ..self.clone()
        }
    }

    #[must_use]
    pub fn in_region(&self, region: &str) -> Self {
        Service {
            region: region.to_owned(),
            ..self.clone()
        }
    }

    /// The same service, back-off and measurements, reached by another driver.
    #[must_use]
    pub fn through(&self, driver: Arc<dyn Driver>) -> Self {
        Service {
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

    pub fn cli_version(&self) -> Option<&semver::Version> {
        self.driver.cli_version()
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
            if reply.ending == Ending::Deadline && self.is_silent().await {
                reply.trouble = Some(Trouble::Unreachable);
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
            if matches!(call.op, Op::Exec | Op::Run) {
                return reply;
            }
        }
    }

    /// The document of a call that must succeed.
    pub async fn ask(&self, call: &Call) -> Result<Value, CallError> {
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
    pub async fn list_all(
        &self,
        call: &Call,
        key: &str,
        id: &str,
    ) -> Result<Vec<Value>, CallError> {
        let broken = |why| CallError {
            message: format!("`{}` {why}", call.op),
            trouble: None,
        };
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

    /// A network that drops packets looks like a call that hangs, until another call hangs too.
    async fn is_silent(&self) -> bool {
        let call = Call {
            deadline: CONTROL_DEADLINE,
            ..self.prepare(Op::List).with("limit", 1)
        };
        let reply = self.send_once(&call).await;
        reply.ending == Ending::Deadline || reply.trouble == Some(Trouble::Unreachable)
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
            crate::secrets::excerpt(&call.shell_lines().pop().unwrap_or_default(), 300)
        );
        reply
    }
}

/// Counts a call as under way until it ends or is dropped.
struct UnderWay<'a>(&'a Service);

impl<'a> UnderWay<'a> {
    fn start(service: &'a Service) -> Self {
        let mut meter = service.meter.lock();
        meter.under_way += 1;
        meter.busy_since.get_or_insert_with(Instant::now);
        UnderWay(service)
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

impl CallError {
    pub fn new(call: &Call, reply: &Reply) -> Self {
        let said = match (&reply.error, reply.ending) {
            (_, Ending::Deadline) => format!(
                "no answer within {}",
                humantime::format_duration(call.deadline)
            ),
            (_, Ending::TooLarge) => "its output passed the limit".to_owned(),
            (_, Ending::Signalled(signal)) => format!("the CLI was killed by signal {signal}"),
            (Some(error), _) => {
                crate::text::line(&crate::secrets::excerpt(&judge::describe(error), 300))
            }
            (None, Ending::Exited(code)) => format!("exit {code} with no usable output"),
        };
        let (cause, remedy) = match reply.trouble {
            None => {
                return CallError {
                    message: format!("`{}` failed: {said}", call.op),
                    trouble: None,
                };
            }
            Some(Trouble::Login) => (
                format!("there is no valid login for {}", call.org),
                "run `agentuity auth login` or set AGENTUITY_API_KEY, and check --test-org and --file-org",
            ),
            Some(Trouble::Unreachable) => (
                "the service is unreachable".into(),
                "check the network and the AGENTUITY_*_URL variables",
            ),
            Some(Trouble::RateLimit) => (
                "the service's rate limit was reached".into(),
                "try again later, or with fewer --jobs",
            ),
            Some(Trouble::Quota) => (
                format!("{} has reached its quota", call.org),
                "run `fuzz-host cleanup`, or raise the quota",
            ),
            Some(Trouble::UnknownRegion) => (
                format!("there is no region `{}`", call.region),
                "choose another with --region",
            ),
            Some(Trouble::Unsupported) => (
                format!(
                    "this CLI does not take `{}` as fuzz-host spells it",
                    call.op
                ),
                "it may have renamed a command; run `fuzz-host doctor`, and use a supported version",
            ),
            Some(Trouble::Machine) => (
                format!("this machine could not run `{}`", call.op),
                "check its disk space and the CLI",
            ),
        };
        CallError {
            message: format!("{cause} ({said}); {remedy}"),
            trouble: reply.trouble,
        }
    }
}

#[cfg(test)]
mod tests {
    use async_trait::async_trait;

    use super::*;

    /// Gives no answer to these commands, and an empty one to the others.
    struct Hanging(&'static [Op]);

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

        fn cli_version(&self) -> Option<&semver::Version> {
            None
        }
    }

    #[tokio::test]
    async fn a_hang_is_the_networks_only_if_another_call_hangs_too() {
        let trouble = async |hanging| {
            let service = Service::new(Arc::new(Hanging(hanging)), "org", "usc");
            service.send(&service.prepare(Op::Exec)).await.trouble
        };
        assert_eq!(trouble(&[Op::Exec]).await, None);
        assert_eq!(
            trouble(&[Op::Exec, Op::List]).await,
            Some(Trouble::Unreachable)
        );
    }
}
