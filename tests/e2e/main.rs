//! End-to-end tests through the binary.

mod conformance;
mod conformance_cases;
mod driver_api;
mod driver_cli;
mod driver_docs;
mod driver_support;
mod campaign;
mod emulator;
mod filing;
mod run;
mod support;
mod teardown;
mod triage;
