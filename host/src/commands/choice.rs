//! The flags that say what a job tests and where, which `doctor` vets too.

use anyhow::{Context, Result};
use clap::Args;
use clap::builder::BoolishValueParser;
use engine::check::Evidence;
use engine::plan::{Candidate, Choice, resolve};
use itertools::Itertools;

use crate::args::{set, some_words, words};
use crate::config::Config;

#[derive(Args)]
pub struct ChoiceArgs {
    /// Use this region, or one of these [default: the seed picks usw, usc or use]
    #[arg(long, value_name = "R", env = "FUZZ_HOST_REGION")]
    region: Vec<String>,

    /// Use this runtime, or one of these [default: the seed picks from the service's list]
    #[arg(long, value_name = "NAME", env = "FUZZ_HOST_RUNTIME")]
    runtime: Vec<String>,

    /// Run exactly these: actions, checks, categories, `core`, `all` or `slow`. Quotas do not apply
    #[arg(long, value_name = "A1,B2", env = "FUZZ_HOST_ACTIONS")]
    actions: Vec<String>,

    /// Leave out these actions, checks or categories
    #[arg(long, value_name = "A1,F", env = "FUZZ_HOST_EXCLUDE")]
    exclude: Vec<String>,

    /// Leave out the checks that no source promises
    #[arg(long, env = "FUZZ_HOST_PROMISED_ONLY", num_args = 0, default_missing_value = "true", value_parser = BoolishValueParser::new())]
    promised_only: Option<bool>,
}

impl ChoiceArgs {
    pub fn apply(&self, config: &mut Config) -> Result<()> {
        let lower_case = |words: Vec<String>| words.iter().map(|it| it.to_lowercase()).collect();
        set(
            &mut config.regions,
            some_words("--region", &self.region)?.map(lower_case),
        );
        set(
            &mut config.runtimes,
            some_words("--runtime", &self.runtime)?.map(lower_case),
        );
        set(
            &mut config.exclude,
            (!self.exclude.is_empty()).then(|| words(&self.exclude)),
        );
        set(&mut config.promised_only, self.promised_only);
        Ok(())
    }

    /// The runtimes that must be on offer. Those of the configuration give way to one another.
    pub fn exact_runtimes(&self, config: &Config) -> Vec<String> {
        match self.runtime.is_empty() {
            true => Vec::new(),
            false => config.runtimes.clone(),
        }
    }

    pub fn choose(&self, loaded: &[Candidate], config: &Config) -> Result<Choice> {
        let wanted = some_words("--actions", &self.actions)?.unwrap_or_default();
        let muted_checks = config.known.iter().filter(|it| it.contains('.'));
        resolve(loaded, &muted_checks.cloned().collect_vec()).context("in `known`")?;
        Choice::new(loaded, &wanted, &excluded(loaded, config), &config.always)
    }
}

pub fn excluded(loaded: &[Candidate], config: &Config) -> Vec<String> {
    let checks = loaded.iter().flat_map(|it| &it.checks);
    let unpromised =
        checks.filter(|it| config.promised_only && it.evidence() == Evidence::Expected);
    unpromised
        .map(|it| &it.id)
        .chain(&config.exclude)
        .cloned()
        .collect()
}
