//! The file commands that act on one path: `mkdir`, `cp`, `rm` and `rmdir`.

use fuzz_host_sdk::records::Removal;
use fuzz_host_sdk::{
    Call, Entry, EntryKind, Failure, Judgement, Kind, Refusal, Tree, check, incidentally,
};

use super::{Cause, SandboxModel};
use crate::errors;

const MKDIR: Cause = Cause::plain("`fs mkdir`");
const UPLOAD: Cause = Cause::plain("`fs cp` into the sandbox");

const WRONG_DOWNLOAD: Failure = Failure::new(
    Kind::CorruptData,
    "`fs cp` out of the sandbox gives the wrong bytes",
);
const FLAKY_DOWNLOAD: Failure = Failure::new(
    Kind::Unresponsive,
    "`fs cp` out of the sandbox fails now and then",
);
const WRONG_INDIRECT: Failure = Failure::new(
    Kind::CorruptData,
    "`fs cp` out of the sandbox gives the wrong bytes through a link or a detour",
);
const NOT_FOUND: Failure = Failure::new(
    Kind::InconsistentState,
    "a removal says that it did not find what it removed",
);

impl SandboxModel<'_> {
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
        self.set_cause(MKDIR);
    }

    /// `fs cp` of one file into a folder, which is made first.
    pub fn upload(&mut self, path: &str, content: &[u8]) {
        incidentally(|| self.make_folder(parent(path)));
        self.sandbox.write(&self.path(path), content).run();
        self.uploaded(path, content);
    }

    /// `fs cp` without making the folder first. Gives the refusal, if the service refuses.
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
        self.folder_tried(self.sandbox.make_folder(&self.path(path)), path);
    }

    /// `fs mkdir --parents` of `via`, an indirect path to `path`. The service may refuse.
    pub fn try_make_folder_via(&mut self, via: &str, path: &str) {
        let call = self.sandbox.make_folder(&self.path(via));
        self.folder_tried(call.switch("parents"), path);
    }

    fn folder_tried(&mut self, call: Call<()>, path: &str) {
        match errors::may_refuse(call, "") {
            Some(()) => {
                self.tree_mut().insert(path, Entry::folder());
                self.set_cause(MKDIR);
            }
            None => self.after_refusal(),
        }
    }

    /// Records a file that the caller uploaded itself.
    pub fn uploaded(&mut self, path: &str, content: &[u8]) {
        self.tree_mut().insert(path, Entry::file(content));
        self.set_cause(UPLOAD);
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
        self.set_cause(Cause::plain(cause));
        if removal.found() == Some(false) {
            self.check();
            check::fail(
                NOT_FOUND.judged(Judgement::field("found", [true]).of(removal.fields())),
                "found: true",
                "found: false",
            );
        }
    }

    /// `fs cp` out of the sandbox gives the file's bytes.
    pub fn check_download(&mut self, path: &str) {
        let first = self.sandbox.read(&self.path(path)).attempt();
        let expected = self.content(path);
        if first.as_ref().ok() != Some(&expected) {
            // If the file is already wrong inside the sandbox, report that and not the download.
            self.check();
            // A fingerprint includes the last command. Download again, so that it is the same
            // whether or not `check` ran a command.
            self.sandbox.read(&self.path(path)).run();
        }
        let actual = first
            .unwrap_or_else(|refusal| check::fail(FLAKY_DOWNLOAD, "the file", refusal.message()));
        check::same_bytes(
            WRONG_DOWNLOAD.judged(Judgement::download(&expected)),
            expected,
            actual,
        );
    }

    /// `fs cp` out of `via`, an indirect path to `path`, gives the file's bytes or is refused.
    pub fn check_download_via(&mut self, via: &str, path: &str) {
        if let Some(actual) = errors::may_refuse(self.sandbox.read(&self.path(via)), "") {
            let expected = self.content(path);
            if actual != expected {
                // If the direct path gives wrong bytes too, report that instead.
                self.check_download(path);
            }
            check::same_bytes(WRONG_INDIRECT, expected, actual);
        }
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
