//! What the history keeps of one job. It is a few kilobytes, and outlives the job's record.
//!
//! Released digests must open for ever: add fields with defaults, and never rename or remove one.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{BufReader, Read};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use flate2::Compression;
use flate2::read::GzDecoder;
use flate2::write::GzEncoder;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::cases::RetestCase;
use super::endings::Ending;
use super::outages::Availability;
use crate::finding::{Blame, Filing, Fingerprint, Known, MetBy, Priority};
use crate::record::{DriverKind, Entry, Header, Record, ServiceKind, Tally, is_loopback};

const FORMAT_VERSION: u32 = 1;
pub(super) const EXTENSION: &str = ".digest.gz";

/// Far above any real digest, and low enough that a crafted one cannot fill memory.
const MAX_UNPACKED_BYTES: u64 = 64 << 20;

/// A service and a test org. Each has a history of its own.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Scope {
    pub service: String,
    pub org: String,
    pub is_emulator: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Digest {
    format_version: u32,
    pub id: String,
    pub scope: Scope,
    pub(super) started_at: Timestamp,
    pub(super) label: Option<String>,
    pub(super) sandbox_ms: u64,
    pub(super) calls: u64,
    pub(super) retried_calls: u64,
    /// Each check that the job could select, with its results by region.
    pub(super) checks: BTreeMap<String, BTreeMap<String, Tally>>,
    /// By command and driver, such as `exec (api)`.
    pub(super) medians_us: BTreeMap<String, u64>,
    pub(super) bugs: BTreeMap<Fingerprint, Observation>,
    pub(super) availability: Availability,
    /// What may still exist, by name.
    pub(super) leftovers: BTreeMap<String, String>,
    #[serde(default)]
    pub(super) ending: Ending,
    /// How many its record had. A record grows while its job runs, and when it is filed later.
    #[serde(default)]
    pub(super) events: u64,
}

/// What one job learnt of one bug.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Observation {
    /// `None` if the job only retested it.
    pub about: Option<About>,
    pub case: Option<RetestCase>,
    pub task: Option<String>,
    pub is_muted: bool,
    /// Whether no task tracked it before this job.
    pub is_news: bool,
    /// How often its case showed it, in confirmations and retests.
    pub shows: u32,
    pub passes: u32,
    /// When it last showed in this job.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub met_at: Option<Timestamp>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct About {
    pub title: String,
    /// The check that found it, or else the action.
    pub found_by: String,
    pub priority: Priority,
    /// In this job.
    #[serde(default, skip_serializing_if = "MetBy::is_empty")]
    pub met_by: MetBy,
    pub is_outage: bool,
    /// Whether this job met it through the CLI, and did not see it in direct calls too.
    #[serde(default)]
    pub may_be_the_clis: bool,
    /// False if its plugin has no grant to file, and so none to write to people.
    pub may_be_told: bool,
    /// Whether its job filed what it found.
    pub is_to_be_filed: bool,
    pub file_org: String,
}

impl Scope {
    /// The built-in emulator has another port each time, so it goes by this name.
    const BUILT_IN: &str = "the built-in emulator";

    pub fn built_in(org: &str) -> Self {
        Scope {
            service: Self::BUILT_IN.to_owned(),
            org: org.to_owned(),
            is_emulator: true,
        }
    }

    pub fn at(endpoint: &str, org: &str) -> Self {
        Scope {
            service: endpoint.to_owned(),
            org: org.to_owned(),
            is_emulator: is_loopback(endpoint),
        }
    }

    pub fn of(job: &Header) -> Self {
        match job.service() {
            ServiceKind::InProcess => Scope::built_in(&job.test_org),
            ServiceKind::Loopback | ServiceKind::Remote => Scope::at(&job.endpoint, &job.test_org),
        }
    }

    pub fn is_built_in(&self) -> bool {
        self.service == Self::BUILT_IN
    }
}

impl std::fmt::Display for Scope {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let kind = if self.is_emulator && !self.is_built_in() {
            "the emulator at "
        } else {
            ""
        };
        write!(f, "{kind}{}, {}", self.service, self.org)
    }
}

impl Digest {
    /// Of the record of one job.
    pub fn of(record: &Record) -> Self {
        let (header, usage) = (&record.header, &record.usage);
        let mut checks: BTreeMap<_, _> = header
            .checks
            .iter()
            .map(|id| (id.clone(), BTreeMap::new()))
            .collect();
        let ran = record.coverage.actions.values().flat_map(|it| &it.checks);
        checks.extend(ran.map(|it| (it.id.clone(), it.by_region.clone())));

        let met = record.findings.iter().filter(|it| it.finding.is_bug());
        let mut bugs: BTreeMap<_, _> = met
            .map(|it| (it.finding.fingerprint.clone(), Observation::of(it)))
            .collect();
        for retest in &record.retests {
            if let Some(fingerprint) = &retest.fingerprint {
                let bug = bugs.entry(fingerprint.clone()).or_default();
                bug.shows += retest.shows;
                bug.passes += retest.passes;
                bug.met_at = bug.met_at.max(retest.shown_at);
                bug.is_muted |= retest.known.as_ref().is_some_and(Known::is_muted);
                if let Some(Known::Task { id, .. }) = &retest.known {
                    bug.task.get_or_insert_with(|| id.clone());
                }
            }
        }
        Digest {
            format_version: FORMAT_VERSION,
            id: header.id.clone(),
            scope: Scope::of(header),
            started_at: header.started_at,
            label: header.label.clone(),
            sandbox_ms: usage.sandbox_ms,
            calls: usage.calls(),
            retried_calls: usage.retried.values().sum(),
            checks,
            medians_us: usage.medians_us(header.driver),
            bugs,
            availability: Availability::of(record),
            leftovers: record
                .leftovers
                .iter()
                .map(|it| (it.name.clone(), it.to_string()))
                .collect(),
            ending: Ending::of(record),
            events: record.events,
        }
    }

    /// A job from a clock that is ahead would pass for the latest until its time had come.
    pub(super) fn move_out_of_the_future(&mut self, now: Timestamp) {
        let ahead = self.started_at.duration_since(now);
        if ahead.is_positive() {
            self.started_at = now;
            self.ending.move_back(ahead);
            self.bugs.values_mut().for_each(|it| it.met_at = None);
        }
    }

    pub(super) fn path_in(&self, folder: &Path) -> PathBuf {
        // An id comes from a file, and must not be able to name another folder.
        let name = percent_encoding::utf8_percent_encode(&self.id, UNSAFE_IN_NAMES);
        folder.join(format!("{name}{EXTENSION}"))
    }

    pub fn read(path: &Path) -> Result<Self> {
        let cannot = || format!("cannot read the digest {}", path.display());
        let unpacked =
            GzDecoder::new(File::open(path).with_context(cannot)?).take(MAX_UNPACKED_BYTES);
        let json: serde_json::Value =
            serde_json::from_reader(BufReader::new(unpacked)).with_context(cannot)?;
        ensure!(
            json["format_version"]
                .as_u64()
                .is_none_or(|it| it <= FORMAT_VERSION.into()),
            "{} is from a newer fuzz-host; upgrade this one",
            path.display()
        );
        serde_json::from_value(json).with_context(cannot)
    }

    /// The file is renamed into place, so that a kill leaves all of it or none.
    pub(super) fn write(&self, folder: &Path) -> Result<()> {
        let write = || -> Result<()> {
            std::fs::create_dir_all(folder)?;
            let mut packed = GzEncoder::new(Vec::new(), Compression::best());
            std::io::Write::write_all(&mut packed, &serde_json::to_vec(self)?)?;
            Ok(crate::files::replace(
                &self.path_in(folder),
                &packed.finish()?,
            )?)
        };
        write().with_context(|| format!("cannot write to {}", folder.display()))
    }
}

const UNSAFE_IN_NAMES: &percent_encoding::AsciiSet =
    &percent_encoding::NON_ALPHANUMERIC.remove(b'-');

impl Observation {
    fn of(entry: &Entry) -> Self {
        let finding = &entry.finding;
        let (shows, attempts) = finding
            .triage
            .as_ref()
            .map_or((0, 0), |it| (it.reproduced, it.attempts));
        Observation {
            about: Some(About {
                title: finding.title(),
                found_by: finding
                    .check
                    .as_ref()
                    .map_or(&finding.action.id, |it| &it.id)
                    .clone(),
                met_by: finding.met_by.clone(),
                priority: finding.priority,
                is_outage: finding.is_outage(),
                may_be_the_clis: entry.job.driver == DriverKind::Cli
                    && finding.triage.as_ref().and_then(|it| it.blame) != Some(Blame::Service),
                may_be_told: finding.needs_grant.is_none(),
                is_to_be_filed: entry.job.files,
                file_org: entry.job.file_org.clone(),
            }),
            case: Some(RetestCase::of(entry)),
            task: entry.task_id().map(str::to_owned),
            is_muted: finding.known.as_ref().is_some_and(Known::is_muted),
            is_news: finding.known.is_none()
                && !matches!(entry.filing, Some(Filing::Tracked { .. })),
            shows,
            passes: attempts.saturating_sub(shows),
            met_at: Some(entry.last_met),
        }
    }
}
