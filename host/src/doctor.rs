//! Checks a set-up before a run depends on it. It only reads: nothing is created on the service.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::Result;
use itertools::Itertools;
use serde::Serialize;
use serde_json::Value;

use crate::command::{Op, Trouble};
use crate::config::{Config, DriverKind};
use crate::driver::{self, ApiDriver, CliDriver, Driver, Environment, Options, StartError};
use crate::emulator;
use crate::plugin::Catalog;
use crate::service::Service;
use crate::text::{count, suggest};

/// The versions that the command table is tested with.
const TESTED_CLIS: [&str; 3] = ["1.0.54", "1.0.64", "2.0.21"];

/// The checks that follow the login, and need it.
const SERVICE_CHECKS: [&str; 4] = ["test org", "filing org", "regions", "runtimes"];

#[derive(Debug, Serialize)]
pub struct Check {
    pub name: &'static str,
    pub result: Verdict,
    /// What was found and, where that is not well, the remedy.
    pub detail: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, strum::Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "UPPERCASE")]
pub enum Verdict {
    Pass,
    /// A run would work, but perhaps not as meant.
    Warn,
    Fail,
    Skip,
}

impl Verdict {
    pub fn on(self, name: &'static str, detail: impl ToString) -> Check {
        let detail = crate::secrets::redact(&crate::text::line(&detail.to_string())).into_owned();
        Check {
            name,
            result: self,
            detail,
        }
    }
}

pub fn configuration(config: &Config) -> Check {
    match &config.source {
        Some(path) => Verdict::Pass.on("configuration", path.display()),
        None => Verdict::Pass.on("configuration", "there is no file, so the defaults apply"),
    }
}

/// Looks at the nearest folder that exists, so as not to create one.
pub fn state_folder(folder: Result<PathBuf>) -> Check {
    const NAME: &str = "state folder";
    let folder = match folder {
        Ok(folder) => folder,
        Err(error) => return Verdict::Fail.on(NAME, format!("{error:#}")),
    };
    let nearest = folder
        .ancestors()
        .find(|path| path.exists())
        .unwrap_or(Path::new("."));
    if nearest.is_dir() && rustix::fs::access(nearest, rustix::fs::Access::WRITE_OK).is_ok() {
        Verdict::Pass.on(NAME, folder.display())
    } else {
        Verdict::Fail.on(
            NAME,
            format!(
                "cannot write in {}; name another folder with --state-dir",
                nearest.display()
            ),
        )
    }
}

/// Only the emulator needs bubblewrap, so only `local` makes its lack a failure.
pub async fn isolation(local: bool) -> Check {
    match emulator::check_isolation().await {
        Ok(()) => Verdict::Pass.on("bubblewrap", "the emulator can isolate commands"),
        Err(error) if local => Verdict::Fail.on("bubblewrap", format!("{error:#}")),
        Err(error) => Verdict::Warn.on("bubblewrap", format!("only --local needs it: {error:#}")),
    }
}

pub fn plugins(catalog: Result<Catalog>, config: &Config) -> Vec<Check> {
    const NAME: &str = "plugins";
    let catalog = match catalog {
        Ok(catalog) => catalog,
        Err(error) => return vec![Verdict::Fail.on(NAME, format!("{error:#}"))],
    };
    let actions = catalog.actions();
    let files = actions
        .iter()
        .filter(|action| !action.origin.bundled)
        .map(|action| &action.origin.name)
        .unique()
        .collect_vec();
    let loaded = format!(
        "{}, from the bundled plugins and {}",
        count(actions.len(), "action"),
        count(files.len(), "file")
    );
    let mut checks = vec![Verdict::Pass.on(NAME, loaded)];
    checks.extend(
        catalog
            .problems()
            .iter()
            .map(|problem| Verdict::Fail.on(NAME, problem)),
    );
    for action in actions
        .iter()
        .filter(|action| !action.missing_grants().is_empty())
    {
        let grant = action.origin.grant_line(&action.missing_grants());
        checks.push(Verdict::Warn.on(
            NAME,
            format!(
                "{} cannot run without a grant; to give it, configure {grant}",
                action.id
            ),
        ));
    }
    for file in config.plugins.keys().filter(|file| !files.contains(file)) {
        checks.push(Verdict::Warn.on(
            NAME,
            format!("the configuration names {file}, and no action was loaded from such a file"),
        ));
    }
    checks
}

/// The CLI and its schema, the login, and all that a run asks of the service.
pub async fn service(environment: &Environment, config: &Config, local: bool) -> Vec<Check> {
    let mut checks = Vec::new();
    let login = match connect(environment, config, local, &mut checks).await {
        Some(Ok(driver)) => {
            let service = Service::new(driver, &config.test_org, &config.regions[0]);
            match service.ask(&service.prepare(Op::Whoami)).await {
                Ok(user) => {
                    checks.extend(account(&service, &user, &environment.endpoint(), config).await);
                    return checks;
                }
                Err(error) => Verdict::Fail.on("login", error),
            }
        }
        Some(Err(error)) => Verdict::Fail.on("login", error),
        None => Verdict::Skip.on("login", "needs the CLI"),
    };
    checks.push(login);
    checks.extend(SERVICE_CHECKS.map(|name| Verdict::Skip.on(name, "needs the login")));
    checks
}

/// The driver that a run would use, or `None` if the CLI is unfit to be asked anything.
async fn connect(
    environment: &Environment,
    config: &Config,
    local: bool,
    checks: &mut Vec<Check>,
) -> Option<Result<Arc<dyn Driver>, StartError>> {
    let api = || {
        ApiDriver::start(environment.clone(), Options::default())
            .map(|api| Arc::new(api) as Arc<dyn Driver>)
    };
    let start =
        |environment| CliDriver::start(config.cli.as_deref(), environment, Options::default());
    if config.driver == Some(DriverKind::Api) {
        checks.push(Verdict::Skip.on("cli", "the api driver needs none"));
        return Some(api());
    }
    match start(environment.clone()).await {
        Ok(cli) => {
            checks.extend(examine_cli(&cli).await);
            Some(Ok(Arc::new(cli)))
        }
        Err(StartError::CliMissing(_))
            if local && config.driver.is_none() && config.cli.is_none() =>
        {
            checks.push(Verdict::Warn.on(
                "cli",
                "there is no agentuity on PATH, so --local uses the api driver",
            ));
            Some(api())
        }
        Err(
            error @ (StartError::CliMissing(_)
            | StartError::CliBroken { .. }
            | StartError::Scratch(_)),
        ) => {
            checks.push(Verdict::Fail.on("cli", error));
            None
        }
        Err(error) => {
            // The CLI can describe itself with a made-up key, and with URLs that lead nowhere.
            let key = vec![("AGENTUITY_API_KEY".to_owned(), "none".to_owned())];
            if let Ok(home) = tempfile::tempdir()
                && let Ok(cli) = start(Environment::local(key, home.path())).await
            {
                checks.extend(examine_cli(&cli).await);
            }
            Some(Err(error))
        }
    }
}

async fn examine_cli(cli: &CliDriver) -> [Check; 2] {
    let found = format!("{} at {}", cli.version(), cli.path().display());
    let tested = TESTED_CLIS.join(", ");
    let version = if TESTED_CLIS.contains(&cli.version().to_string().as_str()) {
        Verdict::Pass.on("cli", found)
    } else {
        Verdict::Warn.on("cli", format!("{found}; fuzz-host is tested with {tested}"))
    };
    let schema = match driver::schema_mismatches(cli).await {
        Ok(mismatches) if mismatches.is_empty() => Verdict::Pass.on("cli schema", "it has every command and option that fuzz-host sends"),
        Ok(mismatches) => Verdict::Fail.on(
            "cli schema",
            format!("this CLI has changed, which is no bug of the service: {}. Use one of {tested}, or --driver api", mismatches.join("; ")),
        ),
        Err(error) => Verdict::Fail.on("cli schema", format!("{error:#}; use one of {tested}, or --driver api")),
    };
    [version, schema]
}

async fn account(service: &Service, user: &Value, endpoint: &str, config: &Config) -> [Check; 5] {
    let name = ["firstName", "lastName"]
        .iter()
        .filter_map(|part| user[part].as_str())
        .join(" ");
    let filing = service.in_org(&config.file_org);
    // One after another: on a cold home folder, the CLI's calls can trip over each other.
    [
        Verdict::Pass.on("login", format!("{name} at {endpoint}")),
        org("test org", "--test-org", service, Op::List, user).await,
        org("filing org", "--file-org", &filing, Op::TaskList, user).await,
        regions(service, &config.regions).await,
        runtimes(service, &config.runtimes).await,
    ]
}

async fn org(
    name: &'static str,
    flag: &str,
    service: &Service,
    listing: Op,
    user: &Value,
) -> Check {
    let (id, own) = (service.org(), fields(&user["organizations"], "id"));
    let others = || format!("give {flag} one of {}", own.join(", "));
    match service
        .ask(&service.prepare(listing).with("limit", 1))
        .await
    {
        Ok(_) if own.contains(&id) || own.is_empty() => {
            Verdict::Pass.on(name, format!("{id} answers `{listing}`"))
        }
        Err(error)
            if own.contains(&id)
                || own.is_empty()
                || error.trouble == Some(Trouble::Unreachable) =>
        {
            Verdict::Fail.on(name, error)
        }
        // A listing can come back empty for an org that is not the user's.
        _ => Verdict::Fail.on(
            name,
            format!("this login is not a member of {id}; {}", others()),
        ),
    }
}

async fn regions(service: &Service, wanted: &[String]) -> Check {
    const NAME: &str = "regions";
    let reply = match service.ask(&service.prepare(Op::RegionList)).await {
        Ok(reply) => reply,
        Err(error) => return Verdict::Fail.on(NAME, error),
    };
    let on_offer = fields(&reply, "region");
    match wanted
        .iter()
        .find(|region| !on_offer.contains(&region.as_str()))
    {
        None => Verdict::Pass.on(NAME, wanted.join(", ")),
        Some(region) => Verdict::Fail.on(
            NAME,
            format!(
                "there is no region `{region}`; {}",
                suggest(region, &on_offer)
            ),
        ),
    }
}

async fn runtimes(service: &Service, wanted: &[String]) -> Check {
    const NAME: &str = "runtimes";
    let listed = match service
        .list_all(&service.prepare(Op::RuntimeList), "runtimes", "id")
        .await
    {
        Ok(listed) => Value::Array(listed),
        Err(error) => return Verdict::Fail.on(NAME, error),
    };
    let on_offer = fields(&listed, "name");
    match wanted
        .iter()
        .filter(|runtime| !on_offer.contains(&runtime.as_str()))
        .join(", ")
        .as_str()
    {
        "" => Verdict::Pass.on(NAME, wanted.join(", ")),
        missing => Verdict::Warn.on(
            NAME,
            format!(
                "runs will not use {missing}; the service offers {}",
                on_offer.join(", ")
            ),
        ),
    }
}

/// One string field of each object in an array.
fn fields<'a>(array: &'a Value, field: &str) -> Vec<&'a str> {
    array
        .as_array()
        .into_iter()
        .flatten()
        .filter_map(|item| item[field].as_str())
        .collect()
}
