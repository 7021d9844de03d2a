//! The subcommands. Each has a file with its arguments and what it does.

mod check;
mod choice;
mod cleanup;

mod doctor;
mod file;

mod import;
mod list;
mod new;
mod replay;
mod report;
mod run;
mod save;
mod status;

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;
use clap::{ArgAction, CommandFactory, Parser, Subcommand};
use engine::exit::Exit;

pub use self::file::{file_findings, filing_turn};
use crate::config::Config;
use crate::terminal;

/// Finds bugs in Agentuity's cloud sandboxes
#[derive(Parser)]
#[command(
    name = "fuzz-host",
    version,
    max_term_width = 100,
    args_override_self = true,
    after_help = "\
Examples:
  fuzz-host run --local      One run against the built-in emulator
  fuzz-host run --no-file    One run against the cloud, filing nothing

Exit status:
  0 no new bug, 1 a new bug, 2 the job could not be done in full,
  3 a sandbox or snapshot may still exist, 130 or 143 interrupted"
)]
struct Cli {
    #[command(subcommand)]
    command: Command,

    /// The configuration file [default: ./fuzz-host.toml, if there is one]
    #[arg(
        long,
        global = true,
        value_name = "FILE",
        env = "FUZZ_HOST_CONFIG",
        display_order = 900
    )]
    config: Option<PathBuf>,

    /// Show each command and its time
    #[arg(short, long, global = true, action = ArgAction::Count, display_order = 901)]
    verbose: u8,
}

#[derive(Subcommand)]
enum Command {
    /// Run actions that a seed picks in a fresh sandbox, clean up, and file what they find
    #[command(
        after_help = "Examples:\n  fuzz-host run --local --fault exit-code-zero --actions A2\n  fuzz-host run --no-file --seed 42 --region usw\n  fuzz-host run --actions all --keep-going --jobs 16"
    )]
    Run(run::SingleRunArgs),

    /// Do many runs, several at once, and file each distinct finding once
    #[command(
        after_help = "Examples:\n  fuzz-host campaign --local --driver api --runs 50\n  fuzz-host campaign --duration 10m --jobs 8 --seed 7 --shard 1/4"
    )]
    Campaign(run::CampaignArgs),

    /// Show what the history says: the bugs, what changed, and what has not been tested lately
    #[command(
        after_help = "Examples:\n  fuzz-host status\n  fuzz-host status --since deploy-41 --until deploy-42\n  fuzz-host status --format html > status.html"
    )]
    Status(status::StatusArgs),

    /// Add the records of other machines, shards and older releases to the history, each once
    #[command(after_help = "Example:\n  fuzz-host import shard-1 shard-2 other-state-folder")]
    Import(import::ImportArgs),

    /// Save a bug's case as a file, which then runs in every job
    #[command(
        after_help = "Examples:\n  fuzz-host save fh1-0123456789ab\n  fuzz-host save ./record"
    )]
    Save(save::SaveArgs),

    /// Repeat a recorded bug, and say whether it is still there (exit 1) or gone (exit 0)
    #[command(
        after_help = "Examples:\n  fuzz-host replay ./record\n  fuzz-host replay --case case1.eNq…"
    )]
    Replay(replay::ReplayArgs),

    /// File the findings of records that have not been filed yet
    #[command(
        after_help = "Examples:\n  fuzz-host file shard-1 shard-2\n  fuzz-host file ./record --only A2,fh1-0123456789ab"
    )]
    File(file::FileArgs),

    /// Delete what dead runs left behind, and old fuzz-test-* sandboxes and snapshots
    #[command(after_help = "Example:\n  fuzz-host cleanup --orphan-age 10m")]
    Cleanup(cleanup::CleanupArgs),

    /// Print the report of a record, or of several as one
    #[command(after_help = "Example:\n  fuzz-host report shard-1 shard-2 --out merged")]
    Report(report::ReportArgs),

    /// List the actions, with their origin and grants
    #[command(after_help = "Example:\n  fuzz-host list --plugins ./plugins --format json")]
    List(list::ListArgs),

    /// Write a Rust crate with one working action
    #[command(after_help = "Example:\n  fuzz-host new my-checks")]
    New(new::NewArgs),

    /// Vet a plugin: run its actions on the emulator to show errors, false alarms and flakiness
    #[command(
        after_help = "Examples:\n  fuzz-host check my_checks.wasm\n  fuzz-host check my_checks.wasm --seeds 200 --actions my-checks-1"
    )]
    Check(check::CheckArgs),

    /// Check the CLI, the login, the orgs, the regions and the plugins, creating nothing
    #[command(
        after_help = "Examples:\n  fuzz-host doctor\n  fuzz-host doctor --local --format json"
    )]
    Doctor(doctor::DoctorArgs),

    /// Print the script that completes fuzz-host's arguments in a shell
    #[command(
        after_help = "Examples:\n  source <(fuzz-host completions bash)\n  fuzz-host completions fish > ~/.config/fish/completions/fuzz-host.fish"
    )]
    Completions {
        #[arg(ignore_case = true)]
        shell: clap_complete::Shell,
    },

    /// Serve the emulator on loopback until interrupted
    #[command(
        after_help = "Examples:\n  fuzz-host emulator --list\n  fuzz-host emulator --port 4100 --fault exec-500"
    )]
    Emulator(emulator::ServeArgs),
}

#[tokio::main]
pub async fn main() -> ExitCode {
    let cli = Cli::parse();
    terminal::init(cli.verbose);
    let exit = cli.execute().await.unwrap_or_else(|error| {
        terminal::error(&format!("{error:#}"));
        Exit::Incomplete
    });
    match exit {
        Exit::Clean if terminal::output_lost() => Exit::Incomplete,
        exit => exit,
    }
    .code()
    .into()
}

impl Cli {
    async fn execute(self) -> Result<Exit> {
        let config = || Config::load(self.config.as_deref());
        match self.command {
            Command::Run(args) => run::run(args, config()?).await,
            Command::Campaign(args) => run::campaign(args, config()?).await,
            Command::Status(args) => status::status(args, config()?).await,
            Command::Import(args) => import::import(args, config()?).await,
            Command::Save(args) => save::save(args, config()?).await,
            Command::Replay(args) => replay::replay(args, config()?).await,
            Command::File(args) => file::file(args, config()?).await,
            Command::Cleanup(args) => cleanup::cleanup(args, config()?).await,
            Command::Report(args) => report::report(&args),
            Command::List(args) => list::list(args, config()?).await,
            Command::Doctor(args) => doctor::doctor(args, config()?).await,
            Command::Completions { shell } => Ok(completions(shell)),
            Command::New(args) => new::new(&args),
            Command::Check(args) => check::check(args, config()?).await,
            Command::Emulator(args) => emulator::serve(args).await.map(|()| Exit::Clean),
        }
    }
}

fn completions(shell: clap_complete::Shell) -> Exit {
    // Into memory first, since the generator panics on a closed pipe.
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Cli::command(), "fuzz-host", &mut script);
    // For bash, clap_complete spells a hyphenated name in two ways, so no subcommand would match.
    terminal::print(&String::from_utf8_lossy(&script).replace("fuzz__subcmd__host", "fuzz__host"));
    Exit::Clean
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_help_has_an_example() {
        Cli::command().debug_assert();
        for command in Cli::command().get_subcommands() {
            let examples = command
                .get_after_help()
                .map(ToString::to_string)
                .unwrap_or_default();
            assert!(
                examples.contains(&format!("fuzz-host {}", command.get_name())),
                "{}",
                command.get_name()
            );
        }
    }
}
