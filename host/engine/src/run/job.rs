//! The parts that all runs of one invocation share.

use std::sync::Arc;
use std::time::Duration;

use agentuity::Client;
use tokio_util::sync::CancellationToken;

use super::sandboxes::Sandboxes;
use super::{FindingLog, Provisioning, StepRunner};
use crate::plan::{SandboxSpec, Seed};
use crate::record::Events;

#[derive(Clone, Copy, Debug, Default)]
pub struct Options {
    pub keep_going: bool,
    /// How long a new bug is shrunk for. With `None` it is not even confirmed.
    pub triage: Option<Duration>,
    /// Whether the record holds the commands and draws of steps that went well.
    pub record_everything: bool,
}

/// Only the code that conducts whole runs sees this. It hands each function the parts that it uses.
pub struct Job {
    pub options: Options,
    pub client: Client,
    /// The same service through a direct driver, if `client` has none and that can log in.
    pub direct: Option<Client>,
    pub provisioning: Arc<Provisioning>,
    pub steps: StepRunner,
    pub findings: FindingLog,
    pub events: Events,
    pub cancel: CancellationToken,
}

impl Job {
    /// The sandboxes of a run of this many actions.
    pub(super) fn sandboxes(&self, seed: Seed, spec: SandboxSpec, actions: usize) -> Sandboxes {
        Sandboxes::new(&self.client, self.provisioning.clone(), seed, spec, actions)
    }

    /// Whether to start nothing new.
    pub(super) fn should_stop(&self) -> bool {
        self.cancel.is_cancelled() || self.events.broken()
    }
}
