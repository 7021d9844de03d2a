//! A bug's case as one word, so that a task carries all that another machine needs to repeat it.

use std::io::Read;
use std::str::FromStr;

use agentuity::DriverKind;
use agentuity::command::Op;
use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD;
use flate2::Compression;
use flate2::read::{ZlibDecoder, ZlibEncoder};
use itertools::Itertools;
use serde::{Deserialize, Serialize};

use super::{Blame, Case, Finding, Fingerprint, MetBy, Way};
use crate::plan::Seed;
use crate::record::{Header, ServiceKind};
use crate::run::TOO_NOISY;

const PREFIX: &str = "case1.";

/// A task has room for two of these.
const MAX_TOKEN_BYTES: usize = 12_000;

/// Above all that fits in a task once it is packed, and low enough that a crafted token cannot
/// fill memory.
const MAX_UNPACKED_BYTES: u64 = 16 << 20;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Token {
    pub label: String,
    pub seed: Seed,
    pub cli_version: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub sdk_version: Option<String>,
    /// True unless triage showed that it comes every time.
    pub intermittent: bool,
    pub case: Case,
    /// Where else the bug was met.
    #[serde(default, skip_serializing_if = "MetBy::is_empty")]
    pub met_by: MetBy,
    /// Older cases have neither of these.
    pub blame: Option<Blame>,
    pub service: Option<ServiceKind>,
    /// The fingerprint with which the case fails, if that is not its finding's.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub shows_as: Option<Fingerprint>,
}

impl Token {
    /// For the finding's minimal case, where it has one.
    pub fn new(finding: &Finding, job: &Header) -> Self {
        let triage = finding.triage.as_ref();
        let token = Token {
            met_by: MetBy::default(),
            label: finding.label.clone(),
            seed: finding.seed,
            cli_version: job.cli_version.clone(),
            sdk_version: job.sdk_version.clone(),
            blame: triage.and_then(|triage| triage.blame),
            service: Some(job.service()),
            shows_as: (finding.minimal().and_then(|it| it.shows_as.clone()))
                .filter(|it| *it != finding.fingerprint),
            intermittent: triage.is_none_or(|it| it.attempts == 0 || it.intermittent()),
            case: triage
                .and_then(|triage| triage.minimal.as_ref())
                // Shrinking a bug that comes and goes leaves it fewer chances to show.
                .filter(|_| triage.is_some_and(|it| !it.intermittent()))
                .map_or(&finding.case, |minimal| &minimal.case)
                .clone(),
        };
        token.also_met_by(finding.met_by.clone())
    }

    #[must_use]
    pub fn also_met_by(mut self, more: MetBy) -> Self {
        self.met_by.merge(more);
        self.met_by.leave_out(&self.case);
        self
    }

    /// Why its case can pass while the bug is there, in any job, if it can.
    pub fn why_it_proves_nothing(&self) -> Option<&'static str> {
        if self.label == TOO_NOISY {
            Some("it is a rate, which only a whole run measures")
        } else if [Op::Delete, Op::SnapshotDelete, Op::Resume]
            .into_iter()
            .any(|op| self.is_the_hosts(op))
        {
            Some("it was met during clean-up, and may need what its run had done before")
        } else {
            (self.is_the_probes() && self.intermittent).then_some(
                "it was met in a sandbox that had been used, and not confirmed in a fresh one",
            )
        }
    }

    pub fn is_the_probes(&self) -> bool {
        self.is_the_hosts(Op::Exec)
    }

    /// Whether the bug is in this command as the host sends it, outside any check.
    fn is_the_hosts(&self, op: Op) -> bool {
        self.case.steps.is_empty() && self.label.starts_with(&format!("{op} "))
    }

    /// A case names the CLI or the SDK that it was recorded with, unless there was none.
    pub fn driver(&self) -> DriverKind {
        match (&self.cli_version, &self.sdk_version) {
            (Some(_), _) => DriverKind::Cli,
            (None, Some(_)) => DriverKind::Sdk,
            (None, None) => DriverKind::Api,
        }
    }

    /// How a job that tests the CLI must send its calls to be as quick as they were.
    pub fn way(&self) -> Way {
        match self.driver() {
            DriverKind::Cli => self.case.way,
            DriverKind::Sdk | DriverKind::Api => Way::Direct,
        }
    }

    /// Each that stands in this text, once.
    pub fn all_in(text: &str) -> Result<Vec<Token>, String> {
        let words = text
            .split(|it: char| !it.is_ascii_alphanumeric() && !"-_.".contains(it))
            .filter(|it| it.starts_with(PREFIX));
        words.unique().map(str::parse).collect()
    }

    pub fn encode(&self) -> String {
        let json = serde_json::to_vec(self).expect("a token is plain data");
        let mut packed = Vec::new();
        ZlibEncoder::new(&json[..], Compression::best())
            .read_to_end(&mut packed)
            .expect("memory does not fail");
        format!("{PREFIX}{}", BASE64_URL_SAFE_NO_PAD.encode(packed))
    }
}

/// The command that repeats a bug on any machine that has fuzz-host and the plugin.
pub struct ReplayCommand {
    pub line: String,
    /// False if the case is too long for a task, so that the command only runs its checks once.
    pub has_the_case: bool,
}

pub fn replay_command(header: &Header, finding: &Finding) -> ReplayCommand {
    let token = Token::new(finding, header).encode();
    if token.len() <= MAX_TOKEN_BYTES {
        return ReplayCommand {
            line: format!("fuzz-host replay --case {token}"),
            has_the_case: true,
        };
    }
    let mut checks = finding
        .case
        .steps
        .iter()
        .flat_map(|step| match &step.selection.checks[..] {
            [] => std::slice::from_ref(&step.action.id),
            checks => checks,
        });
    let (seed, driver) = (finding.seed, header.driver);
    let (region, runtime) = (
        &finding.sandbox.region,
        agentuity::command::quote(&finding.sandbox.runtime),
    );
    // The reader's own configuration must neither mute the bug nor leave out its check.
    let line = format!(
        "fuzz-host run --no-file --fail-on-known --exclude '' --seed {seed} --region {region} --runtime {runtime} --driver {driver} --actions {}",
        checks.join(",")
    );
    ReplayCommand {
        line,
        has_the_case: false,
    }
}

impl FromStr for Token {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let body = text.trim().strip_prefix(PREFIX).ok_or(format!(
            "a case starts with `{PREFIX}`; copy it from the task"
        ))?;
        let packed = BASE64_URL_SAFE_NO_PAD.decode(body).ok();
        packed
            .and_then(|packed| {
                serde_json::from_reader(ZlibDecoder::new(&packed[..]).take(MAX_UNPACKED_BYTES)).ok()
            })
            .ok_or("the case is damaged or cut short; copy all of it from the task".to_owned())
    }
}
