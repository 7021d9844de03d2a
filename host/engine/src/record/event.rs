//! The lines of `record.jsonl`.
//!
//! Released records must open for ever: add fields with defaults, and never rename or remove one.

use std::collections::{BTreeMap, BTreeSet};

use agentuity::DriverKind;
use agentuity::command::Resource;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::draw::Tape;
use crate::exit::Signal;
use crate::finding::{Filing, Finding, Fingerprint, Known};
use crate::history::Change;
use crate::plan::{ActionRef, Plan, Seed};

pub const FORMAT_VERSION: u32 = 1;

/// `run` numbers the runs of a campaign from 0, and is 0 in any other job.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Event {
    Started(Header),
    Swept(Sweep),
    Planned {
        run: u64,
        plan: Plan,
    },
    SandboxReady {
        run: u64,
        id: String,
    },
    StepStarted {
        run: u64,
        action: ActionRef,
    },
    /// Belongs to the step last started. A campaign keeps these only for steps that went wrong.
    Command {
        run: u64,
        command: CommandRecord,
    },
    /// A check has failed. Whether that is a finding is not known until it has been examined.
    Failing {
        run: u64,
        /// Its id, or the name of the retest that it is part of.
        check: String,
    },
    StepEnded {
        run: u64,
        step: StepRecord,
    },
    /// Written when a finding is first met, and again whenever more is known about it.
    Found(Box<Finding>),
    /// Written each time that a finding is met, the first included. By now `known` is settled.
    Seen {
        run: u64,
        fingerprint: Fingerprint,
        /// The kind of input that it was met with.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        input: Option<String>,
        /// When it was met. Without it, the job's start stands in.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        at: Option<Timestamp>,
    },
    /// Confirming and shrinking have begun.
    Triaging {
        fingerprint: Fingerprint,
    },
    Probed {
        run: u64,
        probe: Probe,
    },
    RunEnded {
        run: u64,
        status: Status,
        sandboxes: u32,
        sandbox_ms: u64,
        /// How long each call took, by command.
        timings_us: BTreeMap<String, Vec<u64>>,
        /// How many calls had a request sent again, by the status that it got.
        #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
        retried: BTreeMap<String, u64>,
        /// The median time of a command through one driver, by a name such as `exec (api)`.
        #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
        medians_us: BTreeMap<String, u64>,
        /// Whether it could test nothing: no sandbox, no login, or an outage.
        #[serde(default, skip_serializing_if = "std::ops::Not::not")]
        was_down: bool,
    },
    /// The service could not be asked what it offers, or a campaign has given up on it.
    Unreachable {},
    /// A problem says why, unless the job had stopped for a new bug or a signal.
    TestedTooLittle {},
    Retested(Retest),
    /// What the history says is different since the job before.
    Changed(Vec<Change>),
    /// A surprise that is neither bug nor enhancement.
    Noted(String),
    /// Something kept the job from being done in full.
    Problem(String),
    Left(Leftover),
    /// Written first, so that an epic whose reply was lost can be looked for.
    EpicAttempted {
        title: String,
    },
    /// The epic exists, and `listed` says whether its description names all its children.
    Epic {
        id: String,
        listed: bool,
    },
    Filed {
        fingerprint: Fingerprint,
        filing: Filing,
    },
    Finished {
        wall_ms: u64,
        command_ms: u64,
        interrupted: Option<Signal>,
    },
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Header {
    pub format_version: u32,
    /// The time and a unique part. The names of all that the job creates contain it.
    pub id: String,
    pub kind: JobKind,
    pub started_at: Timestamp,
    pub tool_version: String,
    pub seed: Seed,
    /// What `--label` gave.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub label: Option<String>,
    /// How many runs this job means to do, where that is known.
    pub runs: Option<u64>,
    /// As `I/N`.
    pub shard: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub runs_in_all_shards: Option<u64>,
    pub endpoint: String,
    /// Present when the service is the in-process emulator.
    pub local: Option<LocalSetup>,
    pub driver: DriverKind,
    pub cli_version: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub sdk_version: Option<String>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_cli_untested: bool,
    pub test_org: String,
    pub file_org: String,
    /// False under `--no-file`, in shards and in replays.
    pub files: bool,
    pub fail_on_known: bool,
    /// The ids of all actions that the job could select.
    pub actions: Vec<String>,
    /// The same for checks.
    #[serde(default)]
    pub checks: Vec<String>,
    /// The labels of the bugs that a replay looks for.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub sought: Vec<String>,
    /// Whether a finding is written only when its step's turn comes, so that a kill can lose it.
    #[serde(default)]
    pub defers_findings: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, strum::Display, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum JobKind {
    #[default]
    Run,
    Campaign,
    Replay,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct LocalSetup {
    pub faults: Vec<String>,
    pub behaviours: Vec<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub conditions: Vec<String>,
}

/// Where a service is. One cannot vouch for those after it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum ServiceKind {
    /// The emulator of `--local`.
    InProcess,
    Loopback,
    Remote,
}

/// What the orphan sweep did.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Sweep {
    pub regions: BTreeMap<String, RegionSweep>,
    pub snapshots_deleted: u32,
    /// What could not be listed or deleted.
    pub failures: Vec<String>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct RegionSweep {
    pub found: u32,
    pub deleted: u32,
    pub failed: u32,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct CommandRecord {
    /// Its name in the command table.
    pub name: String,
    /// Shell lines: those that make its input files, then the command.
    pub lines: Vec<String>,
    /// Counted from the start of its step.
    pub start_ms: u64,
    pub duration_ms: u64,
    pub exit_code: Option<i32>,
    /// The start of what it printed.
    pub output: String,
    pub session_id: Option<String>,
    /// The reply's field and the id in it, where the command made something.
    pub made: Option<(String, String)>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub check: Option<String>,
    /// The set-up that made it, on behalf of `check`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub set_up: Option<String>,
    /// Whether it only set up or observed.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_incidental: bool,
    /// What its sandbox was doing, as far as its step knew.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub state: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct StepRecord {
    pub result: StepResult,
    pub duration_ms: u64,
    /// Why it failed, was skipped or could not be judged.
    pub reason: Option<String>,
    /// Its first bug, if it failed.
    pub fingerprint: Option<Fingerprint>,
    /// Those that it reached. Empty in what was recorded before checks had names.
    #[serde(default)]
    pub checks: Vec<CheckRecord>,
    /// The cells that its calls reached.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub cells: BTreeSet<String>,
    pub assertions: u32,
    /// What the plugin printed.
    pub log: String,
    /// A campaign leaves this empty for a step that passed, since its seed gives the same draws.
    pub tape: Tape,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct CheckRecord {
    pub id: String,
    pub result: StepResult,
    pub duration_ms: u64,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub fingerprints: Vec<Fingerprint>,
    /// The kinds of input that it failed on.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub failed_inputs: Vec<String>,
    /// The set-ups that it used, if it passed.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub set_ups: Vec<String>,
}

impl CheckRecord {
    pub fn new(id: &str, result: StepResult, reason: Option<String>) -> Self {
        CheckRecord {
            id: id.to_owned(),
            result,
            duration_ms: 0,
            reason,
            fingerprints: Vec::new(),
            failed_inputs: Vec::new(),
            set_ups: Vec::new(),
        }
    }
}

impl StepRecord {
    /// Gives a step that was recorded before checks had names one check, under its action's id.
    pub(super) fn name_its_check(&mut self, action: &ActionRef) {
        if self.checks.is_empty() {
            self.checks.push(CheckRecord {
                duration_ms: self.duration_ms,
                fingerprints: Vec::from_iter(self.fingerprint.clone()),
                ..CheckRecord::new(&action.id, self.result, self.reason.clone())
            });
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum StepResult {
    Pass,
    Fail,
    Skip,
    Error,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display, Serialize, Deserialize)]
#[serde(rename_all = "UPPERCASE")]
#[strum(serialize_all = "UPPERCASE")]
pub enum Status {
    Success,
    Failure,
}

/// How the case of an open bug, or a standing case, fared in this job.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Retest {
    /// A bug's title, or the name of a standing case's file.
    pub name: String,
    /// `None` for a standing case.
    pub fingerprint: Option<Fingerprint>,
    pub known: Option<Known>,
    pub region: String,
    pub shows: u32,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub shown_at: Option<Timestamp>,
    pub passes: u32,
    /// Why it was not tried, or a try told nothing.
    pub doubt: Option<String>,
    pub sandboxes: u64,
    pub sandbox_ms: u64,
}

impl Retest {
    /// Such as `passed 5 times`.
    pub fn outcome(&self) -> String {
        match (self.result(), &self.doubt) {
            (StepResult::Fail, _) => "still there".to_owned(),
            (StepResult::Pass, _) => format!("passed {}", text::count(self.passes, "time")),
            (_, doubt) => format!(
                "not tested, because {}",
                doubt.as_deref().unwrap_or("it had no try")
            ),
        }
    }

    pub fn result(&self) -> StepResult {
        match self {
            Retest { shows: 1.., .. } => StepResult::Fail,
            Retest { passes: 1.., .. } => StepResult::Pass,
            _ => StepResult::Skip,
        }
    }
}

/// An exec on the deleted sandbox.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Probe {
    pub result: StepResult,
    pub details: String,
}

/// A sandbox or snapshot that may still exist.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Leftover {
    pub resource: Resource,
    pub name: String,
    /// Absent when the reply to its creation never came.
    pub id: Option<String>,
    pub region: String,
    pub reason: String,
}

impl std::fmt::Display for Leftover {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let id = self.id.as_deref().unwrap_or("id unknown");
        write!(
            f,
            "{} {} ({id}, {}): {}",
            self.resource, self.name, self.region, self.reason
        )
    }
}

impl Event {
    /// Masks its shell lines in the way that keeps them safe to paste.
    pub(super) fn mask_scripts(&mut self) {
        let scripts = match self {
            Event::Command { command, .. } => vec![&mut command.lines],
            Event::Found(finding) => {
                let minimal = finding.triage.as_mut().and_then(|it| it.minimal.as_mut());
                let script = minimal.map(|minimal| &mut minimal.script);
                script.into_iter().chain([&mut finding.commands]).collect()
            }
            _ => Vec::new(),
        };
        for lines in scripts {
            // Older records build a tree over several lines. If the one that clears it was left
            // out, a file could be written through the link of an earlier tree.
            let is_broken = lines
                .iter()
                .any(|line| line.starts_with(": 'Cut or masked"));
            for line in lines {
                *line = match is_broken && line.starts_with("ln ") {
                    true => text::shell::left_out(line),
                    false => text::shell::masked(line),
                };
            }
        }
    }
}

impl Header {
    /// Whether this finding fails the job. A replay answers only for the bugs that it seeks.
    pub fn counts(&self, finding: &Finding) -> bool {
        finding.is_bug()
            && (finding.known.is_none() || self.fail_on_known)
            && (self.sought.is_empty() || self.sought.contains(&finding.label))
    }

    pub fn service(&self) -> ServiceKind {
        match self.local {
            Some(_) => ServiceKind::InProcess,
            None if is_loopback(&self.endpoint) => ServiceKind::Loopback,
            None => ServiceKind::Remote,
        }
    }

    /// Whether the service was on this machine, and so an emulator.
    pub fn on_loopback(&self) -> bool {
        self.service() != ServiceKind::Remote
    }

    /// The service that was tested, for people to read.
    pub fn service_name(&self) -> String {
        match self.service() {
            ServiceKind::InProcess => format!("the built-in emulator at {}", self.endpoint),
            ServiceKind::Loopback | ServiceKind::Remote => self.endpoint.clone(),
        }
    }
}

pub fn is_loopback(endpoint: &str) -> bool {
    url::Url::parse(endpoint).is_ok_and(|url| match url.host() {
        Some(url::Host::Ipv4(address)) => address.is_loopback(),
        Some(url::Host::Ipv6(address)) => address.is_loopback(),
        Some(url::Host::Domain(name)) => name == "localhost",
        None => false,
    })
}
