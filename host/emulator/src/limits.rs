//! Every bound of the emulator, with its reason.

use std::time::Duration;

const MIB: u64 = 1 << 20;

/// The longest that a command may run. No test uses a sandbox for longer.
pub const COMMAND_TIME: Duration = Duration::from_secs(20 * 60);
/// Memory of one command with all its children, whatever larger amount the sandbox asked for.
pub const MEMORY_BYTES: u64 = 1024 * MIB;
/// Home and `/tmp` of one sandbox together, whatever larger amount it asked for.
pub const DISK_BYTES: u64 = 1024 * MIB;
/// Less memory or disk than this could not start a shell, so it is refused.
pub const SMALLEST_RESOURCE_BYTES: u64 = 16 * MIB;
/// Size of `/dev/shm`, and of `/tmp` where that is not kept. Both are the host's memory.
pub const TMPFS_BYTES: u64 = 64 * MIB;
/// Processes and threads of one command: plenty for a pipeline, harmless as a fork bomb.
pub const PROCESSES: u32 = 256;
/// Open files of one process, as on a stock Linux.
pub const OPEN_FILES: u32 = 1024;
/// How often a running command's memory and disk are measured. Most commands end sooner.
pub const WATCH_INTERVAL: Duration = Duration::from_millis(100);
/// How long a job may take to exit after SIGTERM, and how long a dead command's pipes are read.
pub const GRACE: Duration = Duration::from_secs(2);
/// Linux refuses a longer argument or variable.
pub const ARGUMENT_BYTES: usize = 128 * 1024 - 1;
/// All variables of a sandbox, leaving half of Linux's 2 MiB for a command's arguments.
pub const ENV_BYTES: usize = MIB as usize;

/// One output stream. The rest is dropped, and the execution says so.
pub const STREAM_BYTES: usize = 16 * MIB as usize;
/// Where the `truncates-output` behaviour cuts a stream.
pub const TRUNCATED_LINES: usize = 5_000;
/// Output that is kept, for each of: a sandbox's past executions, its past jobs, all ended sandboxes.
pub const KEPT_OUTPUT_BYTES: usize = 48 * MIB as usize;
/// Executions, jobs and events that a sandbox remembers: one page of the largest size.
pub const HISTORY: usize = PAGE_MAX;
/// Jobs running at once in one sandbox, each with a command's allowance of memory.
pub const RUNNING_JOBS: usize = 16;
/// Standard input streams, which `sandbox run` creates before its sandbox.
pub const PENDING_INPUTS: usize = 128;
/// Snapshots whose build has started and not finished. Each may hold an image.
pub const PENDING_BUILDS: usize = 128;

/// Sandboxes that have not ended, and likewise snapshots: far more than a campaign needs.
pub const LIVE_RESOURCES: usize = 2_000;
/// Ended sandboxes that can still be looked up. Few, so that memory does not grow in a campaign.
pub const ENDED_SANDBOXES: usize = 256;
/// Checkpoints of one sandbox.
pub const CHECKPOINTS: usize = 100;
/// All checkpoints and snapshots together.
pub const IMAGE_BYTES: u64 = 8 * 1024 * MIB;
/// Entries of one listing, archive or checkpoint, which are held in memory.
pub const TREE_ENTRIES: usize = 100_000;
/// Links followed in one path, as in Linux.
pub const LINK_HOPS: usize = 40;
/// The idle time-out of a sandbox that names none.
pub const DEFAULT_IDLE: Duration = Duration::from_secs(60 * 60);

/// One request body: a 64 MiB file in base64, and a margin.
pub const BODY_BYTES: usize = 96 * MIB as usize;
/// The longest long poll, which is what the CLI asks for.
pub const LONG_POLL: Duration = Duration::from_secs(5 * 60);
/// The service's documented page sizes.
pub const PAGE_DEFAULT: usize = 50;
pub const PAGE_MAX: usize = 100;
/// The service's documented limits on a task.
pub const TASK_TITLE_CHARS: usize = 1_024;
pub const TASK_DESCRIPTION_CHARS: usize = 65_536;
/// Tasks kept. They are all rewritten to their file at each change.
pub const TASKS: usize = 10_000;
/// Requests in the log, and how much of each body it keeps.
pub const LOGGED_REQUESTS: usize = 1_000;
pub const LOGGED_BODY_BYTES: usize = 256 * 1024;

/// How long the slow and lagging behaviours take: long enough to trip a client that does not
/// wait, and short enough not to slow down thousands of runs.
pub const LAG: Duration = Duration::from_millis(300);
