//! Loads plugins, and runs one action at a time in its box. Only this crate knows wasmtime.
//!
//! The `catalog` reads `files`, learns their `manifest` from the `cache` or a `worker`, and runs
//! each step as a fresh `guest`.

mod cache;
mod catalog;
mod clip;
mod files;
mod guest;
mod interface;
mod loader;
mod manifest;
mod wasm;
mod worker;

pub use catalog::{Catalog, Sources};
pub use worker::serve_if_worker;
