//! WASI as a plugin sees it: clocks, a log and seeded randomness, and no files, sockets,
//! arguments or environment.

use std::convert::Infallible;
use std::sync::Arc;

use async_trait::async_trait;
use bytes::Bytes;
use engine::draw::Stream;
use engine::limits::Limits;
use parking_lot::Mutex;
use tokio::io::AsyncWrite;
use wasmtime_wasi::WasiCtx;
use wasmtime_wasi::cli::{IsTerminal, StdoutStream};
use wasmtime_wasi::p2::{OutputStream, Pollable, StreamError, StreamResult};

use super::draw::SharedSource;
use super::meter::Budget;

/// The most that one write or one request for random bytes may carry.
const CHUNK_BYTES: usize = 1 << 20;

pub(super) fn context(log: &Log, source: &SharedSource) -> WasiCtx {
    let random = || Random {
        source: source.clone(),
        stream: None,
    };
    WasiCtx::builder()
        .stdout(log.clone())
        .stderr(log.clone())
        .allow_tcp(false)
        .allow_udp(false)
        .allow_ip_name_lookup(false)
        .secure_random(random())
        .insecure_random(random())
        .insecure_random_seed(0)
        .max_random_size(CHUNK_BYTES as u64)
        .build()
}

/// Takes its seed from a draw on first use, so that a replay gets the same bytes.
struct Random {
    source: SharedSource,
    stream: Option<Stream>,
}

impl Random {
    fn stream(&mut self) -> &mut Stream {
        self.stream.get_or_insert_with(|| {
            let seed = self.source.lock().integer(0, u32::MAX.into());
            Stream::new(seed.unwrap_or_default(), "wasi")
        })
    }
}

impl rand::TryRng for Random {
    type Error = Infallible;

    fn try_next_u32(&mut self) -> Result<u32, Infallible> {
        Ok(self.stream().any() as u32)
    }

    fn try_next_u64(&mut self) -> Result<u64, Infallible> {
        Ok(self.stream().any())
    }

    fn try_fill_bytes(&mut self, bytes: &mut [u8]) -> Result<(), Infallible> {
        self.stream().fill(bytes);
        Ok(())
    }
}

/// What the plugin prints, on either stream. It never reaches the host's own.
#[derive(Clone)]
pub(super) struct Log {
    bytes: Arc<Mutex<Vec<u8>>>,
    budget: Budget,
}

impl Log {
    pub fn new(limits: &Limits) -> Self {
        Log {
            bytes: Arc::default(),
            budget: Budget::bytes("log_bytes", limits.log_bytes),
        }
    }

    pub fn text(&self) -> String {
        String::from_utf8_lossy(&self.bytes.lock()).into_owned()
    }
}

impl IsTerminal for Log {
    fn is_terminal(&self) -> bool {
        false
    }
}

impl StdoutStream for Log {
    fn p2_stream(&self) -> Box<dyn OutputStream> {
        Box::new(self.clone())
    }

    /// Only WASI 0.3 would use this, and it is not linked.
    fn async_stream(&self) -> Box<dyn AsyncWrite + Send + Sync> {
        Box::new(tokio::io::sink())
    }
}

impl OutputStream for Log {
    fn write(&mut self, bytes: Bytes) -> StreamResult<()> {
        self.budget
            .spend(bytes.len())
            .map_err(|stop| StreamError::Trap(stop.into()))?;
        self.bytes.lock().extend_from_slice(&bytes);
        Ok(())
    }

    fn flush(&mut self) -> StreamResult<()> {
        Ok(())
    }

    fn check_write(&mut self) -> StreamResult<usize> {
        Ok(CHUNK_BYTES)
    }
}

#[async_trait]
impl Pollable for Log {
    async fn ready(&mut self) {}
}
