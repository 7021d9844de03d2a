//! The command table. A command's row holds all that fuzz-host knows about it, and what has no
//! row cannot be sent.

use strum::{Display, EnumIter, EnumString};

use super::spec::{
    Access, Cost, Drivers, Grant, Kind, Param, Prints, Resource, Route, Spec, Transfer, arg,
    caller, command, field, opt, size, switch,
};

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
    Fetch,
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
    #[strum(serialize = "snapshot build")]
    SnapshotBuild,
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

/// A row: the CLI's words, the parameters, and the fields in which it differs from [`command`].
macro_rules! row {
    ($words:literal [$($param:expr),* $(,)?] $($field:ident: $value:expr),* $(,)?) => {
        Spec { $($field: $value,)* ..command($words, const { &[$($param),*] }) }
    };
}

const CREATE: Access = Access::With(Grant::Create);
const ORG_READ: Access = Access::With(Grant::OrgRead);

const SANDBOX: Param = arg("sandbox", Kind::SandboxId).called("sandboxId");
const SNAPSHOT: Param = arg("snapshot", Kind::SnapshotId).called("snapshotId");
const CHECKPOINT: Param = arg("checkpoint", Kind::Checkpoint).called("checkpointId");
const JOB: Param = arg("job", Kind::JobId).called("jobId");
const TASK: Param = arg("task", Kind::TaskId).called("id");
const PATH: Param = arg("path", Kind::RemotePath);
const ARGV: Param = arg("argv", Kind::Argument).called("command").many();
const NAME: Param = opt("name", Kind::OwnName);
const DESCRIPTION: Param = opt("description", Kind::Text);
const RUNTIME: Param = opt("runtime", Kind::Text);
const MEMORY: Param = size("memory", "500Mi", "1Gi");
const CPU: Param = size("cpu", "500m", "1000m");
const DISK: Param = size("disk", "1Gi", "2Gi");
const NETWORK: Param = switch("network").needs(Access::With(Grant::Network));
const ENV: Param = opt("env", Kind::Assignment).many();
const FROM_SNAPSHOT: Param = opt("snapshot", Kind::SnapshotId);
const DEPENDENCY: Param = opt("dependency", Kind::Text).many();
const PORT: Param = opt("port", Kind::Number)
    .between(1024.0, 65535.0)
    .needs(Access::With(Grant::Port));
const STDIN: Param = caller("stdin", Kind::Text);
/// How long stdin stays open and silent, before it gives its text and ends.
const STDIN_AFTER: Param = caller("stdin-after", Kind::Duration).costs(Cost::Wait);
const READ_AFTER: Param = caller("read-after", Kind::Duration)
    .costs(Cost::Wait)
    .through(Drivers::NotCli);
const ABORT_AFTER: Param = caller("abort-after", Kind::Duration)
    .costs(Cost::Wait)
    .through(Drivers::NotCli);
/// Leaves out `--json`.
const AS_TEXT: Param = caller("as-text", Kind::Switch).through(Drivers::CliOnly);
/// A client that has never met the sandbox, and is told neither its org nor its region. Only a
/// command that names a sandbox may have this, since anything else could land in another org.
const PROFILE: Param = caller("profile", Kind::Choice(&["empty", "other-org"]));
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
    pub const fn spec(self) -> Spec {
        use Route::{Account, DefaultRegion, NamedRegion, Org, SandboxInOrg};
        match self {
            Op::Create => row! {
                "cloud sandbox create" [
                    NAME, DESCRIPTION, RUNTIME, MEMORY, CPU, DISK, NETWORK, ENV, FROM_SNAPSHOT, METADATA,
                    opt("idle-timeout", Kind::Duration).costs(Cost::IdleTime),
                    opt("paused-timeout", Kind::Duration).costs(Cost::IdleTime), DEPENDENCY, PORT,
                ]
                route: NamedRegion, access: CREATE, creates: Some(Resource::Sandbox),
                makes: Some(Kind::SandboxId), transfer: Transfer::InitialFiles,
            },
            Op::Run => row! {
                "cloud sandbox run" [
                    ARGV, NAME, DESCRIPTION, RUNTIME, MEMORY, CPU, DISK, NETWORK, ENV, FROM_SNAPSHOT,
                    TIMEOUT.costs(Cost::RunTime), DEPENDENCY, STDIN, STDIN_AFTER, ABORT_AFTER,
                ]
                route: NamedRegion, access: CREATE, creates: Some(Resource::Sandbox),
                makes: Some(Kind::SandboxId), transfer: Transfer::InitialFiles,
                runs_command: true, reads_stdin: true,
                area: "Execution",
            },
            Op::Get => row! {
                "cloud sandbox get" [SANDBOX, AS_TEXT, PROFILE]
                only_reads: true,
            },
            Op::List => row! {
                "cloud sandbox list" [
                    opt("name", Kind::Text), SANDBOX_STATUS, LIMIT.between(0.0, f64::MAX),
                    OFFSET.between(0.0, f64::MAX), SORT, DIRECTION,
                ]
                route: Org, access: ORG_READ,
                only_reads: true,
            },
            Op::Delete => row! { "cloud sandbox delete" [SANDBOX] deletes: Some(Kind::SandboxId) },
            Op::Pause => row! { "cloud sandbox pause" [SANDBOX] moves_disk: true },
            Op::Resume => row! { "cloud sandbox resume" [SANDBOX] moves_disk: true },
            Op::Env => row! {
                "cloud sandbox env" [
                    SANDBOX, arg("set", Kind::Assignment).optional().many(), opt("delete", Kind::Text).many(),
                ]
                area: "Environment",
            },
            Op::Stats => row! {
                "cloud sandbox stats" []
                route: DefaultRegion, access: ORG_READ,
                only_reads: true,
            },
            Op::Events => row! {
                "cloud sandbox events" [SANDBOX, LIMIT, switch("reverse")]
                route: SandboxInOrg,
                only_reads: true,
            },
            Op::Exec => row! {
                "cloud sandbox exec" [SANDBOX, ARGV, TIMEOUT, READ_AFTER, ABORT_AFTER, AS_TEXT, PROFILE]
                makes: Some(Kind::ExecutionId), runs_command: true, api_takes_files: true,
                area: "Execution",
            },
            // The page at the URL that `get` gives. A plugin never names a URL itself.
            Op::Fetch => row! {
                "cloud sandbox get" [SANDBOX]
                access: Access::With(Grant::Port), drivers: Drivers::NotCli,
                only_reads: true,
            },
            Op::RuntimeList => row! {
                "cloud sandbox runtime list" [LIMIT, OFFSET]
                route: DefaultRegion, access: ORG_READ,
                only_reads: true,
            },
            Op::ExecutionGet => row! {
                "cloud sandbox execution get" [arg("execution", Kind::ExecutionId).called("executionId")]
                route: DefaultRegion,
                only_reads: true, area: "Execution",
            },
            Op::ExecutionList => row! {
                "cloud sandbox execution list" [SANDBOX, LIMIT, PROFILE]
                lists: Some((Kind::ExecutionId, "executions")),
                only_reads: true, area: "Execution",
            },
            Op::FsLs => row! {
                "cloud sandbox fs ls" [SANDBOX, PATH.optional(), AS_TEXT, PROFILE]
                only_reads: true, area: "Files",
            },
            Op::FsMkdir => row! {
                "cloud sandbox fs mkdir" [SANDBOX, PATH, switch("parents")]
                area: "Files",
            },
            Op::FsRm => row! {
                "cloud sandbox fs rm" [SANDBOX, PATH]
                area: "Files",
            },
            Op::FsRmdir => row! {
                "cloud sandbox fs rmdir" [SANDBOX, PATH, RECURSIVE]
                area: "Files",
            },
            Op::FsCpIn => row! {
                "cloud sandbox fs cp" [SANDBOX.called("source"), PATH.called("source"), RECURSIVE, switch("strict")]
                transfer: Transfer::CopyIn,
                area: "Files",
            },
            Op::FsCpOut => row! {
                "cloud sandbox fs cp" [SANDBOX.called("source"), PATH.called("source"), RECURSIVE]
                transfer: Transfer::CopyOut,
                only_reads: true, area: "Files",
            },
            Op::FsUpload => row! {
                "cloud sandbox fs upload" [SANDBOX, ARCHIVE_PATH, FORMAT]
                transfer: Transfer::ArchiveIn,
                area: "Files",
            },
            Op::FsDownload => row! {
                "cloud sandbox fs download" [SANDBOX, ARCHIVE_PATH, FORMAT]
                transfer: Transfer::ArchiveOut,
                only_reads: true, area: "Files",
            },
            Op::CheckpointCreate => row! {
                "cloud sandbox checkpoint create" [SANDBOX, arg("checkpoint", Kind::NewCheckpoint).called("name")]
                makes: Some(Kind::Checkpoint), moves_disk: true,
                area: "Checkpoint",
            },
            Op::CheckpointList => row! {
                "cloud sandbox checkpoint list" [SANDBOX]
                only_reads: true, area: "Checkpoint",
            },
            Op::CheckpointRestore => row! {
                "cloud sandbox checkpoint restore" [SANDBOX, CHECKPOINT]
                moves_disk: true,
                area: "Checkpoint",
            },
            Op::CheckpointDelete => row! {
                "cloud sandbox checkpoint delete" [SANDBOX, CHECKPOINT]
                deletes: Some(Kind::Checkpoint),
                area: "Checkpoint",
            },
            Op::SnapshotCreate => row! {
                "cloud sandbox snapshot create" [SANDBOX, NAME, opt("tag", Kind::Text), DESCRIPTION]
                route: SandboxInOrg, access: CREATE, creates: Some(Resource::Snapshot),
                makes: Some(Kind::SnapshotId), moves_disk: true,
                area: "Snapshot",
            },
            // Without `--force`, the reply could name someone else's snapshot that has the same content.
            Op::SnapshotBuild => row! {
                "cloud sandbox snapshot build" [
                    Param { required: true, ..field("runtime", Kind::Text) }, field("files", Kind::Pattern).many(),
                    field("variable", Kind::Assignment).many(), field("dependency", Kind::Text).many(),
                    NAME, opt("tag", Kind::Text), DESCRIPTION, ENV,
                ]
                route: NamedRegion, access: CREATE, always: &["force"], creates: Some(Resource::Snapshot),
                makes: Some(Kind::SnapshotId), transfer: Transfer::Build, moves_disk: true,
                area: "Snapshot",
            },
            // No `lists`, which would make the ids the caller's own: a service that ignored the
            // filter would hand a plugin other people's snapshots to delete.
            Op::SnapshotList => row! {
                "cloud sandbox snapshot list" [
                    Param { access_without: ORG_READ, ..opt("sandbox", Kind::SandboxId) },
                    LIMIT, OFFSET, SORT, DIRECTION,
                ]
                route: DefaultRegion,
                only_reads: true, area: "Snapshot",
            },
            Op::SnapshotGet => row! {
                "cloud sandbox snapshot get" [SNAPSHOT]
                route: DefaultRegion,
                only_reads: true, area: "Snapshot",
            },
            Op::SnapshotTag => row! {
                "cloud sandbox snapshot tag" [SNAPSHOT, arg("tag", Kind::Text).optional(), switch("clear")]
                route: DefaultRegion,
                area: "Snapshot",
            },
            Op::SnapshotDelete => row! {
                "cloud sandbox snapshot delete" [SNAPSHOT]
                route: DefaultRegion, deletes: Some(Kind::SnapshotId),
                area: "Snapshot",
            },
            Op::JobCreate => row! {
                "cloud sandbox job create" [SANDBOX, ARGV]
                makes: Some(Kind::JobId),
                area: "Execution",
            },
            Op::JobGet => row! {
                "cloud sandbox job get" [SANDBOX, JOB]
                only_reads: true, area: "Execution",
            },
            Op::JobList => row! {
                "cloud sandbox job list" [SANDBOX, LIMIT.between(1.0, 100.0)]
                lists: Some((Kind::JobId, "jobs")),
                only_reads: true, area: "Execution",
            },
            Op::JobLogs => row! {
                "cloud sandbox job logs" [SANDBOX, JOB, switch("stderr"), switch("follow")]
                prints: Prints::LogThenResult,
                only_reads: true, area: "Execution",
            },
            Op::JobDestroy => row! {
                "cloud sandbox job destroy" [SANDBOX, JOB, switch("force")]
                area: "Execution",
            },
            Op::TaskCreate => row! {
                "cloud task create" [
                    arg("title", Kind::Text), DESCRIPTION, METADATA, Param { required: true, ..TASK_TYPE }, PRIORITY,
                    opt("tag", Kind::Text).many(), opt("parent-id", Kind::Text), opt("created-id", Kind::Text),
                    opt("created-name", Kind::Text), opt("created-type", Kind::Text), opt("assigned-id", Kind::Text),
                ]
                route: DefaultRegion, access: Access::HostOnly, opens_database: true,
            },
            Op::TaskUpdate => row! {
                "cloud task update" [TASK, opt("title", Kind::Text), DESCRIPTION, TASK_STATUS, PRIORITY, METADATA]
                route: DefaultRegion, access: Access::HostOnly, opens_database: true,
            },
            Op::TaskGet => row! {
                "cloud task get" [TASK]
                route: DefaultRegion, access: Access::HostOnly, opens_database: true,
                only_reads: true,
            },
            Op::TaskList => row! {
                "cloud task list" [
                    TASK_TYPE, opt("include", Kind::Text), opt("created-id", Kind::Text),
                    switch("deleted"), LIMIT, OFFSET,
                ]
                route: DefaultRegion, access: Access::HostOnly,
                only_reads: true,
            },
            Op::RegionList => row! {
                "cloud region list" []
                route: Account, access: Access::HostOnly,
                only_reads: true,
            },
            Op::Whoami => row! {
                "auth whoami" []
                route: Account, access: Access::HostOnly, prints: Prints::ResultTwice,
                only_reads: true,
            },
        }
    }
}
