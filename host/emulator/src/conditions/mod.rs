//! Conditions: the delays and the noise of a real service. None may be reported as a bug.

mod settings;

use std::time::Duration;

use parking_lot::Mutex;
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};
use tokio::time::{Instant, sleep};

use self::settings::Condition;
pub use self::settings::{Settings, catalogue};
use super::call::{Call, Op};
use super::error::{ApiError, Result};
use super::sandbox::Status;

/// As reported in agentuity/sdk#1189.
const CREATE_SECONDS: f64 = 1.2;
const PAUSE_SECONDS: f64 = 14.7;
const RESUME_SECONDS: f64 = 3.5;

const RESTART_SECONDS: f64 = 3.0;
/// A little over the half second for which the CLI waits.
const LATE_STREAM_SECONDS: f64 = 0.7;

pub struct Conditions {
    settings: Settings,
    state: Mutex<State>,
    creating: tokio::sync::Mutex<()>,
}

struct State {
    random: StdRng,
    restarting_until: Instant,
    window_began: Instant,
    requests_in_window: u64,
}

/// What becomes of a request on its way to the service and back.
#[derive(Clone, Copy, PartialEq)]
pub enum Passage {
    Served,
    /// The gateway answers with this status, and the service never sees the request.
    Dropped(u16),
    /// The service acts, and the gateway answers 502 all the same.
    ReplyLost,
    /// With the seconds until requests are served again.
    Limited(f64),
}

impl Conditions {
    /// `seed` counts unless the settings name one.
    pub fn new(settings: Settings, seed: u64) -> Self {
        let seed = settings.get(Condition::Seed).map_or(seed, |it| it as u64);
        let state = Mutex::new(State {
            random: StdRng::seed_from_u64(seed),
            restarting_until: Instant::now(),
            window_began: Instant::now(),
            requests_in_window: 0,
        });
        Conditions {
            settings,
            state,
            creating: Default::default(),
        }
    }

    /// Waits for the time that a request spends on the way, and decides its fate.
    pub async fn passage(&self, op: Op) -> Passage {
        if let Some(most_ms) = self.settings.get(Condition::Latency) {
            sleep(self.scaled(most_ms / 1000.0 * self.between(0.4, 1.0))).await;
        }
        // The other hosts neither restart with the API nor are limited.
        let is_api = !op.is_handed_out();
        if is_api && self.is_restarting() {
            return Passage::Dropped(503);
        }
        if is_api && let Some(wait) = self.wait_for_the_limit() {
            return Passage::Limited(wait.as_secs_f64());
        }
        if !self.happens(Condition::StrayErrors) {
            return Passage::Served;
        }
        let fates = [
            Passage::Dropped(502),
            Passage::Dropped(503),
            Passage::ReplyLost,
        ];
        fates[self.state.lock().random.random_range(0..fates.len())]
    }

    /// Waits for as long as the service works on the call, and refuses one that is over quota. A
    /// create holds the guard until its sandbox counts.
    pub async fn work_on(&self, call: &Call) -> Result<Option<tokio::sync::MutexGuard<'_, ()>>> {
        let status = call.sandbox().ok().map(|sandbox| sandbox.status());
        let seconds = match call.op {
            Op::Create => CREATE_SECONDS,
            Op::Pause if status == Some(Status::Idle) => PAUSE_SECONDS,
            Op::Resume | Op::Exec | Op::CreateJob if status.is_some_and(Status::is_asleep) => {
                RESUME_SECONDS
            }
            _ => return Ok(None),
        };
        if let Some(factor) = self.settings.get(Condition::Delays) {
            sleep(self.scaled(seconds * factor)).await;
        }
        let Some(most) = self
            .settings
            .get(Condition::Quota)
            .filter(|_| call.op == Op::Create)
        else {
            return Ok(None);
        };
        let turn = self.creating.lock().await;
        match call.service.registry().live().count() < most as usize {
            true => Ok(Some(turn)),
            false => Err(ApiError::quota(most as usize, "sandboxes")),
        }
    }

    /// How far behind the main API and the listings are about one new sandbox or snapshot.
    pub fn draw_lag(&self) -> Duration {
        let most = self.settings.get(Condition::Lag);
        most.map_or(Duration::ZERO, |most| {
            self.scaled(most * self.between(0.5, 1.0))
        })
    }

    /// How late one output stream is.
    pub fn draw_lateness(&self) -> Option<Duration> {
        self.happens(Condition::LateStreams)
            .then(|| self.scaled(LATE_STREAM_SECONDS))
    }

    fn is_restarting(&self) -> bool {
        let starts = self.happens(Condition::Restarts);
        let (mut state, now) = (self.state.lock(), Instant::now());
        if starts && state.restarting_until <= now {
            state.restarting_until = now + self.scaled(RESTART_SECONDS);
        }
        state.restarting_until > now
    }

    fn wait_for_the_limit(&self) -> Option<Duration> {
        let (most, window) = (self.settings.get(Condition::RateLimit)?, self.scaled(1.0));
        let mut state = self.state.lock();
        if state.window_began.elapsed() >= window {
            (state.window_began, state.requests_in_window) = (Instant::now(), 0);
        }
        state.requests_in_window += 1;
        (state.requests_in_window as f64 > most)
            .then(|| window.saturating_sub(state.window_began.elapsed()))
    }

    /// For a condition whose number is a percentage.
    fn happens(&self, condition: Condition) -> bool {
        let percent = self.settings.get(condition);
        percent.is_some_and(|percent| self.between(0.0, 100.0) < percent)
    }

    fn between(&self, least: f64, most: f64) -> f64 {
        self.state.lock().random.random_range(least..most)
    }

    fn scaled(&self, seconds: f64) -> Duration {
        Duration::from_secs_f64(seconds / self.settings.speed())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    async fn fates(settings: &[&str], seed: u64) -> Vec<Passage> {
        let conditions = Conditions::new(Settings::parse(settings).unwrap(), seed);
        let mut fates = Vec::new();
        for _ in 0..10_000 {
            fates.push(conditions.passage(Op::Get).await);
        }
        fates
    }

    #[tokio::test]
    async fn a_seed_decides_which_requests_go_astray_and_one_in_200_does() {
        let first = fates(&["stray-errors"], 1).await;
        assert!(first == fates(&["stray-errors", "seed=1"], 9).await);
        assert!(first != fates(&["stray-errors"], 2).await);
        let astray = first.iter().filter(|it| **it != Passage::Served).count();
        assert!((30..=70).contains(&astray), "{astray}");
        assert!(first.contains(&Passage::ReplyLost) && first.contains(&Passage::Dropped(503)));
    }

    #[tokio::test]
    async fn the_rate_limit_serves_its_number_in_each_window() {
        let fates = fates(&["rate-limit=20", "speed=0.001"], 1).await;
        assert!(fates[..20].iter().all(|it| *it == Passage::Served));
        assert!(
            fates[20..]
                .iter()
                .all(|it| matches!(it, Passage::Limited(_)))
        );
    }
}
