//! The parts that all runs of one invocation share.

use std::sync::Arc;
use std::time::{Duration, Instant};

use agentuity::Client;
use tokio_util::sync::CancellationToken;

use super::budget::Budget;
use super::sandboxes::Sandboxes;
use super::{FindingLog, Points, Provisioning, StepRunner, Surroundings};
use crate::plan::{SandboxSpec, Scheduler, Seed};
use crate::record::{Events, JobKind};

#[derive(Clone, Copy, Debug, Default)]
pub struct Options {
    pub keep_going: bool,
    pub kind: JobKind,
    /// Whether a new bug is confirmed and shrunk.
    pub triages: bool,
    /// With `None`, it follows the speed of the service.
    pub shrink_time: Option<Duration>,
    /// The share of calls that may need a retry after a 502 or 503.
    pub max_error_rate: f64,
    /// Whether the record holds the commands and draws of steps that went well.
    pub record_everything: bool,
}

/// Only the code that conducts whole runs sees this. It hands each function the parts that it uses.
pub struct Job {
    pub options: Options,
    pub client: Client,
    /// The same service through a direct driver, if `client` has none and that can log in.
    pub direct: Option<Client>,
    /// For the calls that test nothing: `direct`, unless all calls are to go through the CLI.
    pub fastest: Client,
    pub scheduler: Scheduler,
    pub points: Points,
    pub surroundings: Arc<Surroundings>,
    pub provisioning: Arc<Provisioning>,
    pub steps: StepRunner,
    pub findings: FindingLog,
    pub events: Events,
    pub cancel: CancellationToken,
}

impl Job {
    pub(super) fn sandboxes(&self, seed: Seed, spec: SandboxSpec, budget: Budget) -> Sandboxes {
        let other_runtime = self
            .steps
            .runtimes
            .usable
            .iter()
            .find(|it| **it != spec.runtime)
            .cloned();
        let sandboxes = Sandboxes::new(
            [&self.client, &self.fastest],
            self.provisioning.clone(),
            seed,
            spec,
            budget,
        );
        Sandboxes {
            other_runtime,
            ..sandboxes
        }
    }

    /// Whether it tests the CLI, and may send calls past it.
    pub(super) fn has_short_cuts(&self) -> bool {
        self.client.capabilities().is_slow && !self.fastest.capabilities().is_slow
    }

    /// Whether to start nothing new.
    pub(super) fn should_stop(&self) -> bool {
        self.cancel.is_cancelled() || self.events.broken()
    }

    /// Whether the deadline leaves no more time for testing.
    pub(super) fn is_late(&self) -> bool {
        self.steps
            .deadline
            .is_some_and(|it| Instant::now() >= it.for_testing())
    }
}
