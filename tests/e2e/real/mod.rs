//! With the real CLIs, Chromium, the toolchains that authors of plugins use, and cargo's packaging.

mod authoring;
mod cli_bugs;
mod conditions;
mod containment;
mod drivers;
mod filing;
mod packages;
mod page;
mod run;
mod sdk;
mod setup;
mod teardown;
pub mod triage;
