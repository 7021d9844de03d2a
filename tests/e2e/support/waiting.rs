//! Time-outs for the tests, and ways to wait and to overlap work.

use std::thread;
use std::time::{Duration, Instant};

/// Only ends a test that would otherwise hang.
pub const PATIENCE: Duration = Duration::from_mins(3);

/// The same, for builds and for whole runs of many actions.
pub const LONG_PATIENCE: Duration = Duration::from_mins(20);

/// `#[apply(async_test!)]` is `#[tokio::test]` with a time-out.
macro_rules! async_test {
    ($(#[$attribute:meta])* async fn $name:ident() $body:block) => {
        $(#[$attribute])*
        #[tokio::test]
        async fn $name() {
            let patience = $crate::support::PATIENCE;
            let ended = tokio::time::timeout(patience, async { $body }).await;
            assert!(ended.is_ok(), "{} did not end within {patience:?}", stringify!($name));
        }
    };
}
pub(crate) use async_test;

#[track_caller]
pub fn wait_until(what: &str, mut happened: impl FnMut() -> bool) {
    let start = Instant::now();
    while !happened() {
        assert!(start.elapsed() < PATIENCE, "gave up waiting for {what}");
        std::thread::sleep(Duration::from_millis(10));
    }
}

/// `wait_until` for async tests. It gives up before their time-out, so that the failure names `what`.
pub async fn eventually(what: &str, mut holds: impl AsyncFnMut() -> bool) {
    let start = Instant::now();
    while !holds().await {
        assert!(
            start.elapsed() < PATIENCE / 3,
            "it never happened that {what}"
        );
        tokio::time::sleep(Duration::from_millis(20)).await;
    }
}

/// Tests several cases at a time, since most runs wait more than they compute.
pub fn at_once<T: Sync>(cases: &[T], test: impl Fn(&T) + Sync) {
    const THREADS: usize = 6;
    thread::scope(|scope| {
        for first in 0..THREADS {
            let test = &test;
            scope.spawn(move || cases.iter().skip(first).step_by(THREADS).for_each(test));
        }
    });
}
