//! The file commands that act on one path: `mkdir`, `cp`, `rm`, `rmdir` and `ls`.

use fuzz_host_sdk::records::{ListedFile, Removal};
use fuzz_host_sdk::{Entry, EntryKind, Fault, Kind, Refusal, Tree, check};

use super::{Cause, Mirror};
use crate::{command, errors};
use fuzz_host_sdk::generate::quote;

const MKDIR: Cause = Cause::plain("`fs mkdir`");
const UPLOAD: Cause = Cause::plain("`fs cp` into the sandbox");

const WRONG_DOWNLOAD: Fault = Fault::new(
    Kind::CorruptData,
    "`fs cp` out of the sandbox gives the wrong bytes",
);
const FLAKY_DOWNLOAD: Fault = Fault::new(
    Kind::Unresponsive,
    "`fs cp` out of the sandbox fails now and then",
);
const WRONG_WAY: Fault = Fault::new(
    Kind::CorruptData,
    "`fs cp` out of the sandbox gives the wrong bytes through a link or a detour",
);
const CROWD_STAYS: Fault = Fault::new(
    Kind::SilentFailure,
    "`fs rmdir` does not remove a folder of many files",
);
const NOT_FOUND: Fault = Fault::new(
    Kind::InconsistentState,
    "a removal says that it did not find what it removed",
);
const CUT_SHORT: Fault = Fault::new(
    Kind::InconsistentState,
    "`fs ls` miscounts a folder of many files",
);
const UNLISTED: Fault = Fault::new(Kind::InconsistentState, "`fs ls` leaves out an entry");
const PHANTOM: Fault = Fault::new(
    Kind::InconsistentState,
    "`fs ls` shows an entry that does not exist",
);
const WRONG_TYPE: Fault = Fault::new(
    Kind::InconsistentState,
    "`fs ls` gives the wrong type or link target",
);
const WRONG_SIZE: Fault = Fault::new(Kind::InconsistentState, "`fs ls` gives the wrong size");
const WRONG_MODE: Fault = Fault::new(Kind::InconsistentState, "`fs ls` gives the wrong mode");
const NO_TIME: Fault = Fault::new(
    Kind::MalformedReply,
    "`fs ls` gives no plausible modification time",
);

impl Mirror<'_> {
    /// `fs mkdir`, with `--parents` only if it is needed. Does nothing if the folder exists.
    pub fn make_folder(&mut self, path: &str) {
        if self.has_folder(path) {
            return;
        }
        let call = self.sandbox.make_folder(&self.path(path));
        if !path.is_empty() && self.has_folder(parent(path)) {
            call
        } else {
            call.switch("parents")
        }
        .run();
        let tree = self.tree_mut();
        if !path.is_empty() {
            tree.insert(path, Entry::folder());
        }
        self.blame(MKDIR);
    }

    /// `fs cp` of one file into a folder, which is made first.
    pub fn upload(&mut self, path: &str, content: &[u8]) {
        self.make_folder(parent(path));
        self.sandbox.write(&self.path(path), content).run();
        self.uploaded(path, content);
    }

    /// The same with no folder made first, where the service may refuse. Gives its refusal.
    pub fn try_upload(&mut self, path: &str, content: &[u8]) -> Option<Refusal> {
        let refusal = self
            .sandbox
            .write(&self.path(path), content)
            .attempt()
            .err();
        match &refusal {
            None => self.uploaded(path, content),
            Some(refusal) => {
                errors::is_clear(refusal, "");
                self.after_refusal();
            }
        }
        refusal
    }

    /// `fs mkdir` without `--parents`, where the service may refuse.
    pub fn try_make_folder(&mut self, path: &str) {
        match errors::may_refuse(self.sandbox.make_folder(&self.path(path)), "") {
            Some(()) => {
                self.tree_mut().insert(path, Entry::folder());
                self.blame(MKDIR);
            }
            None => self.after_refusal(),
        }
    }

    /// Adds a file that was uploaded by another route.
    pub fn uploaded(&mut self, path: &str, content: &[u8]) {
        self.tree_mut().insert(path, Entry::file(content));
        self.blame(UPLOAD);
    }

    /// `fs rm`, or for a folder `fs rmdir`, with `--recursive` only if it is needed.
    pub fn remove(&mut self, path: &str) {
        let absolute = self.path(path);
        let (call, cause) = if !self.has_folder(path) {
            (self.sandbox.remove_file(&absolute), "`fs rm`")
        } else if self.inside(path).is_empty() {
            (self.sandbox.remove_folder(&absolute), "`fs rmdir`")
        } else {
            (
                self.sandbox.remove_folder(&absolute).switch("recursive"),
                "`fs rmdir`",
            )
        };
        let removal: Removal = call.run();
        if path.is_empty() {
            self.state.tree = None;
        } else {
            self.tree_mut().remove(path);
        }
        self.blame(Cause::plain(cause));
        if removal.found() == Some(false) {
            self.check();
            check::fail(NOT_FOUND, "found: true", "found: false");
        }
    }

    /// `fs cp` out of the sandbox gives the file's bytes.
    pub fn check_download(&mut self, path: &str) {
        let first = self.sandbox.read(&self.path(path)).attempt();
        let expected = self.content(path);
        if first.as_ref().ok() != Some(&expected) {
            // If the file itself is wrong, the download is not at fault.
            self.check();
            // A finding is keyed by its last command, which must not depend on whether that looked.
            self.sandbox.read(&self.path(path)).run();
        }
        let actual = first
            .unwrap_or_else(|refusal| check::fail(FLAKY_DOWNLOAD, "the file", refusal.message()));
        check::same_bytes(WRONG_DOWNLOAD, expected, actual);
    }

    /// `fs cp` out by another `way` to the file gives its bytes, unless the service refuses.
    pub fn check_download_by(&mut self, way: &str, path: &str) {
        if let Some(actual) = errors::may_refuse(self.sandbox.read(&self.path(way)), "") {
            let expected = self.content(path);
            if actual != expected {
                // If the plain way fails too, this one is not at fault.
                self.check_download(path);
            }
            check::same_bytes(WRONG_WAY, expected, actual);
        }
    }

    /// `fs ls` shows all of a folder of `count` files, which is made for the purpose, and
    /// `fs rmdir` removes them all.
    pub fn check_long_listing(&mut self, count: usize) {
        self.make_folder("");
        let folder = self.path("crowd");
        command::shell(
            &self.sandbox,
            &format!(
                "mkdir -p {0} && cd {0} && touch $(seq {count})",
                quote(&folder)
            ),
        );
        let listed = self.sandbox.list(&folder).run().len();
        check::that(
            CUT_SHORT,
            listed == count,
            format_args!("{count} entries"),
            listed,
        );
        self.sandbox
            .remove_folder(&folder)
            .switch("recursive")
            .run();
        let rest = command::read(
            &self.sandbox,
            &format!("ls -d {} 2>/dev/null", quote(&folder)),
        );
        check::that(CROWD_STAYS, rest.trim().is_empty(), "it is gone", rest);
    }

    /// `fs ls` shows the folder as the model has it. It may hide dot files, and may go deeper.
    pub fn check_listing(&mut self, folder: &str) -> Vec<ListedFile> {
        self.check_listing_by(folder, folder)
    }

    /// The same, with the folder's path written another `way`.
    pub fn check_listing_by(&mut self, way: &str, folder: &str) -> Vec<ListedFile> {
        self.make_folder(folder);
        let listing = self.sandbox.list(&self.path(way)).run();
        let found = listing_fault(&self.inside(folder), &listing);
        if found.is_some() {
            // If the folder itself is wrong, the listing is not at fault. See `check_download`.
            self.check();
            self.sandbox.list(&self.path(way)).run();
        }
        let (fault, expected) = found.clone().unwrap_or((UNLISTED, String::new()));
        check::that(fault, found.is_none(), expected, &listing);
        listing
    }

    pub(super) fn inside(&self, folder: &str) -> Tree {
        if folder.is_empty() {
            self.tree().clone()
        } else {
            self.tree().under(folder)
        }
    }

    fn content(&self, path: &str) -> Vec<u8> {
        self.tree()
            .get(path)
            .map(Entry::content)
            .unwrap_or_default()
            .to_vec()
    }

    fn has_folder(&self, path: &str) -> bool {
        match path {
            "" => self.state.tree.is_some(),
            _ => self
                .tree()
                .get(path)
                .is_some_and(|entry| entry.kind() == EntryKind::Folder),
        }
    }
}

fn parent(path: &str) -> &str {
    path.rsplit_once('/').map_or("", |(parent, _)| parent)
}

/// What is wrong with a listing, and what was expected instead.
fn listing_fault(tree: &Tree, listing: &[ListedFile]) -> Option<(Fault, String)> {
    let paths: Vec<String> = listing
        .iter()
        .map(|file| {
            file.path()
                .trim_start_matches("./")
                .trim_end_matches('/')
                .to_owned()
        })
        .collect();
    let mut required = tree
        .iter()
        .filter(|(path, _)| !path.starts_with('.') && !path.contains('/'));
    if let Some((path, _)) = required.find(|(path, _)| !paths.iter().any(|listed| listed == path)) {
        return Some((UNLISTED, format!("an entry for {path:?}")));
    }
    listing
        .iter()
        .zip(&paths)
        .enumerate()
        .find_map(|(index, (file, path))| {
            match tree.get(path).filter(|_| !paths[..index].contains(path)) {
                Some(entry) => Some((entry_fault(entry, file)?, format!("{path:?} is {entry:?}"))),
                None => Some((PHANTOM, format!("no further entry for {path:?}"))),
            }
        })
}

fn entry_fault(entry: &Entry, file: &ListedFile) -> Option<Fault> {
    let (kind, mode) = (entry.kind(), u32::from_str_radix(&file.mode(), 8).ok());
    if kind == EntryKind::Link {
        let wrong_target = file
            .link_target()
            .is_some_and(|target| target.as_bytes() != entry.content());
        return wrong_target.then_some(WRONG_TYPE);
    }
    if file.is_folder() != (kind == EntryKind::Folder) || file.is_link() == Some(true) {
        Some(WRONG_TYPE)
    } else if kind == EntryKind::File && file.size() != entry.content().len() as u64 {
        Some(WRONG_SIZE)
    } else if file.mode().is_empty()
        || entry
            .mode()
            .zip(mode)
            .is_some_and(|(expected, mode)| expected != mode & 0o777)
    {
        Some(WRONG_MODE)
    } else {
        // An archive may give its files any time, even the epoch.
        (!file.modified_at().starts_with(['1', '2'])).then_some(NO_TIME)
    }
}
