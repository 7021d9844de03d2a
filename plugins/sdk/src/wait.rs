//! Waiting, which goes through the host.

use std::time::Duration;

use crate::bindings::agentuity;
use crate::incidentally;

/// Most lags are short, so the first retry comes soon.
const FIRST_PAUSE: Duration = Duration::from_millis(20);
/// Bounds how long a change can go unseen.
const LONGEST_PAUSE: Duration = Duration::from_secs(3);

/// Does nothing for this long.
pub fn sleep(duration: Duration) {
    agentuity::sleep(duration.as_millis().try_into().unwrap_or(u64::MAX));
}

/// Reads until `done` accepts the value or the pauses add up to `patience`, and returns the last
/// value. Do not draw inside it: how often it runs depends on timing. Only the first reading is
/// under test.
///
/// ```no_run
/// # use std::time::Duration;
/// # fn action(sandbox: &fuzz_host_sdk::Sandbox) {
/// let patience = Duration::from_secs(30);
/// let info = fuzz_host_sdk::poll(patience, || sandbox.get().run(), |info| info.is_ready());
/// # }
/// ```
pub fn poll<T>(patience: Duration, mut read: impl FnMut() -> T, done: impl Fn(&T) -> bool) -> T {
    let (mut waited, mut pause) = (Duration::ZERO, FIRST_PAUSE);
    loop {
        let value = if waited.is_zero() {
            read()
        } else {
            incidentally(&mut read)
        };
        if done(&value) || waited >= patience {
            return value;
        }
        sleep(pause);
        waited += pause;
        pause = LONGEST_PAUSE.min(pause * 3);
    }
}
