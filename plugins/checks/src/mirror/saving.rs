//! The operations that store the whole state and bring it back: pause, checkpoints and snapshots.

use fuzz_host_sdk::records::{Checkpoint, Phase, SandboxInfo, Snapshot};
use fuzz_host_sdk::{EntryKind, Fault, Fields, Kind, check, draw, org};

use super::{Cause, Mirror, State, Variables};
use crate::command::sha256;
use crate::{command, errors, lifecycle, saved};

const RESUME: Cause = Cause::wholesale("pause and resume");
const RESTORE: Cause = Cause::wholesale("`checkpoint restore`");
const BOOT: Cause = Cause::wholesale("a sandbox starts from a snapshot");

const SILENT_WAKE: Fault = Fault::new(
    Kind::SilentFailure,
    "`exec` wakes a paused sandbox and does not say so",
);
const RENAMED: Fault = Fault::new(
    Kind::InconsistentState,
    "a checkpoint does not get the name that it was given",
);
const WRONG_MANIFEST: Fault = Fault::new(
    Kind::InconsistentState,
    "a snapshot's list of files is wrong",
);
const WRONG_FILE_COUNT: Fault = Fault::new(
    Kind::InconsistentState,
    "a snapshot counts fewer files or bytes than it holds",
);

#[derive(Clone, Debug)]
pub(super) struct Saved {
    name: String,
    id: String,
    state: State,
}

impl<'a> Mirror<'a> {
    /// Pauses, and waits for it. Gives what `get` then said, unless shrinking left that out.
    pub fn pause(&mut self) -> Option<SandboxInfo> {
        self.sandbox.pause().run();
        draw::part(|| lifecycle::reaches(&self.sandbox, Phase::Asleep, "pause"))
    }

    /// Resumes, and makes a first call either at once or as soon as `get` says that it is ready.
    pub fn resume(&mut self) {
        self.sandbox.resume().run();
        draw::part(|| {
            let at_once = draw::boolean(0.5);
            if at_once {
                lifecycle::first_call(&self.sandbox, self.step.folder_path(), false, "resume");
            }
            lifecycle::reaches(&self.sandbox, Phase::Ready, "resume");
            if !at_once {
                lifecycle::first_call(&self.sandbox, self.step.folder_path(), true, "resume");
            }
        });
        self.blame(RESUME);
    }

    /// Runs a command on the paused sandbox, which wakes it and says so, or is refused.
    pub fn wake(&mut self) {
        match errors::may_refuse(command::counted(&self.sandbox, self.step.folder_path()), "") {
            Some(output) => {
                check::that(
                    SILENT_WAKE,
                    output.woke_sandbox(),
                    "autoResumed: true",
                    &output,
                );
                // One part, as `resume` has, or shrinking would find that the longer of the two.
                draw::part(|| lifecycle::reaches(&self.sandbox, Phase::Ready, "exec"));
                self.blame(RESUME);
            }
            None => self.resume_if_paused(),
        }
    }

    /// Resumes a sandbox that may be awake already, in which case the service may refuse.
    pub fn resume_if_paused(&mut self) {
        errors::may_refuse(self.sandbox.resume(), "");
        lifecycle::reaches(&self.sandbox, Phase::Ready, "resume");
        self.blame(RESUME);
    }

    /// Says that the sandbox has been paused, saved and restored with no change in between.
    pub fn after_burst(&mut self) {
        self.blame(Cause::wholesale("pauses and restores in a row"));
    }

    /// The names of the checkpoints that can be restored, oldest first.
    pub fn checkpoints(&self) -> Vec<&str> {
        self.checkpoints
            .iter()
            .map(|saved| saved.name.as_str())
            .collect()
    }

    pub fn checkpoint(&mut self, name: &str) {
        let checkpoint = self.sandbox.create_checkpoint(name).run();
        self.checkpointed(name, &checkpoint);
    }

    /// The same, where a correct service might refuse. Gives whether it was made.
    pub fn try_checkpoint(&mut self, name: &str) -> bool {
        let made = errors::may_refuse(self.sandbox.create_checkpoint(name), "");
        made.map(|it| self.checkpointed(name, &it)).is_some()
    }

    /// Adds a checkpoint of the present state that was made by another route.
    pub fn checkpointed(&mut self, name: &str, checkpoint: &Checkpoint) {
        check::equal(RENAMED, name, checkpoint.name());
        self.checkpoints.push(Saved {
            name: name.to_owned(),
            id: checkpoint.id(),
            state: self.state.clone(),
        });
    }

    /// Every checkpoint is listed, `after` this event.
    pub fn check_checkpoints(&self, after: &str) {
        if !self.checkpoints.is_empty() {
            saved::checkpoints_are(&self.sandbox, &self.checkpoints(), &[], after);
        }
    }

    /// Restores by name or by id, as drawn. The service may drop the checkpoints made since.
    pub fn restore(&mut self, name: &str) {
        let (index, reference) = self.refer_to(name);
        self.sandbox.restore(&reference).run();
        draw::part(|| {
            lifecycle::first_call(
                &self.sandbox,
                self.step.folder_path(),
                false,
                "checkpoint restore",
            );
            lifecycle::reaches(&self.sandbox, Phase::Ready, "checkpoint restore");
        });
        let saved = self.checkpoints[index].state.clone();
        (self.state.tree, self.state.oddities) = (saved.tree, saved.oddities);
        self.state.variables.allow_also(&saved.variables);
        self.blame(RESTORE);
        if index + 1 < self.checkpoints.len() {
            let listed = saved::checkpoints_are(
                &self.sandbox,
                &self.checkpoints()[..=index],
                &[],
                RESTORE.words,
            );
            self.checkpoints
                .retain(|saved| listed.contains(&saved.name));
        }
    }

    /// Deletes by name or by id, as drawn. The others stay.
    pub fn delete_checkpoint(&mut self, name: &str) {
        let (index, reference) = self.refer_to(name);
        saved::delete(self.step, self.sandbox.delete_checkpoint(&reference));
        self.checkpoints.remove(index);
        saved::checkpoints_are(
            &self.sandbox,
            &self.checkpoints(),
            &[name],
            "another is deleted",
        );
    }

    fn refer_to(&self, name: &str) -> (usize, String) {
        let index = self
            .checkpoints()
            .iter()
            .position(|known| *known == name)
            .expect("the checkpoint was made");
        let by_id = draw::boolean(0.5);
        (
            index,
            if by_id {
                &self.checkpoints[index].id
            } else {
                name
            }
            .to_owned(),
        )
    }

    /// Takes a snapshot, and checks its record against the model.
    pub fn snapshot(&mut self, tag: Option<&str>) -> Image {
        self.image(saved::create_snapshot(self.sandbox.create_snapshot(), tag))
    }

    /// The same, where a correct service might refuse.
    pub fn try_snapshot(&mut self) -> Option<Image> {
        let (_, record) = errors::may_refuse(self.sandbox.create_snapshot(), "")?;
        Some(self.image(record))
    }

    fn image(&self, record: Snapshot) -> Image {
        let got = saved::snapshot_recorded(&record);
        let mut state = self.state.clone();
        state.variables.allow_also(&Variables::default());
        Image {
            record,
            manifest: got.fields().get("files"),
            state,
        }
    }

    /// Creates a sandbox from the snapshot with these variables, and checks it. Whether it has the
    /// original's variables too is not known.
    pub fn boot(&self, image: &Image, variables: &[(String, String)]) -> Mirror<'a> {
        let assignments = variables
            .iter()
            .map(|(name, value)| format!("{name}={value}"));
        let call = org::create().with("snapshot", image.record.id());
        let sandbox = lifecycle::create(call.with_each("env", assignments));
        let mut mirror = Mirror {
            state: image.state.clone(),
            has_used_files: self.has_used_files,
            ..Mirror::of(self.step, sandbox)
        };
        mirror.created_with(variables);
        mirror.blame(BOOT);
        mirror.check();
        mirror
    }

    /// The snapshot's own account of its files fits the model. It need not give one.
    pub fn check_manifest(&self, image: &Image) {
        let Some(tree) = &image.state.tree else {
            return;
        };
        let (record, files) = (&image.record, tree.paths(EntryKind::File));
        let plausible = record.file_count() >= files.len() as u64
            && (files.is_empty() || record.size_bytes() > 0);
        check::that(
            WRONG_FILE_COUNT,
            plausible,
            format_args!("at least {} files", files.len()),
            record,
        );
        let Some(manifest) = image
            .manifest
            .as_ref()
            .filter(|manifest| !manifest.is_empty())
        else {
            return;
        };
        // What its paths are relative to is not known.
        let folder = self
            .step
            .folder_path()
            .rsplit('/')
            .next()
            .unwrap_or_default();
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

/// A snapshot, with what it should hold.
#[derive(Debug)]
pub struct Image {
    pub record: Snapshot,
    manifest: Option<Vec<Fields>>,
    state: State,
}
