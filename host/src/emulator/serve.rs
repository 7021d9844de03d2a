//! `fuzz-host emulator`: serves the emulator until it is told to stop.

use std::io::Write;
use std::path::PathBuf;

use serde_json::{Value, json};
use tokio::signal::unix::{SignalKind, signal};

use super::{Emulator, Options, behaviour, faults};

/// The arguments of `fuzz-host emulator`.
#[derive(Debug, Clone, clap::Args)]
pub struct ServeArgs {
    /// Listen on this port of 127.0.0.1 [default: any free one]
    #[arg(long)]
    port: Option<u16>,

    /// An org that the user belongs to [default: the test org and the filing org]
    #[arg(long = "org", alias = "orgs", value_name = "ID", value_delimiter = ',')]
    orgs_given: Vec<String>,

    /// Load tasks from this JSON file, and save them to it
    #[arg(long, value_name = "FILE")]
    tasks_file: Option<PathBuf>,

    #[command(flatten)]
    options: Options,

    /// Print the faults and behaviours, and exit
    #[arg(long)]
    list: bool,

    /// What goes to stdout
    #[arg(long, value_enum, default_value = "text")]
    format: Format,
}

#[derive(Debug, Clone, Copy, clap::ValueEnum)]
enum Format {
    /// Shell `export` lines, or with --list a table
    #[value(alias = "markdown")]
    Text,
    /// One line of JSON
    Json,
}

/// Prints the emulator's variables once it is ready, and serves until SIGINT or SIGTERM.
pub async fn serve(args: ServeArgs) -> anyhow::Result<()> {
    if args.list {
        return print(&catalogue(args.format));
    }
    let mut options = Options {
        port: args.port.unwrap_or(0),
        tasks_file: args.tasks_file,
        ..args.options
    };
    if !args.orgs_given.is_empty() {
        options.orgs = args.orgs_given;
    }
    let (mut interrupt, mut terminate) = (
        signal(SignalKind::interrupt())?,
        signal(SignalKind::terminate())?,
    );
    let emulator = Emulator::start(options).await?;
    let printed = print(&greeting(&emulator, args.format));
    if printed.is_ok() {
        tokio::select! {
            _ = interrupt.recv() => {}
            _ = terminate.recv() => {}
        }
    }
    emulator.shutdown().await;
    printed
}

fn greeting(emulator: &Emulator, format: Format) -> String {
    let env = emulator.env().into_iter();
    match format {
        // No value holds a character that a shell would read.
        Format::Text => env
            .map(|(name, value)| format!("export {name}={value}\n"))
            .collect(),
        Format::Json => format!(
            "{}\n",
            json!({"url": emulator.url(), "env": env.collect::<Value>()})
        ),
    }
}

fn catalogue(format: Format) -> String {
    match format {
        Format::Json => {
            let faults = faults().map(|fault| {
                let mut fields = json!(fault);
                fields["service_bug"] = json!(fault.is_service_bug());
                fields
            });
            let behaviours = behaviour::catalogue()
                .map(|(name, description)| json!({"name": name, "description": description}));
            format!(
                "{}\n",
                json!({"faults": faults.collect::<Value>(), "behaviours": behaviours.collect::<Value>()})
            )
        }
        Format::Text => {
            let mut text = String::from("Faults (--fault NAME)\n");
            for fault in faults() {
                let slow = if fault.slow { " (slow)" } else { "" };
                text += &format!(
                    "  {:<34}{:<25}{}{slow}\n",
                    fault.name,
                    <&str>::from(fault.kind),
                    fault.description
                );
            }
            text += "\nBehaviours (--behaviour NAME)\n";
            text.extend(
                behaviour::catalogue()
                    .map(|(name, description)| format!("  {name:<34}{description}\n")),
            );
            text
        }
    }
}

/// Writes to stdout. A reader that has seen enough is no error.
fn print(text: &str) -> anyhow::Result<()> {
    let mut stdout = std::io::stdout().lock();
    match stdout
        .write_all(text.as_bytes())
        .and_then(|()| stdout.flush())
    {
        Err(error) if error.kind() != std::io::ErrorKind::BrokenPipe => Err(error.into()),
        _ => Ok(()),
    }
}
