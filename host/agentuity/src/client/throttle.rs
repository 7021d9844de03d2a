//! Slows all of a job's calls down together when the service says that they come too fast.

use std::collections::VecDeque;
use std::time::{Duration, Instant};

/// The rate is measured over this time, and lowered at most once within it.
const WINDOW: Duration = Duration::from_secs(2);
const SLOW_DOWN: f64 = 0.7;
/// Per second, so that the rate of before is back within half a minute.
const RECOVERY: f64 = 1.015;
const LEAST_RATE: f64 = 2.0;

#[derive(Default)]
pub(super) struct Throttle {
    /// Of the calls in the last [`WINDOW`], and of those that wait for their turn.
    starts: VecDeque<Instant>,
    /// Calls a second, and when that was set.
    limit: Option<(f64, Instant)>,
    next_turn: Option<Instant>,
}

impl Throttle {
    /// When a call that is ready `now` may start.
    pub fn take_turn(&mut self, now: Instant) -> Instant {
        let turn = self.next_turn.map_or(now, |next| next.max(now));
        if let Some(rate) = self.rate(now) {
            self.next_turn = Some(turn + Duration::from_secs_f64(1.0 / rate));
        }
        while self
            .starts
            .pop_front_if(|start| now > *start + WINDOW)
            .is_some()
        {}
        self.starts.push_back(turn);
        turn
    }

    pub fn slow_down(&mut self, now: Instant) {
        if self.limit.is_none_or(|(_, since)| now >= since + WINDOW) {
            let measured = self.starts.len() as f64 / WINDOW.as_secs_f64();
            let rate = self.rate(now).map_or(measured, |rate| rate.min(measured));
            self.limit = Some(((rate * SLOW_DOWN).max(LEAST_RATE), now));
        }
    }

    pub fn hold_until(&mut self, until: Instant) {
        self.next_turn = self.next_turn.max(Some(until));
    }

    fn rate(&self, now: Instant) -> Option<f64> {
        let (rate, since) = self.limit?;
        Some(rate * RECOVERY.powf(now.duration_since(since).as_secs_f64()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// How many of 1,000 calls that are ready `now` start within a second.
    fn burst(throttle: &mut Throttle, now: Instant) -> usize {
        let turns = std::iter::repeat_with(|| throttle.take_turn(now)).take(1000);
        turns
            .take_while(|turn| *turn < now + Duration::from_secs(1))
            .count()
    }

    #[test]
    fn a_burst_of_refusals_lowers_the_rate_once_and_it_recovers() {
        let (mut throttle, now) = (Throttle::default(), Instant::now());
        assert!((0..40).all(|_| throttle.take_turn(now) == now));
        (0..16).for_each(|_| throttle.slow_down(now));
        assert!((14..=15).contains(&burst(&mut throttle, now)));
        assert!(burst(&mut throttle, now + Duration::from_secs(30)) > 20);
    }
}
