//! The command table: each command's spelling, parameters, access and what it creates.
//!
//! Policy and both drivers read it, so what is not listed here cannot be sent.

use serde::{Deserialize, Serialize};
use strum::{Display, EnumIter, EnumString};

/// A command. Its string form is the name that plugins and records use.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Display, EnumIter, EnumString,
)]
#[strum(serialize_all = "lowercase")]
pub enum Op {
    Create,
    Run,
    Get,
    List,
    Delete,
    Pause,
    Resume,
    Env,
    Stats,
    Events,
    Exec,
    #[strum(serialize = "runtime list")]
    RuntimeList,
    #[strum(serialize = "execution get")]
    ExecutionGet,
    #[strum(serialize = "execution list")]
    ExecutionList,
    #[strum(serialize = "fs ls")]
    FsLs,
    #[strum(serialize = "fs mkdir")]
    FsMkdir,
    #[strum(serialize = "fs rm")]
    FsRm,
    #[strum(serialize = "fs rmdir")]
    FsRmdir,
    #[strum(serialize = "fs cp in")]
    FsCpIn,
    #[strum(serialize = "fs cp out")]
    FsCpOut,
    #[strum(serialize = "fs upload")]
    FsUpload,
    #[strum(serialize = "fs download")]
    FsDownload,
    #[strum(serialize = "checkpoint create")]
    CheckpointCreate,
    #[strum(serialize = "checkpoint list")]
    CheckpointList,
    #[strum(serialize = "checkpoint restore")]
    CheckpointRestore,
    #[strum(serialize = "checkpoint delete")]
    CheckpointDelete,
    #[strum(serialize = "snapshot create")]
    SnapshotCreate,
    #[strum(serialize = "snapshot list")]
    SnapshotList,
    #[strum(serialize = "snapshot get")]
    SnapshotGet,
    #[strum(serialize = "snapshot tag")]
    SnapshotTag,
    #[strum(serialize = "snapshot delete")]
    SnapshotDelete,
    #[strum(serialize = "job create")]
    JobCreate,
    #[strum(serialize = "job get")]
    JobGet,
    #[strum(serialize = "job list")]
    JobList,
    #[strum(serialize = "job logs")]
    JobLogs,
    #[strum(serialize = "job destroy")]
    JobDestroy,
    #[strum(serialize = "task create")]
    TaskCreate,
    #[strum(serialize = "task update")]
    TaskUpdate,
    #[strum(serialize = "task get")]
    TaskGet,
    #[strum(serialize = "task list")]
    TaskList,
    #[strum(serialize = "region list")]
    RegionList,
    Whoami,
}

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
    /// A checkpoint's name or id. The CLI puts it into a URL path.
    Checkpoint,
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
    Json,
    Text,
}

/// Where a parameter goes on the command line.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Place {
    Positional,
    /// `--name=value`.
    Option,
}

#[derive(Clone, Copy, Debug)]
pub struct Param {
    pub name: &'static str,
    pub kind: Kind,
    pub place: Place,
    pub required: bool,
    pub repeats: bool,
    pub access: Access,
}

#[derive(Clone, Copy, Debug)]
pub struct Spec {
    /// The words after `agentuity`.
    pub words: &'static str,
    pub params: &'static [Param],
    pub access: Access,
    pub creates: Option<Resource>,
    /// Whether a call may carry entries to upload.
    pub uploads: bool,
}

impl Spec {
    pub fn param(&self, name: &str) -> Option<&'static Param> {
        self.params.iter().find(|param| param.name == name)
    }

    const fn needs(mut self, access: Access) -> Self {
        self.access = access;
        self
    }

    const fn creating(mut self, resource: Resource) -> Self {
        self.creates = Some(resource);
        self.needs(Access::With(Grant::Create))
    }

    const fn uploading(mut self) -> Self {
        self.uploads = true;
        self
    }
}

impl Param {
    const fn optional(mut self) -> Self {
        self.required = false;
        self
    }

    const fn many(mut self) -> Self {
        self.repeats = true;
        self
    }

    const fn needs(mut self, access: Access) -> Self {
        self.access = access;
        self
    }
}

const fn arg(name: &'static str, kind: Kind) -> Param {
    Param {
        name,
        kind,
        place: Place::Positional,
        required: true,
        repeats: false,
        access: Access::Anyone,
    }
}

const fn opt(name: &'static str, kind: Kind) -> Param {
    Param {
        place: Place::Option,
        ..arg(name, kind).optional()
    }
}

const fn switch(name: &'static str) -> Param {
    opt(name, Kind::Switch)
}

macro_rules! spec {
    ($words:literal $(, $param:expr)* $(,)?) => {
        Spec { words: $words, params: const { &[$($param),*] }, access: Access::Anyone, creates: None, uploads: false }
    };
}

const ORG_READ: Access = Access::With(Grant::OrgRead);

const SANDBOX: Param = arg("sandbox", Kind::SandboxId);
const SNAPSHOT: Param = arg("snapshot", Kind::SnapshotId);
const CHECKPOINT: Param = arg("checkpoint", Kind::Checkpoint);
const JOB: Param = arg("job", Kind::JobId);
const TASK: Param = arg("task", Kind::Text);
const PATH: Param = arg("path", Kind::RemotePath);
const ARGV: Param = arg("argv", Kind::Argument).many();
const NAME: Param = opt("name", Kind::Text).needs(Access::HostOnly);
const DESCRIPTION: Param = opt("description", Kind::Text);
const RUNTIME: Param = opt("runtime", Kind::Text);
const MEMORY: Param = opt("memory", Kind::Quantity);
const CPU: Param = opt("cpu", Kind::Quantity);
const DISK: Param = opt("disk", Kind::Quantity);
const NETWORK: Param = switch("network").needs(Access::With(Grant::Network));
const ENV: Param = opt("env", Kind::Assignment).many();
const FROM_SNAPSHOT: Param = opt("snapshot", Kind::SnapshotId);
const METADATA: Param = opt("metadata", Kind::Json);
const TIMEOUT: Param = opt("timeout", Kind::Duration);
const LIMIT: Param = opt("limit", Kind::Number);
const OFFSET: Param = opt("offset", Kind::Number);
const DIRECTION: Param = opt("direction", Kind::Choice(&["asc", "desc"]));
const SORT: Param = opt("sort", Kind::Choice(&["name", "created"]));
const ARCHIVE_PATH: Param = opt("path", Kind::RemotePath);
const FORMAT: Param = opt("format", Kind::Choice(&["tar.gz", "zip"]));
const RECURSIVE: Param = switch("recursive");
const STATUS: Param = opt("status", Kind::Text);

impl Op {
    pub const fn spec(self) -> Spec {
        match self {
            Op::Create => spec!(
                "cloud sandbox create",
                NAME,
                DESCRIPTION,
                RUNTIME,
                MEMORY,
                CPU,
                DISK,
                NETWORK,
                ENV,
                FROM_SNAPSHOT,
                METADATA,
                opt("idle-timeout", Kind::Duration),
                opt("paused-timeout", Kind::Duration),
            )
            .creating(Resource::Sandbox)
            .uploading(),
            Op::Run => spec!(
                "cloud sandbox run",
                ARGV,
                NAME,
                DESCRIPTION,
                RUNTIME,
                MEMORY,
                CPU,
                DISK,
                NETWORK,
                ENV,
                FROM_SNAPSHOT,
                TIMEOUT,
            )
            .creating(Resource::Sandbox)
            .uploading(),
            Op::Get => spec!("cloud sandbox get", SANDBOX),
            Op::List => spec!(
                "cloud sandbox list",
                opt("name", Kind::Text),
                STATUS,
                LIMIT,
                OFFSET,
                SORT,
                DIRECTION
            )
            .needs(ORG_READ),
            Op::Delete => spec!("cloud sandbox delete", SANDBOX),
            Op::Pause => spec!("cloud sandbox pause", SANDBOX),
            Op::Resume => spec!("cloud sandbox resume", SANDBOX),
            Op::Env => spec!(
                "cloud sandbox env",
                SANDBOX,
                arg("set", Kind::Assignment).optional().many(),
                opt("delete", Kind::Text).many()
            ),
            Op::Stats => spec!("cloud sandbox stats").needs(ORG_READ),
            Op::Events => spec!("cloud sandbox events", SANDBOX, LIMIT, switch("reverse")),
            Op::Exec => spec!("cloud sandbox exec", SANDBOX, ARGV, TIMEOUT),
            Op::RuntimeList => spec!("cloud sandbox runtime list", LIMIT, OFFSET).needs(ORG_READ),
            Op::ExecutionGet => spec!(
                "cloud sandbox execution get",
                arg("execution", Kind::ExecutionId)
            ),
            Op::ExecutionList => spec!("cloud sandbox execution list", SANDBOX, LIMIT),
            Op::FsLs => spec!("cloud sandbox fs ls", SANDBOX, PATH.optional()),
            Op::FsMkdir => spec!("cloud sandbox fs mkdir", SANDBOX, PATH, switch("parents")),
            Op::FsRm => spec!("cloud sandbox fs rm", SANDBOX, PATH),
            Op::FsRmdir => spec!("cloud sandbox fs rmdir", SANDBOX, PATH, RECURSIVE),
            Op::FsCpIn => spec!(
                "cloud sandbox fs cp",
                SANDBOX,
                PATH,
                RECURSIVE,
                switch("strict")
            )
            .uploading(),
            Op::FsCpOut => spec!("cloud sandbox fs cp", SANDBOX, PATH, RECURSIVE),
            Op::FsUpload => {
                spec!("cloud sandbox fs upload", SANDBOX, ARCHIVE_PATH, FORMAT).uploading()
            }
            Op::FsDownload => spec!("cloud sandbox fs download", SANDBOX, ARCHIVE_PATH, FORMAT),
            Op::CheckpointCreate => spec!("cloud sandbox checkpoint create", SANDBOX, CHECKPOINT),
            Op::CheckpointList => spec!("cloud sandbox checkpoint list", SANDBOX),
            Op::CheckpointRestore => spec!("cloud sandbox checkpoint restore", SANDBOX, CHECKPOINT),
            Op::CheckpointDelete => spec!("cloud sandbox checkpoint delete", SANDBOX, CHECKPOINT),
            Op::SnapshotCreate => spec!(
                "cloud sandbox snapshot create",
                SANDBOX,
                NAME,
                opt("tag", Kind::Text),
                DESCRIPTION
            )
            .creating(Resource::Snapshot),
            Op::SnapshotList => spec!(
                "cloud sandbox snapshot list",
                opt("sandbox", Kind::SandboxId),
                LIMIT,
                OFFSET,
                SORT,
                DIRECTION
            ),
            Op::SnapshotGet => spec!("cloud sandbox snapshot get", SNAPSHOT),
            Op::SnapshotTag => spec!(
                "cloud sandbox snapshot tag",
                SNAPSHOT,
                arg("tag", Kind::Text).optional(),
                switch("clear")
            ),
            Op::SnapshotDelete => spec!("cloud sandbox snapshot delete", SNAPSHOT),
            Op::JobCreate => spec!("cloud sandbox job create", SANDBOX, ARGV),
            Op::JobGet => spec!("cloud sandbox job get", SANDBOX, JOB),
            Op::JobList => spec!("cloud sandbox job list", SANDBOX, LIMIT),
            Op::JobLogs => spec!("cloud sandbox job logs", SANDBOX, JOB, switch("stderr")),
            Op::JobDestroy => spec!("cloud sandbox job destroy", SANDBOX, JOB, switch("force")),
            Op::TaskCreate => spec!(
                "cloud task create",
                arg("title", Kind::Text),
                DESCRIPTION,
                METADATA,
                opt("type", Kind::Text),
                opt("priority", Kind::Text),
                opt("tag", Kind::Text).many(),
                opt("parent-id", Kind::Text),
                opt("created-id", Kind::Text),
                opt("created-name", Kind::Text),
                opt("created-type", Kind::Text),
            )
            .needs(Access::HostOnly),
            Op::TaskUpdate => spec!(
                "cloud task update",
                TASK,
                opt("title", Kind::Text),
                DESCRIPTION,
                STATUS,
                METADATA
            )
            .needs(Access::HostOnly),
            Op::TaskGet => spec!("cloud task get", TASK).needs(Access::HostOnly),
            Op::TaskList => spec!(
                "cloud task list",
                opt("type", Kind::Text),
                opt("include", Kind::Text),
                LIMIT,
                OFFSET
            )
            .needs(Access::HostOnly),
            Op::RegionList => spec!("cloud region list").needs(Access::HostOnly),
            Op::Whoami => spec!("auth whoami").needs(Access::HostOnly),
        }
    }
}
