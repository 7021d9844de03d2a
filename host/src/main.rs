use clap::Parser;
use fuzz_host::emulator;

#[derive(Parser)]
enum Command {
    /// Serve the emulator
    Emulator(emulator::ServeArgs),
}

fn main() -> anyhow::Result<()> {
    fuzz_host::plugin::serve_if_worker();
    let Command::Emulator(args) = Command::parse();
    tokio::runtime::Runtime::new()?.block_on(emulator::serve(args))
}
