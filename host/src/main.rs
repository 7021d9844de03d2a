use std::process::ExitCode;

fn main() -> ExitCode {
    fuzz_host::plugin::serve_if_worker();
    run()
}

#[tokio::main]
async fn run() -> ExitCode {
    fuzz_host::cli::main().await
}
