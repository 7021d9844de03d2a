//! Deletes what dead jobs left behind, and old orphans. It spares all that a live job uses.

use std::collections::BTreeSet;
use std::path::Path;
use std::time::Duration;

use agentuity::Client;
use agentuity::client::{Filter, Listed, MAX_LAG, Presence};
use agentuity::command::Resource;
use futures::{StreamExt, stream};
use jiff::Timestamp;

use super::{NAME_PREFIX, remove};
use crate::journal::{Abandoned, Item, Survey};
use crate::record::{Leftover, Sweep};

/// How long after it was sent an unanswered create may still take effect.
const CREATE_MAY_LAND: Duration = Duration::from_mins(5);

/// Each delete may start a CLI of 120 MB.
const DELETES_AT_ONCE: usize = 4;

pub struct Sweeper<'a> {
    pub client: &'a Client,
    pub endpoint: &'a str,
    pub journals: &'a Path,
    pub orphan_age: Duration,
}

#[derive(Default)]
pub struct Swept {
    pub sweep: Sweep,
    /// What could not be deleted.
    pub leftovers: Vec<Leftover>,
    /// The other services at which dead jobs may have left something.
    pub elsewhere: BTreeSet<String>,
    /// The ids that have been dealt with, which a lagging listing may show again.
    handled: BTreeSet<String>,
}

impl Sweeper<'_> {
    /// A failure is noted in the result, and the sweep goes on.
    pub async fn sweep(&self) -> Swept {
        let mut swept = Swept::default();
        let survey = Survey::of(self.journals);
        swept.sweep.failures = survey.unreadable;
        for journal in survey.abandoned {
            if journal.endpoint == self.endpoint {
                self.recover(journal, &mut swept).await;
            } else if !journal.items.is_empty() {
                swept.elsewhere.insert(journal.endpoint);
            }
        }

        let listed = swept.list(self.client).await;
        // Read after the listing, so that a job that started meanwhile is seen to be live.
        let live = Survey::of(self.journals).live;
        let mut orphans = Vec::new();
        for it in listed {
            let job = it.name.strip_prefix(NAME_PREFIX);
            if job.is_none_or(|job| live.iter().any(|id| job.starts_with(id))) {
                continue;
            }
            match it.created {
                _ if self.orphan_age.is_zero() => orphans.push(it),
                Some(created) if age(created) > self.orphan_age => orphans.push(it),
                None if !swept.handled.contains(&it.id) => swept.sweep.failures.push(format!(
                    "{} may be an orphan, and is spared because its time of creation cannot be read; `--orphan-age 0` deletes it",
                    text::line(&it.name)
                )),
                _ => {}
            }
        }
        swept.delete(self.client, orphans).await;
        swept
    }

    async fn recover(&self, journal: Abandoned, swept: &mut Swept) {
        let client = self.client.in_org(&journal.org);
        // Until then, a sandbox that exists may be neither listed nor found.
        let youngest = journal.items.iter().map(|item| age(item.since)).min();
        tokio::time::sleep(MAX_LAG.saturating_sub(youngest.unwrap_or(MAX_LAG))).await;
        let failures = swept.sweep.failures.len();
        // By name, since a create that was retried may have happened twice.
        let mut found = if journal.items.is_empty() {
            Vec::new()
        } else {
            swept.list(&client).await
        };
        let could_list = swept.sweep.failures.len() == failures;
        found.retain(|it| journal.items.iter().any(|item| item.name == it.name));
        for Item {
            resource,
            name,
            region,
            id,
            ..
        } in journal.items.iter().cloned()
        {
            if let Some(id) = id.filter(|id| !found.iter().any(|it| it.id == *id))
                && client.in_region(&region).presence(resource, &id).await != Presence::Gone
            {
                found.push(Listed {
                    resource,
                    id,
                    name,
                    region: Some(region),
                    created: None,
                });
            }
        }
        // With no id to ask for, only a listing could have shown that it is not there.
        let unseen =
            |item: &&Item| item.id.is_none() && found.iter().all(|it| it.name != item.name);
        for item in journal.items.iter().filter(|_| !could_list).filter(unseen) {
            swept.leftovers.push(Leftover {
                resource: item.resource,
                name: item.name.clone(),
                id: None,
                region: item.region.clone(),
                reason: "an earlier job may have created it, and the listing failed".to_owned(),
            });
        }
        swept.delete(&client, found).await;

        let may_still_land = |item: &Item| item.id.is_none() && age(item.since) < CREATE_MAY_LAND;
        if swept.sweep.failures.len() == failures && !journal.items.iter().any(may_still_land) {
            journal.discard();
        }
    }
}

impl Swept {
    async fn list(&mut self, client: &Client) -> Vec<Listed> {
        let (sandboxes, snapshots) = tokio::join!(
            client.listing(Resource::Sandbox, Filter::All),
            client.listing(Resource::Snapshot, Filter::All)
        );
        let mut all = Vec::new();
        for listed in [sandboxes, snapshots] {
            match listed {
                Ok(listed) => all.extend(listed),
                Err(error) => self.sweep.failures.push(error.message),
            }
        }
        all
    }

    /// Sandboxes go first, since one may have been booted from a snapshot.
    async fn delete(&mut self, client: &Client, mut targets: Vec<Listed>) {
        targets.retain(|it| self.handled.insert(it.id.clone()));
        let (sandboxes, snapshots): (Vec<_>, _) = targets
            .into_iter()
            .partition(|it| it.resource == Resource::Sandbox);
        for batch in [sandboxes, snapshots] {
            let removals = stream::iter(batch).map(|it| async move {
                let client = it
                    .region
                    .as_ref()
                    .map_or_else(|| client.clone(), |region| client.in_region(region));
                (
                    remove(&client, it.resource, &it.name, &it.id).await.remains,
                    it,
                )
            });
            for (remains, it) in removals
                .buffer_unordered(DELETES_AT_ONCE)
                .collect::<Vec<_>>()
                .await
            {
                self.count(it, remains);
            }
        }
    }

    fn count(
        &mut self,
        Listed {
            resource,
            id,
            name,
            region,
            ..
        }: Listed,
        remains: Option<String>,
    ) {
        let region = region.unwrap_or_else(|| "unknown".to_owned());
        let deleted = u32::from(remains.is_none());
        if resource == Resource::Sandbox {
            let counts = self.sweep.regions.entry(region.clone()).or_default();
            counts.found += 1;
            counts.deleted += deleted;
            counts.failed += 1 - deleted;
        } else {
            self.sweep.snapshots_deleted += deleted;
        }
        if let Some(reason) = remains {
            let leftover = Leftover {
                resource,
                name,
                id: Some(id),
                region,
                reason,
            };
            self.sweep.failures.push(leftover.to_string());
            self.leftovers.push(leftover);
        }
    }
}

fn age(time: Timestamp) -> Duration {
    Timestamp::now()
        .duration_since(time)
        .try_into()
        .unwrap_or_default()
}
