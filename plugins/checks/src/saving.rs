//! Takes a sandbox through each way of saving it and bringing it back.

use fuzz_host_sdk::records::Phase;
use fuzz_host_sdk::{Sandbox, check, incidentally, org};

use crate::{command, lifecycle};

/// `is_whole` is asked after each, with the words for what has happened. The script `spoil` undoes
/// what a restore then has to bring back. The sandbox is deleted at the end.
pub fn outlives_each(sandbox: &Sandbox, spoil: &str, is_whole: impl Fn(&Sandbox, &'static str)) {
    check::input("a pause", || {
        lifecycle::pause(sandbox);
        sandbox.resume().run();
        lifecycle::reaches(sandbox, Phase::Ready, "resume");
        is_whole(sandbox, "pause and resume");
    });
    check::input("a snapshot", || {
        let booted = lifecycle::ready(
            org::create().with("snapshot", sandbox.create_snapshot().run().1.id()),
        );
        is_whole(&booted, "a sandbox starts from a snapshot");
        incidentally(|| lifecycle::delete(&booted));
    });
    check::input("a restore", || {
        sandbox.create_checkpoint("whole").run();
        command::shell(sandbox, spoil);
        sandbox.restore("whole").run();
        lifecycle::reaches(sandbox, Phase::Ready, "checkpoint restore");
        is_whole(sandbox, "`checkpoint restore`");
    });
    incidentally(|| lifecycle::delete(sandbox));
}
