//! The wasmtime engine and linker, which are set up once and shared by every plugin.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::Path;
use std::sync::OnceLock;
use std::thread;
use std::time::Duration;

use anyhow::{Result, anyhow};
use engine::limits::Limits;
use wasmtime::component::{Component, Linker};
use wasmtime::{Config, Engine, WasmBacktraceDetails, WasmFeatures};

use super::guest::{self, Guest, Linked};
use super::interface;

/// How long a plugin computes before other tasks get its thread.
const TIME_SLICE: Duration = Duration::from_millis(10);
/// Room for host functions, above the plugin's own stack.
const HOST_STACK_BYTES: usize = 2 << 20;

/// What the Rust and Python toolchains emit, and what composing components needs.
const FEATURES: WasmFeatures = WasmFeatures::WASM2
    .difference(WasmFeatures::GC_TYPES)
    .union(WasmFeatures::EXTENDED_CONST)
    .union(WasmFeatures::MULTI_MEMORY)
    .union(WasmFeatures::COMPONENT_MODEL);

pub(super) struct Runtime {
    engine: Engine,
    /// Made on first use, so that listing from the cache pays for neither it nor the clock.
    linker: OnceLock<Linker<Guest>>,
}

impl Runtime {
    pub fn new(limits: &Limits) -> Result<Self> {
        let stack_bytes = limits.stack.0 as usize;
        let mut config = Config::new();
        config
            .wasm_features(!FEATURES, false)
            .epoch_interruption(true)
            .wasm_backtrace_details(WasmBacktraceDetails::Disable)
            .wasm_backtrace_max_frames(None)
            .max_wasm_stack(stack_bytes)
            .async_stack_size(stack_bytes.saturating_add(HOST_STACK_BYTES));
        let engine = Engine::new(&config)
            .map_err(|error| anyhow!("cannot set up WebAssembly: {error:#}"))?;
        Ok(Runtime {
            engine,
            linker: OnceLock::new(),
        })
    }

    /// Names this build in the cache. It changes whenever compiled code or manifests may differ.
    pub fn build(&self) -> String {
        let mut hasher = DefaultHasher::new();
        (
            env!("CARGO_PKG_VERSION"),
            self.engine.precompile_compatibility_hash(),
        )
            .hash(&mut hasher);
        format!("{:016x}", hasher.finish())
    }

    pub fn compile(&self, wasm: &[u8]) -> Result<Vec<u8>> {
        interface::vet(wasm)?;
        self.engine.precompile_component(wasm).map_err(|error| {
            anyhow!("does not compile ({error:#}); build it again, for wasm32-wasip2 with default features")
        })
    }

    /// `code` must be what `compile` returned.
    #[allow(unsafe_code)]
    pub fn load(&self, code: &[u8]) -> Result<Linked> {
        // SAFETY: callers pass the output of `compile`, made by this process or its worker.
        self.link(unsafe { Component::deserialize(&self.engine, code) })
    }

    /// `path` must come from `Cache::code`. It is mapped, so unused code costs no memory.
    #[allow(unsafe_code)]
    pub fn load_cached(&self, path: &Path) -> Result<Linked> {
        // SAFETY: the cache has checked that the file is the output of `compile`. It lies in a
        // private folder, and is only ever replaced, never written in place.
        self.link(unsafe { Component::deserialize_file(&self.engine, path) })
    }

    fn link(&self, component: wasmtime::Result<Component>) -> Result<Linked> {
        let component = component.map_err(|error| anyhow!("cannot be loaded: {error:#}"))?;
        let linker = self.linker.get_or_init(|| {
            self.start_clock();
            guest::linker(&self.engine).expect("no import is defined twice")
        });
        linker.instantiate_pre(&component).and_then(Linked::new).map_err(|error| {
            anyhow!("does not fit the plugin interface ({error:#}); build it against the WIT that `fuzz-host new` writes")
        })
    }

    /// A thread, since a task could be starved by the very plugin that it should interrupt.
    fn start_clock(&self) {
        let engine = self.engine.weak();
        thread::spawn(move || {
            while let Some(engine) = engine.upgrade() {
                engine.increment_epoch();
                thread::sleep(TIME_SLICE);
            }
        });
    }
}
