//! Files, folders and links held in memory: what is uploaded, downloaded or predicted.

use std::collections::BTreeMap;
use std::fmt;

use crate::bindings::agentuity as host;

/// What an [`Entry`] is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum EntryKind {
    /// A regular file.
    File,
    /// A directory.
    Folder,
    /// A symbolic link.
    Link,
}

/// A file, folder or link.
#[derive(Clone, PartialEq, Eq)]
pub struct Entry {
    kind: EntryKind,
    mode: Option<u32>,
    content: Vec<u8>,
}

impl Entry {
    /// A file with these bytes.
    pub fn file(content: impl Into<Vec<u8>>) -> Self {
        Entry {
            kind: EntryKind::File,
            mode: None,
            content: content.into(),
        }
    }

    /// A folder.
    pub fn folder() -> Self {
        Entry {
            kind: EntryKind::Folder,
            mode: None,
            content: Vec::new(),
        }
    }

    /// A link to `target`.
    pub fn link(target: &str) -> Self {
        Entry {
            kind: EntryKind::Link,
            mode: None,
            content: target.into(),
        }
    }

    /// Sets the permission bits. Without them, an upload has 0644 or, for a folder, 0755.
    #[must_use]
    pub fn with_mode(mut self, mode: u32) -> Self {
        self.mode = Some(mode);
        self
    }

    /// What it is.
    pub fn kind(&self) -> EntryKind {
        self.kind
    }

    /// The permission bits, if they are known.
    pub fn mode(&self) -> Option<u32> {
        self.mode
    }

    /// A file's bytes, or a link's target.
    pub fn content(&self) -> &[u8] {
        &self.content
    }

    pub(crate) fn to_host(&self, path: &str) -> host::Entry {
        let (kind, mode) = match self.kind {
            EntryKind::File => ("file", 0o644),
            EntryKind::Folder => ("directory", 0o755),
            EntryKind::Link => ("symlink", 0o777),
        };
        host::Entry {
            path: path.to_owned(),
            kind: kind.to_owned(),
            mode: self.mode.unwrap_or(mode),
            content: self.content.clone(),
        }
    }
}

impl fmt::Debug for Entry {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.kind {
            EntryKind::File => write!(f, "a file of {} bytes", self.content.len())?,
            EntryKind::Folder => write!(f, "a folder")?,
            EntryKind::Link => {
                return write!(f, "a link to {:?}", String::from_utf8_lossy(&self.content));
            }
        }
        self.mode
            .map_or(Ok(()), |mode| write!(f, " with mode {mode:04o}"))
    }
}

/// Entries by relative path. A folder comes before what is in it.
///
/// ```
/// use fuzz_host_sdk::{Entry, Tree};
///
/// let mut tree = Tree::new();
/// tree.insert("bin/run", Entry::file("echo hi").with_mode(0o755));
/// assert_eq!(tree.get("bin"), Some(&Entry::folder()));
/// tree.remove("bin");
/// assert!(tree.is_empty());
/// ```
#[derive(Clone, Default, PartialEq, Eq)]
pub struct Tree(BTreeMap<String, Entry>);

impl Tree {
    /// An empty tree.
    pub const fn new() -> Self {
        Tree(BTreeMap::new())
    }

    /// Adds or replaces an entry, and adds the folders above it. What a replaced folder held stays
    /// only if the new entry is a folder too.
    pub fn insert(&mut self, path: &str, entry: Entry) {
        for (end, _) in path.match_indices('/') {
            if self
                .get(&path[..end])
                .is_none_or(|above| above.kind != EntryKind::Folder)
            {
                self.0.insert(path[..end].to_owned(), Entry::folder());
            }
        }
        if entry.kind != EntryKind::Folder {
            self.remove(path);
        }
        self.0.insert(path.to_owned(), entry);
    }

    /// Removes an entry, and all that is under it.
    pub fn remove(&mut self, path: &str) {
        self.0
            .retain(|other, _| other != path && below(path, other).is_none());
    }

    /// The entry at a path.
    pub fn get(&self, path: &str) -> Option<&Entry> {
        self.0.get(path)
    }

    /// Every entry, with its path.
    pub fn iter(&self) -> impl Iterator<Item = (&str, &Entry)> {
        self.0.iter().map(|(path, entry)| (path.as_str(), entry))
    }

    /// The paths of the entries of one kind.
    pub fn paths(&self, kind: EntryKind) -> Vec<&str> {
        self.iter()
            .filter(|(_, entry)| entry.kind == kind)
            .map(|(path, _)| path)
            .collect()
    }

    /// What is under a folder, with paths relative to it.
    #[must_use]
    pub fn under(&self, folder: &str) -> Tree {
        self.iter()
            .filter_map(|(path, entry)| Some((below(folder, path)?, entry.clone())))
            .collect()
    }

    /// Whether it has no entry.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub(crate) fn from_host(entries: Vec<host::Entry>) -> Self {
        let read = |host::Entry {
                        path,
                        kind,
                        mode,
                        content,
                    }| {
            let kind = match kind.as_str() {
                "directory" => EntryKind::Folder,
                "symlink" => EntryKind::Link,
                _ => EntryKind::File,
            };
            (
                path,
                Entry {
                    kind,
                    mode: Some(mode),
                    content,
                },
            )
        };
        entries.into_iter().map(read).collect()
    }
}

fn below<'a>(folder: &str, path: &'a str) -> Option<&'a str> {
    path.strip_prefix(folder)?.strip_prefix('/')
}

impl<P: AsRef<str>> Extend<(P, Entry)> for Tree {
    fn extend<I: IntoIterator<Item = (P, Entry)>>(&mut self, entries: I) {
        for (path, entry) in entries {
            self.insert(path.as_ref(), entry);
        }
    }
}

impl<P: AsRef<str>> FromIterator<(P, Entry)> for Tree {
    fn from_iter<I: IntoIterator<Item = (P, Entry)>>(entries: I) -> Self {
        let mut tree = Tree::new();
        tree.extend(entries);
        tree
    }
}

impl fmt::Debug for Tree {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_file_that_replaces_a_folder_takes_its_contents_but_not_its_namesakes() {
        let mut tree = Tree::from_iter([("a/b", Entry::file("1")), ("ab", Entry::file("2"))]);
        tree.insert("a", Entry::file("3"));
        assert_eq!(tree.paths(EntryKind::File), ["a", "ab"]);
    }
}
