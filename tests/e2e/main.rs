//! End-to-end tests through the binary.

mod authoring;
mod campaign;
mod compatibility;
mod containment;
mod detection;
mod drivers;
mod emulator;
mod filing;
mod manual;
mod page;
mod run;
mod setup;
mod support;
mod teardown;
mod terminal;
mod triage;
