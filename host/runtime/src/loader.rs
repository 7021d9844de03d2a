//! Turns a plugin's file into its manifest and its code, by the cheapest way that is safe.

use std::borrow::Cow;
use std::convert::Infallible;
use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use bytesize::ByteSize;
use engine::limits::Limits;
use tokio::sync::{Mutex, OnceCell};
use tokio::task::spawn_blocking;

use super::cache::{Cache, sha256};
use super::files::PluginFile;
use super::guest::{self, Linked};
use super::manifest::Manifest;
use super::wasm::Runtime;
use super::worker;

const PROGRESS_INTERVAL: Duration = Duration::from_secs(5);

pub(super) struct Loader {
    pub limits: Limits,
    runtime: Arc<Runtime>,
    cache: Option<Arc<Cache>>,
    /// Held while compiling, so that only one plugin at a time takes `compile_memory`.
    turn: Mutex<()>,
}

pub(super) struct Plugin {
    pub file: PluginFile,
    pub sha256: String,
    /// Loaded when the first of its actions runs.
    code: OnceCell<Result<Linked, String>>,
}

impl Loader {
    pub fn new(limits: Limits, cache_dir: Option<&Path>, plugins: Option<&Path>) -> Result<Self> {
        let runtime = Arc::new(Runtime::new(&limits)?);
        let cache = cache_dir
            .and_then(|root| Cache::open(root, plugins, runtime.build()))
            .map(Arc::new);
        Ok(Loader {
            limits,
            runtime,
            cache,
            turn: Mutex::new(()),
        })
    }

    /// Nothing of a file is compiled or run unless it has the `pinned` hash.
    pub async fn open(&self, file: PluginFile, pinned: Option<&str>) -> Result<(Plugin, Manifest)> {
        let wasm = file.read(self.limits.plugin_bytes)?;
        let sha256 = sha256(&wasm);
        ensure!(
            pinned.is_none_or(|pinned| pinned.eq_ignore_ascii_case(&sha256)),
            "has SHA-256 {sha256}, not the one in the configuration; if you trust this file, update its `sha256`"
        );
        let mut plugin = Plugin {
            file,
            sha256,
            code: OnceCell::new(),
        };
        if let Some(manifest) = self
            .cache
            .as_ref()
            .and_then(|cache| cache.manifest(&plugin.sha256))
        {
            return Ok((plugin, manifest));
        }
        let (code, manifest) = self.build(&plugin, wasm).await?;
        if plugin.file.bundled {
            // Bundled code is small, so it is kept. Without a cache it would be compiled again to run.
            plugin.code = OnceCell::from(Ok(self.runtime.load(&code)?));
        }
        Ok((plugin, manifest))
    }

    pub async fn code<'a>(&self, plugin: &'a Plugin) -> &'a Result<Linked, String> {
        let load = || async {
            self.load(plugin)
                .await
                .map_err(|error| format!("{error:#}"))
        };
        plugin.code.get_or_init(load).await
    }

    async fn load(&self, plugin: &Plugin) -> Result<Linked> {
        if let Some(cache) = self.cache.clone() {
            let (runtime, sha256) = (Arc::clone(&self.runtime), plugin.sha256.clone());
            let cached = spawn_blocking(move || runtime.load_cached(&cache.code(&sha256)?).ok());
            if let Some(code) = cached.await? {
                return Ok(code);
            }
        }
        let _turn = self.turn.lock().await;
        let wasm = plugin.file.read(self.limits.plugin_bytes)?;
        ensure!(
            sha256(&wasm) == plugin.sha256,
            "has changed since it was listed; start again"
        );
        self.runtime.load(&self.build(plugin, wasm).await?.0)
    }

    /// Compiles and lists a plugin, and caches both results.
    async fn build(
        &self,
        plugin: &Plugin,
        wasm: Cow<'static, [u8]>,
    ) -> Result<(Vec<u8>, Manifest)> {
        let (code, manifest);
        if plugin.file.bundled {
            let runtime = Arc::clone(&self.runtime);
            code = spawn_blocking(move || runtime.compile(&wasm)).await??;
            manifest =
                Manifest::vet(&guest::list(&self.runtime.load(&code)?, &self.limits).await?)?;
        } else {
            code = tokio::select! {
                code = worker::compile(&wasm, &self.limits) => code?,
                never = show_progress(&plugin.file.name, wasm.len()) => match never {},
            };
            manifest = worker::list(&code, &self.limits).await?;
        }
        if let Some(cache) = &self.cache {
            cache.store(&plugin.sha256, &code, &manifest);
        }
        Ok((code, manifest))
    }
}

/// The compiler cannot say how far it is, so this only shows that it is at work.
async fn show_progress(name: &str, bytes: usize) -> Infallible {
    let (name, start) = (name.escape_debug(), Instant::now());
    tracing::info!(
        "compiling {name} ({}); the result is cached",
        ByteSize(bytes as u64)
    );
    loop {
        tokio::time::sleep(PROGRESS_INTERVAL).await;
        tracing::info!(
            "still compiling {name}, after {} s",
            start.elapsed().as_secs()
        );
    }
}
