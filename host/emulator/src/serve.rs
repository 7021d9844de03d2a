//! `fuzz-host emulator`: serves the emulator until it is told to stop.

use std::io::Write;
use std::path::PathBuf;

use serde_json::{Value, json};
use tokio::signal::unix::{SignalKind, signal};

use super::{Emulator, Options, behaviour, conditions, faults};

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

    /// Print the faults, behaviours and conditions, and exit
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
    let mut interrupt = signal(SignalKind::interrupt())?;
    let mut terminate = signal(SignalKind::terminate())?;
    let emulator = Emulator::start(options).await?;
    let printed = print(&variables(&emulator, args.format));
    if printed.is_ok() {
        tokio::select! {
            _ = interrupt.recv() => {}
            _ = terminate.recv() => {}
        }
    }
    emulator.shutdown().await;
    printed
}

fn variables(emulator: &Emulator, format: Format) -> String {
    let env = emulator.env().into_iter();
    match format {
        // No value holds a character that needs quoting in a shell.
        Format::Text => env
            .map(|(name, value)| format!("export {name}={value}\n"))
            .collect(),
        Format::Json => {
            let line = json!({"url": emulator.url(), "env": env.collect::<Value>()});
            format!("{line}\n")
        }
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
            let described = |(name, description)| json!({"name": name, "description": description});
            let catalogue = json!({
                "faults": faults.collect::<Value>(),
                "behaviours": behaviour::catalogue().map(described).collect::<Value>(),
                "conditions": conditions::catalogue().map(described).collect::<Value>(),
            });
            format!("{catalogue}\n")
        }
        Format::Text => {
            let mut text = String::from("Faults (--fault NAME)\n");
            for fault in faults() {
                let slow = if fault.slow { " (slow)" } else { "" };
                let (name, kind, what) = (fault.name, <&str>::from(fault.kind), fault.description);
                text += &format!("  {name:<34}{kind:<25}{what}{slow}\n");
            }
            text += "\nBehaviours (--behaviour NAME)\n";
            for (name, description) in behaviour::catalogue() {
                text += &format!("  {name:<34}{description}\n");
            }
            text += "\nConditions (--conditions NAME)\n";
            for (name, description) in conditions::catalogue() {
                text += &format!("  {name:<34}{description}\n");
            }
            text
        }
    }
}

/// Writes to stdout. A pipe that its reader has closed, as `head` does, is no error.
fn print(text: &str) -> anyhow::Result<()> {
    let mut stdout = std::io::stdout().lock();
    let written = stdout.write_all(text.as_bytes());
    match written.and_then(|()| stdout.flush()) {
        Err(error) if error.kind() != std::io::ErrorKind::BrokenPipe => Err(error.into()),
        _ => Ok(()),
    }
}
