//! Shares the time that `--deadline` gives among a job's stages.

use std::time::{Duration, Instant};

/// For deleting and filing, within these bounds. A sandbox that is cut off in a pause must finish
/// that and be resumed, which takes the service about 18 s.
const CLEAN_UP_SHARE: f64 = 0.25;
const CLEAN_UP_LEAST: Duration = Duration::from_secs(1);
const CLEAN_UP_MOST: Duration = Duration::from_secs(60);

/// Of the time for testing, what is kept for triage once there is something to confirm.
const TRIAGE_SHARE: f64 = 0.2;

/// A leak is worse than a job that is a little late, so clean-up may run over by this share.
const OVERRUN_SHARE: f64 = 0.07;

/// No call is taken for stuck sooner, since some honest commands sleep nearly this long.
const LEAST_STUCK: Duration = Duration::from_secs(5);

/// Why a check has no result.
pub const NOT_REACHED: &str = "not reached before the deadline";

#[derive(Clone, Copy, Debug)]
pub struct Deadline {
    pub began: Instant,
    pub length: Duration,
}

impl Deadline {
    /// When checks are cut off.
    pub(super) fn for_checks(self, has_failures: bool) -> Instant {
        let share = if has_failures {
            1.0 - TRIAGE_SHARE
        } else {
            1.0
        };
        self.began + (self.for_testing() - self.began).mul_f64(share)
    }

    /// When triage is cut off too.
    pub fn for_testing(self) -> Instant {
        let clean_up = self
            .length
            .mul_f64(CLEAN_UP_SHARE)
            .clamp(CLEAN_UP_LEAST, CLEAN_UP_MOST);
        self.began + self.length.saturating_sub(clean_up)
    }

    /// When the probe gives way to filing.
    pub(super) fn for_the_probe(self) -> Instant {
        self.for_testing() + (self.began + self.length - self.for_testing()) / 2
    }

    /// When no call is made any more.
    pub fn for_everything(self) -> Instant {
        self.began + self.length.mul_f64(1.0 + OVERRUN_SHARE)
    }

    /// A call that has been waited for so long when time runs out was not merely unlucky.
    pub fn stuck_after(self, slow_call: Duration) -> Duration {
        (self.length / 3).max(LEAST_STUCK).min(slow_call)
    }
}

/// `None` if the time came first.
pub async fn before<T>(time: Option<Instant>, work: impl Future<Output = T>) -> Option<T> {
    match time {
        Some(time) if time <= Instant::now() => None,
        Some(time) => tokio::time::timeout_at(time.into(), work).await.ok(),
        None => Some(work.await),
    }
}
