//! Adds up what the sweeps for orphans did.

use super::Sweep;

impl Sweep {
    pub fn sandboxes_deleted(&self) -> u64 {
        self.regions.values().map(|it| u64::from(it.deleted)).sum()
    }

    pub(super) fn add(&mut self, other: Sweep) {
        for (region, counts) in other.regions {
            let total = self.regions.entry(region).or_default();
            total.found += counts.found;
            total.deleted += counts.deleted;
            total.failed += counts.failed;
        }
        self.snapshots_deleted += other.snapshots_deleted;
        self.failures.extend(other.failures);
    }
}
