//! Checks a set-up before a run depends on it. It only reads: nothing is created on the service.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use agentuity::Client;
use agentuity::DriverKind;
use agentuity::client::User;
use agentuity::command::{Op, Trouble};
use agentuity::driver::{self, ApiDriver, CliDriver, Driver, Environment, Options, StartError};
use agentuity::versions::TESTED;
use anyhow::Result;
use engine::action::ActionRunner;
use engine::history::History;
use itertools::Itertools;
use runtime::Catalog;
use serde::Serialize;
use text::{count, suggest};

use crate::args::{JOURNALS, RECORDS};
use crate::config::Config;

/// The checks that follow the login, and need it.
const SERVICE_CHECKS: [&str; 4] = ["test org", "filing org", "regions", "runtimes"];

#[derive(Debug, Serialize)]
pub struct Diagnosis {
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
    pub fn on(self, name: &'static str, detail: impl ToString) -> Diagnosis {
        let detail = text::line(&detail.to_string());
        Diagnosis {
            name,
            result: self,
            detail,
        }
    }
}

/// `refusal` is what a run would say against it.
pub fn configuration(config: &Config, refusal: Option<anyhow::Error>) -> Diagnosis {
    match (refusal, &config.source) {
        (Some(error), _) => Verdict::Fail.on("configuration", format!("{error:#}")),
        (None, Some(path)) => Verdict::Pass.on("configuration", path.display()),
        (None, None) => {
            Verdict::Pass.on("configuration", "there is no file, so the defaults apply")
        }
    }
}

/// Looks at the nearest folder that exists, so as not to create one.
pub fn state_folder(folder: Result<PathBuf>) -> Diagnosis {
    const NAME: &str = "state folder";
    let folder = match folder.and_then(|it| History::examine(&it).map(|()| it)) {
        Ok(folder) => folder,
        Err(error) => return Verdict::Fail.on(NAME, format!("{error:#}")),
    };
    let nearest = |folder: &Path| {
        let existing = folder.ancestors().find(|path| path.exists());
        existing.unwrap_or(Path::new(".")).to_owned()
    };
    let is_writable =
        |it: &PathBuf| it.is_dir() && rustix::fs::access(it, rustix::fs::Access::WRITE_OK).is_ok();
    let needed = [folder.clone(), folder.join(JOURNALS), folder.join(RECORDS)];
    match needed
        .iter()
        .map(|it| nearest(it))
        .find(|it| !is_writable(it))
    {
        None => Verdict::Pass.on(NAME, folder.display()),
        Some(blocked) => Verdict::Fail.on(
            NAME,
            format!(
                "cannot write in {}; name another folder with --state-dir",
                blocked.display()
            ),
        ),
    }
}

/// Only the emulator needs bubblewrap, so only `local` makes its lack a failure.
pub async fn isolation(local: bool) -> Diagnosis {
    match emulator::check_isolation().await {
        Ok(()) => Verdict::Pass.on("bubblewrap", "the emulator can isolate commands"),
        Err(error) if local => Verdict::Fail.on("bubblewrap", format!("{error:#}")),
        Err(error) => Verdict::Warn.on("bubblewrap", format!("only --local needs it: {error:#}")),
    }
}

pub fn plugins(loaded: Result<(Catalog, Vec<String>)>) -> Vec<Diagnosis> {
    const NAME: &str = "plugins";
    let (catalog, warnings) = match loaded {
        Ok(loaded) => loaded,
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
    checks.extend(warnings.iter().map(|it| Verdict::Warn.on(NAME, it)));
    checks
}

/// The CLI and its schema, the login, and all that a run asks of the service.
pub async fn service(
    environment: &Environment,
    config: &Config,
    exact_runtimes: &[String],
    local: bool,
) -> Vec<Diagnosis> {
    let mut checks = Vec::new();
    let login = match connect(environment, config, local, &mut checks).await {
        Some(Ok(driver)) => {
            let client = Client::new(driver, &config.test_org, &config.regions[0]);
            match client.user().await {
                Ok(user) => {
                    checks.extend(account(&client, &user, &environment.endpoint(), config).await);
                    checks.push(runtimes(&client, &config.runtimes, exact_runtimes).await);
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
    checks: &mut Vec<Diagnosis>,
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
    if config.driver == Some(DriverKind::Sdk) {
        return match crate::connect::start_sdk(config, environment, Options::default()).await {
            Ok(sdk) => {
                checks
                    .push(Verdict::Pass.on("sdk", sdk.capabilities().sdk_version.iter().join("")));
                Some(Ok(Arc::new(sdk)))
            }
            Err(
                error @ (StartError::NoJavaScript
                | StartError::SdkMissing(_)
                | StartError::SdkBroken { .. }),
            ) => {
                checks.push(Verdict::Fail.on("sdk", error));
                None
            }
            Err(error) => Some(Err(error)),
        };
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

async fn examine_cli(cli: &CliDriver) -> [Diagnosis; 2] {
    let found = format!("{} at {}", cli.version(), cli.path().display());
    let tested = TESTED.iter().join(", ");
    let version = if TESTED.contains(cli.version()) {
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

async fn account(client: &Client, user: &User, endpoint: &str, config: &Config) -> [Diagnosis; 4] {
    let filing = client.in_org(&config.file_org);
    // One after another: CLI processes that create its database at the same time can fail.
    [
        Verdict::Pass.on("login", format!("{} at {endpoint}", user.name)),
        org("test org", "--test-org", client, Op::List, user).await,
        org("filing org", "--file-org", &filing, Op::TaskList, user).await,
        regions(client, &config.regions).await,
    ]
}

async fn org(
    name: &'static str,
    flag: &str,
    client: &Client,
    listing: Op,
    user: &User,
) -> Diagnosis {
    let (id, own) = (client.org().to_owned(), &user.orgs);
    let others = || format!("give {flag} one of {}", own.join(", "));
    match client.try_listing(listing).await {
        Ok(()) if own.contains(&id) || own.is_empty() => {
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

async fn regions(client: &Client, wanted: &[String]) -> Diagnosis {
    const NAME: &str = "regions";
    let on_offer = match client.regions().await {
        Ok(regions) => regions,
        Err(error) => return Verdict::Fail.on(NAME, error),
    };
    let on_offer = on_offer.iter().map(String::as_str).collect_vec();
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

async fn runtimes(client: &Client, wanted: &[String], exact: &[String]) -> Diagnosis {
    const NAME: &str = "runtimes";
    let on_offer = match client.runtimes().await {
        Ok(runtimes) => runtimes,
        Err(error) => return Verdict::Fail.on(NAME, error),
    };
    if let Some(runtime) = exact.iter().find(|it| !on_offer.contains(it)) {
        let on_offer = on_offer.join(", ");
        let detail =
            format!("--runtime or a standing case needs {runtime}; the service offers {on_offer}");
        return Verdict::Fail.on(NAME, detail);
    }
    let mut missing = wanted.iter().filter(|runtime| !on_offer.contains(runtime));
    let verdict = match missing.clone().count() {
        0 if on_offer.is_empty() => return Verdict::Warn.on(NAME, "the service lists no runtime"),
        0 if wanted.is_empty() => return Verdict::Pass.on(NAME, on_offer.join(", ")),
        0 => return Verdict::Pass.on(NAME, wanted.join(", ")),
        all if all == wanted.len() => Verdict::Fail,
        _ => Verdict::Warn,
    };
    let (missing, on_offer) = (missing.join(", "), on_offer.join(", "));
    verdict.on(
        NAME,
        format!("runs will not use {missing}; the service offers {on_offer}"),
    )
}
