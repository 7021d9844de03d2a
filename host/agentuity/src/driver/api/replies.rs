//! What the service's replies must look like for the CLI to accept them. A shape has the members
//! that the CLI prints or acts on, in the order in which it prints them.

use super::shape::Shape::{self, Any, Flag, List, Number, Object, OneOf, OrNull, Record, Text};

const TEXTS: Shape = List(&Text);
const TEXT_OR_NULL: Shape = OrNull(&Text);
const NAMED: Shape = Object(&[("id", Text), ("name", Text)]);

const SANDBOX_STATUS: Shape = OneOf(&[
    "creating",
    "idle",
    "running",
    "paused",
    "stopping",
    "suspended",
    "terminated",
    "failed",
    "deleted",
]);
const EXECUTION_STATUS: Shape = OneOf(&[
    "queued",
    "running",
    "completed",
    "failed",
    "timeout",
    "cancelled",
]);

pub const NOTHING: Shape = Object(&[]);

pub const REGIONS: Shape = List(&Object(&[("region", Text), ("description", Text)]));

pub const USER: Shape = Object(&[
    ("firstName", Text),
    ("lastName", Text),
    ("organizations", List(&NAMED)),
]);

pub const LOCATION: Shape = Object(&[
    ("id", Text),
    ("name", TEXT_OR_NULL),
    ("region", Text),
    ("status", Text),
    ("orgId", Text),
    ("projectId", TEXT_OR_NULL),
]);

pub const CREATED: Shape = Object(&[
    ("sandboxId", Text),
    ("status", SANDBOX_STATUS),
    ("executionId?", Text),
    ("url?", Text),
    ("stdoutStreamUrl?", Text),
    ("stderrStreamUrl?", Text),
    ("auditStreamUrl?", Text),
]);

pub const SANDBOX: Shape = Object(&[
    ("sandboxId", Text),
    ("name?", Text),
    ("description?", Text),
    ("status", SANDBOX_STATUS),
    ("createdAt", Text),
    ("region?", Text),
    ("runtime?", SANDBOX_RUNTIME),
    ("snapshot?", SANDBOX_ORIGIN),
    ("executions", Number),
    ("stdoutStreamUrl?", Text),
    ("stderrStreamUrl?", Text),
    ("auditStreamId?", Text),
    ("auditStreamUrl?", Text),
    ("dependencies?", TEXTS),
    ("packages?", TEXTS),
    ("metadata?", Record(&Any)),
    (
        "resources?",
        Object(&[("memory?", Text), ("cpu?", Text), ("disk?", Text)]),
    ),
    ("url?", Text),
]);

const SANDBOX_RUNTIME: Shape = Object(&[
    ("id", Text),
    ("name", Text),
    ("iconUrl?", Text),
    ("brandColor?", Text),
    ("tags?", TEXTS),
]);

const SANDBOX_ORIGIN: Shape = Object(&[
    ("id", Text),
    ("name?", Text),
    ("tag?", Text),
    ("fullName?", Text),
    ("public", Flag),
    ("org?", ORG),
    ("user?", PERSON),
]);

const ORG: Shape = Object(&[("id", Text), ("name", Text), ("slug?", TEXT_OR_NULL)]);
const PERSON: Shape = Object(&[
    ("id", Text),
    ("firstName?", TEXT_OR_NULL),
    ("lastName?", TEXT_OR_NULL),
]);

pub const SANDBOX_PROGRESS: Shape =
    Object(&[("sandboxId", Text), ("status", Text), ("exitCode?", Number)]);

pub const SANDBOXES: Shape = Object(&[("sandboxes", List(&LISTED_SANDBOX)), ("total", Number)]);

const LISTED_SANDBOX: Shape = Object(&[
    ("id", Text),
    ("name", TEXT_OR_NULL),
    ("description", TEXT_OR_NULL),
    ("status", Text),
    ("createdAt", TEXT_OR_NULL),
    ("region", TEXT_OR_NULL),
    ("orgId", Text),
    ("orgName", TEXT_OR_NULL),
    ("projectId", TEXT_OR_NULL),
]);

pub const SANDBOXES_OF_SNAPSHOT: Shape =
    Object(&[("sandboxes", List(&SANDBOX)), ("total", Number)]);

pub const PAUSED: Shape = Object(&[
    ("sandboxId", Text),
    ("status", Text),
    ("terminatesAt?", Text),
]);

pub const ENV: Shape = Object(&[("env", Record(&Text))]);

pub const STATS: Shape = Object(&[("services", Object(&[("sandbox?", SANDBOX_STATS)]))]);

const SANDBOX_STATS: Shape = Object(&[
    ("totalActive", Number),
    ("running", Number),
    ("idle", Number),
    ("creating", Number),
    ("totalExecutions", Number),
    ("totalCpuTimeMs", Number),
    ("totalMemoryByteSec", Number),
    ("totalNetworkEgressBytes", Number),
]);

pub const EVENTS: Shape = Object(&[("events", List(&EVENT))]);

const EVENT: Shape = Object(&[
    ("eventId", Text),
    ("sandboxId", Text),
    ("type", Text),
    ("event", Record(&Any)),
    ("createdAt", Text),
]);

pub const RUNTIMES: Shape = Object(&[("runtimes", List(&RUNTIME)), ("total", Number)]);

const RUNTIME: Shape = Object(&[
    ("id", Text),
    ("name", Text),
    ("description?", Text),
    ("iconUrl?", Text),
    ("brandColor?", Text),
    ("url?", Text),
    ("tags?", TEXTS),
    ("requirements?", REQUIREMENTS),
    ("readme?", Text),
]);

const REQUIREMENTS: Shape = Object(&[
    ("memory?", Text),
    ("cpu?", Text),
    ("disk?", Text),
    ("networkEnabled", Flag),
]);

pub const STARTED: Shape = Object(&[("data", STARTED_EXECUTION), ("autoResumed?", Flag)]);

const STARTED_EXECUTION: Shape = Object(&[
    ("executionId", Text),
    ("status", EXECUTION_STATUS),
    ("exitCode?", Number),
    ("stdoutStreamUrl?", Text),
    ("stderrStreamUrl?", Text),
]);

pub const EXECUTION: Shape = Object(&[
    ("executionId", Text),
    ("sandboxId", Text),
    ("status", EXECUTION_STATUS),
    ("command?", TEXTS),
    ("exitCode?", Number),
    ("durationMs?", Number),
    ("startedAt?", Text),
    ("completedAt?", Text),
    ("error?", Text),
    ("stdoutStreamUrl?", Text),
    ("stderrStreamUrl?", Text),
    ("outputTruncated?", Flag),
]);

pub const EXECUTIONS: Shape = Object(&[("executions", List(&EXECUTION))]);

pub const JOB: Shape = Object(&[
    ("jobId", Text),
    ("sandboxId", Text),
    ("command", TEXTS),
    (
        "status",
        OneOf(&["pending", "running", "completed", "failed", "cancelled"]),
    ),
    ("exitCode?", OrNull(&Number)),
    ("startedAt?", TEXT_OR_NULL),
    ("completedAt?", TEXT_OR_NULL),
    ("error?", TEXT_OR_NULL),
    ("stdoutStreamUrl?", TEXT_OR_NULL),
    ("stderrStreamUrl?", TEXT_OR_NULL),
]);

pub const JOBS: Shape = Object(&[("jobs", List(&JOB))]);

pub const FILES: Shape = Object(&[("files", List(&FILE))]);

const FILE: Shape = Object(&[
    ("path", Text),
    ("size", Number),
    ("isDir", Flag),
    ("isSymlink?", Flag),
    ("linkTarget?", Text),
    ("mode", Text),
    ("modTime", Text),
]);

pub const WRITTEN: Shape = Object(&[("data?", Object(&[("filesWritten", Number)]))]);

pub const REMOVED: Shape = Object(&[("found?", Flag)]);

pub const CHECKPOINT: Shape = Object(&[
    ("id", Text),
    ("name", Text),
    ("createdAt", Text),
    ("parent", Text),
]);

pub const CHECKPOINTS: Shape = Object(&[("checkpoints", List(&CHECKPOINT))]);

pub const SNAPSHOT: Shape = Object(&[
    ("snapshotId", Text),
    ("runtimeId?", TEXT_OR_NULL),
    ("name", Text),
    ("fullName?", Text),
    ("description?", TEXT_OR_NULL),
    ("message?", TEXT_OR_NULL),
    ("tag?", TEXT_OR_NULL),
    ("sizeBytes", Number),
    ("fileCount", Number),
    ("parentSnapshotId?", TEXT_OR_NULL),
    ("public?", Flag),
    ("orgName?", Text),
    ("orgSlug?", Text),
    ("org?", OrNull(&ORG)),
    ("user?", OrNull(&PERSON)),
    ("createdAt", Text),
    ("downloadUrl?", Text),
    ("files?", OrNull(&List(&SNAPSHOT_FILE))),
    ("userMetadata?", OrNull(&Record(&Text))),
]);

const SNAPSHOT_FILE: Shape = Object(&[
    ("path", Text),
    ("size", Number),
    ("sha256", Text),
    ("contentType", Text),
    ("mode", Number),
]);

pub const BUILD: Shape = Object(&[("snapshotId", Text), ("uploadUrl", Text)]);

pub const PACKAGES: Shape = Object(&[(
    "invalid",
    List(&Object(&[("package", Text), ("error", Text)])),
)]);

pub const SNAPSHOTS: Shape = Object(&[("snapshots", List(&SNAPSHOT)), ("total", Number)]);

/// The CLI does not check the replies about tasks.
pub const UNCHECKED: Shape = Record(&Any);
