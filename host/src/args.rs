//! Arguments that several subcommands share. A flag beats its variable, which beats the file.

use std::fmt::Display;
use std::fs::File;
use std::path::PathBuf;
use std::str::FromStr;
use std::time::Duration;

use agentuity::DriverKind;
use anyhow::{Context, Result, ensure};
use clap::builder::{BoolishValueParser, PossibleValue, PossibleValuesParser, TypedValueParser};
use clap::{Args, ValueEnum};
use engine::action::ActionRunner;
use engine::finding::StandingCase;
use engine::plan::Candidate;
use engine::record::Record;
use etcetera::BaseStrategy;
use include_dir::{Dir, include_dir};
use runtime::{Catalog, Sources};
use strum::{EnumMessage, VariantArray};

use crate::config::{Config, parse_assignee, parse_org};
use crate::terminal;

static BUNDLED: Dir = include_dir!("$CARGO_MANIFEST_DIR/bundled");

#[derive(Args, Clone, Default)]
#[command(next_help_heading = "Service")]
pub struct ServiceArgs {
    /// Use the built-in emulator, and touch no login and no outside host
    #[arg(long, env = "FUZZ_HOST_LOCAL", value_parser = BoolishValueParser::new())]
    pub local: bool,

    #[command(flatten)]
    pub emulator: emulator::Options,

    /// How commands reach the service [default: cli]
    #[arg(long, env = "FUZZ_HOST_DRIVER", ignore_case = true, value_parser = one_of::<DriverKind>())]
    driver: Option<DriverKind>,

    /// Send through the CLI even the calls that only set up, observe or clean up
    #[arg(long, env = "FUZZ_HOST_ALL_CLI", num_args = 0, default_missing_value = "true", value_parser = BoolishValueParser::new())]
    all_cli: Option<bool>,

    /// The agentuity CLI [default: agentuity, from PATH]
    #[arg(long, value_name = "PATH", env = "FUZZ_HOST_CLI")]
    cli: Option<PathBuf>,

    /// The folder of the package @agentuity/server, for --driver sdk [default: the one beside the CLI]
    #[arg(long, value_name = "DIR", env = "FUZZ_HOST_SDK")]
    sdk: Option<PathBuf>,

    /// The org that sandboxes are created in
    #[arg(long, value_name = "ID", env = "FUZZ_HOST_TEST_ORG", value_parser = parse_org)]
    test_org: Option<String>,

    /// The org that tasks are filed in
    #[arg(long, value_name = "ID", env = "FUZZ_HOST_FILE_ORG", value_parser = parse_org)]
    file_org: Option<String>,

    #[command(flatten)]
    state: StateArgs,
}

#[derive(Args, Clone, Default)]
pub struct PluginArgs {
    /// The folder of *.wasm files to load beside the bundled actions [default: ./plugins]
    #[arg(long, value_name = "DIR", env = "FUZZ_HOST_PLUGINS")]
    plugins: Option<PathBuf>,
}

#[derive(Args, Clone, Default)]
#[command(next_help_heading = "Telling people")]
pub struct TellingArgs {
    /// Post each change to this webhook, in Slack's form. It is a secret, so prefer the variable
    #[arg(
        long,
        value_name = "URL",
        env = "FUZZ_HOST_WEBHOOK",
        hide_env_values = true
    )]
    webhook: Option<String>,

    /// The id of the user or agent that new tasks are assigned to
    #[arg(long, value_name = "ID", env = "FUZZ_HOST_ASSIGNEE", value_parser = parse_assignee)]
    assignee: Option<String>,

    /// Leave the task of a fixed bug open
    #[arg(long, env = "FUZZ_HOST_NO_CLOSE", num_args = 0, default_missing_value = "true", value_parser = BoolishValueParser::new())]
    no_close: Option<bool>,

    /// Write the history's figures here afterwards, for Prometheus's textfile collector
    #[arg(long, value_name = "FILE", env = "FUZZ_HOST_METRICS_FILE")]
    metrics_file: Option<PathBuf>,
}

#[derive(Args, Clone, Default)]
pub struct StateArgs {
    /// Where journals, records and the history are kept [default: the platform's state folder]
    #[arg(long, value_name = "DIR", env = "FUZZ_HOST_STATE_DIR")]
    state_dir: Option<PathBuf>,
}

#[derive(Args, Clone, Default)]
pub struct CasesArgs {
    /// The folder of the *.case files that run in every job [default: ./cases]
    #[arg(long, value_name = "DIR", env = "FUZZ_HOST_CASES")]
    cases: Option<PathBuf>,
}

#[derive(Args, Clone, Copy)]
pub struct FormatArgs {
    /// What goes to stdout. Progress and logs go to stderr
    #[arg(
        long,
        env = "FUZZ_HOST_FORMAT",
        default_value = "markdown",
        ignore_case = true
    )]
    pub format: Format,
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum Format {
    Markdown,
    Json,
}

impl ServiceArgs {
    pub fn apply(&self, config: &mut Config) {
        config.driver = self.driver.or(config.driver);
        set(&mut config.all_cli, self.all_cli);
        config.cli = self.cli.clone().or(config.cli.take());
        config.sdk = self.sdk.clone().or(config.sdk.take());
        self.state.apply(config);
        set(&mut config.test_org, self.test_org.clone());
        set(&mut config.file_org, self.file_org.clone());
    }
}

impl StateArgs {
    pub fn apply(&self, config: &mut Config) {
        config.state_dir = self.state_dir.clone().or(config.state_dir.take());
    }
}

impl TellingArgs {
    pub fn apply(&self, config: &mut Config) -> Result<()> {
        // Not by clap, whose error would show the URL. A CI system gives a missing secret as an empty one.
        if let Some(url) = self.webhook.as_deref().filter(|it| !it.trim().is_empty()) {
            config.webhook = Some(url.parse().map_err(anyhow::Error::msg)?);
        }
        config.assignee = self.assignee.clone().or(config.assignee.take());
        config.metrics_file = self.metrics_file.clone().or(config.metrics_file.take());
        set(&mut config.close_fixed, self.no_close.map(|it| !it));
        Ok(())
    }
}

impl CasesArgs {
    fn named<'a>(&'a self, config: &'a Config) -> Option<&'a PathBuf> {
        self.cases.as_ref().or(config.cases_dir.as_ref())
    }

    pub fn folder(&self, config: &Config) -> PathBuf {
        self.named(config)
            .cloned()
            .unwrap_or_else(|| "cases".into())
    }

    pub fn load(&self, config: &Config) -> Result<Vec<StandingCase>> {
        if let Some(folder) = self.named(config) {
            ensure!(
                folder.is_dir(),
                "the cases folder {} does not exist; create it, or name another with --cases",
                folder.display()
            );
        }
        StandingCase::all_in(&self.folder(config))
            .into_iter()
            .collect()
    }
}

impl PluginArgs {
    pub async fn load(&self, config: &Config) -> Result<Catalog> {
        let (catalog, warnings) = self.load_with_warnings(config).await?;
        warnings.iter().for_each(|it| terminal::warn(it));
        Ok(catalog)
    }

    /// The warnings are about settings that fit no loaded action.
    pub async fn load_with_warnings(&self, config: &Config) -> Result<(Catalog, Vec<String>)> {
        let named = self.plugins.as_ref().or(config.plugins_dir.as_ref());
        if let Some(folder) = named {
            ensure!(
                folder.is_dir(),
                "the plugins folder {} does not exist; create it, or name another with --plugins",
                folder.display()
            );
        }
        let catalog = Catalog::load(Sources {
            folder: Some(named.cloned().unwrap_or_else(|| "plugins".into())),
            ..sources(config)
        })
        .await?;
        let loaded: Vec<_> = catalog.actions().iter().map(Candidate::from).collect();
        let mut warnings = config.check_quotas(&loaded)?;
        let is_loaded =
            |file: &&String| catalog.actions().iter().any(|it| it.origin.name == **file);
        warnings.extend(
            config
                .plugins
                .keys()
                .filter(|it| !is_loaded(it))
                .map(|file| {
                    format!(
                        "the configuration names {file}, and no action was loaded from such a file"
                    )
                }),
        );
        Ok((catalog, warnings))
    }
}

impl FormatArgs {
    pub fn print(self, record: &Record) {
        terminal::print(&match self.format {
            Format::Markdown => reports::markdown(record),
            Format::Json => reports::json(record),
        });
    }
}

/// How plugins are loaded, whichever they are.
pub fn sources(config: &Config) -> Sources {
    let platform = || {
        Some(
            etcetera::choose_base_strategy()
                .ok()?
                .cache_dir()
                .join("fuzz-host"),
        )
    };
    Sources {
        embedded: BUNDLED
            .files()
            .map(|file| (file.path(), file.contents()))
            .collect(),
        folder: None,
        permissions: config.plugins.clone(),
        limits: config.limits.clone(),
        cache_dir: std::env::var_os("FUZZ_HOST_CACHE_DIR")
            .filter(|dir| !dir.is_empty())
            .map(PathBuf::from)
            .or_else(platform),
    }
}

/// Within the state folder.
pub const JOURNALS: &str = "journals";
pub const RECORDS: &str = "records";

pub fn journals_dir(config: &Config) -> Result<PathBuf> {
    Ok(state_dir(config)?.join(JOURNALS))
}

/// A journal that a sweep is working on looks like a live job's to any other sweep.
pub async fn sweeping_turn(config: &Config, patience: Duration) -> Result<File> {
    Ok(engine::files::take_turn(&state_dir(config)?, "sweep.lock", patience).await?)
}

pub fn records_dir(config: &Config) -> Result<PathBuf> {
    Ok(state_dir(config)?.join(RECORDS))
}

pub fn state_dir(config: &Config) -> Result<PathBuf> {
    if let Some(folder) = &config.state_dir {
        return Ok(folder.clone());
    }
    let folders = etcetera::choose_base_strategy()
        .context("there is no home folder; name a state folder with --state-dir")?;
    Ok(folders
        .state_dir()
        .unwrap_or_else(|| folders.data_dir())
        .join("fuzz-host"))
}

/// Overrides a setting if its flag or variable was given.
pub fn set<T>(setting: &mut T, given: Option<T>) {
    if let Some(value) = given {
        *setting = value;
    }
}

/// The words of a flag that takes a list and may be repeated.
pub fn words(lists: &[String]) -> Vec<String> {
    lists
        .iter()
        .flat_map(|list| crate::config::parse_list(list))
        .collect()
}

/// The same for a flag that is an error if it is given with no word.
pub fn some_words(flag: &str, lists: &[String]) -> Result<Option<Vec<String>>> {
    let words = words(lists);
    ensure!(
        lists.is_empty() || !words.is_empty(),
        "{flag} is empty; give it a value, or leave it out"
    );
    Ok(Some(words).filter(|it| !it.is_empty()))
}

pub fn positive(text: &str) -> Result<usize, &'static str> {
    text.trim()
        .parse()
        .ok()
        .filter(|number| *number > 0)
        .ok_or("it must be a whole number, 1 or more")
}

/// Takes a variant's name, and shows each variant's documentation in the help.
pub fn one_of<T>() -> impl TypedValueParser<Value = T>
where
    T: VariantArray
        + EnumMessage
        + Display
        + FromStr<Err = strum::ParseError>
        + Clone
        + Send
        + Sync,
{
    let value = |it: &T| PossibleValue::new(it.to_string()).help(it.get_documentation());
    PossibleValuesParser::new(T::VARIANTS.iter().map(value)).try_map(|name| name.parse::<T>())
}
