//! Reads files and variables from inside the sandbox, and compares the files with the model.

use std::collections::BTreeMap;
use std::fmt;

use fuzz_host_sdk::{Entry, EntryKind, Failure, Judgement, Kind, Sandbox, Tree, check};

use super::Cause;
use crate::command::{self, quote, sha256};

/// Prints records that end in NUL. Names may hold line feeds, and only GNU's tools can end their
/// own lines otherwise. So `e PATH` and `f PATH` name entries and files, and `s` and `h` then have a
/// line for each: its mode and size, or its hash. `l PATH` is followed by a link's target.
const LIST_FILES: &str = r#"find . ! -name . -exec sh -c 'printf "e %s\0" "$@"; printf "s %s\0" "$(stat -c "%f %s" "$@")"' sh {} +; find . -type f -exec sh -c 'printf "f %s\0" "$@"; printf "h %s\0" "$(sha256sum "$@")"' sh {} +; find . -type l -exec sh -c 'for l do printf "l %s\0%s\0" "$l" "$(readlink "$l")"; done' sh {} +"#;

/// A longer file is looked at by its hash.
const MAX_CAT_BYTES: usize = 160;

const TYPE_BITS: u32 = 0o170_000;
const PERMISSION_BITS: u32 = 0o777;

/// An entry as the sandbox or a download shows it.
#[derive(Clone, PartialEq, Eq)]
pub(super) struct Seen {
    kind: Option<EntryKind>,
    mode: Option<u32>,
    size: usize,
    /// A file's SHA-256, or a link's target.
    identity: String,
}

impl From<&Entry> for Seen {
    fn from(entry: &Entry) -> Self {
        let identity = match entry.kind() {
            EntryKind::File => sha256(entry.content()),
            _ => String::from_utf8_lossy(entry.content()).into_owned(),
        };
        Seen {
            kind: Some(entry.kind()),
            mode: entry.mode(),
            size: entry.content().len(),
            identity,
        }
    }
}

impl fmt::Display for Seen {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.kind {
            Some(EntryKind::File) => write!(
                f,
                "a file of {} bytes (SHA-256 {:.12})",
                self.size, self.identity
            )?,
            Some(EntryKind::Link) => return write!(f, "a link to {:?}", self.identity),
            Some(_) => write!(f, "a folder")?,
            None => write!(f, "a special file")?,
        }
        self.mode
            .map_or(Ok(()), |mode| write!(f, " with mode {mode:04o}"))
    }
}

pub(super) type Files = BTreeMap<String, Seen>;

#[derive(Default)]
pub(super) struct Observed {
    pub files: Files,
    /// What each query expanded to.
    pub values: Vec<String>,
}

/// Lists the tree at `root`, and expands each query, a shell word. `plain` says that the queries
/// should expand to letters and digits only.
pub(super) fn read(
    sandbox: &Sandbox,
    root: Option<&str>,
    queries: &[String],
    plain: bool,
) -> Observed {
    let mut parts = Vec::new();
    if !queries.is_empty() {
        parts.push(format!("printf 'v %s\\0' {}", queries.join(" ")));
    }
    parts.extend(root.map(|root| format!("cd {} && {{ {LIST_FILES}; }}", quote(root))));
    if parts.is_empty() {
        command::answers(sandbox);
        return Observed::default();
    }
    // Use base64 only when it is needed, since it makes a reported case harder to read.
    let printed = if root.is_none() && plain {
        command::read(sandbox, &parts[0])
    } else {
        let encoded = sandbox
            .shell(&command::encoding(&parts.join("; ")))
            .only_observes()
            .run();
        String::from_utf8_lossy(&command::decoded(&encoded)).into_owned()
    };
    parse(&printed)
        .filter(|observed| observed.values.len() == queries.len())
        .unwrap_or_else(|| {
            check::fail(
                command::ALTERED,
                "a listing of files and variables",
                format_args!("{printed:?}"),
            )
        })
}

fn parse(printed: &str) -> Option<Observed> {
    let mut observed = Observed::default();
    let (mut named, mut identities) = (Vec::new(), Vec::new());
    let mut records = printed.split_terminator('\0');
    while let Some(record) = records.next() {
        match record.split_once(' ')? {
            ("v", value) => observed.values.push(value.to_owned()),
            ("l", path) => identities.push((path, records.next()?)),
            ("e" | "f", path) => named.push(path),
            ("s", lines) if lines.lines().count() == named.len() => {
                for (path, line) in named.drain(..).zip(lines.lines()) {
                    observed
                        .files
                        .insert(path.strip_prefix("./")?.to_owned(), parse_stat(line)?);
                }
            }
            ("h", lines) => {
                // GNU marks a line whose name it has escaped, and BusyBox lets the name run on.
                let hashes = lines
                    .lines()
                    .filter_map(|line| line.trim_start_matches('\\').split_once("  ./"));
                let hashes: Vec<_> = hashes
                    .map(|(hash, _)| hash)
                    .filter(|hash| hash.len() == 64)
                    .collect();
                // A file that cannot be read has no line, and then none can be matched to its name.
                let is_whole = hashes.len() == named.len();
                identities.extend(named.drain(..).zip(hashes).filter(|_| is_whole));
            }
            _ => return None,
        }
    }
    for (path, identity) in identities {
        identity.clone_into(&mut observed.files.get_mut(path.strip_prefix("./")?)?.identity);
    }
    Some(observed)
}

fn parse_stat(line: &str) -> Option<Seen> {
    let (mode, size) = line.split_once(' ')?;
    let mode = u32::from_str_radix(mode, 16).ok()?;
    let kind = match mode & TYPE_BITS {
        0o100_000 => Some(EntryKind::File),
        0o040_000 => Some(EntryKind::Folder),
        0o120_000 => Some(EntryKind::Link),
        _ => None,
    };
    Some(Seen {
        kind,
        mode: Some(mode & PERMISSION_BITS),
        size: size.parse().ok()?,
        identity: String::new(),
    })
}

/// How an entry differs, most serious first. Only the most serious is reported, so a bug that loses
/// everything is labelled as lost files, and not as lost links.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Difference {
    FileMissing,
    Content,
    Link,
    FolderMissing,
    LeftOver,
    Mode,
}

impl Difference {
    const ALL: [Self; 6] = [
        Self::FileMissing,
        Self::Content,
        Self::Link,
        Self::FolderMissing,
        Self::LeftOver,
        Self::Mode,
    ];

    pub(super) fn failure(self, cause: Cause) -> Failure {
        let (kind, what) = match self {
            // One bug that restores the wrong state both loses and changes files, so use one label.
            Self::FileMissing | Self::Content if cause.whole_state => {
                (Kind::CorruptData, "a file is lost or changed")
            }
            Self::FileMissing => (Kind::CorruptData, "a file is missing"),
            Self::Content => (Kind::CorruptData, "a file has the wrong bytes"),
            Self::Link => (Kind::CorruptData, "a link is lost or changed"),
            Self::FolderMissing => (Kind::InconsistentState, "a folder is missing"),
            Self::LeftOver => (Kind::InconsistentState, "an entry is left over"),
            Self::Mode => (Kind::CorruptData, "an entry has the wrong mode"),
        };
        Failure::composed(kind, format!("{what} after {}", cause.words))
    }
}

/// How a model fails if a file does not outlive a saving of the whole state.
pub fn file_lost(after: &'static str) -> Failure {
    Difference::FileMissing.failure(Cause::whole_state(after))
}

fn difference(expected: Option<&Seen>, actual: Option<&Seen>) -> Option<Difference> {
    let Some(expected) = expected else {
        return Some(Difference::LeftOver);
    };
    let actual = actual.filter(|actual| actual.kind == expected.kind);
    let intact = actual.is_some_and(|actual| actual.identity == expected.identity);
    match expected.kind {
        Some(EntryKind::Link) => (!intact).then_some(Difference::Link),
        Some(EntryKind::File) if actual.is_none() => Some(Difference::FileMissing),
        Some(EntryKind::File) if !intact => Some(Difference::Content),
        _ if !intact => Some(Difference::FolderMissing),
        _ => expected
            .mode
            .is_some_and(|mode| actual.and_then(|actual| actual.mode) != Some(mode))
            .then_some(Difference::Mode),
    }
}

fn worst_difference<'a>(
    expected: &'a Files,
    actual: &'a Files,
) -> Option<(Difference, &'a String)> {
    let paths = expected.keys().chain(actual.keys());
    paths
        .filter_map(|path| Some((difference(expected.get(path), actual.get(path))?, path)))
        .min()
}

pub(super) fn describe(tree: &Tree) -> Files {
    tree.iter()
        .map(|(path, entry)| (path.to_owned(), entry.into()))
        .collect()
}

/// Looks at one entry with the plainest tool that shows how it differs from `expected`.
fn look(
    sandbox: &Sandbox,
    path: &str,
    expected: Option<&Entry>,
    difference: Difference,
) -> Option<Judgement> {
    let content = expected.map(Entry::content).unwrap_or_default();
    let is_plain = |text: &&str| {
        (1..=MAX_CAT_BYTES).contains(&text.len())
            && text
                .bytes()
                .all(|it| it.is_ascii_graphic() || b" \n".contains(&it))
    };
    let prints = |text: String| Judgement::stdout([text]);
    let (argv, right) = match (difference, str::from_utf8(content).ok().filter(is_plain)) {
        (Difference::FileMissing | Difference::Content, Some(text)) => {
            (vec!["cat"], prints(text.to_owned()))
        }
        (Difference::Content, None) => (
            vec!["sh", "-c", r#"sha256sum <"$0""#],
            prints(format!("{}  -\n", sha256(content))),
        ),
        (Difference::FileMissing | Difference::FolderMissing, _) => {
            (vec!["ls", "-d"], Judgement::field("exitCode", [0]))
        }
        // BusyBox exits with 1, and GNU with 2.
        (Difference::LeftOver, _) => (vec!["ls", "-d"], Judgement::field("exitCode", [1, 2])),
        (Difference::Link, _) => (
            vec!["readlink"],
            prints(format!("{}\n", String::from_utf8_lossy(content))),
        ),
        (Difference::Mode, _) => (
            vec!["stat", "-c", "%a"],
            prints(format!("{:o}\n", expected?.mode()?)),
        ),
    };
    command::look(sandbox.exec(argv).with("argv", path), right)
}

/// `actual` matches `tree`. A mode that the model does not know may be anything. `inside` is the
/// sandbox and the folder that `actual` was read in, unless it is a download. `cause` is the
/// likeliest of all the `unchecked` operations.
pub(super) fn compare(
    tree: &Tree,
    actual: &Files,
    (cause, unchecked): (Cause, &[Cause]),
    inside: Option<(&Sandbox, &str)>,
) {
    let expected = describe(tree);
    let found = worst_difference(&expected, actual);
    let Some((difference, path)) = found else {
        return Difference::ALL
            .into_iter()
            .for_each(|it| command::held(it.failure(cause)));
    };
    let look = |(sandbox, root)| {
        look(
            sandbox,
            &format!("{root}/{path}"),
            tree.get(path),
            difference,
        )
    };
    let others = unchecked.iter().map(|it| difference.failure(*it));
    let failure = difference.failure(cause).explained_by(others);
    let failure = failure.judged(inside.and_then(look));
    // A name that was changed shows as one entry missing and another unexpected.
    let stray = actual
        .keys()
        .find(|other| *other != path && !expected.contains_key(*other));
    let stray = stray
        .map(|other| format!("; {other:?} is unexpected"))
        .unwrap_or_default();
    check::fail(
        failure,
        state_of(path, &expected),
        state_of(path, actual) + &stray,
    );
}

/// What a folder held at one time, for a check whose files no model has written.
pub struct Inventory {
    root: String,
    files: Files,
}

impl Inventory {
    pub fn take(sandbox: &Sandbox, root: &str) -> Self {
        Inventory {
            root: root.to_owned(),
            files: read(sandbox, Some(root), &[], false).files,
        }
    }

    /// Fails as a model would if an entry is lost `after` the whole state was saved. Programs may
    /// have written in the meantime, so new entries and new bytes are accepted.
    pub fn check(&self, sandbox: &Sandbox, after: &'static str) {
        let now = read(sandbox, Some(&self.root), &[], false).files;
        let differences = self
            .files
            .iter()
            .filter_map(|(path, then)| Some((difference(Some(then), now.get(path))?, path)));
        if let Some((difference, path)) = differences
            .filter(|(it, _)| *it != Difference::Content)
            .min()
        {
            let failure = difference.failure(Cause::whole_state(after));
            check::fail(failure, state_of(path, &self.files), state_of(path, &now));
        }
    }
}

fn state_of(path: &str, files: &Files) -> String {
    match files.get(path) {
        Some(seen) => format!("{path:?} is {seen}"),
        None => format!("{path:?} does not exist"),
    }
}

/// Takes the modes as they are, and forgets the links and empty folders that are gone.
pub(super) fn accept_details(tree: &mut Tree, actual: &Files) {
    let kept = tree
        .iter()
        .filter_map(|(path, entry)| match (entry.kind(), actual.get(path)) {
            (EntryKind::Link, Some(_)) => Some((path, entry.clone())),
            (EntryKind::File, _) => Some((path, Entry::file(entry.content()))),
            (_, seen) => seen.map(|_| (path, Entry::folder())),
        });
    *tree = kept.collect();
}

/// Fills in the modes that the service chose, so that they are checked from now on.
pub(super) fn learn_modes(tree: &mut Tree, actual: &Files) {
    let unknown = tree
        .iter()
        .filter(|(_, entry)| entry.mode().is_none() && entry.kind() != EntryKind::Link);
    let learnt = |(path, entry): (&str, &Entry)| {
        Some((
            path.to_owned(),
            entry.clone().with_mode(actual.get(path)?.mode?),
        ))
    };
    let learnt: Vec<_> = unknown.filter_map(learnt).collect();
    tree.extend(learnt);
}

#[cfg(test)]
mod tests {
    use super::*;

    fn tree() -> Tree {
        Tree::from_iter([
            ("d/a b", Entry::file("x").with_mode(0o600)),
            ("l", Entry::link("d/a b")),
        ])
    }

    fn after(change: impl FnOnce(&mut Tree)) -> Option<Difference> {
        let mut changed = tree();
        change(&mut changed);
        worst_difference(&describe(&tree()), &describe(&changed)).map(|(difference, _)| difference)
    }

    #[test]
    fn the_listing_of_an_intact_tree_shows_no_difference() {
        let hash = sha256(b"x");
        let printed = format!(
            "v =a b\0e ./d\0e ./d/a b\0e ./l\0s 41ed 40\n8180 1\na1ff 5\0f ./d/a b\0h {hash}  ./d/a b\0l ./l\0d/a b\0"
        );
        let observed = parse(&printed).unwrap();
        assert_eq!(observed.values, ["=a b"]);
        assert_eq!(worst_difference(&describe(&tree()), &observed.files), None);
    }

    #[test]
    fn each_kind_of_difference_is_told_apart_and_the_gravest_wins() {
        assert_eq!(
            after(|tree| *tree = Tree::new()),
            Some(Difference::FileMissing)
        );
        assert_eq!(
            after(|tree| tree.insert("d/a b", Entry::file("y"))),
            Some(Difference::Content)
        );
        assert_eq!(
            after(|tree| tree.insert("l", Entry::file("x"))),
            Some(Difference::Link)
        );
        assert_eq!(
            after(|tree| tree.insert("new", Entry::file(""))),
            Some(Difference::LeftOver)
        );
        assert_eq!(
            after(|tree| tree.insert("d/a b", Entry::file("x").with_mode(0o644))),
            Some(Difference::Mode)
        );
    }
}
