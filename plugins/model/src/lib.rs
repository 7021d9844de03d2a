//! Model: series of commands, with a model that predicts the sandbox's state.

mod burst;
mod walk;

use fuzz_host_checks::selection::standard;
use fuzz_host_sdk::Grant::Create;

fuzz_host_sdk::plugin! {
    "Model" => [
        standard("H1", "Walks at random over files, variables, checkpoints, snapshots and pauses", &[
            walk::WALK.incidental(), burst::BURST.incidental(),
        ]).needs(&[Create]),
        standard("H2", "Follows each kind of command with each change of state", &[
            burst::PAUSE_AFTER.incidental(), burst::CHECKPOINT_AFTER.incidental(),
            burst::RESTORE_AFTER.incidental(),
        ]),
    ],
}
