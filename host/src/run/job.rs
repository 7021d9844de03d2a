//! What all runs of one invocation share.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering};
use std::time::Duration;

use anyhow::{Result, bail};
use itertools::Itertools;
use tokio::sync::{OnceCell, Semaphore};
use tokio_util::sync::CancellationToken;

use crate::cleanup::NAME_PREFIX;
use crate::command::Op;
use crate::config::Config;
use crate::filing::Tracker;
use crate::journal::Journal;
use crate::plan::SandboxSpec;
use crate::plugin::Catalog;
use crate::record::{Event, Header, Recorder};
use crate::service::Service;

const DEFAULT_FETCH_URL: &str = "https://httpbin.org/get";
const FETCH_TIMEOUT: Duration = Duration::from_secs(10);

#[derive(Clone, Copy, Debug)]
pub struct Options {
    pub keep_going: bool,
    /// Whether new bugs are confirmed, attributed and shrunk.
    pub triage: bool,
    pub max_live_sandboxes: usize,
}

/// What a job is made from.
pub struct Parts {
    pub config: Config,
    pub options: Options,
    pub catalog: Arc<Catalog>,
    pub service: Service,
    /// The same service without the CLI in between, where that can log in.
    pub direct: Option<Service>,
    pub recorder: Recorder,
    pub journal: Arc<Journal>,
    pub cancel: CancellationToken,
}

pub struct Job {
    pub config: Config,
    pub header: Header,
    pub service: Service,
    pub recorder: Recorder,
    pub tracker: Tracker,
    pub cancel: CancellationToken,
    pub(super) options: Options,
    pub(super) catalog: Arc<Catalog>,
    pub(super) direct: Option<Service>,
    pub(super) journal: Arc<Journal>,
    /// One permit for each sandbox that may be alive.
    pub(super) room: Arc<Semaphore>,
    /// How many of the job's sandboxes are known to exist.
    pub(super) live: AtomicUsize,
    /// Held while a run decides whether it is the first to meet a fault.
    pub(super) first_sight: tokio::sync::Mutex<()>,
    runtimes: OnceCell<Vec<String>>,
    serial: AtomicU64,
}

impl Job {
    pub fn new(
        Parts {
            config,
            options,
            catalog,
            service,
            direct,
            recorder,
            journal,
            cancel,
        }: Parts,
    ) -> Arc<Self> {
        let header = recorder.read(|record| record.header.clone());
        Arc::new(Job {
            tracker: Tracker::new(service.in_org(&header.file_org)),
            room: Arc::new(Semaphore::new(
                options.max_live_sandboxes.min(Semaphore::MAX_PERMITS),
            )),
            live: AtomicUsize::new(0),
            first_sight: Default::default(),
            runtimes: OnceCell::new(),
            serial: AtomicU64::new(0),
            config,
            header,
            service,
            recorder,
            cancel,
            options,
            catalog,
            direct,
            journal,
        })
    }

    /// Checks the login and the regions, and learns the runtimes, before anything is created.
    pub async fn preflight(&self, regions: &[String]) -> Result<()> {
        let (list_regions, list_runtimes) = (
            self.service.prepare(Op::RegionList),
            self.service.prepare(Op::RuntimeList),
        );
        let (on_offer, runtimes) = tokio::join!(
            self.service.ask(&list_regions),
            self.service.list_all(&list_runtimes, "runtimes", "id")
        );

        let on_offer = on_offer
            .as_ref()
            .map(|json| names(json.as_array().map_or(&[], |all| all), "region"));
        match on_offer {
            Err(error) if error.trouble.is_some() => bail!("{error}"),
            Ok(on_offer) if !on_offer.is_empty() => {
                if let Some(missing) = regions.iter().find(|region| !on_offer.contains(region)) {
                    let on_offer = crate::text::line(&on_offer.join(", "));
                    bail!(
                        "there is no region `{missing}`; give --region, or `regions` in the configuration, one of: {on_offer}"
                    );
                }
            }
            // A broken listing is no reason not to test: creating the sandbox will tell.
            _ => {}
        }
        match runtimes {
            Err(error) if error.trouble.is_some() => bail!("{error}"),
            Err(_) => {}
            Ok(runtimes) => drop(self.runtimes.set(names(&runtimes, "name"))),
        }
        Ok(())
    }

    /// The configured runtimes that the service offers, or else its own first.
    pub(super) fn runtimes(&self) -> Vec<String> {
        let Some(on_offer @ [first, ..]) = self.runtimes.get().map(Vec::as_slice) else {
            return self.config.runtimes.clone();
        };
        let usable = self
            .config
            .runtimes
            .iter()
            .filter(|runtime| on_offer.contains(runtime))
            .cloned()
            .collect_vec();
        if usable.is_empty() {
            vec![first.clone()]
        } else {
            usable
        }
    }

    /// Falls back to the first runtime if the service does not offer this one, and records that.
    pub(super) fn settle_runtime(&self, spec: &mut SandboxSpec) {
        if self
            .runtimes
            .get()
            .is_some_and(|on_offer| !on_offer.is_empty() && !on_offer.contains(&spec.runtime))
        {
            let wanted = std::mem::replace(&mut spec.runtime, self.runtimes().swap_remove(0));
            self.note(format!(
                "The service does not offer the runtime {wanted}, so {} was used.",
                spec.runtime
            ));
        }
    }

    /// The URL for the network action, if this machine can fetch it itself just now.
    pub(super) async fn fetch_url(&self) -> Option<String> {
        let url = match &self.config.fetch_url {
            _ if self.header.local.is_some() => return None,
            Some(url) => url,
            None if self.header.on_loopback() => return None,
            None => DEFAULT_FETCH_URL,
        };
        let client = crate::driver::http_client().timeout(FETCH_TIMEOUT);
        let status = client.build().ok()?.get(url).send().await.ok()?.status();
        (status == 200).then(|| url.to_owned())
    }

    /// A name that no other resource has, and that tells which job made it.
    pub(super) fn fresh_name(&self) -> String {
        format!(
            "{NAME_PREFIX}{}-{}",
            self.header.id,
            self.serial.fetch_add(1, Ordering::Relaxed) + 1
        )
    }

    pub fn note(&self, text: String) {
        if !self.recorder.read(|record| record.notes.contains(&text)) {
            self.recorder.emit(Event::Noted(text));
        }
    }

    pub fn problem(&self, text: String) {
        if !self.recorder.read(|record| record.problems.contains(&text)) {
            self.recorder.emit(Event::Problem(text));
        }
    }

    /// Whether to start nothing new.
    pub(super) fn should_stop(&self) -> bool {
        self.cancel.is_cancelled() || self.recorder.broken()
    }
}

fn names(items: &[serde_json::Value], field: &str) -> Vec<String> {
    items
        .iter()
        .filter_map(|item| Some(item[field].as_str()?.to_owned()))
        .collect()
}
