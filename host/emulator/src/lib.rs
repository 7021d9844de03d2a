//! An emulator of Agentuity's sandbox and task API on loopback, which the real CLI accepts.
//!
//! A request passes through `server` (HTTP), `conditions` (delays and noise), `faults` (the planted bugs) and `api` (the healthy
//! service) to the state in `service` and `sandbox`. Files are kept by `disk`, and commands run
//! by `supervisor` in a `jail`. It shares no code with the drivers: if both misread the API in the
//! same way, no test would notice.

mod api;
mod behaviour;
mod call;
mod conditions;
mod disk;
mod error;
mod faults;
mod jail;
mod limits;
mod os;
mod process;
mod sandbox;
mod serve;
mod server;
mod service;
mod stream;
mod supervisor;
mod support;
mod tasks;

use std::net::Ipv4Addr;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Error, ensure};
use itertools::Itertools;
use tokio::net::TcpListener;
use tokio_util::task::AbortOnDropHandle;

use self::behaviour::Behaviours;
use self::conditions::Conditions;
pub use self::conditions::Settings as ConditionSettings;
use self::disk::Storage;
use self::faults::Planted;
pub use self::faults::{Fault, faults};
use self::jail::Jail;
pub use self::serve::{ServeArgs, serve};
use self::service::{Service, USER_ID};
use self::support::blocking;
pub use self::tasks::Task;
use self::tasks::TaskStore;

/// The test org and the filing org.
const DEFAULT_ORGS: [&str; 2] = [
    "org_38uEd1JNXIe89KMPaOwx1WJW43o",
    "org_2u8RgDTwcZWrZrZ3sZh24T5FCtz",
];
const API_KEY: &str = "emulator-dummy-key";

/// How an emulator is set up.
#[derive(Debug, Clone, clap::Args)]
#[group(id = "emulator-options")]
pub struct Options {
    /// Plant a fault in the emulator (`fuzz-host emulator --list` shows them)
    #[arg(long = "fault", value_name = "NAME", value_delimiter = ',', value_parser = fault_name)]
    pub faults: Vec<String>,

    /// Switch on a legitimate behaviour of the emulator, or `all`, or `mixed`
    #[arg(long = "behaviour", alias = "behavior", value_name = "NAME", value_delimiter = ',', value_parser = behaviour_name)]
    pub behaviours: Vec<String>,

    /// Give the emulator the real service's delays and noise: `cloud`, or some parts of it
    #[arg(long, value_name = "NAME", value_delimiter = ',', value_parser = condition_name)]
    pub conditions: Vec<String>,

    /// Delay each request to the emulator, as in `250ms`
    #[arg(long, value_name = "DURATION", value_parser = humantime::parse_duration)]
    pub latency: Option<Duration>,

    /// The orgs that the user belongs to.
    #[arg(skip = DEFAULT_ORGS.map(String::from))]
    pub orgs: Vec<String>,

    /// Where tasks are loaded from, and saved to after each change.
    #[arg(skip)]
    pub tasks_file: Option<PathBuf>,

    /// The port on 127.0.0.1, or 0 for any free one.
    #[arg(skip)]
    pub port: u16,

    /// Decides what the conditions leave to chance, unless they name a seed.
    #[arg(skip)]
    pub conditions_seed: u64,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            faults: Vec::new(),
            behaviours: Vec::new(),
            conditions: Vec::new(),
            conditions_seed: 0,
            latency: None,
            orgs: DEFAULT_ORGS.map(String::from).into(),
            tasks_file: None,
            port: 0,
        }
    }
}

fn fault_name(name: &str) -> Result<String, String> {
    faults::check_name(name).map(|()| name.to_owned())
}

fn behaviour_name(name: &str) -> Result<String, String> {
    Behaviours::parse(&[name]).map(|_| name.to_owned())
}

fn condition_name(name: &str) -> Result<String, String> {
    ConditionSettings::parse(&[name]).map(|_| name.to_owned())
}

/// A running emulator. Dropping it stops it, but only `shutdown` waits until all is cleaned up.
pub struct Emulator {
    service: Arc<Service>,
    _server: AbortOnDropHandle<()>,
}

impl Emulator {
    /// Starts serving on loopback. Fails unless commands can be isolated.
    pub async fn start(options: Options) -> anyhow::Result<Self> {
        let (mut orgs, port) = (options.orgs, options.port);
        orgs.dedup();
        ensure!(!orgs.is_empty(), "the emulator needs at least one org");
        let behaviours = Behaviours::parse(&options.behaviours).map_err(Error::msg)?;
        let settings = ConditionSettings::parse(&options.conditions).map_err(Error::msg)?;
        let conditions = Conditions::new(settings, options.conditions_seed);
        let planted = Planted::default();
        planted.set(&options.faults).map_err(Error::msg)?;
        let tasks = blocking(|| TaskStore::open(options.tasks_file)).await?;
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, port))
            .await
            .with_context(|| {
                format!("the emulator cannot listen on 127.0.0.1:{port}; choose another port")
            })?;
        let url = format!("http://{}", listener.local_addr()?);
        let (storage, jail) = isolation(behaviours).await?;
        let service = Arc::new(Service::new(
            url, orgs, behaviours, conditions, storage, jail, tasks,
        ));
        let server = server::serve(listener, service.clone(), planted, options.latency);
        let _server = AbortOnDropHandle::new(tokio::spawn(server));
        Ok(Self { service, _server })
    }

    /// The base URL, without a final slash. The regional API is also under `/region/REGION`.
    pub fn url(&self) -> &str {
        &self.service.url
    }

    /// The variables that point the CLI, or a driver, at this emulator and log it in.
    pub fn env(&self) -> Vec<(String, String)> {
        let url = self.url();
        let variables = [
            ("AGENTUITY_API_URL", url),
            ("AGENTUITY_APP_URL", url),
            ("AGENTUITY_CATALYST_URL", url),
            ("AGENTUITY_TRANSPORT_URL", url),
            ("AGENTUITY_SANDBOX_URL", url),
            ("AGENTUITY_STREAM_URL", &format!("{url}/streams")),
            ("AGENTUITY_CLI_API_KEY", API_KEY),
            ("AGENTUITY_USER_ID", USER_ID),
            ("AGENTUITY_SKIP_VERSION_CHECK", "1"),
        ];
        let owned = |(name, value): (&str, &str)| (name.to_owned(), value.to_owned());
        variables.map(owned).into()
    }

    /// The tasks of all orgs, oldest first.
    pub fn tasks(&self) -> Vec<Task> {
        self.service.tasks.all().to_vec()
    }

    /// The names of the sandboxes and snapshots that still exist, sorted. A nameless one gives its id.
    pub fn live(&self) -> Vec<String> {
        let registry = self.service.registry();
        let sandboxes = registry
            .live()
            .map(|sandbox| sandbox.spec.name.as_ref().unwrap_or(&sandbox.id));
        let snapshots = registry.snapshots.iter().map(|it| &it.name);
        sandboxes.chain(snapshots).cloned().sorted().collect()
    }

    /// Kills every command, stops serving and removes the storage.
    pub async fn shutdown(self) {
        self.service.stop().await;
    }
}

impl Drop for Emulator {
    fn drop(&mut self) {
        self.service.stopping.cancel();
    }
}

/// Checks that this machine can isolate commands. The error names the cause and the remedy.
pub async fn check_isolation() -> anyhow::Result<()> {
    let ready = isolation(Behaviours::default()).await?;
    blocking(|| drop(ready)).await;
    Ok(())
}

async fn isolation(behaviours: Behaviours) -> anyhow::Result<(Arc<Storage>, Jail)> {
    let storage = blocking(Storage::create)
        .await
        .context("cannot make the emulator's temporary folder; check TMPDIR")?;
    let jail = Jail::start(&storage, behaviours).await?;
    Ok((storage, jail))
}
