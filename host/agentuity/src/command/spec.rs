//! The terms in which the command table is written.

use serde::{Deserialize, Serialize};
use strum::{Display, EnumIter, EnumString};

/// Something beyond its own sandbox that a plugin must declare and the user must allow.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Display,
    EnumIter,
    EnumString,
    Serialize,
    Deserialize,
)]
#[strum(serialize_all = "kebab-case")]
#[serde(rename_all = "kebab-case")]
pub enum Grant {
    Network,
    OrgRead,
    Create,
    File,
    Port,
}

/// Who may use a command or a parameter.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Access {
    Anyone,
    With(Grant),
    HostOnly,
}

/// What outlives a run unless it is deleted.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Display, Serialize, Deserialize)]
#[strum(serialize_all = "lowercase")]
#[serde(rename_all = "lowercase")]
pub enum Resource {
    Sandbox,
    Snapshot,
}

/// What a parameter's values are, which tells policy how to vet them.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    SandboxId,
    SnapshotId,
    ExecutionId,
    JobId,
    TaskId,
    /// The name of a checkpoint that is to be made. It travels in the request's body.
    NewCheckpoint,
    /// A checkpoint's name or id. The CLI puts it into a URL path.
    Checkpoint,
    /// The name of a new sandbox or snapshot. The host chooses it, or takes one that it gave before.
    OwnName,
    /// A path inside the sandbox.
    RemotePath,
    /// One argument of a command that runs inside the sandbox.
    Argument,
    /// `NAME=VALUE`.
    Assignment,
    /// A number with a unit, such as `5s`.
    Duration,
    /// An amount of memory, CPU or disk, such as `500Mi`.
    Quantity,
    Number,
    Choice(&'static [&'static str]),
    /// Present with the value `true`, or absent.
    Switch,
    /// A glob for the files of a build. With a leading `!`, it leaves them out.
    Pattern,
    Json,
    Text,
}

impl Kind {
    /// How the service's ids of this kind begin, if the kind is an id.
    pub fn id_prefix(self) -> Option<&'static str> {
        match self {
            Kind::SandboxId => Some("sbx_"),
            Kind::SnapshotId => Some("snp_"),
            Kind::ExecutionId => Some("exe_"),
            Kind::JobId => Some("job_"),
            _ => None,
        }
    }

    /// The field in which a reply gives an id of this kind.
    pub fn id_field(self) -> Option<&'static str> {
        match self {
            Kind::SandboxId => Some("sandboxId"),
            Kind::SnapshotId => Some("snapshotId"),
            Kind::ExecutionId => Some("executionId"),
            Kind::JobId => Some("jobId"),
            Kind::Checkpoint => Some("checkpointId"),
            _ => None,
        }
    }
}

/// Where a parameter goes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Place {
    Positional,
    /// `--name=value`.
    Option,
    /// A field of the file that `snapshot build` reads.
    BuildFile,
    /// Nowhere: it says how the caller behaves, or what surrounds it.
    Caller,
}

/// Which drivers can send a command or a parameter.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Drivers {
    All,
    CliOnly,
    /// The CLI has no form for it.
    NotCli,
}

#[derive(Clone, Copy, Debug)]
pub struct Param {
    pub name: &'static str,
    pub kind: Kind,
    pub place: Place,
    pub required: bool,
    pub repeats: bool,
    pub access: Access,
    /// Who may leave it out, since that can widen what the command reaches.
    pub access_without: Access,
    pub cost: Cost,
    pub drivers: Drivers,
    /// What the CLI calls it when it is missing.
    pub(crate) cli_name: &'static str,
    /// The least and the most that the CLI takes, if it is a number.
    pub(crate) range: (f64, f64),
}

/// What a parameter makes a call or a new sandbox cost.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cost {
    Nothing,
    /// Memory, CPU or disk, with the most that a test may ask for.
    Size {
        default: &'static str,
        most: &'static str,
    },
    /// How long the sandbox lives while nobody uses it.
    IdleTime,
    /// How long the sandbox's only command may run.
    RunTime,
    /// How long the caller itself waits.
    Wait,
}

/// Which files a command moves.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Transfer {
    Nothing,
    /// One file, or with `recursive` a tree.
    CopyIn,
    CopyOut,
    ArchiveIn,
    ArchiveOut,
    /// Files that a new sandbox starts with.
    InitialFiles,
    /// The files that a snapshot is built from.
    Build,
}

/// What the CLI prints on stdout when a command succeeds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Prints {
    Result,
    ResultTwice,
    /// A document for each line of a log, and then the result.
    LogThenResult,
}

/// How a command finds its host and its org.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Route {
    /// The main API, about the login itself.
    Account,
    /// The main API, with `--org-id`.
    Org,
    /// The only kind that takes `--region`. Also takes `--org-id`.
    NamedRegion,
    /// The region in `AGENTUITY_REGION`, with `--org-id`.
    DefaultRegion,
    /// Region and org are looked up from the sandbox's id.
    Sandbox,
    /// As `Sandbox`, but the look-up itself needs `AGENTUITY_REGION` and `--org-id`.
    SandboxInOrg,
}

/// One row of the command table.
#[derive(Clone, Copy, Debug)]
pub struct Spec {
    /// The words after `agentuity`.
    pub words: &'static str,
    pub params: &'static [Param],
    pub access: Access,
    pub route: Route,
    pub drivers: Drivers,
    /// The switches that every call has.
    pub always: &'static [&'static str],
    /// What it creates that has to be deleted again.
    pub creates: Option<Resource>,
    /// What it deletes. The CLI takes `--confirm` for these commands, and rejects it for others.
    pub deletes: Option<Kind>,
    /// The kind of id that its reply gives for what it made.
    pub makes: Option<Kind>,
    /// The kind of id that it lists for one sandbox, and the key of that list.
    pub lists: Option<(Kind, &'static str)>,
    pub transfer: Transfer,
    /// Whether the API takes files with it, for which the CLI has no flag.
    pub api_takes_files: bool,
    pub prints: Prints,
    /// Whether it runs a command, waits for it, and exits with that command's code.
    pub runs_command: bool,
    /// Whether the CLI behaves differently when its stdin is a terminal.
    pub reads_stdin: bool,
    /// Whether it saves or brings back a whole disk, which is slow.
    pub moves_disk: bool,
    /// Whether the CLI opens its local database for it, apart from looking up a sandbox.
    pub opens_database: bool,
    /// Whether it changes nothing in the service.
    pub only_reads: bool,
    /// The part of the service that it belongs to, as a category of actions.
    pub area: &'static str,
}

/// A command that anyone may use on one sandbox, and that only prints its result.
pub(super) const fn command(words: &'static str, params: &'static [Param]) -> Spec {
    Spec {
        words,
        params,
        access: Access::Anyone,
        route: Route::Sandbox,
        drivers: Drivers::All,
        always: &[],
        creates: None,
        deletes: None,
        makes: None,
        lists: None,
        transfer: Transfer::Nothing,
        api_takes_files: false,
        prints: Prints::Result,
        runs_command: false,
        reads_stdin: false,
        moves_disk: false,
        opens_database: false,
        only_reads: false,
        area: "Lifecycle",
    }
}

impl Spec {
    pub fn param(&self, name: &str) -> Option<&'static Param> {
        self.params.iter().find(|param| param.name == name)
    }
}

impl Param {
    pub(super) const fn optional(self) -> Self {
        Param {
            required: false,
            ..self
        }
    }

    pub(super) const fn many(self) -> Self {
        Param {
            repeats: true,
            ..self
        }
    }

    pub(super) const fn needs(self, access: Access) -> Self {
        Param { access, ..self }
    }

    pub(super) const fn costs(self, cost: Cost) -> Self {
        Param { cost, ..self }
    }

    pub(super) const fn through(self, drivers: Drivers) -> Self {
        Param { drivers, ..self }
    }

    pub(super) const fn called(self, cli_name: &'static str) -> Self {
        Param { cli_name, ..self }
    }

    pub(super) const fn between(self, least: f64, most: f64) -> Self {
        Param {
            range: (least, most),
            ..self
        }
    }
}

pub(super) const fn arg(name: &'static str, kind: Kind) -> Param {
    Param {
        name,
        kind,
        place: Place::Positional,
        required: true,
        repeats: false,
        access: Access::Anyone,
        access_without: Access::Anyone,
        cost: Cost::Nothing,
        drivers: Drivers::All,
        cli_name: name,
        range: (f64::MIN, f64::MAX),
    }
}

pub(super) const fn opt(name: &'static str, kind: Kind) -> Param {
    Param {
        place: Place::Option,
        ..arg(name, kind).optional()
    }
}

pub(super) const fn field(name: &'static str, kind: Kind) -> Param {
    Param {
        place: Place::BuildFile,
        ..opt(name, kind)
    }
}

pub(super) const fn caller(name: &'static str, kind: Kind) -> Param {
    Param {
        place: Place::Caller,
        ..opt(name, kind)
    }
}

pub(super) const fn switch(name: &'static str) -> Param {
    opt(name, Kind::Switch)
}

pub(super) const fn size(name: &'static str, default: &'static str, most: &'static str) -> Param {
    opt(name, Kind::Quantity).costs(Cost::Size { default, most })
}
