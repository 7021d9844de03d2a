//! How to see what a built snapshot holds.

use fuzz_host_sdk::records::Snapshot;
use fuzz_host_sdk::{Entry, Tree, incidentally, org};

use crate::command::{self, HOME};
use crate::lifecycle;

/// Files at these paths, which hold their own path.
pub fn tree_of(paths: &[&str]) -> Tree {
    paths
        .iter()
        .map(|path| (*path, Entry::file(*path)))
        .collect()
}

/// What a script prints in a sandbox that starts from the snapshot.
pub fn prints(snapshot: &Snapshot, script: &str) -> String {
    let sandbox = lifecycle::ready(org::create().with("snapshot", snapshot.id()).incidental());
    let printed = command::read(&sandbox, script);
    incidentally(|| lifecycle::delete(&sandbox));
    printed
}

/// Which files of [`tree_of`] the snapshot has, sorted, wherever the service has put them. Their
/// names must end in `.fuzz`.
pub fn files_in(snapshot: &Snapshot) -> Vec<String> {
    let script = format!(r#"find {HOME} -name '*.fuzz' -exec sh -c 'cat "$0"; echo' {{}} ';'"#);
    let mut files = Vec::from_iter(prints(snapshot, &script).lines().map(String::from));
    files.sort();
    files
}
