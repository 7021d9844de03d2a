//! Compares the regions and runtimes that a job wants with those that the service offers.

use agentuity::{CallError, Client};
use anyhow::{Result, bail};
use itertools::Itertools;

pub struct Runtimes {
    /// Empty if the service would not say.
    offered: Vec<String>,
    /// The configured ones that are offered, or else the service's first.
    pub(super) usable: Vec<String>,
}

/// Checks the login and the regions, and learns the runtimes, before anything is created.
pub async fn check_offer(
    client: &Client,
    regions: &[String],
    runtimes: &[String],
) -> Result<Runtimes> {
    // A broken listing is no reason not to test: creating a sandbox will show what works.
    let or_empty = |listed: Result<Vec<String>, CallError>| match listed {
        Err(error) if error.trouble.is_some() => Err(error),
        listed => Ok(listed.unwrap_or_default()),
    };
    let (offered_regions, offered) = tokio::join!(client.regions(), client.runtimes());
    let offered_regions = or_empty(offered_regions)?;
    if let Some(missing) = regions
        .iter()
        .find(|it| !offered_regions.is_empty() && !offered_regions.contains(it))
    {
        let offered = text::line(&offered_regions.join(", "));
        bail!(
            "there is no region `{missing}`; give --region, or `regions` in the configuration, one of: {offered}"
        );
    }
    let offered = or_empty(offered)?;
    let wanted = runtimes
        .iter()
        .filter(|it| offered.is_empty() || offered.contains(it));
    let mut usable = wanted.cloned().collect_vec();
    if usable.is_empty() {
        usable.extend(offered.first().cloned());
    }
    Ok(Runtimes { offered, usable })
}

impl Runtimes {
    /// The runtime to use instead, if the service does not offer this one.
    pub(super) fn substitute(&self, wanted: &String) -> Option<&String> {
        self.usable
            .first()
            .filter(|_| !self.offered.is_empty() && !self.offered.contains(wanted))
    }
}
