//! Many kinds of file in one tree, each compared alone, so that one that is lost hides no other.

use fuzz_host_sdk::{EntryKind, Tree, check, draw, generate};

use super::{SandboxModel, observed};
use crate::change::{Change, details, regular_files};

impl SandboxModel<'_> {
    /// Adds all of `REGULAR_KINDS`.
    pub fn add_regular_files(&mut self) {
        let mut changes = Change::creating(&regular_files());
        draw::part(|| {
            let printout = generate::printout_of(draw::size(1_050_000..=1_200_000));
            changes.push(Change::Put(
                "large".to_owned(),
                fuzz_host_sdk::Entry::folder(),
            ));
            changes.push(Change::Fill("large/file".to_owned(), printout));
        });
        self.change(changes);
    }

    /// Adds all of `DETAIL_KINDS`, and the unusual files.
    pub fn add_details(&mut self) {
        let plain = Change::file("plain", generate::word());
        self.change([plain].into_iter().chain(Change::creating(&details())));
        self.add_unusual_files();
    }

    /// Compares the files at the top, which shows a bug that is not about any kind, and then each
    /// of these top folders as an input.
    pub fn check_kinds(&self, kinds: &[&str]) {
        let seen = observed::read(&self.sandbox, Some(&self.path("")), &[], false).files;
        let compare = |is_in: &dyn Fn(&str) -> bool| {
            let entries = self.tree().iter().filter(|(path, _)| is_in(path));
            let expected: Tree = entries.map(|(path, it)| (path, it.clone())).collect();
            let mut actual = seen.clone();
            actual.retain(|path, _| is_in(path));
            observed::compare(
                &expected,
                &actual,
                (self.cause, &[]),
                Some((&self.sandbox, &self.path(""))),
            );
        };
        let folders = self.tree().paths(EntryKind::Folder);
        compare(&|path| !path.contains('/') && !folders.contains(&path));
        for kind in kinds {
            check::input(kind, || {
                compare(&|path| path.split('/').next() == Some(kind))
            });
        }
    }

    /// Compares each of the unusual files as an input.
    pub fn check_unusual_kinds(&self) {
        let queries = self.unusual_queries(self.cause);
        let answers = observed::read(&self.sandbox, None, &queries, false).values;
        self.some_are_left(&answers, self.cause);
        for (file, answer) in self.state.unusual_files.iter().zip(&answers) {
            check::input(file.what, || {
                self.compare_one(file, answer, file.what, self.cause)
            });
        }
    }
}
