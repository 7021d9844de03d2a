//! Why the full pass leaves a cell out. A test fails on a cell that it leaves out with no reason.

use agentuity::command::Op::{self, *};

const NOTHING_YET: &[Op] = &[
    FsRm,
    FsRmdir,
    FsCpOut,
    CheckpointRestore,
    CheckpointDelete,
    JobGet,
    JobLogs,
    JobDestroy,
];
const CREATES: &[Op] = &[Create, Run];
const ANY: &[Op] = &[];

/// The commands, the aspects, and the reason.
#[rustfmt::skip]
const REASONS: &[(&[Op], &[&str], &str)] = &[
    (NOTHING_YET, &["creating"], "A new sandbox has nothing yet for the command to name"),
    (ANY, &["name is left out"], "The host names all that is created, so that it can find it again"),
    (
        CREATES,
        &["memory is left out", "cpu is left out", "disk is left out", "timeout is left out", "idle-timeout is left out", "paused-timeout is left out"],
        "The host always sets it, to bound what a sandbox can cost",
    ),
    (CREATES, &["network is given"], "Only the host's own sandbox gets the network, which F7 tests"),
    (ANY, &["runtime is long"], "The host takes only the runtimes that the service lists"),
    (&[Create], &["idle-timeout is short", "paused-timeout is short"], "It would end the sandbox before a call could see it. D11 and D12 use 30 s"),
    (&[SnapshotGet, SnapshotTag, SnapshotDelete], &["snapshot is a name", "snapshot is a name and a tag"], "The command takes only an id"),
    (ANY, &["dependency is many", "dependency is long"], "Each package is really installed, and none has so long a name"),
    (ANY, &["as-text is given"], "Only the CLI has a text form, which K5.text tests"),
    (&[Create], &["port is small"], "The CLI and the SDK refuse a port below 1024 themselves"),
    (&[Fetch], &["creating", "stopping", "paused", "resuming"], "No source says what a sandbox's URL answers then"),
    (ANY, &["sandbox is a name"], "The API documents only ids. A name is tried with `get` alone, where it can harm no other sandbox"),
];

/// The cells that no row of the command table implies.
#[rustfmt::skip]
pub const BEYOND_THE_TABLE: &[(&str, &str)] = &[
    ("idle timer: idle", "Slow: D11.idle"),
    ("idle timer: running", "Slow: D11.in-use and D13.running"),
    ("idle timer: paused", "Slow: D13.paused"),
    ("idle timer: resuming", "Slow: D11.idle and D13.restarted"),
    ("idle timer: with a job", "No source says whether a job keeps a sandbox awake"),
    ("paused timer: idle", "Slow: D12.never-paused"),
    ("paused timer: paused", "Slow: D12.left-paused"),
    ("paused timer: resuming", "Slow: D12.resumed-in-time and D12.paused-again"),
    ("create: name is in use", "The host knows what it has to delete by its name, so no two live things share one"),
    ("create: snapshot is a tag", "A bare tag could name someone else's snapshot"),
    ("create: a first command", "No flag has it, and no source says what it does to an interactive sandbox"),
    ("create: a time-out for all commands", "No flag has it, and no source says which commands it holds for"),
    ("exec: stdin", "Neither the CLI nor the SDK has it"),
    ("exec: its own output streams", "No flag has it, and no source says how such a stream is made"),
];

pub fn of(op: Op, aspect: &str) -> Option<&'static str> {
    let applies = |(ops, aspects, _): &&(&[Op], &[&str], _)| {
        (ops.is_empty() || ops.contains(&op)) && aspects.contains(&aspect)
    };
    REASONS.iter().find(applies).map(|(.., reason)| *reason)
}
