//! Making, restoring and deleting checkpoints, and the state that each should hold.

use fuzz_host_sdk::records::{Checkpoint, Phase};
use fuzz_host_sdk::{Failure, Judgement, Kind, check, draw};

use super::{Cause, SandboxModel, State};
use crate::lifecycle::First;
use crate::{errors, lifecycle, saved};

const RESTORE: Cause = Cause::whole_state("`checkpoint restore`");

const RENAMED: Failure = Failure::new(
    Kind::InconsistentState,
    "a checkpoint does not get the name that it was given",
);

#[derive(Clone, Debug)]
pub(super) struct SavedCheckpoint {
    name: String,
    id: String,
    state: State,
}

impl SandboxModel<'_> {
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

    /// Like `checkpoint`, where a correct service might refuse. Gives whether it was made.
    pub fn try_checkpoint(&mut self, name: &str) -> bool {
        let made = errors::may_put_off(self.sandbox.create_checkpoint(name));
        made.map(|it| self.checkpointed(name, &it)).is_some()
    }

    /// Records a checkpoint of the present state that the caller made itself.
    pub fn checkpointed(&mut self, name: &str, checkpoint: &Checkpoint) {
        check::equal(
            RENAMED.judged(Judgement::field("name", [name]).of(checkpoint.fields())),
            name,
            checkpoint.name(),
        );
        self.checkpoints.push(SavedCheckpoint {
            name: name.to_owned(),
            id: checkpoint.id(),
            state: self.state.clone(),
        });
    }

    /// Every checkpoint is listed. `after` names the preceding event, for the label.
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
            let after = "checkpoint restore";
            if !self.is_plain {
                lifecycle::first_call(
                    &self.sandbox,
                    First::draw(),
                    self.step.folder_path(),
                    false,
                    after,
                );
            }
            lifecycle::reaches(&self.sandbox, Phase::Ready, after);
        });
        let saved = self.checkpoints[index].state.clone();
        (self.state.tree, self.state.unusual_files) = (saved.tree, saved.unusual_files);
        self.state.variables.allow_also(&saved.variables);
        self.set_cause(RESTORE);
        if index + 1 < self.checkpoints.len() {
            let kept = &self.checkpoints()[..=index];
            let listed = saved::checkpoints_are(&self.sandbox, kept, &[], RESTORE.words);
            self.checkpoints
                .retain(|saved| listed.contains(&saved.name));
        }
    }

    /// Deletes by name or by id, as drawn. The others stay.
    pub fn delete_checkpoint(&mut self, name: &str) {
        let (index, reference) = self.refer_to(name);
        saved::delete(self.step, self.sandbox.delete_checkpoint(&reference));
        self.checkpoints.remove(index);
        let kept = self.checkpoints();
        saved::checkpoints_are(&self.sandbox, &kept, &[name], "another is deleted");
    }

    /// The checkpoint's index, and either its name or its id, as drawn.
    fn refer_to(&self, name: &str) -> (usize, String) {
        let index = self
            .checkpoints()
            .iter()
            .position(|known| *known == name)
            .expect("the checkpoint was made");
        let id = &self.checkpoints[index].id;
        let reference = if draw::boolean(0.5) { id } else { name };
        (index, reference.to_owned())
    }
}
