//! All that differs between versions of the CLI and of the SDK, as a table of ranges for each.
//!
//! To support a new version, add it to [`TESTED`], end the range of each quirk that it has fixed,
//! and add a row for each that it brings.

use std::ops::Range;

use semver::Version;

use self::Quirk::*;
use crate::command::{Call, Download, Op};

const OLDEST: Version = Version::new(0, 0, 0);
const V1_0_54: Version = Version::new(1, 0, 54);
const V1_0_64: Version = Version::new(1, 0, 64);
const V2_0_21: Version = Version::new(2, 0, 21);
const UNFIXED: Version = Version::new(u64::MAX, 0, 0);

/// The versions that the command table is tested with.
pub static TESTED: [Version; 3] = [V1_0_54, V1_0_64, V2_0_21];

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Quirk {
    NoCommand(Op),
    /// The option only tunes a call, so the call is sent without it.
    NoOption(Op, &'static str),
    /// How the CLI's own schema differs from a command's row, or from one option in it.
    Changed(Op, Option<&'static str>, String),
    /// It asks the main API where a sandbox is before every call, even for one that it created.
    LooksUpEveryTime,
    /// A recursive copy joins each line that `find` prints inside the sandbox to a local folder,
    /// `..` and all.
    UnsafeTreeDownload,
    /// `exec` exits with 0 whatever its command does.
    ExitStatusAlwaysZero,
    /// It reads its profile from the home alone, so it cannot be given another.
    IgnoresConfigDir,
    /// A bug of the client, by the bundled action that shows it and the label of its failure.
    /// docs/cli-bugs.md shows how to see each without fuzz-host.
    Bug(&'static str, &'static str),
}

/// Each range starts at the first version with the quirk, and ends at the first without it.
#[rustfmt::skip]
static QUIRKS: &[(Range<Version>, Quirk)] = &[
    (OLDEST..V1_0_64, NoCommand(Op::JobLogs)),
    (V1_0_54..V1_0_64, ExitStatusAlwaysZero),
    (OLDEST..V2_0_21, NoOption(Op::Create, "paused-timeout")),
    (OLDEST..V2_0_21, NoOption(Op::TaskList, "include")),
    (OLDEST..V2_0_21, NoOption(Op::TaskList, "created-id")),
    (OLDEST..V2_0_21, NoOption(Op::TaskList, "deleted")),
    (OLDEST..V2_0_21, LooksUpEveryTime),
    (OLDEST..V2_0_21, UnsafeTreeDownload),
    (OLDEST..V2_0_21, IgnoresConfigDir),
    (OLDEST..UNFIXED, Bug("I1", "a character that is printed in two pieces is damaged")),
    (OLDEST..UNFIXED, Bug("I2", "fs ls exits 0 and prints nothing")),
    (OLDEST..UNFIXED, Bug("I3", "fs ls prints a stack trace")),
    (OLDEST..UNFIXED, Bug("I4", "`exec` prints an error as text despite --json")),
    (OLDEST..UNFIXED, Bug("I5", "an error's `exitCode` is not the CLI's exit status")),
    (OLDEST..UNFIXED, Bug("I6", "`env` drops a variable named `__proto__` without a word")),
    (OLDEST..UNFIXED, Bug("I7", "`fs cp --recursive` leaves out a link without a word")),
    (OLDEST..UNFIXED, Bug("I8", "`fs cp` says that it created a folder that already existed")),
    (OLDEST..UNFIXED, Bug("I9", "`snapshot create` refuses a tag that the rule in its message allows")),
    (V1_0_64..UNFIXED, Bug("I10", "`job logs --json` prints neither one JSON document nor one to a line")),
    (V2_0_21..UNFIXED, Bug("I11", "`fs cp --recursive` fails on an absolute link, and does not name it")),
    (V2_0_21..UNFIXED, Bug("I12", "`fs cp --recursive` to `/` writes somewhere else")),
    (OLDEST..UNFIXED, Bug("I13", "`fs cp --recursive` leaves out an empty folder without a word")),
    (V2_0_21..UNFIXED, Bug("I14", "`fs cp --recursive` cannot copy out an empty folder")),
    (V2_0_21..UNFIXED, Bug("I15", "`fs cp --recursive` cannot copy out a link to a link")),
    (V2_0_21..UNFIXED, Bug("I16", "`fs cp --recursive` cannot copy out a name with a colon")),
    (OLDEST..UNFIXED, Bug("I17", "`create --metadata` rounds a large number without a word")),
    (OLDEST..UNFIXED, Bug("I18", "`snapshot tag --clear` ignores a tag that it is given")),
    (V1_0_64..UNFIXED, Bug("I19", "`job logs` gives the time of reading as a line's `timestamp`")),
    (V1_0_64..UNFIXED, Bug("I20", "`job logs` waits for a job's end, and then calls it running")),
    (OLDEST..UNFIXED, Bug("I21", "`create` exits with 0 for a package that does not exist")),
    (OLDEST..UNFIXED, Bug("I22", "`snapshot build` keeps a folder that is excluded by its name")),
    (OLDEST..UNFIXED, Bug("I23", "`snapshot build --env` changes a value that has `$&` in it")),
    (OLDEST..UNFIXED, WAITS_FOR_STDIN),
];

/// The same for `SandboxClient`, whose package has the CLI's version numbers.
static SDK_QUIRKS: &[(Range<Version>, Quirk)] = &[
    (OLDEST..UNFIXED, WAITS_FOR_STDIN),
    (
        OLDEST..UNFIXED,
        Bug("K7", "`execute` of the SDK drops `autoResumed`"),
    ),
];

/// The CLI has it from the SDK.
const WAITS_FOR_STDIN: Quirk = Bug("K4", "`run` does not end while its stdin is open");

/// Whether some version has a known bug with this label, which another action than this one shows.
pub fn is_bug_of_another_action(action: &str, label: &str) -> bool {
    let mut quirks = QUIRKS.iter().map(|(_, quirk)| quirk);
    quirks.any(|quirk| matches!(quirk, Bug(id, text) if *text == label && *id != action))
}

impl Quirk {
    pub(crate) fn mismatch(&self) -> Option<String> {
        match self {
            Changed(op, _, how) => Some(format!("`agentuity {}` {how}", op.spec().words)),
            _ => None,
        }
    }
}

/// The quirks of one version. The default has none.
#[derive(Debug, Default)]
pub struct Quirks(Vec<Quirk>);

impl Quirks {
    pub fn of(version: &Version) -> Self {
        Quirks::in_table(QUIRKS, version)
    }

    pub(crate) fn of_sdk(version: &Version) -> Self {
        Quirks::in_table(SDK_QUIRKS, version)
    }

    fn in_table(table: &[(Range<Version>, Quirk)], version: &Version) -> Self {
        let release = Version::new(version.major, version.minor, version.patch);
        let rows = table.iter().filter(|(range, _)| range.contains(&release));
        Quirks(rows.map(|(_, quirk)| quirk.clone()).collect())
    }

    pub(crate) fn extend(&mut self, more: Vec<Quirk>) {
        self.0.extend(more);
    }

    pub(crate) fn looks_up_every_time(&self) -> bool {
        self.0.contains(&LooksUpEveryTime)
    }

    /// The same label from another action does not count, since the service may be its cause.
    pub fn has_bug(&self, action: &str, label: &str) -> bool {
        self.0
            .iter()
            .any(|quirk| matches!(quirk, Bug(id, text) if (*id, *text) == (action, label)))
    }

    /// The names of those that an action may have to work around. The WIT lists them.
    pub fn names(&self) -> Vec<String> {
        let name = |quirk: &Quirk| match quirk {
            NoOption(_, option) => Some(format!("no-{option}")),
            UnsafeTreeDownload => Some("unsafe-tree-download".to_owned()),
            ExitStatusAlwaysZero => Some("exit-status-always-zero".to_owned()),
            NoCommand(_) | Changed(..) | LooksUpEveryTime | IgnoresConfigDir | Bug(..) => None,
        };
        self.0.iter().filter_map(name).collect()
    }

    pub(crate) fn lacks_command(&self, op: Op) -> bool {
        self.0.contains(&NoCommand(op))
    }

    pub(crate) fn lacks_option(&self, op: Op, name: &'static str) -> bool {
        self.0.contains(&NoOption(op, name))
    }

    /// How the CLI differs from every tested one in what this call needs, if it does.
    pub fn change_for(&self, call: &Call) -> Option<String> {
        let is_in_the_way = |quirk: &&Quirk| match quirk {
            Changed(op, option, _) => {
                *op == call.op && option.is_none_or(|it| call.uses_option(it))
            }
            _ => false,
        };
        self.0.iter().find(is_in_the_way)?.mismatch()
    }

    /// Why the call is not sent, as the end of a sentence about the CLI.
    pub(crate) fn objection(&self, call: &Call) -> Option<String> {
        let op = call.op;
        if self.lacks_command(op) {
            return Some(format!("has no `{op}`"));
        }
        if call.get("profile").is_some() && self.0.contains(&IgnoresConfigDir) {
            return Some("cannot be given another profile".to_owned());
        }
        if let Some(mismatch) = self.change_for(call) {
            return Some(format!("has changed: {mismatch}"));
        }
        (call.download() == Download::Tree && self.0.contains(&UnsafeTreeDownload)).then(|| {
            format!("lets the sandbox choose where a recursive `{op}` writes on this machine")
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_bug_is_known_for_its_own_action_and_for_every_version_in_its_range() {
        let label = "`job logs --json` prints neither one JSON document nor one to a line";
        let is_known = |action, label, version: &str| {
            Quirks::of(&version.parse().unwrap()).has_bug(action, label)
        };
        for version in ["1.0.64", "2.0.21", "2.0.21-beta", "3.1.9"] {
            assert!(is_known("I10", label, version), "{version}");
        }
        assert!(!is_known("I10", label, "1.0.54"));
        assert!(!is_known("I10", "another label", "2.0.21") && !is_known("A1", label, "2.0.21"));
    }
}
