//! A bounded log of requests, kept only while a test asks for it.

use std::collections::{BTreeMap, HashMap, VecDeque};

use axum::http::request::Parts;
use parking_lot::Mutex;
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use crate::limits::{LOGGED_BODY_BYTES, LOGGED_REQUESTS};

#[derive(Default)]
pub struct RequestLog(Mutex<Option<VecDeque<Value>>>);

impl RequestLog {
    /// Empties the log, and turns it on or off.
    pub fn reset(&self, on: bool) {
        *self.0.lock() = on.then(VecDeque::new);
    }

    pub fn entries(&self) -> Value {
        self.0.lock().iter().flatten().cloned().collect()
    }

    pub fn record(&self, head: &Parts, query: &HashMap<String, String>, body: &[u8]) {
        let mut log = self.0.lock();
        let Some(entries) = log.as_mut() else { return };
        if entries.len() == LOGGED_REQUESTS {
            entries.pop_front();
        }
        let headers: BTreeMap<_, _> = head
            .headers
            .iter()
            .map(|(name, value)| (name.as_str(), String::from_utf8_lossy(value.as_bytes())))
            .collect();
        entries.push_back(json!({
            "method": head.method.as_str(),
            "path": head.uri.path(),
            "query": query.iter().collect::<BTreeMap<_, _>>(),
            "headers": headers,
            "body": (body.len() <= LOGGED_BODY_BYTES).then(|| serde_json::from_slice::<Value>(body).ok()),
            "body_bytes": body.len(),
            "body_sha256": hex::encode(Sha256::digest(body)),
        }));
    }
}
