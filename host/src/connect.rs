//! Reaches the service: starts the emulator if asked, and picks the driver.

use std::path::PathBuf;
use std::sync::Arc;

use agentuity::Client;
use agentuity::DriverKind;
use agentuity::driver::{
    ApiDriver, CliDriver, Driver, Environment, Options, SdkDriver, StartError,
};
use anyhow::{Context, Result, ensure};
use emulator::Emulator;
use engine::filing::{AgentuityTasks, Tracker};
use engine::record::LocalSetup;
use tempfile::TempDir;
use text::secrets;

use crate::args::ServiceArgs;
use crate::config::Config;
use crate::terminal;

/// Beside a record, the tasks that were filed in the in-process emulator.
pub const LOCAL_TASKS: &str = "tasks.json";

/// Where the service is.
pub struct Endpoint {
    pub environment: Environment,
    local: Option<(Emulator, TempDir)>,
}

pub struct Connection {
    pub client: Client,
    /// The same service without the CLI or the SDK in between, where that can log in.
    pub direct: Option<Client>,
    /// For the calls that test nothing: `direct`, unless all calls are to go through the CLI.
    pub fastest: Client,

    pub endpoint: Endpoint,
}

impl Endpoint {
    /// There is no fallback to the emulator: an expired login must not look like a green run.
    pub async fn open(
        args: &ServiceArgs,
        config: &Config,
        tasks_file: Option<PathBuf>,
    ) -> Result<Self> {
        let endpoint = if args.local {
            let orgs = vec![config.test_org.clone(), config.file_org.clone()];
            let emulator = Emulator::start(emulator::Options {
                orgs,
                tasks_file,
                ..args.emulator.clone()
            })
            .await?;
            let home = tempfile::Builder::new()
                .prefix("fuzz-host-home-")
                .tempdir()
                .context("cannot make a temporary folder; check TMPDIR")?;
            Endpoint {
                environment: Environment::local(emulator.env(), home.path()),
                local: Some((emulator, home)),
            }
        } else {
            let plain = args.setup() == LocalSetup::default() && args.emulator.latency.is_none();
            ensure!(
                plain,
                "--fault, --behaviour, --conditions and --latency change the emulator; add --local"
            );
            Endpoint {
                environment: Environment::inherited(),
                local: None,
            }
        };
        endpoint
            .environment
            .secrets()
            .iter()
            .for_each(|key| secrets::protect(key));
        Ok(endpoint)
    }

    pub async fn close(self) {
        if let Some((emulator, _home)) = self.local {
            emulator.shutdown().await;
        }
    }
}

impl Connection {
    pub async fn open(
        args: &ServiceArgs,
        config: &Config,
        tasks_file: Option<PathBuf>,
    ) -> Result<Self> {
        let endpoint = Endpoint::open(args, config, tasks_file).await?;
        let options = Options {
            max_output_bytes: config.limits.output_bytes.as_u64(),
            max_download_bytes: config.limits.file_bytes.as_u64(),
        };
        let api = ApiDriver::start(endpoint.environment.clone(), options)
            .map(|api| Arc::new(api) as Arc<dyn Driver>);
        let tested: Option<Arc<dyn Driver>> = match config.driver {
            Some(DriverKind::Api) => None,
            Some(DriverKind::Sdk) => Some(Arc::new(
                start_sdk(config, &endpoint.environment, options).await?,
            )),
            chosen => {
                match CliDriver::start(config.cli.as_deref(), endpoint.environment.clone(), options)
                    .await
                {
                    Err(StartError::CliMissing(_))
                        if args.local && chosen.is_none() && config.cli.is_none() =>
                    {
                        terminal::say(
                            "No agentuity CLI was found on PATH, so this uses the api driver.",
                        );
                        None
                    }
                    cli => Some(Arc::new(cli?)),
                }
            }
        };
        let client = |driver| Client::new(driver, &config.test_org, &config.regions[0]);
        let (client, direct) = match tested {
            None => (client(api?), None),
            Some(tested) => {
                let client = client(tested);
                (client.clone(), api.ok().map(|api| client.through(api)))
            }
        };
        Ok(Connection {
            fastest: direct
                .clone()
                .filter(|_| !(config.all_cli && client.capabilities().is_slow))
                .unwrap_or_else(|| client.clone()),
            client,
            direct,
            endpoint,
        })
    }

    pub fn tracker(&self, org: &str) -> Arc<dyn Tracker> {
        Arc::new(AgentuityTasks {
            client: self.client.in_org(org),
            fastest: self.fastest.in_org(org),
        })
    }
}

pub async fn start_sdk(
    config: &Config,
    environment: &Environment,
    options: Options,
) -> Result<SdkDriver, StartError> {
    SdkDriver::start(
        config.sdk.as_deref(),
        config.cli.as_deref(),
        environment.clone(),
        options,
    )
    .await
}

impl ServiceArgs {
    pub fn setup(&self) -> LocalSetup {
        LocalSetup {
            faults: self.emulator.faults.clone(),
            behaviours: self.emulator.behaviours.clone(),
            conditions: self.emulator.conditions.clone(),
        }
    }
}
