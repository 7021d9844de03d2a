//! Tells the errors that a retry got over from chance: too many of them, or always at one point.

use std::collections::HashMap;

use agentuity::client::Noise;
use agentuity::command::Op;
use parking_lot::Mutex;

use crate::step::{Failure, FailureKind};

pub const TOO_NOISY: &str = "too many calls are answered with 502 or 503 at first";

/// Fewer could be chance at any rate.
const LEAST_ERRORS: u64 = 10;

/// A restart fails every call that is under way, and this many restarts are not held against the service.
const RESTARTS_ALLOWED: u64 = 2;

/// How often an error must come again at its point. By chance, each time is about 1 in 100.
const LEAST_CONFIRMATIONS: u32 = 3;
const MOST_CONFIRMATIONS: u32 = 20;

/// How unlikely so many in a row are then, which a noisier service needs more of them to match.
const BY_CHANCE: f64 = 1e-6;

pub fn confirmations_needed(noise: Noise) -> u32 {
    if noise.gateway_errors < LEAST_ERRORS {
        return LEAST_CONFIRMATIONS;
    }
    let rate = noise.gateway_errors as f64 / noise.calls as f64;
    (LEAST_CONFIRMATIONS..MOST_CONFIRMATIONS)
        .find(|times| rate.powf(f64::from(*times)) <= BY_CHANCE)
        .unwrap_or(MOST_CONFIRMATIONS)
}

/// `max_rate` is a share of all calls.
pub fn excess(noise: Noise, max_rate: f64) -> Option<Failure> {
    let unexplained = noise
        .gateway_errors
        .saturating_sub(RESTARTS_ALLOWED * noise.most_at_once);
    let is_too_high =
        unexplained >= LEAST_ERRORS && unexplained as f64 > max_rate * noise.calls as f64;
    is_too_high.then(|| Failure {
        label: TOO_NOISY.to_owned(),
        kind: FailureKind::Unresponsive,
        expected: format!(
            "At most {}% of calls need a retry",
            (max_rate * 1000.0).round() / 10.0
        ),
        actual: format!("{} of {} calls did", noise.gateway_errors, noise.calls),
    })
}

/// What is reported if a command is always answered with a 502 or 503 when it follows another.
pub fn at_point(previous: Op, op: Op) -> Failure {
    Failure {
        label: format!("{op} is answered with 502 or 503 at first, whenever it follows {previous}"),
        kind: FailureKind::Unresponsive,
        expected: "Success at the first try".to_owned(),
        actual: "It succeeds only when it is sent again".to_owned(),
    }
}

/// For each command and the one before it, whether it has met a gateway error every time so far.
#[derive(Default)]
pub struct Points(Mutex<HashMap<(Op, Op), bool>>);

impl Points {
    pub(super) fn add(&self, point: (Op, Op), met_error: bool) {
        *self.0.lock().entry(point).or_insert(true) &= met_error;
    }

    pub(super) fn always_errs(&self, point: (Op, Op)) -> bool {
        self.0.lock().get(&point) == Some(&true)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_noisier_service_needs_more_confirmations() {
        let needed = |calls, gateway_errors| {
            confirmations_needed(Noise {
                calls,
                gateway_errors,
                most_at_once: 1,
            })
        };
        let counts = [(20, 5), (2000, 15), (200, 30), (30, 30)];
        assert_eq!(
            counts.map(|(calls, errors)| needed(calls, errors)),
            [3, 3, 8, 20]
        );
    }

    #[test]
    fn a_restart_among_many_calls_at_once_is_not_a_high_rate() {
        let is_high = |calls, gateway_errors, most_at_once| {
            excess(
                Noise {
                    calls,
                    gateway_errors,
                    most_at_once,
                },
                0.05,
            )
            .is_some()
        };
        assert!(is_high(250, 30, 3));
        assert!(!is_high(250, 30, 16) && !is_high(20, 5, 1) && !is_high(2500, 100, 3));
    }
}
