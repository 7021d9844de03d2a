//! A webhook on loopback that keeps what it is told.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use axum::http::StatusCode;
use axum::{Json, Router};
use parking_lot::Mutex;
use serde_json::Value;
use tokio::runtime::Runtime;

use super::World;

/// The part of the URL that must show nowhere.
pub const SECRET: &str = "T01/B02/s3cr3tpath";

pub struct Webhook {
    url: String,
    state: Arc<(Mutex<Vec<String>>, AtomicBool)>,
    _runtime: Runtime,
}

impl Webhook {
    pub fn start() -> Self {
        let runtime = Runtime::new().unwrap();
        let listener = runtime
            .block_on(tokio::net::TcpListener::bind("127.0.0.1:0"))
            .unwrap();
        let url = format!("http://{}/{SECRET}", listener.local_addr().unwrap());
        let state = Arc::<(Mutex<Vec<String>>, AtomicBool)>::default();
        let shared = state.clone();
        let router = Router::new().fallback(async move |Json(message): Json<Value>| {
            let (texts, is_down) = &*shared;
            if is_down.load(SeqCst) {
                return StatusCode::INTERNAL_SERVER_ERROR;
            }
            texts
                .lock()
                .push(message["text"].as_str().unwrap().to_owned());
            StatusCode::OK
        });
        runtime.spawn(async { axum::serve(listener, router).await });
        Webhook {
            url,
            state,
            _runtime: runtime,
        }
    }

    pub fn hears(&self, mut world: World) -> World {
        world
            .env
            .push(("FUZZ_HOST_WEBHOOK".into(), self.url.clone()));
        world
    }

    pub fn set_down(&self, is_down: bool) {
        self.state.1.store(is_down, SeqCst);
    }

    /// The words that each message since the last call starts with, such as `New bug`.
    pub fn news(&self) -> Vec<String> {
        let texts = std::mem::take(&mut *self.state.0.lock());
        texts
            .iter()
            .map(|it| it.split([':', ',', '.']).next().unwrap().to_owned())
            .collect()
    }
}
