//! Finds, compiles and runs plugins. This is the only module that knows wasmtime.
//!
//! The `catalog` reads `files`, learns their `manifest` from the `cache` or a `worker`, and runs
//! each step as a fresh `guest` of the `runtime`.

mod action;
mod cache;
mod catalog;
mod files;
mod guest;
mod interface;
mod loader;
mod manifest;
mod permission;
mod runtime;
mod text;
mod worker;

pub use action::{Action, Origin, Tier};
pub use catalog::{Catalog, Sources};
pub use permission::{Permission, Permissions};
pub use worker::serve_if_worker;
