//! End-to-end tests through the binary.

mod conformance;
mod conformance_cases;
mod driver_api;
mod driver_cli;
mod driver_docs;
mod driver_support;
mod emulator;
mod support;
