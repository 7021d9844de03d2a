//! A finding, as records keep it.

use agentuity::DriverKind;
use itertools::Itertools;
use serde::{Deserialize, Serialize};
use strum::Display;

use super::{Causes, Fingerprint, MetBy, is_outage_label};
use crate::check::{Check, Evidence, Selection};
use crate::draw::Tape;
use crate::plan::{ActionRef, SandboxSpec, Seed};
use crate::step::FailureKind;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Finding {
    pub fingerprint: Fingerprint,
    #[serde(rename = "type")]
    pub finding_type: FindingType,
    pub priority: Priority,
    /// What failed, or what would be better.
    pub label: String,
    pub action: ActionRef,
    /// Absent for the host's own phases, and in what was recorded before checks had names.
    pub check: Option<Check>,
    pub seed: Seed,
    pub sandbox: SandboxSpec,
    /// Absent when creating the sandbox is what failed.
    pub sandbox_id: Option<String>,
    /// For an enhancement, the suggested improvement.
    pub expected: String,
    /// For an enhancement, the current behaviour.
    pub actual: String,
    /// Of the last command.
    pub exit_code: Option<i32>,
    pub output: String,
    pub session_id: Option<String>,
    /// The step's commands as they ran, quoted for a shell.
    pub commands: Vec<String>,
    /// What repeats it. With no steps, creating and deleting a sandbox does.
    pub case: Case,
    /// A replay's finding starts with that of the bug that it sought. Reading a record adds the rest.
    #[serde(default, skip_serializing_if = "MetBy::is_empty")]
    pub met_by: MetBy,
    pub triage: Option<Triage>,
    /// As it was first met, and then as its minimal case shows it.
    #[serde(default, skip_serializing_if = "Causes::is_empty")]
    pub causes: Causes,
    /// Why it neither stops nor fails a run, if it does not.
    pub known: Option<Known>,
    /// The configuration that would let its plugin file it, where that grant is missing.
    pub needs_grant: Option<String>,
    /// Whether the history had seen it fixed.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_regression: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Display, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum FindingType {
    Bug,
    Enhancement,
}

/// The most urgent sorts first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Display, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Priority {
    High,
    Medium,
    Low,
}

/// Steps to run in one fresh sandbox, with their draws.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Case {
    pub sandbox: SandboxSpec,
    pub steps: Vec<CaseStep>,
    /// How its calls were sent when it showed the bug.
    #[serde(default, skip_serializing_if = "Way::is_the_client")]
    pub way: Way,
}

impl Case {
    /// In all its steps.
    pub fn check_count(&self) -> usize {
        self.steps.iter().map(|it| it.selection.checks.len()).sum()
    }

    /// The check that it fails in. A case from before checks had names has none.
    pub fn check(&self) -> Option<&String> {
        self.steps.last()?.selection.checks.last()
    }

    /// The input that it fails on, as `input_key` gives it.
    pub fn input(&self) -> Option<&String> {
        self.steps.last()?.input.as_ref()
    }
}

/// Which of a run's calls avoid the CLI. It matters to a race that is over before the CLI has started.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Way {
    /// Each call goes through the job's own driver.
    #[default]
    Client,
    /// Those that only set up or observe go straight to the API.
    ShortCuts,
    /// All go straight to the API.
    Direct,
}

impl Way {
    fn is_the_client(&self) -> bool {
        *self == Way::Client
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct CaseStep {
    pub action: ActionRef,
    /// In the last step of a case, the last check is the one that failed.
    #[serde(default)]
    pub selection: Selection,
    /// The input that it failed on, as `input_key` gives it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub input: Option<String>,
    /// The last runtime that its calls named. With another list of runtimes, the same draw is another.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub runtime: Option<String>,
    /// The wait before it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub pause_ms: Option<u64>,
    pub tape: Tape,
}

/// Why a bug has no blame, where [`Triage::lacks_direct_login`].
pub const NO_DIRECT_LOGIN: &str = "the CLI or the service: only the CLI can read the login, as from a keychain, so set AGENTUITY_API_KEY to tell which";

/// What rerunning a bug in fresh sandboxes showed.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Triage {
    pub reproduced: u32,
    pub attempts: u32,
    pub blame: Option<Blame>,
    pub minimal: Option<Minimal>,
    /// Whether there is no `blame` because only the CLI can read the login.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub lacks_direct_login: bool,
    /// Where the minimal case was tried, its own place first.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub places: Vec<Place>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Display, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Blame {
    /// It fails through the CLI, and not as direct requests.
    Cli,
    /// The same for the SDK.
    Sdk,
    Service,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Place {
    pub region: String,
    pub runtime: String,
    pub shows: bool,
}

/// The smallest case that failed the same way in a fresh sandbox.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Minimal {
    pub case: Case,
    /// Shell lines that exit 1 while the bug is there, 0 when it is gone, and 2 if they cannot tell.
    /// In an older record they only make the calls.
    pub script: Vec<String>,
    pub expected: String,
    pub actual: String,
    /// For a bug of the SDK, a program that makes the same calls.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub typescript: Vec<String>,
    /// False if the script leaves the verdict to `fuzz-host replay`.
    #[serde(default)]
    pub has_verdict: bool,
    /// Whether a shell has run the script, and it exited 1.
    #[serde(default)]
    pub was_run: bool,
    /// The part of the service that its calls point at.
    pub category: Option<String>,
    /// The fingerprint with which this case fails. A simpler input can change the error's words.
    pub shows_as: Option<Fingerprint>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "as", rename_all = "kebab-case")]
pub enum Known {
    Task {
        id: String,
        state: TaskState,
    },
    /// Listed under `known` in the configuration.
    Configured,
    /// A bug of this version of the CLI or the SDK that ships as known. It is still filed, once.
    #[serde(rename = "cli-fault")]
    CliBug,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Display, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum TaskState {
    Open,
    /// Done so recently that the fix may not be deployed yet.
    Done,
    Cancelled,
    Deleted,
    /// Closed together with many others, which says that someone tidied up and not that it was fixed.
    #[serde(rename = "closed-in-bulk")]
    #[strum(serialize = "closed-in-bulk")]
    ClosedInBulk,
}

/// What a filing did with a finding.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "outcome", rename_all = "kebab-case")]
pub enum Filing {
    Created {
        task: String,
    },
    Reopened {
        task: String,
    },
    /// A task for it was there already.
    Tracked {
        task: String,
    },
    /// The filing had reached its cap on tasks.
    HeldBack,
    Failed {
        error: String,
    },
}

impl Finding {
    /// The title of its task.
    pub fn title(&self) -> String {
        self.title_with(&self.fingerprint)
    }

    pub fn title_with(&self, fingerprint: &Fingerprint) -> String {
        let heading = match self.finding_type {
            FindingType::Bug => self.category(),
            FindingType::Enhancement => "Enhancement",
        };
        format!("[sandbox-fuzz] {heading}: {} [{fingerprint}]", self.label)
    }

    pub fn minimal(&self) -> Option<&Minimal> {
        self.triage.as_ref()?.minimal.as_ref()
    }

    /// That of its minimal case, where that says more than the action which happened to meet it.
    pub fn category(&self) -> &str {
        let is_the_clients = (self.triage.as_ref())
            .is_some_and(|it| matches!(it.blame, Some(Blame::Cli | Blame::Sdk)));
        let of_case = self.minimal().and_then(|it| it.category.as_deref());
        of_case
            .filter(|_| !is_the_clients)
            .unwrap_or(&self.action.category)
    }

    /// Whether it is about a property that no source promises.
    pub fn is_only_expected(&self) -> bool {
        self.check
            .as_ref()
            .is_some_and(|it| it.evidence() == Evidence::Expected)
    }

    /// Whether `known`, of the configuration, names its fingerprint or its check.
    pub fn is_muted(&self, known: &[String]) -> bool {
        let names_it = |check: &Check| known.iter().any(|it| it.eq_ignore_ascii_case(&check.id));
        self.fingerprint.is_among(known) || self.check.as_ref().is_some_and(names_it)
    }

    /// Whether it stands for all that a region answers with one 5xx.
    pub fn is_outage(&self) -> bool {
        is_outage_label(&self.label)
            && self.fingerprint == Fingerprint::new("", &self.label, "", "")
    }

    /// Whether its job knew of no task for it, and was not told to do without one.
    pub fn lacks_a_task(&self) -> bool {
        matches!(self.known, None | Some(Known::CliBug))
    }

    pub fn is_bug(&self) -> bool {
        self.finding_type == FindingType::Bug
    }
}

impl Blame {
    /// Whose a bug is that shows through this driver, and not as direct requests.
    pub fn of_client(driver: DriverKind) -> Self {
        match driver {
            DriverKind::Cli => Blame::Cli,
            DriverKind::Sdk => Blame::Sdk,
            DriverKind::Api => Blame::Service,
        }
    }
}

impl Known {
    /// Whether someone has said that they do not want to hear of it.
    pub fn is_muted(&self) -> bool {
        match self {
            Known::Task { state, .. } => !matches!(state, TaskState::Open | TaskState::Done),
            Known::Configured => true,
            Known::CliBug => false,
        }
    }
}

impl Triage {
    pub fn intermittent(&self) -> bool {
        self.reproduced < self.attempts
    }

    /// Such as `shows in usw (bun:1), and not in usc (bun:1)`, if it was tried in more than one place.
    pub fn where_it_shows(&self) -> Option<String> {
        let list = |shows| {
            self.places
                .iter()
                .filter(|it| it.shows == shows)
                .map(|it| format!("{} ({})", it.region, it.runtime))
                .join(", ")
        };
        match (self.places.len(), list(false)) {
            (..=1, _) => None,
            (_, spared) if spared.is_empty() => Some(format!("shows in {}", list(true))),
            (_, spared) => Some(format!("shows in {}, and not in {spared}", list(true))),
        }
    }

    /// Such as `reproduced 1 of 3 (intermittent)`.
    pub fn confirmation(&self) -> String {
        match (self.attempts, self.intermittent()) {
            (0, _) => "not rerun".to_owned(),
            (n, false) => format!("reproduced {n} of {n}"),
            (n, true) => format!("reproduced {} of {n} (intermittent)", self.reproduced),
        }
    }
}

impl From<FailureKind> for Priority {
    fn from(kind: FailureKind) -> Self {
        use FailureKind::*;
        match kind {
            Crash | CorruptData | InconsistentState => Priority::High,
            WrongExitCode | MalformedReply | SilentFailure | Unresponsive => Priority::Medium,
            UnexplainedTimeout | VagueError => Priority::Low,
        }
    }
}
