//! Taking snapshots, and starting sandboxes from them.

use fuzz_host_sdk::records::Snapshot;
use fuzz_host_sdk::{EntryKind, Failure, Fields, Kind, check, org};

use super::{Cause, SandboxModel, State, Variables};
use crate::command::sha256;
use crate::{errors, lifecycle, saved};

const BOOT: Cause = Cause::whole_state("a sandbox starts from a snapshot");

pub fn file_not_in_snapshot() -> fuzz_host_sdk::Failure {
    super::file_lost(BOOT.words)
}

const WRONG_MANIFEST: Failure = Failure::new(
    Kind::InconsistentState,
    "a snapshot's list of files is wrong",
);
const WRONG_FILE_COUNT: Failure = Failure::new(
    Kind::InconsistentState,
    "a snapshot counts fewer files or bytes than it holds",
);

/// A snapshot, with what it should hold.
#[derive(Debug)]
pub struct SavedSnapshot {
    pub record: Snapshot,
    manifest: Option<Vec<Fields>>,
    state: State,
}

impl SavedSnapshot {
    /// The schema makes the list of files optional.
    pub fn lists_its_files(&self) -> bool {
        self.manifest.as_ref().is_some_and(|it| !it.is_empty())
    }
}

impl<'a> SandboxModel<'a> {
    /// Takes a snapshot, and checks its record against the model.
    pub fn snapshot(&mut self, tag: Option<&str>) -> SavedSnapshot {
        self.with_state(saved::create_snapshot(self.sandbox.create_snapshot(), tag))
    }

    /// Like `snapshot`, where a correct service might refuse.
    pub fn try_snapshot(&mut self) -> Option<SavedSnapshot> {
        let (_, record) = errors::may_put_off(self.sandbox.create_snapshot())?;
        Some(self.with_state(record))
    }

    /// Records a snapshot of the present state that the caller made itself.
    pub fn with_state(&self, record: Snapshot) -> SavedSnapshot {
        let got = saved::snapshot_recorded(&record);
        let mut state = self.state.clone();
        state.variables.allow_also(&Variables::default());
        SavedSnapshot {
            record,
            manifest: got.fields().get("files"),
            state,
        }
    }

    /// Creates a sandbox from the snapshot with these variables, and checks it. The service does
    /// not document whether the original's variables carry over, so both are accepted.
    pub fn boot(&self, snapshot: &SavedSnapshot, variables: &[(String, String)]) -> Self {
        let mut model = self.boot_unchecked(snapshot, variables);
        model.check();
        model
    }

    pub fn boot_unchecked(&self, snapshot: &SavedSnapshot, variables: &[(String, String)]) -> Self {
        let assignments = variables
            .iter()
            .map(|(name, value)| format!("{name}={value}"));
        let call = org::create().with("snapshot", snapshot.record.id());
        let create = if self.is_plain {
            lifecycle::ready
        } else {
            lifecycle::create
        };
        let sandbox = create(call.with_each("env", assignments));
        let mut model = SandboxModel {
            state: snapshot.state.clone(),
            has_used_files: self.has_used_files,
            is_plain: self.is_plain,
            ..SandboxModel::of(self.step, sandbox)
        };
        model.created_with(variables);
        model.set_cause(BOOT);
        model
    }

    /// The snapshot's file count and size fit the model, and so does its file list, if it has one.
    pub fn check_manifest(&self, snapshot: &SavedSnapshot) {
        let Some(tree) = &snapshot.state.tree else {
            return;
        };
        let (record, files) = (&snapshot.record, tree.paths(EntryKind::File));
        let plausible = record.file_count() >= files.len() as u64
            && (files.is_empty() || record.size_bytes() > 0);
        check::that(
            WRONG_FILE_COUNT,
            plausible,
            format_args!("at least {} files", files.len()),
            record,
        );
        let Some(manifest) = snapshot.manifest.as_ref().filter(|it| !it.is_empty()) else {
            return;
        };
        // The base folder of the listed paths is not documented, so only their ends are compared.
        let folder = self.step.folder_path();
        let folder = folder.rsplit('/').next().unwrap_or_default();
        for (path, entry) in tree
            .iter()
            .filter(|(_, entry)| entry.kind() == EntryKind::File)
        {
            let ending = format!("{folder}/{path}");
            let listed = manifest
                .iter()
                .find(|file| file.get::<String>("path").ends_with(&ending));
            let facts = listed.map(|file| (file.get::<u64>("size"), file.get::<String>("sha256")));
            let expected = (entry.content().len() as u64, sha256(entry.content()));
            check::that(
                WRONG_MANIFEST,
                facts == Some(expected),
                format_args!("{path:?} is {entry:?}"),
                listed,
            );
        }
    }
}
