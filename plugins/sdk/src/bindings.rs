//! The code generated from the WIT file. It is public only for the sake of `plugin!`.

#![allow(missing_docs, unsafe_code, clippy::undocumented_unsafe_blocks)]

wit_bindgen::generate!({
    path: "wit",
    world: "plugin",
    pub_export_macro: true,
    default_bindings_module: "fuzz_host_sdk::bindings",
});

pub(crate) use self::fuzz_host::plugin::{agentuity, check, draw};
