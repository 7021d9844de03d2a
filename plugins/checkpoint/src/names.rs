//! The names of checkpoints, and deleting them.

use fuzz_host_checks::{SandboxModel, errors};
use fuzz_host_sdk::{Check, draw, generate};

use crate::basic::AFTER_CREATE;
use crate::history::{CREATING, change_and_restore, saved};

pub const TAKEN_NAME: Check = Check::new("taken-name", "A name that is taken is refused", |step| {
    let (model, name) = saved(step, "taken");
    errors::rejects(
        step.sandbox().create_checkpoint(&name),
        "a name that is taken",
        &name,
    );
    model.check_checkpoints(AFTER_CREATE);
})
.promised_by(CREATING);

pub const DELETE_NEWEST: Check =
    Check::new("delete-newest", "A deleted checkpoint is gone", |step| {
        let (mut model, name) = saved(step, "newest");
        model.delete_checkpoint(&name);
        model.checkpoint(&step.name("next"));
        let restore = step.sandbox().restore(&name);
        errors::refuses(restore, "a checkpoint that does not exist", &name);
        model.after_refusal();
        model.check();
    })
    .promised_by("the API reference, Delete Checkpoint");

pub const DELETE_PARENT: Check = Check::new(
    "delete-parent",
    "A checkpoint outlives its parent",
    |step| {
        let ((mut model, older), newer) = (saved(step, "older"), step.name("newer"));
        model.write("newer");
        model.checkpoint(&newer);
        model.delete_checkpoint(&older);
        change_and_restore(&mut model, &newer);
        draw::part(|| unusual_name(&mut model, &older));
    },
);

pub const HARD_NAME: Check = Check::new("hard-name", "A name that is accepted works", |step| {
    let mut model = SandboxModel::new(step).plain();
    unusual_name(&mut model, &step.name(&generate::dense_name()));
});

/// The service may refuse an odd or reused name. If it accepts one, the checkpoint must work.
fn unusual_name(model: &mut SandboxModel, name: &str) {
    model.write("file");
    if model.try_checkpoint(name) {
        change_and_restore(model, name);
        model.delete_checkpoint(name);
    }
}
