//! Compares the regions and runtimes that a job wants with those that the service offers.

use agentuity::{CallError, Client};
use anyhow::{Result, bail};
use itertools::Itertools;

use crate::plan::{Seed, pick_runtime};

#[derive(Clone)]
pub struct Runtimes {
    /// Empty if the service would not say.
    offered: Vec<String>,
    /// The configured ones that are offered, or with none configured all that are.
    pub(super) usable: Vec<String>,
    are_configured: bool,
}

/// What a job asks of the service.
#[derive(Default)]
pub struct Wanted {
    pub regions: Vec<String>,
    /// The runtimes to choose from. One that is not on offer gives way to another.
    pub runtimes: Vec<String>,
    /// Those that no other can stand in for.
    pub exact_runtimes: Vec<String>,
    /// Whether `runtimes` only stand in for a listing that fails.
    pub takes_any_runtime: bool,
}

/// Checks the login, the regions and the runtimes, before anything is created.
pub async fn check_offer(client: &Client, wanted: &Wanted) -> Result<Runtimes> {
    // A broken listing is no reason not to test: creating a sandbox will show what works.
    let or_empty = |listed: Result<Vec<String>, CallError>| match listed {
        Err(error) if error.trouble.is_some() => Err(error),
        listed => Ok(listed.unwrap_or_default()),
    };
    let (offered_regions, offered) = tokio::join!(client.regions(), client.runtimes());
    let offered_regions = or_empty(offered_regions)?;
    if let Some(missing) = wanted
        .regions
        .iter()
        .find(|it| !offered_regions.is_empty() && !offered_regions.contains(it))
    {
        let offered = text::line(&offered_regions.join(", "));
        bail!(
            "there is no region `{missing}`; give --region, or `regions` in the configuration, one of: {offered}"
        );
    }
    let offered = or_empty(offered)?;
    let is_offered = |runtime: &&String| offered.is_empty() || offered.contains(runtime);
    let mut usable = wanted
        .runtimes
        .iter()
        .filter(is_offered)
        .cloned()
        .collect_vec();
    let has_none = usable.is_empty() && !wanted.takes_any_runtime;
    let missing = wanted.exact_runtimes.iter().find(|it| !is_offered(it));
    if let Some(missing) = missing.or(wanted.runtimes.first().filter(|_| has_none)) {
        let offered = text::line(&offered.join(", "));
        bail!("the service does not offer the runtime `{missing}`; it has: {offered}");
    }
    if wanted.takes_any_runtime && !offered.is_empty() {
        usable = offered.iter().cloned().sorted().collect();
    }
    Ok(Runtimes {
        offered,
        usable,
        are_configured: !wanted.takes_any_runtime,
    })
}

impl Runtimes {
    /// The seed's pick from the service's own list, unless runtimes are configured.
    pub(super) fn drawn(&self, seed: Seed) -> Option<&String> {
        pick_runtime(seed, &self.usable).filter(|_| !self.are_configured)
    }

    /// Whether the service offers it, and the job does not use it.
    pub(super) fn leaves_out(&self, runtime: &str) -> bool {
        let has_it = |all: &[String]| all.iter().any(|it| it == runtime);
        has_it(&self.offered) && !has_it(&self.usable)
    }

    /// The runtime to use instead, if the service does not offer this one.
    pub(super) fn substitute(&self, wanted: &String) -> Option<&String> {
        self.usable
            .first()
            .filter(|_| !self.offered.is_empty() && !self.offered.contains(wanted))
    }
}
