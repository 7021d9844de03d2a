//! Changes to a tree of files: what each does to the model, and the shell line that does it.

use std::fmt::Write;

use fuzz_host_sdk::generate::{self, Printout};
use fuzz_host_sdk::{Entry, EntryKind, Tree, draw};

use crate::command::quote;

/// Keeps the shell line that writes a file short.
const MAX_FILE_BYTES: usize = 200;

/// Keeps a path far below the system's limit, however many changes nest it.
const MAX_FOLDER_PATH_BYTES: usize = 120;

#[derive(Clone, Debug)]
pub enum Change {
    /// Replaces whatever is at the path.
    Put(String, Entry),
    /// Writes a file that is too long for a command line, with a script that prints it.
    Fill(String, Printout),
    /// Changes a file's bytes in place, and neither its size nor its time.
    Rewrite(String, Vec<u8>),
    Chmod(String, u32),
    Rename(String, String),
    Remove(String),
}

/// A kind of change, before its target is drawn.
#[derive(Clone, Copy, Debug)]
pub enum ChangeKind {
    AddFile,
    AddFolder,
    AddLink,
    Rewrite,
    Chmod,
    Rename,
    ChangeType,
    Remove,
}

impl ChangeKind {
    /// Removals come first, so that in this order no change undoes an earlier one.
    pub const ALL: [ChangeKind; 8] = [
        ChangeKind::Remove,
        ChangeKind::ChangeType,
        ChangeKind::Rename,
        ChangeKind::Rewrite,
        ChangeKind::Chmod,
        ChangeKind::AddFolder,
        ChangeKind::AddFile,
        ChangeKind::AddLink,
    ];

    pub fn name(self) -> &'static str {
        match self {
            ChangeKind::AddFile => "a new file",
            ChangeKind::AddFolder => "a new folder",
            ChangeKind::AddLink => "a new link",
            ChangeKind::Rewrite => "new bytes",
            ChangeKind::Chmod => "a new mode",
            ChangeKind::Rename => "a new name",
            ChangeKind::ChangeType => "a new type",
            ChangeKind::Remove => "a removal",
        }
    }

    /// Draws a change of this kind to `tree`. `None` if the tree has no entry that it applies to.
    pub fn draw(self, tree: &Tree) -> Option<Change> {
        let file = || one_of(&tree.paths(EntryKind::File));
        Some(match self {
            ChangeKind::AddFile => Change::Put(new_path(tree), small_file()),
            ChangeKind::AddFolder => Change::Put(
                new_path(tree),
                Entry::folder().with_mode(generate::folder_mode()),
            ),
            ChangeKind::AddLink => {
                // The link points to a regular file in its own folder, or to nothing: never a loop.
                let target = file().unwrap_or_else(|| "missing".to_owned());
                let name = target.rsplit('/').next().unwrap_or_default();
                let path = format!(
                    "{}{}-link",
                    &target[..target.len() - name.len()],
                    generate::word()
                );
                Change::Put(path, Entry::link(name))
            }
            ChangeKind::Rewrite => {
                let path = file()?;
                let content = tree.get(&path)?.content();
                if content.len() > MAX_FILE_BYTES {
                    return Some(Change::Put(path, small_file()));
                }
                Change::Rewrite(path, content.iter().map(|byte| byte ^ 1).collect())
            }
            ChangeKind::Chmod => {
                let path = file()?;
                let mode = tree.get(&path)?.mode().unwrap_or(0o644);
                Change::Chmod(path, mode ^ draw::pick(&[0o100, 0o044, 0o111]))
            }
            ChangeKind::Rename => {
                let (from, to) = (any_path(tree)?, generate::name());
                tree.get(&to)
                    .is_none()
                    .then_some(Change::Rename(from, to))?
            }
            ChangeKind::ChangeType => {
                let path = any_path(tree)?;
                let entry = match tree.get(&path)?.kind() {
                    EntryKind::File => draw::pick(&[Entry::folder(), Entry::link("missing")]),
                    _ => small_file(),
                };
                Change::Put(path, entry)
            }
            ChangeKind::Remove => Change::Remove(any_path(tree)?),
        })
    }
}

/// One of `paths`. The draw's range is fixed, so it stays valid when shrinking removes paths.
pub fn one_of(paths: &[&str]) -> Option<String> {
    let index = draw::size(0..=255);
    Some(paths[index.checked_rem(paths.len())?].to_owned())
}

/// The path of any entry in the tree.
pub fn any_path(tree: &Tree) -> Option<String> {
    one_of(&tree.iter().map(|(path, _)| path).collect::<Vec<_>>())
}

/// A path that is not in the tree, in a folder that is.
pub fn new_path(tree: &Tree) -> String {
    let mut folders = tree.paths(EntryKind::Folder);
    folders.retain(|folder| folder.len() <= MAX_FOLDER_PATH_BYTES);
    folders.insert(0, "");
    let folder = one_of(&folders).unwrap_or_default();
    let slash = if folder.is_empty() { "" } else { "/" };
    let dot = if draw::boolean(0.15) { "." } else { "" };
    let mut path = format!("{folder}{slash}{dot}{}", generate::name());
    while tree.get(&path).is_some() {
        path.push('x');
    }
    path
}

fn small_file() -> Entry {
    Entry::file(generate::content(MAX_FILE_BYTES)).with_mode(generate::file_mode())
}

/// The top folders of [`regular_files`], each named for the kind of file that it holds.
pub const REGULAR_KINDS: &[&str] = &[
    "empty-file",
    "dot-files",
    "tool-folders",
    "deep",
    "hard-name",
    "large",
];

/// The same for [`details`].
pub const DETAIL_KINDS: &[&str] = &["modes", "empty-folders", "links"];

/// One of each kind of regular file that a copy or a backup tends to lose, but for a large one.
pub fn regular_files() -> Tree {
    let file = || Entry::file(generate::word());
    shrinkable([
        ("plain", file()),
        ("empty-file/empty", Entry::file("")),
        ("dot-files/.private", file()),
        ("dot-files/.hidden/inside", file()),
        ("tool-folders/node_modules/index.js", file()),
        ("tool-folders/.git/HEAD", file()),
        ("tool-folders/tmp/out.log", file()),
        ("deep/e/r/a/n/d/d/o/w/n/1/2", file()),
        (
            &format!("hard-name/{}", generate::dense_name()),
            Entry::file(generate::dense_content()),
        ),
    ])
}

/// What a tree has beside its files' bytes. No source promises that a backup keeps these.
pub fn details() -> Tree {
    let file = |mode| Entry::file(generate::word()).with_mode(mode);
    shrinkable([
        ("modes/run.sh", file(0o755)),
        ("modes/private", file(0o600)),
        ("modes/shared", file(0o664)),
        ("empty-folders/hollow", Entry::folder().with_mode(0o750)),
        ("links/target", file(0o644)),
        ("links/link", Entry::link("target")),
        ("links/dangling", Entry::link("missing")),
    ])
}

fn shrinkable<const N: usize>(entries: [(&str, Entry); N]) -> Tree {
    draw::span(|| {
        entries
            .into_iter()
            .filter_map(|entry| draw::part(|| entry))
            .collect()
    })
}

/// Both of those, and a few drawn entries.
pub fn varied_tree() -> Tree {
    let parts = [regular_files(), details(), generate::tree(0..=3)];
    parts
        .iter()
        .flat_map(Tree::iter)
        .map(|(path, entry)| (path, entry.clone()))
        .collect()
}

impl Change {
    /// Writes a regular file.
    pub fn file(path: &str, content: impl Into<Vec<u8>>) -> Change {
        Change::Put(path.to_owned(), Entry::file(content))
    }

    /// The changes that make `tree` from nothing.
    pub fn creating(tree: &Tree) -> Vec<Change> {
        tree.iter()
            .map(|(path, entry)| Change::Put(path.to_owned(), entry.clone()))
            .collect()
    }

    pub(crate) fn apply(&self, tree: &mut Tree) {
        let existing = |path: &str| {
            tree.get(path)
                .cloned()
                .expect("a change is drawn from the tree")
        };
        match self {
            Change::Put(path, entry) => {
                tree.remove(path);
                tree.insert(path, entry.clone());
            }
            Change::Fill(path, printout) => tree.insert(path, Entry::file(printout.text())),
            Change::Rewrite(path, content) => {
                let (mode, file) = (existing(path).mode(), Entry::file(content.clone()));
                tree.insert(path, mode.into_iter().fold(file, Entry::with_mode));
            }
            Change::Chmod(path, mode) => tree.insert(path, existing(path).with_mode(*mode)),
            Change::Rename(from, to) => {
                let (entry, inside) = (existing(from), tree.under(from));
                tree.remove(from);
                tree.insert(to, entry);
                tree.extend(
                    inside
                        .iter()
                        .map(|(path, entry)| (format!("{to}/{path}"), entry.clone())),
                );
            }
            Change::Remove(path) => tree.remove(path),
        }
    }

    /// The line that makes this change to `tree`, in the tree's own folder.
    pub(crate) fn shell(&self, tree: &Tree) -> String {
        let at = |path: &str| quote(&format!("./{path}"));
        match self {
            Change::Put(path, entry) => {
                let mut line = if tree.get(path).is_some() {
                    format!("rm -r {}; ", at(path))
                } else {
                    String::new()
                };
                line += &match entry.kind() {
                    EntryKind::Folder => format!("mkdir {}", at(path)),
                    EntryKind::Link => format!(
                        "ln -s -- {} {}",
                        quote(&String::from_utf8_lossy(entry.content())),
                        at(path)
                    ),
                    _ => format!("{} > {}", printf(entry.content()), at(path)),
                };
                line + &entry
                    .mode()
                    .map(|mode| format!("; chmod {mode:o} {}", at(path)))
                    .unwrap_or_default()
            }
            Change::Fill(path, printout) => format!("{{ {}; }} > {}", printout.script(), at(path)),
            Change::Rewrite(path, content) => {
                format!(
                    "touch -r {0} ./.time; {1} > {0}; touch -r ./.time {0}; rm ./.time",
                    at(path),
                    printf(content)
                )
            }
            Change::Chmod(path, mode) => format!("chmod {mode:o} {}", at(path)),
            Change::Rename(from, to) => format!("mv {} {}", at(from), at(to)),
            Change::Remove(path) => format!("rm -r {}", at(path)),
        }
    }
}

fn printf(bytes: &[u8]) -> String {
    let mut format = String::new();
    for &byte in bytes {
        if byte.is_ascii_alphanumeric() || b" ./_".contains(&byte) {
            format.push(byte.into());
        } else {
            write!(format, "\\{byte:03o}").expect("writing to a string cannot fail");
        }
    }
    format!("printf {}", quote(&format))
}
