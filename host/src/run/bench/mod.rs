//! Does things to sandboxes and says what it saw: opens one, runs a step in it, closes it.

mod sandbox;
mod step;

use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};

pub use sandbox::{Sandbox, SetupError, Wait};
pub use step::{Ended, Observed};

use super::Job;
use super::inventory::Inventory;
use crate::plan::{SandboxSpec, Seed};
use crate::service::Service;

/// What a run of up to ten actions may spend. A longer run gets more in proportion.
const SANDBOXES_PER_TEN_ACTIONS: u32 = 16;

/// Of those, how many its actions may create themselves. The rest is for steps and triage.
const EXTRAS_PER_TEN_ACTIONS: u32 = 8;

/// Clones share one inventory and one budget.
#[derive(Clone)]
pub struct Bench {
    pub job: Arc<Job>,
    pub service: Service,
    pub inventory: Arc<Inventory>,
    pub seed: Seed,
    pub spec: SandboxSpec,
    actions: u32,
    extras: Arc<AtomicU32>,
}

impl Bench {
    pub fn new(job: &Arc<Job>, seed: Seed, spec: SandboxSpec, actions: usize) -> Self {
        let service = job.service.in_region(&spec.region);
        let inventory = Inventory::new(job.clone(), service.clone());
        Bench {
            job: job.clone(),
            service,
            inventory,
            seed,
            spec,
            actions: actions.max(10) as u32,
            extras: Arc::default(),
        }
    }

    /// The same bench without the CLI in between, where the job can do that.
    pub fn direct(&self) -> Option<Bench> {
        let service = self.job.direct.as_ref()?.in_region(&self.spec.region);
        Some(Bench {
            service,
            ..self.clone()
        })
    }

    /// How many more sandboxes the run may create.
    pub fn budget(&self) -> u32 {
        (self.actions * SANDBOXES_PER_TEN_ACTIONS / 10).saturating_sub(self.inventory.sandboxes())
    }

    /// Lets actions create sandboxes again, as far as the budget goes, once the plan has run.
    pub fn renew_extras(&self) {
        self.extras.store(0, Ordering::Relaxed);
    }

    /// Whether an action may create one more sandbox of its own.
    pub fn spend_on_extra(&self) -> bool {
        self.budget() > 0
            && self.extras.fetch_add(1, Ordering::Relaxed)
                < self.actions * EXTRAS_PER_TEN_ACTIONS / 10
    }
}
