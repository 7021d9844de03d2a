//! Behaviours: things that a correct service may or may not do. None may be reported as a bug.

use std::time::Duration;

use serde_json::Value;
use sha2::{Digest, Sha256};
use strum::{EnumIter, EnumMessage, EnumString, IntoEnumIterator, IntoStaticStr};

use super::limits::LAG;
use super::support::unknown_name;

/// Each doc comment is the description that `--list` prints.
#[derive(Debug, Clone, Copy, PartialEq, Eq, EnumIter, EnumMessage, EnumString, IntoStaticStr)]
#[strum(serialize_all = "kebab-case")]
pub enum Behaviour {
    /// Standard output and standard error share one stream
    CombinedStreams,
    /// An execution that exits with a non-zero code is `failed`, not `completed`
    FailedOnNonZero,
    /// An execution that timed out has exit code 124, not none
    TimeoutExitCode,
    /// A program that does not exist gives `failed` and an error, not exit code 127
    UnknownCommandFails,
    /// An execution's output is cut after 5,000 lines, and flagged
    TruncatesOutput,
    /// A new sandbox is `creating` for a moment; calls wait for it
    CreatingFirst,
    /// A paused sandbox is `suspended`
    Suspended,
    /// A sandbox is `stopping` for a moment after pause; calls wait for it
    SlowPause,
    /// File and env calls on a paused sandbox answer 409
    PausedRefusesCalls,
    /// File and env calls on a paused sandbox resume it
    PausedWakesOnCalls,
    /// A paused sandbox must be resumed before it can be deleted
    PausedRefusesDelete,
    /// Pausing, resuming or deleting a second time is an error
    RepeatsRefused,
    /// A deleted sandbox answers 404, not `terminated`
    ForgetsDeleted,
    /// `get` calls a deleted sandbox `deleted`, not `terminated`
    StatusDeleted,
    /// Ended sandboxes stay in the unfiltered listing
    ListsDeleted,
    /// Listings of sandboxes and snapshots are a moment behind
    LaggingLists,
    /// `list --name` matches the whole name, not a part
    NameFilterExact,
    /// Removing a missing path is an error, not `found: false`
    RmMissingErrors,
    /// Copying into a missing folder is an error
    CpNoParents,
    /// Making a folder that exists is an error without `--parents`
    MkdirExistingErrors,
    /// Making a folder always makes its parents
    MkdirMakesParents,
    /// Listing a folder includes all that is below it
    LsRecursive,
    /// Listing a folder leaves out names that start with a dot
    LsHidesDotfiles,
    /// Every file error has status 400
    FileErrorsAlike,
    /// The file API takes relative paths from `/home/agentuity/app`
    RelativeToApp,
    /// A new home holds a `.env` with a value that looks like a secret
    DotEnv,
    /// Each command gets an empty `/tmp`, and the file API serves only the home
    TmpNotKept,
    /// Setting variables returns only those that were set
    EnvReturnsChanges,
    /// Variable names must be letters, digits and `_`
    StrictEnvNames,
    /// Checkpoint names must be letters, digits, `.`, `_` and `-`
    StrictCheckpointNames,
    /// Restoring a checkpoint also restores the variables
    RestoreResetsEnv,
    /// Restoring a checkpoint drops the later ones
    RestoreDropsLater,
    /// The runtime `node:22` is not offered (not in `mixed`: it holds for the whole service)
    RuntimeMissing,
    /// Deleting a checkpoint or snapshot answers 204, which the CLI rejects (not in `all` or `mixed`)
    #[strum(serialize = "delete-204")]
    Delete204,
    /// The shell and its tools are BusyBox's, which must be installed (not in `all` or `mixed`)
    Busybox,
    /// As `busybox`, with none of the tools that POSIX lacks (not in `all` or `mixed`)
    PosixOnly,
}

/// The CLI fails under the first, and the others need BusyBox.
const ONLY_BY_NAME: [Behaviour; 3] = [
    Behaviour::Delete204,
    Behaviour::Busybox,
    Behaviour::PosixOnly,
];

const ALL: &str = "all";
const MIXED: &str = "mixed";

/// The names and descriptions of all that `--behaviour` takes.
pub fn catalogue() -> impl Iterator<Item = (&'static str, &'static str)> {
    let groups = [
        (
            ALL,
            "Every behaviour but delete-204, busybox and posix-only",
        ),
        (
            MIXED,
            "Each sandbox gets its own subset, derived from the request that created it",
        ),
    ];
    let each = Behaviour::iter().map(|it| (it.into(), it.get_documentation().unwrap_or_default()));
    groups.into_iter().chain(each)
}

/// A set of behaviours.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Behaviours {
    bits: u64,
    mixed: bool,
}

impl Behaviours {
    pub fn parse<S: AsRef<str>>(names: &[S]) -> Result<Self, String> {
        let mut set = Self::default();
        for name in names.iter().map(AsRef::as_ref) {
            match (name, name.parse::<Behaviour>()) {
                (ALL, _) => set.bits |= all_but(&ONLY_BY_NAME),
                (MIXED, _) => set.mixed = true,
                (_, Ok(behaviour)) => set.bits |= 1 << behaviour as u32,
                _ => return Err(unknown_name("behaviour", name, catalogue().map(|it| it.0))),
            }
        }
        Ok(set)
    }

    pub fn has(self, behaviour: Behaviour) -> bool {
        self.bits & (1 << behaviour as u32) != 0
    }

    pub fn listing_lag(self) -> Duration {
        if self.has(Behaviour::LaggingLists) {
            LAG
        } else {
            Duration::ZERO
        }
    }

    pub fn names(self) -> Vec<&'static str> {
        Behaviour::iter()
            .filter(|it| self.has(*it))
            .map(Into::into)
            .collect()
    }

    /// The behaviours of the sandbox that `request` creates.
    pub fn for_sandbox(self, request: &Value) -> Self {
        if !self.mixed {
            return self;
        }
        // fuzz-host puts the time in a sandbox's name and the seed in its description. Going by the
        // description gives a repeated seed the same behaviours.
        let label = request.get("description").unwrap_or(&request["name"]);
        let (runtime, resources) = (&request["runtime"], &request["resources"]);
        let digest = Sha256::digest(format!("{label}{runtime}{resources}"));
        let drawn = u64::from_be_bytes(std::array::from_fn(|index| digest[index]));
        let allowed = all_but(&ONLY_BY_NAME) & all_but(&[Behaviour::RuntimeMissing]);
        Self {
            bits: self.bits | (drawn & allowed),
            mixed: false,
        }
    }
}

fn all_but(left_out: &[Behaviour]) -> u64 {
    Behaviour::iter()
        .filter(|it| !left_out.contains(it))
        .fold(0, |bits, it| bits | 1 << it as u32)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn all_leaves_out_only_the_204_reply_and_the_other_images() {
        let all = Behaviours::parse(&["all"]).unwrap();
        let off: Vec<_> = Behaviour::iter().filter(|it| !all.has(*it)).collect();
        assert_eq!(
            off,
            [
                Behaviour::Delete204,
                Behaviour::Busybox,
                Behaviour::PosixOnly
            ]
        );
    }

    #[test]
    fn mixed_follows_the_description_and_not_the_name() {
        let mixed = Behaviours::parse(&["mixed"]).unwrap();
        let of = |name, seed| mixed.for_sandbox(&json!({"name": name, "description": seed}));
        assert_eq!(of("a", "seed 1"), of("b", "seed 1"));
        assert_ne!(of("a", "seed 1"), of("a", "seed 2"));
    }

    #[test]
    fn a_misspelt_name_is_answered_with_the_nearest() {
        let message = Behaviours::parse(&["dotenv"]).unwrap_err();
        assert!(message.contains("`dot-env`"));
    }
}
