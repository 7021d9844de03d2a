//! Compares what `fs ls` shows with the model.

use fuzz_host_sdk::records::ListedFile;
use fuzz_host_sdk::{Entry, EntryKind, Failure, Judgement, Kind, Tree, check, incidentally};

use super::SandboxModel;
use crate::command::{self, quote};

const FOLDER_STAYS: Failure = Failure::new(
    Kind::SilentFailure,
    "`fs rmdir` does not remove a folder of many files",
);
const CUT_SHORT: Failure = Failure::new(
    Kind::InconsistentState,
    "`fs ls` miscounts a folder of many files",
);
const FLAKY: Failure = Failure::new(Kind::Unresponsive, "`fs ls` fails now and then");
const UNLISTED: Failure = Failure::new(Kind::InconsistentState, "`fs ls` leaves out an entry");
const EXTRA_ENTRY: Failure = Failure::new(
    Kind::InconsistentState,
    "`fs ls` shows an entry that does not exist",
);
const WRONG_TYPE: Failure = Failure::new(
    Kind::InconsistentState,
    "`fs ls` gives the wrong type or link target",
);
const WRONG_SIZE: Failure = Failure::new(Kind::InconsistentState, "`fs ls` gives the wrong size");
const WRONG_MODE: Failure = Failure::new(Kind::InconsistentState, "`fs ls` gives the wrong mode");
const NO_TIME: Failure = Failure::new(
    Kind::MalformedReply,
    "`fs ls` gives no plausible modification time",
);

impl SandboxModel<'_> {
    /// `fs ls` shows all of a folder of `count` files, which is made for the purpose, and
    /// `fs rmdir` removes them all.
    pub fn check_long_listing(&mut self, count: usize) {
        self.make_folder("");
        let folder = self.path("crowd");
        let quoted = quote(&folder);
        let script = format!("mkdir -p {quoted} && cd {quoted} && touch $(seq {count})");
        command::shell(&self.sandbox, &script);
        let listed = self.sandbox.list(&folder).run().len();
        check::that(
            CUT_SHORT.judged(Judgement::count("files", count)),
            listed == count,
            format_args!("{count} entries"),
            listed,
        );
        self.sandbox
            .remove_folder(&folder)
            .switch("recursive")
            .run();
        let rest = command::read(&self.sandbox, &format!("ls -d {quoted} 2>/dev/null"));
        check::that(FOLDER_STAYS, rest.trim().is_empty(), "it is gone", rest);
    }

    /// `fs ls` shows the folder as the model has it. It may hide dot files, and may go deeper.
    pub fn check_listing(&mut self, folder: &str) -> Vec<ListedFile> {
        self.check_listing_via(folder, folder)
    }

    /// If the folder is lost inside the sandbox, that is reported and not the refusal.
    fn list_or_blame(&mut self, via: &str) -> Vec<ListedFile> {
        match self.sandbox.list(&self.path(via)).attempt() {
            Ok(listing) => listing,
            Err(refusal) => {
                if refusal.is_not_found() {
                    self.check();
                }
                self.sandbox.list(&self.path(via)).run();
                check::fail(FLAKY, "the listing", refusal.message())
            }
        }
    }

    /// Like `check_listing`, through `via`, another spelling of the folder's path.
    pub fn check_listing_via(&mut self, via: &str, folder: &str) -> Vec<ListedFile> {
        incidentally(|| self.make_folder(folder));
        let listing = self.list_or_blame(via);
        let found = listing_failure(&self.inside(folder), &listing);
        if found.is_some() {
            // If the folder is already wrong inside the sandbox, report that and not the listing.
            // Then list again, since a fingerprint includes the last command.
            self.check();
            self.sandbox.list(&self.path(via)).run();
        }
        let (failure, expected) = found.clone().unwrap_or((UNLISTED, String::new()));
        check::that(failure, found.is_none(), expected, &listing);
        listing
    }
}

/// What is wrong with a listing, and what was expected instead.
fn listing_failure(tree: &Tree, listing: &[ListedFile]) -> Option<(Failure, String)> {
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
        return Some((
            UNLISTED.judged(Judgement::listed("files", ("path", path))),
            format!("an entry for {path:?}"),
        ));
    }
    listing
        .iter()
        .zip(&paths)
        .enumerate()
        .find_map(|(index, (file, path))| {
            match tree.get(path).filter(|_| !paths[..index].contains(path)) {
                Some(entry) => Some((
                    entry_failure(entry, file)?,
                    format!("{path:?} is {entry:?}"),
                )),
                None => Some((
                    EXTRA_ENTRY.judged(
                        tree.get(path)
                            .is_none()
                            .then(|| Judgement::unlisted("files", ("path", path))),
                    ),
                    format!("no further entry for {path:?}"),
                )),
            }
        })
}

fn entry_failure(entry: &Entry, file: &ListedFile) -> Option<Failure> {
    let (kind, mode) = (entry.kind(), u32::from_str_radix(&file.mode(), 8).ok());
    if kind == EntryKind::Link {
        let wrong_target = file
            .link_target()
            .is_some_and(|target| target.as_bytes() != entry.content());
        return wrong_target.then_some(WRONG_TYPE);
    }
    let path = file.path();
    if file.is_folder() != (kind == EntryKind::Folder) || file.is_link() == Some(true) {
        Some(WRONG_TYPE.judged(Judgement::item(
            "files",
            ("path", &path),
            "isDir",
            [kind == EntryKind::Folder],
        )))
    } else if kind == EntryKind::File && file.size() != entry.content().len() as u64 {
        Some(WRONG_SIZE.judged(Judgement::item(
            "files",
            ("path", &path),
            "size",
            [entry.content().len()],
        )))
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
