//! The file commands that move a whole tree: archives, and `cp --recursive`.
//!
//! Nothing promises that these carry links, empty folders or modes. So regular files are compared,
//! and of modes only whether a file in a tar archive stays executable.

use fuzz_host_sdk::{Entry, EntryKind, Failure, Kind, Tree, check, incidentally};

use super::{Cause, SandboxModel, observed};

const OWNER_EXECUTES: u32 = 0o100;

const NOT_EXECUTABLE: Failure = Failure::new(
    Kind::CorruptData,
    "an executable file is not executable after a tar archive carries it",
);

/// A way to move a tree.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    Tar,
    Zip,
    /// `fs cp --recursive`.
    Copy,
}

impl Format {
    pub const ALL: [Format; 3] = [Format::Tar, Format::Zip, Format::Copy];
    pub const ARCHIVES: [Format; 2] = [Format::Tar, Format::Zip];

    /// The value of `--format`, or what is used in its place.
    pub fn name(self) -> &'static str {
        self.archive().unwrap_or("--recursive")
    }

    /// The value of `--format`, if this is an archive.
    fn archive(self) -> Option<&'static str> {
        match self {
            Format::Tar => Some("tar.gz"),
            Format::Zip => Some("zip"),
            Format::Copy => None,
        }
    }
}

impl SandboxModel<'_> {
    /// Uploads the regular files of `tree` into `folder`, over whatever is there, and checks them.
    pub fn upload_tree(&mut self, folder: &str, tree: &Tree, format: Format) {
        let files = only_files(tree, |entry| entry.clone());
        if files.is_empty() {
            return;
        }
        incidentally(|| self.make_folder(folder));
        let (sandbox, path) = (&self.sandbox, self.path(folder));
        if let Some(archive) = format.archive() {
            let call = sandbox.upload_archive(&path, &files);
            call.with("format", archive).run();
        } else {
            sandbox.write_tree(&path, &files).run();
        }
        let placed = only_files(tree, without_mode);
        self.tree_mut().extend(
            placed
                .iter()
                .map(|(path, entry)| (format!("{folder}/{path}"), entry.clone())),
        );
        self.set_cause(Cause::plain("a tree is uploaded"));
        self.check();
        if format == Format::Tar {
            stays_executable(&files, &self.inside(folder));
        }
    }

    /// A download of `folder` has its regular files, and no others.
    pub fn check_tree_download(&mut self, folder: &str, format: Format) {
        self.check();
        let (path, expected) = (self.path(folder), self.inside(folder));
        // CLI 1.x refuses to copy a folder that has no file.
        if expected.paths(EntryKind::File).is_empty() {
            return;
        }
        let call = match format.archive() {
            Some(archive) => self.sandbox.download_archive(&path).with("format", archive),
            None => self.sandbox.read_tree(&path),
        };
        let mut actual = call.run();
        for link in expected.paths(EntryKind::Link) {
            actual.remove(link);
        }
        let seen = observed::describe(&only_files(&actual, without_mode));
        observed::compare(
            &only_files(&expected, without_mode),
            &seen,
            (Cause::plain("a tree is downloaded"), &[]),
            None,
        );
        if format == Format::Tar {
            stays_executable(&expected, &actual);
        }
    }
}

fn only_files(tree: &Tree, change: fn(&Entry) -> Entry) -> Tree {
    let files = tree
        .iter()
        .filter(|(_, entry)| entry.kind() == EntryKind::File);
    files.map(|(path, entry)| (path, change(entry))).collect()
}

fn without_mode(entry: &Entry) -> Entry {
    Entry::file(entry.content())
}

fn stays_executable(before: &Tree, after: &Tree) {
    let executes = |tree: &Tree, path| {
        tree.get(path)
            .and_then(Entry::mode)
            .is_some_and(|mode| mode & OWNER_EXECUTES != 0)
    };
    for path in before
        .paths(EntryKind::File)
        .into_iter()
        .filter(|path| executes(before, path))
    {
        check::that(
            NOT_EXECUTABLE,
            executes(after, path),
            format_args!("{path:?} is executable"),
            after.get(path),
        );
    }
}
