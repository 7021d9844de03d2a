//! How many sandboxes a run may create.

use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;

/// What a run of up to ten actions may spend. A longer run gets more in proportion.
const SANDBOXES_PER_TEN_ACTIONS: u32 = 16;
/// Of those, how many its actions may create themselves. The rest is for steps and triage.
const EXTRAS_PER_TEN_ACTIONS: u32 = 8;

pub struct Budget {
    allowed: AtomicU32,
    extras_allowed: u32,
    /// How many sandboxes the actions have created themselves.
    extras: AtomicU32,
}

impl Budget {
    pub fn for_actions(count: usize) -> Self {
        Budget::for_plan(count, 0.0)
    }

    /// `creates` is how many sandboxes the planned checks create on average.
    pub fn for_plan(actions: usize, creates: f64) -> Self {
        let share = |per_ten: u32| actions.max(10) as u32 * per_ten / 10;
        // What a check creates depends on its draws.
        let more = ((creates * 1.25) as u32).saturating_sub(share(EXTRAS_PER_TEN_ACTIONS));
        Budget {
            allowed: (share(SANDBOXES_PER_TEN_ACTIONS) + more).into(),
            extras_allowed: share(EXTRAS_PER_TEN_ACTIONS) + more,
            extras: 0.into(),
        }
    }

    pub fn allowed(&self) -> u32 {
        self.allowed.load(Relaxed)
    }

    pub fn grow(&self, sandboxes: u32) {
        self.allowed.fetch_add(sandboxes, Relaxed);
    }

    /// Lets the run replace a sandbox that a failure has spoilt, and the `extras` made beside it.
    pub fn allow_replacing(&self, extras: u32) {
        self.grow(1 + extras);
        self.extras
            .update(Relaxed, Relaxed, |spent| spent.saturating_sub(extras));
    }

    /// Lets actions create sandboxes again, as far as the budget goes, once the plan has run.
    pub fn renew_extras(&self) {
        self.extras.store(0, Relaxed);
    }

    /// Whether an action may create one more sandbox of its own.
    pub fn spend_on_extra(&self) -> bool {
        self.extras
            .try_update(Relaxed, Relaxed, |spent| {
                (spent < self.extras_allowed).then_some(spent + 1)
            })
            .is_ok()
    }
}
