//! The command table: each command's spelling, parameters, access and what it creates.
//!
//! Policy and both drivers read it, so what is not listed here cannot be sent.

use semver::Version;
use strum::{Display, EnumIter, EnumString};

use super::spec::{Access, Grant, Kind, Param, Release, Resource, Route, Spec, arg, opt, switch};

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

macro_rules! spec {
    ($words:literal $(, $param:expr)* $(,)?) => {
        Spec::new($words, const { &[$($param),*] })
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
const SANDBOX_STATUS: Param = opt(
    "status",
    Kind::Choice(&[
        "creating",
        "idle",
        "running",
        "paused",
        "stopping",
        "suspended",
        "terminated",
        "failed",
    ]),
);
const TASK_STATUS: Param = opt(
    "status",
    Kind::Choice(&["open", "in_progress", "done", "cancelled"]),
);
const TASK_TYPE: Param = opt(
    "type",
    Kind::Choice(&["epic", "feature", "enhancement", "bug", "task"]),
);
const PRIORITY: Param = opt("priority", Kind::Choice(&["high", "medium", "low", "none"]));

impl Op {
    /// False for a command that is known to be newer than this CLI. One that is missing although
    /// this says true has been renamed.
    pub fn exists_in(self, version: &Version) -> bool {
        self.spec().since.reached_by(version)
    }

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
                opt("paused-timeout", Kind::Duration).since(Release(2, 0, 21)),
            )
            .via(Route::NamedRegion)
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
            .via(Route::NamedRegion)
            .creating(Resource::Sandbox)
            .uploading(),
            Op::Get => spec!("cloud sandbox get", SANDBOX),
            Op::List => spec!(
                "cloud sandbox list",
                opt("name", Kind::Text),
                SANDBOX_STATUS,
                LIMIT,
                OFFSET,
                SORT,
                DIRECTION
            )
            .via(Route::Org)
            .needs(ORG_READ),
            Op::Delete => spec!("cloud sandbox delete", SANDBOX).confirmed(),
            Op::Pause => spec!("cloud sandbox pause", SANDBOX),
            Op::Resume => spec!("cloud sandbox resume", SANDBOX),
            Op::Env => spec!(
                "cloud sandbox env",
                SANDBOX,
                arg("set", Kind::Assignment).optional().many(),
                opt("delete", Kind::Text).many()
            ),
            Op::Stats => spec!("cloud sandbox stats")
                .via(Route::DefaultRegion)
                .needs(ORG_READ),
            Op::Events => spec!("cloud sandbox events", SANDBOX, LIMIT, switch("reverse"))
                .via(Route::SandboxInOrg),
            Op::Exec => spec!("cloud sandbox exec", SANDBOX, ARGV, TIMEOUT),
            Op::RuntimeList => spec!("cloud sandbox runtime list", LIMIT, OFFSET)
                .via(Route::DefaultRegion)
                .needs(ORG_READ),
            Op::ExecutionGet => spec!(
                "cloud sandbox execution get",
                arg("execution", Kind::ExecutionId)
            )
            .via(Route::DefaultRegion),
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
            Op::CheckpointDelete => {
                spec!("cloud sandbox checkpoint delete", SANDBOX, CHECKPOINT).confirmed()
            }
            Op::SnapshotCreate => spec!(
                "cloud sandbox snapshot create",
                SANDBOX,
                NAME,
                opt("tag", Kind::Text),
                DESCRIPTION
            )
            .via(Route::SandboxInOrg)
            .creating(Resource::Snapshot),
            Op::SnapshotList => spec!(
                "cloud sandbox snapshot list",
                opt("sandbox", Kind::SandboxId),
                LIMIT,
                OFFSET,
                SORT,
                DIRECTION
            )
            .via(Route::DefaultRegion),
            Op::SnapshotGet => {
                spec!("cloud sandbox snapshot get", SNAPSHOT).via(Route::DefaultRegion)
            }
            Op::SnapshotTag => spec!(
                "cloud sandbox snapshot tag",
                SNAPSHOT,
                arg("tag", Kind::Text).optional(),
                switch("clear")
            )
            .via(Route::DefaultRegion),
            Op::SnapshotDelete => spec!("cloud sandbox snapshot delete", SNAPSHOT)
                .via(Route::DefaultRegion)
                .confirmed(),
            Op::JobCreate => spec!("cloud sandbox job create", SANDBOX, ARGV),
            Op::JobGet => spec!("cloud sandbox job get", SANDBOX, JOB),
            Op::JobList => spec!("cloud sandbox job list", SANDBOX, LIMIT),
            Op::JobLogs => spec!("cloud sandbox job logs", SANDBOX, JOB, switch("stderr"))
                .since(Release(1, 0, 64)),
            Op::JobDestroy => spec!("cloud sandbox job destroy", SANDBOX, JOB, switch("force")),
            Op::TaskCreate => spec!(
                "cloud task create",
                arg("title", Kind::Text),
                DESCRIPTION,
                METADATA,
                TASK_TYPE,
                PRIORITY,
                opt("tag", Kind::Text).many(),
                opt("parent-id", Kind::Text),
                opt("created-id", Kind::Text),
                opt("created-name", Kind::Text),
                opt("created-type", Kind::Text),
            )
            .via(Route::DefaultRegion)
            .needs(Access::HostOnly),
            Op::TaskUpdate => spec!(
                "cloud task update",
                TASK,
                opt("title", Kind::Text),
                DESCRIPTION,
                TASK_STATUS,
                PRIORITY,
                METADATA
            )
            .via(Route::DefaultRegion)
            .needs(Access::HostOnly),
            Op::TaskGet => spec!("cloud task get", TASK)
                .via(Route::DefaultRegion)
                .needs(Access::HostOnly),
            Op::TaskList => spec!(
                "cloud task list",
                TASK_TYPE,
                opt("include", Kind::Text).since(Release(2, 0, 21)),
                LIMIT,
                OFFSET
            )
            .via(Route::DefaultRegion)
            .needs(Access::HostOnly),
            Op::RegionList => spec!("cloud region list")
                .via(Route::Account)
                .needs(Access::HostOnly),
            Op::Whoami => spec!("auth whoami")
                .via(Route::Account)
                .needs(Access::HostOnly),
        }
    }
}
