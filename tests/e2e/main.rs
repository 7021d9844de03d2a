//! End-to-end tests through the binary.

mod campaign;
mod drivers;
mod emulator;
mod filing;
mod run;
mod support;
mod teardown;
mod triage;
