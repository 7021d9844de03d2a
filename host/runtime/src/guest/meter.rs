//! Counts what an instance uses against its limits.

use std::future::poll_fn;
use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::task::Poll;
use std::time::Duration;

use bytesize::ByteSize;
use engine::limits::Limits;
use humantime::format_duration;
use rustix::time::{ClockId, clock_gettime};
use wasmtime::ResourceLimiter;

use super::Stop;

/// Each memory reserves gigabytes of address space, however small it is.
const MAX_MEMORIES: usize = 16;
/// A Python plugin has an instance for each native module, and some tables.
const MAX_INSTANCES: usize = 256;
const MAX_TABLES: usize = 64;

/// One limit and how much of it is used. Clones share the count.
#[derive(Clone)]
pub(super) struct Budget(Arc<Account>);

struct Account {
    key: &'static str,
    limit: usize,
    shown: String,
    used: AtomicUsize,
}

impl Budget {
    fn new(key: &'static str, limit: usize, shown: String) -> Self {
        Budget(Arc::new(Account {
            key,
            limit,
            shown,
            used: AtomicUsize::new(0),
        }))
    }

    fn count(key: &'static str, limit: usize) -> Self {
        Self::new(key, limit, limit.to_string())
    }

    pub fn bytes(key: &'static str, limit: ByteSize) -> Self {
        Self::new(key, limit.0 as usize, limit.to_string())
    }

    pub fn used(&self) -> usize {
        self.0.used.load(Ordering::Relaxed)
    }

    pub fn spend(&self, amount: usize) -> Result<(), Stop> {
        let Account {
            key,
            limit,
            shown,
            used,
        } = &*self.0;
        let add = |used: usize| used.checked_add(amount).filter(|total| total <= limit);
        match used.try_update(Ordering::Relaxed, Ordering::Relaxed, add) {
            Ok(_) => Ok(()),
            Err(_) => Err(Stop::over(key, shown)),
        }
    }
}

/// Bytes that the host keeps for the plugin. They count as held until this is dropped.
pub(super) struct Hold {
    held: Budget,
    traffic: Budget,
    bytes: usize,
}

impl Hold {
    pub fn add(&mut self, bytes: usize) -> Result<(), Stop> {
        self.traffic.spend(bytes)?;
        self.held.spend(bytes)?;
        self.bytes += bytes;
        Ok(())
    }
}

impl Drop for Hold {
    fn drop(&mut self) {
        self.held.0.used.fetch_sub(self.bytes, Ordering::Relaxed);
    }
}

pub(super) struct Meter {
    pub commands: Budget,
    pub draws: Budget,
    pub assertions: Budget,
    pub remarks: Budget,
    pub traffic: Budget,
    pub file_bytes: ByteSize,
    held: Budget,
    memory: Budget,
    table_elements: Budget,
}

impl Meter {
    pub fn new(limits: &Limits) -> Self {
        Meter {
            commands: Budget::count("commands", limits.commands),
            draws: Budget::count("draws", limits.draws),
            assertions: Budget::count("assertions", limits.assertions),
            remarks: Budget::count("remarks", limits.remarks),
            traffic: Budget::bytes("traffic_bytes", limits.traffic_bytes),
            file_bytes: limits.file_bytes,
            held: Budget::bytes("held_bytes", limits.held_bytes),
            memory: Budget::bytes("memory", limits.memory),
            table_elements: Budget::count("table_elements", limits.table_elements),
        }
    }

    pub fn hold(&self) -> Hold {
        Hold {
            held: self.held.clone(),
            traffic: self.traffic.clone(),
            bytes: 0,
        }
    }
}

/// Wasmtime's own limiter holds for each memory or table alone. This one adds them up.
impl ResourceLimiter for Meter {
    fn memory_growing(
        &mut self,
        current: usize,
        desired: usize,
        maximum: Option<usize>,
    ) -> wasmtime::Result<bool> {
        grow(&self.memory, current, desired, maximum)
    }

    fn table_growing(
        &mut self,
        current: usize,
        desired: usize,
        maximum: Option<usize>,
    ) -> wasmtime::Result<bool> {
        grow(&self.table_elements, current, desired, maximum)
    }

    fn instances(&self) -> usize {
        MAX_INSTANCES
    }

    fn tables(&self) -> usize {
        MAX_TABLES
    }

    fn memories(&self) -> usize {
        MAX_MEMORIES
    }
}

fn grow(
    budget: &Budget,
    current: usize,
    desired: usize,
    maximum: Option<usize>,
) -> wasmtime::Result<bool> {
    if maximum.is_some_and(|maximum| desired > maximum) {
        return Ok(false);
    }
    budget.spend(desired.saturating_sub(current))?;
    Ok(true)
}

/// Runs `work` within both times. The wall time comes with its key in the configuration.
///
/// A plugin yields at the end of each time slice, so its CPU time is checked that often. It is
/// read from the thread's clock, so that a busy machine does not count against the plugin.
pub(super) async fn timed<T>(
    work: impl Future<Output = wasmtime::Result<T>>,
    cpu_time: Duration,
    (key, wall_time): (&str, Duration),
) -> wasmtime::Result<T> {
    let mut work = pin!(work);
    let mut computed = Duration::ZERO;
    let metered = poll_fn(|context| {
        let before = thread_time();
        let poll = work.as_mut().poll(context);
        computed += thread_time().saturating_sub(before);
        if poll.is_pending() && computed > cpu_time {
            return Poll::Ready(Err(Stop::over("cpu_time", format_duration(cpu_time)).into()));
        }
        poll
    });
    let late = |_| Err(Stop::over(key, format_duration(wall_time)).into());
    tokio::time::timeout(wall_time, metered)
        .await
        .unwrap_or_else(late)
}

fn thread_time() -> Duration {
    clock_gettime(ClockId::ThreadCPUTime)
        .try_into()
        .unwrap_or_default()
}
