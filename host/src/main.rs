//! The command line: flags and configuration in, the parts wired together, an exit status out.

mod args;
mod commands;
mod config;
mod connect;
mod doctor;
mod job;
mod memory;
mod scaffold;
mod signals;
mod terminal;

use std::process::ExitCode;
use std::sync::LazyLock;
use std::time::Instant;

static STARTED: LazyLock<Instant> = LazyLock::new(Instant::now);

fn main() -> ExitCode {
    runtime::serve_if_worker();
    LazyLock::force(&STARTED);
    commands::main()
}
