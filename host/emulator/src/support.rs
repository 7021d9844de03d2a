//! Small helpers that the whole emulator uses.

use jiff::Timestamp;

/// A random id such as `exe_3e9c…`, with this many hex digits.
pub fn new_id(prefix: &str, digits: usize) -> String {
    let random = hex::encode(rand::random::<[u8; 32]>());
    format!("{prefix}_{}", &random[..digits])
}

/// A time as the service writes it: RFC 3339 with milliseconds.
pub fn stamp(time: Timestamp) -> String {
    format!("{time:.3}")
}

/// Runs blocking work on a thread of its own, so that it holds up no other request.
pub async fn blocking<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> T {
    let finished = tokio::task::spawn_blocking(work).await;
    match finished.map_err(|error| error.try_into_panic()) {
        Ok(value) => value,
        Err(Ok(panic)) => std::panic::resume_unwind(panic),
        // The runtime is shutting down, and is about to drop the caller.
        Err(Err(_)) => std::future::pending().await,
    }
}

/// The error for a name that is not among `known`, with the nearest one that is.
pub fn unknown_name<'a>(what: &str, name: &str, known: impl Iterator<Item = &'a str>) -> String {
    let nearest = known.min_by_key(|candidate| strsim::levenshtein(name, candidate));
    format!(
        "there is no {what} named `{name}`; the nearest is `{}`, and `fuzz-host emulator --list` shows all",
        nearest.unwrap_or_default()
    )
}
