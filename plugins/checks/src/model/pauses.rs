//! Pausing and resuming, which must keep the whole state.

use fuzz_host_sdk::records::{Phase, SandboxInfo};
use fuzz_host_sdk::{Failure, Judgement, Kind, check, draw};

use super::{Cause, SandboxModel};
use crate::lifecycle::First;
use crate::{command, errors, lifecycle};

const RESUME: Cause = Cause::whole_state("pause and resume");

const SILENT_WAKE: Failure = Failure::new(
    Kind::SilentFailure,
    "`exec` wakes a paused sandbox and does not say so",
);

impl SandboxModel<'_> {
    /// Pauses, and gives the reply of `get` once it shows that. `None` if shrinking cut the wait.
    pub fn pause(&mut self) -> Option<SandboxInfo> {
        self.sandbox.pause().run();
        draw::part(|| lifecycle::reaches(&self.sandbox, Phase::Asleep, "pause"))
    }

    /// Resumes. Unless the model is plain, it makes a drawn first call.
    pub fn resume(&mut self) {
        self.sandbox.resume().run();
        draw::part(|| match self.is_plain {
            true => drop(lifecycle::reaches(&self.sandbox, Phase::Ready, "resume")),
            false => {
                // A call would wake a sandbox that still sleeps, and `resume` would get the credit.
                let is_asleep =
                    || Phase::of(&self.sandbox.get().incidental().run().status()) == Phase::Asleep;
                self.call_after_resume(draw::boolean(0.5) && !is_asleep(), First::draw());
            }
        });
        self.set_cause(RESUME);
    }

    /// Makes the call either `at_once`, or as soon as `get` says that the sandbox is ready.
    pub fn call_after_resume(&self, at_once: bool, first: First) {
        let call = || {
            lifecycle::first_call(
                &self.sandbox,
                first,
                self.step.folder_path(),
                !at_once,
                "resume",
            )
        };
        if at_once {
            call();
        }
        lifecycle::reaches(&self.sandbox, Phase::Ready, "resume");
        if !at_once {
            call();
        }
    }

    /// Files and variables survive a pause and a resume.
    pub fn check_pause_and_resume(&mut self) {
        self.pause();
        self.resume();
        self.check();
    }

    /// Runs a command on the paused sandbox, which wakes it and says so, or is refused. Gives
    /// whether it ran.
    pub fn wake(&mut self) -> bool {
        let output = errors::may_put_off(command::counted(&self.sandbox, self.step.folder_path()));
        match &output {
            Some(output) => {
                check::that(
                    SILENT_WAKE.judged(Judgement::field("autoResumed", [true])),
                    // The SDK drops that field, which K7 reports.
                    output.woke_sandbox() || self.step.uses_sdk(),
                    "autoResumed: true",
                    output,
                );
                // Like `resume`, this draws a part. With fewer draws than `resume`, shrinking would
                // always prefer `wake`, although a plain resume makes the clearer case.
                draw::part(|| lifecycle::reaches(&self.sandbox, Phase::Ready, "exec"));
                self.set_cause(RESUME);
            }
            None => self.resume_if_paused(),
        }
        output.is_some()
    }

    /// Resumes a sandbox that may be awake already, in which case the service may refuse.
    pub fn resume_if_paused(&mut self) {
        errors::may_put_off(self.sandbox.resume());
        lifecycle::reaches(&self.sandbox, Phase::Ready, "resume");
        self.set_cause(RESUME);
    }

    /// Records a series of pauses, checkpoints and restores, which must have changed nothing.
    pub fn after_burst(&mut self) {
        self.set_cause(Cause::whole_state("pauses and restores in a row"));
    }
}
