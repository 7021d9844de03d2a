//! A sandbox across a pause, with all that it holds compared afterwards.

use std::cell::RefMut;

use fuzz_host_checks::change::{ChangeKind, DETAIL_KINDS, REGULAR_KINDS};
use fuzz_host_checks::lifecycle::{self, First};
use fuzz_host_checks::selection::CHECKLIST;
use fuzz_host_checks::{SandboxModel, errors, listing};
use fuzz_host_sdk::records::{Phase, SandboxInfo};
use fuzz_host_sdk::{Check, Step, check, draw, generate};

use crate::listings::LIST;
use crate::options::{created, not_as_given};

const RESUME: &str = "pause and resume";
const FILES_KEPT: &str = "the fix of agentuity/sdk#1161";

/// A sandbox with files and a checkpoint, and what `get` said before it was paused. It sleeps
/// until a check asks for [`resumed`].
fn paused(step: &Step) -> RefMut<'static, (SandboxModel<'static>, SandboxInfo)> {
    step.shared("paused", |step| {
        let mut model = SandboxModel::of(step, created(step).1.clone()).plain();
        model.add_regular_files();
        model.checkpoint(&step.name("early"));
        let before = model.sandbox().get().incidental().run();
        model.sandbox().pause().run();
        lifecycle::reaches(model.sandbox(), Phase::Asleep, "pause");
        (model, before)
    })
}

pub fn resumed(step: &Step) -> RefMut<'static, (SandboxModel<'static>, SandboxInfo)> {
    step.shared("resumed", |step| paused(step).0.resume());
    paused(step)
}

pub const PAUSED_LISTED: Check =
    Check::new("paused-listed", "`list` shows a paused sandbox", |step| {
        let sandbox = paused(step).0.sandbox().clone();
        listing::agrees(&sandbox, &sandbox.get().run());
        listing::filters(&sandbox, "idle");
    })
    .promised_by(LIST);

pub const FILES_SURVIVE: Check = Check::new("files-survive", "Files outlive a pause", |step| {
    resumed(step).0.check_kinds(REGULAR_KINDS);
})
.promised_by(FILES_KEPT);

pub const CHECKPOINTS_SURVIVE: Check = Check::new(
    "checkpoints-survive",
    "Checkpoints outlive a pause",
    |step| {
        resumed(step).0.check_checkpoints(RESUME);
    },
)
.promised_by("the API reference, Create Checkpoint");

pub const OPTIONS_SURVIVE: Check =
    Check::new("options-survive", "Options outlive a pause", |step| {
        let (model, before) = &*resumed(step);
        let after = model.sandbox().get().run();
        let fields = [
            ("runtime", "runtime"),
            ("description", "description"),
            ("metadata", "metadata"),
            ("resources", "share of resources"),
        ];
        for (field, option) in fields {
            let [before, after] =
                [before, &after].map(|info| info.fields().json()[field].to_string());
            check::input(field, || {
                check::equal(not_as_given(option, RESUME), before, after)
            });
        }
        listing::agrees(model.sandbox(), &after);
    });

pub const SECOND_PAUSE: Check =
    Check::new("second-pause", "Writes between pauses are kept", |step| {
        let mut model = SandboxModel::new(step).plain();
        for name in ["first", "second"] {
            model.write(name);
            model.upload(&format!("{name}-uploaded"), generate::word().as_bytes());
            model.check();
            model.check_pause_and_resume();
        }
    })
    .promised_by(FILES_KEPT);

pub const WAKES: Check = Check::new("wakes", "`exec` wakes a sandbox, and says so", |step| {
    let mut model = SandboxModel::new(step).plain();
    model.write("kept");
    model.pause();
    let has_run = model.wake();
    model.check();
    listing::shows(model.sandbox(), Phase::Ready);
    errors::needs_one_accepted(has_run.into());
})
.promised_by("the API reference, Execute Command");

pub const FIRST_CALL: Check =
    Check::new("first-call", "A resumed sandbox takes any call", |step| {
        let mut model = SandboxModel::new(step);
        for (kind, calls) in First::KINDS {
            check::input(kind, || {
                model.pause();
                model.sandbox().resume().run();
                model.call_after_resume(draw::boolean(0.5), draw::pick(&calls));
            });
        }
    })
    .promised_by(CHECKLIST);

/// Each of these may be refused. One that is accepted takes effect.
pub const WRONG_STATE: Check = Check::new(
    "wrong-state",
    "A call in the wrong state does no harm",
    |step| {
        let mut model = SandboxModel::new(step).plain();
        model.write("kept");
        draw::part(|| errors::may_put_off(model.sandbox().resume()));
        model.pause();
        draw::part(|| errors::may_put_off(model.sandbox().pause()));
        draw::maybe(0.7, || {
            model.try_env(&[(step.name("ASLEEP"), generate::word())], &[])
        });
        draw::maybe(0.7, || model.try_upload("asleep", b"written while paused"));
        draw::maybe(0.7, || model.try_checkpoint(&step.name("asleep")));
        model.resume_if_paused();
        model.check();
        model.check_checkpoints(RESUME);
    },
);

pub const DETAILS_SURVIVE: Check = Check::new(
    "details-survive",
    "Links and modes outlive a pause",
    |step| {
        let mut model = SandboxModel::new(step).plain();
        model.add_details();
        model.pause();
        model.resume();
        model.check_kinds(DETAIL_KINDS);
        model.check_unusual_kinds();
        model.clear();
    },
);

pub const MANY_PAUSES: Check = Check::new("many-pauses", "No pause of many loses a file", |step| {
    let mut model = SandboxModel::new(step);
    // A fixed number, since at 20 s each a drawn one would decide how long the full pass takes.
    for _ in 0..8 {
        draw::part(|| {
            model.change(ChangeKind::AddFile.draw(model.tree()));
            model.check_pause_and_resume();
        });
    }
})
.promised_by(FILES_KEPT);
