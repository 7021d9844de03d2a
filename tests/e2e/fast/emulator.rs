//! The emulator, by plain HTTP, so that no driver's reading of the API is involved.

#![cfg(target_os = "linux")]

mod files;
mod isolation;
mod service;
mod serving;
