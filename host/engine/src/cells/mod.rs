//! The situations that the command table implies, and which of them a step's calls have reached.
//!
//! A cell is a command and one thing about its call, such as `exec: paused` or `list: limit is large`.

mod options;
mod reached;
mod reasons;

use agentuity::command::{Access, Kind, Op};
use strum::{Display, EnumIter, IntoEnumIterator};

pub use self::reached::Cells;

/// What a sandbox is doing, as far as the calls of one step tell.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Display, EnumIter)]
#[strum(serialize_all = "lowercase")]
pub enum State {
    /// No call has been answered since its create.
    Creating,
    Idle,
    Running,
    /// A pause has been asked for, and no `get` has shown it yet.
    Stopping,
    Paused,
    /// No call has been answered since its resume.
    Resuming,
    Ended,
}

const SNAPSHOT_STATES: [&str; 3] = [UNUSED, IN_USE, DELETED];
const UNUSED: &str = "snapshot is unused";
const IN_USE: &str = "snapshot is in use";
const DELETED: &str = "snapshot is deleted";
const TWICE: &str = "twice at once";
const NAME_REUSED: &str = "name was used before";
const WITH_FILES: &str = "with files";

pub struct Cell {
    pub name: String,
    /// Why no quick check reaches it.
    pub reason: Option<&'static str>,
}

pub fn name(op: Op, aspect: impl std::fmt::Display) -> String {
    format!("{op}: {aspect}")
}

/// The commands that act on a sandbox.
pub fn sandbox_commands() -> impl Iterator<Item = Op> {
    Op::iter().filter(|op| op.spec().param("sandbox").is_some())
}

pub fn all() -> Vec<Cell> {
    let mut all = Vec::new();
    for op in Op::iter().filter(|op| op.spec().access != Access::HostOnly) {
        let spec = op.spec();
        let has = |kind| spec.params.iter().any(|it| it.kind == kind);
        let states = State::iter()
            .filter(|_| has(Kind::SandboxId))
            .map(|it| it.to_string());
        let snapshots = SNAPSHOT_STATES
            .into_iter()
            .filter(|_| has(Kind::SnapshotId));
        let others = snapshots
            .chain((!spec.only_reads).then_some(TWICE))
            .chain(spec.creates.map(|_| NAME_REUSED))
            .chain(spec.api_takes_files.then_some(WITH_FILES));
        for aspect in states
            .chain(others.map(String::from))
            .chain(spec.params.iter().flat_map(options::all_of))
        {
            all.push(Cell {
                reason: reasons::of(op, &aspect),
                name: name(op, aspect),
            });
        }
    }
    all.extend(
        reasons::BEYOND_THE_TABLE
            .iter()
            .map(|&(name, reason)| Cell {
                name: name.to_owned(),
                reason: Some(reason),
            }),
    );
    all
}
