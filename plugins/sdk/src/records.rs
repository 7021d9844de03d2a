//! Typed views of replies.
//!
//! A field is read when it is asked for. If it is missing, and not an `Option`, the step ends as a
//! malformed reply.

use std::fmt;

use crate::{Field, Fields};

macro_rules! records {
    ($(
        $(#[$doc:meta])+
        $record:ident { $($(#[$field_doc:meta])* $method:ident: $type:ty = $path:literal,)* }
    )*) => {$(
        $(#[$doc])+
        #[derive(Clone, PartialEq)]
        pub struct $record(pub(crate) Fields);

        impl $record {
            $(
                #[doc = concat!("`", $path, "`.")]
                $(#[$field_doc])*
                pub fn $method(&self) -> $type {
                    self.0.get($path)
                }
            )*

            /// Every field, by its name in the JSON.
            pub fn fields(&self) -> &Fields {
                &self.0
            }
        }

        impl Field for $record {
            fn read(found: Fields) -> Option<Self> {
                Fields::read(found).map($record)
            }
        }

        impl fmt::Debug for $record {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                self.0.fmt(f)
            }
        }
    )*};
}

records! {
    /// A sandbox, as `get` gives it.
    SandboxInfo {
        id: String = "sandboxId",
        name: String = "name",
        description: Option<String> = "description",
        status: String = "status",
        region: String = "region",
        runtime: String = "runtime.name",
        created_at: String = "createdAt",
        resources: Fields = "resources",
        metadata: Option<Fields> = "metadata",
        /// How many commands it has run.
        executions: u64 = "executions",
    }

    /// A sandbox, as `list` gives it.
    ListedSandbox {
        id: String = "id",
        name: Option<String> = "name",
        description: Option<String> = "description",
        status: String = "status",
        region: Option<String> = "region",
        created_at: Option<String> = "createdAt",
    }

    /// The service's record of a command.
    Execution {
        id: String = "executionId",
        sandbox_id: String = "sandboxId",
        status: String = "status",
        exit_code: Option<i64> = "exitCode",
    }

    /// A command that runs in the background.
    Job {
        id: String = "jobId",
        sandbox_id: String = "sandboxId",
        command: Vec<String> = "command",
        status: String = "status",
        exit_code: Option<i64> = "exitCode",
    }

    /// An entry of a folder's listing.
    ListedFile {
        /// Relative to the listed folder.
        path: String = "path",
        size: u64 = "size",
        is_folder: bool = "isDir",
        mode: String = "mode",
        modified_at: String = "modTime",
        is_link: Option<bool> = "isSymlink",
        link_target: Option<String> = "linkTarget",
    }

    /// What `fs cp` says that it copied.
    Transfer {
        bytes: u64 = "bytesTransferred",
        files: u64 = "filesTransferred",
        folders_created: Option<Vec<String>> = "directoriesCreated",
    }

    /// What `fs rm` or `fs rmdir` says that it did.
    Removal {
        /// CLI 1.x leaves it out.
        found: Option<bool> = "found",
    }

    /// A saved state of one sandbox's files.
    Checkpoint {
        name: String = "name",
        created_at: String = "createdAt",
    }

    /// A saved state that new sandboxes can start from.
    Snapshot {
        id: String = "snapshotId",
        name: String = "name",
        tag: Option<String> = "tag",
        description: Option<String> = "description",
        size_bytes: u64 = "sizeBytes",
        file_count: u64 = "fileCount",
        created_at: String = "createdAt",
    }

    /// Something that happened to a sandbox.
    Event {
        id: String = "eventId",
        sandbox_id: String = "sandboxId",
        kind: String = "type",
        created_at: String = "createdAt",
    }

    /// An image that a sandbox can run.
    Runtime {
        id: String = "id",
        name: String = "name",
    }
}

impl SandboxInfo {
    /// Whether it is `idle` or `running`.
    pub fn is_ready(&self) -> bool {
        Phase::of(&self.status()) == Phase::Ready
    }
}

impl Checkpoint {
    /// `checkpointId` when it is created, and `id` in a listing.
    pub fn id(&self) -> String {
        self.0
            .get::<Option<String>>("checkpointId")
            .unwrap_or_else(|| self.0.get("id"))
    }
}

impl Execution {
    /// Whether its status is final.
    pub fn is_finished(&self) -> bool {
        is_final(&self.status())
    }
}

impl Job {
    /// Whether its status is final.
    pub fn is_finished(&self) -> bool {
        is_final(&self.status())
    }

    /// Whether it has a non-zero exit code or, lacking one, a final status other than `completed`.
    pub fn has_failed(&self) -> bool {
        has_failed(&self.0)
    }
}

fn has_failed(fields: &Fields) -> bool {
    let is_failure = |status: String| is_final(&status) && status != "completed";
    match fields.get::<Option<i64>>("exitCode") {
        Some(code) => code != 0,
        None => fields.get::<Option<_>>("status").is_none_or(is_failure),
    }
}

fn is_final(status: &str) -> bool {
    !matches!(status, "queued" | "pending" | "running")
}

/// A sandbox's status, with the spellings that mean the same taken together.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Phase {
    /// `idle` or `running`.
    Ready,
    /// `paused` or `suspended`.
    Asleep,
    /// `terminated`, `deleted` or `failed`.
    Ended,
    /// On its way to one of the others.
    Changing,
}

impl Phase {
    /// The phase that a status belongs to.
    pub fn of(status: &str) -> Self {
        let mut settled = [Phase::Ready, Phase::Asleep, Phase::Ended].into_iter();
        settled
            .find(|phase| phase.statuses().contains(&status))
            .unwrap_or(Phase::Changing)
    }

    /// The statuses that mean it. `Changing` has no fixed ones.
    pub fn statuses(self) -> &'static [&'static str] {
        match self {
            Phase::Ready => &["idle", "running"],
            Phase::Asleep => &["paused", "suspended"],
            Phase::Ended => &["terminated", "deleted", "failed"],
            Phase::Changing => &[],
        }
    }
}

/// One page of a listing.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Page<T> {
    /// What is on this page.
    pub items: Vec<T>,
    /// How many there are on all pages.
    pub total: u64,
}

impl<T: Field> Page<T> {
    pub(crate) fn read(fields: &Fields, key: &str) -> Self {
        Page {
            items: fields.get(key),
            total: fields.get("total"),
        }
    }
}

/// What a command printed, and how it ended. From `exec` or `run`.
#[derive(Clone)]
pub struct Output {
    pub(crate) fields: Fields,
    pub(crate) process_status: Option<i32>,
    pub(crate) duration: std::time::Duration,
}

impl Output {
    /// The execution's id. `run` has none.
    pub fn execution_id(&self) -> String {
        self.fields.get("executionId")
    }

    /// The id of the sandbox that `run` created.
    pub fn sandbox_id(&self) -> String {
        self.fields.get("sandboxId")
    }

    /// Such as `completed` or `timeout`. `run` has none.
    pub fn status(&self) -> Option<String> {
        self.fields.get("status")
    }

    /// Whether the reply came after the command's end.
    pub fn is_finished(&self) -> bool {
        self.status().is_none_or(|status| is_final(&status))
    }

    /// As [`Job::has_failed`].
    pub fn has_failed(&self) -> bool {
        has_failed(&self.fields)
    }

    /// The exit code in the reply.
    pub fn exit_code(&self) -> Option<i64> {
        self.fields.get("exitCode")
    }

    /// The exit status of the CLI itself.
    pub fn process_status(&self) -> Option<i32> {
        self.process_status
    }

    /// Standard output, or both streams if the service does not keep them apart.
    pub fn stdout(&self) -> String {
        self.fields
            .get::<Option<String>>("stdout")
            .unwrap_or_else(|| self.combined())
    }

    /// Standard error, if the service keeps it apart.
    pub fn stderr(&self) -> Option<String> {
        self.fields.get("stderr")
    }

    /// Both streams, in no fixed order.
    pub fn combined(&self) -> String {
        self.fields.get("output")
    }

    /// Whether the service says that it cut the output short.
    pub fn is_truncated(&self) -> bool {
        self.fields.get::<Option<bool>>("outputTruncated") == Some(true)
    }

    /// Whether the service says that it woke the sandbox for this command.
    pub fn woke_sandbox(&self) -> bool {
        self.fields.get::<Option<bool>>("autoResumed") == Some(true)
    }

    /// How long the call took, as the host measured it.
    pub fn duration(&self) -> std::time::Duration {
        self.duration
    }

    /// Every field, by its name in the JSON.
    pub fn fields(&self) -> &Fields {
        &self.fields
    }
}

impl fmt::Debug for Output {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.fields.fmt(f)
    }
}
